//! The part of HIL, the language of bind names, that can produce a name without arithmetic.

use serde_json::Value;

const MAX_DEPTH: usize = 32;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum TemplateError {
    #[error("only `${{value.NAME}}` can be interpolated; there are no functions, indexes or conditions")]
    Invalid,
    #[error("arithmetic, and nesting deeper than {MAX_DEPTH}, are not modelled")]
    Unsupported,
}

#[derive(Clone, Debug)]
enum Part {
    Text(String),
    /// The name after `value.`.
    Variable(String),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Template(Vec<Part>);

impl Template {
    pub fn parse(text: &str) -> Result<Self, TemplateError> {
        let mut parser = Parser { rest: text, parts: Vec::new() };
        parser.text(0)?;
        Ok(Self(parser.parts))
    }

    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|part| match part {
            Part::Variable(name) => Some(name.as_str()),
            Part::Text(_) => None,
        })
    }

    /// Fills in mapped claims, lower-cased. An absent one is the empty string.
    pub fn render(&self, mapped: &Value) -> String {
        self.render_with(|name| mapped["value"][name].as_str().unwrap_or_default())
    }

    /// What Consul validates when the rule is written.
    pub fn render_sample(&self) -> String {
        self.render_with(|_| "fake")
    }

    fn render_with<'a>(&self, value_of: impl Fn(&str) -> &'a str) -> String {
        let mut name = String::new();
        for part in &self.0 {
            match part {
                Part::Text(text) => name.push_str(text),
                // Go maps one character to one, so `İ` becomes a plain `i`.
                Part::Variable(key) => name.extend(value_of(key).chars().filter_map(|c| c.to_lowercase().next())),
            }
        }
        name
    }
}

/// Whether a division could be hiding in `text`, which need not parse here.
pub(crate) fn may_divide(text: &str) -> bool {
    let is_plain = |after: &&str| split_identifier(after.trim_start()).1.trim_start().starts_with('}');
    let mut interpolations = text.match_indices("${").map(|(at, _)| &text[at + 2..]);
    interpolations.find(|after| !is_plain(after)).is_some_and(|after| after.contains(['/', '%']))
}

fn split_identifier(text: &str) -> (&str, &str) {
    let mut previous = ' ';
    let ends = |c: char| {
        let continues = c.is_alphanumeric() || "_-.".contains(c) || (c == '*' && previous == '.');
        previous = c;
        !continues
    };
    text.split_at(text.find(ends).unwrap_or(text.len()))
}

struct Parser<'a> {
    rest: &'a str,
    parts: Vec<Part>,
}

impl Parser<'_> {
    fn eat(&mut self, token: &str) -> bool {
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    /// Text up to the end or, below the top level, up to the closing quote.
    fn text(&mut self, depth: usize) -> Result<(), TemplateError> {
        loop {
            let stop = self.rest.find(|c| c == '$' || (c == '"' && depth > 0)).unwrap_or(self.rest.len());
            self.parts.push(Part::Text(self.rest[..stop].to_owned()));
            self.rest = &self.rest[stop..];
            if self.eat("${") {
                self.expression(depth + 1, "}")?;
            } else if self.eat("$$") || self.eat("$") {
                self.parts.push(Part::Text("$".to_owned()));
            } else {
                return if depth == 0 || self.eat("\"") { Ok(()) } else { Err(TemplateError::Invalid) };
            }
        }
    }

    fn expression(&mut self, depth: usize, close: &str) -> Result<(), TemplateError> {
        self.rest = self.rest.trim_start();
        if depth > MAX_DEPTH || self.rest.starts_with('-') {
            return Err(TemplateError::Unsupported);
        }
        if self.eat("(") {
            self.expression(depth + 1, ")")?;
        } else if self.eat("\"") {
            self.text(depth)?;
        } else {
            self.operand()?;
        }
        self.rest = self.rest.trim_start();
        if self.eat(close) {
            Ok(())
        } else if self.rest.starts_with(['+', '-', '*', '/', '%']) {
            Err(TemplateError::Unsupported)
        } else {
            Err(TemplateError::Invalid)
        }
    }

    fn operand(&mut self) -> Result<(), TemplateError> {
        let (word, rest) = split_identifier(self.rest);
        self.rest = rest;
        self.parts.push(match (word.strip_prefix("value."), word.parse::<i64>()) {
            (Some(name), _) => Part::Variable(name.to_owned()),
            (_, Ok(number)) if word == number.to_string() => Part::Text(word.to_owned()),
            _ if word.starts_with(|c: char| c.is_ascii_digit()) => return Err(TemplateError::Unsupported),
            _ => return Err(TemplateError::Invalid),
        });
        Ok(())
    }
}
