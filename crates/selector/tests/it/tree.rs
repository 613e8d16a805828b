use understudy_selector::{Dialect::Later, Selector};

#[test]
fn a_selector_prints_with_no_needless_parentheses_or_escapes() {
    for (text, expected) in [
        ("((a is nil) or ((b is nil) and (not (c is nil))))", "a is nil or b is nil and not c is nil"),
        ("not ( (a is nil or b is nil) and c is nil )", "not ((a is nil or b is nil) and c is nil)"),
        ("a[`b`]==web", r#"a.b == "web""#),
        (r#"a matches "\\d""#, r"a matches `\d`"),
        (r#"a == "\x2fsrv""#, "a == `/srv`"),
        (r#"a == "\x22`""#, r#"a == "\x22`""#),
        (r#"a == "\x1b\u00e9""#, r#"a == "\u001bé""#),
    ] {
        assert_eq!(Selector::parse(text, Later).unwrap().to_string(), expected);
    }
}

#[test]
fn tests_are_listed_from_left_to_right_at_any_depth() {
    let selector = Selector::parse("a is nil and not (b is nil or any l as c { c is nil })", Later).unwrap();
    assert_eq!(Vec::from_iter(selector.expr().tests().iter().map(|test| test.path.to_string())), ["a", "b", "c"]);
}
