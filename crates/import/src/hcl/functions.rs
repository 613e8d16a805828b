//! The functions that Terraform and Nomad give to HCL.

use std::{collections::HashSet, path::Path};

use regex::{Captures, Regex};
use serde_json::{Map, Value};

use super::eval::{Evaluator, Outcome, Stop, from_number, known, number, truth};
use crate::{
    files::file_name,
    json, unknown,
    values::{self, items, text},
};

const LONGEST_RANGE: usize = 1024;

pub(super) fn call(evaluator: &mut Evaluator, name: &str, arguments: &[Value]) -> Outcome {
    let inspects = ["contains", "startswith", "endswith", "strcontains", "substr", "split", "index", "fileexists"];
    for (index, argument) in arguments.iter().enumerate() {
        let is_carried = matches!((name, index), ("format", 1..) | ("lookup", 2) | ("coalesce", 1..));
        if inspects.contains(&name) || (unknown::whole(argument).is_some() && !is_carried) {
            known(argument)?;
        }
    }
    if let "replace" | "regex_replace" | "join" | "indent" | "format" | "formatlist" | "setproduct" = name {
        // These multiply their arguments' sizes, so they are paid for first.
        let count = |it: &Value| it.as_array().map_or(1, Vec::len).max(1);
        let (first, last) = (arguments.first().unwrap_or_default(), arguments.last().unwrap_or_default());
        let cost = match name {
            "setproduct" => arguments.iter().map(count).fold(values::size(last), usize::saturating_mul),
            "join" | "formatlist" => text(first).len() * count(last),
            "format" => text(first).matches('%').count() * arguments.iter().map(values::size).sum::<usize>(),
            "indent" => (number(first)? as usize).saturating_mul(text(last).lines().count().max(1)),
            _ => text(first).len() * text(last).len(),
        };
        evaluator.module.shared.spend(cost)?;
    }
    let value = match of_files(evaluator, name, arguments)? {
        None => of_text(name, arguments)?,
        some => some,
    };
    value.map_or_else(|| of_collections(name, arguments), Ok)
}

fn invalid(name: &str) -> Stop {
    Stop::Invalid(format!("a call of {name} that fails"))
}

fn of_files(evaluator: &mut Evaluator, name: &str, arguments: &[Value]) -> Outcome<Option<Value>> {
    let (shared, folder) = (evaluator.module.shared, &evaluator.module.folder);
    Ok(Some(match (name, arguments) {
        ("file" | "templatefile", [Value::String(path), rest @ ..]) => {
            let document = shared.files.follow(folder, path).map_err(Stop::Unknown)?;
            let mut contents = document.text.to_string();
            if let Some(Value::Object(names)) = rest.first() {
                let template = hcl_edit::parser::parse_template(&contents).map_err(|_| invalid(name))?;
                let names = names.iter().map(|(name, value)| (name.as_str(), value.clone())).collect();
                contents = Evaluator::new(evaluator.module).with(names, |inner| inner.render(&template))?;
                shared.files.rendered(&document.path, &contents);
            }
            shared.origins.borrow_mut().insert(contents.clone(), document);
            contents.into()
        }
        ("fileexists", [Value::String(path)]) => shared.files.locate(folder, path, Path::is_file).is_some().into(),
        ("fileset", [Value::String(base), Value::String(pattern)]) => {
            let base = shared.files.locate(folder, base, Path::is_dir).ok_or_else(|| invalid(name))?;
            let found = shared.files.glob(&base, pattern);
            found.iter().filter_map(|path| path.strip_prefix(&base).ok()?.to_str()).collect()
        }
        _ => return Ok(None),
    }))
}

