//! Obtains real Consul and runs a cluster of it, as containers or processes; also runs real Nomad. The only user of `testcontainers`.
//!
//! Everything binds loopback, children get an explicit environment, and whatever a killed run leaves is marked so
//! that [`clean`] can tell it from everything else.

mod agent_config;
mod apt;
mod cache;
mod clean;
mod cluster;
mod engine;
mod error;
mod launcher;
mod nomad;
mod obtain;
mod port;
mod process;
mod relay;
mod release;
mod scratch;
mod stray;

pub use agent_config::{AgentSpec, Topology};
pub use cache::cache_folder;
pub use clean::{Cleaned, clean};
pub use cluster::{AgentState, Cluster};
pub use error::Error;
pub use launcher::{ENVIRONMENT, Launcher, Options, Output, Runtime};
pub use nomad::{NomadAgent, NomadProgram};
pub use obtain::Choice;
pub use port::Port;
pub use process::Process;
pub use scratch::Scratch;
