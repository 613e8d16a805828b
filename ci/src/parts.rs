//! The named parts of a task, of which a command line may choose some.

use clap::builder::PossibleValuesParser;

pub type Parts<T> = &'static [(&'static str, T)];

pub fn names<T>(parts: Parts<T>) -> PossibleValuesParser {
    PossibleValuesParser::new(parts.iter().map(|(name, _)| name))
}

/// All of them, if none is named.
pub fn chosen<T>(parts: Parts<T>, named: &[String]) -> impl Iterator<Item = &'static (&'static str, T)> {
    parts.iter().filter(|(name, _)| named.is_empty() || named.iter().any(|it| it == name))
}
