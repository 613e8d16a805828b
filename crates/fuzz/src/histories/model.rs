//! The reference state machine. It knows which operations are safe now, and which steps carry each out.
//!
//! It predicts nothing about Consul: the invariants are the same in every state.

use std::{
    collections::BTreeSet,
    ops::RangeInclusive,
    sync::{Arc, atomic::AtomicUsize},
    time::Duration,
};

use proptest::{sample::select, strategy::Strategy};
use proptest_state_machine::Sequential;
use understudy_nomad::Profile;
use understudy_scenario::{
    Action,
    action::{Advance, Deploy, Fault, FaultKind, Jobs, RotateKey, UpdateAuthMethod, Upgrade},
};

use super::{
    operation::{Operation, Risk},
    setup::{Setup, Start},
};

/// Past an identity's life, within a key cache's, and past prepublication and promotion at Nomad's defaults.
const JUMPS_IN_HOURS: [u64; 6] = [1, 24, 170, 350, 400, 730];
/// Nomad's `max-age` is at most 0.55 of the rotation threshold.
const SAFE_LEAD: f64 = 0.6;

/// A first state, the operations, and the shrinker's count of how many of them were played.
pub(super) type History = (State, Vec<Operation>, Option<Arc<AtomicUsize>>);

#[derive(Clone, Debug)]
pub(super) struct State {
    pub setup: Arc<Setup>,
    pub start: Start,
    risks: Vec<Risk>,
    profile: Profile,
    has_migration_ahead: bool,
    running: BTreeSet<usize>,
    /// The jobs that have logged in since the signing key or Consul's cache may last have changed.
    warm: BTreeSet<usize>,
    issuer_is_down: bool,
    key_age: Duration,
    /// Once a key has been prepublished, there may be one waiting at any time.
    key_may_be_waiting: bool,
}

pub(super) fn histories(
    setup: &Arc<Setup>,
    risks: &[Risk],
    length: RangeInclusive<usize>,
) -> impl Strategy<Value = History> + use<> {
    let starts: Vec<_> = setup.starts.iter().map(|start| State::new(setup, start, risks)).collect();
    Sequential::new(
        length.into(),
        move || select(starts.clone()),
        State::permits,
        |state: &State| select(state.choices()),
        |mut state: State, operation| {
            state.apply(operation);
            state
        },
    )
}

impl State {
    fn new(setup: &Arc<Setup>, start: &Start, risks: &[Risk]) -> Self {
        Self {
            setup: setup.clone(),
            start: start.clone(),
            risks: risks.to_vec(),
            profile: start.profile.clone(),
            has_migration_ahead: setup.migration.is_some() && !start.has_migrated,
            running: BTreeSet::new(),
            warm: BTreeSet::new(),
            issuer_is_down: false,
            key_age: Duration::ZERO,
            key_may_be_waiting: false,
        }
    }

    /// What is worth doing now, each as often as its weight. Shrinking moves towards the front.
    fn choices(&self) -> Vec<Operation> {
        let (jobs, running) = (0..self.setup.jobs.len(), self.running.iter().copied());
        let later = Profile::latest_patches().filter(|it| it.release > self.profile.release);
        let outages = [FaultKind::Refuse, FaultKind::Reset].map(Operation::Outage);
        let kinds: [(usize, Vec<_>); 10] = [
            (36, jobs.map(Operation::Deploy).collect()),
            (12, running.clone().map(Operation::Replace).collect()),
            (12, running.map(Some).chain([None]).map(Operation::Stop).collect()),
            (18, JUMPS_IN_HOURS.map(|hours| Operation::Advance(Duration::from_hours(hours))).to_vec()),
            (8, vec![Operation::Rotate]),
            (3, vec![Operation::Prepublish]),
            if self.issuer_is_down { (18, vec![Operation::Recover]) } else { (6, outages.to_vec()) },
            (8, vec![Operation::Restart]),
            (10, vec![Operation::Migrate]),
            (6, later.map(Operation::Upgrade).collect()),
        ];
        let weighted = kinds.into_iter().flat_map(|(weight, operations)| {
            let copies = weight.div_ceil(operations.len().max(1));
            operations.into_iter().flat_map(move |operation| std::iter::repeat_n(operation, copies))
        });
        weighted.filter(|operation| self.permits(operation)).collect()
    }

    /// Operations that do nothing are permitted, so that the shrinker can take out one of a pair at a time.
    pub fn permits(&self, operation: &Operation) -> bool {
        let can_fetch_keys = !self.issuer_is_down || self.allows(Risk::Outage);
        let can_log_in = |job: &usize| can_fetch_keys || !self.has_logins() || self.warm.contains(job);
        match operation {
            Operation::Deploy(job) | Operation::Replace(job) => can_log_in(job),
            // A waiting key would take over later, and its successor could sign before Consul fetches again.
            Operation::Rotate => self.allows(Risk::Rotate) || !(self.issuer_is_down || self.key_may_be_waiting),
            Operation::Prepublish => self.profile.prepublishes,
            Operation::Restart => {
                !self.would_forget_tokens() || (self.allows(Risk::Restart) && self.running.iter().all(can_log_in))
            }
            Operation::Migrate => self.has_migration_ahead && self.profile.has_identities && can_fetch_keys,
            Operation::Upgrade(to) => {
                let strands_templates = to.template_token != self.profile.template_token
                    && self.setup.has_templates()
                    && !self.has_logins();
                to.release > self.profile.release
                    && can_fetch_keys
                    && (!strands_templates || self.allows(Risk::Upgrade))
            }
            Operation::Stop(_) | Operation::Advance(_) | Operation::Outage(_) | Operation::Recover => true,
        }
    }

