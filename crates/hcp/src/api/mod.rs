//! One handler takes every request, so that no answer is ever the web framework's.

mod iam;
mod oauth;
mod packer;
mod paging;

use std::{collections::BTreeMap, sync::Arc};

use axum::{
    extract::{Request, State},
    http::{Method, header},
    response::{IntoResponse, Response},
};
use percent_encoding::percent_decode_str;
use serde::de::DeserializeOwned;

use crate::{Platform, Status, bearer, exchange, geography::Geography, json, status::reply};

const LONGEST_BODY: usize = 1 << 20;

/// A request, read in full.
pub(crate) struct Call {
    method: Method,
    query: BTreeMap<String, String>,
    authorization: String,
    body: String,
    pub geography: Geography,
}

pub(crate) async fn answer(State(platform): State<Arc<Platform>>, request: Request) -> Response {
    // Generated clients escape the slashes of a resource name, and the exchange does not.
    let path = percent_decode_str(request.uri().path()).decode_utf8_lossy().into_owned();
    let path: Vec<_> = path.split('/').skip(1).collect();
    match Call::read(request).await {
        Ok(call) => route(&platform, &call, &path).await.into_response(),
        Err(status) => status.into_response(),
    }
}

async fn route(platform: &Platform, call: &Call, path: &[&str]) -> Result<Response, Status> {
    match (call.method.as_str(), path) {
        ("POST", ["2019-12-10", provider @ .., "exchange-token"]) => exchange::answer(platform, call, provider).await,
        ("POST", ["oauth2" | "oauth", "token"]) => Ok(oauth::answer(&mut platform.directory.lock(), call)),
        (_, ["2019-12-10", .., "exchange-token"] | ["oauth2" | "oauth", "token"]) => Err(Status::new(405, "use POST")),
        (_, [service @ ("2019-12-10" | "iam" | "packer" | "resource-manager"), rest @ ..]) => {
            let directory = &mut platform.directory.lock();
            let token =
                call.credentials("Bearer").ok_or_else(|| Status::new(401, "the request has no bearer token"))?;
            let caller = bearer::authenticate(directory, token, call.geography)?;
            let body = match (*service, call.method.as_str(), rest) {
                ("iam", "GET", ["2019-12-10", "caller-identity"]) => iam::caller_identity(directory, &caller),
                ("2019-12-10", _, ["iam", kind, id, rest @ ..]) => {
                    directory.check_parent(kind, id)?;
                    iam::answer(directory, &caller, call, kind, rest)?
                }
                ("packer" | "resource-manager", "GET", _) => packer::answer(directory, &caller, path)?,
                _ => return Err(Status::no_route()),
            };
            Ok(reply(200, body, format!("called by {}", caller.name)))
        }
        _ => Err(Status::no_route()),
    }
}

impl Call {
    async fn read(request: Request) -> Result<Self, Status> {
        let (head, body) = request.into_parts();
        let body = axum::body::to_bytes(body, LONGEST_BODY).await;
        let body = body.map_err(|_| Status::new(400, "the request's body is incomplete or longer than 1 MiB"))?;
        let header = |name| head.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        Ok(Self {
            query: form(head.uri.query().unwrap_or_default()),
            authorization: header(header::AUTHORIZATION).to_owned(),
            geography: Geography::of_host(header(header::HOST)),
            body: String::from_utf8_lossy(&body).into_owned(),
            method: head.method,
        })
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Status> {
        json::decode(&self.body).map_err(|why| Status::new(400, format!("invalid request body: {why}")))
    }

    /// What follows `scheme` in the `Authorization` header.
    fn credentials(&self, scheme: &str) -> Option<&str> {
        self.authorization.split_once(' ').filter(|(found, _)| found.eq_ignore_ascii_case(scheme)).map(|(_, rest)| rest)
    }
}

fn form(text: &str) -> BTreeMap<String, String> {
    url::form_urlencoded::parse(text.as_bytes()).into_owned().collect()
}
