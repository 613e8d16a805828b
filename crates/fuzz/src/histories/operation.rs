//! What an operator does, and the precautions that make each operation safe.

use std::{fmt, str::FromStr, time::Duration};

use understudy_nomad::Profile;
use understudy_scenario::{action::FaultKind, suggest};

/// Jobs go by their position in the set-up.
#[derive(Clone, Debug)]
pub(super) enum Operation {
    /// A resubmission, if the job is running.
    Deploy(usize),
    Replace(usize),
    /// One job, or all.
    Stop(Option<usize>),
    Advance(Duration),
    Rotate,
    Prepublish,
    Outage(FaultKind),
    Recover,
    Restart,
    Migrate,
    Upgrade(Profile),
}

/// An operation that may be done without its precaution.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Risk {
    /// Rotate by hand without saving the auth methods again.
    Rotate,
    /// Restart clients that will forget their tokens.
    Restart,
    /// Upgrade to 1.10 or later without migrating first, and without adding `consul` blocks afterwards.
    Upgrade,
    /// Resubmit after a migration without replacing the allocations.
    Migrate,
    /// Log in during an outage of the issuer, although Consul may not hold the key.
    Outage,
}

impl Risk {
    pub const ALL: [Self; 5] = [Self::Rotate, Self::Restart, Self::Upgrade, Self::Migrate, Self::Outage];

    pub fn name(self) -> &'static str {
        match self {
            Self::Rotate => "rotate",
            Self::Restart => "restart",
            Self::Upgrade => "upgrade",
            Self::Migrate => "migrate",
            Self::Outage => "outage",
        }
    }
}

impl fmt::Display for Risk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Risk {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|risk| risk.name().eq_ignore_ascii_case(text.trim()));
        found.ok_or_else(|| format!("no such operation; {}", suggest(text, Self::ALL.map(Self::name))))
    }
}
