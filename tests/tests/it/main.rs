//! End-to-end tests: each runs the command line as a user would.

mod check;
mod check_changes;
mod command_line;
mod control;
mod docs;
mod explain;
mod fidelity;
mod fuzz_selectors;
mod histories;
mod jwks_sync;
mod obtain;
mod program;
mod real_nomad;
mod reports;
mod run;
