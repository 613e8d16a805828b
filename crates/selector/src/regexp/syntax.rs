//! Groups, flags and repetition, as Go's `regexp/syntax` reads them.

use std::mem;

use regex_syntax::hir::{Class, ClassUnicode, Dot, Hir, Look, Repetition};

use super::{Fault, class::Reader, factoring};
use crate::Go;

/// Go's limit on a count, and on the product of nested counts.
const MAX_COUNT: u32 = 1000;
/// Ours, on nested groups and repetitions: the engine's compiler is recursive.
const MAX_HEIGHT: u32 = 100;
const TOO_DEEP: Fault = Fault::Unsupported("nested deeper than the limit of 100");
const AMBIGUOUS: Fault = Fault::Unsupported("Go may confuse `A` with `[Aa]` in alternatives; join two tests with `or`");

#[derive(Clone, Copy, Default)]
struct Flags {
    fold: bool,
    multi_line: bool,
    dot_all: bool,
}

struct Piece {
    hir: Hir,
    /// The largest product of nested counts.
    copies: u32,
    height: u32,
    /// Go may confuse letter cases in it. Reported last, so that a syntax error wins.
    ambiguous: bool,
}

#[derive(Default)]
struct Group {
    flags: Flags,
    finished: Vec<Piece>,
    sequence: Vec<Piece>,
}

impl Piece {
    fn join(pieces: Vec<Self>, join: fn(Vec<Hir>) -> Hir) -> Self {
        let copies = pieces.iter().map(|piece| piece.copies).max().unwrap_or(1);
        let height = pieces.iter().map(|piece| piece.height).max().unwrap_or(0);
        let ambiguous = pieces.iter().any(|piece| piece.ambiguous);
        Self { hir: join(pieces.into_iter().map(|piece| piece.hir).collect()), copies, height, ambiguous }
    }

    fn nested(self) -> Result<Self, Fault> {
        if self.height < MAX_HEIGHT { Ok(Self { height: self.height + 1, ..self }) } else { Err(TOO_DEEP) }
    }
}

impl Group {
    fn end_alternative(&mut self) {
        self.finished.push(Piece::join(mem::take(&mut self.sequence), Hir::concat));
    }

    fn close(mut self) -> Piece {
        self.end_alternative();
        let ambiguous =
            self.finished.len() > 1 && factoring::confuses_case(self.finished.iter().map(|piece| &piece.hir));
        let piece = Piece::join(self.finished, Hir::alternation);
        Piece { ambiguous: ambiguous || piece.ambiguous, ..piece }
    }
}

pub(super) fn translate(pattern: &str, go: Go, memory_left: &mut usize) -> Result<Hir, Fault> {
    let reader = Reader { rest: pattern, go, memory_left, no_more_names: false };
    let mut translator = Translator { reader, group: Group::default(), outer: Vec::new() };
    let mut repeated = false;
    while !translator.reader.rest.is_empty() {
        let counts = translator.counts();
        match counts {
            Some(_) if repeated => return Err(Fault::Invalid("one repetition follows another")),
            Some((min, max)) => translator.repeat(min, max)?,
            None => translator.step()?,
        }
        repeated = counts.is_some();
    }
    if !translator.outer.is_empty() {
        return Err(Fault::Invalid("missing `)`"));
    }
    let whole = translator.group.close();
    if whole.ambiguous { Err(AMBIGUOUS) } else { Ok(whole.hir) }
}

struct Translator<'a> {
    reader: Reader<'a>,
    group: Group,
    outer: Vec<Group>,
}

