//! Services that an operator registers by hand.

use serde_json::{Value, json};
use understudy_consul::Consul;
use understudy_scenario::{
    Step,
    action::{RegisterService, Request, UpdateCheck},
};

use crate::{Session, Stop, topology::service_definition};

impl Session {
    pub(super) async fn register_service(&mut self, service: &RegisterService, step: &Step) -> Result<(), Stop> {
        self.operator(step)?.put("agent/service/register").json(&service_definition(service)).send().await.ok()?;
        self.deregistered.remove(&(self.agent(step.agent.as_deref())?, service.name.clone()));
        Ok(())
    }

    /// Does for a raw request what the two steps here do for the audit.
    pub(super) fn track_registration(&mut self, request: &Request, agent: usize) {
        let path = request.path.split('?').next().unwrap_or_default();
        if let Some(id) = path.strip_prefix("/v1/agent/service/deregister/") {
            self.deregistered.insert((agent, id.to_owned()));
        } else if path == "/v1/agent/service/register" {
            let members = || request.body.iter().filter_map(Value::as_object).flatten();
            let member =
                |name| members().find(|(key, _)| key.eq_ignore_ascii_case(name)).and_then(|(_, it)| it.as_str());
            self.deregistered.remove(&(agent, member("ID").or(member("Name")).unwrap_or_default().to_owned()));
        }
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
