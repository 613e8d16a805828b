//! Joins the tree with its spans and compiled patterns, and makes the checks that Consul makes when a rule is written.

use crate::{
    Dialect, Error, ErrorKind, Expr, Go, Names, Operator, Path, Quantifier, Span, Test,
    regexp::{Pattern, PatternCompiler},
};

#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub span: Span,
    pub kind: Kind,
}

#[derive(Clone, Debug)]
pub(crate) enum Kind {
    /// `or` or `and`.
    Chain(Quantifier, Vec<Node>),
    Not(Box<Node>),
    /// The later dialect reports a bad pattern only if it gets to use it.
    Test(Test, Option<Result<Pattern, Error>>),
    Each(Quantifier, Path, Names, Box<Node>),
}

pub(crate) fn compile(expr: &Expr, spans: Vec<Span>, dialect: Dialect, go: Go) -> Result<Node, Error> {
    let mut compiler =
        Compiler { spans: spans.into_iter(), dialect, patterns: PatternCompiler::new(go), unsupported: None };
    let root = compiler.node(expr)?;
    compiler.unsupported.map_or(Ok(root), Err)
}

struct Compiler {
    spans: std::vec::IntoIter<Span>,
    dialect: Dialect,
    patterns: PatternCompiler,
    /// Held back, since a rejection further on would settle what Consul does.
    unsupported: Option<Error>,
}

impl Compiler {
    fn node(&mut self, expr: &Expr) -> Result<Node, Error> {
        let kind = match expr {
            Expr::Or(operands) => Kind::Chain(Quantifier::Any, self.nodes(operands)?),
            Expr::And(operands) => Kind::Chain(Quantifier::All, self.nodes(operands)?),
            Expr::Not(operand) => Kind::Not(Box::new(self.node(operand)?)),
            Expr::Test(test) => return self.test(test),
            Expr::Each(each) => {
                Kind::Each(each.quantifier, each.path.clone(), each.names.clone(), Box::new(self.node(&each.body)?))
            }
        };
        Ok(Node { span: self.span(), kind })
    }

    fn nodes(&mut self, operands: &[Expr]) -> Result<Vec<Node>, Error> {
        operands.iter().map(|operand| self.node(operand)).collect()
    }

    fn span(&mut self) -> Span {
        self.spans.next().expect("the parser records a span for each node")
    }

    fn test(&mut self, test: &Test) -> Result<Node, Error> {
        let span = self.span();
        let pattern = match &test.operator {
            Operator::Matches(source) => Some(self.patterns.compile(source, &span)),
            _ => None,
        };
        if self.dialect == Dialect::Consul {
            if let Some(message) = misfit(test) {
                return Err(Error::new(ErrorKind::Shape, span, message));
            }
            match &pattern {
                Some(Err(error)) if error.is_rejection() => return Err(error.clone()),
                Some(Err(error)) => _ = self.unsupported.get_or_insert_with(|| error.clone()),
                _ => {}
            }
        }
        Ok(Node { span, kind: Kind::Test(test.clone(), pattern) })
    }
}

/// Why the test does not fit Consul's two maps, of strings and of lists.
fn misfit(Test { path, operator, .. }: &Test) -> Option<String> {
    let (root, names) = path.0.split_first()?;
    let reason = match (root.as_str(), names, operator) {
        (Some("value"), [_], Operator::IsEmpty) => "is a string, so `is empty` does not apply; compare it with \"\"",
        (Some("value"), [_], _) => return None,
        (Some("value" | "list"), [] | [_], Operator::Equals(_) | Operator::Matches(_)) => {
            "is a collection, so only `in`, `contains` and `is empty` apply"
        }
        (Some("value" | "list"), [] | [_], _) => return None,
        (Some("value" | "list"), ..) => "has too many parts; map the nested claim to a name with a JSON pointer",
        _ => "does not start with `value` or `list`",
    };
    Some(format!("`{path}` {reason}"))
}
