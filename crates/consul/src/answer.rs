use std::{borrow::Cow, fmt};

use bytes::Bytes;
use reqwest::header::HeaderMap;
use serde::de::DeserializeOwned;
use understudy_binding::Refusal;

pub(crate) const TIMED_OUT: &str = "no answer before the deadline";

/// The texts that mark each kind of refusal, the most telling kind first. Those of 1.8.7 were seen; the rest were
/// read in later releases' source.
const TEXTS: &[(Refusal, &[&str])] = &[
    (Refusal::Timeout, &[TIMED_OUT]),
    (Refusal::CertificateRequired, &["tls: certificate required", "tls: handshake failure", "tls: bad certificate"]),
    (Refusal::UnknownCa, &["certificate signed by unknown authority"]),
    (Refusal::KeysUnavailable, &["fetching keys", "error checking JWKSURL", "error checking OIDCDiscoveryURL"]),
    (Refusal::NoServers, &["No known Consul servers", "No cluster leader", "No path to datacenter"]),
    (Refusal::NoServers, &["rpc error getting client", "Remote DC has no server currently reachable"]),
    (Refusal::ConnectionRefused, &["connection refused", "Connection refused"]),
    (Refusal::MalformedJwt, &["missing jwt", "compact JWS format must have three parts", "malformed jwt"]),
    (Refusal::BadSignature, &["failed to verify id token signature", "no known key successfully validated"]),
    (Refusal::Expired, &["token is expired"]),
    (Refusal::NotYetValid, &["token not valid yet", "before the nbf"]),
    (Refusal::IssuedInFuture, &["token issued in the future"]),
    (Refusal::NoTimeClaim, &["no issue time, notbefore, or expiration time"]),
    (Refusal::WrongAudience, &["does not match any bound audience", "no audiences are bound"]),
    (Refusal::WrongIssuer, &["invalid issuer claim", "issued by a different provider", "issuer did not match"]),
    (Refusal::UnsupportedAlgorithm, &["signed with unsupported algorithm", "Invalid supported algorithm"]),
    (Refusal::InvalidBindName, &["for bind target is invalid", "invalid bind name", "invalid BindName"]),
    (Refusal::InvalidSelector, &["Selector is invalid"]),
    (Refusal::BadClaim, &["error converting claim", "could not be parsed as string", "converted to string list"]),
    (Refusal::ReplicationRequired, &["Token replication is required", "Local tokens are disabled"]),
    // A login gets the same two texts as any other request, with another meaning.
    (Refusal::UnknownMethod, &["ACL not found"]),
    (Refusal::NoBinding, &["Permission denied"]),
    (Refusal::TokenNotFound, &["ACL not found", "token does not exist", "token not found"]),
    (Refusal::PermissionDenied, &["Permission denied"]),
];

/// What came back. A request that got no answer has status 0 and the cause as its body.
#[derive(Clone, Debug, Default)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// The kind of a refusal that is not in Consul's words.
    pub kind: Option<Refusal>,
}

/// An answer that was not the one needed to go on.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Refused(pub Box<Answer>);

impl Answer {
    pub fn new(status: u16, body: impl Into<Bytes>) -> Self {
        Self { status, headers: HeaderMap::new(), body: body.into(), kind: None }
    }

    pub fn is_ok(&self) -> bool {
        (200..300).contains(&self.status)
    }

    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.body)
    }

    pub fn ok(self) -> Result<Self, Refused> {
        if self.is_ok() { Ok(self) } else { Err(Refused(self.into())) }
    }

    /// The body of a success.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Refused> {
        if !self.is_ok() {
            return Err(Refused(self.clone().into()));
        }
        let unreadable = |error| Refused(Self::new(0, format!("the answer was not as expected: {error}")).into());
        serde_json::from_slice(&self.body).map_err(unreadable)
    }

    /// One answer can be of several kinds: `keys-unavailable` because of `connection-refused`.
    pub fn is(&self, kind: Refusal) -> bool {
        self.kind == Some(kind)
            || self.kinds().any(|found| found == kind)
            || (kind == Refusal::Other && self.login_refusal() == Some(kind))
    }

    /// The kind of a refused login.
    pub fn login_refusal(&self) -> Option<Refusal> {
        (!self.is_ok()).then(|| self.kinds().next().unwrap_or(Refusal::Other))
    }

    fn kinds(&self) -> impl Iterator<Item = Refusal> {
        let text = if self.is_ok() { Cow::default() } else { self.text() };
        TEXTS.iter().filter(move |(_, marks)| marks.iter().any(|mark| text.contains(mark))).map(|(kind, _)| *kind)
    }
}

impl fmt::Display for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.status {
            0 => f.write_str(self.text().trim()),
            status => f.write_str(format!("{status} {}", self.text().trim()).trim_end()),
        }
    }
}
