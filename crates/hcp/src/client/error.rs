use serde_json::Value;

use crate::Refusal;

/// A failure, in the Go SDK's words. None of them quotes a token.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ClientError {
    /// The variables or the credential file are wrong. Nothing was sent.
    #[error("{0}")]
    Config(String),
    /// The credential source gave no subject token.
    #[error("failed to get new token: {0}")]
    Source(String),
    #[error("failed to get new token: exchange token status code {status}: {body}")]
    Exchange { status: u16, body: String },
    #[error("failed to get new token: oauth2: {error:?} {description:?}")]
    Key { error: String, description: String },
    /// HCP gave no answer, or one that cannot be read.
    #[error("{0}")]
    Unanswered(String),
    /// The client had an access token, and the API refused the call.
    #[error("[{status}] {body}")]
    Api { status: u16, body: String },
}

impl ClientError {
    /// Which of the fake's checks an exchange failed.
    pub fn refusal(&self) -> Option<Refusal> {
        let Self::Exchange { body, .. } = self else { return None };
        Refusal::of(serde_json::from_str::<Value>(body).ok()?["message"].as_str()?)
    }
}
