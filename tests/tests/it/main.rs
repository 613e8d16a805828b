//! End-to-end tests: each runs the command line as a user would.

mod check;
mod cloud;
mod explain;
mod fuzz_selectors;
mod control;
mod docs;
mod expectations;
mod histories;
mod jwks_sync;
mod obtain;
mod program;
mod reports;
mod run;
