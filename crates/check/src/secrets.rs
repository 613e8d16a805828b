//! Keeps tokens out of what is written. A Consul token looks like any UUID, so no UUID is let through.

use std::{collections::HashMap, sync::LazyLock};

use regex::{Captures, Regex};

const LONGEST_TEXT: usize = 1000;

static UUID: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("(?i-u)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}").expect("the pattern is valid"));

/// One line for a report, without UUIDs or terminal controls.
pub(crate) fn redact(text: &str) -> String {
    let printable = |c: char| if c.is_control() { ' ' } else { c };
    UUID.replace_all(text, "<uuid>").chars().map(printable).take(LONGEST_TEXT).collect()
}

/// Gives each UUID a stand-in of its own, so that equal ones stay equal.
pub(crate) fn disguise(text: &str) -> String {
    let mut numbers = HashMap::new();
    let stand_in = |found: &Captures| {
        let next = numbers.len();
        format!("00000000-0000-4000-8000-{:012}", numbers.entry(found[0].to_owned()).or_insert(next))
    };
    UUID.replace_all(text, stand_in).into_owned()
}
