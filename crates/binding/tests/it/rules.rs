use serde_json::json;
use understudy_binding::{Hazard, Release, check_rule, hazard};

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
    assert!(!is_slow("value.a == b or ".repeat(10_000) + "a in value"));
}
