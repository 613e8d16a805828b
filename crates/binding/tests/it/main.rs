mod explanations;
mod jwt;
mod logins;
mod objects;
mod recorded;
mod rules;
mod signatures;

use serde_json::{Value, json};
use understudy_binding::{Acl, AuthMethod, BindingRule};

fn rule(selector: &str, bind_type: &str, bind_name: &str) -> BindingRule {
    let body = json!({ "AuthMethod": "m", "Selector": selector, "BindType": bind_type, "BindName": bind_name });
    BindingRule::from_api(&body).unwrap()
}

fn method(config: Value) -> AuthMethod {
    AuthMethod::from_api(&json!({ "Name": "m", "Config": config })).unwrap()
}

fn acl(config: Value, rules: Vec<BindingRule>) -> Acl {
    Acl { methods: vec![method(config)], rules, ..Acl::default() }
}
