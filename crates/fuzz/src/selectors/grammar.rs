//! Selectors as text. They are built from nested strategies and shrink as trees, but owe nothing to the model's printer.

use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
};

use super::claims::{LIST_NAMES, VALUE_NAMES, word};

type Text = BoxedStrategy<String>;

const BARE_LITERALS: &[&str] =
    &["web", "Web", "api", "true", "42", "-1", "0", "42.0", "a.b", "a[\"b\"]", "value.b", "and", "not", "in", "empty"];
const ESCAPES: &[&str] =
    &["w", "e", "b", r"\x77", r"\145", r"\u0062", r"\xc3", r"\xa9", r"\U000000e9", r"\n", r"\t", r"\\", r"\x22", "é"];
const PATTERN_ATOMS: &[&str] = &[
    "web",
    "a",
    "b",
    "e",
    "W",
    "k",
    "-",
    ".",
    "é",
    "4",
    " ",
    r"\.",
    r"\d",
    r"\D",
    r"\w",
    r"\W",
    r"\s",
    r"\S",
    r"\b",
    r"\B",
    "[a-c]",
    "[^w]",
    "[A-Z]",
    r"[\d-]",
    "[]a]",
    "[a&&b]",
    "[[:alpha:]]",
    "[[:^lower:]]",
    r"\pL",
    r"\p{Lu}",
    r"\PL",
    r"\x77",
    r"\x{e9}",
    r"\145",
    r"\n",
    r"\Qa.b\E",
    "(web|api)",
    "(?:a|)",
    "(?i:w)",
    "(?P<n>e)",
    r"\A",
    r"\z",
];
const REPEATS: &[&str] = &["*", "+", "?", "*?", "{2}", "{0,1}", "{1,}", "{,3}", "{", "|"];
const BAD_PATTERNS: &[&str] = &[
    "(", ")", "[", "**", "{1001}", "{2,1}", "(?x)", "(?=a)", r"\1", r"\u0041", r"\e", "[z-a]", "(?<n>a)", r"\pX", r"\",
];
const STRAY: &[&str] = &[
    " ", "\"", "`", "'", "(", ")", "[", "]", ".", "-", "/", "\\", "=", "!", "_", "0", "x", "é", "\u{a0}", "\u{b}",
    "\r", "not ", " and", " or ", " && ", " in ", " is ", "\\d", ".0", "#",
];

/// Mostly well formed. Consul's parse time grows fourfold with each level of parentheses, and ninefold in a malformed
/// text, so a selector nests three deep at most and a damaged one two.
pub(super) fn selector() -> Text {
    let flat = chain(test(), 2);
    let nested = |inner: &Text| {
        let group =
            (inner.clone(), gap(), gap()).prop_map(|(inner, before, after)| format!("({before}{inner}{after})"));
        chain(prop_oneof![3 => test(), 2 => group].boxed(), 2)
    };
    let (one_deep, odd) = (nested(&flat), chain(prop_oneof![test(), any_test()].boxed(), 2));
    prop_oneof![
        80 => flat.clone(),
        24 => chain(test(), 3),
        26 => one_deep.clone(),
        3 => nested(&one_deep),
        1 => test().prop_map(|test| format!("(not (({test})))")),
        20 => odd,
        40 => damaged(flat),
        6 => damaged(one_deep),
    ]
    .boxed()
}

pub(super) fn two_terms() -> Text {
    (test(), select(&["and", "or"]), test()).prop_map(|(left, joint, right)| format!("{left} {joint} {right}")).boxed()
}

/// Alternatives of conjunctions, up to `width` of each.
fn chain(operand: Text, width: usize) -> Text {
    let not = prop_oneof![16 => Just(""), 4 => Just("not "), 1 => Just("not\tnot ")];
    let unary = (not, operand).prop_map(|(not, operand)| format!("{not}{operand}"));
    let joined = |operands: Text, keyword: &'static str| {
        let join = move |(operands, space): (Vec<String>, &str)| operands.join(&format!("{space}{keyword}{space}"));
        (vec(operands, 1..=width), space()).prop_map(join).boxed()
    };
    joined(joined(unary.boxed(), "and"), "or")
}

/// An operator on a path that it applies to.
pub(super) fn test() -> Text {
    let (value, list, root) = (path("value", VALUE_NAMES), path("list", LIST_NAMES), one_of(&["value", "list"]));
    let name = select([VALUE_NAMES, LIST_NAMES].concat()).prop_map(|name| format!("\"{name}\"")).boxed();
    prop_oneof![
        4 => equals(value.clone()),
        4 => matches(value.clone()),
        3 => contains(value, literal()),
        2 => contains(list.clone(), literal()),
        2 => contains(root.clone(), name),
        2 => is_empty(prop_oneof![4 => list, 1 => root].boxed()),
    ]
    .boxed()
}

