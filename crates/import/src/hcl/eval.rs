//! Evaluates expressions. Unlike `hcl-rs`, it goes on past a value that only an `apply` would know.

use std::rc::Rc;

use hcl_edit::expr::{
    BinaryOp, BinaryOperator, Expression, ForExpr, FuncCall, ObjectKey, TraversalOperator, UnaryOperator,
};
use serde_json::{Map, Value};

use super::{Dialect, Module, functions};
use crate::{unknown, values};

pub(super) enum Stop {
    /// The result depends on this.
    Unknown(String),
    /// Terraform would report this too; `try` and `can` catch it.
    Invalid(String),
    Limit(String),
}

pub(super) type Outcome<T = Value> = Result<T, Stop>;

pub(super) struct Evaluator<'a> {
    pub module: &'a Module<'a>,
    pub bound: Vec<(String, Rc<Value>)>,
}

/// `value`, if no part of it is unknown.
pub(super) fn known(value: &Value) -> Outcome<&Value> {
    unknown::first(value).map_or(Ok(value), |what| Err(Stop::Unknown(what.to_owned())))
}

pub(super) fn truth(value: &Value) -> Outcome<bool> {
    values::flag(known(value)?).ok_or_else(|| Stop::Invalid("a condition that is not true or false".to_owned()))
}

pub(super) fn number(value: &Value) -> Outcome<f64> {
    values::text(known(value)?).parse().map_err(|_| Stop::Invalid("a value that is not a number".to_owned()))
}

pub(super) fn from_number(number: f64) -> Value {
    if number.fract() == 0.0 { (number as i64).into() } else { number.into() }
}

/// The keys and values of a collection.
pub(super) fn entries(collection: Value) -> Outcome<Vec<(Value, Value)>> {
    match collection {
        Value::Array(items) => Ok(items.into_iter().enumerate().map(|(index, item)| (index.into(), item)).collect()),
        Value::Object(members) => Ok(members.into_iter().map(|(key, member)| (key.into(), member)).collect()),
        other => known(&other).and(Err(Stop::Invalid("a loop over something that is no collection".to_owned()))),
    }
}

impl Stop {
    pub fn what(self) -> String {
        let (Self::Unknown(what) | Self::Invalid(what) | Self::Limit(what)) = self;
        what
    }
}

impl<'a> Evaluator<'a> {
    pub fn new(module: &'a Module<'a>) -> Self {
        Self { module, bound: Vec::new() }
    }

    /// The value, with a mistake turned into an unknown: it matters only if something that is read depends on it.
    pub fn settle(&mut self, expression: &Expression) -> Value {
        self.eval(expression).unwrap_or_else(|stop| unknown::value(&stop.what()))
    }

    pub fn eval(&mut self, expression: &Expression) -> Outcome {
        let shared = self.module.shared;
        shared.depth.update(|depth| depth + 1);
        let outcome = shared.spend(size_of::<Value>()).and_then(|()| self.compute(expression));
        shared.depth.update(|depth| depth - 1);
        match outcome {
            Err(Stop::Unknown(what)) => Ok(unknown::value(&what)),
            other => other,
        }
    }

    pub fn with<T>(&mut self, names: Vec<(&str, Value)>, evaluate: impl FnOnce(&mut Self) -> T) -> T {
        let before = self.bound.len();
        self.bound.extend(names.into_iter().map(|(name, value)| (name.to_owned(), Rc::new(value))));
        let result = evaluate(self);
        self.bound.truncate(before);
        result
    }

    pub fn key(&mut self, key: &ObjectKey) -> Outcome<String> {
        match key {
            ObjectKey::Ident(name) => Ok(name.as_str().to_owned()),
            ObjectKey::Expression(expression) => Ok(values::text(&self.eval(expression)?)),
        }
    }

    fn compute(&mut self, expression: &Expression) -> Outcome {
        Ok(match expression {
            Expression::Null(_) => Value::Null,
            Expression::Bool(flag) => (**flag).into(),
            Expression::Number(number) => from_number(number.as_f64().unwrap_or_default()),
            Expression::String(text) => self.module.shared.spend(text.len()).map(|()| text.as_str().into())?,
            Expression::Array(items) => items.iter().map(|item| self.eval(item)).collect::<Outcome>()?,
            Expression::Object(members) => {
                members.iter().map(|(key, it)| Ok((self.key(key)?, self.eval(it.expr())?))).collect::<Outcome>()?
            }
            Expression::StringTemplate(template) => {
                match template.as_single_element().and_then(|it| it.as_interpolation()) {
                    Some(alone) => self.eval(&alone.expr)?,
                    None => self.render(template)?.into(),
                }
            }
            Expression::HeredocTemplate(heredoc) => self.render(&heredoc.template)?.into(),
            Expression::Parenthesis(inner) => self.eval(inner.inner())?,
            Expression::Variable(_) => self.traverse(expression, &[])?,
            Expression::Traversal(path) => {
                self.traverse(&path.expr, &path.operators.iter().map(|step| &**step).collect::<Vec<_>>())?
            }
            Expression::Conditional(choice) => {
                let holds = truth(&self.eval(&choice.cond_expr)?)?;
                self.eval(if holds { &choice.true_expr } else { &choice.false_expr })?
            }
            Expression::FuncCall(call) => self.call(call)?,
            Expression::UnaryOp(operation) => match (*operation.operator, self.eval(&operation.expr)?) {
                (UnaryOperator::Not, value) => (!truth(&value)?).into(),
                (UnaryOperator::Neg, value) => from_number(-number(&value)?),
            },
            Expression::BinaryOp(operation) => self.operate(operation)?,
            Expression::ForExpr(each) => self.comprehend(each)?,
        })
    }

