//! What every Nomad agent does in Consul: announce itself, and keep its services in sync.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use futures::{StreamExt, stream};
use serde::de::IgnoredAny;
use serde_json::json;
use understudy_consul::{Answer, Consul, Request, Token};
use understudy_sim::Seed;

use crate::{Call, CallLog, Caller, Workload};

/// How many calls one agent has under way at once.
pub(super) const AT_ONCE: usize = 4;

/// A service that should be in Consul, or should leave it.
#[derive(Clone)]
pub(super) struct Registration {
    pub name: String,
    pub tags: Vec<String>,
    pub token: Token,
    pub workload: Option<Arc<Workload>>,
}

pub(super) struct Agent {
    caller: Caller,
    /// With the agent's own token.
    pub consul: Consul,
    log: CallLog,
    seed: Seed,
    /// Its own services by id, each with the name of its check.
    own: Vec<(String, Registration, &'static str)>,
    leaving: BTreeMap<String, Registration>,
    /// The last sync left something undone.
    pub is_behind: bool,
    /// Without Consul's version among its attributes, a client qualifies for no job that has Consul services.
    pub has_fingerprint: bool,
}

impl Agent {
    pub fn new(caller: Caller, consul: Consul, log: CallLog, seed: Seed) -> Self {
        let (own, leaving) = Default::default();
        Self { caller, consul, log, seed, own, leaving, is_behind: false, has_fingerprint: false }
    }

    pub async fn send(&self, workload: Option<&Arc<Workload>>, request: Request) -> (Arc<Call>, Answer) {
        self.log.send(self.caller, workload, request).await
    }

    pub fn node_id(&self) -> String {
        self.seed.uuid()
    }

    /// The first sync after this registers the agent itself.
    pub async fn start(&mut self, token: &Token) {
        self.consul = self.consul.with_token(token);
        self.fingerprint().await;
        let (role, name, checks): (_, _, &[_]) = match self.caller {
            Caller::Server => (
                "server",
                "nomad",
                &[
                    ("http", "Nomad Server HTTP Check"),
                    ("rpc", "Nomad Server RPC Check"),
                    ("serf", "Nomad Server Serf Check"),
                ],
            ),
            _ => ("client", "nomad-client", &[("http", "Nomad Client HTTP Check")]),
        };
        let own = checks.iter().map(|(tag, check)| {
            let id = format!("_nomad-{role}-{}", self.seed.derive(tag).uuid().replace('-', ""));
            let tags = vec![tag.to_string()];
            (id, Registration { name: name.to_owned(), tags, token: token.clone(), workload: None }, *check)
        });
        self.own = own.collect();
    }

    async fn fingerprint(&mut self) {
        self.has_fingerprint = self.send(None, self.consul.get("agent/self")).await.1.is_ok();
    }

    /// Deregisters the agent itself, even if it never got registered. Its workloads stay, and what it meant to
    /// deregister is forgotten.
    pub async fn shut_down(&mut self) {
        let own = std::mem::take(&mut self.own);
        if self.has_fingerprint {
            self.sync(Vec::new()).await;
            for (id, ..) in own {
                self.send(None, self.consul.put("agent/service/deregister").named(&id)).await;
            }
        }
        self.leaving.clear();
    }

    pub fn deregister_later(&mut self, id: String, registration: Registration) {
        self.leaving.insert(id, registration);
    }

    /// One pass of Nomad's sync loop: list, remove, add what is missing, list the checks.
    pub async fn sync(&mut self, mut wanted: Vec<(String, Registration)>) {
        if !self.has_fingerprint && self.is_behind {
            self.fingerprint().await;
        }
        // The loop begins only once Consul has said what it is.
        let present = if self.has_fingerprint { self.list("agent/services").await } else { None };
        let Some(present) = present else {
            self.is_behind = true;
            return;
        };
        let mut leaving = std::mem::take(&mut self.leaving);
        leaving.retain(|id, _| present.contains_key(id));
        let deregister = async |(id, service): (String, Registration)| {
            let request = self.consul.with_token(&service.token).put("agent/service/deregister").named(&id);
            (!self.send(service.workload.as_ref(), request).await.1.is_ok()).then_some((id, service))
        };
        let stuck: Vec<_> = stream::iter(leaving).map(deregister).buffer_unordered(AT_ONCE).collect().await;
        self.leaving = stuck.into_iter().flatten().collect();

        wanted.extend(self.own.iter().map(|(id, registration, _)| (id.clone(), registration.clone())));
        let missing = wanted.iter().filter(|(id, _)| !present.contains_key(id));
        let registered = stream::iter(missing).map(|(id, it)| self.register(id, it)).buffer_unordered(AT_ONCE);
        let mut is_done = registered.fold(true, async |all, one| all && one).await && self.leaving.is_empty();

        let checks = self.list("agent/checks").await.unwrap_or_default();
        for (service, _, name) in &self.own {
            let id = format!("_nomad-check-{service}");
            // Real Nomad has Consul probe its ports. A TTL check takes the same permission and calls nobody.
            let check = json!({ "ID": id, "Name": name, "ServiceID": service, "TTL": "24h", "Status": "passing" });
            if !checks.contains_key(&id) {
                is_done &= self.send(None, self.consul.put("agent/check/register").json(&check)).await.1.is_ok();
            }
        }
        self.is_behind = !is_done;
    }

    async fn list(&self, endpoint: &str) -> Option<HashMap<String, IgnoredAny>> {
        self.send(None, self.consul.get(endpoint)).await.1.json().ok()
    }

    async fn register(&self, id: &str, service: &Registration) -> bool {
        let body = json!({
            "ID": id,
            "Name": service.name,
            "Tags": service.tags,
            "Address": "127.0.0.1",
            "Meta": { "external-source": "nomad" },
        });
        let request = self.consul.with_token(&service.token).put("agent/service/register").json(&body);
        self.send(service.workload.as_ref(), request).await.1.is_ok()
    }
}
