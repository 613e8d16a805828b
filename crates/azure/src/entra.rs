//! Entra's discovery documents and key sets.

use axum::{
    http::{StatusCode, header, request::Parts},
    response::Response,
};
use serde_json::{Value, json};

use crate::{Cloud, TokenVersion, refusal::Refusal, routes::reply};

pub(crate) const V1_ORIGIN: &str = "https://sts.windows.net";
pub(crate) const LOGIN_ORIGIN: &str = "https://login.microsoftonline.com";

pub(crate) fn issuer(tenant_id: &str, version: TokenVersion) -> String {
    match version {
        TokenVersion::V1 => format!("{V1_ORIGIN}/{tenant_id}/"),
        TokenVersion::V2 => format!("{LOGIN_ORIGIN}/{tenant_id}/v2.0"),
    }
}

enum Document {
    Discovery,
    Keys,
}

pub(crate) async fn answer(cloud: &Cloud, request: &Parts, tenant: &str, path: &[&str]) -> Result<Response, Refusal> {
    let (document, version) = match path {
        [".well-known", "openid-configuration"] => (Document::Discovery, TokenVersion::V1),
        ["v2.0", ".well-known", "openid-configuration"] => (Document::Discovery, TokenVersion::V2),
        ["discovery", "keys"] => (Document::Keys, TokenVersion::V1),
        ["discovery", "v2.0", "keys"] => (Document::Keys, TokenVersion::V2),
        _ => return Err(Refusal::Status(StatusCode::NOT_FOUND)),
    };
    let tenant = tenant.to_lowercase();
    if tenant != "common" && !cloud.directory.read().tenants.contains(&tenant) {
        return Err(Refusal::UnknownTenant(tenant));
    }
    let issuer = issuer(if tenant == "common" { "{tenantid}" } else { &tenant }, version);
    Ok(match document {
        Document::Discovery => {
            let document = discovery(&origin(cloud, request), &tenant, &issuer, version);
            reply(StatusCode::OK, &document, format!("discovery document of {issuer}"))
        }
        Document::Keys => {
            let mut keys = cloud.issuer.keys.published().await.map(|key| key.jwk());
            if version == TokenVersion::V2 {
                keys.iter_mut().for_each(|key| key["issuer"] = json!(issuer));
            }
            reply(StatusCode::OK, &json!({"keys": keys}), "Entra's keys".into())
        }
    })
}

/// A verifier that was pointed at the fake's own address must not be sent on to real Entra.
fn origin(cloud: &Cloud, request: &Parts) -> String {
    let host = request.headers.get(header::HOST).and_then(|host| host.to_str().ok());
    match cloud.port.get() {
        Some(port) if ![V1_ORIGIN, LOGIN_ORIGIN].iter().any(|origin| origin.strip_prefix("https://") == host) => {
            format!("http://127.0.0.1:{port}")
        }
        _ => LOGIN_ORIGIN.to_owned(),
    }
}

fn discovery(origin: &str, tenant: &str, issuer: &str, version: TokenVersion) -> Value {
    let (oauth, jwks_uri) = match version {
        TokenVersion::V1 => (format!("{origin}/{tenant}/oauth2"), format!("{origin}/common/discovery/keys")),
        TokenVersion::V2 => {
            (format!("{origin}/{tenant}/oauth2/v2.0"), format!("{origin}/{tenant}/discovery/v2.0/keys"))
        }
    };
    json!({
        "issuer": issuer,
        "jwks_uri": jwks_uri,
        "authorization_endpoint": format!("{oauth}/authorize"),
        "token_endpoint": format!("{oauth}/token"),
        "end_session_endpoint": format!("{oauth}/logout"),
        "userinfo_endpoint": format!("{origin}/{tenant}/openid/userinfo"),
        "id_token_signing_alg_values_supported": ["RS256"],
        "subject_types_supported": ["pairwise"],
        "response_types_supported": ["code", "id_token", "code id_token", "token id_token", "token"],
        "response_modes_supported": ["query", "fragment", "form_post"],
        "scopes_supported": ["openid"],
        "claims_supported": ["sub", "iss", "aud", "exp", "iat", "tid", "ver"],
        "token_endpoint_auth_methods_supported": ["client_secret_post", "private_key_jwt", "client_secret_basic"],
        "tenant_region_scope": "EU",
        "cloud_instance_name": "microsoftonline.com",
    })
}
