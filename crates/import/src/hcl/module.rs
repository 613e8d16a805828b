//! The names of a Terraform module or a job file, each evaluated when first needed.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, HashMap},
    path::PathBuf,
    rc::Rc,
};

use hcl_edit::{
    expr::Expression,
    structure::{self, Body},
};
use serde_json::{Map, Value};
use understudy_scenario::{Located, Position};

use super::{
    Block, SyntaxError,
    eval::{Evaluator, Stop},
    template::line,
};
use crate::{document::Document, files::Files, json, unknown, values};

const BUDGET_MIB: usize = 128;
const DEEPEST_EVALUATION: usize = 500;

pub(crate) struct Parsed {
    pub document: Document,
    pub body: Body,
}

impl Parsed {
    pub fn new(document: &Document) -> Result<Self, SyntaxError> {
        let body = hcl_edit::parser::parse_body(&document.text).map_err(|error| SyntaxError {
            line: error.location().line(),
            reason: format!("it is not valid HCL: {}", error.message()),
        })?;
        Ok(Self { document: document.clone(), body })
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Dialect {
    /// With what a reference sees of an instance at some address.
    Terraform(fn(&Module, &str, &Instance) -> Value),
    /// Nomad keeps a name that it does not know, such as `${NOMAD_JOB_NAME}`, for the client to fill.
    Job,
}

/// One instance of a resource or module block.
pub(crate) struct Instance {
    pub document: Document,
    pub block: Block,
    /// What its `count` or `for_each` depends on, if that is not known.
    pub undecided: Option<String>,
}

/// What a root module shares with those that it calls.
pub(crate) struct Shared<'a> {
    pub files: &'a Files,
    pub instances: RefCell<Vec<Instance>>,
    /// The files behind the texts that `file` and `templatefile` gave.
    pub origins: RefCell<HashMap<String, Document>>,
    pub failures: RefCell<Vec<(Document, SyntaxError)>>,
    /// The definition that used the budget up. Nothing after it has a value.
    pub exhausted_by: RefCell<Option<Located<String>>>,
    spent: Cell<usize>,
    pub(super) depth: Cell<usize>,
}

impl<'a> Shared<'a> {
    pub fn new(files: &'a Files) -> Self {
        let (instances, origins, failures, exhausted_by, spent, depth) = Default::default();
        Self { files, instances, origins, failures, exhausted_by, spent, depth }
    }

    /// Evaluates a called module, unless modules call each other without end.
    pub fn nested(&self, evaluate: impl FnOnce() -> Value) -> Option<Value> {
        const DEPTH: usize = DEEPEST_EVALUATION / 25;
        self.depth.update(|depth| depth + DEPTH);
        let value = self.spend(64 << 10).ok().map(|()| evaluate());
        self.depth.update(|depth| depth - DEPTH);
        value
    }

    fn is_exhausted(&self) -> bool {
        self.spent.get() > BUDGET_MIB << 20
    }