/// Any operator on any path, and patterns that Go refuses.
fn any_test() -> Text {
    let strange =
        one_of(&["value", "list", "Value.a", "a", "value.a.b", "list.l.a", "value[\"a\"][\"b\"]", "list.l[0]"]);
    let path = prop_oneof![path("value", VALUE_NAMES), path("list", LIST_NAMES), strange].boxed();
    let bad_pattern =
        (pattern(), select(BAD_PATTERNS)).prop_map(|(good, bad)| format!("value.a matches `{good}{bad}`"));
    prop_oneof![
        equals(path.clone()),
        matches(path.clone()),
        contains(path.clone(), literal()),
        is_empty(path),
        bad_pattern,
    ]
    .boxed()
}

fn equals(path: Text) -> Text {
    let parts = (path, select(&["==", "!="]), literal(), prop_oneof![4 => Just(" "), 1 => gap()]);
    parts.prop_map(|(path, sign, literal, gap)| format!("{path}{gap}{sign}{gap}{literal}")).boxed()
}

fn matches(path: Text) -> Text {
    (path, negation(), pattern()).prop_map(|(path, not, pattern)| format!("{path} {not}matches `{pattern}`")).boxed()
}

fn contains(path: Text, literal: Text) -> Text {
    let spell = |(path, not, literal, space, is_infix)| match is_infix {
        true => format!("{path}{space}{not}contains{space}{literal}"),
        false => format!("{literal}{space}{not}in{space}{path}"),
    };
    (path, negation(), literal, space(), any::<bool>()).prop_map(spell).boxed()
}

fn is_empty(path: Text) -> Text {
    (path, negation(), space()).prop_map(|(path, not, space)| format!("{path} is{space}{not}empty")).boxed()
}

fn path(root: &'static str, names: &'static [&'static str]) -> Text {
    let spell = move |(name, style): (&str, u8)| match style {
        0..=7 if !name.contains('-') => format!("{root}.{name}"),
        9 => format!("{root}[ `{name}` ]"),
        _ => format!("{root}[\"{name}\"]"),
    };
    (select(names), 0..10_u8).prop_map(spell).boxed()
}

fn literal() -> Text {
    prop_oneof![
        6 => word().prop_map(|word| format!("\"{}\"", word.replace('\n', r"\n"))),
        2 => word().prop_map(|word| format!("`{word}`")),
        2 => one_of(BARE_LITERALS),
        1 => vec(select(ESCAPES), 1..4).prop_map(|parts| format!("\"{}\"", parts.concat())),
    ]
    .boxed()
}

fn pattern() -> Text {
    let piece = (select(PATTERN_ATOMS), prop_oneof![2 => Just(""), 1 => select(REPEATS)]);
    let flags = prop_oneof![4 => Just(""), 1 => select(&["(?i)", "(?s)", "(?m)", "(?U)"])];
    let spell = |(flags, start, pieces, end): (&str, &str, Vec<(&str, &str)>, &str)| {
        let pieces: String = pieces.into_iter().flat_map(<[&str; 2]>::from).collect();
        format!("{flags}{start}{pieces}{end}")
    };
    (flags, select(&["", "", "^"]), vec(piece, 1..4), select(&["", "", "$"])).prop_map(spell).boxed()
}

/// A near miss: one character is dropped, replaced or put in capitals, or something is put in.
fn damaged(selector: Text) -> Text {
    let damage = |(text, at, stray, how): (String, Index, &str, u8)| {
        let (at, found) = *at.get(&text.char_indices().collect::<Vec<_>>());
        let middle = match how {
            0 => String::new(),
            1 => stray.to_owned(),
            2 => found.to_uppercase().collect(),
            _ => format!("{stray}{found}"),
        };
        format!("{}{middle}{}", &text[..at], &text[at + found.len_utf8()..])
    };
    (selector, any::<Index>(), select(STRAY), 0..5_u8).prop_map(damage).boxed()
}

fn negation() -> impl Strategy<Value = &'static str> {
    select(&["", "not "])
}

fn space() -> impl Strategy<Value = &'static str> {
    prop_oneof![12 => Just(" "), 1 => select(&["  ", "\t", "\n", "\r\n"])]
}

fn gap() -> impl Strategy<Value = &'static str> {
    prop_oneof![3 => Just(""), 1 => space()]
}

fn one_of(texts: &'static [&'static str]) -> Text {
    select(texts).prop_map(str::to_owned).boxed()
}
