//! The fakes of a session, by the names that scenarios use.

use std::{cell::OnceCell, future::ready, io, sync::Arc};

use axum::{
    Extension, Router,
    body::Bytes,
    http::{StatusCode, header},
    middleware::map_response,
    response::{IntoResponse, Response},
};
use parking_lot::Mutex;
use understudy_jwks_sync::Relay;
use understudy_nomad::{Issuer, Profile, SERVER_NAME, Schedule, Settings};
use understudy_scenario::{Scenario, ServerSettings};
use understudy_sim::{Clock, Listener, Seed, ServedKeys, TestCa};

use crate::{Minter, Stop, cloud::Cloud, real::RealIssuer};

pub(crate) struct Fakes {
    clock: Clock,
    ca: OnceCell<TestCa>,
    pub issuers: Minter,
    pub real: Option<RealIssuer>,
    /// What the static host `copy` serves.
    pub copied: Arc<Mutex<Option<Bytes>>>,
    copy: OnceCell<Listener>,
    pub relayed: Relay,
    relay: OnceCell<Listener>,
    pub cloud: Cloud,
}

impl Fakes {
    pub fn start(scenario: &Scenario, profile: &Profile, seed: Seed, clock: &Clock) -> Result<Self, Stop> {
        let ca = OnceCell::new();
        let servers = scenario.nomad.servers.clone().unwrap_or_default();
        let settings = issuer_settings(&servers, profile, &ca);
        let count = servers.count.unwrap_or(1) as usize;
        let main = Issuer::start_with(seed.derive("nomad"), clock.clone(), settings, count).map_err(cannot_listen)?;
        let other = |name: &String| {
            let settings = Settings { profile: profile.clone(), ..Settings::default() };
            Ok((name.clone(), Issuer::start_with(seed.derive("issuer").derive(name), clock.clone(), settings, 1)?))
        };
        let others = scenario.nomad.issuers.iter().map(other).collect::<io::Result<_>>().map_err(cannot_listen)?;
        let (copied, copy, relayed, relay) = Default::default();
        Ok(Self {
            clock: clock.clone(),
            ca,
            issuers: Minter { main, others },
            real: None,
            copied,
            copy,
            relayed,
            relay,
            cloud: Cloud::new(seed, clock),
        })
    }

    pub fn ca(&self) -> &TestCa {
        self.ca.get_or_init(TestCa::generate)
    }

    pub fn nomad(&self) -> &Issuer {
        &self.issuers.main
    }

    pub fn restart_nomad(&self, servers: &ServerSettings, profile: &Profile) {
        self.nomad().restart(issuer_settings(servers, profile, &self.ca));
    }

    /// Every Nomad cluster, by its name as a fake.
    pub fn all_issuers(&self) -> impl Iterator<Item = (&str, &Issuer)> {
        let others = self.issuers.others.iter().map(|(name, issuer)| (name.as_str(), issuer));
        std::iter::once(("nomad", self.nomad())).chain(others)
    }

    /// Every listener that has started.
    pub fn listeners(&self) -> Vec<(String, &Listener)> {
        let front = |name| self.real.as_ref().filter(|_| name == "nomad")?.front.as_ref();
        let issuers = self.all_issuers().map(|(name, it)| (name.to_owned(), front(name).unwrap_or(it.listener())));
        let servers = self.nomad().servers().iter().zip(1..).map(|(it, number)| (format!("nomad-{number}"), it));
        let hosts = [("copy", &self.copy), ("relay", &self.relay)];
        issuers
            .chain(servers)
            .chain(self.cloud.listeners())
            .chain(hosts.into_iter().filter_map(|(name, it)| Some((name.to_owned(), it.get()?))))
            .collect()
    }

