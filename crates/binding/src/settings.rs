//! Reads an auth method's `Config` as loosely as Consul does: a scalar may stand for a list, a number for a string.

use std::collections::BTreeMap;

use jiff::SignedDuration;
use serde_json::Value;

use crate::AuthMethod;

#[derive(Clone, Debug)]
pub(crate) enum KeySource {
    /// PEM texts.
    Static(Vec<String>),
    Jwks,
    Discovery,
}

/// The settings that a JWT is checked against.
#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub keys: KeySource,
    /// Empty if any issuer will do.
    pub issuer: String,
    pub audiences: Vec<String>,
    pub algorithms: Vec<String>,
    pub clock_skew: SignedDuration,
    pub expiration_leeway: SignedDuration,
    pub not_before_leeway: SignedDuration,
}

impl Settings {
    pub fn of(method: &AuthMethod) -> Result<Self, String> {
        if let Some(key) = method.config.keys().find(|key| key.contains('_')) {
            return Err(format!("Consul refuses a method with the setting `{key}`; its names have no underscores"));
        }
        let string = |key| method.setting(key).map(text).unwrap_or_default();
        let strings = |key| items(method, key).iter().map(text).collect::<Vec<_>>();
        let (keys, issuer) = match (string("OIDCDiscoveryURL"), strings("JWTValidationPubKeys")) {
            (url, _) if !url.is_empty() => (KeySource::Discovery, url),
            (_, pems) if !pems.is_empty() => (KeySource::Static(pems), string("BoundIssuer")),
            _ => (KeySource::Jwks, string("BoundIssuer")),
        };
        let algorithms = Some(strings("JWTSupportedAlgs")).filter(|listed| !listed.is_empty());
        Ok(Self {
            keys,
            issuer,
            audiences: strings("BoundAudiences"),
            algorithms: algorithms.unwrap_or_else(|| vec!["RS256".to_owned()]),
            clock_skew: leeway(method, "ClockSkewLeeway", 60)?,
            expiration_leeway: leeway(method, "ExpirationLeeway", 150)?,
            not_before_leeway: leeway(method, "NotBeforeLeeway", 150)?,
        })
    }
}

/// A table of strings, which HCL may have split into a list of tables.
pub(crate) fn table(method: &AuthMethod, key: &str) -> BTreeMap<String, String> {
    let entries = items(method, key).iter().filter_map(Value::as_object).flatten();
    entries.map(|(key, value)| (key.clone(), text(value))).collect()
}

fn items<'a>(method: &'a AuthMethod, key: &str) -> &'a [Value] {
    match method.setting(key) {
        None | Some(Value::Null) => &[],
        Some(Value::Array(items)) => items,
        Some(one) => std::slice::from_ref(one),
    }
}

fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::Bool(flag) => u8::from(*flag).to_string(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// Zero asks for the default, and a negative number for none.
fn leeway(method: &AuthMethod, key: &str, default_seconds: i64) -> Result<SignedDuration, String> {
    let written = method.setting(key).map(text).filter(|written| !written.is_empty());
    match written.map_or(Ok(0.0), |written| written.parse::<f64>()).map(|nanoseconds| nanoseconds as i64) {
        Ok(0) => Ok(SignedDuration::from_secs(default_seconds)),
        Ok(nanoseconds) => Ok(SignedDuration::from_nanos(nanoseconds.max(0))),
        Err(_) => Err(format!("{key} must be a number of nanoseconds")),
    }
}
