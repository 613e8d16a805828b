//! One allocation on its client: its logins, its tokens and its templates.

use std::{collections::HashMap, sync::Arc, time::Duration};

use serde_json::json;
use understudy_consul::Token;
use understudy_nomad::{Issuer, Jwt, KeyName, TemplateToken, WorkloadKind};
use understudy_scenario::action::AllocationStatus;

use super::{
    agent::{Agent, Registration},
    watch::Watch,
};
use crate::{Allocation, Configuration, DEFAULT_AUTH_METHOD, INVALID_TOKEN, Workload, query};

/// Twelve retries, from 250 ms doubling to a minute.
const TEMPLATE_PATIENCE: Duration = Duration::from_secs(305);
/// For a new token to reach the server that answers.
const REPLICATION_PATIENCE: Duration = Duration::from_secs(10);

/// What the client lends to its allocations.
#[derive(Clone, Copy)]
pub(super) struct Host<'a> {
    pub agent: &'a Agent,
    pub issuer: &'a Issuer,
    pub configuration: &'a Configuration,
}

/// The claims that all workloads of an allocation share.
#[derive(Clone)]
pub(super) struct JobClaims {
    pub namespace: String,
    pub id: String,
    pub child_id: Option<String>,
}

pub(super) struct AllocationRunner {
    pub view: Allocation,
    job: JobClaims,
    /// The root key that signed its default identities.
    held_key: Option<KeyName>,
    jwts: HashMap<Arc<Workload>, Jwt>,
    tokens: Vec<(Arc<Workload>, Token)>,
    tokens_are_stored: bool,
    pub watches: Vec<Watch>,
    failing_for: Duration,
}

impl AllocationRunner {
    pub fn new(view: Allocation, job: JobClaims, issuer: &Issuer) -> Self {
        let mut runner = Self {
            held_key: view.is_live().then(|| issuer.keyring(|keyring| keyring.hold())),
            watches: view.workloads.iter().flat_map(Watch::all_of).collect(),
            view,
            job,
            jwts: HashMap::new(),
            tokens: Vec::new(),
            tokens_are_stored: false,
            failing_for: Duration::ZERO,
        };
        runner.sign_identities(issuer);
        runner
    }

    /// Has the servers sign each identity that has no JWT yet.
    pub fn sign_identities(&mut self, issuer: &Issuer) {
        for workload in &self.view.workloads {
            let Some(identity) = &workload.identity else { continue };
            self.jwts.entry(workload.clone()).or_insert_with(|| {
                issuer.issue(&understudy_nomad::Workload {
                    namespace: self.job.namespace.clone(),
                    job: self.job.id.clone(),
                    child_job: self.job.child_id.clone(),
                    group: self.view.group.clone(),
                    allocation: Some(self.view.id.clone()),
                    kind: workload.kind.clone(),
                    consul_namespace: workload.consul_namespace.clone(),
                    aud: identity.aud.clone(),
                    ttl: identity.ttl.map(|ttl| ttl.0).filter(|ttl| !ttl.is_zero()),
                })
            });
        }
    }

    /// Logs in each identity that has no token. After a refusal the rest are still tried, and then all is undone.
    pub async fn log_in(&mut self, host: Host<'_>) -> bool {
        let mut all_granted = true;
        for workload in self.view.workloads.iter().filter(|workload| workload.identity.is_some()) {
            if self.own_token(workload).is_none() {
                let token = log_in(workload, &self.jwts[workload], host).await;
                all_granted &= token.is_some();
                self.tokens.extend(token.map(|token| (workload.clone(), token)));
            }
        }
        if !host.configuration.profile.has_token_per_task {
            // One slot for all tasks: each login overwrote the one before.
            let last = self.tokens.iter().rfind(|(workload, _)| !workload.is_service()).cloned();
            self.tokens.retain(|(workload, _)| workload.is_service());
            self.tokens.extend(last);
        }
        self.tokens_are_stored = host.configuration.profile.stores_tokens;
        all_granted
    }

    pub async fn log_out(&mut self, agent: &Agent) {
        for (workload, token) in self.tokens.drain(..) {
            agent.send(Some(&workload), agent.consul.with_token(&token).post("acl/logout")).await;
        }
    }

    /// The client's process ends, and with it whatever was only in memory.
    pub fn lose_memory(&mut self) {
        self.tokens.retain(|_| self.tokens_are_stored);
        self.watches.iter_mut().for_each(|watch| watch.is_due = true);
    }

    pub fn end(&mut self, status: AllocationStatus, issuer: &Issuer) {
        self.view.status = status;
        self.watches.clear();
        self.held_key.take().into_iter().for_each(|key| issuer.keyring(|keyring| keyring.release(key)));
    }

