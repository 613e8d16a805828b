//! The grammar's recursive rules.
//!
//! go-bexpr parses an operand again for each alternative, which takes exponential time. Here an alternative is given
//! up only where the original can recover, which is never past a bracket, `and` or `or`.

use crate::{
    Dialect, Each, Error, ErrorKind, Expr, Go, MAX_DEPTH, MAX_LENGTH, Names, Operator, Path, Quantifier, Span, Test,
    Text,
    token::{Attempt, Cursor},
};

/// The tree, and the span of each of its nodes in post-order.
pub(crate) fn parse(text: &str, dialect: Dialect, go: Go) -> Result<(Expr, Vec<Span>), Error> {
    if text.len() > MAX_LENGTH {
        let message = format!("the selector is longer than the limit of {MAX_LENGTH} bytes");
        return Err(Error::new(ErrorKind::Unsupported, 0..text.len(), message));
    }
    let mut parser = Parser { cursor: Cursor::new(text, dialect, go), spans: Vec::new(), depth: 0, missed: (0, "") };
    if text.is_empty() && dialect == Dialect::Consul {
        return Ok((parser.node(0, Expr::And(Vec::new())), parser.spans));
    }
    let expr = parser.padded()?;
    if !parser.cursor.rest().is_empty() {
        parser.miss("`and` or `or` between spaces, or the end");
        return Err(parser.failure());
    }
    Ok((expr, parser.spans))
}

/// The tokens of an operator that takes a literal, whether it is negated, and its meaning.
type Infix = (&'static [&'static str], bool, fn(Text) -> Operator);

const INFIXES: [Infix; 6] = [
    (&["", "==", ""], false, Operator::Equals),
    (&["", "!=", ""], true, Operator::Equals),
    (&[" ", "contains", " "], false, Operator::Contains),
    (&[" ", "not", " ", "contains", " "], true, Operator::Contains),
    (&[" ", "matches", " "], false, Operator::Matches),
    (&[" ", "not", " ", "matches", " "], true, Operator::Matches),
];

struct Parser<'a> {
    cursor: Cursor<'a>,
    spans: Vec<Span>,
    depth: usize,
    /// The furthest place where something was expected and not found.
    missed: (usize, &'static str),
}

