//! Finds what a path leads to, and applies an operator to it, as go-bexpr does to JSON that Go has decoded.

use serde_json::Value;

use crate::{
    Path, Text,
    strconv::{self, Unconvertible},
};

/// What a test is applied to.
#[derive(Clone, Copy)]
pub(crate) enum Subject<'a> {
    Json(&'a Value),
    /// The key that `any` or `all` has reached in an object.
    Key(&'a str),
    /// The position that `any` or `all` has reached in a list.
    Index(usize),
}

/// Follows a JSON pointer as Consul's claim mappings do, which read list indexes as Go integers (`0x1`, `-0`).
pub fn follow_pointer<'a>(data: &'a Value, pointer: &str) -> Option<&'a Value> {
    // Consul 1.8.7, unlike the later dialect, does not take an empty index for zero.
    let step =
        |parent: &'a Value, part: &Text| child(parent, part).filter(|_| !(parent.is_array() && part.0.is_empty()));
    Path::from_pointer(pointer.strip_prefix('/')?).0.iter().try_fold(data, step)
}

pub(crate) fn child<'a>(parent: &'a Value, part: &Text) -> Option<&'a Value> {
    match (parent, part.as_str()?) {
        (Value::Array(items), "") => items.first(),
        (Value::Array(items), index) => items.get(usize::try_from(strconv::parse_int(index).ok()?).ok()?),
        (_, key) => parent.get(key),
    }
}

impl<'a> Subject<'a> {
    pub fn to_value(self) -> Value {
        match self {
            Self::Json(value) => value.clone(),
            Self::Key(key) => key.into(),
            Self::Index(index) => index.into(),
        }
    }

    pub fn kind(self) -> &'static str {
        match self {
            Self::Json(Value::Null) => "null",
            Self::Json(Value::Bool(_)) => "a boolean",
            Self::Json(Value::Number(_)) | Self::Index(_) => "a number",
            Self::Json(Value::String(_)) | Self::Key(_) => "a string",
            Self::Json(Value::Array(_)) => "a list",
            Self::Json(Value::Object(_)) => "an object",
        }
    }

    pub fn as_str(self) -> Option<&'a str> {
        match self {
            Self::Json(value) => value.as_str(),
            Self::Key(key) => Some(key),
            Self::Index(_) => None,
        }
    }

    /// Converts the literal to the subject's type and compares them. `None` if the subject is no scalar.
    pub fn equals(self, literal: &Text) -> Option<Result<bool, Unconvertible>> {
        let text = || literal.as_str().ok_or(Unconvertible::Syntax);
        Some(match self {
            Self::Json(Value::Bool(flag)) => text().and_then(strconv::parse_bool).map(|wanted| wanted == *flag),
            Self::Json(Value::Number(n)) => text().and_then(strconv::parse_float).map(|x| Some(x) == n.as_f64()),
            Self::Index(index) => text().and_then(strconv::parse_int).map(|x| usize::try_from(x) == Ok(index)),
            _ => Ok(self.as_str()?.as_bytes() == literal.0),
        })
    }

    /// `None` if the subject, or an element met before a match, cannot be compared.
    pub fn contains(self, literal: &Text) -> Option<bool> {
        match self {
            Self::Json(Value::Object(fields)) => Some(literal.as_str().is_some_and(|key| fields.contains_key(key))),
            Self::Json(Value::Array(items)) => {
                for item in items {
                    match Self::Json(item).equals(literal)? {
                        Ok(true) => return Some(true),
                        Ok(false) | Err(Unconvertible::Syntax) => {}
                        Err(Unconvertible::Range) => return None,
                    }
                }
                Some(false)
            }
            _ => Some(memchr::memmem::find(self.as_str()?.as_bytes(), &literal.0).is_some()),
        }
    }

    pub fn is_empty(self) -> Option<bool> {
        match self {
            Self::Json(Value::Object(fields)) => Some(fields.is_empty()),
            Self::Json(Value::Array(items)) => Some(items.is_empty()),
            _ => self.as_str().map(str::is_empty),
        }
    }

    pub fn is_nil(self) -> Option<bool> {
        match self {
            Self::Json(Value::Null) => Some(true),
            Self::Json(Value::Object(_) | Value::Array(_)) => Some(false),
            _ => None,
        }
    }
}