fn of_text(name: &str, arguments: &[Value]) -> Outcome<Option<Value>> {
    let texts: Vec<_> = arguments.iter().map(text).collect();
    let replace = |text: &str, pattern: &str, with: &str| {
        Regex::new(pattern).map(|pattern| pattern.replace_all(text, with).into_owned()).map_err(|_| invalid(name))
    };
    Ok(Some(match (name, texts.iter().map(String::as_str).collect::<Vec<_>>().as_slice()) {
        ("tostring" | "abspath" | "pathexpand", [text]) => (*text).into(),
        ("lower", [text]) => text.to_lowercase().into(),
        ("upper", [text]) => text.to_uppercase().into(),
        ("title", [text]) => regex!(r"\b[a-z]").replace_all(text, |it: &Captures| it[0].to_uppercase()).into(),
        ("trimspace", [text]) => text.trim().into(),
        ("chomp", [text]) => text.trim_end_matches('\n').into(),
        ("trim", [text, set]) => text.trim_matches(|c| set.contains(c)).into(),
        ("trimprefix", [text, prefix]) => text.strip_prefix(prefix).unwrap_or(text).into(),
        ("trimsuffix", [text, suffix]) => text.strip_suffix(suffix).unwrap_or(text).into(),
        ("startswith", [text, prefix]) => text.starts_with(prefix).into(),
        ("endswith", [text, suffix]) => text.ends_with(suffix).into(),
        ("strcontains", [text, part]) => text.contains(part).into(),
        ("basename", [path]) => file_name(Path::new(path)).into(),
        ("dirname", [path]) => path.rsplit_once('/').map_or(".", |(folder, _)| folder).into(),
        ("split", [separator, text]) => text.split(separator).collect(),
        ("join", [separator, ..]) => {
            arguments[1..].iter().flat_map(items).map(text).collect::<Vec<_>>().join(separator).into()
        }
        ("regex_replace", [text, pattern, with]) => replace(text, pattern, with)?.into(),
        ("replace", [text, old, new]) => match old.strip_prefix('/').and_then(|old| old.strip_suffix('/')) {
            Some(pattern) => replace(text, pattern, new)?.into(),
            None => text.replace(old, new).into(),
        },
        ("indent", [_, text]) => {
            text.replace('\n', &format!("\n{}", " ".repeat(number(&arguments[0])? as usize))).into()
        }
        ("substr", [text, _, _]) => {
            let (from, length) = (number(&arguments[1])?, number(&arguments[2])?);
            let from = if from < 0.0 { text.chars().count() as f64 + from } else { from };
            let length = if length < 0.0 { usize::MAX } else { length as usize };
            text.chars().skip(from as usize).take(length).collect::<String>().into()
        }
        ("format", [pattern, ..]) => format(pattern, &arguments[1..]),
        ("formatlist", [pattern, ..]) => {
            let rounds = arguments.iter().filter_map(Value::as_array).map(Vec::len).min().unwrap_or(1);
            let round = |index| arguments[1..].iter().map(|it| it.get(index).unwrap_or(it).clone()).collect::<Vec<_>>();
            (0..rounds).map(|index| format(pattern, &round(index))).collect()
        }
        ("jsonencode", [_]) => arguments[0].to_string().into(),
        ("jsondecode", [text]) => unknown::parse_json(text).map_err(|error| match json::is_limit(&error) {
            true => Stop::Limit("JSON past the limit of its values or objects".to_owned()),
            false => invalid(name),
        })?,
        ("yamldecode", [text]) => values::parse_yaml(text).map_err(|_| invalid(name))?,
        _ => return Ok(None),
    }))
}

fn format(pattern: &str, arguments: &[Value]) -> Value {
    let mut next = 0_usize;
    let verb = |found: &Captures| {
        if &found[3] == "%" {
            return "%".to_owned();
        }
        next = found.get(2).and_then(|index| index.as_str().parse().ok()).unwrap_or(next + 1);
        let text = next.checked_sub(1).and_then(|index: usize| arguments.get(index)).map(text).unwrap_or_default();
        let width = found.get(1).and_then(|width| width.as_str().parse().ok()).unwrap_or(0);
        if &found[3] == "q" { Value::from(text).to_string() } else { format!("{text:0>width$}") }
    };
    regex!(r"%(0[0-9])?(?:\[([0-9]{1,3})\])?([%sdvqt])").replace_all(pattern, verb).into()
}

