//! Fills Jinja templates from Ansible's variables.

use std::{fmt, path::Path, sync::Arc};

use minijinja::{
    Environment, Error, ErrorKind, UndefinedBehavior, Value as Jinja,
    value::{Enumerator, Object, ObjectRepr, Rest, Serde},
};
use regex::Captures;
use serde_json::{Map, Value};

use crate::{files::Files, unknown, values};

const DEEPEST_REFERENCE: usize = 16;
const MOST_REPAIRS: usize = 50;
const FUEL: u64 = 200_000;
const LONGEST_TEXT: usize = 8 << 20;

pub(super) type Variables = Map<String, Value>;

/// A variable that only a run would know, such as a fact. Every part of it is unknown too.
#[derive(Clone, Debug)]
struct Unknown {
    what: String,
    guess: bool,
    /// An item of an unknown list has no items itself, or a comparison would descend for ever.
    is_item: bool,
}

impl Object for Unknown {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Iterable
    }

    fn get_value(self: &Arc<Self>, _: &Jinja) -> Option<Jinja> {
        Some(Jinja::from_dyn_object(self.clone()))
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        let item = Jinja::from_object(Self { is_item: true, ..Self::clone(self) });
        if self.is_item { Enumerator::Empty } else { Enumerator::Values(vec![item]) }
    }

    fn is_true(self: &Arc<Self>) -> bool {
        self.guess
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&unknown::mark(&self.what))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Filler<'a> {
    pub files: &'a Files,
    /// Where `lookup` starts: the role's folder, or the playbook's.
    pub folder: &'a Path,
    pub variables: &'a Variables,
    /// What a condition on an unknown variable is taken to be.
    pub guess: bool,
    pub depth: usize,
    pub budget: &'a std::cell::Cell<usize>,
}

impl Filler<'_> {
    /// Fills every text within `value`. A text that is one expression keeps that expression's type.
    pub fn value(&self, value: &Value) -> Value {
        match value {
            Value::String(text) if text.contains("{{") || text.contains("{%") => {
                let alone = regex!(r"(?s)^\s*\{\{(.*)\}\}\s*$").captures(text).filter(|it| !it[1].contains("{{"));
                match alone {
                    Some(alone) => {
                        unknown::parse_json(&self.text(&format!("{{{{ ({}) | as_data }}}}", &alone[1]))).ok()
                    }
                    None => None,
                }
                .unwrap_or_else(|| self.text(text).into())
            }
            Value::Array(items) => items.iter().map(|item| self.value(item)).collect(),
            Value::Object(members) => members.iter().map(|(key, member)| (key, self.value(member))).collect(),
            other => other.clone(),
        }
    }

    /// An expression that fails becomes an unknown, and the rest is still filled.
    pub fn text(&self, template: &str) -> String {
        let mut template = template.to_owned();
        for _ in 0..MOST_REPAIRS {
            self.budget.update(|left| left.saturating_sub(template.len() + 1024));
            if self.budget.get() == 0 {
                return past_limit(&template);
            } else if self.depth > DEEPEST_REFERENCE {
                break;
            }
            let failed = match self.render(&template) {
                Ok(text) if text.len() <= LONGEST_TEXT => {
                    self.budget.update(|left| left.saturating_sub(text.len()));
                    return text;
                }
                Err(error) if !is_limit(&error) => error.line().unwrap_or(0),
                _ => return past_limit(&template),
            };
            let repair = |(index, line): (usize, &str)| {
                if index + 1 == failed { unknown::mark_placeholders(line) } else { line.to_owned() }
            };
            let repaired: String = template.split_inclusive('\n').enumerate().map(repair).collect();
            if repaired == template {
                break;
            }
            template = repaired;
        }
        regex!(r"(?s)\{\{.*?\}\}").replace_all(&template, unknown::mark("a Jinja expression")).into_owned()
    }

    fn render(&self, template: &str) -> Result<String, Error> {
        let (template, looked_up) = self.look_up_files(template);
        let environment = environment();
        let compiled = environment.template_from_str(&template)?;
        let inner = Self { depth: self.depth + 1, ..*self };
        let optional = regex!(r"(\w+)[\w.]*\s*(?:\|\s*(?:default|d)\b|is (?:not )?(?:un)?defined)");
        let optional: Vec<_> = optional.captures_iter(&template).map(|found| found[1].to_owned()).collect();
        let names = compiled.undeclared_variables(false).into_iter().filter_map(|name| {
            let value = match looked_up.get(&name).cloned().or_else(|| Some(inner.value(self.variables.get(&name)?))) {
                Some(value) => match unknown::whole(&value) {
                    Some(what) => {
                        Jinja::from_object(Unknown { what: what.to_owned(), guess: self.guess, is_item: false })
                    }
                    None => Serde(&value).into(),
                },
                None if name == "omit" => Jinja::from(()),
                None if optional.contains(&name) || environment.globals().any(|(global, _)| global == name) => {
                    return None;
                }
                None => Jinja::from_object(Unknown {
                    what: format!("the variable {name}"),
                    guess: self.guess,
                    is_item: false,
                }),
            };
            Some((name, value))
        });
        compiled.render(Jinja::from_pairs(names.collect::<Vec<_>>()))
    }

    /// Replaces each lookup of a file or template by a variable that holds its text.
    fn look_up_files(&self, template: &str) -> (String, Variables) {
        let lookup =
            regex!(r#"\blookup\(\s*['"](?:ansible\.builtin\.)?(file|template)['"]\s*,((?:[^()]|\([^()]*\))*)\)"#);
        let (mut texts, inner) = (Variables::new(), Self { depth: self.depth + 1, ..*self });
        let replace = |found: &Captures| {
            let name = inner.text(&format!("{{{{ {} }}}}", found[2].split(',').next().unwrap_or_default()));
            let text = inner.file(&found[1], &inner.text(&name));
            let variable = format!("looked_up_{}", texts.len());
            texts.insert(variable.clone(), text.trim_end().into());
            variable
        };
        (lookup.replace_all(template, replace).into_owned(), texts)
    }

    /// The text of a `file`, or of a filled `template`.
    pub fn file(&self, kind: &str, name: &str) -> String {
        match self.files.follow(&self.folder.join(format!("{kind}s")), name) {
            Ok(file) if kind == "template" => self.text(&file.text),
            Ok(file) => file.text.to_string(),
            Err(what) => unknown::mark(&what),
        }
    }
}

