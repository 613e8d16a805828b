use serde_json::json;
use understudy_selector::{
    Dialect::{Consul, Later},
    ErrorKind::{Shape, Syntax},
    Go, Seen, Selector, follow_pointer,
};

use crate::verdict;

#[test]
fn the_documented_traps_hold() {
    let page = include_str!("../../../../docs/selectors.md");
    let (data, rest) = page.split_once("```json").unwrap().1.split_once("```").unwrap();
    let data = serde_json::from_str(data).unwrap();
    let rows: Vec<_> = rest.split_once("\n## ").unwrap().0.lines().filter_map(|row| row.strip_prefix("| `")).collect();
    assert_eq!(rows.len(), 13);
    for row in rows {
        let cells: Vec<_> = row.split(" | ").collect();
        for (dialect, expected) in [(Consul, cells[1]), (Later, cells[2])] {
            assert_eq!(verdict(cells[0].trim_end_matches('`'), dialect, &data).ok(), expected.parse().ok(), "{row}");
        }
    }
}

#[test]
fn keywords_are_read_as_words_where_that_is_the_only_way() {
    let data = json!({ "value": { "not": "x", "a": "and" }, "list": {} });
    for (text, expected) in [
        ("not in value", Ok(true)),
        ("not not in value", Ok(false)),
        ("not not not in value", Ok(true)),
        ("not in in value", Ok(true)),
        ("value.a == and and not in value", Ok(true)),
        ("value.a == and and", Err(Syntax)),
        ("value is emptyand not in value", Err(Syntax)),
        ("not == x", Err(Shape)),
    ] {
        assert_eq!(verdict(text, Consul, &data), expected, "{text}");
    }
}

#[test]
fn the_later_dialect_converts_literals_and_fails_only_when_evaluated() {
    let data = json!({ "c": { "n": 10, "t": true, "z": null, "l": ["a", 1, { "k": "v" }], "m": { "a/b": "x" } } });
    for (text, expected) in [
        ("c.n == 10.0 and c.n == `1_0` and c.n == `0xap0` and c.t == T", Ok(true)),
        ("c.n == ten", Err(Shape)),
        ("c.l == a", Err(Shape)),
        ("1 in c.l", Ok(true)),
        ("b in c.l", Err(Shape)),
        ("c.z is nil and c.gone is nil and c.l is not nil", Ok(true)),
        ("c.gone.deeper == a", Err(Shape)),
        ("gone == a", Err(Shape)),
        ("c.t == true or gone matches `(`", Ok(true)),
        (r#""/c/m/a~1b" == x and c.m.a/b == x and c.l.02.k == v"#, Ok(true)),
        ("c.l.3 == a", Err(Shape)),
        ("any c.l as i, v { i == 2 and v.k == v }", Ok(true)),
        ("all c.m as k { k == a/b }", Ok(true)),
        ("all c.gone as v { v == a }", Ok(true)),
        ("any c.l as v, v { v == a }", Err(Shape)),
        ("any c.l as v { v == 1}", Err(Syntax)),
        ("c.t == false or any c.l as v { v == a }", Ok(true)),
        ("c.t == true and any c.l as v { v == a }", Err(Syntax)),
        ("", Err(Syntax)),
    ] {
        assert_eq!(verdict(text, Later, &data), expected, "{text}");
    }
}

#[test]
fn a_newer_go_changes_group_names_and_surrogates() {
    for (text, old) in [(r#"value.s matches "(?<n>a)""#, false), (r#"value.s == "\ud800""#, true)] {
        assert_eq!(Selector::parse_for(text, Consul, Go::V1_15).is_ok(), old, "{text}");
        assert_eq!(Selector::parse_for(text, Consul, Go::Current).is_ok(), !old, "{text}");
    }
}

#[test]
fn a_trace_points_at_the_deciding_tests() {
    let text = "value.a == x and (value.a == y or not value.b != z) and value.a == unreached";
    let trace = Selector::parse(text, Consul).unwrap().trace(&json!({ "value": { "a": "x" } })).unwrap();
    let deciding: Vec<_> = trace.deciding().iter().map(|t| (&text[t.span.clone()], t.holds, t.seen.clone())).collect();
    let seen = Some(Seen::Value(json!("x").into()));
    assert_eq!(deciding, [("value.a == y", false, seen), ("value.b != z", true, Some(Seen::Absent))]);
    assert_eq!((trace.holds, trace.children.len()), (false, 2));
}

#[test]
fn reliance_on_absence_needs_every_way_to_match_to_pass_through_it() {
    for (text, expected) in [
        ("value.b != x", true),
        ("not value.b == x", true),
        ("value.b != x or value.a == x", false),
        ("b not in value", false),
        ("value.b == x", false),
    ] {
        let selector = Selector::parse(text, Consul).unwrap();
        assert_eq!(selector.relies_on_absence(&json!({ "value": { "a": "x" } })), expected, "{text}");
    }
}

#[test]
fn errors_say_where_and_what() {
    for (text, expected) in [
        ("value.a = 1", "at byte 8: expected `==`, `!=`, `in`, `contains`, `matches` or `is empty`, found '='"),
        ("(a in value", "at byte 11: expected `and` or `or` between spaces, or `)`, found the end"),
        ("a in value or Value.a == b", "at byte 14: `Value.a` does not start with `value` or `list`"),
    ] {
        assert_eq!(Selector::parse(text, Consul).unwrap_err().to_string(), expected);
    }
}

#[test]
fn a_claim_pointer_takes_go_integers_but_no_empty_index() {
    let data = json!({ "l": ["a", "b"] });
    assert_eq!(follow_pointer(&data, "/l/+01"), Some(&json!("b")));
    assert_eq!(follow_pointer(&data, "/l/"), None);
}
