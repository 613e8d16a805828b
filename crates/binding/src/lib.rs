//! Consul's ACL objects as plain types, and a model of a JWT login.

mod api;
mod objects;
mod refusal;

pub use api::ApiError;
pub use objects::{
    Acl, AuthMethod, BindVars, BindingRule, Link, NamespaceRule, NodeIdentity, Policy, Role, ServiceIdentity,
};
pub use refusal::Refusal;