    /// Makes the reads that are due. Returns whether that let a task with services start.
    pub async fn render(&mut self, host: Host<'_>) -> bool {
        let services_before = self.started_services().count();
        for index in 0..self.watches.len() {
            let watch = &self.watches[index];
            if watch.is_due {
                let consul = host.agent.consul.with_token(&self.template_token(&watch.task, host.configuration));
                let (call, _) = host.agent.send(Some(&watch.task), query::request(&watch.read, &consul)).await;
                self.watches[index].take_answer(&call);
            }
        }
        // Nomad calls an allocation running as soon as one of its tasks is.
        if self.view.workloads.iter().any(|workload| !workload.is_service() && self.has_started(workload.name())) {
            self.view.status = AllocationStatus::Running;
        }
        self.started_services().count() > services_before
    }

    /// Whether a template that never rendered has now used up its retries.
    pub fn gives_up_after(&mut self, passed: Duration) -> bool {
        let is_failing = self.watches.iter().any(|watch| watch.is_failing && !watch.has_rendered);
        self.failing_for = if is_failing { self.failing_for.saturating_add(passed) } else { Duration::ZERO };
        self.failing_for >= TEMPLATE_PATIENCE
    }

    /// The services that should be in Consul now, by id, each with the token that registers it.
    pub fn registrations(&self, client_token: &Token) -> Vec<(String, Registration)> {
        let registration = |service: &Arc<Workload>| {
            // The token is filed under the name before interpolation and looked up under the name after it.
            let is_found =
                matches!(&service.kind, WorkloadKind::Service { name, declared_name, .. } if name == declared_name);
            let token = self.own_token(service).filter(|_| is_found).unwrap_or(client_token).clone();
            let (name, tags) = (service.name().to_owned(), service.tags.clone());
            Some((service.service_id.clone()?, Registration { name, tags, token, workload: Some(service.clone()) }))
        };
        self.started_services().filter_map(registration).collect()
    }

    fn started_services(&self) -> impl Iterator<Item = &Arc<Workload>> {
        let services = self.view.workloads.iter().filter(|it| self.view.is_live() && it.service_id.is_some());
        services.filter(|service| service.task().is_none_or(|task| self.has_started(task)))
    }

    fn has_started(&self, task: &str) -> bool {
        self.watches.iter().all(|watch| watch.has_rendered || watch.task.name() != task)
    }

    fn own_token(&self, workload: &Workload) -> Option<&Token> {
        self.tokens.iter().find(|(owner, _)| **owner == *workload).map(|(_, token)| token)
    }

    fn template_token(&self, task: &Workload, configuration: &Configuration) -> Token {
        let Configuration { profile, clients, client_token, .. } = configuration;
        let shared = || self.tokens.iter().find(|(owner, _)| !owner.is_service()).map(|(_, token)| token);
        let from_login = self.own_token(task).or_else(|| shared().filter(|_| !profile.has_token_per_task));
        from_login.cloned().unwrap_or_else(|| match profile.template_token {
            TemplateToken::Environment if clients.token_in_environment != Some(true) => Token::default(),
            _ if configuration.withholds_client_token() => Token::new(INVALID_TOKEN),
            _ => client_token.clone(),
        })
    }
}

async fn log_in(workload: &Arc<Workload>, jwt: &Jwt, Host { agent, issuer, configuration }: Host<'_>) -> Option<Token> {
    let Configuration { profile, clients, .. } = configuration;
    let method = if workload.is_service() { &clients.service_auth_method } else { &clients.task_auth_method };
    let mut meta = json!({ "requested_by": format!("nomad_{}_{}", workload.noun(), workload.name()) });
    if profile.names_node_at_login {
        meta["node_id"] = agent.node_id().into();
    }
    let jwt = issuer.present(&issuer.renewed(jwt)).await;
    let request = agent.consul.login(method.as_deref().unwrap_or(DEFAULT_AUTH_METHOD), &jwt, meta);
    let token = agent.send(Some(workload), request).await.0.granted()?.secret.clone();
    if profile.reads_token_after_login {
        let read_back = agent.consul.with_token(&token).get("acl/token/self").query("stale", "");
        let (deadline, mut pause) = (std::time::Instant::now() + REPLICATION_PATIENCE, Duration::from_millis(5));
        while !agent.send(Some(workload), read_back.clone()).await.1.is_ok() {
            if std::time::Instant::now() > deadline {
                return None;
            }
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(Duration::from_millis(500));
        }
    }
    Some(token)
}
