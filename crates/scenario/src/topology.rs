//! The Consul agents of a scenario, and which arrangements of them can exist.

use std::collections::BTreeMap;

use macro_rules_attribute::apply;
use serde_json::Value;

use crate::{Diagnostic, Located, action::RegisterService, allow_list, names::check_word};

const MOST_AGENTS: usize = 16;

/// The real Consul cluster. It starts at the first step that needs it, with ACLs that deny by default.
#[apply(record)]
pub struct ConsulSetup {
    /// By default one server named `server`.
    pub agents: BTreeMap<String, Agent>,
    /// Servers keep their state on disk, so they can be restarted. It adds about 1.5 s to each start.
    pub data_folder: bool,
    /// How the first management token comes to be; by default `config`.
    pub bootstrap: Option<Bootstrap>,
    /// Whether `dc2` replicates tokens from the primary, `dc1`; by default it does.
    pub token_replication: Option<bool>,
    /// Extra configuration for every agent, from the allow-list.
    pub config: BTreeMap<String, Value>,
}

#[apply(record)]
pub struct Agent {
    /// By default `server`.
    pub role: Option<AgentRole>,
    /// By default `dc1`, the primary.
    pub datacenter: Option<String>,
    /// `false` leaves a client agent stopped until a `start_agent` step, so that its tokens can be made first.
    pub start: Option<bool>,
    /// Token names for the agent's configuration file. Unless given, `agent` is `management`.
    pub tokens: BTreeMap<TokenSlot, String>,
    /// Services defined in the configuration file.
    pub services: Vec<RegisterService>,
    /// Extra configuration, from the allow-list.
    pub config: BTreeMap<String, Value>,
}

#[apply(choice)]
pub enum AgentRole {
    Server,
    Client,
}

#[apply(choice)]
pub enum Bootstrap {
    /// The token stands in the servers' configuration.
    Config,
    /// There is none until a `bootstrap` step.
    Api,
}

/// A token that an agent holds. Each is spelt as the running release knows it.
#[apply(choice)]
pub enum TokenSlot {
    Default,
    Agent,
    /// `agent_master` before Consul 1.11, `agent_recovery` since.
    Recovery,
    Replication,
}

impl Agent {
    pub fn is_server(&self) -> bool {
        self.role != Some(AgentRole::Client)
    }

    pub fn datacenter(&self) -> &str {
        self.datacenter.as_deref().unwrap_or(ConsulSetup::PRIMARY)
    }
}

impl ConsulSetup {
    pub const PRIMARY: &str = "dc1";

    /// The agents, with the primary's servers first. The first is the one that steps address by default.
    pub fn all_agents(&self) -> Vec<(String, Agent)> {
        let mut agents: Vec<_> = self.agents.clone().into_iter().collect();
        if agents.is_empty() {
            agents.push(("server".to_owned(), Agent::default()));
        }
        agents.sort_by_key(|(_, agent)| (!agent.is_server(), agent.datacenter() != Self::PRIMARY));
        agents
    }

    pub fn servers_in(&self, datacenter: &str) -> usize {
        self.all_agents().iter().filter(|(_, agent)| agent.is_server() && agent.datacenter() == datacenter).count()
    }

    /// A `-dev` server can only stand alone.
    pub fn keeps_data(&self, datacenter: &str) -> bool {
        self.data_folder || self.servers_in(datacenter) > 1
    }
}

pub(crate) fn check(setup: &Located<ConsulSetup>) -> Result<(), Diagnostic> {
    let at = &setup.at;
    if setup.agents.len() > MOST_AGENTS {
        return Err(at.error(format!("{} agents are too many", setup.agents.len())).help(format!("use {MOST_AGENTS}")));
    }
    allow_list::check_agent_config(&setup.config, at)?;
    let agents = setup.all_agents();
    for (name, agent) in &agents {
        let at = at.at_word(&format!("{name}:"));
        check_word("agent", name, &at)?;
        check_word("datacenter", agent.datacenter(), &at)?;
        allow_list::check_agent_config(&agent.config, &at)?;
        if setup.servers_in(agent.datacenter()) == 0 {
            let message = format!("client agent `{name}` has no server in datacenter `{}`", agent.datacenter());
            return Err(at.error(message).help("add an agent with `role: server` in that datacenter"));
        }
        if agent.is_server() && agent.start == Some(false) {
            return Err(at.error(format!("server `{name}` must start")).help("stop it with a `stop_agent` step"));
        }
    }
    if setup.servers_in(ConsulSetup::PRIMARY) == 0 {
        return Err(at.error("the primary datacenter has no server").help("put a server in `dc1`"));
    }
    if setup.bootstrap == Some(Bootstrap::Api) && agents.iter().any(|(_, it)| it.datacenter() != ConsulSetup::PRIMARY) {
        let message = "a second datacenter needs a token before `bootstrap: api` has made one";
        return Err(at.at_word("bootstrap").error(message).help("use one datacenter, or `bootstrap: config`"));
    }
    Ok(())
}
