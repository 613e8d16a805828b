use std::fmt::{self, Display};

use understudy_consul::{Answer, Refused};
use understudy_events::Failure;

/// Why a step did not go as written. After any but `Broken` the session can go on.
#[derive(Clone, Debug)]
pub enum Stop {
    /// An expectation did not hold.
    Failed(Box<Failure>),
    /// Consul or a fake said no. [`Session::play`](crate::Session::play) turns this into a failure or a success.
    Refused(Box<Answer>),
    /// The scenario needs something that this run does not have.
    Skipped(String),
    /// The harness could not run.
    Broken(String),
}

impl Stop {
    pub(crate) fn unmet(expected: impl Display, observed: impl Display) -> Self {
        let (expected, observed) = (expected.to_string(), observed.to_string());
        Self::Failed(Box::new(Failure { expected, observed, ..Failure::default() }))
    }

    /// Nomad's refusals come with status 500.
    pub(crate) fn refused_by_nomad(reason: impl Display) -> Self {
        Self::Refused(Answer::new(500, reason.to_string()).into())
    }
}

/// `Ok(observed)` if the expectation holds.
pub(crate) fn ensure(holds: bool, expected: impl Display, observed: impl Display) -> Result<String, Stop> {
    if holds { Ok(observed.to_string()) } else { Err(Stop::unmet(expected, observed)) }
}

impl From<Refused> for Stop {
    fn from(refused: Refused) -> Self {
        Self::Refused(refused.0)
    }
}

impl From<understudy_launch::Error> for Stop {
    fn from(error: understudy_launch::Error) -> Self {
        Self::Broken(error.to_string())
    }
}

impl From<understudy_orchestrator::Error> for Stop {
    fn from(error: understudy_orchestrator::Error) -> Self {
        match error {
            understudy_orchestrator::Error::Rejected(reason) => Self::refused_by_nomad(reason),
            other => Self::Broken(other.to_string()),
        }
    }
}

impl Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Failed(failure) => write!(f, "expected {}, but saw {}", failure.expected, failure.observed),
            Self::Refused(answer) => answer.fmt(f),
            Self::Skipped(reason) | Self::Broken(reason) => f.write_str(reason),
        }
    }
}

impl std::error::Error for Stop {}
