//! Turns a JWT's claims into the `value` and `list` that selectors and bind names see.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use crate::{AuthMethod, settings};

/// An auth method's `ClaimMappings` and `ListClaimMappings`: from a claim or a JSON pointer, to a name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Mappings {
    pub values: BTreeMap<String, String>,
    pub lists: BTreeMap<String, String>,
}

/// A mapped claim has a type that fails the login.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadClaim {
    #[error("claim {0:?} is a list or an object, which ClaimMappings cannot turn into a string")]
    Value(String),
    #[error("claim {0:?} is not a list of strings, numbers or booleans, as ListClaimMappings needs")]
    List(String),
}

impl Mappings {
    pub fn of(method: &AuthMethod) -> Self {
        Self { values: settings::table(method, "ClaimMappings"), lists: settings::table(method, "ListClaimMappings") }
    }

    /// The data for a selector of Consul's dialect: `{"value": {...}, "list": {...}}`.
    pub fn apply(&self, claims: &Value) -> Result<Value, BadClaim> {
        let values = project(&self.values, claims, scalar).map_err(BadClaim::Value)?;
        let lists = project(&self.lists, claims, list).map_err(BadClaim::List)?;
        Ok(Value::from_iter([("value", values), ("list", lists)]))
    }

    /// Whether some claim is mapped to `root.name`.
    pub(crate) fn defines(&self, root: &str, name: &str) -> bool {
        let table = if root == "list" { &self.lists } else { &self.values };
        table.values().any(|target| target == name)
    }
}

/// The error is the claim that could not be converted.
fn project<T: Into<Value>>(
    table: &BTreeMap<String, String>,
    claims: &Value,
    convert: fn(&Value) -> Option<T>,
) -> Result<Map<String, Value>, String> {
    let mut projected = Map::new();
    for (source, name) in table {
        let claim = if source.starts_with('/') {
            understudy_selector::follow_pointer(claims, source)
        } else {
            claims.get(source)
        };
        if let Some(claim) = claim.filter(|claim| !claim.is_null()) {
            projected.insert(name.clone(), convert(claim).ok_or(source)?.into());
        }
    }
    Ok(projected)
}

fn scalar(claim: &Value) -> Option<String> {
    match claim {
        Value::String(text) => Some(text.clone()),
        Value::Bool(flag) => Some(flag.to_string()),
        _ => claim.as_f64().map(|number| truncate(number).to_string()),
    }
}

fn list(claim: &Value) -> Option<Vec<String>> {
    let items = claim.as_array().map_or(std::slice::from_ref(claim), Vec::as_slice);
    items.iter().filter(|item| *item != "").map(scalar).collect()
}

/// Go's `int64(number)` on amd64, where anything out of range becomes the smallest integer.
pub(crate) fn truncate(number: f64) -> i64 {
    if number < i64::MAX as f64 { number as i64 } else { i64::MIN }
}
