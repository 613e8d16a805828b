//! What every fake stands on: seeded keys and signing, a virtual clock, a test CA, and a loopback listener with
//! faults and a bounded journal.
//!
//! Anyone who has the seed has the keys, so nothing real may trust them.
//!
//! ```
//! use understudy_sim::Seed;
//!
//! assert_eq!(Seed::new(7).derive("nomad").uuid(), Seed::new(7).derive("nomad").uuid());
//! assert_ne!(Seed::new(7).derive("nomad").uuid(), Seed::new(7).derive("azure").uuid());
//! ```

mod ca;
mod clock;
mod connection;
mod fault;
mod journal;
mod key;
mod listener;
mod seed;
mod token_id;
mod unparsed;

pub use ca::{Certificate, TestCa, Tls};
pub use clock::{Clock, Flow};
pub use fault::{Effect, Fault};
pub use journal::{Entry, Journal, Note, ServedKeys};
pub use key::{KeySource, PublicKey, SigningKey};
pub use listener::{Listener, StandIn};
pub use seed::Seed;
pub use token_id::TokenId;
