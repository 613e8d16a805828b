//! Mappings, claims and bind names. They draw on few words, so that tests hold about as often as not.

use proptest::{collection::vec, option, prelude::*, sample::select};
use serde_json::{Value, json};
use understudy_binding::{BindingRule, Mappings};

use super::grammar;

/// From a claim or a pointer to its name. `o.x` is one flat claim.
const VALUES: &[(&str, &str)] =
    &[("a", "a"), ("b", "b"), ("A", "c"), ("/o/x", "x"), ("o.x", "a-b"), ("/l/0", "first"), ("/o/a~1b", "A")];
const LISTS: &[(&str, &str)] = &[("l", "l"), ("b", "a"), ("/o/l", "m")];
pub(super) const VALUE_NAMES: &[&str] = &["a", "b", "c", "x", "a-b", "first", "A", "typo"];
pub(super) const LIST_NAMES: &[&str] = &["l", "a", "m", "typo"];

/// The Kelvin sign and the dotted capital I become ASCII in lower case.
const WORDS: &[&str] =
    &["Web", "", "web-api", "42", "true", "-1", "a.b", "é", "\u{212a}", "İ", "WEB", "a b", "/a", "web\napi", "_a"];

/// The prefix keeps them apart from a scenario's own roles.
pub(super) const ROLES: &[&str] = &["fuzz-web", "fuzz-API", "fuzz-"];
const NAME_PARTS: &[&str] = &["${value.a}", "${value.b}", "${value.x}", "${ value.c }", "web", "api", "-", "_", "0"];
/// None of them computes: a division by zero crashes Consul.
const ODD_NAME_PARTS: &[&str] = &[
    "W",
    ".",
    "$",
    "$$",
    "${list.l}",
    "${value.typo}",
    "${value.a-b}",
    "${\"q\"}",
    "${7}",
    "${}",
    "${(value.a)}",
    "}",
];

pub(super) fn word() -> impl Strategy<Value = String> {
    prop_oneof![
        4 => select(&["web", "api"]).prop_map(str::to_owned),
        4 => select(WORDS).prop_map(str::to_owned),
        1 => vec(select(&['a', 'b', 'e', 'W', '4', '-', '.']), 1..4).prop_map(String::from_iter),
    ]
}

pub(super) fn mappings() -> impl Strategy<Value = Mappings> {
    let table = |pairs: &'static [(&str, &str)]| {
        let each: Vec<_> = pairs.iter().map(|pair| option::weighted(0.9, Just(*pair))).collect();
        each.prop_map(|kept| kept.into_iter().flatten().map(|(claim, name)| (claim.into(), name.into())).collect())
    };
    (table(VALUES), table(LISTS)).prop_map(|(values, lists)| Mappings { values, lists })
}

pub(super) fn claims() -> BoxedStrategy<Value> {
    let numbers = vec![json!(42), json!(true), json!(-1.9), json!(0), json!(1e30), json!(9_007_199_254_740_993_u64)];
    let scalar = prop_oneof![8 => word().prop_map(Value::from), 1 => select(numbers)].boxed();
    let unfit = || select(vec![json!({ "k": 1 }), json!([["web"]]), json!([null])]);
    let value = prop_oneof![180 => scalar.clone(), 20 => Just(Value::Null), 1 => unfit()].boxed();
    let list = prop_oneof![3 => vec(scalar, 0..4).prop_map(Value::from), 1 => value.clone()].boxed();
    let inner = object(vec![("x", value.clone()), ("a/b", value.clone()), ("l", list.clone())]);
    let values = ["a", "b", "A", "o.x"].map(|claim| (claim, value.clone()));
    object([("l", list), ("o", inner)].into_iter().chain(values).collect())
}

fn object(members: Vec<(&'static str, BoxedStrategy<Value>)>) -> BoxedStrategy<Value> {
    let each: Vec<_> = members.into_iter().map(|(key, value)| option::weighted(0.8, (Just(key), value))).collect();
    each.prop_map(|members| members.into_iter().flatten().collect()).boxed()
}

/// A rule of any type that computes its name.
pub(super) fn naming_rule() -> impl Strategy<Value = BindingRule> {
    let name = vec(prop_oneof![8 => select(NAME_PARTS), 1 => select(ODD_NAME_PARTS)], 1..4);
    (select(&["service", "role", "node"]), name, option::of(grammar::test())).prop_map(|(kind, name, selector)| {
        let prefix = if kind == "role" { "fuzz-" } else { "" };
        BindingRule {
            selector: selector.unwrap_or_default(),
            bind_type: kind.to_owned(),
            bind_name: prefix.to_owned() + &name.concat(),
            ..BindingRule::default()
        }
    })
}
