//! Expands words into text.

use regex::Regex;

use super::{
    follow::{Entries, Shell},
    syntax::{Piece, Variable, Word},
};
use crate::unknown;

/// A shell pattern as a regular expression's text.
fn pattern(glob: &str, star: &str) -> String {
    let unescaped =
        [(r"\*", star), (r"\?", "."), (r"\[!", "[^"), (r"\[\^", "[^"), (r"\[", "["), (r"\]", "]"), (r"\-", "-")];
    unescaped.iter().fold(regex::escape(glob), |text, (escaped, meant)| text.replace(escaped, meant))
}

pub(super) fn matches(glob: &str, text: &str) -> bool {
    Regex::new(&format!("(?s)^{}$", pattern(glob, ".*"))).is_ok_and(|pattern| pattern.is_match(text))
}

/// Splits at blanks, but not inside an unknown part.
pub(super) fn split(text: &str) -> impl Iterator<Item = &str> {
    regex!(r"(?:⟦[^⟧]*⟧|\S)+").find_iter(text).map(|field| field.as_str())
}

impl Shell<'_, '_> {
    /// One text, as in an assignment.
    pub fn expand(&mut self, word: &Word) -> String {
        word.iter().map(|part| self.piece(&part.piece).join(" ")).collect()
    }

    /// Arguments: unquoted expansions are split, and patterns find their files.
    pub fn fields(&mut self, word: &Word) -> Vec<String> {
        let (mut fields, mut current, mut is_pattern) = (Vec::new(), None::<String>, false);
        for part in word {
            let texts = self.piece(&part.piece);
            let splits = !part.is_quoted && !matches!(part.piece, Piece::Text(_));
            is_pattern |= !part.is_quoted && texts.iter().any(|text| text.contains('*'));
            if texts.is_empty() {
                current.take_if(|text| text.is_empty());
            }
            let pieces: Vec<_> =
                texts.iter().flat_map(|it| if splits { split(it).collect() } else { vec![&**it] }).collect();
            for (index, piece) in pieces.into_iter().enumerate() {
                fields.extend(current.take_if(|_| index > 0));
                *current.get_or_insert_default() += piece;
            }
        }
        fields.extend(current);
        if let [Some(only)] =
            [fields.first().filter(|_| word.iter().any(|it| !it.is_quoted && matches!(it.piece, Piece::Text(_))))]
            && let Some(found) = regex!(r"^([\w./-]*)\{([\w.-]+(?:,[\w.-]+)+)\}([\w./-]*)$").captures(only)
        {
            return found[2].split(',').map(|choice| format!("{}{choice}{}", &found[1], &found[3])).collect();
        }
        let files = |field: String| {
            let found = if is_pattern { self.reader.files.glob(&self.folder, &field) } else { Vec::new() };
            let names = found.iter().map(|path| path.strip_prefix(&self.folder).unwrap_or(path).display().to_string());
            if found.is_empty() { vec![field] } else { names.collect() }
        };
        fields.into_iter().flat_map(files).collect()
    }

    fn piece(&mut self, piece: &Piece) -> Vec<String> {
        let texts = match piece {
            Piece::Text(text) => vec![text.clone()],
            Piece::Variable(variable) => self.variable(variable),
            Piece::Output(script) => vec![self.subshell(script).text.trim_end_matches('\n').to_owned()],
            Piece::OutputFile(script) => {
                let (text, name) = (self.subshell(script).text, format!("/dev/fd/{}", self.written.len()));
                self.write(&name, &text, false);
                vec![name]
            }
            Piece::List(words) => words.iter().flat_map(|word| self.fields(word)).collect(),
        };
        if self.spend(texts.iter().map(|text| text.len() + 32).sum()) { texts } else { Vec::new() }
    }

    /// The entries that `name=(…)` gives.
    pub fn entries(&mut self, words: &[Word]) -> Entries {
        let fields: Vec<_> = words.iter().flat_map(|word| self.fields(word)).collect();
        let keyed = |(index, field): (usize, String)| match regex!(r"(?s)^\[([^\]]*)\]=(.*)").captures(&field) {
            Some(found) => (found[1].to_owned(), found[2].to_owned()),
            None => (index.to_string(), field),
        };
        fields.into_iter().enumerate().map(keyed).collect()
    }

    fn variable(&mut self, Variable { name, wants_keys, index, operator, argument }: &Variable) -> Vec<String> {
        let index = index.as_ref().map(|index| self.expand(index));
        let entries = self.variables.get(name);
        let value = match (name.as_str(), index.as_deref(), name.parse::<usize>()) {
            ("0" | "BASH_SOURCE", ..) => Some(self.document.path.display().to_string()),
            ("PWD", ..) => Some(self.folder.display().to_string()),
            ("@" | "*", ..) if self.arguments.is_some() => return self.arguments.clone().unwrap_or_default(),
            (_, _, Ok(position)) => {
                self.arguments.as_ref().map(|it| it.get(position.saturating_sub(1)).cloned().unwrap_or_default())
            }
            (_, Some("@" | "*"), _) if entries.is_some() => {
                let each = entries.into_iter().flatten();
                return each.map(|(key, value)| if *wants_keys { key } else { value }.clone()).collect();
            }
            _ if *wants_keys => None,
            (_, index, _) => {
                entries.into_iter().flatten().find(|(key, _)| key == index.unwrap_or("0")).map(|it| it.1.clone())
            }
        };
        let is_set = value.as_ref().is_some_and(|value| !value.is_empty() || !operator.starts_with(':'));
        let value = value.unwrap_or_else(|| unknown::mark(&format!("the variable {name}")));
        let argument = self.expand(argument);
        let strip = |before: &str, star: &str, after: &str| {
            let pattern = Regex::new(&format!("(?s)^{before}{}{after}$", pattern(&argument, star))).ok()?;
            Some(pattern.replace(&value, "$1").into_owned())
        };
        let (old, new) = argument.split_once('/').unwrap_or((&argument, ""));
        let result = match operator.trim_start_matches(':') {
            "-" | "=" if !is_set => {
                if operator.ends_with('=') {
                    self.set(name, &argument);
                }
                Some(argument.clone())
            }
            "" if operator == ":" => None,
            "" | "-" | "=" | "?" => Some(value.clone()),
            "+" => Some(if is_set { argument.clone() } else { String::new() }),
            "#" => strip("", ".*?", "(.*)"),
            "##" => strip("", ".*", "(.*)"),
            "%" => strip("(.*)", ".*", ""),
            "%%" => strip("(.*?)", ".*", ""),
            "/" | "//" if old.is_empty() || !self.spend(value.matches(old).count() * new.len()) => None,
            "/" => Some(value.replacen(old, new, 1)),
            "//" => Some(value.replace(old, new)),
            ",," => Some(value.to_lowercase()),
            "^^" => Some(value.to_uppercase()),
            _ if operator == "." => Some(unknown::mark(&format!(
                "a shell expansion of {name}.{argument}, a bind name that lacks single quotes"
            ))),
            _ => None,
        };
        // Cutting may have taken the mark of an unknown part away.
        let is_whole = |text: &String| text.matches('⟦').count() == text.matches('⟧').count();
        vec![result.filter(is_whole).unwrap_or_else(|| unknown::mark(&format!("an expansion of {name}")))]
    }
}
