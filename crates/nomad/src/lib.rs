//! A fake Nomad identity issuer: keyring, JWKS, discovery, workload JWTs and the keyring API.
//!
//! It keeps the original's flaws, such as a `Cache-Control` of 15 days. Anyone who has the seed has its keys, so nothing
//! real may trust it.
//!
//! ```
//! use understudy_nomad::{Issuer, Workload};
//!
//! # #[tokio::main] async fn main() -> std::io::Result<()> {
//! let nomad = Issuer::start()?;
//! let jwt = nomad.mint(&Workload::service("shop", "web")).await;
//! let jwks_url = nomad.jwks_url();
//! # assert_eq!(jwt.split('.').count(), 3);
//! # assert!(jwks_url.starts_with("http://127.0.0.1:"));
//! # Ok(()) }
//! ```

mod api;
mod identity;
mod issuer;
mod jwks;
mod keyring;
mod profile;

pub use identity::{Jwt, Workload, WorkloadKind};
pub use issuer::{Issuer, Settings, Skew};
pub use jwks::JWKS_PATH;
pub use keyring::{Change, Key, KeyName, KeyState, Keyring, KeyringError, Rotation, Schedule};
pub use profile::{Profile, TemplateToken, UnknownRelease};
pub use understudy_sim::{Clock, Effect, Fault, Seed, TestCa};

/// The name in a real Nomad server's certificate.
pub const SERVER_NAME: &str = "server.global.nomad";
