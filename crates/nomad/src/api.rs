//! Nomad's HTTP API for keys, with its own statuses and texts.

use std::{collections::HashMap, sync::Arc, time::Duration};

use axum::{
    Json, Router,
    extract::{Query, Request, State},
    http::{HeaderName, HeaderValue, Method, StatusCode, header},
    response::{IntoResponse, Response},
    routing::any,
};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use understudy_sim::ServedKeys;

use crate::{JWKS_PATH, Key, KeyringError, Rotation, issuer::Shared};

const KEYRING: &str = "/v1/operator/keyring/";
const INDEX: HeaderName = HeaderName::from_static("x-nomad-index");
const LONGEST_WAIT: Duration = Duration::from_mins(10);

type Parameters = HashMap<String, String>;
type Refusal = (StatusCode, String);

#[derive(Clone)]
struct Server {
    shared: Arc<Shared>,
    /// `None` behind the address that all servers share.
    number: Option<usize>,
}

pub(crate) fn router(shared: Arc<Shared>, number: Option<usize>) -> Router {
    Router::new().fallback_service(any(answer).with_state(Server { shared, number }))
}

pub(crate) fn error(status: StatusCode) -> Response {
    (status, status.canonical_reason().unwrap_or_default()).into_response()
}

// One handler, because axum's own routing would answer HEAD and word its own 405.
async fn answer(State(server): State<Server>, request: Request) -> Response {
    let (request, _) = request.into_parts();
    let Query(parameters) = Query::<Parameters>::try_from_uri(&request.uri).unwrap_or_default();
    let allow = |methods: &[Method]| match methods.contains(&request.method) {
        true => Ok(()),
        false => Err((StatusCode::METHOD_NOT_ALLOWED, "Invalid method".to_owned())),
    };
    let has_identities = server.shared.state().settings.profile.has_identities;
    let path = request.uri.path();
    let answered = async {
        match (path, path.strip_prefix(KEYRING)) {
            (JWKS_PATH, _) if has_identities => {
                allow(&[Method::GET])?;
                let encodings = request.headers.get(header::ACCEPT_ENCODING).and_then(|value| value.to_str().ok());
                server.block(&parameters).await?;
                Ok(server.jwks(encodings.unwrap_or_default()).await)
            }
            ("/.well-known/openid-configuration", _) if has_identities => {
                allow(&[Method::GET]).and_then(|()| server.discovery())
            }
            (_, Some("keys")) => {
                allow(&[Method::GET])?;
                server.block(&parameters).await?;
                Ok(server.keys())
            }
            (_, Some("rotate")) => allow(&[Method::PUT, Method::POST]).and_then(|()| server.rotate(&parameters)),
            (_, Some(rest)) if let Some(id) = rest.strip_prefix("key/") => {
                allow(&[Method::DELETE]).and_then(|()| server.remove(id, &parameters))
            }
            (_, Some(_)) => allow(&[]).map(IntoResponse::into_response),
            _ => Ok(StatusCode::NOT_FOUND.into_response()),
        }
    };
    let mut response = answered.await.into_response();
    response.headers_mut().insert(header::VARY, HeaderValue::from_static("Accept-Encoding"));
    response
}

impl Server {
    async fn jwks(&self, accepted_encodings: &str) -> Response {
        let (listed, index, max_age) = {
            let mut state = self.shared.state();
            let drawn = || state.keyring.cache_time().mul_f64(1.0 + self.shared.draw() / 10.0);
            let max_age = state.settings.max_age.unwrap_or_else(drawn).as_secs();
            (state.listed_by(self.number), state.keyring.index(), (max_age > 0).then_some(max_age))
        };
        let jwks = self.shared.render(listed).await;
        let served = ServedKeys { jwks: jwks.plain.clone(), max_age: max_age.map(Duration::from_secs) };
        let (encoding, body) = match accepted_encodings.contains("gzip") {
            true => (Some([(header::CONTENT_ENCODING, HeaderValue::from_static("gzip"))]), jwks.gzip),
            false => (None, jwks.plain),
        };
        let caching = max_age.map(|seconds| [(header::CACHE_CONTROL, format!("max-age={seconds}"))]);
        let json = [(header::CONTENT_TYPE, HeaderValue::from_static("application/json"))];
        (caching, encoding, json, query_headers(index), axum::Extension(served), body).into_response()
    }

    fn discovery(&self) -> Result<Response, Refusal> {
        let issuer = self.shared.state().settings.oidc_issuer.clone();
        let issuer = issuer.ok_or((StatusCode::NOT_FOUND, "OIDC Discovery endpoint disabled".to_owned()))?;
        let document = json!({
            "id_token_signing_alg_values_supported": ["RS256", "EdDSA"],
            "issuer": issuer,
            "jwks_uri": format!("{}{JWKS_PATH}", issuer.trim_end_matches('/')),
            "response_types_supported": ["code"],
            "subject_types_supported": ["public"],
        });
        Ok(Json(document).into_response())
    }

