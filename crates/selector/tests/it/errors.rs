use serde_json::json;
use understudy_selector::{
    Dialect::{Consul, Later},
    MAX_DEPTH, Selector,
};

#[test]
fn errors_say_where_and_what() {
    for (text, expected) in [
        ("value.a = 1", "at byte 8: expected `==`, `!=`, `in`, `contains`, `matches` or `is empty`, found '='"),
        ("(a in value", "at byte 11: expected `and` or `or` between spaces, or `)`, found the end"),
        ("a in value or Value.a == b", "at byte 14: `Value.a` does not start with `value` or `list`"),
        (
            "value.a.b == c",
            "at byte 0: `value.a.b` has too many parts; map the nested claim to a name with a JSON pointer",
        ),
        ("list.a == b", "at byte 0: `list.a` is a collection, so only `in`, `contains` and `is empty` apply"),
        ("value matches b", "at byte 0: `value` is a collection, so only `in`, `contains` and `is empty` apply"),
        (&"(".repeat(MAX_DEPTH + 1), "at byte 64: nested deeper than the limit of 64"),
    ] {
        assert_eq!(Selector::parse(text, Consul).unwrap_err().to_string(), expected);
    }
}

#[test]
fn a_common_slip_gets_a_hint() {
    for (text, hint) in [
        ("value.a == 'b'", "; strings take straight double quotes or backticks"),
        ("value.a == “b”", "; strings take straight double quotes or backticks"),
        ("value.a == my-app", "; put text with punctuation in quotes"),
        ("value.a == ${value.b}", "; put text with punctuation in quotes"),
    ] {
        let error = Selector::parse(text, Consul).unwrap_err();
        assert!(error.message.ends_with(hint), "{error}");
    }
}

#[test]
fn a_test_that_does_not_apply_names_the_type_that_it_met() {
    let data = json!({ "l": [], "n": 1 });
    for (text, expected) in [
        ("l == a", r#"`l` is a list, to which `l == "a"` cannot be applied"#),
        ("any n as v { v == a }", "`n` is a number, not a list or an object"),
    ] {
        assert_eq!(Selector::parse(text, Later).unwrap().evaluate(&data).unwrap_err().message, expected);
    }
}

#[test]
fn a_rejection_anywhere_outweighs_a_pattern_beyond_the_model() {
    for (text, is_rejection) in [
        ("value.a matches `(`", true),
        ("value.a matches `[Aa]b|A`", false),
        ("value.a matches `[Aa]b|A` or value.a matches `(`", true),
        ("value.a matches `[Aa]b|A` or list.a == b", true),
    ] {
        assert_eq!(Selector::parse(text, Consul).unwrap_err().is_rejection(), is_rejection, "{text}");
    }
}
