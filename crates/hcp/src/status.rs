//! HCP's errors: a gRPC code and a message, carried over HTTP.

use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};
use understudy_sim::Note;

const LONGEST_MESSAGE: usize = 1000;

/// A refusal by the API.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Status {
    pub http: u16,
    pub code: u8,
    pub message: String,
}

impl Status {
    /// With the gRPC code that usually goes with `http`.
    pub(crate) fn new(http: u16, message: impl AsRef<str>) -> Self {
        let code = match http {
            400 => 3,
            401 => 16,
            403 => 7,
            404 => 5,
            409 => 6,
            429 => 8,
            405 | 501 => 12,
            500 => 13,
            503 => 14,
            504 => 4,
            _ => 2,
        };
        Self { http, code, message: message.as_ref().chars().take(LONGEST_MESSAGE).collect() }
    }

    pub(crate) fn failed_precondition(message: &str) -> Self {
        Self { code: 9, ..Self::new(400, message) }
    }

    pub(crate) fn no_route() -> Self {
        Self::new(404, "Not Found")
    }
}

impl IntoResponse for Status {
    fn into_response(self) -> Response {
        reply(self.http, json!({"code": self.code, "message": self.message, "details": []}), self.message)
    }
}

pub(crate) fn for_fault(status: StatusCode) -> Response {
    Status::new(status.as_u16(), status.canonical_reason().unwrap_or("Unknown")).into_response()
}

/// A JSON answer, with a note for the journal.
pub(crate) fn reply(status: u16, body: Value, note: String) -> Response {
    let status = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    (status, axum::Extension(Note(note)), Json(body)).into_response()
}
