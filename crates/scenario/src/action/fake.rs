//! Steps that any fake understands.

use std::collections::BTreeMap;

use macro_rules_attribute::apply;
use serde_json::Value;

use crate::Duration;

#[apply(record)]
pub struct Fault {
    /// By default `nomad`. Also `nomad-1` for one server, `copy`, `azure`, `hcp`, or one of `nomad.issuers`.
    pub fake: Option<String>,
    /// May be left out beside `status`, `delay` or `to`.
    pub kind: Option<FaultKind>,
    /// A part of the path; by default every request is hit.
    pub route: Option<String>,
    pub status: Option<u16>,
    /// The answer's text, beside `status`.
    pub body: Option<String>,
    /// A `Retry-After` header, beside `status`.
    pub retry_after: Option<Duration>,
    /// In real time.
    pub delay: Option<Duration>,
    /// Where a redirect leads.
    pub to: Option<String>,
    /// The fault ends after this many requests.
    pub count: Option<u32>,
    /// The fault ends after this much virtual time.
    #[serde(rename = "for")]
    pub duration: Option<Duration>,
}

#[apply(choice)]
pub enum FaultKind {
    Refuse,
    Hang,
    Reset,
    Delay,
    Status,
    Malformed,
    Empty,
    Redirect,
}

#[apply(record)]
pub struct Lift {
    /// By default `nomad`.
    pub fake: Option<String>,
    /// By default the faults on every route.
    pub route: Option<String>,
}

#[apply(record)]
pub struct Request {
    /// `consul`, which is the default, or a fake.
    pub to: Option<String>,
    /// By default `GET`.
    pub method: Option<String>,
    /// With its query. A path on Consul must be on the allow-list.
    pub path: String,
    pub headers: BTreeMap<String, String>,
    /// Sent as JSON, or as it is if it is text.
    pub body: Option<Value>,
    /// A `GET` is repeated until this holds.
    pub expect: Option<ExpectAnswer>,
    /// Names for values of the answer, by JSON pointer. Use one as `$(name)`, or as a token's name.
    pub capture: BTreeMap<String, String>,
}

#[apply(record)]
pub struct ExpectAnswer {
    /// By default any success.
    pub status: Option<u16>,
    /// Values by JSON pointer; `null` stands for absent too.
    pub json: BTreeMap<String, Value>,
    /// Lengths of lists or maps, by JSON pointer.
    pub length: BTreeMap<String, usize>,
    /// A part of the body.
    pub says: Option<String>,
    /// A part of each header's value; empty for a header that must be absent.
    pub headers: BTreeMap<String, String>,
}

impl Fault {
    /// The kind, whether written or implied.
    pub fn effective_kind(&self) -> Option<FaultKind> {
        self.kind
            .or(self.status.map(|_| FaultKind::Status))
            .or(self.delay.map(|_| FaultKind::Delay))
            .or(self.to.as_ref().map(|_| FaultKind::Redirect))
    }
}

impl Request {
    pub fn goes_to_consul(&self) -> bool {
        self.to.as_deref().is_none_or(|to| to == "consul")
    }

    pub fn method(&self) -> String {
        self.method.as_deref().unwrap_or("GET").to_ascii_uppercase()
    }
}
