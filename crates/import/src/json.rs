//! Parses JSON within limits.

use serde::de::Error as _;
use serde_json::{Deserializer, Error, Result, Value};

/// Each takes 700 bytes, and a rehearsal holds several copies of an ACL object.
const MOST_OBJECTS: usize = 100_000;

pub(crate) fn parse(text: &str) -> Result<Value> {
    understudy_input::json(text).and_then(limit_objects)
}

/// One value, or several that follow each other.
pub(crate) fn parse_stream(text: &str) -> Result<Vec<Value>> {
    match parse(text) {
        Err(error) if !is_limit(&error) => {
            let all = Deserializer::from_str(text).into_iter::<Value>().collect::<Result<Value>>()?;
            let Value::Array(all) = limit_objects(all)? else { unreachable!("values are collected into a list") };
            Ok(all)
        }
        one => one.map(|one| vec![one]),
    }
}

/// Whether the text was too large for us, and not wrong.
pub(crate) fn is_limit(error: &Error) -> bool {
    error.line() == 0 || error.to_string().starts_with("recursion limit")
}

fn limit_objects(value: Value) -> Result<Value> {
    fn objects(value: &Value) -> usize {
        match value {
            Value::Array(items) => items.iter().map(objects).sum(),
            Value::Object(members) if !members.is_empty() => 1 + members.values().map(objects).sum::<usize>(),
            _ => 0,
        }
    }
    if objects(&value) > MOST_OBJECTS {
        return Err(Error::custom(format!("it holds more than the limit of {MOST_OBJECTS} objects")));
    }
    Ok(value)
}
