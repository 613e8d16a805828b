//! Small inputs that a flag gives directly, as a file, or as `-` for standard input.

use std::{
    fs::File,
    io::{self, Read},
};

use serde_json::Value;

use crate::exit::Exit;

pub const MOST_MIB: u64 = 16;

/// `argument` is itself the text if it begins with `opening`.
pub fn text(flag: &str, argument: &str, opening: &str) -> Result<String, Exit> {
    if argument.trim_start().starts_with(opening) {
        return Ok(argument.to_owned());
    }
    let read = |from: &mut dyn Read| io::read_to_string(from.take((MOST_MIB << 20) + 1));
    let text =
        if argument == "-" { read(&mut io::stdin()) } else { File::open(argument).and_then(|mut it| read(&mut it)) };
    // The argument is not repeated, since it may be a secret that was meant as text.
    let text = text.map_err(|error| {
        Exit::bad_input(format!(
            "cannot read the file of {flag}: {error}; give a file, `-`, or text that opens with {opening}"
        ))
    })?;
    if text.len() as u64 > MOST_MIB << 20 {
        return Err(Exit::bad_input(format!("the file of {flag} is larger than the limit of {MOST_MIB} MiB")));
    }
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

pub fn object(flag: &str, argument: &str) -> Result<Value, Exit> {
    let object = serde_json::from_str(&text(flag, argument, "{")?).map(Value::Object);
    // A type error would quote the input.
    object.map_err(|error| {
        let (line, column) = (error.line(), error.column());
        Exit::bad_input(format!("{flag} takes one JSON object; see line {line}, column {column}"))
    })
}
