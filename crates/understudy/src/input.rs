//! Small inputs that a flag gives directly, as a file, or as `-` for standard input.

use std::{io, path::Path};

use serde_json::{Value, error::Category};

use crate::exit::Exit;

pub const MOST_MIB: u64 = 16;

/// `argument` is itself the text if it begins with `opening`.
pub fn text(flag: &str, argument: &str, opening: &str) -> Result<String, Exit> {
    let text = match argument {
        text if text.trim_start().starts_with(opening) => Ok(text.to_owned()),
        "-" => understudy_input::read(io::stdin(), MOST_MIB),
        path => understudy_input::read_file(path.as_ref(), MOST_MIB),
    };
    let remedy = format!("give a file, `-`, or text that opens with {opening}");
    let text =
        text.map_err(|error| Exit::bad_input(format!("cannot read {}: {error}; {remedy}", named(flag, argument))))?;
    Ok(understudy_input::without_mark(&text).to_owned())
}

pub fn object(flag: &str, argument: &str) -> Result<Value, Exit> {
    understudy_input::json(&text(flag, argument, "{")?).map(Value::Object).map_err(|error| {
        // A type error would quote the input.
        let is_mistyped = error.classify() == Category::Data && error.line() > 0;
        let cause = if is_mistyped { "it is another kind of value".to_owned() } else { error.to_string() };
        Exit::bad_input(format!("{} must be one JSON object: {cause}", named(flag, argument)))
    })
}

/// Anything but the path of a file may be a secret that was meant as text.
fn named(flag: &str, argument: &str) -> String {
    if Path::new(argument).exists() { format!("{flag} {argument}") } else { flag.to_owned() }
}
