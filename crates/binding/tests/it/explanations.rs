use serde_json::json;

use crate::{
    logins::{acl, login},
    rule,
};

#[test]
fn an_explanation_reads_as_text() {
    let acl = acl(vec![
        rule("value.ns == prod", "service", "web"),
        rule(r#"value.servce matches "^db$""#, "role", "db-${value.ns}"),
    ]);
    let expected = r#"login to "m": refused (no-binding): the rules that match name only roles or policies that do not exist: db-dev
  remedy: create one of them, or correct the bind name
  signature not-checked: no JWT was given
  issuer not-checked: no `iss` was given
  times not-checked: no JWT was given
  audience not-checked: no `aud` was given
  rule 1 (service web): no-match
    selector: value.ns == prod
    false: value.ns == prod (saw "dev")
  rule 2 (role db-${value.ns}): match, computes "db-dev"
    selector: value.servce matches "^db$"
    true: value.servce matches "^db$" (the name is absent)
    note: it matches only because a claim is absent; to require one, add `"NAME" in value and`
    note: "servce" is absent from every login; map a claim to it in ClaimMappings
    note: there is no role "db-dev", so it is skipped; create it"#;
    assert_eq!(login(&acl, json!({ "nomad_namespace": "dev" })).to_string(), expected);
}

#[test]
fn advice_is_given_only_where_something_is_amiss() {
    let config = json!({ "ClaimMappings": { "a": "a", "b": "b" }, "ListClaimMappings": { "l": "l" } });
    let unmapped = |name, setting| format!("{name:?} is absent from every login; map a claim to it in {setting}");
    let lowered = r#""Web" is lower-cased, so the token can register only "web"; name the service in lower case"#;
    let absent = "`value.b` is absent and adds nothing to the name; require it in the selector";
    for (selector, bind_type, name, claim, expected) in [
        ("a in value and l not in list", "service", "${value.a}", "web", None),
        ("", "node", "${value.a}", "Web", None),
        ("", "service", "${value.a}", "Web", Some(lowered.to_owned())),
        ("", "service", "s${value.b}", "web", Some(absent.to_owned())),
        ("l in value", "service", "s", "web", Some(unmapped("l", "ClaimMappings"))),
        ("x in list.a", "service", "s", "web", Some(unmapped("a", "ListClaimMappings"))),
    ] {
        let acl = crate::acl(config.clone(), vec![rule(selector, bind_type, name)]);
        assert_eq!(login(&acl, json!({ "a": claim })).rules[0].advice, Vec::from_iter(expected), "{selector} {name}");
    }
}

#[test]
fn a_rule_that_would_not_be_stored_says_what_a_name_must_be() {
    let explanation = login(&acl(vec![rule("", "role", "a.b")]), json!({}));
    let expected = r#"invalid bind name: "a.b" does not give 1 to 256 of A-Z, a-z, 0-9, `_` and `-`"#;
    assert_eq!(explanation.rules[0].advice, [expected]);
}

#[test]
fn having_no_rule_is_told_from_matching_none() {
    for (acl, reason) in [
        (acl(Vec::new()), "the auth method has no binding rule"),
        (acl(vec![rule("ns in value", "service", "s")]), "no binding rule matches"),
    ] {
        assert_eq!(login(&acl, json!({})).outcome.to_string(), format!("refused (no-binding): {reason}"));
    }
}

#[test]
fn a_claim_cannot_break_or_flood_a_line() {
    let text =
        login(&acl(vec![rule("value.ns == `\n\x1b`", "service", "s")]), json!({ "nomad_namespace": "x".repeat(999) }));
    let text = text.to_string();
    let last = text.lines().last().unwrap().trim_start();
    assert!(last.starts_with("false: value.ns == `  ` (saw \"xxx") && last.ends_with("x..."), "{text}");
    assert_eq!(last.len(), 303);
}

#[test]
fn only_the_first_eight_deciding_tests_are_shown() {
    for (tests, last) in [(8, "false: ns in value (saw [])"), (11, "and 3 more tests")] {
        let acl = acl(vec![rule(&vec!["ns in value"; tests].join(" or "), "service", "s")]);
        let text = login(&acl, json!({})).to_string();
        assert_eq!((text.matches("false: ").count(), text.lines().last().unwrap().trim_start()), (8, last));
    }
}
