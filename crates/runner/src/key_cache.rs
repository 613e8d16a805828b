//! Follows the keys that Consul has cached for each auth method, and ages that cache when the virtual clock jumps.
//!
//! Consul fetches a JWKS only when no cached key verifies a JWT, and not even then until 30 s before the last `max-age`
//! runs out. Saving any method empties the cache of all.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use axum::{Router, body::Bytes, routing::get};
use jiff::Timestamp;
use serde_json::{Value, json};
use understudy_binding::{AuthMethod, Refusal};
use understudy_events::Kind;
use understudy_nomad::{JWKS_PATH, KeyName};
use understudy_orchestrator::{Call, Login};
use understudy_sim::{Entry, Seed, ServedKeys, SigningKey, StandIn};

use crate::{Session, Stop, fakes::serve_keys};

const EARLY: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(crate) struct KeyCache {
    /// The methods that have had a login since the caches were last emptied, by their names in lower case.
    methods: BTreeMap<String, Cached>,
    /// Where the scenario's own latest login was judged.
    pub login_agent: usize,
}

#[derive(Clone)]
struct Cached {
    source: Source,
    agent: usize,
    jwks: Option<Bytes>,
    /// In virtual time. `None` when a miss makes Consul fetch.
    expires: Option<Timestamp>,
    /// The virtual clock has jumped since the fetch, so Consul's own clock is behind.
    has_jumped: bool,
}

#[derive(Clone, PartialEq)]
enum Source {
    Static,
    Fake(String),
    Foreign,
}

impl KeyCache {
    pub fn jwks(&self, method: &str) -> Option<Value> {
        serde_json::from_slice(self.methods.get(&method.to_lowercase())?.jwks.as_ref()?).ok()
    }

    pub fn clock_jumped(&mut self) {
        self.methods.values_mut().for_each(|cached| cached.has_jumped = true);
    }
}

impl Cached {
    /// What is left of the `max-age`, while it still keeps Consul from fetching.
    fn blocks_for(&self, now: Timestamp) -> Option<Duration> {
        Duration::try_from(self.expires?.duration_since(now)).ok().filter(|left| *left > EARLY)
    }
}

/// The key ids in a JWKS.
pub(crate) fn key_ids(jwks: &[u8]) -> Vec<String> {
    let jwks: Value = serde_json::from_slice(jwks).unwrap_or_default();
    jwks["keys"].as_array().into_iter().flatten().filter_map(|key| key["kid"].as_str().map(str::to_owned)).collect()
}

impl Session {
    pub(crate) fn empty_key_cache(&mut self) {
        for (method, _) in std::mem::take(&mut self.key_cache.methods).into_iter().filter(|(_, it)| it.jwks.is_some()) {
            self.emit(Kind::KeyCache { method, keys: Vec::new() });
        }
    }

    /// `K3` for the id of one of Nomad's keys.
    pub(crate) fn key_name(&self, id: &str) -> String {
        let named = self.fakes.all_issuers().find_map(|(cluster, issuer)| {
            let newest = issuer.keyring(|keyring| keyring.next_name()).0;
            let name = (1..newest).rev().take(1000).map(KeyName).find(|name| issuer.key_id(*name) == id)?;
            Some(if cluster == "nomad" { name.to_string() } else { format!("{cluster}/{name}") })
        });
        let real = || Some(self.real_keyring(None)?.name_of(id)?.to_string());
        named.or_else(real).unwrap_or_else(|| id.chars().take(8).collect())
    }

    pub(crate) fn key_names(&self, jwks: &[u8]) -> Vec<String> {
        let mut names: Vec<_> = key_ids(jwks).iter().map(|id| self.key_name(id)).collect();
        names.sort_by_key(|name| (name.len(), name.clone()));
        names
    }

    /// The key sets stand still during a step, so a method that fetched holds the last set that its source served.
    pub(crate) async fn track_key_cache(&mut self, calls: &[Arc<Call>], requests: &[(String, Entry)]) {
        let mut updated = Vec::new();
        for (call, login) in calls.iter().filter_map(|call| Some((call, call.login()?))) {
            let name = login.auth_method.to_lowercase();
            let never_verified =
                [Refusal::UnknownMethod, Refusal::KeysUnavailable, Refusal::NoServers, Refusal::MalformedJwt];
            if updated.contains(&name) || call.answer.status == 0 || never_verified.iter().any(|it| call.answer.is(*it))
            {
                continue;
            }
            if !self.key_cache.methods.contains_key(&name) {
                let agent = self.agent_of(call.caller);
                let source = self.key_source(&name, agent).await;
                let cold = Cached { source, agent, jwks: None, expires: None, has_jumped: false };
                self.key_cache.methods.insert(name.clone(), cold);
            }
            let cached = &self.key_cache.methods[&name];
            let from_source =
                |fake: &String| cached.source == Source::Foreign || cached.source == Source::Fake(fake.clone());
            let Some(served) =
                requests.iter().rev().filter(|(fake, _)| from_source(fake)).find_map(|(_, it)| it.keys.clone())
            else {
                continue;
            };
            let is_miss = |jwks: &Bytes| {
                call.answer.is(Refusal::BadSignature) || login.key_id().is_none_or(|id| !key_ids(jwks).contains(&id))
            };
            if cached.jwks.as_ref().is_none_or(is_miss) && cached.blocks_for(self.clock.now()).is_none() {
                let (keys, expires) = (self.key_names(&served.jwks), served.max_age.map(|age| self.clock.after(age)));
                let fetched = Cached { jwks: Some(served.jwks), expires, has_jumped: false, ..cached.clone() };
                self.key_cache.methods.insert(name.clone(), fetched);
                self.emit(Kind::KeyCache { method: name.clone(), keys });
                updated.push(name);
            }
        }
    }

