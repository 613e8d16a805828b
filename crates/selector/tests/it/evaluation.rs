use serde_json::json;
use understudy_selector::{
    Dialect::{Consul, Later},
    ErrorKind::{Shape, Syntax},
    Seen, Selector,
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
        ("not value.a == y and value.b != x", true),
        ("value.b != x or value.a == x", false),
        ("b not in value", false),
        ("value.b == x", false),
    ] {
        let selector = Selector::parse(text, Consul).unwrap();
        assert_eq!(selector.relies_on_absence(&json!({ "value": { "a": "x" } })), expected, "{text}");
    }
}

#[test]
fn emptiness_is_asked_of_a_whole_map_or_of_one_list() {
    let data = json!({ "value": {}, "list": { "none": [], "some": ["a"] } });
    for (path, expected) in [("value", true), ("list", false), ("list.none", true), ("list.some", false)] {
        assert_eq!(verdict(&format!("{path} is empty"), Consul, &data), Ok(expected), "{path}");
    }
}
