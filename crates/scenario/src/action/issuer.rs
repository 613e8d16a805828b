//! Steps on Nomad's keys and the JWTs that they sign. Keys are named `K1`, `K2` and so on, by age.

use std::collections::BTreeMap;

use macro_rules_attribute::apply;
use serde_json::Value;

use super::Grants;
use crate::Duration;

/// With no member, the new key signs at once, like `rotate -now`.
#[apply(record)]
pub struct RotateKey {
    /// Publishes the key now and lets it sign after this long.
    pub prepublish: Option<Duration>,
    pub full: bool,
    /// One of `nomad.issuers`; by default the cluster itself.
    pub issuer: Option<String>,
}

#[apply(record)]
pub struct RemoveKey {
    /// `K1` is the oldest key that there ever was.
    pub key: String,
    /// Removes it even if it is in use.
    pub force: bool,
    pub issuer: Option<String>,
}

#[apply(record)]
pub struct SkewServer {
    /// Counted from 1.
    pub server: u32,
    /// Without it the server catches up.
    pub keys: Option<Skew>,
}

#[apply(choice)]
pub enum Skew {
    /// It goes on publishing the keys of this moment.
    Frozen,
    /// It lacks the RSA half of keys made from now on, and publishes their Ed25519 half under the same id.
    Ed25519,
}

#[apply(record)]
pub struct RouteJwks {
    /// Counted from 1. Without it the servers answer in turn.
    pub server: Option<u32>,
}

#[apply(record)]
pub struct StartJwksSync {
    /// The auth method whose `JWTValidationPubKeys` it keeps. Without one it serves `$(relay.jwks_url)`.
    pub auth_method: Option<String>,
    /// The time between passes; by default 1m.
    pub every: Option<Duration>,
    /// It shows Nomad a client certificate.
    pub client_certificate: bool,
}

#[apply(record)]
pub struct Mint {
    /// What a later `login` calls the JWT.
    pub name: Option<String>,
    /// With `job`, the JWT has the claims that Nomad gives that workload.
    pub job: Option<String>,
    pub service: Option<String>,
    pub task: Option<String>,
    pub group: Option<String>,
    pub namespace: Option<String>,
    /// By default `consul.io`.
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "Option<Value>")]
    pub aud: Option<Vec<String>>,
    /// By default 1h; `0s` leaves `exp` out.
    pub ttl: Option<Duration>,
    /// Further claims, of any shape. They replace Nomad's.
    pub claims: BTreeMap<String, Value>,
    /// Claims to leave out.
    pub without: Vec<String>,
    /// The key that signs, such as `K2`; by default the active one.
    pub key: Option<String>,
    /// One of `nomad.issuers`; by default the cluster itself.
    pub issuer: Option<String>,
}

#[apply(record)]
pub struct Login {
    /// By default `nomad-workloads`.
    pub method: Option<String>,
    /// The name of a JWT from an earlier step.
    pub jwt: Option<String>,
    /// Instead of `jwt`: one that is signed now.
    pub with: Option<Mint>,
    /// Logs in at this datacenter, through the step's agent.
    pub datacenter: Option<String>,
    /// What later steps call the token.
    pub name: Option<String>,
    /// What the token must carry.
    pub gets: Option<Grants>,
}

#[apply(record)]
pub struct FuzzSelectors {
    /// How many rules to generate, from 1 to 100000.
    pub cases: u64,
}

fn one_or_many<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Option<Vec<String>>, D::Error> {
    match serde::Deserialize::deserialize(from)? {
        Value::String(one) => Ok(Some(vec![one])),
        many => serde_json::from_value(many).map_err(serde::de::Error::custom),
    }
}
