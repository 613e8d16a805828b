//! The settings of Nomad's agents.

use macro_rules_attribute::apply;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{Duration, Identity};

/// The Nomad cluster. It starts at the first step that needs it.
#[apply(record)]
pub struct NomadSetup {
    /// The release that the story starts on, whatever `--nomad` says: `1.9.7`, or `1.10` for its latest patch.
    pub release: Option<String>,
    pub servers: Option<ServerSettings>,
    pub clients: Option<ClientSettings>,
    /// Names of further Nomad clusters, each with a keyring of its own and nothing else.
    pub issuers: Vec<String>,
}

/// Settings of every Nomad server, under Nomad's own names where it has one.
#[apply(record)]
pub struct ServerSettings {
    /// How many servers answer, in turn, for the JWKS address; by default 1. Set-up only.
    pub count: Option<u32>,
    /// The name of the servers' Consul token; by default one with the least policy that Nomad documents.
    pub token: Option<String>,
    pub service_identity: Option<Identity>,
    pub task_identity: Option<Identity>,
    /// `false` takes both default identities away again.
    pub default_identities: Option<bool>,
    /// The `iss` claim. It also turns on the discovery document.
    pub oidc_issuer: Option<String>,
    /// By default 720h.
    pub root_key_rotation_threshold: Option<Duration>,
    /// By default 1h.
    pub root_key_gc_threshold: Option<Duration>,
    /// By default 10m.
    pub root_key_gc_interval: Option<Duration>,
    /// Serves HTTP over TLS, from the run's test CA.
    pub tls: Option<bool>,
    /// Demands a client certificate. It implies `tls`.
    pub verify_https_client: Option<bool>,
    /// Replaces the `max-age` that Nomad would compute, as a proxy might; `0s` drops the header.
    pub jwks_max_age: Option<Duration>,
}

/// Settings of every Nomad client.
#[apply(record)]
pub struct ClientSettings {
    /// By default 1. Set-up only.
    pub count: Option<u32>,
    /// The name of the clients' Consul token; by default one with the least policy that Nomad documents.
    pub token: Option<String>,
    /// The token comes from `CONSUL_HTTP_TOKEN`, where templates without an identity find it from 1.10 to 2.0.3.
    pub token_in_environment: Option<bool>,
    /// From 2.0.4, lets templates without an identity use the client's token.
    pub use_client_consul_token: Option<bool>,
    /// By default `nomad-workloads`.
    pub service_auth_method: Option<String>,
    /// By default `nomad-workloads`.
    pub task_auth_method: Option<String>,
    /// The Consul agent that Nomad talks to; by default the first server. Set-up only.
    pub consul_agent: Option<String>,
}

impl NomadSetup {
    pub(crate) fn overlaid_by(&self, over: &Self) -> Self {
        fn both<T: Serialize + DeserializeOwned + Clone>(base: &Option<T>, over: &Option<T>) -> Option<T> {
            base.as_ref().zip(over.as_ref()).map(|(base, over)| overlay(base, over)).or(over.clone()).or(base.clone())
        }
        let (servers, clients) = (both(&self.servers, &over.servers), both(&self.clients, &over.clients));
        Self { servers, clients, ..overlay(self, over) }
    }
}

impl ServerSettings {
    pub fn verifies_clients(&self) -> bool {
        self.verify_https_client == Some(true)
    }

    pub fn has_tls(&self) -> bool {
        self.tls == Some(true) || self.verifies_clients()
    }

    /// The settings after a `configure_servers` step.
    pub fn changed_by(&self, change: &Self) -> Self {
        let changed = overlay(self, change);
        match changed.default_identities {
            Some(false) => Self { service_identity: None, task_identity: None, default_identities: None, ..changed },
            _ => changed,
        }
    }
}

/// `base`, with each member that `over` sets replaced.
pub fn overlay<T: Serialize + DeserializeOwned>(base: &T, over: &T) -> T {
    let members = |settings| match serde_json::to_value(settings) {
        Ok(Value::Object(members)) => members,
        _ => unreachable!("settings are maps"),
    };
    let mut merged = members(base);
    merged.extend(members(over));
    serde_json::from_value(merged.into()).expect("members of one type make that type")
}
