//! Go's regular expressions. We read Go's syntax ourselves, and borrow only a matching engine, since Rust's syntax
//! gives many of the same patterns another meaning.

mod class;
mod factoring;
mod syntax;
mod unicode;

use regex_automata::nfa::thompson::{self, pikevm::PikeVM};
use regex_syntax::hir::{Dot, Hir, Look, Repetition};

pub(crate) use unicode::is_letter_or_number;

use crate::{Error, ErrorKind, Go, Span, Text};

/// The memory that all the patterns of one selector may take.
const MAX_MEMORY: usize = 32 << 20;
/// The longest pattern, in bytes.
const MAX_LENGTH: usize = 100_000;

enum Fault {
    /// Go refuses the pattern.
    Invalid(&'static str),
    Unsupported(&'static str),
}

const TOO_BIG: Fault = Fault::Unsupported("the selector's patterns need more than the limit of 32 MiB");

#[derive(Clone, Debug)]
pub(crate) struct Pattern(PikeVM);

impl Pattern {
    pub fn is_match(&self, text: &str) -> bool {
        self.0.is_match(&mut self.0.create_cache(), text)
    }
}

pub(crate) struct PatternCompiler {
    go: Go,
    memory_left: usize,
}

impl PatternCompiler {
    pub fn new(go: Go) -> Self {
        Self { go, memory_left: MAX_MEMORY }
    }

    pub fn compile(&mut self, source: &Text, span: &Span) -> Result<Pattern, Error> {
        self.build(source).map_err(|fault| {
            let (kind, verdict, reason) = match fault {
                Fault::Invalid(reason) => (ErrorKind::Regex, "invalid", reason),
                Fault::Unsupported(reason) => (ErrorKind::Unsupported, "unsupported", reason),
            };
            Error::new(kind, span.clone(), format!("{verdict} regular expression: {reason}"))
        })
    }

    fn build(&mut self, source: &Text) -> Result<Pattern, Fault> {
        let source = source.as_str().ok_or(Fault::Invalid("it is not UTF-8"))?;
        if source.len() > MAX_LENGTH {
            return Err(Fault::Unsupported("longer than the limit of 100,000 bytes"));
        }
        let mut hir = syntax::translate(source, self.go, &mut self.memory_left)?;
        if hir.properties().look_set().contains(Look::WordAsciiNegate) {
            // The engine would also try `\B` between the bytes of one character.
            let skip = Repetition { min: 0, max: None, greedy: false, sub: Box::new(Hir::dot(Dot::AnyChar)) };
            hir = Hir::concat(vec![Hir::look(Look::Start), Hir::repetition(skip), hir]);
        }
        let config = thompson::Config::new().nfa_size_limit(Some(self.memory_left));
        let nfa = thompson::Compiler::new().configure(config).build_from_hir(&hir).ok();
        self.memory_left = nfa.as_ref().map_or(0, |nfa| self.memory_left.saturating_sub(nfa.memory_usage()));
        nfa.and_then(|nfa| PikeVM::new_from_nfa(nfa).ok()).map(Pattern).ok_or(TOO_BIG)
    }
}
