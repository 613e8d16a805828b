//! One handler takes every request, so that no answer is ever the web framework's.

use std::sync::Arc;

use axum::{
    extract::{Request, State},
    http::{Method, StatusCode, Uri, header, request::Parts},
    response::{IntoResponse, Response},
};
use serde::Serialize;
use understudy_sim::Note;

use crate::{Cloud, entra, imds, refusal::Refusal};

const LONGEST_URI: usize = 8192;

pub(crate) async fn answer(State(cloud): State<Arc<Cloud>>, request: Request) -> Response {
    let (request, _) = request.into_parts();
    let mut response = route(&cloud, &request).await.unwrap_or_else(|refusal| refusal.response(&cloud));
    if request.uri.path().starts_with("/metadata") {
        response.headers_mut().insert(header::SERVER, header::HeaderValue::from_static("IMDS/150.870.65.512"));
    }
    response
}

async fn route(cloud: &Cloud, request: &Parts) -> Result<Response, Refusal> {
    refuse_other_hosts(cloud, &request.uri)?;
    if request.uri.path_and_query().is_some_and(|uri| uri.as_str().len() > LONGEST_URI) {
        return Err(Refusal::TooLong);
    }
    if request.method != Method::GET {
        return Err(Refusal::Status(StatusCode::METHOD_NOT_ALLOWED));
    }
    // Dropping empty segments admits the doubled slash of an issuer and a path joined naively.
    let path: Vec<_> = request.uri.path().split('/').filter(|segment| !segment.is_empty()).collect();
    match path[..] {
        ["metadata", ref rest @ ..] => imds::answer(cloud, request, rest).await,
        ["oauth2", "token"] => Err(Refusal::RetiredEndpoint(request.uri.path().to_owned())),
        [tenant, ref rest @ ..] => entra::answer(cloud, request, tenant, rest).await,
        [] => Err(Refusal::Status(StatusCode::NOT_FOUND)),
    }
}

/// Only a request to a proxy has a host in its URI.
fn refuse_other_hosts(cloud: &Cloud, uri: &Uri) -> Result<(), Refusal> {
    match (uri.host(), uri.port_u16()) {
        (None, _) | (Some("169.254.169.254"), None | Some(80)) => Ok(()),
        (Some("127.0.0.1" | "localhost"), port) if port.as_ref() == cloud.port.get() => Ok(()),
        (Some(host), _) => Err(Refusal::OtherHost(host.to_owned())),
    }
}

/// A JSON answer, with a note for the journal.
pub(crate) fn reply(status: StatusCode, body: &impl Serialize, note: String) -> Response {
    let body = serde_json::to_vec(body).expect("an answer is JSON");
    let mut response = (status, [(header::CONTENT_TYPE, "application/json; charset=utf-8")], body).into_response();
    response.extensions_mut().insert(Note(note));
    response
}