impl Parser<'_> {
    fn node(&mut self, start: usize, expr: Expr) -> Expr {
        self.spans.push(start..self.cursor.at);
        expr
    }

    fn miss(&mut self, expected: &'static str) {
        let start = self.cursor.at;
        self.cursor.space();
        if self.cursor.at >= self.missed.0 {
            self.missed = (self.cursor.at, expected);
        }
        self.cursor.at = start;
    }

    fn failure(&mut self) -> Error {
        let (at, expected) = self.missed;
        self.cursor.at = at;
        let next = self.cursor.rest().chars().next();
        self.cursor.at += next.map_or(0, char::len_utf8);
        let found = next.map_or("the end".to_owned(), |c| format!("{c:?}"));
        let hint = match next {
            Some('\'' | '“' | '”') => "; strings take straight double quotes or backticks",
            Some('-' | '/' | '.' | '$') => "; put text with punctuation in quotes",
            _ => "",
        };
        self.cursor.error_from(at, &format!("expected {expected}, found {found}{hint}"))
    }

    fn padded(&mut self) -> Result<Expr, Error> {
        self.cursor.space();
        let expr = self.disjunction()?;
        self.cursor.space();
        Ok(expr)
    }

    /// What follows an opening bracket, up to and including `close`.
    fn bracketed(&mut self, close: &str, expected: &'static str) -> Result<Expr, Error> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            let message = format!("nested deeper than the limit of {MAX_DEPTH}");
            return Err(Error::new(ErrorKind::Unsupported, self.cursor.at - 1..self.cursor.at, message));
        }
        let expr = self.padded()?;
        self.depth -= 1;
        if !self.cursor.eat(close) {
            self.miss(expected);
            return Err(self.failure());
        }
        Ok(expr)
    }

    fn disjunction(&mut self) -> Result<Expr, Error> {
        let start = self.cursor.at;
        let mut operands = Vec::new();
        loop {
            let Some(operand) = self.conjunction()? else {
                // Without parentheses, `any` and `all` can only be the last operand of `or`.
                operands.push(self.each()?.ok_or_else(|| self.failure())?);
                break;
            };
            operands.push(operand);
            if !self.cursor.eat_all(&[" ", "or", " "]) {
                break;
            }
        }
        Ok(self.chain(start, operands, Expr::Or))
    }

    fn conjunction(&mut self) -> Attempt<Expr> {
        let start = self.cursor.at;
        let Some(first) = self.unary()? else { return Ok(None) };
        let mut operands = vec![first];
        while self.cursor.eat_all(&[" ", "and", " "]) {
            operands.push(self.unary()?.ok_or_else(|| self.failure())?);
        }
        Ok(Some(self.chain(start, operands, Expr::And)))
    }

    fn chain(&mut self, start: usize, mut operands: Vec<Expr>, join: fn(Vec<Expr>) -> Expr) -> Expr {
        if operands.len() == 1 { operands.remove(0) } else { self.node(start, join(operands)) }
    }

    fn unary(&mut self) -> Attempt<Expr> {
        let start = self.cursor.at;
        let mut operand_starts = vec![start];
        while self.cursor.eat_all(&["not", " "]) {
            operand_starts.push(self.cursor.at);
        }
        // No word is reserved: when nothing follows a `not`, it may be the start of a test itself.
        for (nots, at) in operand_starts.into_iter().enumerate().rev() {
            self.cursor.at = at;
            let operand = if self.cursor.eat("(") {
                self.bracketed(")", "`and` or `or` between spaces, or `)`")?
            } else if let Some(test) = self.test()? {
                self.node(at, Expr::Test(test))
            } else {
                continue;
            };
            return Ok(Some(if nots % 2 == 1 { self.node(start, Expr::Not(Box::new(operand))) } else { operand }));
        }
        self.cursor.at = start;
        Ok(None)
    }

    fn test(&mut self) -> Attempt<Test> {
        let start = self.cursor.at;
        self.miss("a test, such as `value.name == \"text\"`");
        let path = self.cursor.path()?;
        let is_path = path.is_some();
        if let Some(path) = path
            && let Some(test) = self.test_of(path)?
        {
            return Ok(Some(test));
        }
        self.cursor.at = start;
        let Some(literal) = self.cursor.literal()? else { return Ok(None) };
        let negated = self.cursor.eat_all(&[" ", "not"]);
        if !self.cursor.eat_all(&[" ", "in", " "]) {
            self.miss(if is_path {
                "`==`, `!=`, `in`, `contains`, `matches` or `is empty`"
            } else {
                "`in` and a path"
            });
            return Ok(None);
        }
        let path =
            self.cursor.path()?.ok_or_else(|| self.cursor.error_from(start, "`in` must be followed by a path"))?;
        Ok(Some(Test { path, negated, operator: Operator::In(literal) }))
    }

    fn test_of(&mut self, path: Path) -> Attempt<Test> {
        if let Some((_, negated, operator)) = INFIXES.into_iter().find(|(tokens, ..)| self.cursor.eat_all(tokens)) {
            self.miss("a string, a number or a word");
            return Ok(self.cursor.literal()?.map(|literal| Test { path, negated, operator: operator(literal) }));
        }
        if !self.cursor.eat_all(&[" ", "is", " "]) {
            return Ok(None);
        }
        let negated = self.cursor.eat_all(&["not", " "]);
        self.miss("`empty`");
        let operator = if self.cursor.eat("empty") {
            Operator::IsEmpty
        } else if self.cursor.dialect == Dialect::Later && self.cursor.eat("nil") {
            Operator::IsNil
        } else {
            return Ok(None);
        };
        Ok(Some(Test { path, negated, operator }))
    }

    fn each(&mut self) -> Attempt<Expr> {
        let start = self.cursor.at;
        let dialect = self.cursor.dialect;
        let quantifier = match dialect {
            Dialect::Later if self.cursor.eat_all(&["any", " "]) => Quantifier::Any,
            Dialect::Later if self.cursor.eat_all(&["all", " "]) => Quantifier::All,
            _ => return Ok(None),
        };
        if let Some(path) = self.cursor.path()?
            && self.cursor.eat_all(&[" ", "as", " "])
            && let Some(names) = self.names()
            && self.cursor.eat_all(&["", "{"])
        {
            let body = self.bracketed("}", "`and` or `or` between spaces, or `}`")?;
            return Ok(Some(self.node(start, Expr::Each(Box::new(Each { quantifier, path, names, body })))));
        }
        self.miss("the form `any path as name { ... }`");
        Ok(None)
    }

    fn names(&mut self) -> Option<Names> {
        let first = self.name()?;
        if !self.cursor.eat_all(&["", ",", ""]) {
            return (first != "_").then_some(Names::One(first));
        }
        let second = self.name()?;
        (first != "_" || second != "_").then_some(Names::Pair(first, second))
    }

    fn name(&mut self) -> Option<String> {
        self.cursor.word().or_else(|| self.cursor.eat("_").then_some("_")).map(str::to_owned)
    }
}
