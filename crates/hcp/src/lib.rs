//! A fake of HCP's workload identity federation, with credential files and a client that reads them as the Go SDK does.
//!
//! Neither the fake nor the client can reach beyond loopback: a public name works only once [`Hcp::resolve`] has
//! pointed it at another fake. HCP's server is closed, so the statuses and texts of its refusals are assumed.
//!
//! ```
//! # use understudy_azure::{Azure, DEMO_RESOURCE, PUBLIC_ORIGINS, TokenVersion};
//! # use understudy_hcp::{CredentialFile, Hcp, Provider, Source};
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let home = tempfile::tempdir()?;
//! let (azure, hcp) = (Azure::demo()?, Hcp::demo()?);
//! hcp.resolve(&PUBLIC_ORIGINS, &azure.url());
//! let trust = Provider::oidc(&azure.issuer(TokenVersion::V1), &[DEMO_RESOURCE], "jwt_claims.sub is not empty");
//! let provider = hcp.save_provider("demo", "azure", trust)?;
//!
//! azure.ready().await;
//! let client = hcp.client(home.path());
//! CredentialFile::workload(&provider, Source::azure(DEMO_RESOURCE, None))?.write(&client.credential_path())?;
//! let caller = client.get("/iam/2019-12-10/caller-identity").await?;
//! assert_eq!(caller["principal"]["service"]["name"], "demo");
//! # Ok(()) }
//! ```

mod api;
mod bearer;
mod client;
mod directory;
mod exchange;
mod geography;
mod json;
mod loopback;
mod provider;
mod status;

use std::{io, path::Path, sync::Arc, time::Duration};

use axum::Router;
use parking_lot::Mutex;
use understudy_sim::{Clock, Listener, Seed, TestCa};

pub use reqwest::Method;

pub use crate::{
    client::{Client, ClientError, CredentialFile, Source},
    directory::{Key, Role},
    exchange::Refusal,
    provider::Provider,
    status::Status,
};
use crate::{directory::Directory, exchange::KeyCache, geography::Geography, loopback::Loopback};

/// How the fake behaves. Every setting can change while it runs.
#[derive(Clone, Debug)]
pub struct Settings {
    pub organization_id: String,
    pub project_id: String,
    /// Of the access tokens that HCP gives out. One hour by default.
    pub token_lifetime: Duration,
    /// How far past its times a subject token is still accepted. One minute by default.
    pub leeway: Duration,
    /// Whether issuers that differ only by a final slash count as one. Off by default.
    pub lenient_issuer_slash: bool,
}

/// A running fake, with one organization and one project. It stops when dropped.
pub struct Hcp {
    listener: Listener,
    ca: TestCa,
    platform: Arc<Platform>,
}

/// What the handlers share.
struct Platform {
    clock: Clock,
    directory: Mutex<Directory>,
    loopback: Loopback,
    keys: KeyCache,
}

impl Hcp {
    /// An empty project, served over TLS from `ca`. Needs a Tokio runtime.
    pub fn start(seed: Seed, clock: Clock, ca: &TestCa) -> io::Result<Self> {
        let platform = Arc::new(Platform {
            clock: clock.clone(),
            directory: Mutex::new(Directory::new(seed.derive("hcp"), clock.clone())),
            loopback: Loopback::new(ca).map_err(io::Error::other)?,
            keys: KeyCache::default(),
        });
        let router = Router::new().fallback(api::answer).with_state(platform.clone());
        let listener = Listener::start(router, clock, status::for_fault)?;
        listener.set_tls(Some(ca.tls(&[])));
        let hcp = Self { listener, ca: ca.clone(), platform };
        for geography in [Geography::Us, Geography::Eu] {
            hcp.resolve(&[geography.api_origin(), geography.auth_origin()], &hcp.url());
        }
        Ok(hcp)
    }

    /// A project with the Admin service principal `demo`, and the Packer bucket `demo` with the channel `latest`.
    pub fn demo() -> io::Result<Self> {
        let hcp = Self::start(Seed::random(), Clock::flowing(), &TestCa::generate())?;
        hcp.save_principal("demo", Some(Role::Admin)).map_err(io::Error::other)?;
        hcp.create_channel("demo", "latest");
        Ok(hcp)
    }

    /// The address of both the API and the OAuth endpoint, with no final slash.
    pub fn url(&self) -> String {
        self.listener.url()
    }

    /// The CA that clients must trust.
    pub fn ca(&self) -> &TestCa {
        &self.ca
    }

    /// For faults and the journal, whose notes explain each refusal.
    pub fn listener(&self) -> &Listener {
        &self.listener
    }

    /// The variables that point the Go SDK here. It also needs [`Hcp::ca`] in the file that `SSL_CERT_FILE` names.
    pub fn variables(&self) -> [(&'static str, String); 4] {
        let settings = &self.platform.directory.lock().settings;
        [
            ("HCP_API_ADDRESS", self.listener.address().to_string()),
            ("HCP_AUTH_URL", self.url()),
            ("HCP_ORGANIZATION_ID", settings.organization_id.clone()),
            ("HCP_PROJECT_ID", settings.project_id.clone()),
        ]
    }

    /// Sends requests for URLs under any of `public` to the loopback URL `local`, for the fake and its clients.
    pub fn resolve(&self, public: &[&str], local: &str) {
        public.iter().for_each(|public| self.platform.loopback.resolve(public, local));
    }

    /// A client whose home folder, and so whose token cache, is `home`.
    pub fn client(&self, home: &Path) -> Client {
        Client::new(home, self.platform.loopback.clone(), self.platform.clock.clone())
    }

    pub fn settings(&self) -> Settings {
        self.platform.directory.lock().settings.clone()
    }

    pub fn configure(&self, change: impl FnOnce(&mut Settings)) {
        change(&mut self.platform.directory.lock().settings);
    }

    /// Creates a service principal, or sets its role in the project. That applies to tokens already issued too.
    pub fn save_principal(&self, name: &str, role: Option<Role>) -> Result<(), Status> {
        let mut directory = self.platform.directory.lock();
        if !directory.principals.contains_key(name) {
            directory.create_principal(name)?;
        }
        directory.principal(name).map(|principal| principal.role = role)
    }

    pub fn create_key(&self, principal: &str) -> Result<Key, Status> {
        self.platform.directory.lock().create_key(principal)
    }

    /// Creates or replaces a provider, and returns its resource name.
    pub fn save_provider(&self, principal: &str, name: &str, provider: Provider) -> Result<String, Status> {
        self.platform.directory.lock().save_provider(principal, name, provider)?;
        Ok(self.provider_name(principal, name))
    }

    /// The resource name that a principal has, or would have.
    pub fn principal_name(&self, principal: &str) -> String {
        self.platform.directory.lock().resource_name(principal)
    }

    /// The resource name that a provider has, or would have.
    pub fn provider_name(&self, principal: &str, name: &str) -> String {
        provider::resource_name(&self.principal_name(principal), name)
    }

    /// Creates a Packer channel, and its bucket, pointing at an active version.
    pub fn create_channel(&self, bucket: &str, channel: &str) {
        self.platform.directory.lock().channels.insert((bucket.to_owned(), channel.to_owned()));
    }

    /// Refuses every access token issued so far.
    pub fn revoke_tokens(&self) {
        let mut directory = self.platform.directory.lock();
        directory.token_secret = directory.token_secret.derive("next");
    }
}
