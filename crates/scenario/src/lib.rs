//! The scenario file format: its types, a loader whose errors carry positions, and a JSON Schema.
//!
//! Nothing here touches the network. A scenario may come from a stranger, so [`Scenario::validate`] refuses whatever
//! could run a program, read a file outside the scenario's folder or name an address beyond loopback.
//!
//! ```
//! use understudy_scenario::{Folder, Scenario};
//!
//! let text = "about: Nothing is registered at first.\nsteps:\n  - expect_catalog: { service: web, instances: 0 }";
//! let scenario = Scenario::load(&Folder::of_files([("empty.yaml", text)]), "empty.yaml".as_ref()).unwrap();
//! assert_eq!(scenario.steps.len(), 1);
//! ```

macro_rules_attribute::attribute_alias! {
    // A map in a scenario file: unknown keys are refused, and empty members are optional.
    #[apply(record!)] =
        #[serde_with::apply(
            Option => #[serde(default, skip_serializing_if = "Option::is_none")],
            Vec => #[serde(default, skip_serializing_if = "Vec::is_empty")],
            BTreeMap => #[serde(default, skip_serializing_if = "BTreeMap::is_empty")],
            bool => #[serde(default, skip_serializing_if = "std::ops::Not::not")],
        )]
        #[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(deny_unknown_fields)];

    // One of a few words.
    #[apply(choice!)] =
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(rename_all = "kebab-case")];
}

pub mod action;
mod allow_list;
mod cloud;
mod diagnostic;
mod document;
mod folder;
mod job;
mod load;
mod names;
mod placeholder;
mod reference;
mod scalar;
mod setup;
mod shorthand;
mod step;
mod template;
mod topology;
mod validate;
mod yaml;

use std::collections::BTreeMap;

pub use action::Action;
pub use allow_list::check_action;
pub use cloud::{AzureSetup, HcpSetup};
pub use diagnostic::{Diagnostic, Located, Position, Source, suggest};
pub use document::Document;
pub use folder::Folder;
pub use job::{ConsulBlock, Group, Identity, Job, JobType, Provider, Service, Task};
pub use placeholder::{fill_placeholders, placeholders};
pub use reference::{json_schema, step_reference};
pub use scalar::{Duration, Releases, Requires};
pub use setup::{ClientSettings, NomadSetup, ServerSettings, overlay};
pub use step::{Actor, Refused, Step};
pub use template::{Read, Template};
pub use topology::{Agent, AgentRole, Bootstrap, ConsulSetup, TokenSlot};

/// A scenario with its includes merged in and its ACL objects turned into its first steps.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scenario {
    /// The file's stem.
    pub name: String,
    pub at: Position,
    pub about: String,
    pub links: Vec<String>,
    pub tags: Vec<String>,
    pub requires: Requires,
    pub consul: Located<ConsulSetup>,
    pub nomad: Located<NomadSetup>,
    pub jobs: BTreeMap<String, Located<Job>>,
    pub steps: Vec<Located<Step>>,
}

impl Scenario {
    /// Every step, including those inside `repeat`, each once.
    pub fn all_steps(&self) -> Vec<&Located<Step>> {
        fn walk<'a>(steps: &'a [Located<Step>], found: &mut Vec<&'a Located<Step>>) {
            for step in steps {
                found.push(step);
                if let Action::Repeat(repeat) = &step.action {
                    walk(&repeat.steps, found);
                }
            }
        }
        let mut found = Vec::new();
        walk(&self.steps, &mut found);
        found
    }

    pub fn has_step(&self, wanted: impl Fn(&Action) -> bool) -> bool {
        self.all_steps().iter().any(|step| wanted(&step.action))
    }
}
