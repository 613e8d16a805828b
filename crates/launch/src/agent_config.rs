//! An agent's configuration file, spelt for the release that will read it.

use std::path::Path;

use semver::Version;
use serde_json::{Map, Value, json};
use understudy_consul::{Slot, Token};

use crate::{Error, Port, relay::BEHIND};

/// The agents of a cluster. The first one's datacenter is the primary.
#[derive(Clone, Debug)]
pub struct Topology {
    pub agents: Vec<AgentSpec>,
    /// The secret that the primary's servers are given, unless `bootstraps_by_api`.
    pub management: Token,
    pub bootstraps_by_api: bool,
    pub replicates_tokens: bool,
    pub serves_dns: bool,
    /// The servers stand behind relays, so that a follower can be made to lag.
    pub can_lag: bool,
}

#[derive(Clone, Debug)]
pub struct AgentSpec {
    pub name: String,
    pub datacenter: String,
    pub is_server: bool,
    /// A server without data runs as `-dev`: ready in a tenth of a second, but alone and forgetful.
    pub keeps_data: bool,
    pub starts: bool,
    pub tokens: Vec<(Slot, Token)>,
    /// Laid over the harness's own configuration.
    pub config: Vec<Value>,
}

#[derive(Debug)]
pub(crate) struct Ports {
    pub http: Port,
    pub server: Port,
    lan: Port,
    wan: Option<Port>,
    pub dns: Option<Port>,
}

impl Topology {
    /// One `-dev` server named `server`.
    pub fn single(management: Token) -> Self {
        let server = AgentSpec {
            name: "server".to_owned(),
            datacenter: "dc1".to_owned(),
            is_server: true,
            keeps_data: false,
            starts: true,
            tokens: Vec::new(),
            config: Vec::new(),
        };
        Self {
            agents: vec![server],
            management,
            bootstraps_by_api: false,
            replicates_tokens: true,
            serves_dns: false,
            can_lag: false,
        }
    }

    pub(crate) fn primary(&self) -> &str {
        &self.agents[0].datacenter
    }

    pub(crate) fn reserve_ports(&self, agent: &AgentSpec) -> Result<Ports, Error> {
        let is_federated = self.agents.iter().any(|other| other.datacenter != self.primary());
        Ok(Ports {
            http: Port::reserve()?,
            server: if self.can_lag { Port::reserve_on(&[BEHIND])? } else { Port::reserve()? },
            lan: Port::reserve()?,
            wan: (is_federated && agent.is_server).then(Port::reserve).transpose()?,
            dns: self.serves_dns.then(Port::reserve).transpose()?,
        })
    }

    /// `ports` holds every agent's, in the order of `agents`.
    pub(crate) fn config(&self, index: usize, ports: &[Ports], release: &Version, folder: &Path) -> Value {
        let (agent, own) = (&self.agents[index], &ports[index]);
        let servers = || self.agents.iter().zip(ports).filter(|(other, _)| other.is_server);
        let local = || servers().filter(|(other, _)| other.datacenter == agent.datacenter);
        let number = |port: &Option<Port>| port.as_ref().map_or(-1, |port| i32::from(port.number));
        let peers: Vec<_> = local().filter(|(it, _)| it.name != agent.name).map(|(_, it)| it.lan.address()).collect();
        let mut config = json!({
            "node_name": agent.name,
            "datacenter": agent.datacenter,
            "primary_datacenter": self.primary(),
            "bind_addr": "127.0.0.1",
            "client_addr": "127.0.0.1",
            "disable_update_check": true,
            "log_level": "info",
            "ports": {
                "http": own.http.number, "server": own.server.number, "serf_lan": own.lan.number,
                "serf_wan": number(&own.wan), "dns": number(&own.dns), "grpc": -1,
            },
            "retry_join": peers,
            // An agent that misses its first join would wait 30 s.
            "retry_interval": "50ms",
            "retry_interval_wan": "50ms",
            "connect": { "enabled": false },
            "limits": { "http_max_conns_per_client": 10_000 },
            "acl": { "enabled": true, "default_policy": "deny", "tokens": self.tokens(agent, release) },
        });
        if !agent.is_server || agent.keeps_data {
            config["data_dir"] = json!(folder.join("data"));
        }
        if agent.is_server && agent.keeps_data {
            let performance = json!({ "raft_multiplier": 1 });
            merge(
                &mut config,
                &json!({ "server": true, "bootstrap_expect": local().count(), "performance": performance }),
            );
        }
        if agent.is_server && self.can_lag {
            let front = "127.0.0.1";
            let addresses =
                json!({ "bind_addr": BEHIND, "advertise_addr": front, "serf_lan": front, "serf_wan": front });
            merge(&mut config, &addresses);
        }
        if agent.is_server && agent.datacenter != self.primary() {
            let primaries = servers().filter(|(other, _)| other.datacenter == self.primary());
            config["retry_join_wan"] = primaries.filter_map(|(_, it)| it.wan.as_ref().map(Port::address)).collect();
            config["acl"]["enable_token_replication"] = self.replicates_tokens.into();
        }
        if *release >= Version::new(1, 14, 0) {
            merge(&mut config, &json!({ "ports": { "grpc_tls": -1 }, "peering": { "enabled": false } }));
        }
        agent.config.iter().for_each(|extra| merge(&mut config, extra));
        config
    }

    fn tokens(&self, agent: &AgentSpec, release: &Version) -> Map<String, Value> {
        let own_slot = if agent.datacenter == self.primary() { Slot::InitialManagement } else { Slot::Replication };
        let slots = [Slot::Agent].into_iter().chain(agent.is_server.then_some(own_slot));
        let managed = slots.filter(|_| !self.bootstraps_by_api).map(|slot| (slot, &self.management));
        let given = agent.tokens.iter().map(|(slot, token)| (*slot, token));
        managed.chain(given).map(|(slot, token)| (slot.name(release).to_owned(), token.expose().into())).collect()
    }
}

pub(crate) fn merge(base: &mut Value, over: &Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            over.iter().for_each(|(key, value)| merge(base.entry(key).or_insert(Value::Null), value));
        }
        (base, over) => *base = over.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Only 1.8.7 can be run here, so this is all that checks the spelling for later releases.
    #[tokio::test]
    async fn a_current_release_gets_its_own_keys_and_no_fixed_port() {
        let topology = Topology::single(Token::new("secret"));
        let ports = [topology.reserve_ports(&topology.agents[0]).unwrap()];
        let config = |minor| topology.config(0, &ports, &Version::new(1, minor, 0), Path::new("/"));
        assert_eq!(config(21)["acl"]["tokens"], json!({ "agent": "secret", "initial_management": "secret" }));
        assert_eq!((&config(21)["ports"]["grpc_tls"], &config(8)["ports"]["grpc_tls"]), (&json!(-1), &Value::Null));
    }
}
