//! A scenario's `consul` section, as the launcher wants it.

use serde_json::{Value, json};
use understudy_consul::Slot;
use understudy_launch::{AgentSpec, Topology};
use understudy_scenario::{Action, Agent, Bootstrap, Scenario, TokenSlot, action::RegisterService};

use crate::tokens::Tokens;

pub(crate) fn of(scenario: &Scenario, tokens: &Tokens) -> Topology {
    let setup = &scenario.consul;
    let spec = |(name, agent): (String, Agent)| {
        let named = agent.tokens.iter().map(|(name, token)| (slot(*name), tokens.secret(token)));
        let services = agent.services.iter().map(|service| {
            let mut definition = service_definition(service);
            definition["token"] = tokens.secret(service.token.as_deref().unwrap_or("none")).expose().into();
            definition
        });
        AgentSpec {
            name,
            datacenter: agent.datacenter().to_owned(),
            is_server: agent.is_server(),
            keeps_data: setup.keeps_data(agent.datacenter()),
            starts: agent.start != Some(false),
            tokens: [(Slot::Recovery, tokens.secret("recovery"))].into_iter().chain(named).collect(),
            config: vec![json!(setup.config), json!(agent.config), json!({ "services": services.collect::<Vec<_>>() })],
        }
    };
    Topology {
        agents: setup.all_agents().into_iter().map(spec).collect(),
        management: tokens.secret("management"),
        bootstraps_by_api: setup.bootstrap == Some(Bootstrap::Api),
        replicates_tokens: setup.token_replication != Some(false),
        can_lag: scenario.has_step(|action| matches!(action, Action::LagFollower(_))),
        serves_dns: scenario.has_step(|action| matches!(action, Action::ExpectDns(_))),
    }
}

pub(crate) fn slot(slot: TokenSlot) -> Slot {
    match slot {
        TokenSlot::Default => Slot::Default,
        TokenSlot::Agent => Slot::Agent,
        TokenSlot::Recovery => Slot::Recovery,
        TokenSlot::Replication => Slot::Replication,
    }
}

/// In the spelling that both the API and a configuration file take.
pub(crate) fn service_definition(service: &RegisterService) -> Value {
    let mut definition = json!({ "name": service.name, "port": 8080 });
    if service.check {
        definition["check"] = json!({ "ttl": "24h", "status": "passing" });
    }
    if service.sidecar {
        // Its default checks would probe a proxy that is not there.
        definition["connect"] = json!({ "sidecar_service": { "check": { "ttl": "24h", "status": "passing" } } });
    }
    definition
}
