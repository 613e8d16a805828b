//! Generates cases with proptest, and has real Consul judge them through a runner session.
//!
//! Every case follows from the seed. A finding is shrunk and handed back as the text of a scenario file. The crate
//! never prints and writes no file.

mod budget;
pub mod histories;
pub mod selectors;

pub use budget::{Budget, Totals, generator};
