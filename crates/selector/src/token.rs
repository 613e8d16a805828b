//! The grammar's small rules: spaces, words, paths and literals.
//!
//! A rule that does not match returns `None` and consumes nothing. An `Err` ends the parse, because go-bexpr reports
//! an error raised in any branch, even one that it later abandons.

use crate::{Dialect, Error, ErrorKind, Go, Path, Text, regexp, strconv};

pub(crate) type Attempt<T> = Result<Option<T>, Error>;

const SPACE: [char; 4] = [' ', '\t', '\r', '\n'];

pub(crate) struct Cursor<'a> {
    text: &'a str,
    pub at: usize,
    pub dialect: Dialect,
    go: Go,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str, dialect: Dialect, go: Go) -> Self {
        Self { text, at: 0, dialect, go }
    }

    pub fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    /// A syntax error from `start` to the cursor.
    pub fn error_from(&self, start: usize, message: &str) -> Error {
        Error::new(ErrorKind::Syntax, start..self.at, message)
    }

    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.rest().starts_with(token);
        self.at += if found { token.len() } else { 0 };
        found
    }

    /// Consumes a sequence in which `" "` is required space and `""` is optional space, or nothing at all.
    pub fn eat_all(&mut self, tokens: &[&str]) -> bool {
        let start = self.at;
        let found = tokens.iter().all(|&token| match token {
            "" | " " => self.space() || token.is_empty(),
            _ => self.eat(token),
        });
        if !found {
            self.at = start;
        }
        found
    }

    pub fn space(&mut self) -> bool {
        !self.take_while(|c| SPACE.contains(&c)).is_empty()
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let rest = self.rest();
        let taken = &rest[..rest.find(|c| !wanted(c)).unwrap_or(rest.len())];
        self.at += taken.len();
        taken
    }

    fn digits(&mut self) -> Option<&'a str> {
        Some(self.take_while(|c| c.is_ascii_digit())).filter(|digits| !digits.is_empty())
    }

    pub fn word(&mut self) -> Option<&'a str> {
        let later = self.dialect == Dialect::Later;
        let starts_well = self.rest().starts_with(|c: char| c.is_ascii_alphabetic());
        starts_well.then(|| self.take_while(|c| c.is_ascii_alphanumeric() || c == '_' || (later && c == '/')))
    }

    pub fn path(&mut self) -> Attempt<Path> {
        let Some(root) = self.word() else { return Ok(self.pointer()) };
        let mut parts = vec![root.into()];
        while let Some(part) = self.path_part()? {
            parts.push(part);
        }
        Ok(Some(Path(parts)))
    }

    fn path_part(&mut self) -> Attempt<Text> {
        let start = self.at;
        if self.eat_all(&["[", ""]) {
            let name = self.string()?.ok_or_else(|| self.error_from(start, "an index must be a quoted string"))?;
            return if self.eat_all(&["", "]"]) { Ok(Some(name)) } else { Err(self.error_from(start, "expected `]`")) };
        }
        if self.eat(".")
            && let Some(part) = self.word().or_else(|| self.digits().filter(|_| self.dialect == Dialect::Later))
        {
            return Ok(Some(part.into()));
        }
        self.at = start;
        Ok(None)
    }

    fn pointer(&mut self) -> Option<Path> {
        let (inside, _) = self.rest().strip_prefix('"').filter(|_| self.dialect == Dialect::Later)?.split_once('"')?;
        let allowed = |c| "-_.~:|".contains(c) || regexp::is_letter_or_number(c);
        let is_segment = |segment: &str| !segment.is_empty() && segment.chars().all(allowed);
        let segments = match inside {
            "" => "",
            _ => inside.strip_prefix('/').filter(|segments| segments.split('/').all(is_segment))?,
        };
        self.at += inside.len() + 2;
        Some(Path::from_pointer(segments))
    }

    pub fn literal(&mut self) -> Attempt<Text> {
        let separator = if self.rest().starts_with('"') { b'/' } else { b'.' };
        if let Some(Path(parts)) = self.path()? {
            let parts: Vec<_> = parts.into_iter().map(|part| part.0).collect();
            return Ok(Some(Text(parts.join(&separator))));
        }
        match self.number()? {
            None => self.string(),
            number => Ok(number),
        }
    }

    fn number(&mut self) -> Attempt<Text> {
        let start = self.at;
        self.eat("-");
        if !self.eat("0") && self.digits().is_none() {
            self.at = start;
            return Ok(None);
        }
        let has_fraction = !self.eat(".") || self.digits().is_some();
        let ends_well = self.rest().chars().next().is_none_or(|next| next == ')' || SPACE.contains(&next));
        if has_fraction && ends_well {
            Ok(Some(self.text[start..self.at].into()))
        } else {
            Err(self.error_from(start, "invalid number; put the text in quotes, or a space after the number"))
        }
    }

    fn string(&mut self) -> Attempt<Text> {
        let start = self.at;
        let Some(quote) = ["\"", "`"].into_iter().find(|quote| self.eat(quote)) else { return Ok(None) };
        let inside = self.take_while(|c| !quote.starts_with(c));
        if !self.eat(quote) {
            return Err(self.error_from(start, "this string is never closed"));
        }
        if quote == "`" {
            return Ok(Some(Text(inside.replace('\r', "").into())));
        }
        let invalid = || self.error_from(start, "invalid escape or line break; between backticks both are plain text");
        strconv::unescape(inside, self.go).map(Some).ok_or_else(invalid)
    }
}
