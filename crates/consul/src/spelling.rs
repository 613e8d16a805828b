use semver::Version;

/// A token that an agent holds. Consul 1.11 renamed two, and earlier releases refuse the new names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    InitialManagement,
    Default,
    Agent,
    Recovery,
    Replication,
}

impl Slot {
    /// The key under `acl.tokens`, and the last segment of `/v1/agent/token/`.
    pub fn name(self, release: &Version) -> &'static str {
        match (self, *release >= Version::new(1, 11, 0)) {
            (Self::InitialManagement, false) => "master",
            (Self::InitialManagement, true) => "initial_management",
            (Self::Recovery, false) => "agent_master",
            (Self::Recovery, true) => "agent_recovery",
            (Self::Default, _) => "default",
            (Self::Agent, _) => "agent",
            (Self::Replication, _) => "replication",
        }
    }
}
