//! Steps of a Consul operator.

use std::collections::BTreeMap;

use macro_rules_attribute::apply;
use serde_json::Value;

use crate::{Duration, TokenSlot};

#[apply(record)]
pub struct Named {
    pub name: String,
}

#[apply(record)]
pub struct AgentName {
    /// By default the first server.
    pub name: Option<String>,
}

#[apply(record)]
pub struct LagFollower {
    /// In real time; by default until `end_lag`.
    #[serde(rename = "for")]
    pub duration: Option<Duration>,
}

#[apply(record)]
pub struct UpdateAuthMethod {
    /// By default `nomad-workloads`.
    pub name: Option<String>,
    /// Members of `Config` to change; `null` removes one.
    pub config: BTreeMap<String, Value>,
    /// `0s` removes the limit.
    pub max_token_ttl: Option<Duration>,
    pub token_locality: Option<String>,
}

/// Exactly one member.
#[apply(record)]
pub struct Delete {
    pub token: Option<String>,
    pub policy: Option<String>,
    pub role: Option<String>,
    pub auth_method: Option<String>,
    /// By its `Description`.
    pub binding_rule: Option<String>,
}

#[apply(record)]
pub struct CreateToken {
    /// What steps call the token. An existing name, such as `anonymous`, gets these grants instead of its old ones.
    pub name: String,
    pub policies: Vec<String>,
    /// Policy text. It is saved as a policy with the token's name.
    pub rules: Option<String>,
    pub roles: Vec<String>,
    pub service_identities: Vec<String>,
    /// Node names, in the datacenter of the step's agent.
    pub node_identities: Vec<String>,
    /// Valid only in its own datacenter.
    pub local: bool,
    /// The token expires after this long, in virtual time too. Consul wants 1m to 24h.
    pub ttl: Option<Duration>,
}

#[apply(record)]
pub struct CloneToken {
    pub from: String,
    pub name: String,
}

#[apply(record)]
pub struct SetAgentToken {
    /// By default `agent`.
    pub slot: Option<TokenSlot>,
    pub token: String,
}

#[apply(record)]
pub struct RegisterService {
    pub name: String,
    /// The token in a definition that stands in an agent's configuration. A step takes `as` instead.
    pub token: Option<String>,
    /// Adds a passing TTL check.
    pub check: bool,
    /// Adds a sidecar proxy, `<name>-sidecar-proxy`.
    pub sidecar: bool,
}

#[apply(record)]
pub struct UpdateCheck {
    pub service: String,
    /// `passing`, `warning` or `critical`.
    pub status: String,
}

#[apply(record)]
pub struct ConsulCommand {
    /// The subcommand, its flags as `-name=value`, and its arguments.
    pub args: Vec<String>,
    /// How the step's token is passed; by default `env`.
    pub token_by: Option<TokenBy>,
    /// A part of what the command must print.
    pub prints: Option<String>,
}

#[apply(choice)]
pub enum TokenBy {
    /// `-token`
    Flag,
    /// `CONSUL_HTTP_TOKEN`
    Env,
}
