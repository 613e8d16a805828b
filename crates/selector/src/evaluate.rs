//! Walks a compiled selector over its data.

use std::{borrow::Cow, collections::HashMap, sync::Arc};

use serde_json::Value;

use crate::{
    Dialect, Error, ErrorKind, MAX_STEPS, Names, Operator, Path, Quantifier, Seen, Span, Test, Text, Trace,
    compare::{Subject, child},
    compile::{Kind, Node},
    regexp::Pattern,
};

type Traces<'t> = Option<&'t mut Vec<Trace>>;

/// What a name introduced by `as` stands for.
enum Variable<'a> {
    Position(Subject<'a>),
    /// An element is another spelling of its path, which outer names may rewrite in turn.
    Element(&'a Path, Text),
}

pub(crate) struct Evaluator<'a> {
    data: &'a Value,
    dialect: Dialect,
    variables: Vec<(&'a str, Variable<'a>)>,
    steps: usize,
    /// When set, the result of every test of an absent name.
    doubt: Option<bool>,
    /// Values already copied for the trace, by address.
    copies: HashMap<*const Value, Arc<Value>>,
}

impl<'a> Evaluator<'a> {
    pub fn new(data: &'a Value, dialect: Dialect) -> Self {
        Self { data, dialect, variables: Vec::new(), steps: 0, doubt: None, copies: HashMap::new() }
    }

    /// An evaluator for which each test of an absent name counts against the selector.
    pub fn doubting(data: &'a Value, dialect: Dialect) -> Self {
        Self { doubt: Some(false), ..Self::new(data, dialect) }
    }

    pub fn holds(&mut self, node: &'a Node, traces: Traces<'_>) -> Result<bool, Error> {
        self.steps += 1;
        if self.steps > MAX_STEPS {
            let message = format!("evaluation takes more than the limit of {MAX_STEPS} steps");
            return Err(Error::new(ErrorKind::Unsupported, node.span.clone(), message));
        }
        let mut children = traces.is_some().then(Vec::new);
        let mut seen = None;
        let holds = match &node.kind {
            Kind::Chain(quantifier, operands) => {
                settle(*quantifier, operands.iter().map(|operand| self.holds(operand, children.as_mut())))?
            }
            Kind::Not(operand) => {
                self.doubt = self.doubt.map(|result| !result);
                let holds = self.holds(operand, children.as_mut())?;
                self.doubt = self.doubt.map(|result| !result);
                !holds
            }
            Kind::Test(test, pattern) => {
                let subject = self.find(&test.path, &node.span)?;
                seen = traces.is_some().then(|| self.seen(subject));
                match subject {
                    Some(subject) => apply(test, pattern.as_ref(), subject, &node.span)?,
                    None => self.doubt.unwrap_or_else(|| self.result_when_absent(test)),
                }
            }
            Kind::Each(quantifier, path, names, body) => match self.find(path, &node.span)? {
                Some(subject) => {
                    let positions = positions(subject, path, names, &node.span)?.into_iter();
                    settle(*quantifier, positions.map(|at| self.holds_at(at, path, names, body, children.as_mut())))?
                }
                None => {
                    seen = Some(Seen::Absent);
                    self.doubt.unwrap_or(*quantifier == Quantifier::All)
                }
            },
        };
        if let Some(traces) = traces {
            traces.push(Trace { span: node.span.clone(), holds, seen, children: children.unwrap_or_default() });
        }
        Ok(holds)
    }

    fn seen(&mut self, subject: Option<Subject<'a>>) -> Seen {
        match subject {
            None => Seen::Absent,
            Some(Subject::Json(value)) => {
                Seen::Value(self.copies.entry(value).or_insert_with(|| Arc::new(value.clone())).clone())
            }
            Some(position) => Seen::Value(Arc::new(position.to_value())),
        }
    }

    fn result_when_absent(&self, test: &Test) -> bool {
        match test.operator {
            // go-bexpr 0.1.2 (evaluate.go) forgot `matches` in its list of operators that fail on a missing key.
            Operator::Matches(_) if self.dialect == Dialect::Consul => true,
            Operator::IsEmpty | Operator::IsNil => !test.negated,
            _ => test.negated,
        }
    }