fn of_collections(name: &str, arguments: &[Value]) -> Outcome {
    use Value::{Array, Object};
    let is_blank = |value: &Value| value.is_null() || *value == "";
    let joined = || arguments.iter().flat_map(items).cloned().collect::<Vec<_>>();
    let numbers = || arguments.iter().map(number).collect::<Outcome<Vec<_>>>();
    let found = match (name, arguments) {
        ("tolist" | "tomap" | "sensitive" | "nonsensitive", [value]) => Some(value.clone()),
        ("tonumber", [value]) => Some(from_number(number(value)?)),
        ("tobool", [value]) => Some(truth(value)?.into()),
        ("toset" | "setunion", _) => Some(sorted(distinct(joined())).into()),
        ("sort", _) => Some(sorted(joined()).into()),
        ("distinct", _) => Some(distinct(joined()).into()),
        ("concat", _) => Some(joined().into()),
        ("reverse", [Array(list)]) => Some(list.iter().rev().cloned().collect()),
        ("compact", [Array(list)]) => Some(list.iter().filter(|item| !is_blank(item)).cloned().collect()),
        ("flatten", [list]) => Some(flatten(list).into()),
        ("setsubtract" | "setintersection", [Array(list), Array(other)]) => {
            known(&arguments[1])?;
            let other: HashSet<_> = other.iter().collect();
            Some(list.iter().filter(|item| other.contains(item) != (name == "setsubtract")).cloned().collect())
        }
        ("setproduct", _) => Some(Value::from(arguments.iter().fold(vec![Vec::new()], |rows, list| {
            let longer = |row: &Vec<Value>| {
                items(list).iter().map(|it| [&row[..], std::slice::from_ref(it)].concat()).collect::<Vec<_>>()
            };
            rows.iter().flat_map(longer).collect()
        }))),
        ("merge", _) => Some(arguments.iter().flat_map(values::members).collect::<Map<_, _>>().into()),
        ("keys", [Object(members)]) => Some(members.keys().cloned().collect()),
        ("values", [Object(members)]) => Some(members.values().cloned().collect()),
        ("zipmap", [Array(keys), Array(list)]) => Some(keys.iter().map(text).zip(list.iter().cloned()).collect()),
        ("lookup", [map, key, default @ ..]) => map.get(text(known(key)?)).or(default.first()).cloned(),
        ("length", [Array(list)]) => Some(list.len().into()),
        ("length", [Object(members)]) => Some(members.len().into()),
        ("length" | "strlen", [other]) => Some(text(known(other)?).chars().count().into()),
        ("contains", [Array(list), item]) => Some(list.contains(item).into()),
        ("index", [Array(list), item]) => list.iter().position(|it| it == item).map(Value::from),
        ("element", [Array(list), index]) => list.get(number(index)? as usize % list.len().max(1)).cloned(),
        ("slice", [Array(list), from, to]) => list.get(number(from)? as usize..number(to)? as usize).map(Value::from),
        ("one", [Array(list)]) => Some(list.first().cloned().unwrap_or_default()),
        ("coalesce", _) => arguments.iter().find(|value| !is_blank(value)).cloned(),
        ("coalescelist", _) => arguments.iter().find(|list| !items(list).is_empty()).cloned(),
        ("alltrue" | "anytrue", [Array(list)]) => {
            let flags = list.iter().map(truth).collect::<Outcome<Vec<_>>>()?;
            Some(if name == "anytrue" { flags.contains(&true) } else { !flags.contains(&false) }.into())
        }
        ("min", _) => numbers()?.into_iter().reduce(f64::min).map(from_number),
        ("max", _) => numbers()?.into_iter().reduce(f64::max).map(from_number),
        ("range", [_] | [_, _]) => {
            let bounds = numbers()?;
            let range = if let [from, to] = bounds[..] { from as i64..to as i64 } else { 0..bounds[0] as i64 };
            range.clone().nth(LONGEST_RANGE).is_none().then(|| range.collect())
        }
        _ => return Err(Stop::Unknown(format!("the function {name}"))),
    };
    found.ok_or_else(|| invalid(name))
}

fn distinct(mut list: Vec<Value>) -> Vec<Value> {
    let mut seen = HashSet::new();
    list.retain(|item| seen.insert(item.clone()));
    list
}

fn sorted(mut list: Vec<Value>) -> Vec<Value> {
    list.sort_by_cached_key(text);
    list
}

fn flatten(value: &Value) -> Vec<Value> {
    value.as_array().map_or_else(|| vec![value.clone()], |list| list.iter().flat_map(flatten).collect())
}
