//! The first generation of HCL, which agents and policies use and no crate parses. It allows commas, quoted and
//! repeated keys, and so takes in JSON. Bare words and template directives pass, since many such files are templates.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Block, SyntaxError};

const DEEPEST_NESTING: usize = 64;

pub(crate) fn parse(text: &str) -> Result<Block, SyntaxError> {
    let mut parser = Parser { rest: text, line: 1, depth: 0 };
    parser.skip_blanks();
    let close = parser.eat('{').then_some('}');
    parser.body(Block::default(), close)
}

/// The block as JSON would have it, where one inner block is an object.
pub(crate) fn to_json(block: &Block) -> Value {
    let (mut value, mut kinds) = (block.to_value(), BTreeMap::<_, Vec<_>>::new());
    block.blocks.iter().for_each(|inner| kinds.entry(&inner.kind).or_default().push(to_json(inner)));
    for (kind, mut all) in kinds {
        value[kind] = if all.len() == 1 { all.remove(0) } else { all.into() };
    }
    value
}

struct Parser<'a> {
    rest: &'a str,
    line: usize,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn error<T>(&self, reason: &str) -> Result<T, SyntaxError> {
        Err(SyntaxError { line: self.line, reason: reason.to_owned() })
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.line += taken.matches('\n').count();
        self.rest = rest;
        taken
    }

    fn take_through(&mut self, end: &str) {
        self.take(self.rest.find(end).map_or(self.rest.len(), |at| at + end.len()));
    }

    fn eat(&mut self, wanted: char) -> bool {
        self.rest.starts_with(wanted) && !self.take(1).is_empty()
    }

    fn skip_blanks(&mut self) {
        const SKIPPED: [(&str, &str); 7] =
            [("#", "\n"), ("//", "\n"), ("/*", "*/"), ("{%", "%}"), ("{#", "#}"), ("%{", "}"), ("<%", "%>")];
        loop {
            self.take(self.rest.len() - self.rest.trim_start_matches(|c: char| c.is_whitespace() || c == ',').len());
            let Some((_, end)) = SKIPPED.iter().find(|(start, _)| self.rest.starts_with(start)) else { return };
            self.take_through(end);
        }
    }

    fn descend(&mut self) -> Result<(), SyntaxError> {
        self.depth += 1;
        if self.depth > DEEPEST_NESTING { self.error(&format!("it nests over {DEEPEST_NESTING} deep")) } else { Ok(()) }
    }

    fn body(&mut self, mut block: Block, close: Option<char>) -> Result<Block, SyntaxError> {
        self.descend()?;
        loop {
            self.skip_blanks();
            if close.map_or(self.rest.is_empty(), |close| self.eat(close)) {
                self.depth -= 1;
                return Ok(block);
            }
            if self.rest.is_empty() {
                return Err(SyntaxError { line: block.line.max(1), reason: "this block is never closed".to_owned() });
            }
            let mut inner = Block { line: self.line, kind: self.word()?, ..Block::default() };
            if inner.kind.starts_with('⟦') && self.rest.trim_start_matches(' ').starts_with('\n') {
                // A placeholder alone on its line stands for whole settings.
                block.unexpanded.push((String::new(), inner.kind.trim_matches(['⟦', '⟧']).to_owned()));
                continue;
            }
            loop {
                self.skip_blanks();
                if self.eat('=') || self.eat(':') || self.rest.starts_with('{') {
                    break;
                }
                inner.labels.push(self.word()?);
            }
            if let Some(value) = self.value(&inner, &mut block.blocks)? {
                block.attributes.push((inner.kind, value, inner.line));
            }
        }
    }

    /// Objects, alone or in a list, become blocks like `header`.
    fn value(&mut self, header: &Block, blocks: &mut Vec<Block>) -> Result<Option<Value>, SyntaxError> {
        self.skip_blanks();
        if self.eat('{') {
            blocks.push(self.body(header.clone(), Some('}'))?);
            return Ok(None);
        }
        if self.eat('[') {
            self.descend()?;
            let (mut items, before) = (Vec::new(), blocks.len());
            loop {
                self.skip_blanks();
                if self.eat(']') {
                    self.depth -= 1;
                    return Ok((blocks.len() == before).then_some(items.into()));
                }
                items.extend(self.value(&Block { line: self.line, ..header.clone() }, blocks)?);
            }
        }
        if let Some(found) = regex!(r"^<<-?(\w+)[ \t]*\n").captures(self.rest) {
            self.take(found[0].len());
            let lines = self.rest.split_inclusive('\n').take_while(|line| line.trim() != &found[1]);
            let text = self.take(lines.map(str::len).sum());
            self.take_through("\n");
            return Ok(Some(text.into()));
        }
        let is_quoted = self.rest.starts_with('"');
        let word = self.word()?;
        Ok(Some(if is_quoted { word.into() } else { serde_json::from_str(&word).unwrap_or(word.into()) }))
    }

    fn word(&mut self) -> Result<String, SyntaxError> {
        let Some(found) = regex!(r#"^(?:"(?:[^"\\\n]|\\.)*"|(?:⟦[^⟧]*⟧|[A-Za-z0-9_.+-])+)"#).find(self.rest)
        else {
            return self.error("a name or a value is missing here");
        };
        let word = self.take(found.end());
        Ok(serde_json::from_str(word).unwrap_or_else(|_| word.trim_matches('"').to_owned()))
    }
}
