//! A client that finds credentials, signs in and caches as hcp-sdk-go 0.174.0 does.

mod cache;
mod cred_file;
mod error;
mod sign_in;
mod source;

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, Read},
    path::{Component, Path, PathBuf},
    time::Duration,
};

use reqwest::Method;
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};
use understudy_sim::Clock;

use self::{
    cache::{Cache, Entry},
    cred_file::{Credentials, OAuth, write_private},
};
pub use self::{cred_file::CredentialFile, error::ClientError, source::Source};
use crate::{geography::Geography, loopback::Loopback};

pub(crate) const API_AUDIENCE: &str = "https://api.hashicorp.cloud";
const DEADLINE: Duration = Duration::from_secs(10);
/// A cached token with no more than this to live is not used.
const EXPIRY_MARGIN: Duration = Duration::from_secs(15);
const LONGEST_FILE: u64 = 1 << 20;

/// One workload's SDK. It sees the variables in [`Client::env`], never those of the process.
#[derive(Clone)]
pub struct Client {
    /// `HCP_CRED_FILE`, `HCP_CLIENT_ID`, `HCP_CLIENT_SECRET`, `HCP_GEOGRAPHY`, `HCP_API_ADDRESS`, `HCP_AUTH_URL`, and
    /// whatever an `env` source reads.
    pub env: BTreeMap<String, String>,
    /// Off to act as an SDK older than 0.154.0.
    pub cache_knows_geography: bool,
    /// On for credential files from a stranger: paths must then be relative, and stay inside the home folder.
    pub confined: bool,
    home: PathBuf,
    loopback: Loopback,
    clock: Clock,
}

impl Client {
    pub(crate) fn new(home: &Path, loopback: Loopback, clock: Clock) -> Self {
        Self { env: BTreeMap::new(), cache_knows_geography: true, confined: false, home: home.into(), loopback, clock }
    }

    /// Where the client looks for its credential file. Relative paths start at the home folder.
    pub fn credential_path(&self) -> PathBuf {
        self.home.join(self.credential_name())
    }

    pub fn cache_path(&self) -> PathBuf {
        self.home.join(".config/hcp/creds-cache.json")
    }

    /// The cached token, or else a new one.
    pub async fn access_token(&self) -> Result<SecretString, ClientError> {
        let (credentials, geography) = (self.credentials().map_err(ClientError::Config)?, self.geography()?);
        let mut cache = Cache::read(&self.cache_path());
        let (entries, name) = cache.place(&credentials);
        let usable = |entry: &&Entry| {
            entry.access_token_expiry > self.clock.after(EXPIRY_MARGIN)
                && (!self.cache_knows_geography || entry.geography == Some(geography))
        };
        if let Some(entry) = entries.get(name).filter(usable) {
            return Ok(entry.access_token.as_str().into());
        }
        let issued = match &credentials {
            Credentials::Workload(workload) => self.exchange(workload).await?,
            Credentials::Key(key) => self.present_key(key).await?,
        };
        let entry = Entry {
            access_token: issued.access_token.clone(),
            access_token_expiry: self.clock.after(Duration::from_secs(issued.expires_in.into())),
            geography: self.cache_knows_geography.then_some(geography),
        };
        entries.insert(name.to_owned(), entry);
        write_private(&self.cache_path(), &json!(cache).to_string())?;
        Ok(issued.access_token.into())
    }

    pub async fn get(&self, path: &str) -> Result<Value, ClientError> {
        self.call(Method::GET, path, None).await
    }

    /// Calls the API. As in the SDK, a 401 neither evicts the cached token nor causes a new exchange.
    pub async fn call(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Value, ClientError> {
        let token = self.access_token().await?;
        let url = format!("{}/{}", self.api_origin()?, path.trim_start_matches('/'));
        let dress = |request: reqwest::RequestBuilder| {
            body.into_iter().fold(request.bearer_auth(token.expose_secret()), reqwest::RequestBuilder::json)
        };
        let unanswered = |why: String| ClientError::Unanswered(format!("{method} {url:?}: {why}"));
        let answer = self.loopback.fetch(method.clone(), &url, DEADLINE, dress).await;
        match answer.map_err(|error| unanswered(error.to_string()))? {
            answer if !answer.status.is_success() => {
                Err(ClientError::Api { status: answer.status.as_u16(), body: answer.body })
            }
            answer => serde_json::from_str(&answer.body).map_err(|error| unanswered(format!("not JSON: {error}"))),
        }
    }

    fn credentials(&self) -> Result<Credentials, String> {
        match ["HCP_CLIENT_ID", "HCP_CLIENT_SECRET"].map(|name| self.env.get(name).cloned()) {
            [Some(client_id), Some(client_secret)] if client_id.is_empty() || client_secret.is_empty() => {
                Err("both client ID and secret must be provided".into())
            }
            [Some(client_id), Some(client_secret)] => Ok(Credentials::Key(OAuth { client_id, client_secret })),
            _ => {
                let browser = |why| format!("{why}; the SDK would now open a browser, which is not simulated");
                CredentialFile::parse(&self.read(self.credential_name()).map_err(browser)?)
            }
        }
    }

    fn credential_name(&self) -> &Path {
        self.variable("HCP_CRED_FILE").unwrap_or(".config/hcp/cred_file.json").as_ref()
    }

    fn geography(&self) -> Result<Geography, ClientError> {
        match self.variable("HCP_GEOGRAPHY") {
            None | Some("us") => Ok(Geography::Us),
            Some("eu") => Ok(Geography::Eu),
            Some(other) => Err(ClientError::Config(format!("HCP_GEOGRAPHY must be us or eu, not {other:?}"))),
        }
    }

    fn api_origin(&self) -> Result<String, ClientError> {
        let default = self.geography()?.api_origin();
        Ok(self.variable("HCP_API_ADDRESS").map_or(default.to_owned(), |address| format!("https://{address}")))
    }

    fn variable(&self, name: &str) -> Option<&str> {
        self.env.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    fn read(&self, path: &Path) -> Result<String, String> {
        if self.confined && !path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
            return Err(format!("{path:?} is outside the workload's folder; use a relative path without `..`"));
        }
        let read = File::open(self.home.join(path)).and_then(|file| io::read_to_string(file.take(LONGEST_FILE)));
        read.map_err(|_| format!("failed to open credential file {path:?}"))
    }
}
