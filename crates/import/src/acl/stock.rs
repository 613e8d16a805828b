//! Objects that no file spells out: those of `nomad setup consul`, of the `nomad-setup/consul` Terraform module, and
//! the policies that a current Consul has built in.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use understudy_binding::Policy;
use understudy_scenario::{Located, Position};

use super::{Kind, Origin, id_of};
use crate::{
    Object,
    reader::Reader,
    values::{items, text},
};

pub(crate) const METHOD: &str = "nomad-workloads";

/// Consul 1.8.7 has none of these, so each becomes an ordinary policy with the rights that Consul documents.
const BUILT_IN: [(&str, &str); 4] = [
    ("builtin/nomad-client", "agent:read node:read service:write key:read"),
    ("builtin/nomad-server", "agent:read node:read service:write"),
    ("builtin/dns", "node:read service:read query:read"),
    ("builtin/global-read-only", "agent:read node:read service:read key:read"),
];

fn rules(rights: &str) -> String {
    let rights = rights.split(' ').filter_map(|right| right.split_once(':'));
    rights.map(|(resource, access)| format!("{resource}_prefix \"\" {{ policy = \"{access}\" }}\n")).collect()
}

pub(super) fn is_built_in(name: &str) -> bool {
    name == "global-management" || BUILT_IN.iter().any(|(built_in, _)| name == *built_in)
}

/// The name of a built-in policy that `link` stands for, or else `link`.
pub(super) fn link_name(link: &str) -> String {
    match link {
        "00000000-0000-0000-0000-000000000001" => "global-management".to_owned(),
        _ if link == id_of(Kind::Policy, "global-management") => "global-management".to_owned(),
        _ if is_built_in(link) => link.replace('/', "-"),
        _ => link.to_owned(),
    }
}

pub(super) fn add_built_in_policies(objects: &mut Vec<(Origin, Located<Object>)>) {
    let needed: BTreeSet<_> = objects.iter().flat_map(|(_, object)| object.needs()).map(|(_, name)| name).collect();
    for (name, rights) in BUILT_IN.iter().filter(|(name, _)| needed.contains(&link_name(name))) {
        let policy = Policy { name: link_name(name), rules: rules(rights), ..Policy::default() };
        objects.push((Origin::Declared, Object::Policy(policy).into()));
    }
}

/// One method, with a rule for services and one that gives tasks the role `task_role`.
fn define_method(reader: &mut Reader, mut method: Value, task_role: &str, at: &Position, origin: Origin) {
    let claims = ["consul_namespace", "nomad_job_id", "nomad_namespace", "nomad_service", "nomad_task"];
    method["type"] = "jwt".into();
    method["config"]["JWTSupportedAlgs"] = json!(["RS256"]);
    method["config"]["ClaimMappings"] = claims.into_iter().zip(claims).collect();
    reader.drafts.create(Kind::Method, &method, at, origin);
    for (test, kind, name) in [("in", "service", "${value.nomad_service}"), ("not in", "role", task_role)] {
        let selector = format!("\"nomad_service\" {test} value");
        let rule = json!({ "auth_method": method["name"], "selector": selector, "bind_type": kind, "bind_name": name });
        reader.drafts.create(Kind::Rule, &rule, at, origin);
    }
}

/// `nomad setup consul`, as seen with Nomad 1.7 to 1.11.
pub(crate) fn define_setup(reader: &mut Reader, url: &str, ca: Option<&str>, at: &Position, origin: Origin) {
    let mut method = json!({ "name": METHOD, "config": { "JWKSURL": url, "BoundAudiences": ["consul.io"] } });
    if let Some(ca) = ca {
        method["config"]["JWKSCACert"] = ca.into();
    }
    define_method(reader, method, "nomad-${value.nomad_namespace}-tasks", at, origin);
    let policy = json!({ "name": "policy-nomad-tasks", "rules": rules("node:read service:read key:read") });
    reader.drafts.create(Kind::Policy, &policy, at, origin);
    reader.drafts.create(Kind::Role, &json!({ "name": "nomad-default-tasks", "policies": policy["name"] }), at, origin);
}

fn module_inputs(given: &Value) -> Value {
    let mut inputs = json!({
        "auth_method_name": METHOD,
        "audience": "consul.io",
        "nomad_namespaces": ["default"],
        "tasks_default_policy_name": "nomad-tasks",
    });
    for (name, value) in given.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
        inputs[name] = value.clone();
    }
    inputs["has_own_policies"] = (!items(&inputs["tasks_policy_ids"]).is_empty()).into();
    if inputs["has_own_policies"] == false {
        inputs["tasks_policy_ids"] = json!([id_of(Kind::Policy, &text(&inputs["tasks_default_policy_name"]))]);
    }
    inputs
}

fn module_roles(inputs: &Value) -> impl Iterator<Item = String> {
    items(&inputs["nomad_namespaces"]).iter().map(|namespace| format!("nomad-tasks-{}", text(namespace)))
}

/// Version 2.0.0 of the module, as its source reads. Its default policy has no node read.
pub(crate) fn define_module(reader: &mut Reader, given: &Value, at: &Position) {
    let inputs = module_inputs(given);
    let method = json!({
        "name": inputs["auth_method_name"],
        "namespace_rules": inputs["auth_method_namespace_rules"],
        "config": { "JWKSURL": inputs["nomad_jwks_url"], "BoundAudiences": [inputs["audience"]] },
    });
    define_method(reader, method, "nomad-tasks-${value.nomad_namespace}", at, Origin::Declared);
    if inputs["has_own_policies"] == false {
        let policy = json!({ "name": inputs["tasks_default_policy_name"], "rules": rules("key:read service:read") });
        reader.drafts.create(Kind::Policy, &policy, at, Origin::Declared);
    }
    for name in module_roles(&inputs) {
        let role = json!({ "name": name, "policies": inputs["tasks_policy_ids"] });
        reader.drafts.create(Kind::Role, &role, at, Origin::Declared);
    }
}

pub(crate) fn module_outputs(given: &Value) -> Value {
    let inputs = module_inputs(given);
    json!({
        "auth_method_id": inputs["auth_method_name"],
        "tasks_acl_policy_ids": inputs["tasks_policy_ids"],
        "tasks_acl_role_ids": module_roles(&inputs).map(|name| id_of(Kind::Role, &name)).collect::<Value>(),
    })
}
