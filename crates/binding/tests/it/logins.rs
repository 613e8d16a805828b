use serde_json::{Value, json};
use understudy_binding::{
    Acl, BindVars, BindingRule, Explanation, Model, NamespaceRule, Outcome, Policy, Presented, Refusal, Release, Role,
    Verdict, explain,
};

use crate::rule;

pub(crate) fn acl(rules: Vec<BindingRule>) -> Acl {
    let mappings = json!({ "nomad_service": "service", "nomad_namespace": "ns", "consul_namespace": "consul" });
    let roles = vec![Role { name: "Tasks-Prod".into(), ..Role::default() }];
    Acl { roles, ..crate::acl(json!({ "ClaimMappings": mappings }), rules) }
}

fn standard() -> Acl {
    acl(vec![
        rule(r#""service" in value"#, "service", "${value.service}"),
        rule(r#""service" not in value"#, "role", "tasks-${value.ns}"),
    ])
}

pub(crate) fn login(acl: &Acl, claims: Value) -> Explanation {
    explain(acl, "M", &Presented::Claims(&claims), Release::V1_8)
}

#[test]
fn the_standard_rules_split_services_from_tasks() {
    for (claims, expected) in [
        (json!({ "nomad_service": "Wİ\u{212a}i" }), "granted service identity wiki"),
        (json!({ "nomad_service": 1.9 }), "granted service identity 1"),
        (json!({ "nomad_service": null, "nomad_namespace": "PROD" }), "granted role Tasks-Prod"),
    ] {
        assert_eq!(login(&standard(), claims).outcome.to_string(), expected);
    }
}

#[test]
fn refusals_have_their_kinds() {
    let mut acl = standard();
    assert_eq!(login(&acl, json!({ "nomad_namespace": "dev" })).outcome.refusal(), Some(Refusal::NoBinding));
    acl.rules.insert(0, rule("", "node", "n"));
    assert_eq!(login(&acl, json!({ "nomad_service": "" })).outcome.refusal(), Some(Refusal::InvalidBindName));
    assert_eq!(login(&acl, json!({ "nomad_service": "web_" })).outcome.refusal(), Some(Refusal::InvalidBindName));
    assert_eq!(login(&acl, json!({ "nomad_service": [] })).outcome.refusal(), Some(Refusal::BadClaim));
    assert_eq!(login(&acl, json!({ "aud": "x" })).outcome.refusal(), Some(Refusal::WrongAudience));
    assert_eq!(login(&Acl::default(), json!({})).outcome.refusal(), Some(Refusal::UnknownMethod));
}

#[test]
fn a_rule_beyond_the_model_leaves_the_outcome_open() {
    let acl = acl(vec![rule("", "service", "a"), rule("", "service", "${1+2}")]);
    assert!(matches!(login(&acl, json!({})).outcome, Outcome::Unknown(_)));
}

#[test]
fn a_rule_that_consul_would_not_store_plays_no_part() {
    let mut acl = acl(vec![rule("", "node", "n"), rule("(", "service", "s")]);
    let judge = |acl: &Acl| Model::new(acl, "m", Release::V1_8).unwrap().judge(&json!({}));
    assert_eq!(judge(&acl).outcome.grant().map(ToString::to_string).as_deref(), Some("node identity n"));
    acl.rules.push(rule("", "service", "${1+2}"));
    assert_eq!(judge(&acl).verdicts, [Verdict::Match, Verdict::Rejected, Verdict::Unsupported]);
}

#[test]
fn a_method_that_consul_would_not_store_leaves_the_outcome_open() {
    for (config, reason) in [
        (json!({ "ClaimMappings": { "a": "x", "b": "x" } }), r#"two claims are mapped to "x", which Consul refuses"#),
        (json!({ "ClockSkewLeeway": "5s" }), "ClockSkewLeeway must be a number of nanoseconds"),
        (json!({ "jwks_url": "u" }), "the setting `jwks_url`; its names have no underscores"),
    ] {
        let outcome = login(&crate::acl(config, Vec::new()), json!({})).outcome;
        assert!(matches!(&outcome, Outcome::Unknown(text) if text.ends_with(reason)), "{outcome}");
    }
}

#[test]
fn claims_that_are_no_object_leave_the_outcome_open() {
    assert!(matches!(login(&standard(), json!([])).outcome, Outcome::Unknown(_)));
}

#[test]
fn numbers_pass_through_a_float_and_are_cut_towards_zero() {
    for (number, expected) in [
        (json!(-1.9), "-1"),
        (json!((1_u64 << 53) + 1), "9007199254740992"),
        (json!(1_u64 << 63), "-9223372036854775808"),
        (json!(1e30), "-9223372036854775808"),
    ] {
        assert_eq!(login(&standard(), json!({ "nomad_namespace": number })).mapped["value"]["ns"], expected);
    }
}

#[test]
fn policies_are_granted_as_a_prediction() {
    let bind_vars = Some(BindVars { name: "${value.service}".into() });
    let templated = BindingRule { bind_vars, ..rule("", "templated-policy", "builtin/service") };
    let mut acl = acl(vec![templated, rule("", "policy", "kv"), rule("", "policy", "missing")]);
    acl.policies.push(Policy { name: "KV".into(), ..Policy::default() });
    let explanation = login(&acl, json!({ "nomad_service": "web" }));
    assert_eq!(explanation.outcome.to_string(), "granted policy KV; templated policy builtin/service web");
    assert_eq!(json!(explanation)["predicted"], json!(["policy", "templated-policy"]));
}

#[test]
fn the_first_matching_namespace_rule_decides_where_roles_are_looked_up() {
    let mut acl = standard();
    acl.methods[0].namespace_rules = ["${value.consul}", "second"]
        .map(|name| NamespaceRule { selector: "consul in value".into(), bind_namespace: name.into() })
        .into();
    let task = json!({ "nomad_namespace": "prod", "consul_namespace": "team" });
    assert_eq!(login(&acl, task.clone()).outcome.refusal(), Some(Refusal::NoBinding));
    for invalid in ["a.b", "a-"] {
        let outcome = login(&acl, json!({ "consul_namespace": invalid })).outcome;
        assert_eq!(outcome.refusal(), Some(Refusal::InvalidBindName), "{invalid}");
    }
    acl.roles[0].namespace = "team".into();
    let explanation = login(&acl, task);
    assert_eq!(explanation.outcome.to_string(), "granted role Tasks-Prod; in namespace team");
    assert_eq!(Vec::from_iter(explanation.namespace_rules.iter().map(|rule| rule.name.as_deref())), [Some("team")]);
    assert!(explanation.predicted.contains("NamespaceRules"));
}
