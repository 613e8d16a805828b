//! What the model says about a login, as data. It holds mapped claims, but never the JWT.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::Value;
use understudy_selector::Span;

use crate::Refusal;

/// A login, step by step. `Display` gives it in several lines of plain text.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Explanation {
    pub method: String,
    /// In Consul's order. Consul stops at the first failure; the model goes on, to show what would fail next.
    pub checks: Vec<Check>,
    /// What the selectors saw: `{"value": {...}, "list": {...}}`, or null if the claims could not be mapped.
    pub mapped: Value,
    pub namespace_rules: Vec<RuleReport>,
    /// The method's binding rules, in the order of `Acl::rules`.
    pub rules: Vec<RuleReport>,
    pub outcome: Outcome,
    /// The features in play that Consul 1.8.7 lacks, so that their model was never tested against a real Consul.
    pub predicted: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Check {
    pub name: CheckName,
    pub status: Status,
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum CheckName {
    Format,
    Algorithm,
    Signature,
    ClaimTypes,
    Issuer,
    Times,
    Audience,
    Mappings,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Passed,
    Failed,
    /// The outcome assumes that this check passes.
    NotChecked,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Match,
    NoMatch,
    /// Consul would never have stored the rule, so it plays no part.
    Rejected,
    /// The model cannot tell.
    Unsupported,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct RuleReport {
    pub description: String,
    pub selector: String,
    /// `namespace` for a namespace rule.
    pub bind_type: String,
    pub bind_name: String,
    /// The mapped claims that go into the name, from the bind name or from `BindVars`.
    #[serde(skip)]
    pub variables: Vec<String>,
    pub verdict: Verdict,
    /// The tests that settled the verdict.
    pub deciding: Vec<Deciding>,
    /// The rule matched, and would not have if tests of absent claims counted against it.
    pub only_because_absent: bool,
    /// The name that a matching rule computed, valid or not.
    pub name: Option<String>,
    /// Whether the rule adds to the token, should the login succeed.
    pub binds: bool,
    /// What is wrong or surprising, each with its remedy.
    pub advice: Vec<String>,
}

/// One test inside a selector.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Deciding {
    pub text: String,
    /// Bytes of the selector.
    pub span: Span,
    pub holds: bool,
    /// What the path led to, as JSON cut to one line; `None` if the name is absent.
    pub seen: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Granted(Grant),
    Refused(Refused),
    /// The model cannot tell, for this reason.
    Unknown(String),
}

/// What the token is given. Roles and policies are spelt as they are stored.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Grant {
    pub service_identities: BTreeSet<String>,
    pub node_identities: BTreeSet<String>,
    pub roles: BTreeSet<String>,
    pub policies: BTreeSet<String>,
    pub templated_policies: BTreeSet<TemplatedPolicy>,
    /// Set when a namespace rule chose one.
    pub namespace: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct TemplatedPolicy {
    pub template: String,
    /// Empty if the template takes none.
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Refused {
    pub kind: Refusal,
    pub reason: String,
    pub remedy: String,
}

impl Refused {
    pub(crate) fn new(kind: Refusal, reason: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { kind, reason: reason.into(), remedy: remedy.into() }
    }
}

impl Outcome {
    pub fn grant(&self) -> Option<&Grant> {
        if let Self::Granted(grant) = self { Some(grant) } else { None }
    }

    pub fn refusal(&self) -> Option<Refusal> {
        if let Self::Refused(refused) = self { Some(refused.kind) } else { None }
    }
}
