//! Nomad as Consul sees it. Whatever stands behind [`Nomad`], expectations read only Consul and the [`CallLog`].
//!
//! A simulated agent holds no permission of its own: every call goes to Consul with the token that real Nomad would send.

mod allocation;
mod call;
mod call_log;
mod query;
mod real;
mod simulated;
mod submission;

use std::time::Duration;

pub use allocation::{Allocation, Workload};
pub use call::{Call, Caller, Login, Purpose};
pub use call_log::{CallLog, History};
pub use query::plain_read;
pub use real::{Real, RealKeyring};
pub use simulated::Simulated;
pub use submission::validate_job;
use understudy_consul::Token;
use understudy_nomad::{Profile, TemplateToken};
use understudy_scenario::{ClientSettings, Job, ServerSettings};

/// What Nomad hands to a template without an identity, from 2.0.4.
pub const INVALID_TOKEN: &str = "invalid-token";
pub const DEFAULT_AUTH_METHOD: &str = "nomad-workloads";
/// Starts the id under which Nomad registers a workload's service.
pub const SERVICE_ID_PREFIX: &str = "_nomad-task-";

/// What the agents are started with.
#[derive(Clone, Debug)]
pub struct Configuration {
    pub profile: Profile,
    pub servers: ServerSettings,
    pub clients: ClientSettings,
    pub server_token: Token,
    pub client_token: Token,
}

impl Configuration {
    /// Whether a template without a token of its own gets an invalid one in place of the client's.
    pub fn withholds_client_token(&self) -> bool {
        self.profile.template_token == TemplateToken::Invalid && self.clients.use_client_consul_token != Some(true)
    }
}

/// Something that a running Nomad would notice by itself, through a timer or a held query.
#[derive(Clone, Debug)]
pub enum Stimulus {
    TimePassed(Duration),
    KeysWritten(Vec<String>),
    /// Permissions, tokens, agents or the catalog may have changed.
    ConsulChanged,
    RootKeyRemoved,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// Nomad's own refusal, which a scenario may expect.
    #[error("{0}")]
    Rejected(String),
    #[error("real Nomad did not answer as it should: {0}")]
    Unanswered(String),
    #[error(transparent)]
    Harness(#[from] understudy_launch::Error),
}

/// A Nomad cluster. Jobs go by their names in the scenario. Each method returns once Nomad has nothing left to do.
#[async_trait::async_trait(?Send)]
pub trait Nomad {
    async fn submit(&mut self, jobs: &[(String, Job)]) -> Result<(), Error>;

    /// New allocations from the jobs as they were last submitted.
    async fn replace(&mut self, jobs: &[String]) -> Result<(), Error>;

    async fn stop(&mut self, jobs: &[String]) -> Result<(), Error>;

    /// The jobs' tasks exit by themselves.
    async fn finish(&mut self, jobs: &[String]) -> Result<(), Error>;

    async fn restart_servers(&mut self, configuration: &Configuration) -> Result<(), Error>;

    async fn restart_clients(&mut self, configuration: &Configuration) -> Result<(), Error>;

    async fn notice(&mut self, stimulus: &Stimulus) -> Result<(), Error>;

    /// The latest allocations of one job or of all, including those that have ended.
    fn allocations(&self, job: Option<&str>) -> Vec<&Allocation>;

    /// Takes in what Nomad has done by itself since it was last asked.
    async fn catch_up(&mut self) -> Result<(), Error> {
        Ok(())
    }
}
