//! Reads ACL objects as Consul's HTTP API lists or accepts them, which is looser than our own files.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::{AuthMethod, BindingRule, Policy, Role, pasted::BOOKKEEPING};

/// A JSON body is not the ACL object that it was taken for.
#[derive(Debug, thiserror::Error)]
#[error("not a Consul {object}: {reason}")]
pub struct ApiError {
    object: &'static str,
    reason: String,
}

const FIELDS: &str = "AuthMethod BindName BindNamespace BindType BindVars Config Datacenter Datacenters Description \
    DisplayName MaxTokenTTL Name Namespace NamespaceRules NodeIdentities NodeName Policies Rules Selector \
    ServiceIdentities ServiceName TokenLocality Type";

/// Fields that have no bearing on which bindings a login gets.
const DROPPED: &str = "Partition TemplatedPolicies";

impl AuthMethod {
    /// Reads a body of Consul's API: keys in any case, with nulls and bookkeeping fields dropped.
    pub fn from_api(body: &Value) -> Result<Self, ApiError> {
        read("auth method", without_namespace(tidy(body)))
    }
}

impl BindingRule {
    /// Reads a body of Consul's API: keys in any case, with nulls and bookkeeping fields dropped.
    pub fn from_api(body: &Value) -> Result<Self, ApiError> {
        read("binding rule", without_namespace(tidy(body)))
    }
}

impl Policy {
    /// Reads a body of Consul's API: keys in any case, with nulls and bookkeeping fields dropped.
    pub fn from_api(body: &Value) -> Result<Self, ApiError> {
        read("policy", without_namespace(tidy(body)))
    }
}

impl Role {
    /// Reads a body of Consul's API: keys in any case, with nulls and bookkeeping fields dropped.
    pub fn from_api(body: &Value) -> Result<Self, ApiError> {
        read("role", tidy(body))
    }
}

fn read<T: DeserializeOwned>(object: &'static str, body: Value) -> Result<T, ApiError> {
    if !body.is_object() {
        return Err(ApiError { object, reason: "expected a JSON object".to_owned() });
    }
    serde_json::from_value(body).map_err(|error| ApiError { object, reason: error.to_string() })
}

fn without_namespace(mut body: Value) -> Value {
    if let Some(fields) = body.as_object_mut() {
        fields.remove("Namespace");
    }
    body
}

fn tidy(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(tidy).collect(),
        Value::Object(fields) => fields.iter().filter_map(tidy_field).collect::<Map<_, _>>().into(),
        scalar => scalar.clone(),
    }
}

fn tidy_field((key, value): (&String, &Value)) -> Option<(String, Value)> {
    let among = |names: &'static str| names.split(' ').find(|name| name.eq_ignore_ascii_case(key));
    if value.is_null() || among(DROPPED).is_some() || BOOKKEEPING.iter().any(|it| it.eq_ignore_ascii_case(key)) {
        return None;
    }
    let key = among(FIELDS).unwrap_or(key);
    let value = match (key, value) {
        ("Config", _) => value.clone(),
        ("MaxTokenTTL", Value::Number(nanoseconds)) => format!("{nanoseconds}ns").into(),
        _ => tidy(value),
    };
    Some((key.to_owned(), value))
}
