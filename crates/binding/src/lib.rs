//! Consul's ACL objects as plain types, and a model that predicts and explains a JWT login.
//!
//! Consul answers most refused logins with a bare `Permission denied`; [`explain`] says why. The crate does no I/O and
//! reads no clock: the caller brings the time and the keys. What the model cannot tell, it reports as
//! [`Outcome::Unknown`].
//!
//! ```
//! use serde_json::json;
//! use understudy_binding::{Acl, AuthMethod, BindingRule, Presented, Refusal, Release, explain};
//!
//! let method = json!({ "Name": "nomad", "Config": { "ClaimMappings": { "nomad_service": "service" } } });
//! let rule = json!({ "AuthMethod": "nomad", "BindType": "service", "BindName": "${value.service}" });
//! let acl = Acl {
//!     methods: vec![AuthMethod::from_api(&method)?],
//!     rules: vec![BindingRule::from_api(&rule)?],
//!     ..Acl::default()
//! };
//! let claims = json!({ "nomad_service": "web.api" });
//! let explanation = explain(&acl, "nomad", &Presented::Claims(&claims), Release::V1_8);
//! assert_eq!(explanation.outcome.refusal(), Some(Refusal::InvalidBindName));
//! # Ok::<(), understudy_binding::ApiError>(())
//! ```

mod api;
mod checks;
mod display;
mod explain;
mod explanation;
mod hazard;
mod jwt;
mod keys;
mod mappings;
mod model;
mod names;
mod objects;
mod pasted;
mod refusal;
mod rule;
mod settings;
mod template;

pub use api::ApiError;
pub use explain::{Presented, explain};
pub use explanation::{
    Check, CheckName, Deciding, Explanation, Grant, Outcome, Refused, RuleReport, Status, TemplatedPolicy, Verdict,
};
pub use hazard::{Hazard, hazard};
pub use jwt::{unverified_claims, unverified_key_id};
pub use mappings::{BadClaim, Mappings};
pub use model::{Judgement, Model, ModelError};
pub use objects::{
    ANONYMOUS_ACCESSOR, Acl, AuthMethod, BindVars, BindingRule, Link, NamespaceRule, NodeIdentity, Policy, Role,
    ServiceIdentity,
};
pub use refusal::Refusal;
pub use rule::{Release, RuleError, check_rule};