    fn holds_at(
        &mut self,
        position: Subject<'a>,
        path: &'a Path,
        names: &'a Names,
        body: &'a Node,
        traces: Traces<'_>,
    ) -> Result<bool, Error> {
        let (position_name, element_name) = match (names, position) {
            (Names::Pair(key, value), _) => (key.as_str(), value.as_str()),
            (Names::One(name), Subject::Key(_)) => (name.as_str(), "_"),
            (Names::One(name), _) => ("_", name.as_str()),
        };
        let part = position.as_str().map_or_else(|| Text(position.to_value().to_string().into()), Text::from);
        let outer = self.variables.len();
        let bound = [(position_name, Variable::Position(position)), (element_name, Variable::Element(path, part))];
        self.variables.extend(bound.into_iter().filter(|(name, _)| *name != "_"));
        let holds = self.holds(body, traces);
        self.variables.truncate(outer);
        holds
    }

    /// `None` when only the last name is missing, and not at the root.
    fn find(&self, path: &Path, span: &Span) -> Result<Option<Subject<'a>>, Error> {
        let nowhere = || Error::new(ErrorKind::Shape, span.clone(), format!("`{path}` leads nowhere in the data"));
        let mut parts = Cow::from(&path.0);
        for (name, variable) in self.variables.iter().rev() {
            match variable {
                _ if parts[0].0 != name.as_bytes() => {}
                Variable::Position(position) if parts.len() == 1 => return Ok(Some(*position)),
                Variable::Position(_) => return Err(nowhere()),
                Variable::Element(collection, part) => {
                    parts = [&collection.0, std::slice::from_ref(part), &parts[1..]].concat().into();
                }
            }
        }
        let (last, parents) = parts.split_last().expect("a parsed path has a root");
        let parent = parents.iter().try_fold(self.data, child).ok_or_else(nowhere)?;
        match child(parent, last) {
            Some(value) => Ok(Some(Subject::Json(value))),
            None if parent.is_object() && !parents.is_empty() => Ok(None),
            None => Err(nowhere()),
        }
    }
}

/// Takes results until one settles the matter.
fn settle(quantifier: Quantifier, mut results: impl Iterator<Item = Result<bool, Error>>) -> Result<bool, Error> {
    let unsettled = Ok(quantifier == Quantifier::All);
    results.find(|result| *result != unsettled).unwrap_or(unsettled)
}

fn positions<'a>(subject: Subject<'a>, path: &Path, names: &Names, span: &Span) -> Result<Vec<Subject<'a>>, Error> {
    let misfit = |message| Err(Error::new(ErrorKind::Shape, span.clone(), message));
    let positions: Vec<_> = match subject {
        Subject::Json(Value::Array(items)) => (0..items.len()).map(Subject::Index).collect(),
        Subject::Json(Value::Object(fields)) => fields.keys().map(|key| Subject::Key(key)).collect(),
        _ => return misfit(format!("`{path}` is {}, not a list or an object", subject.kind())),
    };
    match names {
        Names::Pair(key, value) if key == value && !positions.is_empty() => misfit(format!("`{key}` is named twice")),
        _ => Ok(positions),
    }
}

fn apply(
    test: &Test,
    pattern: Option<&Result<Pattern, Error>>,
    subject: Subject<'_>,
    span: &Span,
) -> Result<bool, Error> {
    let result = match &test.operator {
        Operator::Equals(literal) => subject.equals(literal).and_then(Result::ok),
        Operator::In(literal) | Operator::Contains(literal) => subject.contains(literal),
        Operator::Matches(_) => match subject.as_str().zip(pattern) {
            Some((text, pattern)) => Some(pattern.as_ref().map_err(Error::clone)?.is_match(text)),
            None => None,
        },
        Operator::IsEmpty => subject.is_empty(),
        Operator::IsNil => subject.is_nil(),
    };
    result.map(|holds| holds != test.negated).ok_or_else(|| {
        let message = format!("`{}` is {}, to which `{test}` cannot be applied", test.path, subject.kind());
        Error::new(ErrorKind::Shape, span.clone(), message)
    })
}
