//! Service principals, their keys and their providers.

use secrecy::ExposeSecret;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Call, paging::page};
use crate::{
    Key, Provider, Role, Status,
    bearer::Caller,
    directory::{Directory, Principal, Registered},
    provider,
};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Creation {
    name: String,
    provider: Provider,
}

pub(super) fn caller_identity(directory: &Directory, caller: &Caller) -> Value {
    let service = principal_json(directory, &caller.name, &directory.principals[&caller.name]);
    json!({"principal": {"id": service["id"], "type": "PRINCIPAL_TYPE_SERVICE", "service": service, "group_ids": []}})
}

/// `path` is what follows the project or organization.
pub(super) fn answer(
    directory: &mut Directory,
    caller: &Caller,
    call: &Call,
    kind: &str,
    path: &[&str],
) -> Result<Value, Status> {
    let method = call.method.as_str();
    caller.needs(if method == "GET" { Role::Viewer } else { Role::Admin })?;
    if kind == "organization" {
        return Err(Status::new(403, "a project's service principal cannot act on the organization"));
    }
    match (method, path) {
        ("POST", ["service-principals"]) => {
            let name = call.json::<Creation>()?.name;
            directory.create_principal(&name)?;
            Ok(json!({"service_principal": principal_json(directory, &name, &directory.principals[&name])}))
        }
        ("GET", ["service-principals"]) => {
            let principals = directory.principals.iter();
            page(call, "service_principals", principals.map(|(name, found)| principal_json(directory, name, found)))
        }
        (_, ["service-principal", name, rest @ ..]) => on_principal(directory, call, name, rest),
        _ => Err(Status::no_route()),
    }
}

fn on_principal(directory: &mut Directory, call: &Call, name: &str, path: &[&str]) -> Result<Value, Status> {
    let parent = directory.resource_name(name);
    let show = |directory: &mut Directory, provider: &str| {
        Ok(json!({"provider": provider_json(&parent, provider, &*directory.provider(name, provider)?)}))
    };
    match (call.method.as_str(), path) {
        ("GET", []) => {
            let keys: Value = directory.principal(name)?.keys.iter().map(|key| key_json(&parent, key)).collect();
            Ok(json!({"service_principal": principal_json(directory, name, &directory.principals[name]), "keys": keys}))
        }
        ("DELETE", []) => directory.delete_principal(name).map(|()| json!({})),
        ("POST", ["keys"]) => {
            let key = directory.create_key(name)?;
            Ok(json!({"key": key_json(&parent, &key), "client_secret": key.client_secret.expose_secret()}))
        }
        ("DELETE", ["key", id]) => {
            let deleted = directory.principal(name)?.keys.extract_if(.., |key| key.client_id == *id).next();
            deleted.map(|_| json!({})).ok_or_else(|| Status::new(404, format!("key {id} not found")))
        }
        ("POST", ["workload-identity-providers"]) => {
            let creation: Creation = call.json()?;
            directory.create_provider(name, &creation.name, creation.provider)?;
            show(directory, &creation.name)
        }
        ("GET", ["workload-identity-providers"]) => {
            let providers = directory.principal(name)?.providers.iter();
            page(call, "providers", providers.map(|(name, found)| provider_json(&parent, name, found)))
        }
        ("GET", ["workload-identity-provider", provider]) => show(directory, provider),
        ("PATCH", ["workload-identity-provider", provider]) => {
            let updated = patched(directory.provider(name, provider)?.provider.clone(), call)?;
            directory.save_provider(name, provider, updated)?;
            show(directory, provider)
        }
        ("DELETE", ["workload-identity-provider", provider]) => {
            directory.provider(name, provider)?;
            directory.principal(name)?.providers.remove(*provider);
            Ok(json!({}))
        }
        _ => Err(Status::no_route()),
    }
}

/// Without a mask, which is how Terraform calls, everything is replaced.
fn patched(mut provider: Provider, call: &Call) -> Result<Provider, Status> {
    let new: Provider = call.json()?;
    let Some(mask) = call.query.get("update_mask").filter(|mask| !mask.is_empty()) else { return Ok(new) };
    for member in mask.split(',') {
        match (member, &mut provider.oidc_config, new.oidc_config.clone().unwrap_or_default()) {
            ("description", ..) => provider.description.clone_from(&new.description),
            ("conditional_access", ..) => provider.conditional_access.clone_from(&new.conditional_access),
            ("oidc_config", Some(oidc), new) => *oidc = new,
            ("oidc_config.issuer_uri", Some(oidc), new) => oidc.issuer_uri = new.issuer_uri,
            ("oidc_config.allowed_audiences", Some(oidc), new) => oidc.allowed_audiences = new.allowed_audiences,
            _ => return Err(Status::new(400, format!("update_mask names {member}, which cannot be updated"))),
        }
    }
    Ok(provider)
}

fn principal_json(directory: &Directory, name: &str, principal: &Principal) -> Value {
    json!({
        "id": principal.id,
        "name": name,
        "resource_name": directory.resource_name(name),
        "organization_id": directory.settings.organization_id,
        "project_id": directory.settings.project_id,
        "created_at": principal.created_at,
    })
}

fn key_json(parent: &str, key: &Key) -> Value {
    let resource_name = format!("{parent}/key/{}", key.client_id);
    json!({"client_id": key.client_id, "resource_name": resource_name, "state": "ACTIVE", "created_at": key.created_at})
}

fn provider_json(parent: &str, name: &str, registered: &Registered) -> Value {
    let mut json = json!(registered.provider);
    json["resource_name"] = json!(provider::resource_name(parent, name));
    json["resource_id"] = json!(registered.id);
    json["created_at"] = json!(registered.created_at);
    json["updated_at"] = json!(registered.updated_at);
    json["system_managed"] = json!(false);
    json
}
