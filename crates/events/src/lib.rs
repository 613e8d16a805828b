//! What happened in a run, as data. Console, JSON, JUnit and HTML are all views of these types.
//!
//! Tokens appear by name only: no member ever holds a secret, a private key or a JWT.

use serde::{Deserialize, Serialize};

/// One invocation of `understudy run`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Run {
    /// `None` when no scenario needed Consul.
    pub consul: Option<String>,
    pub runtime: Option<String>,
    pub seed: u64,
    pub seconds: f64,
    pub scenarios: Vec<Played>,
}

/// One scenario, played once.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Played {
    pub name: String,
    pub about: String,
    pub outcome: Outcome,
    pub seconds: f64,
    /// How many expectations held.
    pub expectations: usize,
    pub seed: u64,
    /// The Nomad release that it started on.
    pub nomad: String,
    /// Why it was skipped, or why the harness could not run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
    /// The command that plays it again.
    pub replay: String,
    pub events: Vec<Event>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    #[default]
    Skipped,
    Passed,
    /// An expectation did not hold.
    Failed,
    /// The harness could not run.
    Error,
}

/// An expectation that did not hold.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Failure {
    pub file: String,
    /// 0 when the step stands in no file.
    pub line: usize,
    /// The text of that line.
    pub source: String,
    pub expected: String,
    pub observed: String,
    /// The model's account of the refused login behind it, if there is one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub explanation: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Event {
    /// Virtual seconds since the scenario started.
    pub at: f64,
    #[serde(flatten)]
    pub kind: Kind,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Kind {
    /// A step begins. The events up to the next one belong to it.
    Step {
        text: String,
        note: Option<String>,
        file: String,
        line: usize,
        setup: bool,
    },
    /// The step's expectation held; `observed` says what was seen.
    Held {
        observed: String,
    },
    StepSkipped {
        reason: String,
    },
    /// A call to Consul. Status 0 means that no answer came.
    Call {
        from: String,
        request: String,
        token: String,
        workload: Option<String>,
        allocation: Option<String>,
        status: u16,
        refusal: Option<String>,
    },
    /// A request that a fake received.
    Request {
        fake: String,
        request: String,
        status: Option<u16>,
        fault: Option<String>,
        note: Option<String>,
    },
    /// A root key entered a state: `prepublished`, `active`, `inactive`, `rekeying` or `removed`.
    Key {
        issuer: String,
        key: String,
        state: String,
    },
    /// The keys that Consul now holds for a method; none when its cache is cold.
    KeyCache {
        method: String,
        keys: Vec<String>,
    },
    /// A workload's token changed; `None` when its allocation ended.
    Holding {
        workload: String,
        allocation: String,
        token: Option<String>,
    },
    Allocation {
        job: String,
        id: String,
        status: String,
    },
    /// Why a login was refused, by the model. `agrees` is false when Consul said something else.
    Explained {
        workload: String,
        answer: String,
        summary: String,
        explanation: String,
        agrees: bool,
    },
    /// Something that the harness did in Consul's place, because Consul's clock cannot be moved.
    OnBehalf {
        text: String,
    },
    Note {
        text: String,
    },
    /// The closing audit.
    Audit {
        findings: Vec<String>,
    },
}

impl Run {
    pub fn count(&self, outcome: Outcome) -> usize {
        self.scenarios.iter().filter(|played| played.outcome == outcome).count()
    }

    /// The gravest outcome. It is `Skipped` only if nothing ran.
    pub fn outcome(&self) -> Outcome {
        self.scenarios.iter().map(|played| played.outcome).max().unwrap_or_default()
    }
}

impl Played {
    /// Why it did not pass, in a sentence.
    pub fn cause(&self) -> Option<String> {
        let unmet = self.failure.as_ref().map(|it| format!("expected {}, but saw {}", it.expected, it.observed));
        self.reason.clone().or(unmet)
    }
}

impl Outcome {
    pub fn name(self) -> &'static str {
        match self {
            Self::Skipped => "skipped",
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::Error => "error",
        }
    }
}