    /// A fake by name, `nomad` by default. A JWKS host starts when it is first named.
    pub fn listener(&self, name: Option<&str>) -> Result<&Listener, Stop> {
        let name = match name.unwrap_or("nomad") {
            "azure" => return Ok(self.azure()?.listener()),
            "hcp" => return Ok(self.hcp()?.listener()),
            name => name,
        };
        let start =
            |router| Listener::start(router, self.clock.clone(), StatusCode::into_response).map_err(cannot_listen);
        if name == "copy" && self.copy.get().is_none() {
            let copied = self.copied.clone();
            let keys = move || copied.lock().clone().map(|jwks| serve_keys(ServedKeys { jwks, max_age: None }));
            let host = move || ready(keys().ok_or(StatusCode::NOT_FOUND));
            let _ = self.copy.set(start(Router::new().fallback(host))?);
        }
        if name == "relay" && self.relay.get().is_none() {
            let relay = self.relayed.clone();
            let mark = move |mut response: Response| {
                let served = relay.jwks().filter(|_| response.status().is_success());
                served.map(|jwks| response.extensions_mut().insert(ServedKeys { jwks, max_age: None }));
                ready(response)
            };
            let listener = start(self.relayed.router().layer(map_response(mark)))?;
            listener.set_tls(Some(self.ca().tls(&[])));
            let _ = self.relay.set(listener);
        }
        let found = self.listeners().into_iter().find(|(known, _)| known == name);
        found.map(|(_, listener)| listener).ok_or_else(|| Stop::unmet("the name of a fake", format!("`{name}`")))
    }

    /// Where others reach a fake, or the real Nomad in its place.
    pub fn url(&self, name: Option<&str>) -> Result<String, Stop> {
        match self.real.as_ref().filter(|real| real.front.is_none() && name.is_none_or(|name| name == "nomad")) {
            Some(real) => Ok(real.keyring.url()),
            None => Ok(self.listener(name)?.url()),
        }
    }

    /// A client that trusts the test CA, and shows a certificate from it if asked to.
    pub fn http(&self, shows_certificate: bool) -> reqwest::Client {
        const SOUND: &str = "the test CA's certificates are valid";
        let root = reqwest::Certificate::from_pem(self.ca().pem().as_bytes()).expect(SOUND);
        // Faults and TLS changes drop connections, so none is kept.
        let mut builder = understudy_consul::Consul::http().tls_certs_only([root]).pool_max_idle_per_host(0);
        if shows_certificate {
            let leaf = self.ca().issue(&[]);
            let pem = leaf.certificate_pem + &leaf.key_pem;
            builder = builder.identity(reqwest::Identity::from_pem(pem.as_bytes()).expect(SOUND));
        }
        builder.build().expect(SOUND)
    }
}

pub(crate) fn serve_keys(keys: ServedKeys) -> Response {
    let caching = keys.max_age.map(|age| [(header::CACHE_CONTROL, format!("max-age={}", age.as_secs()))]);
    (caching, [(header::CONTENT_TYPE, "application/json")], Extension(keys.clone()), keys.jwks).into_response()
}

fn issuer_settings(servers: &ServerSettings, profile: &Profile, ca: &OnceCell<TestCa>) -> Settings {
    let (default, ca) = (Schedule::default(), || ca.get_or_init(TestCa::generate));
    Settings {
        profile: profile.clone(),
        schedule: Schedule {
            rotation: servers.root_key_rotation_threshold.map_or(default.rotation, |it| it.0),
            collection: servers.root_key_gc_threshold.map_or(default.collection, |it| it.0),
            tick: servers.root_key_gc_interval.map_or(default.tick, |it| it.0),
        },
        oidc_issuer: servers.oidc_issuer.clone().filter(|issuer| !issuer.is_empty()),
        max_age: servers.jwks_max_age.map(|it| it.0),
        tls: servers.has_tls().then(|| {
            if servers.verifies_clients() { ca().mutual_tls(&[SERVER_NAME]) } else { ca().tls(&[SERVER_NAME]) }
        }),
    }
}

pub(crate) fn cannot_listen(error: io::Error) -> Stop {
    Stop::Broken(format!("a fake cannot listen on loopback: {error}"))
}
