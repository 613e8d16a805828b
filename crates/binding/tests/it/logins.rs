use serde_json::{Value, json};
use understudy_binding::{
    Acl, BindVars, BindingRule, Explanation, NamespaceRule, Outcome, Policy, Presented, Refusal, Release, Role, explain,
};

use crate::rule;

fn acl(rules: Vec<BindingRule>) -> Acl {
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

fn login(acl: &Acl, claims: Value) -> Explanation {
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
    acl.roles[0].namespace = "team".into();
    let explanation = login(&acl, task);
    assert_eq!(explanation.outcome.to_string(), "granted role Tasks-Prod; in namespace team");
    assert!(explanation.predicted.contains("NamespaceRules"));
}
