//! Turns what happened during a step into events.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use understudy_consul::Token;
use understudy_events::{Event, Kind};
use understudy_orchestrator::{Call, Caller, Workload};
use understudy_scenario::action::AllocationStatus;
use understudy_sim::Entry;

use crate::Session;

#[derive(Default)]
pub(crate) struct Record {
    events: Vec<Event>,
    /// The window: what happened since the last step that was no expectation began.
    pub calls: Vec<Arc<Call>>,
    pub requests: Vec<(String, Entry)>,
    pub new_allocations: HashSet<String>,
    /// Of the window's latest refused login.
    pub explanation: Option<String>,
    /// Of each workload's latest refused login.
    pub explanations: HashMap<Arc<Workload>, String>,
    /// The accessors of tokens that steps logged in for. They belong to the scenario.
    pub own_logins: HashSet<String>,
    /// When each timed fault ends.
    pub fault_ends: Vec<jiff::Timestamp>,
    journal_positions: HashMap<String, u64>,
    key_changes_seen: HashMap<String, usize>,
    allocations: HashMap<String, (AllocationStatus, Vec<Arc<Workload>>)>,
    holdings: HashMap<Arc<Workload>, Token>,
}

impl Record {
    pub fn open_window(&mut self) {
        self.calls.clear();
        self.requests.clear();
        self.new_allocations.clear();
        self.explanation = None;
    }
}

