//! Services that an operator registers by hand.

use serde_json::json;
use understudy_consul::Consul;
use understudy_scenario::{
    Step,
    action::{RegisterService, UpdateCheck},
};

use crate::{Session, Stop, topology::service_definition};

impl Session {
    pub(super) async fn register_service(&mut self, service: &RegisterService, step: &Step) -> Result<(), Stop> {
        self.operator(step)?.put("agent/service/register").json(&service_definition(service)).send().await.ok()?;
        self.deregistered.remove(&(self.agent(step.agent.as_deref())?, service.name.clone()));
        Ok(())
    }

    /// The agent's 200 says nothing about the catalog, so the audit looks there later.
    pub(super) async fn deregister_service(&mut self, name: &str, step: &Step) -> Result<(), Stop> {
        self.operator(step)?.put("agent/service/deregister").named(name).send().await.ok()?;
        self.deregistered.insert((self.agent(step.agent.as_deref())?, name.to_owned()));
        Ok(())
    }
}

pub(super) async fn update_check(consul: &Consul, update: &UpdateCheck) -> Result<(), Stop> {
    let request = consul.put("agent/check/update").named(&format!("service:{}", update.service));
    Ok(request.json(&json!({ "Status": update.status })).send().await.ok().map(drop)?)
}