    fn keys(&self) -> Response {
        let state = self.shared.state();
        let mut keys = state.keyring.keys().to_vec();
        keys.sort_by_cached_key(|key| self.shared.key_id(key.name));
        let keys: Vec<_> = keys.iter().map(|key| self.describe(key, &state)).collect();
        (query_headers(state.keyring.index()), Json(keys)).into_response()
    }

    fn rotate(&self, parameters: &Parameters) -> Result<Response, Refusal> {
        let prepublishes = self.shared.state().settings.profile.prepublishes;
        let publish = parameters.get("publish_time").filter(|time| prepublishes && !time.is_empty()).map(|time| {
            let nanoseconds = time.parse::<i64>().ok().and_then(|it| Timestamp::from_nanosecond(it.into()).ok());
            nanoseconds.ok_or_else(|| {
                failed(format!("invalid publish_time: strconv.ParseInt: parsing {time:?}: invalid syntax"))
            })
        });
        let publish = publish.transpose()?.filter(|time| !time.is_zero()).map(|it| self.shared.clock.to_virtual(it));
        let rotation = Rotation::new(publish, parameters.contains_key("full")).map_err(failed)?;
        let key = self.shared.rotate(rotation).map_err(failed)?;
        let index = key.create_index;
        let key = self.describe(&Key { create_index: 0, modify_index: 0, ..key }, &self.shared.state());
        Ok(([(INDEX, index)], Json(json!({ "Index": index, "Key": key }))).into_response())
    }

    fn remove(&self, id: &str, parameters: &Parameters) -> Result<Response, Refusal> {
        let is_strict = self.shared.state().settings.profile.protects_keys_in_use;
        let force = match parameters.get("force").filter(|_| is_strict).map(String::as_str) {
            Some("1" | "t" | "T" | "true" | "TRUE" | "True") => true,
            None | Some("" | "0" | "f" | "F" | "false" | "FALSE" | "False") => false,
            Some(_) => return Err((StatusCode::UNPROCESSABLE_ENTITY, "invalid force parameter".to_owned())),
        };
        if id.is_empty() {
            return Err(failed("root key ID is required"));
        }
        let removed = self.shared.keyring(|keyring| {
            let name = keyring.keys().iter().map(|key| key.name).find(|name| self.shared.key_id(*name) == id);
            let name = name.ok_or(KeyringError::NotFound)?;
            if force { keyring.force_remove(name) } else { keyring.remove(name) }.map(|()| keyring.index())
        });
        let index = match removed {
            Err(KeyringError::NotFound) if !is_strict => 0,
            other => other.map_err(failed)?,
        };
        Ok(([(INDEX, index)], Json(json!({ "Index": index }))).into_response())
    }

    fn describe(&self, key: &Key, state: &crate::issuer::State) -> Value {
        let nanoseconds = |time| i64::try_from(self.shared.clock.to_real(time).as_nanosecond()).unwrap_or(i64::MAX);
        let mut described = json!({
            "Algorithm": "aes256-gcm",
            "CreateIndex": key.create_index,
            "CreateTime": nanoseconds(key.created),
            "KeyID": self.shared.key_id(key.name),
            "ModifyIndex": key.modify_index,
            "State": key.state.name(),
        });
        if state.settings.profile.prepublishes {
            described["PublishTime"] = key.publish.map_or(0, nanoseconds).into();
        }
        described
    }

    /// A blocking query: waits until the keyring has changed since `index`, or for `wait`.
    async fn block(&self, parameters: &Parameters) -> Result<(), Refusal> {
        let invalid = |text: &str| (StatusCode::BAD_REQUEST, text.to_owned());
        let wait = parameters.get("wait").map(|wait| wait.parse::<SignedDuration>()).transpose();
        let wait = wait.map_err(|_| invalid("Invalid wait time"))?.map_or(LONGEST_WAIT / 2, |it| it.unsigned_abs());
        let Some(index) = parameters.get("index") else { return Ok(()) };
        let index: u64 = index.parse().map_err(|_| invalid("Invalid index"))?;
        let changed = async {
            loop {
                let touched = self.shared.changed.notified();
                let (current, next) = {
                    let keyring = &self.shared.state().keyring;
                    (keyring.index(), keyring.next_event())
                };
                if current > index {
                    return;
                }
                tokio::select! {
                    () = touched => {}
                    () = self.shared.clock.reached(next.unwrap_or(Timestamp::MAX)) => {}
                }
            }
        };
        let _ = tokio::time::timeout(wait.min(LONGEST_WAIT), changed).await;
        Ok(())
    }
}

fn query_headers(index: u64) -> [(HeaderName, HeaderValue); 3] {
    [
        (INDEX, index.into()),
        (HeaderName::from_static("x-nomad-knownleader"), HeaderValue::from_static("true")),
        (HeaderName::from_static("x-nomad-lastcontact"), HeaderValue::from_static("0")),
    ]
}

fn failed(text: impl ToString) -> Refusal {
    (StatusCode::INTERNAL_SERVER_ERROR, text.to_string())
}
