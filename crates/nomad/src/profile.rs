//! The one table of differences between Nomad releases.

use std::str::FromStr;

use semver::Version;

/// The latest community patch of each line. The last is the default.
const LATEST: [(u64, u64, u64); 7] = [(1, 6, 10), (1, 7, 7), (1, 8, 4), (1, 9, 7), (1, 10, 5), (1, 11, 3), (2, 0, 5)];

/// How one release behaves. 1.6.3, 1.7.7, 1.9.7 and 1.11.3 were seen; the boundaries, and 2.0, were read in source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Profile {
    pub release: Version,
    /// It serves a JWKS, makes RSA keys and logs workloads in to Consul.
    pub has_identities: bool,
    /// Before, all tasks of a group use the token of the last login, and the others leak.
    pub has_token_per_task: bool,
    pub reads_token_after_login: bool,
    /// It also rotates and collects keys on a schedule, which earlier releases never reach.
    pub prepublishes: bool,
    pub child_jobs_use_parent_id: bool,
    /// Before, a service is deregistered with its own token.
    pub deregisters_with_agent_token: bool,
    pub protects_keys_in_use: bool,
    /// A task gets the default identity for its `consul` block. Before, for a template.
    pub identity_needs_consul_block: bool,
    pub template_token: TemplateToken,
    /// A restarted client reuses its tokens. Before, it logs in again and the old ones leak.
    pub stores_tokens: bool,
    pub has_node_identity: bool,
    pub names_node_at_login: bool,
}

/// What a template sends when its task has no identity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TemplateToken {
    Agent,
    /// Whatever the agent's process has in `CONSUL_HTTP_TOKEN`, which is usually nothing.
    Environment,
    /// A token that is wrong on purpose, unless `use_client_consul_token` is set.
    Invalid,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("`{0}` is not a Nomad release that can be simulated; choose from 1.6 to 1.11 and 2.0, such as 1.9.7 or 1.10")]
pub struct UnknownRelease(String);

impl Profile {
    pub fn of(release: Version) -> Self {
        let since = |major, minor, patch| release >= Version::new(major, minor, patch);
        Self {
            has_identities: since(1, 7, 0),
            has_token_per_task: since(1, 8, 0),
            reads_token_after_login: since(1, 8, 2),
            prepublishes: since(1, 8, 3),
            child_jobs_use_parent_id: since(1, 8, 4),
            deregisters_with_agent_token: since(1, 9, 1),
            protects_keys_in_use: since(1, 9, 5),
            identity_needs_consul_block: since(1, 10, 0),
            template_token: match (since(1, 10, 0), since(2, 0, 4)) {
                (false, _) => TemplateToken::Agent,
                (true, false) => TemplateToken::Environment,
                (true, true) => TemplateToken::Invalid,
            },
            stores_tokens: since(1, 10, 5),
            has_node_identity: since(1, 11, 0),
            names_node_at_login: since(2, 0, 5),
            release,
        }
    }

    /// The latest patch of each line, oldest first.
    pub fn latest_patches() -> impl DoubleEndedIterator<Item = Self> {
        LATEST.into_iter().map(|(major, minor, patch)| Self::of(Version::new(major, minor, patch)))
    }
}

impl Default for Profile {
    fn default() -> Self {
        Self::latest_patches().next_back().expect("the table has rows")
    }
}

/// `1.9.7`, or `1.10` for its latest patch.
impl FromStr for Profile {
    type Err = UnknownRelease;

    fn from_str(text: &str) -> Result<Self, UnknownRelease> {
        let unknown = || UnknownRelease(text.to_owned());
        let numbers = text.trim().trim_start_matches(['v', 'V']).split('.').map(str::parse);
        let numbers: Vec<u64> = numbers.collect::<Result<_, _>>().map_err(|_| unknown())?;
        let (major, minor, latest) =
            *LATEST.iter().find(|it| numbers.starts_with(&[it.0, it.1])).ok_or_else(unknown)?;
        match numbers[2..] {
            [] => Ok(Self::of(Version::new(major, minor, latest))),
            [patch] => Ok(Self::of(Version::new(major, minor, patch))),
            _ => Err(unknown()),
        }
    }
}
