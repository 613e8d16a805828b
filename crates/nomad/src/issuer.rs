//! The keyring joined to key material, a clock and listeners.

use std::{
    collections::{BTreeMap, HashMap},
    io,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use axum::{Router, body::Bytes};
use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};
use tokio::sync::Notify;
use understudy_sim::{Clock, KeySource, Listener, Seed, SigningKey, Tls};

use crate::{
    JWKS_PATH, Jwt, Key, KeyName, Keyring, KeyringError, Profile, Rotation, Schedule, Workload, api, jwks::Jwks,
    keyring::MOST_KEYS,
};

/// What the servers' configuration says.
#[derive(Clone, Default)]
pub struct Settings {
    pub profile: Profile,
    pub schedule: Schedule,
    /// The `iss` claim. It also turns on the discovery document.
    pub oidc_issuer: Option<String>,
    /// Replaces the computed `max-age`; zero drops the header.
    pub max_age: Option<Duration>,
    pub tls: Option<Tls>,
}

/// How one server's view of the keyring departs from the leader's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Skew {
    /// It goes on publishing the keys of this moment.
    Frozen,
    /// It publishes the Ed25519 half of each key made from now on.
    Ed25519,
}

/// The servers of one Nomad cluster, as an identity issuer. They stop when the last clone is dropped.
#[derive(Clone)]
pub struct Issuer {
    shared: Arc<Shared>,
    /// The address that all servers share, then each server's own.
    listeners: Arc<[Listener]>,
}

pub(crate) struct Shared {
    seed: Seed,
    pub clock: Clock,
    pub changed: Notify,
    /// Makes each JWT and each `max-age` differ from the last.
    jwts: AtomicU64,
    draws: AtomicU64,
    state: Mutex<State>,
}

pub(crate) struct State {
    pub keyring: Keyring,
    pub settings: Settings,
    /// Keys before this one were made by a release without RSA keys.
    first_rsa: Option<KeyName>,
    views: Vec<View>,
    routed: Option<usize>,
    turn: usize,
    rendered: HashMap<Vec<Listed>, Jwks>,
}

#[derive(Clone)]
enum View {
    Current,
    Frozen(Vec<Listed>),
    Ed25519From(KeyName),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Listed {
    name: KeyName,
    is_rsa: bool,
}

impl Issuer {
    /// One server of the latest release, with a random seed and a clock that follows real time.
    pub fn start() -> io::Result<Self> {
        Self::start_with(Seed::random(), Clock::flowing(), Settings::default(), 1)
    }

    pub fn start_with(seed: Seed, clock: Clock, settings: Settings, servers: usize) -> io::Result<Self> {
        let state = State {
            keyring: Keyring::new(settings.profile.clone(), settings.schedule, clock.now()),
            settings: settings.clone(),
            first_rsa: settings.profile.has_identities.then_some(KeyName(1)),
            views: vec![View::Current; servers.max(1)],
            routed: None,
            turn: 0,
            rendered: HashMap::new(),
        };
        let (changed, jwts, draws) = Default::default();
        let shared = Arc::new(Shared { seed, clock, changed, jwts, draws, state: Mutex::new(state) });
        let listen = |server| Listener::start(api::router(shared.clone(), server), shared.clock.clone(), api::error);
        let listeners = std::iter::once(None).chain((0..servers.max(1)).map(Some)).map(listen);
        let issuer = Self { listeners: listeners.collect::<io::Result<_>>()?, shared };
        issuer.restart(settings);
        Ok(issuer)
    }

    /// The servers restart with other settings. The keys stay.
    pub fn restart(&self, settings: Settings) {
        self.listeners.iter().for_each(|listener| listener.set_tls(settings.tls.clone()));
        let mut state = self.shared.state();
        state.keyring.restart(settings.profile.clone(), settings.schedule);
        state.first_rsa = state.first_rsa.or(settings.profile.has_identities.then(|| state.keyring.next_name()));
        state.settings = settings;
    }

    /// Starts generating the first `count` keys, for a caller that knows that they will be seen.
    pub fn prefetch(&self, count: u32) {
        KeySource::prefetch((1..=count).map(|number| self.shared.source(KeyName(number))));
    }

    pub fn clock(&self) -> &Clock {
        &self.shared.clock
    }

    pub fn url(&self) -> String {
        self.listener().url()
    }

    pub fn jwks_url(&self) -> String {
        self.url() + JWKS_PATH
    }

    /// The address that all servers share: where faults go in, and the journal comes out.
    pub fn listener(&self) -> &Listener {
        &self.listeners[0]
    }

    /// Each server's own address.
    pub fn servers(&self) -> &[Listener] {
        &self.listeners[1..]
    }

    /// The routes behind the shared address.
    pub fn router(&self) -> Router {
        api::router(self.shared.clone(), None)
    }

    /// Reads or changes the keyring, after it has caught up with the clock.
    pub fn keyring<T>(&self, with: impl FnOnce(&mut Keyring) -> T) -> T {
        self.shared.keyring(with)
    }

    /// Makes a new key, as `nomad operator root keyring rotate` does.
    pub fn rotate(&self, rotation: Rotation) -> Result<Key, KeyringError> {
        self.shared.rotate(rotation)
    }

    pub fn key_id(&self, name: KeyName) -> String {
        self.shared.key_id(name)
    }

    /// The leader's JWKS, past faults and journal.
    pub async fn jwks(&self) -> Bytes {
        let listed = self.shared.state().listed(&View::Current);
        self.shared.render(listed).await.plain
    }

