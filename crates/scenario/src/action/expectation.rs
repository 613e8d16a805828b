//! Steps that only look. Where several allocations fit, the expectation must hold for each of the latest.

use macro_rules_attribute::apply;

use crate::{
    Actor, Refused,
    shorthand::{self, Short},
};

#[apply(record)]
pub struct ExpectLogin {
    pub service: Option<String>,
    pub task: Option<String>,
    /// Alone, it stands for every login of the job.
    pub job: Option<String>,
    /// Without it the login must have succeeded.
    #[serde(deserialize_with = "shorthand::option")]
    #[schemars(with = "Option<Short<Refused>>")]
    pub refused: Option<Refused>,
    /// The auth method that was used.
    pub method: Option<String>,
    /// The key that signed the JWT, such as `K2`.
    pub key: Option<String>,
}

/// What a token carries. Each list that is given must match exactly, in any order.
#[apply(record)]
pub struct Grants {
    pub service_identities: Option<Vec<String>>,
    pub roles: Option<Vec<String>>,
    pub policies: Option<Vec<String>>,
    pub node_identities: Option<Vec<String>>,
    pub local: Option<bool>,
}

#[apply(record)]
pub struct ExpectToken {
    pub token: Option<String>,
    pub service: Option<String>,
    pub task: Option<String>,
    pub job: Option<String>,
    /// Whose token the workload was last seen to use.
    pub holds: Option<Holding>,
    /// Whether Consul still knows the token.
    pub valid: Option<bool>,
    pub with: Option<Grants>,
}

#[apply(choice)]
pub enum Holding {
    /// From its own login.
    Own,
    /// The Nomad client's.
    Agent,
    /// From another workload's login.
    Other,
    /// No token at all.
    None,
    /// The placeholder that Nomad hands to templates from 2.0.4.
    Invalid,
}

#[apply(record)]
pub struct ExpectAccess {
    pub token: Option<String>,
    pub service: Option<String>,
    pub task: Option<String>,
    pub job: Option<String>,
    pub can: Option<Access>,
    pub cannot: Option<Access>,
    /// Asks this datacenter, through the step's agent. Not beside `register` or `get_certificate`.
    pub datacenter: Option<String>,
}

/// Things to try with a token. None leaves a trace.
#[apply(record)]
pub struct Access {
    pub read_key: Option<String>,
    pub write_key: Option<String>,
    /// Registers an instance of this service.
    pub register: Option<String>,
    /// Finds at least one instance of this service, which must have one.
    pub discover: Option<String>,
    /// Gets this service's mesh certificate.
    pub get_certificate: Option<String>,
}

#[apply(record)]
pub struct ExpectCatalog {
    pub service: String,
    pub instances: usize,
    /// Counts only the instances whose own checks all have this status.
    pub status: Option<String>,
}

#[apply(record)]
pub struct ExpectTemplate {
    pub task: Option<String>,
    pub job: Option<String>,
    /// A part of what was last read with success: a key's value, or a service's name.
    pub shows: Option<String>,
    /// A query succeeded and found nothing.
    pub empty: bool,
    /// How the latest read was refused. Without it every read must have succeeded.
    #[serde(deserialize_with = "shorthand::option")]
    #[schemars(with = "Option<Short<Refused>>")]
    pub refused: Option<Refused>,
}

#[apply(record)]
pub struct ExpectAllocation {
    pub job: String,
    /// By default `running`.
    pub status: Option<AllocationStatus>,
    /// Whether the last step that was no expectation started them.
    pub new: Option<bool>,
}

#[apply(choice)]
pub enum AllocationStatus {
    /// No client qualifies.
    Unplaced,
    /// It waits for a template.
    Pending,
    Running,
    Failed,
    Complete,
}

impl AllocationStatus {
    pub fn is_live(self) -> bool {
        matches!(self, Self::Pending | Self::Running)
    }
}

#[apply(record)]
pub struct Count {
    pub count: usize,
}

#[apply(record)]
pub struct ExpectLeaks {
    /// How many login tokens no allocation owns; by default none.
    pub tokens: Option<usize>,
    /// Services in the catalog that no allocation runs.
    pub services: Vec<String>,
    /// Services and tasks still on the client's token although the servers give out identities.
    pub on_agent_token: Vec<String>,
}

#[apply(record)]
pub struct ExpectCalls {
    /// A part of the path.
    pub path: Option<String>,
    pub with: Option<Holding>,
    /// Counts only the calls that were refused in this way; `{}` for any.
    #[serde(deserialize_with = "shorthand::option")]
    #[schemars(with = "Option<Short<Refused>>")]
    pub refused: Option<Refused>,
    /// By default at least one.
    pub count: Option<usize>,
}

#[apply(record)]
pub struct ExpectRequests {
    /// By default `nomad`.
    pub fake: Option<String>,
    /// A part of the path and query.
    pub route: Option<String>,
    pub status: Option<u16>,
    /// A part of the fake's reason for its answer.
    pub because: Option<String>,
    /// By default at least one.
    pub count: Option<usize>,
    /// Counts from the start of the run.
    pub ever: bool,
}

/// Each member that is given must match exactly.
#[apply(record)]
pub struct ExpectKeys {
    pub active: Option<String>,
    pub prepublished: Option<Vec<String>>,
    /// The keys in the JWKS.
    pub served: Option<Vec<String>>,
}

#[apply(record)]
pub struct ExpectDns {
    /// Such as `web.service.consul`.
    pub name: String,
    /// How many A records come back.
    pub answers: usize,
    /// The agent must fail to answer (SERVFAIL). Without it that is never taken for an empty answer.
    pub fails: bool,
}

#[apply(record)]
pub struct ExpectLog {
    pub says: String,
    /// No line may say it.
    pub absent: bool,
}

impl ExpectLogin {
    pub fn actor(&self) -> Actor {
        Actor { token: None, service: self.service.clone(), task: self.task.clone(), job: self.job.clone() }
    }
}

impl ExpectToken {
    pub fn actor(&self) -> Actor {
        let Self { token, service, task, job, .. } = self.clone();
        Actor { token, service, task, job }
    }
}

impl ExpectAccess {
    pub fn actor(&self) -> Actor {
        let Self { token, service, task, job, .. } = self.clone();
        Actor { token, service, task, job }
    }
}

impl ExpectTemplate {
    pub fn actor(&self) -> Actor {
        Actor { task: self.task.clone(), job: self.job.clone(), ..Actor::default() }
    }
}
