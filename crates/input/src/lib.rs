//! Reads what users hand in, within limits that keep time and memory small whatever it holds.
//!
//! ```
//! let text = understudy_input::read(&b"[1, 2]"[..], 1)?;
//! assert_eq!(understudy_input::json::<Vec<u8>>(&text)?, [1, 2]);
//! # Ok::<(), std::io::Error>(())
//! ```

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use serde::de::{DeserializeOwned, Error};

/// In a tree of JSON, a value takes up to 700 bytes.
pub const MOST_JSON_VALUES: usize = 500_000;

/// UTF-8 text. A byte-order mark stays, since some of the imitated programs refuse one.
pub fn read(from: impl Read, most_mib: u64) -> io::Result<String> {
    let mut bytes = Vec::new();
    if from.take((most_mib << 20) + 1).read_to_end(&mut bytes)? as u64 > most_mib << 20 {
        return Err(io::Error::other(format!("it is larger than the limit of {most_mib} MiB")));
    }
    String::from_utf8(bytes).map_err(|_| io::Error::other("it is not UTF-8 text; save it as UTF-8"))
}

pub fn read_file(path: &Path, most_mib: u64) -> io::Result<String> {
    read(File::open(path)?, most_mib)
}

pub fn without_mark(text: &str) -> &str {
    text.trim_start_matches('\u{feff}')
}

/// Counts the values before it builds any. An error about the limit has line 0.
pub fn json<T: DeserializeOwned>(text: &str) -> serde_json::Result<T> {
    let (mut is_quoted, mut is_escaped) = (false, false);
    let mut separators = text.bytes().filter(|byte| {
        is_quoted ^= *byte == b'"' && !is_escaped;
        is_escaped = *byte == b'\\' && !is_escaped;
        !is_quoted && b"[{,".contains(byte)
    });
    if separators.nth(MOST_JSON_VALUES).is_some() {
        return Err(Error::custom(format!("it holds more than the limit of {MOST_JSON_VALUES} values")));
    }
    serde_json::from_str(text)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn endless_input_is_refused_at_the_limit() {
        assert_eq!(read(io::repeat(b' ').take(1 << 20), 1).unwrap().len(), 1 << 20);
        assert_eq!(read(io::repeat(b' '), 1).unwrap_err().to_string(), "it is larger than the limit of 1 MiB");
    }

    #[test]
    fn values_are_counted_and_text_is_not() {
        let values = |count| json::<Value>(&json!(vec![0; count]).to_string()).map_err(|error| error.to_string());
        assert!(values(MOST_JSON_VALUES).is_ok());
        assert_eq!(values(MOST_JSON_VALUES + 1), Err("it holds more than the limit of 500000 values".to_owned()));
        let text = json!(["\\", format!("\"{}", ",".repeat(2 * MOST_JSON_VALUES))]);
        assert!(json::<Value>(&text.to_string()).is_ok());
    }
}
