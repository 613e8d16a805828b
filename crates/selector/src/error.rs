//! Why a selector has no verdict.

use std::ops::Range;

/// Byte offsets into the selector's text, on character boundaries.
pub type Span = Range<usize>;

/// A selector could not be parsed or evaluated.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("at byte {}: {message}", span.start)]
pub struct Error {
    pub kind: ErrorKind,
    pub span: Span,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The text is outside the grammar.
    Syntax,
    /// A path leads nowhere, or an operator does not apply to what it leads to.
    Shape,
    /// Go refuses the regular expression.
    Regex,
    /// Past one of this crate's limits, or otherwise beyond it. The real program may well accept the selector.
    Unsupported,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, span: Span, message: impl Into<String>) -> Self {
        Self { kind, span, message: message.into() }
    }

    /// Whether the real program fails too.
    pub fn is_rejection(&self) -> bool {
        self.kind != ErrorKind::Unsupported
    }
}
