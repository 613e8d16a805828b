//! The two ways to a new access token. Neither retries, not even on 429 or 503.

use reqwest::{Method, RequestBuilder};
use serde::Deserialize;
use serde_json::json;

use super::{
    API_AUDIENCE, Client, ClientError, DEADLINE,
    cred_file::{OAuth, Workload},
};
use crate::{json, loopback::Answer};

/// Absent members are empty, as in Go: a wrong answer shows only at the next call.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Issued {
    pub access_token: String,
    pub expires_in: u32,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct OAuthError {
    error: String,
    error_description: String,
}

impl Client {
    pub(super) async fn exchange(&self, workload: &Workload) -> Result<Issued, ClientError> {
        let body = json!({"jwt_token": workload.source.subject_token(self).await?});
        let url = format!("{}/2019-12-10/{}/exchange-token", self.api_origin()?, workload.provider_resource_name);
        match self.post("exchange token", &url, |request| request.json(&body)).await? {
            answer if answer.status.is_success() => issued("exchange token", &answer),
            answer => Err(ClientError::Exchange { status: answer.status.as_u16(), body: answer.body }),
        }
    }

    /// Tries HTTP Basic, and after a refusal the form, so a wrong secret costs two requests.
    pub(super) async fn present_key(&self, key: &OAuth) -> Result<Issued, ClientError> {
        let origin = self.variable("HCP_AUTH_URL").unwrap_or(self.geography()?.auth_origin());
        let url = format!("{}/oauth2/token", origin.trim_end_matches('/'));
        let (id, secret) = (key.client_id.as_str(), key.client_secret.as_str());
        let form = [
            ("audience", API_AUDIENCE),
            ("grant_type", "client_credentials"),
            ("client_id", id),
            ("client_secret", secret),
        ];
        let escape = |text: &str| url::form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
        let basic = |request: RequestBuilder| request.basic_auth(escape(id), Some(escape(secret))).form(&form[..2]);
        let mut answer = self.post("OAuth token", &url, basic).await?;
        if !answer.status.is_success() {
            answer = self.post("OAuth token", &url, |request| request.form(&form)).await?;
        }
        if answer.status.is_success() {
            return issued("OAuth token", &answer);
        }
        match json::decode::<OAuthError>(&answer.body).unwrap_or_default() {
            refusal if refusal.error.is_empty() => {
                Err(unanswered(format!("oauth2: cannot fetch token: {}", answer.status)))
            }
            refusal => Err(ClientError::Key {
                status: answer.status.as_u16(),
                error: refusal.error,
                description: refusal.error_description,
            }),
        }
    }

    async fn post(
        &self,
        endpoint: &str,
        url: &str,
        dress: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Answer, ClientError> {
        let answer = self.loopback.fetch(Method::POST, url, DEADLINE, dress).await;
        answer.map_err(|error| unanswered(format!("invalid response from {endpoint} endpoint: Post {url:?}: {error}")))
    }
}

fn issued(endpoint: &str, answer: &Answer) -> Result<Issued, ClientError> {
    json::decode(&answer.body)
        .map_err(|why| unanswered(format!("failed to unmarshal response body from {endpoint} endpoint: {why}")))
}

fn unanswered(why: String) -> ClientError {
    ClientError::Unanswered(format!("failed to get new token: {why}"))
}