impl Session {
    pub fn take_events(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.record.events)
    }

    /// The events not yet taken, with whatever the fakes have received since the last step.
    pub async fn look_around(&mut self) -> Vec<Event> {
        self.observe(false).await;
        self.take_events()
    }

    /// The calls to Consul since the last step that was no expectation began.
    pub fn recent_calls(&self) -> &[Arc<Call>] {
        &self.record.calls
    }

    /// What reports call a token.
    pub fn label(&self, token: &Token) -> String {
        self.tokens.label(token, &self.log)
    }

    pub(crate) fn emit(&mut self, kind: Kind) {
        self.record.events.push(Event { at: self.clock.elapsed().as_secs_f64(), kind });
    }

    /// Collects what is new in the logs. Returns whether any call went unanswered.
    pub(crate) async fn observe(&mut self, allocations_may_differ: bool) -> bool {
        self.observe_keys();
        let calls = self.log.take_unread();
        let mut requests = Vec::new();
        for (fake, listener) in self.fakes.listeners() {
            let position = self.record.journal_positions.entry(fake.clone()).or_default();
            requests.extend(listener.journal().read_from(position).into_iter().map(|entry| (fake.clone(), entry)));
        }
        let of_calls = calls.iter().map(|call| (call.sent, self.call_event(call)));
        let of_requests = requests.iter().map(|(fake, entry)| (entry.arrived, self.request_event(fake, entry)));
        let mut events: Vec<_> = of_calls.chain(of_requests).collect();
        events.sort_by_key(|(instant, _)| *instant);
        events.into_iter().for_each(|(_, kind)| self.emit(kind));

        for call in &calls {
            call.granted().into_iter().for_each(|token| self.track_expiry(token, self.agent_of(call.caller)));
            let own = call.granted().filter(|_| call.caller == Caller::Scenario);
            self.record.own_logins.extend(own.map(|token| token.accessor.clone()));
        }
        self.track_key_cache(&calls, &requests).await;
        self.explain_refusals(&calls).await;
        if allocations_may_differ || self.is_real() || !calls.is_empty() {
            self.observe_holdings(&calls);
            self.observe_allocations();
        }
        let had_silence = calls.iter().any(|call| call.answer.status == 0);
        self.record.calls.extend(calls);
        self.record.requests.extend(requests);
        had_silence
    }

    fn call_event(&self, call: &Call) -> Kind {
        let request = format!("{} {}", call.method, call.path);
        Kind::Call {
            from: call.caller.to_string(),
            // Only a scenario's own request can have a secret in its path.
            request: if call.caller == Caller::Scenario { self.redact(&request) } else { request },
            token: self.label(&call.token),
            workload: call.workload.as_ref().map(ToString::to_string),
            allocation: call.workload.as_ref().map(|workload| workload.allocation.clone()),
            status: call.answer.status,
            refusal: call.is_refused().then(|| self.redact(call.answer.text().trim())),
        }
    }

    fn request_event(&self, fake: &str, entry: &Entry) -> Kind {
        Kind::Request {
            fake: fake.to_owned(),
            request: self.redact(&format!("{} {}", entry.method, entry.path)),
            status: entry.status,
            fault: entry.fault.map(str::to_owned),
            note: entry.note.as_deref().map(|note| self.redact(note)),
        }
    }

    fn observe_keys(&mut self) {
        let (now, elapsed) = (self.clock.now(), self.clock.elapsed().as_secs_f64());
        for (name, issuer) in self.fakes.all_issuers().skip(usize::from(self.is_real())) {
            let seen = self.record.key_changes_seen.entry(name.to_owned()).or_default();
            let changes = issuer.keyring(|keyring| keyring.changes()[*seen..].to_vec());
            *seen += changes.len();
            self.record.events.extend(changes.into_iter().map(|change| {
                let state = change.state.map_or("removed", |state| state.name()).to_owned();
                let kind = Kind::Key { issuer: name.to_owned(), key: change.key.to_string(), state };
                Event { at: (elapsed - now.duration_since(change.at).as_secs_f64()).max(0.0), kind }
            }));
        }
    }

    fn observe_holdings(&mut self, calls: &[Arc<Call>]) {
        for workload in calls.iter().filter_map(|call| call.workload.as_ref()) {
            let Some(token) = self.log.history(workload).token else { continue };
            let has_ended =
                self.record.allocations.get(&workload.allocation).is_some_and(|(status, _)| !status.is_live());
            if has_ended || self.record.holdings.insert(workload.clone(), token.clone()).as_ref() == Some(&token) {
                continue;
            }
            let token = Some(self.describe_holding(workload, &token));
            self.emit(Kind::Holding { workload: workload.to_string(), allocation: workload.allocation.clone(), token });
        }
    }

    pub(crate) fn describe_holding(&self, workload: &Workload, token: &Token) -> String {
        match self.log.login_of(token) {
            Some(login) if login.workload.as_deref() == Some(workload) => {
                format!("its own token ({})", login.granted().map(|token| token.grants()).unwrap_or_default())
            }
            Some(_) => format!("the token from the {}", self.label(token)),
            None if *token == self.configuration.client_token => format!("the client's token ({})", self.label(token)),
            None => self.label(token),
        }
    }

    fn observe_allocations(&mut self) {
        let Some(nomad) = &self.nomad else { return };
        let mut before = std::mem::take(&mut self.record.allocations);
        let (mut events, mut ended) = (Vec::new(), Vec::new());
        for allocation in nomad.allocations(None) {
            let (id, known) =
                before.remove_entry(&allocation.id).map_or((allocation.id.clone(), None), |(id, it)| (id, Some(it)));
            if known.is_none() {
                self.record.new_allocations.insert(id.clone());
            }
            if known.is_none_or(|(status, _)| status != allocation.status) {
                let status = format!("{:?}", allocation.status).to_lowercase();
                events.push(Kind::Allocation { job: allocation.job.clone(), id: id.clone(), status });
                ended.extend(allocation.workloads.iter().filter(|_| !allocation.is_live()).cloned());
            }
            self.record.allocations.insert(id, (allocation.status, allocation.workloads.clone()));
        }
        let mut replaced: Vec<_> = before.into_iter().collect();
        replaced.sort_by(|a, b| a.0.cmp(&b.0));
        ended.extend(replaced.into_iter().flat_map(|(_, (_, workloads))| workloads));
        for workload in ended.into_iter().filter(|workload| self.record.holdings.remove(workload).is_some()) {
            events.push(Kind::Holding {
                workload: workload.to_string(),
                allocation: workload.allocation.clone(),
                token: None,
            });
        }
        events.into_iter().for_each(|kind| self.emit(kind));
    }
}
