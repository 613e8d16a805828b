//! Escapes and character classes, as Go's `regexp/syntax` reads them.

use regex_syntax::hir::{ClassUnicode, ClassUnicodeRange};

use super::{Fault, TOO_BIG, unicode};
use crate::{Go, strconv};

/// Each class is a string of inclusive pairs.
const POSIX: [(&str, &str); 14] = [
    ("alnum", "09AZaz"),
    ("alpha", "AZaz"),
    ("ascii", "\0\x7f"),
    ("blank", "\t\t  "),
    ("cntrl", "\0\x1f\x7f\x7f"),
    ("digit", "09"),
    ("graph", "!~"),
    ("lower", "az"),
    ("print", " ~"),
    ("punct", "!/:@[`{~"),
    ("space", "\t\r  "),
    ("upper", "AZ"),
    ("word", "09AZ__az"),
    ("xdigit", "09AFaf"),
];

pub(super) struct Reader<'a> {
    pub rest: &'a str,
    pub go: Go,
    pub memory_left: &'a mut usize,
    /// Set once no `:]` is left, so that a run of `[:` does not search the rest again and again.
    pub no_more_names: bool,
}

impl<'a> Reader<'a> {
    pub fn eat(&mut self, token: &str) -> bool {
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    pub fn next(&mut self) -> Result<char, Fault> {
        let c = self.rest.chars().next().ok_or(Fault::Invalid("it ends inside a class, a group or an escape"))?;
        self.rest = &self.rest[c.len_utf8()..];
        Ok(c)
    }

    /// Consumes through `end`, and returns what came before it.
    pub fn until(&mut self, end: &str) -> Option<&'a str> {
        let (taken, rest) = self.rest.split_once(end)?;
        self.rest = rest;
        Some(taken)
    }

    /// The characters from `low` to `high`. Go allows surrogates here, though no text contains one.
    pub fn range(&mut self, low: u32, high: u32, fold: bool) -> Result<ClassUnicode, Fault> {
        let (low, high) = (char::from_u32(low).unwrap_or('\u{e000}'), char::from_u32(high).unwrap_or('\u{d7ff}'));
        self.adjust(ClassUnicode::new((low <= high).then(|| ClassUnicodeRange::new(low, high))), fold, false)
    }

    /// Go folds case first and negates afterwards.
    fn adjust(&mut self, mut class: ClassUnicode, fold: bool, negated: bool) -> Result<ClassUnicode, Fault> {
        // Three bytes such as `\pL` stand for hundreds of ranges, and folding visits each character in them.
        let folding: usize = class.iter().filter(|_| fold).map(ClassUnicodeRange::len).sum();
        *self.memory_left = self.memory_left.checked_sub(size_of_val(class.ranges()) + folding / 8).ok_or(TOO_BIG)?;
        if fold {
            unicode::fold(&mut class, self.go);
        }
        if negated {
            class.negate();
        }
        Ok(class)
    }

    /// What follows `[`.
    pub fn bracketed(&mut self, fold: bool) -> Result<ClassUnicode, Fault> {
        let negated = self.eat("^");
        // The first item may be a plain `]`.
        let mut ranges = self.item(fold)?.ranges().to_vec();
        while !self.eat("]") {
            ranges.extend(self.item(fold)?.iter());
        }
        self.adjust(ClassUnicode::new(ranges), false, negated)
    }

    fn item(&mut self, fold: bool) -> Result<ClassUnicode, Fault> {
        let start = self.rest;
        if !self.no_more_names && self.eat("[:") {
            let negated = self.eat("^");
            if let Some(name) = self.until(":]") {
                let known = POSIX.iter().find(|(known, _)| *known == name);
                let (_, pairs) = known.ok_or(Fault::Invalid("unknown `[:name:]` class"))?;
                return self.adjust(from_pairs(pairs), fold, negated);
            }
            self.no_more_names = true;
        } else if self.eat("\\")
            && let Some(class) = self.escaped_class(fold)?
        {
            return Ok(class);
        }
        self.rest = start;
        let low = self.code()?;
        let high = if !self.rest.starts_with("-]") && self.eat("-") { self.code()? } else { low };
        if low <= high { self.range(low, high, fold) } else { Err(Fault::Invalid("a range is out of order")) }
    }

    fn code(&mut self) -> Result<u32, Fault> {
        if self.eat("\\") { self.escaped_code() } else { self.next().map(u32::from) }
    }

    /// What follows a backslash, if it names a class.
    pub fn escaped_class(&mut self, fold: bool) -> Result<Option<ClassUnicode>, Fault> {
        let start = self.rest;
        let letter = self.next()?;
        let mut negated = letter.is_ascii_uppercase();
        let class = match letter.to_ascii_lowercase() {
            'd' => from_pairs("09"),
            's' => from_pairs("\t\n\x0c\r  "),
            'w' => from_pairs("09AZ__az"),
            'p' if self.eat("{") => {
                negated ^= self.eat("^");
                unicode::named(self.until("}").ok_or(Fault::Invalid("missing `}`"))?, self.go)?
            }
            'p' => unicode::named(self.next()?.encode_utf8(&mut [0; 4]), self.go)?,
            _ => {
                self.rest = start;
                return Ok(None);
            }
        };
        self.adjust(class, fold, negated).map(Some)
    }

    /// The code point that the escape after a backslash stands for.
    pub fn escaped_code(&mut self) -> Result<u32, Fault> {
        let octal_digits = self.rest.bytes().take(3).take_while(|byte| (b'0'..=b'7').contains(byte)).count();
        // A single digit other than zero would be a back-reference.
        let code = if octal_digits > 1 || self.rest.starts_with('0') {
            self.number(octal_digits, 8)
        } else if self.eat("x{") {
            self.until("}").and_then(|digits| strconv::digits_value(digits, 16))
        } else if self.eat("x") {
            self.number(2, 16)
        } else {
            let byte = u8::try_from(self.next()?).ok().filter(u8::is_ascii);
            byte.and_then(|b| if b.is_ascii_alphanumeric() { strconv::control(b) } else { Some(b) }).map(u32::from)
        };
        code.filter(|&code| code <= char::MAX.into()).ok_or(Fault::Invalid("Go has no such escape"))
    }

    fn number(&mut self, length: usize, radix: u32) -> Option<u32> {
        let (digits, rest) = self.rest.split_at_checked(length)?;
        self.rest = rest;
        strconv::digits_value(digits, radix)
    }
}

fn from_pairs(pairs: &str) -> ClassUnicode {
    ClassUnicode::new(pairs.as_bytes().chunks(2).map(|pair| ClassUnicodeRange::new(pair[0].into(), pair[1].into())))
}