    /// Makes a server, counted from 0, disagree with the others, or with `None` catch up.
    pub fn skew(&self, server: usize, skew: Option<Skew>) {
        let mut state = self.shared.state();
        state.views[server] = match skew {
            None => View::Current,
            Some(Skew::Frozen) => View::Frozen(state.listed(&state.views[server])),
            Some(Skew::Ed25519) => View::Ed25519From(state.keyring.next_name()),
        };
    }

    /// Has one server answer for the shared address, or with `None` all in turn.
    pub fn route(&self, server: Option<usize>) {
        self.shared.state().routed = server;
    }

    /// A signed JWT for a workload. Each call gives a new one.
    pub async fn mint(&self, workload: &Workload) -> String {
        self.present(&self.issue(workload)).await
    }

    pub fn issue(&self, workload: &Workload) -> Jwt {
        let unique = self.next_unique();
        self.stamp(workload.claims(unique), workload.ttl, unique)
    }

    /// A JWT with these claims, besides `iss`, `jti` and the times.
    pub fn issue_claims(&self, claims: BTreeMap<String, Value>, ttl: Option<Duration>) -> Jwt {
        self.stamp(claims, ttl, self.next_unique())
    }

    fn next_unique(&self) -> Seed {
        self.shared.seed.derive("jwt").nth(self.shared.jwts.fetch_add(1, Ordering::Relaxed))
    }

    fn stamp(&self, mut claims: BTreeMap<String, Value>, ttl: Option<Duration>, unique: Seed) -> Jwt {
        let state = self.shared.state();
        if let Some(issuer) = &state.settings.oidc_issuer {
            claims.entry("iss".to_owned()).or_insert_with(|| issuer.clone().into());
        }
        Jwt { key: state.keyring.active().name, issued: self.clock().now(), ttl, claims, without: Vec::new(), unique }
    }

    /// The JWT that a client holds now, having renewed `jwt` whenever that was due.
    pub fn renewed(&self, jwt: &Jwt) -> Jwt {
        let issued = jwt.last_renewal(self.clock().now());
        if issued == jwt.issued {
            return jwt.clone();
        }
        let unique = jwt.unique.nth(issued.as_second().unsigned_abs());
        Jwt { key: self.keyring(|keyring| keyring.signer_at(issued)), issued, unique, ..jwt.clone() }
    }

    /// Signs a JWT as it looks at this moment.
    pub async fn present(&self, jwt: &Jwt) -> String {
        let listed = self.shared.state().as_made(jwt.key);
        let key = self.shared.material(listed).await;
        let header = json!({ "alg": key.algorithm(), "kid": self.key_id(jwt.key), "typ": "JWT" });
        key.sign_jwt(&header, &jwt.payload(self.clock()))
    }
}

impl Shared {
    pub fn state(&self) -> MutexGuard<'_, State> {
        let mut state = self.state.lock();
        state.keyring.advance_to(self.clock.now());
        state
    }

    pub fn keyring<T>(&self, with: impl FnOnce(&mut Keyring) -> T) -> T {
        let result = with(&mut self.state().keyring);
        self.changed.notify_waiters();
        result
    }

    pub fn rotate(&self, rotation: Rotation) -> Result<Key, KeyringError> {
        self.keyring(|keyring| {
            if keyring.keys().len() >= MOST_KEYS {
                return Err(KeyringError::TooManyKeys);
            }
            keyring.rotate(rotation);
            Ok(keyring.keys().last().cloned().expect("a key was just added"))
        })
    }

    pub fn key_id(&self, name: KeyName) -> String {
        self.seed.derive("kid").nth(name.0.into()).uuid()
    }

    /// Uniform in `0.0..1.0`.
    pub fn draw(&self) -> f64 {
        self.seed.nth(self.draws.fetch_add(1, Ordering::Relaxed)).fraction()
    }

    fn source(&self, name: KeyName) -> KeySource {
        KeySource::new(self.seed.derive("key").nth(name.0.into()))
    }

    async fn material(&self, key: Listed) -> SigningKey {
        if key.is_rsa {
            self.source(key.name).get().await
        } else {
            SigningKey::ed25519(self.seed.derive("ed25519").nth(key.name.0.into()))
        }
    }

    pub async fn render(&self, listed: Vec<Listed>) -> Jwks {
        if let Some(jwks) = self.state.lock().rendered.get(&listed) {
            return jwks.clone();
        }
        KeySource::prefetch(listed.iter().filter(|key| key.is_rsa).map(|key| self.source(key.name)));
        let mut keys = Vec::new();
        for key in &listed {
            keys.push((self.key_id(key.name), self.material(*key).await));
        }
        let jwks = Jwks::new(keys);
        let mut state = self.state.lock();
        if state.rendered.len() > state.views.len() {
            state.rendered.clear();
        }
        state.rendered.insert(listed, jwks.clone());
        jwks
    }
}

impl State {
    /// The keys that a server lists; with `None`, the one whose turn it is.
    pub fn listed_by(&mut self, server: Option<usize>) -> Vec<Listed> {
        let server = server.or(self.routed).unwrap_or_else(|| {
            self.turn += 1;
            (self.turn - 1) % self.views.len()
        });
        self.listed(&self.views[server])
    }

    fn listed(&self, view: &View) -> Vec<Listed> {
        let current = self.keyring.keys().iter().map(|key| self.as_made(key.name));
        match view {
            View::Current => current.collect(),
            View::Frozen(listed) => listed.clone(),
            View::Ed25519From(first) => {
                current.map(|key| Listed { is_rsa: key.is_rsa && key.name < *first, ..key }).collect()
            }
        }
    }

    fn as_made(&self, name: KeyName) -> Listed {
        Listed { name, is_rsa: self.first_rsa.is_some_and(|first| name >= first) }
    }
}
