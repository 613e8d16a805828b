//! What is left in Consul that nobody owns.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value;
use understudy_consul::AclToken;
use understudy_events::Kind;
use understudy_orchestrator::{SERVICE_ID_PREFIX, Workload};
use understudy_scenario::{Position, action::ExpectLeaks};

use crate::{Session, Stop, stop::ensure};

/// Each kind of leak, by an id that stays the same between audits.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Leaks {
    /// Login tokens that no allocation owns: what each carries, by accessor.
    pub tokens: BTreeMap<String, String>,
    /// Catalog entries with no allocation: the service's name, by id.
    pub services: BTreeMap<String, String>,
    /// Workloads still on the client's token although the servers give out identities.
    pub on_agent_token: BTreeMap<String, String>,
}

impl Leaks {
    pub fn findings(&self) -> Vec<String> {
        let tokens = self.tokens.values().map(|grants| format!("a login token that no allocation owns ({grants})"));
        let services = self.services.values().map(|name| format!("service {name} in the catalog, which nothing runs"));
        let workloads = self.on_agent_token.values().map(|name| format!("{name} still on the client's token"));
        tokens.chain(services).chain(workloads).collect()
    }

    fn in_words(&self) -> String {
        in_words(self.findings())
    }

    fn without(mut self, expected: &Self) -> Self {
        self.tokens.retain(|id, _| !expected.tokens.contains_key(id));
        self.services.retain(|id, _| !expected.services.contains_key(id));
        self.on_agent_token.retain(|id, _| !expected.on_agent_token.contains_key(id));
        self
    }
}

fn in_words(leaks: Vec<String>) -> String {
    if leaks.is_empty() { "no leak".to_owned() } else { leaks.join("; ") }
}

impl Session {
    /// The closing audit: fails on any leak that no `expect_leaks` step has named.
    pub async fn audit(&mut self) -> Result<(), Stop> {
        let mut patience = self.patience(None);
        let result = loop {
            if self.is_real() {
                self.catch_up().await?;
                self.observe(false).await;
            }
            let leaks = self.leaks().await.map(|leaks| leaks.without(&self.expected_leaks));
            if leaks.as_ref().is_ok_and(|leaks| *leaks == Leaks::default()) || !patience.allows_another().await {
                break leaks;
            }
        };
        if let Some(cluster) = &self.cluster {
            cluster.check().await?;
        }
        let verdict = match result {
            Ok(leaks) => {
                self.emit(Kind::Audit { findings: leaks.findings() });
                ensure(
                    leaks == Leaks::default(),
                    "no leak in the closing audit, or an `expect_leaks` step",
                    leaks.in_words(),
                )
            }
            Err(stop) => Err(Stop::unmet("running servers for the closing audit", stop)),
        };
        let at = Position { line: 0, ..self.scenario.at.clone() };
        verdict.map(drop).map_err(|stop| self.place(stop, &at))
    }

    pub(crate) async fn expect_leaks(&mut self, expect: &ExpectLeaks) -> Result<String, Stop> {
        let leaks = self.leaks().await?;
        let same = |found: &BTreeMap<String, String>, expected: &[String]| {
            found.values().collect::<HashSet<_>>() == expected.iter().collect()
        };
        let holds = leaks.tokens.len() == expect.tokens.unwrap_or(0)
            && same(&leaks.services, &expect.services)
            && same(&leaks.on_agent_token, &expect.on_agent_token);
        let tokens = expect.tokens.filter(|count| *count > 0).map(|count| format!("{count} leaked tokens"));
        let services = expect.services.iter().map(|name| format!("service {name} left in the catalog"));
        let workloads = expect.on_agent_token.iter().map(|name| format!("{name} on the client's token"));
        let expected = in_words(tokens.into_iter().chain(services).chain(workloads).collect());
        ensure(holds, expected, leaks.in_words()).inspect(|_| self.expected_leaks = leaks)
    }

    /// Every leak there is now, expected or not.
    pub async fn leaks(&self) -> Result<Leaks, Stop> {
        let mut leaks = Leaks::default();
        if self.nomad.is_none() && self.deregistered.is_empty() {
            return Ok(leaks);
        }
        let allocations = self.allocations(None);
        let live: Vec<_> = allocations.iter().filter(|it| it.is_live()).flat_map(|it| &it.workloads).collect();
        let mut owned = self.record.own_logins.clone();
        for workload in &live {
            let history = self.log.history(workload);
            owned.extend(history.login.iter().filter_map(|login| login.granted()).map(|token| token.accessor.clone()));
            if history.token.as_ref() == Some(&self.configuration.client_token) && self.could_log_in(workload) {
                let id = format!("{} {}", workload.allocation, workload.subject);
                leaks.on_agent_token.insert(id, workload.name().to_owned());
            }
        }
        for token in self.login_tokens().await?.into_iter().filter(|token| !owned.contains(&token.accessor)) {
            leaks.tokens.insert(token.accessor.clone(), token.grants());
        }

        let running: HashSet<_> = live.iter().filter_map(|workload| workload.service_id.as_deref()).collect();
        let cluster = self.cluster();
        for (index, agent) in cluster.specs().iter().enumerate() {
            let request = self.management().get("catalog/node").named(&agent.name).query("dc", &agent.datacenter);
            let node: Value = request.send().await.json()?;
            for (id, service) in node["Services"].as_object().into_iter().flatten() {
                let is_orphan = id.starts_with(SERVICE_ID_PREFIX) && !running.contains(id.as_str());
                if is_orphan || self.deregistered.contains(&(index, id.clone())) {
                    leaks.services.insert(id.clone(), service["Service"].as_str().unwrap_or_default().to_owned());
                }
            }
        }
        Ok(leaks)
    }

    /// The tokens made by login, in every datacenter.
    pub(crate) async fn login_tokens(&self) -> Result<Vec<AclToken>, Stop> {
        let (cluster, mut tokens) = (self.cluster(), BTreeMap::new());
        for datacenter in cluster.specs().iter().map(|agent| &agent.datacenter).collect::<HashSet<_>>() {
            let listed: Vec<AclToken> =
                self.management().get("acl/tokens").query("dc", datacenter).send().await.json()?;
            tokens
                .extend(listed.into_iter().filter(|it| !it.auth_method.is_empty()).map(|it| (it.accessor.clone(), it)));
        }
        Ok(tokens.into_values().collect())
    }

    /// Until the servers give out identities, the client's token is how things work and no leak.
    fn could_log_in(&self, workload: &Workload) -> bool {
        let servers = &self.configuration.servers;
        let default = if workload.is_service() { &servers.service_identity } else { &servers.task_identity };
        self.configuration.profile.has_identities && (default.is_some() || workload.identity.is_some())
    }
}