    pub fn permits_all(&self, operations: &[Operation]) -> bool {
        let mut state = self.clone();
        operations.iter().all(|operation| state.permits(operation).then(|| state.apply(operation)).is_some())
    }

    /// The first state for a history that leaves `operation` out: a migration can be part of the start instead.
    pub fn starting_after(&self, operation: &Operation) -> Self {
        let is_migration = matches!(operation, Operation::Migrate) && self.start.profile.has_identities;
        let start = Start { has_migrated: self.start.has_migrated || is_migration, ..self.start.clone() };
        Self::new(&self.setup, &start, &self.risks)
    }

    /// What reports call an operation that is about to be applied.
    pub fn name(&self, operation: &Operation) -> &'static str {
        match operation {
            Operation::Deploy(job) if self.running.contains(job) => "resubmit",
            Operation::Deploy(_) => "deploy",
            Operation::Replace(_) => "replace",
            Operation::Stop(_) => "stop",
            Operation::Advance(_) => "advance",
            Operation::Rotate | Operation::Prepublish => "rotate",
            Operation::Outage(_) | Operation::Recover => "outage",
            Operation::Restart => "restart",
            Operation::Migrate => "migrate",
            Operation::Upgrade(_) => "upgrade",
        }
    }

    /// Moves to the next state, and returns the steps that take a real cluster there.
    pub fn apply(&mut self, operation: &Operation) -> Vec<Action> {
        match operation {
            Operation::Deploy(job) => {
                if self.running.insert(*job) {
                    self.warm.insert(*job);
                }
                vec![self.deploy(*job)]
            }
            Operation::Replace(job) => {
                self.warm.extend(self.running.get(job));
                vec![Action::Replace(self.jobs(Some(*job)))]
            }
            Operation::Stop(job) => {
                self.running.retain(|running| job.is_some_and(|job| job != *running));
                vec![Action::Stop(self.jobs(*job))]
            }
            Operation::Advance(by) => {
                self.key_age += *by;
                self.key_may_be_waiting |= self.key_age >= self.setup.rotation_threshold() / 2;
                self.warm.retain(|_| !self.key_may_be_waiting);
                vec![Action::Advance(Advance { by: Some(understudy_scenario::Duration(*by)), until: None })]
            }
            Operation::Rotate => self.rotate(),
            Operation::Prepublish => {
                self.key_may_be_waiting = true;
                let lead = self.setup.rotation_threshold().as_secs_f64() * SAFE_LEAD;
                let prepublish = Some(understudy_scenario::Duration::from_secs(lead.ceil() as u64));
                vec![Action::RotateKey(RotateKey { prepublish, ..RotateKey::default() })]
            }
            Operation::Outage(kind) => {
                self.issuer_is_down = true;
                vec![Action::Fault(Fault { kind: Some(*kind), ..Fault::default() })]
            }
            Operation::Recover => {
                self.issuer_is_down = false;
                vec![Action::Lift(Default::default())]
            }
            Operation::Restart => vec![Action::RestartClients(Default::default())],
            Operation::Migrate => self.migrate(),
            Operation::Upgrade(to) => self.upgrade(to),
        }
    }

    fn deploy(&self, job: usize) -> Action {
        let job = &self.setup.jobs[job];
        // The guides to migrating and to upgrading both ask for the block. Otherwise a job is submitted as written.
        let follows_a_guide = match self.start.profile.identity_needs_consul_block {
            true => self.setup.migration.is_some(),
            false => !self.allows(Risk::Upgrade),
        };
        let add_consul_block = job.has_templates && self.profile.identity_needs_consul_block && follows_a_guide;
        Action::Deploy(Deploy { job: Some(job.name.clone()), spec: None, add_consul_block })
    }

    fn rotate(&mut self) -> Vec<Action> {
        self.key_age = Duration::ZERO;
        self.warm.clear();
        let methods = self.setup.methods().filter(|_| !self.allows(Risk::Rotate));
        let saves = methods.map(|it| UpdateAuthMethod { name: Some(it.name.clone()), ..UpdateAuthMethod::default() });
        [Action::RotateKey(RotateKey::default())].into_iter().chain(saves.map(Action::UpdateAuthMethod)).collect()
    }

    fn migrate(&mut self) -> Vec<Action> {
        self.has_migration_ahead = false;
        self.warm.clear();
        let mut steps: Vec<_> = self.setup.migration.clone().map(Action::ConfigureServers).into_iter().collect();
        steps.extend(self.running.iter().map(|job| self.deploy(*job)));
        // A change to services alone is made in place, where nobody logs in.
        if !self.running.is_empty() && !self.allows(Risk::Migrate) {
            steps.push(Action::Replace(Jobs::default()));
        }
        steps
    }

    fn upgrade(&mut self, to: &Profile) -> Vec<Action> {
        let brings_identities = to.has_identities && !self.profile.has_identities && !self.running.is_empty();
        let drains = brings_identities || (self.would_forget_tokens() && !self.allows(Risk::Restart));
        let mut steps = if drains { self.apply(&Operation::Stop(None)) } else { Vec::new() };
        self.profile = to.clone();
        self.warm.clear();
        steps.push(Action::Upgrade(Upgrade { to: to.release.to_string() }));
        steps
    }

    fn jobs(&self, job: Option<usize>) -> Jobs {
        Jobs { job: job.map(|job| self.setup.jobs[job].name.clone()) }
    }

    fn allows(&self, risk: Risk) -> bool {
        self.risks.contains(&risk)
    }

    fn has_logins(&self) -> bool {
        self.profile.has_identities && !self.has_migration_ahead && self.setup.methods().next().is_some()
    }

    fn would_forget_tokens(&self) -> bool {
        self.has_logins() && !self.running.is_empty() && !self.profile.stores_tokens
    }
}