fn is_limit(error: &Error) -> bool {
    error.kind() == ErrorKind::OutOfFuel
        || error.detail().is_some_and(|it| regex!("recursion limit|repeated .* too large").is_match(it))
}

fn past_limit(template: &str) -> String {
    let mark = unknown::mark("Jinja past the limit of its nesting, steps or size");
    regex!(r"(?s)\{\{.*?\}\}|\{%.*?%\}").replace_all(template, mark).into_owned()
}

fn data(value: &Jinja) -> Value {
    match value.downcast_object_ref::<Unknown>() {
        Some(open) => unknown::value(&open.what),
        None if value.kind() == minijinja::value::ValueKind::Map => {
            let keys = value.try_iter().into_iter().flatten();
            keys.map(|key| (key.to_string(), data(&value.get_item(&key).unwrap_or_default()))).collect()
        }
        None if value.as_object().is_some() => value.try_iter().into_iter().flatten().map(|it| data(&it)).collect(),
        None => serde_json::to_value(value).unwrap_or_default(),
    }
}

fn environment<'a>() -> Environment<'a> {
    let invalid = || Error::from(ErrorKind::InvalidOperation);
    let mut environment = Environment::new();
    environment.set_fuel(Some(FUEL));
    environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    environment.add_filter(
        "as_data",
        move |it: Jinja| if it.is_undefined() { Err(invalid()) } else { Ok(data(&it).to_string()) },
    );
    for name in ["to_json", "to_nice_json", "tojson"] {
        environment.add_filter(name, |value: Jinja, _: Rest<Jinja>| data(&value).to_string());
    }
    for name in ["from_json", "from_yaml"] {
        environment.add_filter(name, move |text: Jinja| {
            let text = values::text(&data(&text));
            let parsed = unknown::parse_json(&text).ok().or_else(|| values::parse_yaml(&text).ok());
            parsed.map(|value| Jinja::from(Serde(value))).ok_or_else(invalid)
        });
    }
    environment.add_filter("bool", |it: Jinja| {
        if it.as_object().is_some() { it } else { (values::flag(&data(&it)) == Some(true)).into() }
    });
    environment.add_filter("mandatory", |value: Jinja| value);
    environment.add_filter("ternary", |holds: Jinja, yes: Jinja, no: Jinja| if holds.is_true() { yes } else { no });
    environment.add_filter("basename", |path: String| crate::files::file_name(Path::new(&path)));
    environment.add_filter("combine", |all: Rest<Jinja>| {
        Jinja::from(Serde(all.iter().flat_map(|map| values::members(&data(map))).collect::<Variables>()))
    });
    environment.add_filter("dict2items", |map: Jinja| Jinja::from(Serde(pairs(&data(&map)))));
    environment.add_function("lookup", |kind: String, _: Rest<Jinja>| unknown::mark(&format!("a lookup of {kind}")));
    environment
}

pub(super) fn pairs(map: &Value) -> Value {
    let pairs = map
        .as_object()
        .map(|members| members.iter().map(|(key, value)| serde_json::json!({ "key": key, "value": value })));
    pairs.map_or_else(|| map.clone(), Iterator::collect)
}
