//! Plays scenarios against real Consul, one step at a time, and never prints.
//!
//! A [`Session`] hands each step to its owner, settles expectations through Consul and the log of calls made to it,
//! and closes with an audit. Consul and Nomad start at the first step that needs them. [`play`] drives a session through
//! a whole file; `serve`, `check` and the fuzzers drive one themselves.
//!
//! A session stays on the thread that started it, because its child processes are tied to that thread.

mod audit;
mod cloud;
mod expect;
mod explain;
mod fakes;
mod harness;
mod key_cache;
mod minter;
mod observe;
mod play;
mod real;
mod session;
mod steps;
mod stop;
mod tokens;
mod topology;

pub use audit::Leaks;
pub use cloud::{Network, Running, StartError};
pub use harness::{Fuzzer, Harness, NomadChoice, preflight};
pub use minter::Minter;
pub use play::{Observer, play};
pub use session::{Observed, Session};
pub use steps::CLIENT_RULES;
pub use stop::Stop;
