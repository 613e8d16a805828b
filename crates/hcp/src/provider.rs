use serde::{Deserialize, Serialize};
use understudy_selector::{Dialect, Selector};
use url::{Host, Url};

use crate::Status;

/// A workload identity provider's settings, under the API's names.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Provider {
    pub description: String,
    pub conditional_access: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) oidc_config: Option<Oidc>,
    #[serde(skip_serializing_if = "Option::is_none")]
    aws_config: Option<Aws>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Oidc {
    pub issuer_uri: String,
    pub allowed_audiences: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Aws {
    account_id: String,
}

impl Provider {
    /// With no audiences, a token's audience must be the provider's resource name.
    pub fn oidc(issuer: &str, audiences: &[impl AsRef<str>], condition: &str) -> Self {
        let allowed_audiences = audiences.iter().map(|audience| audience.as_ref().to_owned()).collect();
        let oidc_config = Some(Oidc { issuer_uri: issuer.to_owned(), allowed_audiences });
        Self { conditional_access: condition.to_owned(), oidc_config, ..Self::default() }
    }

    /// Checks the settings, and returns the parsed condition.
    pub(crate) fn validate(&self) -> Result<Selector, Status> {
        check_length("description", &self.description, 0, 255)?;
        check_length("conditional_access", &self.conditional_access, 5, 511)?;
        match (&self.oidc_config, &self.aws_config) {
            (Some(oidc), None) => oidc.validate()?,
            (None, Some(aws)) => check_length("account_id", &aws.account_id, 12, 12)?,
            _ => return Err(Status::new(400, "exactly one of oidc_config and aws_config must be set")),
        }
        Selector::parse(&self.conditional_access, Dialect::Later).map_err(|error| {
            Status::new(if error.is_rejection() { 400 } else { 501 }, format!("conditional_access: {error}"))
        })
    }
}

impl Oidc {
    fn validate(&self) -> Result<(), Status> {
        check_length("issuer_uri", &self.issuer_uri, 1, 2048)?;
        let public =
            |url: Url| url.scheme() == "https" && matches!(url.host(), Some(Host::Domain(name)) if name.contains('.'));
        if !Url::parse(&self.issuer_uri).is_ok_and(public) {
            return Err(Status::new(400, "issuer_uri must be an https URL with a public host name"));
        }
        if self.allowed_audiences.len() > 16 {
            return Err(Status::new(400, "allowed_audiences holds at most 16 audiences"));
        }
        self.allowed_audiences.iter().try_for_each(|audience| check_length("an audience", audience, 1, 511))
    }
}

pub(crate) fn resource_name(principal: &str, name: &str) -> String {
    format!("{principal}/workload-identity-provider/{name}")
}

/// For principals and providers alike.
pub(crate) fn check_name(name: &str) -> Result<(), Status> {
    check_length("name", name, 3, 36)?;
    let allowed = |(index, c): (usize, char)| c.is_ascii_alphanumeric() || (index > 0 && "_.-".contains(c));
    match name.char_indices().all(allowed) {
        true => Ok(()),
        false => Err(Status::new(400, "name must match ^[A-Za-z0-9][A-Za-z0-9_.-]*$")),
    }
}

fn check_length(what: &str, text: &str, least: usize, most: usize) -> Result<(), Status> {
    match text.chars().count() {
        length if (least..=most).contains(&length) => Ok(()),
        length => Err(Status::new(400, format!("{what} must have {least} to {most} characters, not {length}"))),
    }
}
