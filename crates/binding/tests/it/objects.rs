use serde_json::json;
use understudy_binding::{AuthMethod, BindingRule, Policy, Role};

#[test]
fn an_api_body_loses_its_bookkeeping_and_gains_the_usual_spelling() {
    let body = json!({ "ID": "1", "name": "r", "Hash": "x", "Partition": "default", "policies": [{ "ID": "2", "NAME": "p" }], "NodeIdentities": null });
    assert_eq!(json!(Role::from_api(&body).unwrap()), json!({ "Name": "r", "Policies": [{ "Name": "p" }] }));
}

#[test]
fn config_is_kept_raw_and_looked_up_in_any_case() {
    let config = json!({ "jwksurl": "u", "ClaimMappings": { "id": "name" } });
    let mut method = AuthMethod::from_api(&json!({ "Name": "m", "Namespace": "default", "Config": config })).unwrap();
    assert_eq!(json!(method), json!({ "Name": "m", "Type": "jwt", "Config": config }));
    assert_eq!(method.remove_setting("JWKSURL"), Some(json!("u")));
    assert_eq!(method.setting("jwksurl"), None);
}

#[test]
fn a_misspelt_selector_field_is_refused_rather_than_matching_everyone() {
    let error = BindingRule::from_api(&json!({ "Selecter": "a in value" })).unwrap_err().to_string();
    assert!(error.starts_with("not a Consul binding rule: unknown field `Selecter`"), "{error}");
}

#[test]
fn a_lifetime_in_nanoseconds_becomes_a_duration() {
    let method = AuthMethod::from_api(&json!({ "Name": "m", "MaxTokenTTL": 60_000_000_000_u64 })).unwrap();
    assert_eq!(method.max_token_ttl, "60000000000ns");
}

#[test]
fn an_object_can_be_pasted_as_consul_printed_it() {
    let policy = Policy { name: "p".into(), ..Policy::default() };
    let body = json!({ "ID": "1", "Name": "p", "CreateIndex": 7 });
    assert_eq!(Policy::from_api(&body).unwrap(), policy);
    assert_eq!(serde_json::from_value::<Policy>(body).unwrap(), policy);
    let error = serde_json::from_value::<Policy>(json!("p")).unwrap_err().to_string();
    assert!(error.ends_with("expected a map with Consul's field names"), "{error}");
}

#[test]
fn the_first_text_of_a_setting_is_found_in_a_list_or_alone() {
    for (setting, expected) in
        [(json!(["a", "b"]), Some("a")), (json!("a"), Some("a")), (json!(""), None), (json!([]), None)]
    {
        assert_eq!(crate::method(json!({ "BoundAudiences": setting })).first_text("BoundAudiences"), expected);
    }
}
