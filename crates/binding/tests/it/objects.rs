use serde_json::json;
use understudy_binding::{AuthMethod, BindingRule, Role};

#[test]
fn an_api_body_loses_its_bookkeeping_and_gains_the_usual_spelling() {
    let body = json!({ "ID": "1", "name": "r", "Hash": "x", "policies": [{ "ID": "2", "NAME": "p" }], "NodeIdentities": null });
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
