//! The credential file: written as `hcp iam workload-identity-providers create-cred-file` does, read as the SDK does.

use std::{fs::OpenOptions, io::Write, os::unix::fs::OpenOptionsExt, path::Path};

use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};

use super::{ClientError, Source};
use crate::json;

const WORKLOAD: &str = "workload";
const KEY: &str = "service_principal_creds";

/// It may hold a secret, so it has no `Debug`.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CredentialFile {
    scheme: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    workload: Option<Workload>,
    #[serde(skip_serializing_if = "Option::is_none")]
    oauth: Option<OAuth>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct Workload {
    pub provider_resource_name: String,
    #[serde(flatten)]
    pub source: Source,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct OAuth {
    pub client_id: String,
    pub client_secret: String,
}

/// What a valid file holds.
pub(super) enum Credentials {
    Workload(Box<Workload>),
    Key(OAuth),
}

impl CredentialFile {
    /// A file that exchanges the token from `source` at the provider with this resource name.
    pub fn workload(provider: &str, source: Source) -> Result<Self, ClientError> {
        let rest = provider.strip_prefix("iam/project/").and_then(|rest| after(rest, "/service-principal/"));
        if rest.and_then(|rest| after(rest, "/workload-identity-provider/")).is_none() {
            return Err(ClientError::Config(format!(
                "{provider:?} is not a provider's resource name: \
                 iam/project/PROJECT/service-principal/PRINCIPAL/workload-identity-provider/NAME"
            )));
        }
        source.validate().map_err(ClientError::Config)?;
        let workload = Workload { provider_resource_name: provider.to_owned(), source };
        Ok(Self { scheme: WORKLOAD.into(), workload: Some(workload), oauth: None })
    }

    /// A file that signs in with a service principal's key.
    pub fn key(client_id: &str, client_secret: &SecretString) -> Self {
        let oauth = OAuth { client_id: client_id.to_owned(), client_secret: client_secret.expose_secret().to_owned() };
        Self { scheme: KEY.into(), workload: None, oauth: Some(oauth) }
    }

    /// The file's bytes: no final newline, and Go's escapes for what HTML treats specially.
    pub fn to_json(&self) -> String {
        let json = serde_json::to_string_pretty(self).expect("a credential file is JSON");
        "&<>\u{2028}\u{2029}".chars().fold(json, |json, c| json.replace(c, &format!("\\u{:04x}", c as u32)))
    }

    pub fn write(&self, path: &Path) -> Result<(), ClientError> {
        if path.extension().is_none_or(|extension| extension != "json") {
            return Err(ClientError::Config(format!("the name {} must end in .json", path.display())));
        }
        write_private(path, &self.to_json())
    }

    /// Whether the SDK would accept this text and the fake can play it; if not, why.
    pub fn check(text: &str) -> Result<(), String> {
        Self::parse(text).map(drop)
    }

    pub(super) fn parse(text: &str) -> Result<Credentials, String> {
        let file: Self = json::decode(text).map_err(|why| format!("failed to unmarshal credential file: {why}"))?;
        match (file.scheme.as_str(), file.workload, file.oauth) {
            (WORKLOAD | KEY, Some(_), Some(_)) => Err("only one of oauth or workload may be set".into()),
            (WORKLOAD, None, _) => Err(format!("workload config must be set when scheme is {WORKLOAD:?}")),
            (KEY, _, None) => Err(format!("oauth config must be set when scheme is {KEY:?}")),
            (WORKLOAD, Some(workload), _) if workload.provider_resource_name.is_empty() => {
                Err("workload: workload identity provider resource name must be set".into())
            }
            (WORKLOAD, Some(workload), _) => match workload.source.validate() {
                Ok(()) => Ok(Credentials::Workload(Box::new(workload))),
                Err(why) => Err(format!("workload: {why}")),
            },
            (KEY, _, Some(key)) if key.client_id.is_empty() || key.client_secret.is_empty() => {
                Err("oauth: both client_id and client_secret must be set".into())
            }
            (KEY, _, Some(key)) => Ok(Credentials::Key(key)),
            _ => Err(format!("scheme must be one of: {KEY:?}, {WORKLOAD:?}")),
        }
    }
}

/// What follows `separator`, if there is something on both sides of it.
fn after<'a>(text: &'a str, separator: &str) -> Option<&'a str> {
    text.split_once(separator).filter(|(before, after)| !before.is_empty() && !after.is_empty()).map(|(_, after)| after)
}

/// With the mode that the CLI and the SDK give their files.
pub(super) fn write_private(path: &Path, text: &str) -> Result<(), ClientError> {
    let write = || {
        path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        OpenOptions::new().write(true).create(true).truncate(true).mode(0o700).open(path)?.write_all(text.as_bytes())
    };
    write().map_err(|error| ClientError::Config(format!("failed to write {}: {error}", path.display())))
}
