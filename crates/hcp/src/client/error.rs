use serde_json::Value;

use crate::{Refusal, loopback::FetchError};

/// A failure, in the Go SDK's words. None of them quotes a token.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ClientError {
    /// The variables or the credential file are wrong. Nothing was sent.
    #[error("{0}")]
    Config(String),
    /// The credential source gave no subject token.
    #[error("failed to get new token: {0}")]
    Source(String),
    #[error("failed to get new token: subject token response failed with status code {status}: {body}")]
    SourceRefused { status: u16, body: String },
    #[error("failed to get new token: exchange token status code {status}: {body}")]
    Exchange { status: u16, body: String },
    #[error("failed to get new token: oauth2: {error:?} {description:?}")]
    Key { status: u16, error: String, description: String },
    /// HCP gave no answer, or one that cannot be read.
    #[error("{0}")]
    Unanswered(String),
    /// The client had an access token, and the API refused the call.
    #[error("[{status}] {body}")]
    Api { status: u16, body: String },
}

impl ClientError {
    /// The status of the answer that was a refusal.
    pub fn status(&self) -> Option<u16> {
        match self {
            Self::SourceRefused { status, .. }
            | Self::Exchange { status, .. }
            | Self::Key { status, .. }
            | Self::Api { status, .. } => Some(*status),
            Self::Config(_) | Self::Source(_) | Self::Unanswered(_) => None,
        }
    }

    pub fn is_timeout(&self) -> bool {
        matches!(self, Self::Source(why) | Self::Unanswered(why) if why.ends_with(&FetchError::Deadline.to_string()))
    }

    /// Which of the fake's checks an exchange failed.
    pub fn refusal(&self) -> Option<Refusal> {
        let Self::Exchange { body, .. } = self else { return None };
        Refusal::of(serde_json::from_str::<Value>(body).ok()?["message"].as_str()?)
    }
}
