mod errors;
mod evaluation;
mod later;
mod limits;
mod literals;
mod patterns;
mod properties;
mod tree;

use serde_json::Value;
use understudy_selector::{Dialect, ErrorKind, Selector};

fn verdict(text: &str, dialect: Dialect, data: &Value) -> Result<bool, ErrorKind> {
    Selector::parse(text, dialect).and_then(|selector| selector.evaluate(data)).map_err(|error| error.kind)
}
