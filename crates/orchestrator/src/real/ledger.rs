//! Real allocations, and which of their workloads each recorded call was made for.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Instant,
};

use percent_encoding::percent_decode_str;
use serde_json::Value;
use understudy_consul::{Consul, Token};
use understudy_nomad::Profile;
use understudy_scenario::{Read, action::AllocationStatus};

use super::proxy::Exchange;
use crate::{Allocation, Call, CallLog, Caller, Purpose, Workload, query};

/// An allocation, with what Nomad's API says of it.
pub(super) struct Placed {
    pub view: Allocation,
    pub client: Option<Caller>,
    pub is_wanted: bool,
    /// No later allocation has taken its place.
    pub is_latest: bool,
}

pub(super) struct Ledger {
    log: CallLog,
    consul: Consul,
    has_token_per_task: bool,
    /// Reads from before this were made by clients that have restarted since.
    clients_started: Instant,
    /// Oldest first.
    pub allocations: Vec<Placed>,
    /// Services that were registered and tokens that were granted, until their removal is tried.
    registered: HashSet<Arc<Workload>>,
    granted: HashMap<Token, Arc<Workload>>,
    /// Every service that was ever registered, by id. An update in place may have dropped it from its allocation.
    services: HashMap<String, Arc<Workload>>,
}

impl Ledger {
    pub fn new(log: &CallLog, consul: &Consul, profile: &Profile) -> Self {
        let (allocations, registered, granted, services) = Default::default();
        let (has_token_per_task, clients_started) = (profile.has_token_per_task, Instant::now());
        Self {
            log: log.clone(),
            consul: consul.clone(),
            has_token_per_task,
            clients_started,
            allocations,
            registered,
            granted,
            services,
        }
    }

    pub fn record(&mut self, Exchange { sent, caller, request, answer }: Exchange) -> Arc<Call> {
        let mut call = Call::new(sent, caller, None, &request, &answer);
        let endpoint = endpoint(&call.path);
        call.workload = match &call.purpose {
            Purpose::Login(login) => self.logging_in(&login.claims()),
            Purpose::Read { .. } => self.reader(&call),
            Purpose::Register { .. } => {
                let body: Value = serde_json::from_slice(&request.body.unwrap_or_default()).unwrap_or_default();
                let service = self
                    .workloads()
                    .find(|it| it.service_id.is_some() && it.service_id.as_deref() == body["ID"].as_str());
                let service = service.cloned();
                self.services.extend(service.clone().and_then(|it| Some((it.service_id.clone()?, it))));
                self.registered.extend(service.clone().filter(|_| answer.is_ok()));
                service
            }
            Purpose::Other => match endpoint.strip_prefix("/v1/agent/service/deregister/") {
                Some(id) => self.services.get(id).cloned().inspect(|service| _ = self.registered.remove(service)),
                None => self.log.login_of(&call.token).and_then(|login| login.workload.clone()),
            },
        };
        if endpoint == "/v1/acl/logout" {
            self.granted.remove(&call.token);
        }
        self.granted.extend(call.granted().map(|token| token.secret.clone()).zip(call.workload.clone()));
        self.log.record(call)
    }

    fn workloads(&self) -> impl Iterator<Item = &Arc<Workload>> {
        self.allocations.iter().flat_map(|placed| &placed.view.workloads)
    }

    fn logging_in(&self, claims: &Value) -> Option<Arc<Workload>> {
        let subject = claims["sub"].as_str()?;
        let of_allocation = self.workloads().filter(|it| claims["nomad_allocation_id"] == it.allocation);
        of_allocation.into_iter().find(|it| subject.ends_with(&format!(":{}", it.subject))).cloned()
    }

    /// A read names no task. Tasks that send the same query with the same token get the same answers, so they take turns.
    fn reader(&self, call: &Call) -> Option<Arc<Workload>> {
        let (path, owner) = (endpoint(&call.path), self.log.login_of(&call.token).and_then(|it| it.workload.clone()));
        let on_client = self.allocations.iter().filter(|placed| placed.client == Some(call.caller));
        let tasks = on_client.flat_map(|placed| placed.view.workloads.iter().map(move |task| (placed, task)));
        let readers = tasks.filter(|(_, task)| {
            let has_token = match &owner {
                Some(owner) if self.has_token_per_task => owner == *task,
                Some(owner) => owner.allocation == task.allocation,
                None => self.log.history(task).login.is_none(),
            };
            has_token && task.reads.iter().any(|read| self.path_of(read) == path)
        });
        let last_read = |task: &Workload| self.log.history(task).reads.get(path).map(|(latest, _)| latest.sent);
        let turn = |(placed, task): &(&Placed, &Arc<Workload>)| {
            (!(placed.is_wanted && placed.view.is_live()), last_read(task))
        };
        readers.min_by_key(turn).map(|(_, task)| task.clone())
    }

    fn path_of(&self, read: &Read) -> String {
        let path = query::request(read, &self.consul).path;
        percent_decode_str(endpoint(&path)).decode_utf8_lossy().into_owned()
    }

    /// Whether a task waits for a key, or for a read that Consul refuses.
    pub fn is_blocked(&self, task: &Workload) -> bool {
        let history = self.log.history(task);
        task.reads.iter().any(|read| match history.reads.get(&self.path_of(read)) {
            Some((_, Some(answered))) => matches!(read, Read::Key(_)) && !answered.answer.is_ok(),
            Some((_, None)) => true,
            None => false,
        })
    }

    /// Whether a call that usually follows from the allocations' states has not come yet. It need not ever.
    pub fn expects_calls(&self) -> bool {
        self.allocations.iter().any(|Placed { view, .. }| match view.status {
            AllocationStatus::Unplaced => false,
            AllocationStatus::Pending | AllocationStatus::Running => view.workloads.iter().any(|workload| {
                let history = self.log.history(workload);
                let mut tasks = view.workloads.iter().filter(|it| !it.is_service());
                let has_started = !tasks.any(|task| workload.task() == Some(task.name()) && self.is_blocked(task));
                (workload.service_id.is_some() && has_started && history.registration.is_none())
                    || workload.reads.iter().any(|read| {
                        history
                            .reads
                            .get(&self.path_of(read))
                            .is_none_or(|(latest, _)| latest.sent < self.clients_started)
                    })
            }),
            _ => self.registered.iter().chain(self.granted.values()).any(|workload| workload.allocation == view.id),
        })
    }

    pub fn forget_reads(&mut self) {
        self.clients_started = Instant::now();
    }

    /// What has not come by now is waited for no more.
    pub fn give_up_on_ended(&mut self) {
        let is_live = |id: &str| self.allocations.iter().any(|placed| placed.view.id == id && placed.view.is_live());
        self.registered.retain(|service| is_live(&service.allocation));
        self.granted.retain(|_, workload| is_live(&workload.allocation));
    }
}

pub(super) fn endpoint(path: &str) -> &str {
    path.split('?').next().unwrap_or_default()
}
