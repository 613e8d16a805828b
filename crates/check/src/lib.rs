//! Rehearses an operator's own configuration on a throwaway Consul, and reports what would break.
//!
//! The objects are loaded in their real order with only their key source swapped for the fake Nomad, each job is
//! deployed, and each token is used for what its workload needs. A finding says whether Consul showed it, the model
//! predicts it, or it is inferred from the files. Nothing here prints, and no text leaves with a token in it.

mod access;
mod agent_tokens;
mod collisions;
mod expectations;
mod finding;
mod listing;
mod logins;
mod objects;
mod plan;
mod reading;
mod rehearsal;
mod report;
mod secrets;
mod seen;
mod settings;
mod tls;

pub use finding::{Basis, Finding, Id, Severity};
pub use listing::list_consul;
pub use rehearsal::{Options, check};
pub use report::{Login, Report, Stage, Workload};
