//! The kinds of refused login.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Why a login was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Refusal {
    /// No auth method has that name.
    UnknownMethod,
    /// The JWT is good, but no rule granted anything.
    NoBinding,
    /// The bearer token is empty or is not a JWT.
    MalformedJwt,
    /// No key that Consul holds verifies the signature.
    BadSignature,
    /// `exp` has passed.
    Expired,
    /// `nbf` is still to come.
    NotYetValid,
    /// `iat` is still to come.
    IssuedInFuture,
    /// The JWT has none of `iat`, `nbf` and `exp`.
    NoTimeClaim,
    /// `aud` does not agree with `BoundAudiences`.
    WrongAudience,
    /// `iss` is not the issuer that the method expects.
    WrongIssuer,
    /// The JWT's algorithm is not among `JWTSupportedAlgs`.
    UnsupportedAlgorithm,
    /// A rule matched and computed a name that Consul does not allow.
    InvalidBindName,
    /// A claim has a type that Consul cannot convert.
    BadClaim,
    /// Consul could not fetch the JWKS or build the method's validator.
    KeysUnavailable,
    /// The agent cannot reach a server.
    NoServers,
    /// A secondary datacenter has no token replication.
    ReplicationRequired,
    /// The token lacks a permission.
    PermissionDenied,
    /// Consul does not know the token.
    TokenNotFound,
    /// Consul does not accept a binding rule's selector.
    InvalidSelector,
    /// Nothing listened where Consul connected.
    ConnectionRefused,
    /// The JWKS is served under a certificate authority that Consul does not trust.
    UnknownCa,
    /// The JWKS is served only to clients with a certificate, and Consul has none to show.
    CertificateRequired,
    /// No answer came before the deadline.
    Timeout,
    /// Any other cause.
    Other,
}

impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}