    pub(super) fn spend(&self, bytes: usize) -> Result<(), Stop> {
        self.spent.set(self.spent.get().saturating_add(bytes));
        if self.is_exhausted() || self.depth.get() > DEEPEST_EVALUATION {
            let limits = format!("{BUDGET_MIB} MiB of values or {DEEPEST_EVALUATION} nested references");
            return Err(Stop::Limit(format!("an expression past the limit of {limits}")));
        }
        Ok(())
    }
}

enum Definition<'a> {
    Expression(&'a Expression),
    Variable(&'a structure::Block),
    Resource(&'a Document, &'a structure::Block),
}

pub(crate) struct Module<'a> {
    pub shared: &'a Shared<'a>,
    pub folder: PathBuf,
    pub(super) dialect: Dialect,
    inputs: Map<String, Value>,
    /// By address: `var.x`, `local.x`, `output.x`, `module.x`, `TYPE.x` and `data.TYPE.x`.
    definitions: BTreeMap<String, (Position, Definition<'a>)>,
    order: Vec<String>,
    known: RefCell<HashMap<String, Rc<Value>>>,
}

impl<'a> Module<'a> {
    pub fn new(shared: &'a Shared<'a>, dialect: Dialect, files: &'a [Parsed], inputs: Map<String, Value>) -> Self {
        let mut all = Vec::new();
        for (document, block) in files.iter().flat_map(|file| file.body.blocks().map(|it| (&file.document, it))) {
            let name = block.labels.iter().map(|label| label.as_str()).collect::<Vec<_>>().join(".");
            let at = document.at(line(document, &block.ident));
            let one = |address, definition| vec![(address, (at.clone(), definition))];
            let each = |root: &str| {
                let named = |it: &'a structure::Attribute| {
                    let at = document.at(line(document, &it.key));
                    (format!("{root}.{}", it.key.as_str()), (at, Definition::Expression(&it.value)))
                };
                block.body.attributes().map(named).collect()
            };
            all.append(&mut match (block.ident.as_str(), block.body.get_attribute("value")) {
                ("variable", _) => one(format!("var.{name}"), Definition::Variable(block)),
                ("variables", _) => each("var"),
                ("locals", _) => each("local"),
                ("output", Some(it)) => one(format!("output.{name}"), Definition::Expression(&it.value)),
                ("resource", _) => one(name, Definition::Resource(document, block)),
                (kind @ ("data" | "module"), _) => one(format!("{kind}.{name}"), Definition::Resource(document, block)),
                _ => Vec::new(),
            });
        }
        let folder = files.first().map(|file| file.document.folder().to_owned()).unwrap_or_default();
        let order = all.iter().map(|(address, _)| address.clone()).collect();
        Self {
            shared,
            folder,
            dialect,
            inputs,
            definitions: all.into_iter().collect(),
            order,
            known: RefCell::default(),
        }
    }

    /// Evaluates every definition, and gives the outputs.
    pub fn outputs(&self) -> Value {
        let all = self.order.iter().filter_map(|address| Some((address, self.get(address)?)));
        all.filter_map(|(address, value)| Some((address.strip_prefix("output.")?, (*value).clone()))).collect()
    }

    pub fn evaluate(&self, document: &Document, body: &Body) -> Block {
        Evaluator::new(self).body(document, body)
    }

    pub fn needs_input(&self, name: &str) -> bool {
        let variable = self.definitions.get(&format!("var.{name}"));
        matches!(variable, Some((_, Definition::Variable(block))) if !block.body.has_attribute("default"))
    }

    pub(super) fn get(&self, address: &str) -> Option<Rc<Value>> {
        if let Some(known) = self.known.borrow().get(address) {
            return Some(known.clone());
        }
        let (at, definition) = self.definitions.get(address)?;
        let remember = |value| self.known.borrow_mut().insert(address.to_owned(), value);
        remember(Rc::new(unknown::value(&format!("{address}, which refers to itself"))));
        let mut evaluator = Evaluator::new(self);
        let input = address.strip_prefix("var.").and_then(|name| self.inputs.get(name)).cloned();
        let value = Rc::new(match definition {
            Definition::Expression(expression) => input.unwrap_or_else(|| evaluator.settle(expression)),
            Definition::Variable(block) => {
                let default = || Some(evaluator.settle(&block.body.get_attribute("default")?.value));
                let mut value = input.or_else(default).unwrap_or_else(|| unknown::value(address));
                block.body.get_attribute("type").inspect(|kind| evaluator.conform(&mut value, &kind.value));
                value
            }
            Definition::Resource(document, block) => evaluator.instances(document, block, &mut |instance| {
                let Dialect::Terraform(attributes) = self.dialect else { return unknown::value(address) };
                let value = attributes(self, address, &instance);
                self.shared.instances.borrow_mut().push(instance);
                value
            }),
        });
        if self.shared.is_exhausted() {
            let reason = || format!("working out {address} passes the limit of {BUDGET_MIB} MiB of values");
            self.shared.exhausted_by.borrow_mut().get_or_insert_with(|| Located { value: reason(), at: at.clone() });
        }
        remember(value.clone());
        Some(value)
    }
}

impl Evaluator<'_> {
    /// Fills in the defaults of `optional` members, and reads a list or map that was given as text.
    fn conform(&mut self, value: &mut Value, kind: &Expression) {
        let Some((call, inner)) = kind.as_func_call().and_then(|call| Some((call, call.args.get(0)?))) else {
            if kind.as_variable().is_some_and(|name| name.as_str() == "bool") {
                *value = values::flag(value).map_or(value.clone(), Value::Bool);
            }
            return;
        };
        if let Some(parsed) = value.as_str().and_then(|text| json::parse(text).ok())
            && call.name.name.as_str() != "optional"
        {
            *value = parsed;
        }
        match (call.name.name.as_str(), value) {
            ("optional", value) => {
                if let Some(default) = call.args.get(1).filter(|_| value.is_null()) {
                    *value = self.settle(default);
                }
                self.conform(value, inner);
            }
            ("object", Value::Object(members)) => {
                for (key, kind) in inner.as_object().into_iter().flatten() {
                    if let Ok(key) = self.key(key) {
                        self.conform(members.entry(key).or_insert(Value::Null), kind.expr());
                    }
                }
            }
            ("map", Value::Object(members)) => members.values_mut().for_each(|member| self.conform(member, inner)),
            ("list" | "set", Value::Array(items)) => items.iter_mut().for_each(|item| self.conform(item, inner)),
            _ => {}
        }
    }
}
