//! The expected values are those of Go's `strconv`.

use serde_json::json;
use understudy_selector::{
    Dialect::{Consul, Later},
    ErrorKind::{Shape, Syntax},
    Go, Selector, follow_pointer,
};

use crate::verdict;

#[test]
fn strings_take_gos_escapes() {
    for (literal, value, expected) in [
        (r"\a\b\f\n\r\t\v\\", "\x07\x08\x0c\n\r\t\x0b\\", Ok(true)),
        (r"\u00e9\U0001F600", "é\u{1f600}", Ok(true)),
        (r"\1010\303\xa9", "A0é", Ok(true)),
        (r"\400", "", Err(Syntax)),
        (r"\10", "", Err(Syntax)),
        (r"\U00110000", "", Err(Syntax)),
    ] {
        let data = json!({ "value": { "s": value } });
        assert_eq!(verdict(&format!(r#"value.s == "{literal}""#), Consul, &data), expected, "{literal}");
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
fn a_literal_compared_with_a_boolean_or_a_number_is_converted() {
    for (value, literals, expected) in [
        (json!(true), "1 t T true TRUE True", Ok(true)),
        (json!(true), "0 f F false FALSE False", Ok(false)),
        (json!(true), "yes tRUE 2", Err(Shape)),
        (json!(10), "+10 010 1e1 1_0.0 0x1.4p3 0X.A0P+4 0x_14p-1", Ok(true)),
        (json!(-10), "-10 -0xap0", Ok(true)),
        (json!(10), "-10 NaN Inf -Infinity", Ok(false)),
        (json!(10), "++10 --10 +NaN 1e999 0xa 10_ _10 1__0 1_.0", Err(Shape)),
    ] {
        for literal in literals.split(' ') {
            assert_eq!(verdict(&format!("v == `{literal}`"), Later, &json!({ "v": value })), expected, "{literal}");
        }
    }
}

#[test]
fn a_claim_pointer_takes_go_integers_but_no_empty_index() {
    let data = json!({ "l": Vec::from_iter(0..20) });
    for (indexes, expected) in [("10 +10 1_0 0xA 0o12 012 0b1010", Some(10)), ("20 -1 08 0x 0x+1 1_ _1", None)] {
        for index in indexes.split(' ') {
            let found = follow_pointer(&data, &format!("/l/{index}"));
            assert_eq!(found.and_then(|item| item.as_u64()), expected, "{index}");
        }
    }
    assert_eq!(follow_pointer(&data, "/l/"), None);
}
