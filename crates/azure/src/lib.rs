//! A fake Azure VM: its instance metadata service (IMDS), and the Entra issuer behind its managed identities.
//!
//! One loopback listener answers for both. It also takes proxy requests for `169.254.169.254`, and never forwards.
//! Nothing here was compared with real Azure: behaviour follows Microsoft's documents and what real clients need.
//!
//! ```
//! # use understudy_azure::{Azure, DEMO_RESOURCE};
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?;
//! let azure = Azure::demo()?;
//! let answer = http.get(azure.token_url(DEMO_RESOURCE)).header("Metadata", "true").send().await?;
//! assert_eq!(answer.status(), 200);
//! # Ok(()) }
//! ```

mod directory;
mod entra;
mod imds;
mod instance;
mod issuer;
mod keys;
mod refusal;
mod routes;
mod settings;
mod throttle;

use std::{
    io,
    sync::{Arc, OnceLock},
};

use axum::Router;
use parking_lot::RwLock;
use understudy_sim::{Clock, Listener, Seed};

use crate::{directory::Directory, issuer::Issuer, throttle::Throttle};
pub use crate::{
    directory::{App, Assignment, Identity, TokenVersion},
    refusal::ListedError,
    settings::{Settings, Vm},
};

/// The real addresses for which [`Azure::url`] stands in.
pub const PUBLIC_ORIGINS: [&str; 3] = ["http://169.254.169.254", entra::V1_ORIGIN, entra::LOGIN_ORIGIN];
/// The Application ID URI of the app that [`Azure::demo`] registers.
pub const DEMO_RESOURCE: &str = "api://demo";

/// A running fake. It stops when dropped.
pub struct Azure {
    listener: Listener,
    cloud: Arc<Cloud>,
}

/// What the handlers share.
struct Cloud {
    seed: Seed,
    clock: Clock,
    port: OnceLock<u16>,
    directory: RwLock<Directory>,
    issuer: Issuer,
    throttle: Throttle,
}

impl Azure {
    /// A VM with no identity, in a tenant with no app of its own. Needs a Tokio runtime.
    pub fn start(seed: Seed, clock: Clock) -> io::Result<Self> {
        let seed = seed.derive("azure");
        let cloud = Arc::new(Cloud {
            seed,
            clock: clock.clone(),
            port: OnceLock::new(),
            directory: RwLock::new(Directory::new(seed)),
            issuer: Issuer::new(seed, clock.clone()),
            throttle: Throttle::default(),
        });
        let router = Router::new().fallback(routes::answer).with_state(cloud.clone());
        let listener = Listener::start(router, clock, refusal::for_fault)?;
        cloud.port.get_or_init(|| listener.address().port());
        Ok(Self { listener, cloud })
    }

    /// A VM with one user-assigned identity, `demo`, that can get tokens for [`DEMO_RESOURCE`].
    pub fn demo() -> io::Result<Self> {
        let azure = Self::start(Seed::random(), Clock::flowing())?;
        azure.attach(azure.new_identity("demo", Assignment::User));
        azure.register(azure.new_app("demo"));
        Ok(azure)
    }

    /// Waits for the signing keys, which are generated in the background. Requests wait for them anyway, but on a busy
    /// machine that can outlast a client with a short deadline.
    pub async fn ready(&self) {
        self.cloud.issuer.keys.published().await;
    }

    /// The fake's address, with no final slash.
    pub fn url(&self) -> String {
        self.listener.url()
    }

    /// Where the VM's default identity gets a token for `resource`, given the header `Metadata: true`.
    pub fn token_url(&self, resource: &str) -> String {
        let resource: String = url::form_urlencoded::byte_serialize(resource.as_bytes()).collect();
        format!("{}/metadata/identity/oauth2/token?api-version=2018-02-01&resource={resource}", self.url())
    }

    /// Where the keys of all tenants are.
    pub fn jwks_url(&self) -> String {
        self.url() + "/common/discovery/keys"
    }

    /// For faults and the journal. A fault on the route `/metadata` hits IMDS and spares Entra.
    pub fn listener(&self) -> &Listener {
        &self.listener
    }

    pub fn tenant_id(&self) -> String {
        self.cloud.directory.read().tenant_id.clone()
    }

    /// The `iss` of this tenant's tokens.
    pub fn issuer(&self, version: TokenVersion) -> String {
        entra::issuer(&self.tenant_id(), version)
    }

    /// An identity with ids drawn from the seed. It has no effect until it is attached.
    pub fn new_identity(&self, name: &str, assignment: Assignment) -> Identity {
        let ids = self.cloud.seed.derive("identity").derive(name);
        Identity { name: name.to_owned(), assignment, client_id: ids.nth(0).uuid(), object_id: ids.nth(1).uuid() }
    }

    /// An app known as `api://<name>`, with an id drawn from the seed. It has no effect until it is registered.
    pub fn new_app(&self, name: &str) -> App {
        App::new(name, self.cloud.seed.derive("app").derive(name).uuid(), format!("api://{name}"))
    }

    /// Replaces an identity of the same name. A VM has one system-assigned identity at most.
    pub fn attach(&self, identity: Identity) {
        let identities = &mut self.cloud.directory.write().identities;
        let both_system = |other: &Identity| [other.assignment, identity.assignment] == [Assignment::System; 2];
        identities.retain(|other| other.name != identity.name && !both_system(other));
        identities.push(identity);
    }

    /// The identity gets no new tokens; those already issued stay valid.
    pub fn detach(&self, name: &str) -> Option<Identity> {
        self.cloud.directory.write().identities.extract_if(.., |identity| identity.name == name).next()
    }

    pub fn identities(&self) -> Vec<Identity> {
        self.cloud.directory.read().identities.clone()
    }

    /// Replaces an app of the same name. As in Azure, tokens already cached do not show the change.
    pub fn register(&self, app: App) {
        let apps = &mut self.cloud.directory.write().apps;
        match apps.iter_mut().find(|other| other.name == app.name) {
            Some(other) => *other = app,
            None => apps.push(app),
        }
    }

    pub fn unregister(&self, name: &str) -> Option<App> {
        self.cloud.directory.write().apps.extract_if(.., |app| app.name == name).next()
    }

    /// The tenant's own apps, oldest first.
    pub fn apps(&self) -> Vec<App> {
        self.cloud.directory.read().apps.clone()
    }

    /// Puts the VM, its identities and the apps in another tenant. Earlier tenants keep their discovery documents.
    pub fn move_to_tenant(&self, tenant_id: &str) {
        let mut directory = self.cloud.directory.write();
        directory.tenant_id = tenant_id.to_lowercase();
        directory.tenants.insert(tenant_id.to_lowercase());
    }

    pub fn configure(&self, change: impl FnOnce(&mut Settings)) {
        change(&mut self.cloud.directory.write().settings);
    }
}
