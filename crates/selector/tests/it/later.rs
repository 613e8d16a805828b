use serde_json::json;
use understudy_selector::{
    Dialect::Later,
    ErrorKind::{Shape, Syntax},
};

use crate::verdict;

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
fn quantifiers_visit_each_position_under_the_names_given() {
    let data = json!({ "l": ["a", "b"], "m": { "k": "a" } });
    for (text, expected) in [
        ("all l as v { v == a }", Ok(false)),
        ("any l as v { v == c }", Ok(false)),
        ("any l as i, _ { i == 1 }", Ok(true)),
        ("any l as i, _ { i == 2 }", Ok(false)),
        ("any m as _, v { v == a }", Ok(true)),
        ("any m as _, _ { m.k == a }", Err(Syntax)),
        ("any m as k, v { k.deeper == k }", Err(Shape)),
    ] {
        assert_eq!(verdict(text, Later, &data), expected, "{text}");
    }
}

#[test]
fn quoted_text_is_a_pointer_only_if_each_segment_could_be_a_name() {
    for (text, value, expected) in [
        (r#"s == "/é-1""#, "é-1", Ok(true)),
        (r#"s == "/a b""#, "/a b", Ok(true)),
        (r#"s == "/a//b""#, "/a//b", Ok(true)),
        (r#"s == "/×""#, "/×", Ok(true)),
        (r#""" == a"#, "a", Err(Shape)),
        (r#""s" == a"#, "a", Err(Syntax)),
    ] {
        assert_eq!(verdict(text, Later, &json!({ "s": value })), expected, "{text}");
    }
}
