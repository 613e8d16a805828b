//! Prints a tree as text that parses back to the same tree, with no needless parentheses.

use std::fmt::{Display, Formatter, Result, Write};

use crate::{Each, Expr, Names, Operator, Path, Quantifier, Test, Text};

impl Expr {
    /// Higher binds tighter.
    fn precedence(&self) -> u8 {
        match self {
            Self::Each(_) => 0,
            Self::Or(_) => 1,
            Self::And(_) => 2,
            Self::Not(_) => 3,
            Self::Test(_) => 4,
        }
    }
}

impl Display for Expr {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let (first, between, operands) = match self {
            Self::Or(operands) => ("", " or ", operands.as_slice()),
            Self::And(operands) => ("", " and ", operands.as_slice()),
            Self::Not(operand) => ("not ", "", std::slice::from_ref(&**operand)),
            Self::Test(test) => return test.fmt(f),
            Self::Each(each) => return each.fmt(f),
        };
        for (index, operand) in operands.iter().enumerate() {
            f.write_str(if index == 0 { first } else { between })?;
            if operand.precedence() > self.precedence() { operand.fmt(f) } else { write!(f, "({operand})") }?;
        }
        Ok(())
    }
}

impl Display for Test {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let path = &self.path;
        let (not, equals) = if self.negated { ("not ", "!=") } else { ("", "==") };
        match &self.operator {
            Operator::Equals(literal) => write!(f, "{path} {equals} {literal}"),
            Operator::In(literal) => write!(f, "{literal} {not}in {path}"),
            Operator::Contains(literal) => write!(f, "{path} {not}contains {literal}"),
            Operator::Matches(literal) => write!(f, "{path} {not}matches {literal}"),
            Operator::IsEmpty => write!(f, "{path} is {not}empty"),
            Operator::IsNil => write!(f, "{path} is {not}nil"),
        }
    }
}

impl Display for Each {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let quantifier = match self.quantifier {
            Quantifier::Any => "any",
            Quantifier::All => "all",
        };
        write!(f, "{quantifier} {} as ", self.path)?;
        match &self.names {
            Names::One(name) => f.write_str(name),
            Names::Pair(key, value) => write!(f, "{key}, {value}"),
        }?;
        write!(f, " {{ {} }}", self.body)
    }
}

impl Display for Path {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let Some((root, rest)) = self.0.split_first() else { return Ok(()) };
        // Standing alone, these could be read as an operator.
        let is_keyword = |word: &str| rest.is_empty() && ["not", "in", "contains", "matches"].contains(&word);
        let Some(root) = as_word(root, b"_/").filter(|word| !is_keyword(word)) else {
            return write_pointer(self, f);
        };
        f.write_str(root)?;
        rest.iter().try_for_each(|part| match as_word(part, b"_") {
            Some(word) => write!(f, ".{word}"),
            None => write!(f, "[{part}]"),
        })
    }
}

fn as_word<'a>(text: &'a Text, punctuation: &[u8]) -> Option<&'a str> {
    let is_word = text.0.first().is_some_and(u8::is_ascii_alphabetic)
        && text.0.iter().all(|byte| byte.is_ascii_alphanumeric() || punctuation.contains(byte));
    text.as_str().filter(|_| is_word)
}

fn write_pointer(path: &Path, f: &mut Formatter<'_>) -> Result {
    f.write_char('"')?;
    for part in path.0.iter().filter(|part| !part.0.is_empty()) {
        write!(f, "/{}", String::from_utf8_lossy(&part.0).replace('~', "~0").replace('/', "~1"))?;
    }
    f.write_char('"')
}

impl Display for Text {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        // The later dialect would read a double-quoted "/a" as a pointer and drop the slash.
        let reads_better_raw = |text: &&str| {
            (text.starts_with('/') || text.contains(['"', '\\']))
                && !text.contains(|c: char| c == '`' || c.is_control())
        };
        if let Some(text) = self.as_str().filter(reads_better_raw) {
            return write!(f, "`{text}`");
        }
        f.write_char('"')?;
        let rest = self.0.strip_prefix(b"/");
        if rest.is_some() {
            f.write_str(r"\x2f")?;
        }
        for chunk in rest.unwrap_or(&self.0).utf8_chunks() {
            chunk.valid().chars().try_for_each(|c| match c {
                '"' => f.write_str(r"\x22"),
                '\\' | '\n' | '\r' | '\t' => c.escape_default().fmt(f),
                c if c.is_control() => write!(f, r"\u{:04x}", u32::from(c)),
                c => f.write_char(c),
            })?;
            chunk.invalid().escape_ascii().fmt(f)?;
        }
        f.write_char('"')
    }
}
