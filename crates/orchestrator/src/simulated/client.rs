//! A Nomad client: the order in which its allocations log in, register, read, deregister and log out.

use std::{
    collections::{BTreeMap, HashSet},
    time::Duration,
};

use futures::{StreamExt, stream};
use understudy_nomad::Issuer;
use understudy_scenario::action::AllocationStatus;

use super::{
    agent::{AT_ONCE, Agent},
    runner::{AllocationRunner, Host},
};
use crate::{Allocation, Configuration, Stimulus};

/// Nomad syncs this often even when nothing changed.
pub(super) const SYNC_INTERVAL: Duration = Duration::from_secs(30);

/// What the servers ask of one client in one go. Allocations go by their serial numbers.
#[derive(Default)]
pub(super) struct Plan {
    pub stop: Vec<u64>,
    pub finish: Vec<u64>,
    pub update: Vec<(u64, Allocation)>,
    pub start: Vec<(u64, AllocationRunner)>,
}

pub(super) struct Client {
    pub agent: Agent,
    issuer: Issuer,
    configuration: Configuration,
    pub allocations: BTreeMap<u64, AllocationRunner>,
}

impl Client {
    pub async fn start(agent: Agent, issuer: Issuer, configuration: Configuration) -> Self {
        let mut client = Self { agent, issuer, configuration, allocations: BTreeMap::new() };
        client.agent.start(&client.configuration.client_token).await;
        client.sync().await;
        client
    }

    pub async fn restart(&mut self, configuration: &Configuration) {
        self.agent.shut_down().await;
        self.configuration = configuration.clone();
        self.agent.start(&configuration.client_token).await;
        let live = self.live();
        for runner in self.allocations.values_mut().filter(|runner| runner.view.is_live()) {
            runner.lose_memory();
            runner.sign_identities(&self.issuer);
        }
        self.log_in(&live).await;
        self.sync().await;
        self.render().await;
    }

    pub async fn apply(&mut self, plan: Plan) {
        // A task that exits by itself is logged out first and deregistered second; a stopped one the other way round.
        let mut has_changes = self.end(&plan.finish, AllocationStatus::Complete);
        self.log_out(&plan.finish).await;
        has_changes |= self.end(&plan.stop, AllocationStatus::Complete);
        for (serial, view) in plan.update {
            has_changes |= self.update(serial, view);
        }
        let (starting, runners): (Vec<_>, Vec<_>) = plan.start.into_iter().unzip();
        if has_changes {
            self.sync().await;
        }
        self.log_out(&plan.stop).await;

        self.allocations.extend(starting.iter().copied().zip(runners));
        self.log_in(&starting).await;
        let token = &self.configuration.client_token;
        if starting.iter().any(|serial| !self.allocations[serial].registrations(token).is_empty()) {
            self.sync().await;
        }
    }

    pub async fn notice(&mut self, stimulus: &Stimulus) {
        let passed = if let Stimulus::TimePassed(passed) = stimulus { *passed } else { Duration::ZERO };
        if self.agent.is_behind || passed >= SYNC_INTERVAL {
            self.sync().await;
        }
        self.allocations.values_mut().flat_map(|runner| &mut runner.watches).for_each(|watch| watch.notice(stimulus));
        self.render().await;
        let exhausted =
            self.allocations.iter_mut().filter_map(|(serial, it)| it.gives_up_after(passed).then_some(*serial));
        let exhausted: Vec<_> = exhausted.collect();
        let had_services = self.end(&exhausted, AllocationStatus::Failed);
        self.log_out(&exhausted).await;
        if had_services {
            self.sync().await;
        }
    }

    /// Wakes the templates that watch these services, and makes every read that is due.
    pub async fn render_after(&mut self, changed: &HashSet<String>) {
        for watch in self.allocations.values_mut().flat_map(|runner| &mut runner.watches) {
            watch.is_due |= !changed.is_empty() && watch.watches_service(|name| changed.contains(name));
        }
        self.render().await;
    }

    async fn render(&mut self) {
        let host = Host { agent: &self.agent, issuer: &self.issuer, configuration: &self.configuration };
        let live = self.allocations.values_mut().filter(|runner| runner.view.is_live());
        let rendered = stream::iter(live).map(|runner| runner.render(host)).buffer_unordered(AT_ONCE);
        if rendered.fold(false, async |any, one| any || one).await {
            self.sync().await;
        }
    }

    async fn log_in(&mut self, serials: &[u64]) {
        let host = Host { agent: &self.agent, issuer: &self.issuer, configuration: &self.configuration };
        let logins = stream::iter(pick(&mut self.allocations, serials).filter(|(_, runner)| runner.view.is_live()))
            .map(async |(serial, runner)| (!runner.log_in(host).await).then_some(serial));
        let refused: Vec<_> = logins.buffered(AT_ONCE).filter_map(std::future::ready).collect().await;
        self.end(&refused, AllocationStatus::Failed);
        self.log_out(&refused).await;
    }

    async fn log_out(&mut self, serials: &[u64]) {
        let runners = stream::iter(pick(&mut self.allocations, serials));
        runners.for_each_concurrent(AT_ONCE, |(_, runner)| runner.log_out(&self.agent)).await;
    }

    /// Returns whether any service has to leave Consul.
    fn end(&mut self, serials: &[u64], status: AllocationStatus) -> bool {
        let mut has_services = false;
        for serial in serials {
            has_services |= self.withdraw(*serial, |_| true);
            let live = self.allocations.get_mut(serial).filter(|runner| runner.view.status != AllocationStatus::Failed);
            live.into_iter().for_each(|runner| runner.end(status, &self.issuer));
        }
        has_services
    }

    /// An in-place update. Returns whether the allocation has or had services.
    fn update(&mut self, serial: u64, view: Allocation) -> bool {
        let kept: HashSet<_> = view.workloads.iter().filter_map(|it| it.service_id.as_deref()).collect();
        let has_services = self.withdraw(serial, |id| !kept.contains(id)) || !kept.is_empty();
        self.allocations.entry(serial).and_modify(|runner| runner.view.workloads = view.workloads.clone());
        has_services
    }

    fn withdraw(&mut self, serial: u64, leaves: impl Fn(&str) -> bool) -> bool {
        let Configuration { profile, client_token, .. } = &self.configuration;
        let mut services = self.allocations[&serial].registrations(client_token);
        services.retain(|(id, _)| leaves(id));
        let any = !services.is_empty();
        for (id, mut registration) in services {
            if profile.deregisters_with_agent_token {
                registration.token = client_token.clone();
            }
            self.agent.deregister_later(id, registration);
        }
        any
    }

    fn live(&self) -> Vec<u64> {
        self.allocations.iter().filter(|(_, runner)| runner.view.is_live()).map(|(serial, _)| *serial).collect()
    }

    async fn sync(&mut self) {
        let wanted = self.allocations.values().flat_map(|it| it.registrations(&self.configuration.client_token));
        self.agent.sync(wanted.collect()).await;
    }
}

fn pick<'a>(
    allocations: &'a mut BTreeMap<u64, AllocationRunner>,
    serials: &[u64],
) -> impl Iterator<Item = (u64, &'a mut AllocationRunner)> + use<'a> {
    let serials: HashSet<_> = serials.iter().copied().collect();
    allocations.iter_mut().map(|(serial, runner)| (*serial, runner)).filter(move |(serial, _)| serials.contains(serial))
}