    fn traverse(&mut self, start: &Expression, steps: &[&TraversalOperator]) -> Outcome {
        let Expression::Variable(root) = start else {
            let value = self.eval(start)?;
            return self.walk(&value, steps);
        };
        if let Some((_, value)) = self.bound.iter().rfind(|(name, _)| name == root.as_str()) {
            return self.walk(&value.clone(), steps);
        }
        let mut address = root.as_str().to_owned();
        for (taken, step) in steps.iter().enumerate() {
            let TraversalOperator::GetAttr(name) = step else { break };
            address.extend([".", name.as_str()]);
            // No address is longer than `data.TYPE.x`.
            if taken < 2
                && let Some(value) = self.module.get(&address)
            {
                return self.walk(&value, &steps[taken + 1..]);
            }
        }
        match (root.as_str(), self.module.dialect) {
            ("path", _) => Ok(self.module.folder.to_string_lossy().into()),
            ("var" | "local", _) | (_, Dialect::Terraform(_)) => Err(Stop::Unknown(address)),
            (_, Dialect::Job) => Ok(format!("${{{address}}}").into()),
        }
    }

    fn walk(&mut self, mut value: &Value, steps: &[&TraversalOperator]) -> Outcome {
        for (taken, step) in steps.iter().enumerate() {
            if value.is_string() {
                known(value)?;
            }
            let key = match step {
                TraversalOperator::GetAttr(name) => name.as_str().to_owned(),
                TraversalOperator::LegacyIndex(index) => (**index).to_string(),
                TraversalOperator::Index(index) => values::text(known(&self.eval(index)?)?),
                TraversalOperator::AttrSplat(_) | TraversalOperator::FullSplat(_) => {
                    return values::items(value).iter().map(|item| self.walk(item, &steps[taken + 1..])).collect();
                }
            };
            let found = value.get(&key).or_else(|| value.get(key.parse::<usize>().ok()?));
            value = found.ok_or_else(|| Stop::Invalid(format!("the missing attribute or index {key}")))?;
        }
        self.module.shared.spend(values::size(value))?;
        Ok(value.clone())
    }

    fn operate(&mut self, operation: &BinaryOp) -> Outcome {
        use BinaryOperator::*;
        let (operator, left) = (*operation.operator, self.eval(&operation.lhs_expr)?);
        let settles = |value: &Value| matches!(operator, And | Or) && *value == (operator == Or);
        if settles(&left) {
            return Ok(left);
        }
        let right = self.eval(&operation.rhs_expr)?;
        let numbers = || Ok((number(&left)?, number(&right)?));
        Ok(match operator {
            And | Or if settles(&right) => right,
            And | Or => truth(&left).and(truth(&right))?.into(),
            Eq | NotEq => ((known(&left)? == known(&right)?) == (operator == Eq)).into(),
            Less => numbers().map(|(a, b)| a < b)?.into(),
            LessEq => numbers().map(|(a, b)| a <= b)?.into(),
            Greater => numbers().map(|(a, b)| a > b)?.into(),
            GreaterEq => numbers().map(|(a, b)| a >= b)?.into(),
            Plus => numbers().map(|(a, b)| from_number(a + b))?,
            Minus => numbers().map(|(a, b)| from_number(a - b))?,
            Mul => numbers().map(|(a, b)| from_number(a * b))?,
            Div => numbers().map(|(a, b)| from_number(a / b))?,
            Mod => numbers().map(|(a, b)| from_number(a % b))?,
        })
    }

    fn comprehend(&mut self, each: &ForExpr) -> Outcome {
        let (mut list, mut map, intro) = (Vec::new(), Map::new(), &each.intro);
        for (key, value) in entries(self.eval(&intro.collection_expr)?)? {
            let names = vec![(intro.key_var.as_ref().map_or("", |it| it.as_str()), key), (&intro.value_var, value)];
            self.with(names, |this| {
                if !each.cond.as_ref().map_or(Ok(true), |condition| truth(&this.eval(&condition.expr)?))? {
                    return Ok(());
                }
                let value = this.eval(&each.value_expr)?;
                match each.key_expr.as_ref().map(|key| this.eval(key)).transpose()?.map(|key| values::text(&key)) {
                    None => list.push(value),
                    Some(key) if each.grouping => {
                        let group = map.entry(key).or_insert(Value::Array(Vec::new()));
                        group.as_array_mut().expect("groups are lists").push(value);
                    }
                    Some(key) => _ = map.insert(key, value),
                }
                Ok(())
            })?;
        }
        Ok(if each.key_expr.is_some() { map.into() } else { list.into() })
    }

    fn call(&mut self, call: &FuncCall) -> Outcome {
        let name = call.name.name.as_str();
        if let "try" | "can" = name {
            let mut tried = call.args.iter().map(|argument| self.eval(argument));
            return match (name, tried.find(|outcome| !matches!(outcome, Err(Stop::Invalid(_)))).transpose()?) {
                ("try", found) => found.ok_or_else(|| Stop::Invalid("a try of which no part works".to_owned())),
                (_, found) => Ok(found.as_ref().map(known).transpose()?.is_some().into()),
            };
        }
        let mut arguments = call.args.iter().map(|argument| self.eval(argument)).collect::<Outcome<Vec<_>>>()?;
        if let Some(last) = arguments.pop_if(|_| call.args.expand_final()) {
            arguments.extend(entries(last)?.into_iter().map(|(_, item)| item));
        }
        let value = functions::call(self, name, &arguments)?;
        self.module.shared.spend(values::size(&value))?;
        Ok(value)
    }
}