    async fn key_source(&self, name: &str, agent: usize) -> Source {
        let method = self.managing(agent).auth_method(name).await.ok().and_then(|it| AuthMethod::from_api(&it).ok());
        let Some(method) = method else { return Source::Foreign };
        let mut urls = ["JWKSURL", "OIDCDiscoveryURL"].into_iter().filter_map(|key| method.setting(key)?.as_str());
        let Some(url) = urls.find(|url| !url.is_empty()) else { return Source::Static };
        let port = reqwest::Url::parse(url).ok().and_then(|url| url.port());
        let fake = self.fakes.listeners().into_iter().find(|(_, listener)| Some(listener.address().port()) == port);
        fake.map_or(Source::Foreign, |(name, _)| Source::Fake(name))
    }

    /// Why a JWT's key is missing from Consul's cache, if that is the case.
    pub(crate) fn stale_cache(&self, login: &Login) -> Option<String> {
        let cached = self.key_cache.methods.get(&login.auth_method.to_lowercase())?;
        let (jwks, id) = (cached.jwks.as_ref()?, login.key_id()?);
        let left = cached.blocks_for(self.clock.now()).filter(|_| !key_ids(jwks).contains(&id))? - EARLY;
        Some(format!(
            "{} signed the JWT, but Consul has cached only {} and obeys the JWKS's max-age for another {}",
            self.key_name(&id),
            self.key_names(jwks).join(", "),
            understudy_scenario::Duration::from_secs(left.as_secs()),
        ))
    }

    /// Where a `max-age` has run out in virtual time only: empties the caches, and refills each with what it held.
    pub(crate) async fn age_key_cache(&mut self) -> Result<(), Stop> {
        let now = self.clock.now();
        let is_due = |it: &Cached| it.has_jumped && it.expires.is_some() && it.blocks_for(now).is_none();
        let Some((first, due)) = self.key_cache.methods.iter().find(|(_, cached)| is_due(cached)) else {
            return Ok(());
        };
        let cannot = |reason: String| Stop::Broken(format!("cannot age Consul's key cache: {reason}"));
        let datacenter = |agent: usize| self.cluster().specs()[agent].datacenter.clone();
        let warm = self
            .key_cache
            .methods
            .iter()
            .filter(|(_, it)| it.jwks.is_some() && datacenter(it.agent) == datacenter(due.agent));
        let warm: Vec<_> = warm.map(|(name, cached)| (name.clone(), cached.clone())).collect();
        let consul = self.managing(due.agent);
        let stand_in = self.stand_in(first, due, now).map_err(cannot)?;
        let saved = async { consul.save_auth_method(&consul.auth_method(first).await?).await.ok() };
        saved.await.map_err(|refused| cannot(refused.to_string()))?;
        drop(stand_in);

        // No key verifies this, so Consul fetches and then refuses it. Discovery checks the claims first.
        let header = json!({ "alg": "RS256", "kid": "none" });
        let claims = json!({ "exp": i32::MAX, "iss": self.configuration.servers.oidc_issuer });
        let unverifiable = SigningKey::ed25519(Seed::new(0)).sign_jwt(&header, &claims);
        for (name, cached) in warm {
            let stand_in = self.stand_in(&name, &cached, now).map_err(cannot)?;
            let answer = consul.login(&name, &unverifiable, json!({})).send().await;
            drop(stand_in);
            if !answer.is(Refusal::BadSignature) {
                return Err(cannot(format!("refilling `{name}` got {answer}")));
            }
            let expires = cached.expires.filter(|_| cached.blocks_for(now).is_some());
            let state = if expires.is_some() { "the rest of its max-age" } else { "its max-age run out" };
            let keys = self.key_names(cached.jwks.as_deref().unwrap_or_default()).join(", ");
            self.emit(Kind::OnBehalf { text: format!("aged the key cache of {name}: it holds {keys}, with {state}") });
            self.key_cache.methods.insert(name, Cached { expires, has_jumped: false, ..cached });
        }
        // Another datacenter may be due as well.
        Box::pin(self.age_key_cache()).await
    }

    fn stand_in(&self, method: &str, cached: &Cached, now: Timestamp) -> Result<StandIn, String> {
        let Source::Fake(fake) = &cached.source else {
            return Err(format!("the JWKS of `{method}` is not served by a fake of this run; use `wait` instead"));
        };
        let keys = ServedKeys { jwks: cached.jwks.clone().unwrap_or_default(), max_age: cached.blocks_for(now) };
        let issuer = self.fakes.all_issuers().find(|(name, _)| name == fake).map_or(self.issuer(), |(_, it)| it);
        let router =
            Router::new().route(JWKS_PATH, get(async move || serve_keys(keys))).fallback_service(issuer.router());
        Ok(self.fake(fake).map_err(|stop| stop.to_string())?.stand_in(router, self.ca().tls(&[])))
    }
}
