//! The part of IMDS that describes the VM. Its errors have a shape of their own.

use axum::{
    http::StatusCode,
    response::{IntoResponse, Response},
};
use jiff::civil::date;
use serde_json::{Value, json};

use crate::{Vm, imds::Query, routes::reply};

/// A selection, oldest first. Any date from the first on is accepted.
const VERSIONS: [&str; 8] =
    ["2017-03-01", "2018-02-01", "2019-08-01", "2021-02-01", "2021-12-13", "2023-07-01", "2024-07-17", "2025-04-07"];

pub(crate) fn versions() -> Response {
    reply(StatusCode::OK, &json!({"apiVersions": VERSIONS}), "versions".into())
}

pub(crate) fn describe(vm: &Vm, keys: &[&str], query: &Query) -> Response {
    let refuse = |status, error: &str| reply(status, &json!({"error": error}), error.into());
    if !query.has_version_since(date(2017, 3, 1)) {
        let error = "Bad request. api-version is invalid or was not specified in the request.";
        let newest: Vec<_> = VERSIONS.iter().rev().take(3).collect();
        return reply(StatusCode::BAD_REQUEST, &json!({"error": error, "newest-versions": newest}), error.into());
    }
    let document = document(vm);
    let pointer: String = keys.iter().flat_map(|key| ["/", key]).collect();
    match (document.pointer(&pointer), query.get("format").unwrap_or("json")) {
        (None, _) => refuse(StatusCode::NOT_FOUND, "Not found"),
        (Some(Value::String(leaf)), "text") => leaf.clone().into_response(),
        (Some(Value::String(_)), _) => refuse(StatusCode::BAD_REQUEST, "Bad request. A leaf needs format=text"),
        (Some(branch), "json") => reply(StatusCode::OK, branch, "instance data".into()),
        (Some(_), _) => refuse(StatusCode::BAD_REQUEST, "Bad request. A branch is served as JSON only"),
    }
}

fn document(vm: &Vm) -> Value {
    json!({
        "compute": {
            "azEnvironment": "AzurePublicCloud",
            "location": vm.location,
            "name": vm.name,
            "osType": "Linux",
            "resourceGroupName": vm.resource_group,
            "resourceId": vm.resource_id(),
            "subscriptionId": vm.subscription_id,
            "vmId": vm.id,
            "vmScaleSetName": "",
        },
        "network": {"interface": [{
            "ipv4": {
                "ipAddress": [{"privateIpAddress": "127.0.0.1", "publicIpAddress": ""}],
                "subnet": [{"address": "127.0.0.0", "prefix": "8"}],
            },
            "ipv6": {"ipAddress": []},
            "macAddress": "020000000001",
        }]},
    })
}
