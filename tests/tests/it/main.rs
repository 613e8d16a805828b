//! End-to-end tests: each runs the command line as a user would.

mod check;
mod cloud;
mod explain;
mod fuzz_selectors;
mod histories;
mod program;
mod reports;
mod run;
