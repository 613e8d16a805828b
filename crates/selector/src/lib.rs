//! Parses, prints and evaluates go-bexpr expressions: the selectors of Consul's binding rules, and the later dialect
//! of HCP's conditional access and Nomad's filters.
//!
//! The crate does no I/O, and parses in linear time. Where it cannot tell what Go would do it says so
//! ([`ErrorKind::Unsupported`]) instead of guessing.
//!
//! ```
//! use understudy_selector::{Dialect, Selector};
//!
//! let selector = Selector::parse(r#"value.service matches "^web$""#, Dialect::Consul)?;
//! let task = serde_json::json!({ "value": { "job": "batch" }, "list": {} });
//! assert!(selector.evaluate(&task)?);
//! assert!(selector.relies_on_absence(&task));
//! # Ok::<(), understudy_selector::Error>(())
//! ```

mod compare;
mod compile;
mod error;
mod evaluate;
mod parse;
mod print;
mod regexp;
mod strconv;
mod token;
mod trace;
mod tree;

use std::fmt;

use serde_json::Value;

pub use compare::follow_pointer;
pub use error::{Error, ErrorKind, Span};
pub use trace::{Seen, Trace};
pub use tree::{Each, Expr, Names, Operator, Path, Quantifier, Test, Text};

use crate::{compile::Node, evaluate::Evaluator};

/// The longest selector, in bytes.
pub const MAX_LENGTH: usize = 4 << 20;
/// The deepest nesting of parentheses and braces.
pub const MAX_DEPTH: usize = 64;
/// The most sub-expressions that one evaluation visits. Only nested `any` and `all` can come near it.
pub const MAX_STEPS: usize = 1_000_000;

/// Which release of go-bexpr reads the selector.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// go-bexpr 0.1.2, checked against Consul's `value` and `list` when it is parsed.
    Consul,
    /// go-bexpr 0.1.16, over any JSON value.
    Later,
}

/// Which Go built the program. It decides a few string escapes and regular expressions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Go {
    /// Go 1.15, which built Debian's Consul 1.8.7.
    #[default]
    V1_15,
    /// Go 1.22 to 1.26.
    Current,
}

/// A parsed selector with its regular expressions compiled. `Display` prints it in a canonical form.
#[derive(Clone, Debug)]
pub struct Selector {
    dialect: Dialect,
    expr: Expr,
    root: Node,
}

impl Selector {
    /// Parses `text` as Consul 1.8.7 does, or the later dialect as a current Go does.
    pub fn parse(text: &str, dialect: Dialect) -> Result<Self, Error> {
        let go = match dialect {
            Dialect::Consul => Go::V1_15,
            Dialect::Later => Go::Current,
        };
        Self::parse_for(text, dialect, go)
    }

    /// Parses `text` as a program built with `go` does.
    pub fn parse_for(text: &str, dialect: Dialect, go: Go) -> Result<Self, Error> {
        let (expr, spans) = parse::parse(text, dialect, go)?;
        let root = compile::compile(&expr, spans, dialect, go)?;
        Ok(Self { dialect, expr, root })
    }

    pub fn expr(&self) -> &Expr {
        &self.expr
    }

    /// Whether the selector holds for `data`.
    ///
    /// Consul's dialect expects `{"value": {name: string}, "list": {name: [string]}}`, and then never fails.
    pub fn evaluate(&self, data: &Value) -> Result<bool, Error> {
        Evaluator::new(data, self.dialect).holds(&self.root, None)
    }

    /// Like [`Self::evaluate`], with the result of each sub-expression that was reached.
    pub fn trace(&self, data: &Value) -> Result<Trace, Error> {
        let mut traces = Vec::new();
        Evaluator::new(data, self.dialect).holds(&self.root, Some(&mut traces))?;
        Ok(traces.pop().expect("a finished evaluation leaves its trace"))
    }

    /// Whether the selector holds only thanks to the fixed results that tests of an absent name get.
    ///
    /// `"x" not in value` asks about absence on purpose, and does not count.
    pub fn relies_on_absence(&self, data: &Value) -> bool {
        self.evaluate(data) == Ok(true) && Evaluator::doubting(data, self.dialect).holds(&self.root, None) != Ok(true)
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.expr.fmt(formatter)
    }
}
