//! The loose readings of a value that all of these formats share.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use serde_saphyr::Error;

const PAST_YAML_LIMIT: &str = "it is past the limit of nesting, values or aliases in YAML";

/// Whether two keys are one, whatever their case and separators.
pub(crate) fn same_key(a: &str, b: &str) -> bool {
    fn letters(key: &str) -> impl Iterator<Item = u8> {
        key.bytes().filter(|byte| !b"_-".contains(byte)).map(|byte| byte.to_ascii_lowercase())
    }
    letters(a).eq(letters(b))
}

/// The member called `key` in any spelling, or null.
pub(crate) fn member<'a>(value: &'a Value, key: &str) -> &'a Value {
    let mut members = value.as_object().into_iter().flatten();
    members.find(|(name, member)| same_key(name, key) && !member.is_null()).map_or(&Value::Null, |(_, member)| member)
}

pub(crate) fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// The items of a list; anything else but null is a list of one.
pub(crate) fn items(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(items) => items,
        one => std::slice::from_ref(one),
    }
}

pub(crate) fn flag(value: &Value) -> Option<bool> {
    match text(value).to_ascii_lowercase().as_str() {
        "true" | "yes" | "1" => Some(true),
        "false" | "no" | "0" => Some(false),
        _ => None,
    }
}

pub(crate) fn members(value: &Value) -> Map<String, Value> {
    value.as_object().cloned().unwrap_or_default()
}

/// Roughly the memory that `value` takes.
pub(crate) fn size(value: &Value) -> usize {
    size_of::<Value>()
        + match value {
            Value::String(text) => text.len(),
            Value::Array(items) => items.iter().map(size).sum(),
            Value::Object(members) => members.iter().map(|(key, member)| key.len() + size(member)).sum(),
            _ => 0,
        }
}

/// Parses YAML as Ansible does. The error is a line and a reason of ours, since the library's may quote a secret.
pub(crate) fn parse_yaml<T: DeserializeOwned>(text: &str) -> Result<T, (usize, &'static str)> {
    let mut options = serde_saphyr::Options::default();
    options.duplicate_keys = serde_saphyr::DuplicateKeyPolicy::LastWins;
    options.reject_unsupported_tags = false;
    options.with_snippet = false;
    options.alias_limits.max_total_replayed_events = 250_000;
    options.budget.get_or_insert_default().max_depth = 64;
    serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        let reason = match error.original_error() {
            Error::Budget { .. } | Error::AliasReplayLimitExceeded { .. } => PAST_YAML_LIMIT,
            other if other.to_string().contains("recursion limit") => PAST_YAML_LIMIT,
            _ => "it is not valid YAML",
        };
        (error.location().map_or(1, |location| location.line() as usize), reason)
    })
}
