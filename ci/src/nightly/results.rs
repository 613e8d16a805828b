//! What a nightly run showed, as a later run reads it back.

use std::{fs, path::Path};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use understudy_events::Outcome;

use super::task::Cell;

const FILE: &str = "results.json";

#[derive(Default, Serialize, Deserialize)]
pub struct Results {
    pub seed: u64,
    pub seconds: f64,
    pub excluded: Vec<String>,
    pub checks: Vec<Check>,
}

/// One scenario on one combination of releases and runtime, or one other part.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Check {
    pub name: String,
    pub is_scenario: bool,
    #[serde(flatten)]
    pub cell: Cell,
    /// What the Consul that was asked for turned out to be.
    pub consul_release: Option<String>,
    pub outcome: Outcome,
    pub detail: String,
    /// Where to read on, within the folder.
    pub file: String,
}

impl Results {
    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE);
        let read = || anyhow::Ok(serde_json::from_slice(&fs::read(&path)?)?);
        read().with_context(|| format!("cannot read {}; name the folder of an earlier nightly run", path.display()))
    }

    pub fn write(&self, folder: &Path) -> Result<()> {
        Ok(fs::write(folder.join(FILE), serde_json::to_vec_pretty(self)?)?)
    }

    /// What failed or could not run.
    pub fn failing(&self) -> impl Iterator<Item = &Check> {
        self.checks.iter().filter(|check| check.outcome >= Outcome::Failed)
    }

    /// A run in which everything was skipped has shown nothing.
    pub fn has_held(&self) -> bool {
        self.checks.iter().map(|check| check.outcome).max() == Some(Outcome::Passed)
    }
}

impl Check {
    /// What makes it the same check in another run.
    pub fn identity(&self) -> (&str, &Cell) {
        (&self.name, &self.cell)
    }
}
