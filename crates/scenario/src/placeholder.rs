//! `$(name)` stands for a value that exists only in a run, such as a port. `${...}` belongs to Consul and Nomad.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$\(([A-Za-z][A-Za-z0-9_.-]*)\)").expect("valid"));

/// The names of the placeholders in any text within `value`.
pub fn placeholders(value: &impl Serialize) -> Vec<String> {
    let text = serde_json::to_string(value).unwrap_or_default();
    if !text.contains("$(") {
        return Vec::new();
    }
    PLACEHOLDER.captures_iter(&text).map(|found| found[1].to_owned()).collect()
}

/// `value` with its placeholders filled in. One that stands alone may become a list or a map.
pub fn fill_placeholders<T: Serialize + DeserializeOwned>(
    value: &T,
    lookup: &impl Fn(&str) -> Option<Value>,
) -> serde_json::Result<T> {
    let mut value = serde_json::to_value(value)?;
    fill(&mut value, lookup);
    serde_json::from_value(value)
}

fn fill(value: &mut Value, lookup: &impl Fn(&str) -> Option<Value>) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| fill(item, lookup)),
        Value::Object(members) => members.values_mut().for_each(|member| fill(member, lookup)),
        Value::String(text) => {
            let alone = PLACEHOLDER.captures(text).filter(|found| found[0] == *text.as_str());
            *value = alone.and_then(|found| lookup(&found[1])).unwrap_or_else(|| {
                let filled = PLACEHOLDER.replace_all(text, |found: &Captures| match lookup(&found[1]) {
                    Some(Value::String(text)) => text,
                    Some(other) => other.to_string(),
                    None => found[0].to_owned(),
                });
                filled.into()
            });
        }
        _ => {}
    }
}
