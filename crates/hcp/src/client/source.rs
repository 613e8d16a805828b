//! Where a credential file's subject token comes from.

use std::{collections::BTreeMap, time::Duration};

use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Client, ClientError};

/// One attempt, one second: a weakness that Azure's own SDKs do not share.
const URL_DEADLINE: Duration = Duration::from_secs(1);

/// A credential source. One that was read from a file may name no kind or several, which validation refuses.
#[derive(Default, Serialize, Deserialize)]
pub struct Source {
    #[serde(skip_serializing_if = "Option::is_none")]
    aws: Option<Members>,
    #[serde(skip_serializing_if = "Option::is_none")]
    url: Option<Members>,
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<Members>,
    #[serde(skip_serializing_if = "Option::is_none")]
    env: Option<Members>,
    #[serde(skip_serializing_if = "Option::is_none")]
    token: Option<Members>,
}

/// The members of all kinds of source, in the order in which the CLI writes them.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Members {
    #[serde(skip_serializing_if = "String::is_empty")]
    url: String,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    headers: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    path: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    var: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    token: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    format_type: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    subject_cred_pointer: String,
}

#[derive(Clone, Copy)]
enum Kind {
    Aws,
    Url,
    File,
    Env,
    Token,
}

impl Source {
    /// `--azure`. Like the CLI, it pastes the values into the URL unescaped.
    pub fn azure(resource: &str, client_id: Option<&str>) -> Self {
        let identity = client_id.map(|id| format!("&client_id={id}")).unwrap_or_default();
        let url = "http://169.254.169.254/metadata/identity/oauth2/token?api-version=2018-02-01";
        let headers = [("Metadata".into(), "True".into())].into();
        Self::url(&format!("{url}&resource={resource}{identity}"), headers, Some("/access_token"))
    }

    /// `--source-url`, with `--source-header` and `--source-json-pointer`.
    pub fn url(url: &str, headers: BTreeMap<String, String>, pointer: Option<&str>) -> Self {
        Self { url: Some(Members { url: url.into(), headers, ..Members::at(pointer) }), ..Self::default() }
    }

    /// `--source-file`.
    pub fn file(path: &str, pointer: Option<&str>) -> Self {
        Self { file: Some(Members { path: path.into(), ..Members::at(pointer) }), ..Self::default() }
    }

    /// `--source-env`.
    pub fn env(variable: &str, pointer: Option<&str>) -> Self {
        Self { env: Some(Members { var: variable.into(), ..Members::at(pointer) }), ..Self::default() }
    }

    /// The token itself, which the SDK reads and the CLI never writes.
    pub fn token(token: &str) -> Self {
        Self { token: Some(Members { token: token.into(), ..Members::default() }), ..Self::default() }
    }

    fn only(&self) -> Result<(Kind, &Members), &'static str> {
        let kinds = [Kind::Aws, Kind::Url, Kind::File, Kind::Env, Kind::Token];
        let members = [&self.aws, &self.url, &self.file, &self.env, &self.token];
        let mut given = kinds.into_iter().zip(members).filter_map(|(kind, members)| Some((kind, members.as_ref()?)));
        match (given.next(), given.next()) {
            (Some(only), None) => Ok(only),
            (None, _) => Err("a credential source must be configured"),
            _ => Err("only one credential source may be configured"),
        }
    }

    pub(super) fn validate(&self) -> Result<(), String> {
        let (kind, members) = self.only()?;
        let problem = match kind {
            Kind::Aws => "the aws source is not simulated; use a url, file, env or token source",
            Kind::Url if members.url.is_empty() => "non-empty URL is required",
            Kind::Url if let Err(error) = url::Url::parse(&members.url) => {
                return Err(format!("failed to parse url {:?}: {error}", members.url));
            }
            Kind::File if members.path.is_empty() => "path must be set",
            Kind::Env if members.var.is_empty() => "environment variable must be specified",
            Kind::Token if members.token.is_empty() => "token must be set",
            Kind::Token => return Ok(()),
            Kind::Url | Kind::File | Kind::Env => return Ok(members.validate_format()?),
        };
        Err(problem.into())
    }

    pub(super) async fn subject_token(&self, client: &Client) -> Result<String, ClientError> {
        let failed = |why: &str| ClientError::Source(why.to_owned());
        let (kind, members) = self.only().map_err(failed)?;
        let (text, empty) = match kind {
            Kind::Aws | Kind::Token => return Ok(members.token.clone()),
            Kind::Url => (members.get(client).await?, "response body is empty"),
            Kind::File => {
                let text = client.read(members.path.as_ref()).map_err(ClientError::Source)?;
                (text.trim().to_owned(), "credential file is empty")
            }
            Kind::Env => {
                let value = client.env.get(&members.var).ok_or_else(|| failed("environment variable not found"))?;
                (value.clone(), "environment variable value is empty")
            }
        };
        match members.format_type.as_str() {
            _ if text.is_empty() => Err(failed(empty)),
            "json" => members.follow_pointer(&text).map_err(ClientError::Source),
            _ => Ok(text),
        }
    }
}

impl Members {
    fn at(pointer: Option<&str>) -> Self {
        let Some(pointer) = pointer else { return Self::default() };
        Self { format_type: "json".into(), subject_cred_pointer: pointer.into(), ..Self::default() }
    }

    fn validate_format(&self) -> Result<(), &'static str> {
        match (self.format_type.as_str(), self.subject_cred_pointer.as_str()) {
            ("" | "value", "") => Ok(()),
            ("" | "value", _) => Err(r#"subject credential pointer must not be set with format type "value""#),
            ("json", "") => Err(r#"subject credential pointer must be set with format type "json""#),
            ("json", pointer) if pointer.starts_with('/') => Ok(()),
            ("json", _) => Err(r#"subject credential pointer is invalid: it must start with a "/""#),
            _ => Err(r#"format type must either be "value" or "json""#),
        }
    }

    async fn get(&self, client: &Client) -> Result<String, ClientError> {
        let dress = |request: reqwest::RequestBuilder| {
            self.headers.iter().fold(request, |request, (name, value)| request.header(name, value))
        };
        match client.loopback.fetch(Method::GET, &self.url, URL_DEADLINE, dress).await {
            Ok(answer) if answer.status.is_success() => Ok(answer.body),
            Ok(answer) => Err(ClientError::SourceRefused { status: answer.status.as_u16(), body: answer.body }),
            Err(error) => {
                Err(ClientError::Source(format!("invalid response retrieving token: Get {:?}: {error}", self.url)))
            }
        }
    }

    fn follow_pointer(&self, text: &str) -> Result<String, String> {
        let json = match serde_json::from_str(text) {
            Ok(json @ Value::Object(_)) => json,
            Ok(_) => return Err("failed to unmarshal json value: expected an object".into()),
            Err(error) => return Err(format!("failed to unmarshal json value: {error}")),
        };
        let mut found = &json;
        for key in self.subject_cred_pointer.split('/').skip(1) {
            found = found.pointer(&format!("/{key}")).ok_or_else(|| format!("Object has no key '{key}'"))?;
        }
        let go_type = match found {
            Value::String(token) => return Ok(token.clone()),
            Value::Null => "<nil>",
            Value::Bool(_) => "bool",
            Value::Number(_) => "float64",
            Value::Array(_) => "[]interface {}",
            Value::Object(_) => "map[string]interface {}",
        };
        Err(format!("credential must be a string; got {go_type}"))
    }
}
