//! Keeps Consul supplied with Nomad's signing keys when Consul cannot fetch them itself.
//!
//! This is the one part of Understudy that is meant for production, so it depends on no fake and no launcher.
//! A [`pass`] adds every key that any source lists, and drops a key only when every source answered and none lists it.

mod access;
pub mod command;
mod file;
mod key;
mod method;
mod relay;
mod sources;
mod target;
mod tls;

pub use key::{Key, parse_jwks};
pub use relay::Relay;
pub use sources::{Fetched, Source, Sources};
pub use target::{Outcome, Target, pass};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Trying again cannot help until a person has changed something.
    #[error("{0}")]
    Setup(String),
    #[error("{0}")]
    Passing(String),
}
