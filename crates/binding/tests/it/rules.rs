use serde_json::json;
use understudy_binding::{BindVars, BindingRule, Hazard, Release, check_rule, hazard};

use crate::{method, rule};

#[test]
fn rules_are_accepted_or_refused_as_consul_does_when_they_are_written() {
    let method = method(json!({ "ClaimMappings": { "a": "a-b" }, "ListClaimMappings": { "l": "l" } }));
    let check = |bind_type, name: &str, release| {
        check_rule(&method, &rule("", bind_type, name), release).map_err(|error| error.is_rejection())
    };
    for name in ["web", "${ value.a-b }", r#"${"x${(value.a-b)}"}"#, "${7}", "${value.a-b}$", &"a".repeat(256)] {
        assert_eq!(check("service", name, Release::V1_8), Ok(()), "{name}");
    }
    for name in
        ["", "Web", "a_", "${value.l}", "${list.l}", "${value.a-b", "$${value.a-b}", "${f(1)}", &"a".repeat(257)]
    {
        assert_eq!(check("service", name, Release::V1_8), Err(true), "{name}");
    }
    assert_eq!(check("service", "${1+2}", Release::V1_8), Err(false));
    assert_eq!(check("role", "Web_", Release::V1_8), Ok(()));
    assert_eq!(check("policy", "p", Release::V1_8), Err(true));
    assert_eq!(check("policy", "p", Release::Current), Ok(()));
    assert_eq!(check("templated-policy", "builtin/service", Release::Current), Err(true));
}

#[test]
fn a_bind_name_that_is_not_valid_is_told_from_one_beyond_the_model() {
    let method = method(json!({ "ClaimMappings": { "a": "a", "b": "b.*" } }));
    let nested = |open: &str, close: &str, depth| ["${", &open.repeat(depth), "7", &close.repeat(depth), "}"].concat();
    for (name, expected) in [
        ("${value.b.*}", Ok(())),
        (&nested("(", ")", 31), Ok(())),
        (&nested("(", ")", 32), Err(false)),
        (&nested("\"${", "}\"", 32), Err(false)),
        ("${value.a*2}", Err(false)),
        ("${-1}", Err(false)),
        ("${07}", Err(false)),
        ("${1.5}", Err(false)),
        ("${word}", Err(true)),
        (r#"${"a}"#, Err(true)),
        (r#"a"b"#, Err(true)),
        ("a$", Err(true)),
    ] {
        let checked = check_rule(&method, &rule("", "service", name), Release::V1_8);
        assert_eq!(checked.map_err(|error| error.is_rejection()), expected, "{name}");
    }
}

#[test]
fn a_selector_is_checked_as_the_release_reads_it() {
    for (pattern, release, expected) in [
        ("(?<n>web)", Release::V1_8, Err(true)),
        ("(?<n>web)", Release::Current, Ok(())),
        ("[Aa]b|A", Release::V1_8, Err(false)),
    ] {
        let rule = rule(&format!("value.s matches `{pattern}`"), "service", "s");
        let checked = check_rule(&method(json!({})), &rule, release);
        assert_eq!(checked.map_err(|error| error.is_rejection()), expected, "{pattern}");
    }
}

#[test]
fn only_the_templates_that_take_a_name_need_bind_vars() {
    for (bind_type, name, variable, expected) in [
        ("templated-policy", "builtin/dns", None, Ok(())),
        ("templated-policy", "builtin/node", Some("n"), Ok(())),
        ("templated-policy", "builtin/newer", Some("n"), Err(false)),
        ("templated-policy", "mine", Some("n"), Err(true)),
        ("service", "s", Some("n"), Err(true)),
    ] {
        let bind_vars = variable.map(|name| BindVars { name: name.into() });
        let rule = BindingRule { bind_vars, ..rule("", bind_type, name) };
        let checked = check_rule(&method(json!({})), &rule, Release::Current);
        assert_eq!(checked.map_err(|error| error.is_rejection()), expected, "{name}");
    }
}

#[test]
fn arithmetic_is_a_hazard_wherever_it_hides() {
    for name in ["a${1/0}", "${value.a % 0}", r#"${"${1/0}"}"#, "${f(1/0)}", "${x}${1/0}", "${1+2}"] {
        assert_eq!(hazard(&rule("", "service", name)), Some(Hazard::Arithmetic), "{name}");
    }
    assert_eq!(hazard(&rule("", "service", "${value.a-b}/${ value.c }")), None);
}

#[test]
fn deep_parentheses_are_a_hazard_and_sooner_when_unclosed() {
    let is_slow = |selector: String| hazard(&rule(&selector, "service", "s")) == Some(Hazard::SlowParse);
    let nested = |open, close| "(".repeat(open) + "a in value" + &")".repeat(close);
    assert_eq!(
        [(7, 7), (8, 8), (4, 0), (5, 0), (500, 500)].map(|(a, b)| is_slow(nested(a, b))),
        [false, true, false, true, true]
    );
    assert!(!is_slow("value.a == `((((((((((`".to_owned()));
    assert!(is_slow(format!("value.a == `b` or {}", nested(8, 8))));
    assert!(!is_slow("(a in value) or ".repeat(20) + "a in value"));
    assert!(!is_slow("value.a == b or ".repeat(10_000) + "a in value"));
}
