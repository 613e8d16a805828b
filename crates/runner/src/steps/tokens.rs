//! The life cycle of tokens.

use serde_json::{Value, json};
use understudy_binding::Policy;
use understudy_consul::{AclToken, Consul};
use understudy_scenario::{
    Actor,
    action::{CloneToken, CreateToken, SetAgentToken},
};

use super::acl::save_policy;
use crate::{Session, Stop, topology};

impl Session {
    pub(super) async fn create_token(
        &mut self,
        consul: &Consul,
        token: &CreateToken,
        agent: usize,
    ) -> Result<(), Stop> {
        let name = &token.name;
        let mut policies = token.policies.clone();
        if let Some(rules) = &token.rules {
            save_policy(consul, &Policy { name: name.clone(), rules: rules.clone(), ..Policy::default() }).await?;
            policies.push(name.clone());
        }
        let cluster = self.cluster();
        let datacenter = &cluster.specs()[agent].datacenter;
        let each = |names: &[String], entry: &dyn Fn(&String) -> Value| names.iter().map(entry).collect::<Value>();
        let accessor = self.accessor(name).await?;
        let mut body = json!({
            "AccessorID": accessor,
            "SecretID": self.tokens.secret(name).expose(),
            "Description": name,
            "Policies": each(&policies, &|name| json!({ "Name": name })),
            "Roles": each(&token.roles, &|name| json!({ "Name": name })),
            "ServiceIdentities": each(&token.service_identities, &|name| json!({ "ServiceName": name })),
            "NodeIdentities": each(&token.node_identities, &|name| json!({ "NodeName": name, "Datacenter": datacenter })),
            "Local": token.local,
        });
        token.ttl.iter().for_each(|ttl| body["ExpirationTTL"] = ttl.to_string().into());
        let mut request = consul.put("acl/token");
        if self.tokens.created.contains(name) || accessor != self.tokens.accessor(name) {
            request = request.named(&accessor);
        }
        let created: AclToken = request.json(&body).send().await.json()?;
        self.track_expiry(&created, agent);
        self.tokens.keep(name, &created);
        Ok(cluster.await_token(agent, &self.tokens.secret(name)).await?)
    }

    /// Consul chose the accessor of a token that only its secret is known for.
    pub(crate) async fn accessor(&self, name: &str) -> Result<String, Stop> {
        let known = self.tokens.accessor(name);
        if !known.is_empty() && (name != "management" || self.tokens.created.contains(name)) {
            return Ok(known);
        }
        let own = self.management().with_token(&self.tokens.secret(name)).get("acl/token/self");
        Ok(own.send().await.json::<AclToken>()?.accessor)
    }

    pub(super) async fn clone_token(&mut self, consul: &Consul, clone: &CloneToken) -> Result<(), Stop> {
        let original = self.accessor(&clone.from).await?;
        let request =
            consul.put("acl/token").named(&original).named("clone").json(&json!({ "Description": clone.name }));
        let cloned: AclToken = request.send().await.json()?;
        self.share_expiry(&original, &cloned.accessor);
        self.tokens.keep(&clone.name, &cloned);
        Ok(())
    }

    pub(super) async fn revoke(&mut self, consul: &Consul, actor: &Actor) -> Result<(), Stop> {
        let mut tokens: Vec<_> = self.tokens_of(actor)?.into_iter().map(|(_, token)| token).collect();
        tokens.dedup();
        for token in tokens {
            let held: AclToken = consul.with_token(&token).get("acl/token/self").send().await.json()?;
            consul.delete("acl/token").named(&held.accessor).send().await.ok()?;
        }
        Ok(())
    }

    pub(super) async fn bootstrap(&mut self, consul: &Consul) -> Result<(), Stop> {
        let first: AclToken = consul.with_token(&Default::default()).put("acl/bootstrap").send().await.json()?;
        self.tokens.keep("management", &first);
        Ok(())
    }

    pub(super) async fn set_agent_token(&self, consul: &Consul, set: &SetAgentToken) -> Result<(), Stop> {
        let slot = set.slot.map_or(understudy_consul::Slot::Agent, topology::slot).name(self.cluster().version());
        let body = json!({ "Token": self.tokens.secret(&set.token).expose() });
        Ok(consul.put("agent/token").named(slot).json(&body).send().await.ok().map(drop)?)
    }
}
