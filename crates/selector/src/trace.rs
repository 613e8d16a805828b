//! The record of one evaluation.

use serde_json::Value;

use crate::Span;

/// The result of one sub-expression.
#[derive(Clone, Debug, PartialEq)]
pub struct Trace {
    pub span: Span,
    pub holds: bool,
    /// What a test found at its path. `None` for other expressions.
    pub seen: Option<Seen>,
    /// The operands that were evaluated, in order: `and`, `or`, `any` and `all` stop once their result is settled.
    pub children: Vec<Trace>,
}

/// What a path led to.
#[derive(Clone, Debug, PartialEq)]
pub enum Seen {
    /// The last name does not exist, so the operator's fixed result applied.
    Absent,
    /// One copy is shared by all the tests of a path.
    Value(std::sync::Arc<Value>),
}

impl Trace {
    /// The innermost expressions that account for the result: the one that cut a chain short, or else all of them.
    pub fn deciding(&self) -> Vec<&Self> {
        match self.children.as_slice() {
            [] => vec![self],
            [only] => only.deciding(),
            several => several.iter().filter(|child| child.holds == self.holds).flat_map(Self::deciding).collect(),
        }
    }
}
