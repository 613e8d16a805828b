//! Turns a body into an object, or says which part of it is not known.

use std::collections::HashMap;

use serde_json::{Value, json};
use understudy_binding::{AuthMethod, BindingRule, Policy, Role};
use understudy_scenario::action::CreateToken;

use super::{Draft, Kind, stock};
use crate::{
    Object, Subject, Token, json,
    reader::Reader,
    unknown,
    values::{self, items, text},
};

/// Settings that a rehearsal replaces, so that nothing depends on their values.
const KEY_SOURCE: [&str; 6] =
    ["JWKSURL", "JWKSCACert", "OIDCDiscoveryURL", "OIDCDiscoveryCACert", "JWTValidationPubKeys", "BoundIssuer"];

/// `names` gives the name of each policy and role by its ids.
pub(super) fn convert(
    reader: &mut Reader,
    draft: &Draft,
    names: &HashMap<String, String>,
    index: usize,
) -> Option<Object> {
    let thing = match draft.name() {
        name if name.is_empty() || name.contains('⟦') || draft.kind == Kind::Token => {
            format!("this {}", draft.kind.word())
        }
        name => format!("{} `{name}`", draft.kind.word()),
    };
    let mut body = draft.body.clone();
    let mut take = |key: &str| body.as_object_mut().and_then(|members| members.remove(key)).unwrap_or_default();
    let (description, secret, mut config) = (text(&take("description")), text(&take("secretid")), take("config"));
    // The rehearsal has one datacenter, which stands for whichever the files name.
    for key in ["id", "accessorid", "displayname", "datacenters", "tokennameformat"] {
        take(key);
    }
    let mut gaps = Vec::new();
    if matches!(draft.kind, Kind::Role | Kind::Token) {
        gaps = resolve_grants(&mut body, names);
    }
    if draft.kind == Kind::Token {
        let name = if draft.is_anonymous() { "anonymous".to_owned() } else { format!("token-{index}") };
        let token = token(&body, name, format!("{} {description}", draft.name()));
        // Any other token decides nothing.
        if let Some(what) = gaps.first() {
            if draft.is_anonymous() || token.label.to_lowercase().contains("nomad") {
                reader.depends(&draft.at, Subject::Acl, &thing, what);
            }
            return None;
        }
        reader.drafts.token_names.push((secret, token.grants.name.clone()));
        return Some(Object::Token(token));
    }
    if draft.kind == Kind::Method && matches!(body["type"].as_str(), Some("oidc" | "kubernetes" | "aws-iam")) {
        // Its settings hold secrets, and no workload identity can use it.
        config = Value::Null;
    } else if let Some(written) = config.as_str().filter(|_| unknown::whole(&config).is_none()) {
        config = unknown::parse_json(written)
            .inspect_err(|error| {
                let fault =
                    if json::is_limit(error) { "too large" } else { "not valid JSON, so Consul would refuse them" };
                reader.unread(&draft.at, Subject::Acl, format!("the settings of {thing} are {fault}: {error}"));
            })
            .ok()?;
    }
    let deciding = values::members(&config)
        .into_iter()
        .filter(|(key, _)| !KEY_SOURCE.iter().any(|it| it.eq_ignore_ascii_case(key)));
    let deciding = json!([body, deciding.collect::<Value>(), config.as_str()]);
    for what in gaps.iter().map(String::as_str).chain(unknown::first(&deciding)) {
        reader.depends(&draft.at, Subject::Acl, &thing, what);
    }
    if unknown::first(&deciding).is_some() {
        return None;
    }
    let object = match draft.kind {
        Kind::Policy => Policy::from_api(&body).map(Object::Policy),
        Kind::Rule => BindingRule::from_api(&body).map(|rule| Object::Rule(BindingRule { description, ..rule })),
        Kind::Method => {
            AuthMethod::from_api(&body).map(|it| Object::Method(AuthMethod { config: values::members(&config), ..it }))
        }
        Kind::Role | Kind::Token => Role::from_api(&body).map(Object::Role),
    };
    object.inspect_err(|error| reader.unread(&draft.at, Subject::Acl, format!("this is {error}"))).ok()
}

/// Gives each link its name and writes templated policies out. The result is what could not be resolved.
fn resolve_grants(body: &mut Value, names: &HashMap<String, String>) -> Vec<String> {
    let mut gaps = Vec::new();
    let (mut services, mut nodes) =
        (items(&body["serviceidentities"]).to_vec(), items(&body["nodeidentities"]).to_vec());
    let mut policies = items(&body["policies"]).to_vec();
    for templated in items(&body["templatedpolicies"]) {
        let name = items(&templated["templatevariables"]).first().map_or(&Value::Null, |it| &it["name"]);
        match text(&templated["templatename"]).as_str() {
            "builtin/service" => services.push(name.clone()),
            "builtin/node" => nodes.push(name.clone()),
            template if stock::is_built_in(template) => policies.push(template.into()),
            template => gaps.push(format!("the templated policy {template}")),
        }
    }
    for (key, links) in [("policies", policies), ("roles", items(&body["roles"]).to_vec())] {
        let mut resolved = Vec::new();
        for link in &links {
            let given = text(link.get("name").or(link.get("id")).unwrap_or(link));
            let name = names.get(&given).cloned().unwrap_or_else(|| stock::link_name(&given));
            let is_id = regex!("^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$").is_match(&name);
            match unknown::within(&name).or(is_id.then_some("an id of an object outside these files")) {
                Some(what) => gaps.push(what.to_owned()),
                None if resolved.contains(&json!({ "name": name })) => {}
                None => resolved.push(json!({ "name": name })),
            }
        }
        body[key] = if resolved.is_empty() { Value::Null } else { resolved.into() };
    }
    let named = |identity: &Value, key| identity.get(key).unwrap_or(identity).clone();
    body["serviceidentities"] = services.iter().map(|it| json!({ "servicename": named(it, "servicename") })).collect();
    body["nodeidentities"] =
        nodes.iter().map(|it| json!({ "nodename": named(it, "nodename"), "datacenter": "dc1" })).collect();
    body["templatedpolicies"] = Value::Null;
    gaps
}

fn token(body: &Value, name: String, label: String) -> Token {
    let list = |key: &str, field: &str| {
        let names = items(&body[key]).iter().map(|item| text(&item[field]));
        names.filter(|name| unknown::within(name).is_none()).collect()
    };
    let grants = CreateToken {
        name,
        policies: list("policies", "name"),
        roles: list("roles", "name"),
        service_identities: list("serviceidentities", "servicename"),
        node_identities: list("nodeidentities", "nodename"),
        ..CreateToken::default()
    };
    Token { grants, label: label.trim().to_owned() }
}

/// Whether two definitions of one object grant the same.
pub(super) fn agree(a: &Object, b: &Object) -> bool {
    let deciding = |method: &AuthMethod| {
        let mut method = method.clone();
        KEY_SOURCE.iter().for_each(|key| _ = method.remove_setting(key));
        method
    };
    match (a, b) {
        (Object::Method(a), Object::Method(b)) => deciding(a) == deciding(b),
        (Object::Policy(a), Object::Policy(b)) => a.rules.split_whitespace().eq(b.rules.split_whitespace()),
        (Object::Role(a), Object::Role(b)) => a == b,
        _ => true,
    }
}
