//! Positions in files, and errors that show them.

use std::{borrow::Cow, fmt, ops::Deref, sync::Arc};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A file as it was read.
#[derive(Debug, PartialEq, Eq)]
pub struct Source {
    /// The path as messages show it.
    pub name: String,
    pub text: String,
    line_starts: Vec<usize>,
}

/// A line of a file. Generated scenarios have neither.
#[derive(Clone, Debug, Default)]
pub struct Position {
    pub source: Option<Arc<Source>>,
    /// Counted from 1; 0 stands for the whole file.
    pub line: usize,
}

/// A value and where it stands. Two are equal when their values are.
#[derive(Clone, Debug, Default)]
pub struct Located<T> {
    pub value: T,
    pub at: Position,
}

/// A mistake in a file, with its place and remedy.
#[derive(Clone, Debug, thiserror::Error)]
pub struct Diagnostic {
    pub at: Position,
    pub message: String,
    pub help: Option<String>,
}

impl Source {
    pub fn new(name: impl Into<String>, text: &str) -> Arc<Self> {
        let text = understudy_input::without_mark(text).to_owned();
        let line_starts = std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        Arc::new(Self { name: name.into(), text, line_starts })
    }

    fn lines_from(&self, line: usize) -> Option<std::str::Lines<'_>> {
        Some(self.text[*self.line_starts.get(line.checked_sub(1)?)?..].lines())
    }
}

impl Position {
    pub fn new(source: &Arc<Source>, line: usize) -> Self {
        Self { source: Some(source.clone()), line }
    }

    pub fn file(&self) -> &str {
        self.source.as_ref().map_or("", |source| &source.name)
    }

    pub fn line_text(&self) -> Option<&str> {
        self.source.as_ref()?.lines_from(self.line)?.next()
    }

    /// The first line from here on that holds `word`, which is more exact than where a long step starts.
    pub fn at_word(&self, word: &str) -> Self {
        let lines = self.source.as_ref().and_then(|source| source.lines_from(self.line));
        let below = lines.and_then(|lines| lines.take(200).position(|line| line.contains(word)));
        Self { source: self.source.clone(), line: self.line + below.unwrap_or(0) }
    }

    pub fn error(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic { at: self.clone(), message: message.into(), help: None }
    }

    /// An error for a name that is not among `known`, with the nearest one as its remedy.
    pub fn unknown<'a>(&self, kind: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> Diagnostic {
        self.at_word(name).error(format!("unknown {kind} `{name}`")).help(suggest(name, known))
    }
}

/// "Did you mean", or else the choices.
pub fn suggest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    const MOST_LISTED: usize = 16;
    let known: Vec<_> = known.into_iter().collect();
    let word: String = word.to_lowercase().chars().take(100).collect();
    let likeness = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        // Jaro-Winkler favours a shared beginning, and is blind to one slip in a short word.
        let is_one_slip = strsim::damerau_levenshtein(&word, &candidate) <= 1;
        strsim::jaro_winkler(&word, &candidate) + f64::from(is_one_slip)
    };
    match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        None => "none is defined at this point".to_owned(),
        Some(best) if likeness(best) > 0.8 => format!("did you mean `{best}`?"),
        Some(best) if known.len() > MOST_LISTED => format!("the nearest of {} choices is `{best}`", known.len()),
        Some(_) => format!("choose from `{}`", known.join("`, `")),
    }
}

impl Diagnostic {
    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            0 => f.write_str(self.file()),
            line => write!(f, "{}:{line}", self.file()),
        }
    }
}

impl PartialEq for Position {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(line) = self.at.line_text() else {
            let place = self.at.source.as_ref().map(|_| format!("{}: ", self.at)).unwrap_or_default();
            write!(f, "error: {place}{}", self.message)?;
            return self.help.iter().try_for_each(|help| write!(f, "\n  = help: {help}"));
        };
        let line = &line[..line.floor_char_boundary(200)];
        let marked = AnnotationKind::Primary.span(line.len() - line.trim_start().len()..line.len());
        let snippet = Snippet::source(line).line_start(self.at.line).path(self.at.file()).annotation(marked);
        let report = Level::ERROR
            .primary_title(&self.message)
            .element(snippet)
            .elements(self.help.iter().map(|help| Level::HELP.message(help)));
        f.write_str(&Renderer::plain().render(&[report]))
    }
}

impl<T> From<T> for Located<T> {
    fn from(value: T) -> Self {
        Self { value, at: Position::default() }
    }
}

impl<T> Deref for Located<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T: PartialEq> PartialEq for Located<T> {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Located<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (value, line) = crate::yaml::with_line(deserializer)?;
        Ok(Self { value, at: Position { source: None, line } })
    }
}

impl<T: Serialize> Serialize for Located<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.value.serialize(serializer)
    }
}

impl<T: JsonSchema> JsonSchema for Located<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        generator.subschema_for::<T>()
    }
}
