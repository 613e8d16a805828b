//! The client-credentials grant. Its errors are OAuth's, not the API's.

use axum::response::{IntoResponse, Response};
use base64::{Engine, prelude::BASE64_STANDARD};
use percent_encoding::percent_decode_str;
use secrecy::ExposeSecret;
use serde_json::json;

use super::{Call, form};
use crate::{bearer, client::API_AUDIENCE, directory::Directory, status::reply};

pub(super) fn answer(directory: &mut Directory, call: &Call) -> Response {
    let refuse =
        |status, error: &str, why: &str| reply(status, json!({"error": error, "error_description": why}), why.into());
    let form = form(&call.body);
    let field = |name| form.get(name).cloned().unwrap_or_default();
    if field("grant_type") != "client_credentials" {
        return refuse(400, "unsupported_grant_type", "grant_type must be client_credentials");
    }
    if field("audience") != API_AUDIENCE {
        return refuse(400, "invalid_request", &format!("audience must be {API_AUDIENCE}"));
    }
    let [id, secret] = basic(call).unwrap_or_else(|| ["client_id", "client_secret"].map(field));
    let owner = directory.principals.iter().find(|(_, principal)| {
        principal.keys.iter().any(|key| key.client_id == id && key.client_secret.expose_secret() == secret)
    });
    let Some(name) = owner.map(|(name, _)| name.clone()) else {
        return refuse(401, "invalid_client", "no key has this client id and secret");
    };
    match bearer::issue(directory, &name, call.geography) {
        Ok(mut answer) => {
            answer["token_type"] = json!("bearer");
            reply(200, answer, format!("signed in {name} by key"))
        }
        Err(status) => status.into_response(),
    }
}

fn basic(call: &Call) -> Option<[String; 2]> {
    let pair = String::from_utf8(BASE64_STANDARD.decode(call.credentials("Basic")?).ok()?).ok()?;
    let (id, secret) = pair.split_once(':')?;
    Some([id, secret].map(|part| percent_decode_str(part).decode_utf8_lossy().into_owned()))
}
