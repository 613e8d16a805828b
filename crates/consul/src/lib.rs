//! A client for Consul's HTTP API. It keeps raw statuses and bodies, because a refusal is a result here, not an error.
//!
//! ```
//! use understudy_binding::Refusal;
//! use understudy_consul::Answer;
//!
//! let answer = Answer::new(500, "error verifying token: failed to verify id token signature");
//! assert!(answer.is(Refusal::BadSignature));
//! ```

mod acl;
mod answer;
mod client;
mod spelling;
mod token;

pub use acl::{AclToken, Identified};
pub use answer::{Answer, Refused};
pub use client::{Consul, Request, Tap};
pub use reqwest::Method;
pub use spelling::Slot;
pub use token::Token;
