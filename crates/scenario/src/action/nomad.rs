//! Steps of a Nomad operator, and of time.

use macro_rules_attribute::apply;

use crate::{Duration, Job, Located, Step};

#[apply(record)]
pub struct Nothing {}

#[apply(record)]
pub struct Deploy {
    /// A name from `jobs`; by default all of them.
    pub job: Option<String>,
    /// A new definition of the job, from now on.
    pub spec: Option<Box<Job>>,
    /// Edits the job first: each group gets an empty `consul` block.
    pub add_consul_block: bool,
}

#[apply(record)]
pub struct Jobs {
    /// By default every job that was deployed.
    pub job: Option<String>,
}

#[apply(record)]
pub struct Upgrade {
    /// A release: `2.0.4`, or `1.10` for its latest patch.
    pub to: String,
}

#[apply(record)]
pub struct Advance {
    pub by: Option<Duration>,
    /// Instead of `by`: as far as the keyring's next event of this kind.
    pub until: Option<KeyEvent>,
}

#[apply(choice)]
pub enum KeyEvent {
    Prepublication,
    Promotion,
    Collection,
}

#[apply(record)]
pub struct Wait {
    /// At most 10m.
    #[serde(rename = "for")]
    pub duration: Duration,
}

#[apply(record)]
pub struct Repeat {
    pub times: u32,
    pub steps: Vec<Located<Step>>,
}
