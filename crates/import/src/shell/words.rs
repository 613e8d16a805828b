//! Parses words: quotes and expansions.

use super::{
    parse::{Parsed, Parser},
    syntax::{Part, Piece, Variable, Word},
};
use crate::unknown;

const MOST_WORDS: usize = 200_000;

pub(super) fn literal(text: &str) -> Word {
    vec![Part { piece: Piece::Text(text.to_owned()), is_quoted: true }]
}

fn push_text(word: &mut Word, text: &str, is_quoted: bool) {
    match word.last_mut() {
        Some(Part { piece: Piece::Text(last), is_quoted: was_quoted }) if *was_quoted == is_quoted => *last += text,
        _ => word.push(Part { piece: Piece::Text(text.to_owned()), is_quoted }),
    }
}

impl<'a> Parser<'a> {
    pub fn word(&mut self) -> Parsed<Option<Word>> {
        self.words += 1;
        if self.words > MOST_WORDS {
            return self.error(format!("it passes the limit of {MOST_WORDS} words"));
        }
        let word = self.unquoted(" \t\r\n;&|()<>")?;
        Ok(Some(word).filter(|word| !word.is_empty()))
    }

    fn next_character(&mut self) -> &'a str {
        // An unknown part that a template left is one character, whatever it holds.
        let unknown = regex!("^⟦[^⟦⟧]*⟧").find(self.rest()).map(|part| part.end());
        let character = &self.rest()[..unknown.unwrap_or(self.rest().ceil_char_boundary(1))];
        self.offset += character.len();
        character
    }

    fn unquoted(&mut self, ends: &str) -> Parsed<Word> {
        let mut word = Vec::new();
        loop {
            let start = self.offset;
            if self.eat("<(") || self.eat(">(") {
                word.push(Part { piece: Piece::OutputFile(self.script_through(")")?), is_quoted: true });
            } else if !word.is_empty() && self.text[..start].ends_with('=') && self.eat("(") {
                word.push(Part { piece: self.nested(Self::list)?, is_quoted: true });
            } else if self.rest().is_empty() || self.rest().starts_with(|c| ends.contains(c)) {
                return Ok(word);
            } else if self.eat("\\\n") {
            } else if self.eat("\\") {
                push_text(&mut word, self.next_character(), true);
            } else if self.eat("\"") {
                word.extend(self.quoted(Some("\""))?);
            } else if self.eat("'") || self.eat("$'") {
                let Some((text, _)) = self.rest().split_once('\'') else {
                    return self.error("a quote is never closed");
                };
                let has_escapes = self.offset - start == 2;
                self.offset += text.len() + 1;
                push_text(
                    &mut word,
                    &if has_escapes { super::programs::unescape(text) } else { text.to_owned() },
                    true,
                );
            } else if let Some(piece) = self.expansion()? {
                word.push(Part { piece, is_quoted: false });
            } else {
                push_text(&mut word, self.next_character(), false);
            }
        }
    }

    fn list(&mut self) -> Parsed<Piece> {
        let mut words = Vec::new();
        loop {
            self.skip_lines();
            match self.word()? {
                Some(word) => words.push(word),
                None if self.eat(")") => return Ok(Piece::List(words)),
                None => return self.error("a list is never closed"),
            }
        }
    }

    /// Text in double quotes, or with no `end` in a here-document.
    pub fn quoted(&mut self, end: Option<&str>) -> Parsed<Word> {
        let (start, mut word) = (self.offset, literal(""));
        while !end.map_or(self.rest().is_empty(), |end| self.eat(end)) {
            if self.rest().is_empty() {
                return Err((start, "a quote is never closed".to_owned()));
            } else if self.eat("\\\n") {
            } else if let Some(piece) = self.expansion()? {
                word.push(Part { piece, is_quoted: true });
            } else {
                let escapes = |c| "$`\\".contains(c) || (c == '"' && end.is_some());
                if self.rest().strip_prefix('\\').is_some_and(|after| after.starts_with(escapes)) {
                    self.offset += 1;
                }
                push_text(&mut word, self.next_character(), true);
            }
        }
        Ok(word)
    }

    fn expansion(&mut self) -> Parsed<Option<Piece>> {
        if !self.rest().starts_with(['$', '`']) {
            return Ok(None);
        }
        let piece = if self.eat_match(regex!(r"^\$\(\((?:[^()]|\([^()]*\))*\)\)")).is_some() {
            Piece::Text(unknown::mark("shell arithmetic"))
        } else if self.eat("$(") {
            Piece::Output(self.script_through(")")?)
        } else if self.eat("`") {
            let Some(length) = self.rest().find('`') else { return self.error("a backquote is never closed") };
            let script = self.within(self.offset..self.offset + length, |inner| inner.script(&[]))?;
            self.offset += length + 1;
            Piece::Output(script)
        } else if let Some(found) = self.eat_match(regex!(r"^\$\{(!)?(#?\w+|[@*#?$])")) {
            Piece::Variable(self.nested(|this| this.braced(&found[2], found.get(1).is_some()))?)
        } else if let Some(found) = self.eat_match(regex!(r"^\$([A-Za-z_][A-Za-z0-9_]*|[0-9@*#?$!])")) {
            Piece::Variable(Variable { name: found[1].to_owned(), ..Variable::default() })
        } else {
            return Ok(None);
        };
        self.first_arguments += usize::from(matches!(&piece, Piece::Variable(variable) if variable.name == "1"));
        Ok(Some(piece))
    }

    fn braced(&mut self, name: &str, wants_keys: bool) -> Parsed<Variable> {
        let index = self.eat("[").then(|| self.unquoted("]").inspect(|_| _ = self.eat("]"))).transpose()?;
        let operator = self.eat_match(regex!(r"^(?::?[-=?+]|##?|%%?|//?|,,|\^\^|[^}])"));
        let (operator, argument) = (operator.map(|it| it[0].to_owned()).unwrap_or_default(), self.unquoted("}")?);
        if !self.eat("}") {
            return self.error("`${` is never closed");
        }
        Ok(Variable { name: name.to_owned(), wants_keys, index, operator, argument })
    }
}
