//! Reads JSON as Go does, with errors that never quote a value, since it may be a token.

use serde::de::DeserializeOwned;
use serde_json::Value;

pub(crate) fn decode<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    if text.starts_with('\u{feff}') {
        return Err("the text starts with a byte-order mark, which Go refuses; save it without one".into());
    }
    let value = understudy_input::json(text).map_err(|error| error.to_string())?;
    let Value::Object(_) = value else { return Err("expected a JSON object".into()) };
    serde_path_to_error::deserialize(as_go_sees(value))
        .map_err(|error| format!("`{}` has the wrong type", error.path()))
}

/// Go matches member names in any letter case, and takes `null` for absent.
fn as_go_sees(value: Value) -> Value {
    let Value::Object(members) = value else { return value };
    let present = members.into_iter().filter(|(_, value)| !value.is_null());
    present.map(|(name, value)| (name.to_lowercase(), as_go_sees(value))).collect()
}
