use serde::{Deserialize, Serialize};

/// One of HCP's separate installations. A token from one means nothing to the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Geography {
    Us,
    Eu,
}

impl Geography {
    /// The fake plays both, and tells them apart by the name that it was called by.
    pub fn of_host(host: &str) -> Self {
        if host.contains(".eu.hashicorp.com") { Self::Eu } else { Self::Us }
    }

    pub fn api_origin(self) -> &'static str {
        match self {
            Self::Us => "https://api.cloud.hashicorp.com",
            Self::Eu => "https://api.cloud.eu.hashicorp.com",
        }
    }

    pub fn auth_origin(self) -> &'static str {
        match self {
            Self::Us => "https://auth.idp.hashicorp.com",
            Self::Eu => "https://auth.idp.eu.hashicorp.com",
        }
    }
}
