//! The only module that knows the YAML library.

use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, de::DeserializeOwned};
use serde_saphyr::{Error, Options, SnippetMode, Spanned, UserMessageFormatter};

use crate::{Diagnostic, Position, Source, suggest};

const DEEPEST_NESTING: usize = 32;
const MOST_ALIASES: usize = 10_000;
const MOST_NODES: usize = 500_000;
const MOST_REPEATED: usize = 250_000;

pub(crate) fn parse<T: DeserializeOwned>(source: &Arc<Source>) -> Result<T, Diagnostic> {
    let mut options = Options::default();
    // Otherwise a claim of `no`, `on` or `007` would change its type.
    options.strict_booleans = true;
    options.leading_zero_numbers_as_strings = true;
    options.with_snippet = false;
    options.emit_comments = false;
    options.alias_limits.max_total_replayed_events = MOST_REPEATED;
    let budget = options.budget.get_or_insert_default();
    budget.max_depth = DEEPEST_NESTING;
    budget.max_aliases = MOST_ALIASES;
    budget.max_nodes = MOST_NODES;
    budget.max_events = 2 * MOST_NODES;
    serde_saphyr::from_str_with_options(&source.text, options).map_err(|error| diagnose(&error, source))
}

pub(crate) fn print(value: &impl Serialize) -> String {
    serde_saphyr::to_string(value).expect("a scenario is made of maps, lists and scalars")
}

pub(crate) fn with_line<'de, D: Deserializer<'de>, T: Deserialize<'de>>(from: D) -> Result<(T, usize), D::Error> {
    Spanned::deserialize(from).map(|spanned| (spanned.value, spanned.referenced.line() as usize))
}

fn diagnose(error: &Error, source: &Arc<Source>) -> Diagnostic {
    let at = Position::new(source, error.location().map_or(1, |location| location.line().max(1) as usize));
    match error.original_error() {
        Error::SerdeUnknownField { field, expected, .. } => at.unknown("key", field, expected.iter().copied()),
        Error::SerdeUnknownVariant { variant, expected, .. } => {
            let kind = if expected.contains(&"deploy") { "step" } else { "word" };
            let modifiers = crate::step::MODIFIERS.iter().filter(|_| kind == "step");
            let help = suggest(variant, expected.iter().chain(modifiers).copied());
            let is_member = kind == "step" && ["job", "service", "task", "token"].contains(&variant.as_str());
            let help =
                if is_member { format!("if `{variant}` belongs to the step above, indent it further") } else { help };
            at.at_word(variant).error(format!("unknown {kind} `{variant}`")).help(help)
        }
        Error::Budget { .. } | Error::AliasReplayLimitExceeded { .. } => past_a_limit(&at),
        // The scanner has a limit of its own, which brackets reach first.
        _ if message(error).contains("recursion limit") => past_a_limit(&at),
        Error::Unexpected { expected: "mapping start", .. } => {
            let help = "write keys and values, such as `deploy: { job: web }`, `advance: { by: 1h }` or `stop: {}`";
            at.error("a map belongs here").help(quoting_hint(at.line_text().unwrap_or_default()).unwrap_or(help.into()))
        }
        _ => Diagnostic { help: quoting_hint(at.line_text().unwrap_or_default()), ..at.error(message(error)) },
    }
}

fn past_a_limit(at: &Position) -> Diagnostic {
    at.error("this file is past a limit").help(format!(
        "a file may nest {DEEPEST_NESTING} deep and hold {MOST_NODES} values, \
        with {MOST_ALIASES} aliases that repeat {MOST_REPEATED} values and 64 MiB of text"
    ))
}

fn message(error: &Error) -> String {
    let mut options = serde_saphyr::RenderOptions::new(&UserMessageFormatter);
    options.snippets = SnippetMode::Off;
    let text = error.render_with_options(options);
    text.rsplit_once(" at line ").map_or(&*text, |(message, _)| message).to_owned()
}

fn quoting_hint(line: &str) -> Option<String> {
    let hint = if line.contains("Selector: \"") {
        "a selector that opens with a double quote needs single quotes around it: '\"nomad_service\" in value'"
    } else if line.contains("{{") {
        "put single quotes around a template: '{{ key \"app/config\" }}'"
    } else if line.contains("${") {
        "inside { } or [ ], put quotes around a value that holds ${...}"
    } else if line.starts_with('\t') {
        "indent with spaces, not tabs"
    } else {
        return None;
    };
    Some(hint.to_owned())
}