impl Translator<'_> {
    /// Reads a repetition operator. A brace that starts none is plain text.
    fn counts(&mut self) -> Option<(u32, Option<u32>)> {
        let (counts, rest) = match self.reader.rest.split_at_checked(1)? {
            ("*", rest) => ((0, None), rest),
            ("+", rest) => ((1, None), rest),
            ("?", rest) => ((0, Some(1)), rest),
            ("{", rest) => {
                let (min, rest) = count(rest)?;
                let (max, rest) = match rest.strip_prefix(',') {
                    None => (Some(min), rest),
                    Some(rest) => count(rest).map_or((None, rest), |(max, rest)| (Some(max), rest)),
                };
                ((min, max), rest.strip_prefix('}')?)
            }
            _ => return None,
        };
        // Laziness changes which match is found, not whether there is one.
        self.reader.rest = rest.strip_prefix('?').unwrap_or(rest);
        Some(counts)
    }

    fn repeat(&mut self, min: u32, max: Option<u32>) -> Result<(), Fault> {
        let piece = self.group.sequence.pop().ok_or(Fault::Invalid("there is nothing to repeat"))?;
        let copies = if max == Some(0) { 1 } else { piece.copies.saturating_mul(max.unwrap_or(min).max(1)) };
        if copies > MAX_COUNT || max.is_some_and(|max| max < min) {
            return Err(Fault::Invalid("a count is out of order or, with those nested in it, above 1000"));
        }
        let hir = Hir::repetition(Repetition { min, max, greedy: true, sub: Box::new(piece.hir) });
        self.group.sequence.push(Piece { hir, copies, ..piece }.nested()?);
        Ok(())
    }

    fn step(&mut self) -> Result<(), Fault> {
        let Flags { fold, multi_line, dot_all } = self.group.flags;
        match self.reader.next()? {
            '(' => return self.open(),
            ')' => {
                let outer = self.outer.pop().ok_or(Fault::Invalid("unexpected `)`"))?;
                let piece = mem::replace(&mut self.group, outer).close().nested()?;
                self.group.sequence.push(piece);
            }
            '|' => self.group.end_alternative(),
            '^' => self.push(Hir::look(if multi_line { Look::StartLF } else { Look::Start })),
            '$' => self.push(Hir::look(if multi_line { Look::EndLF } else { Look::End })),
            '.' => self.push(Hir::dot(if dot_all { Dot::AnyChar } else { Dot::AnyCharExceptLF })),
            '[' => return self.reader.bracketed(fold).map(|class| self.push_class(class)),
            '\\' => return self.escape(),
            c => return self.push_literal(c.into()),
        }
        Ok(())
    }

    fn escape(&mut self) -> Result<(), Fault> {
        let looks = [("A", Look::Start), ("z", Look::End), ("b", Look::WordAscii), ("B", Look::WordAsciiNegate)];
        if let Some((_, look)) = looks.into_iter().find(|(letter, _)| self.reader.eat(letter)) {
            self.push(Hir::look(look));
            return Ok(());
        }
        if self.reader.eat("Q") {
            let (quoted, rest) = self.reader.rest.split_once(r"\E").unwrap_or((self.reader.rest, ""));
            self.reader.rest = rest;
            return quoted.chars().try_for_each(|c| self.push_literal(c.into()));
        }
        if let Some(class) = self.reader.escaped_class(self.group.flags.fold)? {
            self.push_class(class);
            return Ok(());
        }
        self.reader.escaped_code().and_then(|code| self.push_literal(code))
    }

    fn open(&mut self) -> Result<(), Fault> {
        let mut flags = self.group.flags;
        if self.reader.eat("?P<") || (self.reader.go == Go::Current && self.reader.eat("?<")) {
            let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            self.reader.until(">").filter(|name| is_name(name)).ok_or(Fault::Invalid("invalid group name"))?;
        } else if self.reader.eat("?") {
            let (mut enable, mut dangling_minus) = (true, false);
            loop {
                let letter = self.reader.next()?;
                match letter {
                    'i' => flags.fold = enable,
                    'm' => flags.multi_line = enable,
                    's' => flags.dot_all = enable,
                    'U' => {}
                    '-' if enable => enable = false,
                    ':' if !dangling_minus => break,
                    ')' if !dangling_minus => {
                        self.group.flags = flags;
                        return Ok(());
                    }
                    _ => return Err(Fault::Invalid("Go has only the flags i, m, s and U, and no look-around")),
                }
                dangling_minus = letter == '-';
            }
        }
        self.outer.push(mem::replace(&mut self.group, Group { flags, ..Group::default() }));
        Ok(())
    }

    fn push_literal(&mut self, code: u32) -> Result<(), Fault> {
        self.reader.range(code, code, self.group.flags.fold).map(|class| self.push_class(class))
    }

    fn push_class(&mut self, class: ClassUnicode) {
        self.push(Hir::class(Class::Unicode(class)));
    }

    fn push(&mut self, hir: Hir) {
        self.group.sequence.push(Piece { hir, copies: 1, height: 0, ambiguous: false });
    }
}

/// A decimal count with no leading zero, and the text after it.
fn count(text: &str) -> Option<(u32, &str)> {
    let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    let is_count = digits == "0" || digits.starts_with(|c| c != '0');
    is_count.then(|| (digits.parse().unwrap_or(u32::MAX), rest))
}
