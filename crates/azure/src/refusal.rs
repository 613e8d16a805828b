//! Every way in which the fake says no. Always JSON: msal crashes on anything else.

use axum::{http::StatusCode, response::Response};
use serde_json::{Value, json};
use understudy_sim::Effect;

use crate::{Cloud, routes::reply};

pub(crate) enum Refusal {
    NoMetadataHeader,
    Forwarded,
    Missing(&'static str),
    Repeated(String),
    BadVersion,
    SeveralSelectors,
    IdentityNotFound,
    SeveralIdentities,
    UnknownResource { resource: String, tenant_id: String },
    NotAssigned { client_id: String, app_id: String },
    UnknownTenant(String),
    RetiredEndpoint(String),
    OtherHost(String),
    TooLong,
    Status(StatusCode),
}

/// Errors that Microsoft lists with no cause that a fake could model. They are injected as faults.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ListedError {
    UnauthorizedClient,
    AccessDenied,
    UnsupportedResponseType,
    InvalidScope,
}

impl ListedError {
    pub fn effect(self) -> Effect {
        let (error, description) = match self {
            Self::UnauthorizedClient => ("unauthorized_client", "The managed identity is not configured correctly"),
            Self::AccessDenied => ("access_denied", "The request was denied"),
            Self::UnsupportedResponseType => ("unsupported_response_type", "No token can be had by this method"),
            Self::InvalidScope => ("invalid_scope", "The requested scope is not valid"),
        };
        Effect::Status { status: 400, body: Some(body(error, description).to_string()), retry_after: None }
    }
}

impl Refusal {
    pub fn response(self, cloud: &Cloud) -> Response {
        let documented = cloud.directory.read().settings.documented_errors;
        let invalid = |description: &str| ("invalid_request", description.to_owned());
        let traced = |error, description: String| {
            let [trace, correlation] = ["trace", "correlation"].map(|id| cloud.seed.derive(id).uuid());
            let now = cloud.clock.to_real(cloud.clock.now()).strftime("%Y-%m-%d %H:%M:%SZ");
            (error, format!("{description} Trace ID: {trace} Correlation ID: {correlation} Timestamp: {now}"))
        };
        let mut status = StatusCode::BAD_REQUEST;
        let (error, description) = match self {
            Self::Status(status) => return for_fault(status),
            Self::NoMetadataHeader => (
                if documented { "bad_request_102" } else { "invalid_request" },
                "Required metadata header not specified".to_owned(),
            ),
            Self::Forwarded => invalid("Requests with the header X-Forwarded-For are not supported"),
            Self::Missing(name) => invalid(&format!("Required query variable '{name}' is missing")),
            Self::Repeated(name) => invalid(&format!("Query variable '{name}' is specified more than once")),
            Self::BadVersion => invalid("Query variable 'api-version' must be a date, 2018-02-01 or later"),
            Self::SeveralSelectors => invalid("Only one of 'client_id', 'object_id' and 'msi_res_id' may be specified"),
            Self::IdentityNotFound => invalid("Identity not found"),
            Self::SeveralIdentities => invalid(
                "Multiple user assigned identities exist, please specify the clientId / resourceId of the identity \
                 in the token request",
            ),
            Self::TooLong => invalid("The request URI is longer than 8192 bytes"),
            Self::UnknownResource { resource, tenant_id } => traced(
                "invalid_resource",
                format!(
                    "{}: The resource principal named {resource} was not found in the tenant named {tenant_id}.",
                    if documented { "AADSTS50001" } else { "AADSTS500011" }
                ),
            ),
            Self::NotAssigned { client_id, app_id } => traced(
                "invalid_grant",
                format!(
                    "AADSTS501051: Application '{client_id}' is not assigned to a role for the application '{app_id}'."
                ),
            ),
            Self::UnknownTenant(id) => traced("invalid_tenant", format!("AADSTS90002: Tenant '{id}' not found.")),
            Self::RetiredEndpoint(path) => {
                status = StatusCode::UNAUTHORIZED;
                ("unknown_source", format!("Unknown Source {path}"))
            }
            Self::OtherHost(host) => {
                status = StatusCode::FORBIDDEN;
                (
                    "access_denied",
                    format!("This proxy answers for 169.254.169.254 only, and does not forward to {host}"),
                )
            }
        };
        refuse(status, error, description)
    }
}

/// The answer that goes with a bare status.
pub(crate) fn for_fault(status: StatusCode) -> Response {
    let (error, description) = match status.as_u16() {
        404 => ("not_found", "Not found"),
        410 => ("gone", "The service is being updated and will be back within 70 seconds"),
        429 => ("too_many_requests", "Temporarily throttled, too many requests"),
        500.. => ("unknown", "Failed to retrieve token from the Active directory"),
        _ => ("invalid_request", status.canonical_reason().unwrap_or("Invalid request")),
    };
    refuse(status, error, description.to_owned())
}

fn refuse(status: StatusCode, error: &str, description: String) -> Response {
    reply(status, &body(error, &description), description.chars().take(300).collect())
}

fn body(error: &str, description: &str) -> Value {
    json!({"error": error, "error_description": description})
}
