//! Simulated Nomad servers: they keep the jobs, and plan what each client does.

mod agent;
mod client;
mod runner;
mod watch;

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    time::Duration,
};

use futures::future::join_all;
use understudy_consul::Consul;
use understudy_nomad::Issuer;
use understudy_scenario::{Group, Job, JobType, action::AllocationStatus};
use understudy_sim::Seed;

use self::{
    agent::Agent,
    client::{Client, Plan, SYNC_INTERVAL},
    runner::{AllocationRunner, JobClaims},
};
use crate::{
    Allocation, CallLog, Caller, Configuration, Error, Nomad, Stimulus,
    allocation::Placement,
    submission::{admit, needs_new_allocations},
};

/// How long a client whose node identity no longer verifies stays down.
const NODE_OUTAGE: Duration = Duration::from_secs(35);

pub struct Simulated {
    configuration: Configuration,
    issuer: Issuer,
    seed: Seed,
    server: Agent,
    clients: Vec<Client>,
    jobs: BTreeMap<String, Submitted>,
    /// The scenario's name for each namespace and job id.
    names: HashMap<(String, String), String>,
    /// How many allocations there have been.
    placed: u64,
    clients_down_for: Option<Duration>,
}

#[derive(Clone)]
struct Submitted {
    claims: JobClaims,
    groups: BTreeMap<String, Group>,
    /// The serial number of the latest allocation at each index of each group.
    slots: BTreeMap<(String, u32), u64>,
}

/// One plan for each client, and the names of the services that they touch.
struct Plans {
    clients: Vec<Plan>,
    services: HashSet<String>,
    /// Allocations that have a successor, and so are forgotten once they have stopped.
    superseded: Vec<u64>,
}

impl Simulated {
    pub async fn start(
        configuration: Configuration,
        issuer: Issuer,
        consul: &Consul,
        log: &CallLog,
        seed: Seed,
    ) -> Self {
        let agent = |caller: Caller| Agent::new(caller, consul.clone(), log.clone(), seed.derive(&caller.to_string()));
        let mut server = agent(Caller::Server);
        let clients = (1..=configuration.clients.count.unwrap_or(1) as usize)
            .map(|number| Client::start(agent(Caller::Client(number)), issuer.clone(), configuration.clone()));
        let ((), clients) = futures::join!(start_server(&mut server, &configuration), join_all(clients));
        issuer.keyring(|keyring| keyring.sign_node_identities());
        let (jobs, names) = Default::default();
        Self { configuration, issuer, seed, server, clients, jobs, names, placed: 0, clients_down_for: None }
    }

    /// Allocations are dealt to the clients in turn.
    fn client_of(&self, serial: u64) -> usize {
        (serial % self.clients.len() as u64) as usize
    }

    fn allocation(&self, serial: u64) -> &Allocation {
        &self.clients[self.client_of(serial)].allocations[&serial].view
    }

    fn serials(&self, jobs: &[String]) -> Vec<u64> {
        jobs.iter().filter_map(|job| self.jobs.get(job)).flat_map(|job| job.slots.values().copied()).collect()
    }

    fn no_plans(&self) -> Plans {
        let clients = self.clients.iter().map(|_| Plan::default()).collect();
        Plans { clients, services: HashSet::new(), superseded: Vec::new() }
    }

    fn view(&self, name: &str, job: &Submitted, (group, index): &(String, u32), serial: u64) -> Allocation {
        let allocation = &self.seed.derive("allocation").nth(serial).uuid();
        let JobClaims { namespace, id: job_id, .. } = &job.claims;
        Allocation::new(
            Placement { allocation, index: *index, job: name, job_id, namespace, group },
            &job.groups[group],
        )
    }

    /// Plans the way from `old` to `job`, whose slots it fills. `keeps` says which groups can be updated in place.
    fn plan(
        &mut self,
        name: &str,
        mut job: Submitted,
        old: Option<Submitted>,
        keeps: impl Fn(&str) -> bool,
        plans: &mut Plans,
    ) {
        let mut old_slots = old.map(|old| old.slots).unwrap_or_default();
        let slots =
            job.groups.iter().flat_map(|(name, group)| (0..group.count.unwrap_or(1)).map(|i| (name.clone(), i)));
        for slot in slots.collect::<Vec<_>>() {
            let kept = old_slots.get(&slot).copied().filter(|old| self.allocation(*old).is_live() && keeps(&slot.0));
            let serial = kept.unwrap_or(self.placed);
            let (client, mut view) = (self.client_of(serial), self.view(name, &job, &slot, serial));
            plans.touch(&view);
            if kept.is_some() {
                old_slots.remove(&slot);
                plans.clients[client].update.push((serial, view));
            } else {
                self.placed += 1;
                let needs_consul = view.workloads.iter().any(|workload| workload.service_id.is_some());
                if needs_consul && !self.clients[client].agent.has_fingerprint {
                    view.status = AllocationStatus::Unplaced;
                }
                plans.clients[client]
                    .start
                    .push((serial, AllocationRunner::new(view, job.claims.clone(), &self.issuer)));
            }
            job.slots.insert(slot, serial);
        }
        for serial in old_slots.into_values() {
            plans.touch(self.allocation(serial));
            plans.clients[self.client_of(serial)].stop.push(serial);
            plans.superseded.push(serial);
        }
        self.jobs.insert(name.to_owned(), job);
    }

    /// Places the jobs again as they were last submitted.
    async fn reschedule(&mut self, jobs: &[String], keeps: fn(&str) -> bool) {
        let mut plans = self.no_plans();
        for name in jobs {
            let Some(old) = self.jobs.remove(name) else { continue };
            self.plan(name, Submitted { slots: BTreeMap::new(), ..old.clone() }, Some(old), keeps, &mut plans);
        }
        self.carry_out(plans).await;
    }

    async fn end(&mut self, jobs: &[String], list: fn(&mut Plan) -> &mut Vec<u64>) {
        let mut plans = self.no_plans();
        for serial in self.serials(jobs) {
            plans.touch(self.allocation(serial));
            list(&mut plans.clients[self.client_of(serial)]).push(serial);
        }
        self.carry_out(plans).await;
    }

    async fn carry_out(&mut self, plans: Plans) {
        join_all(self.clients.iter_mut().zip(plans.clients).map(|(client, plan)| client.apply(plan))).await;
        // A task that starts may register services of its own, which other templates wait for.
        let has_task_services = |job: &Submitted| {
            job.groups
                .values()
                .flat_map(|it| it.tasks.values())
                .any(|it| !it.services.is_empty() && !it.templates.is_empty())
        };
        for _ in 0..1 + usize::from(self.jobs.values().any(has_task_services)) {
            join_all(self.clients.iter_mut().map(|client| client.render_after(&plans.services))).await;
        }
        for serial in plans.superseded {
            let client = self.client_of(serial);
            self.clients[client].allocations.remove(&serial);
        }
    }

    fn jobs_where(&self, wanted: impl Fn(&Allocation) -> bool) -> Vec<String> {
        let jobs =
            self.jobs.iter().filter(|(_, job)| job.slots.values().any(|serial| wanted(self.allocation(*serial))));
        jobs.map(|(name, _)| name.clone()).collect()
    }

    fn claims(&self, name: &str, job: &Job) -> JobClaims {
        let id = job.id.clone().unwrap_or_else(|| name.to_owned());
        let time = self.issuer.clock().now().as_second();
        let child_id = match job.kind.filter(|_| !self.configuration.profile.child_jobs_use_parent_id) {
            Some(JobType::Periodic) => Some(format!("{id}/periodic-{time}")),
            Some(JobType::Dispatched) => {
                Some(format!("{id}/dispatch-{time}-{}", &self.seed.nth(self.placed).uuid()[..8]))
            }
            _ => None,
        };
        JobClaims { namespace: job.namespace().to_owned(), id, child_id }
    }
}

impl Plans {
    fn touch(&mut self, allocation: &Allocation) {
        let services = allocation.workloads.iter().filter(|workload| workload.service_id.is_some());
        self.services.extend(services.map(|service| service.name().to_owned()));
    }
}

async fn start_server(server: &mut Agent, configuration: &Configuration) {
    server.start(&configuration.server_token).await;
    server.sync(Vec::new()).await;
}

#[async_trait::async_trait(?Send)]
impl Nomad for Simulated {
    async fn submit(&mut self, jobs: &[(String, Job)]) -> Result<(), Error> {
        let mut admitted = BTreeMap::new();
        for (name, job) in jobs {
            let claims = self.claims(name, job);
            let groups = admit(&claims.id, job, &self.configuration)?;
            // Of two definitions of one job, the later wins.
            admitted.insert((claims.namespace.clone(), claims.id.clone()), (name, claims, groups));
        }
        let mut plans = self.no_plans();
        for (key, (name, claims, groups)) in admitted {
            let same_job = self.names.insert(key, name.clone()).filter(|earlier| earlier != name);
            if let Some(old) = same_job.and_then(|earlier| self.jobs.remove(&earlier).map(|old| (earlier, old))) {
                let emptied = Submitted { groups: BTreeMap::new(), slots: BTreeMap::new(), ..old.1.clone() };
                self.plan(&old.0, emptied, Some(old.1), |_| false, &mut plans);
            }
            let old = self.jobs.remove(name);
            let is_same = |old: &&Submitted| (&old.claims.namespace, &old.claims.id) == (&claims.namespace, &claims.id);
            let before = old.as_ref().filter(is_same).map(|old| old.groups.clone()).unwrap_or_default();
            let keeps = |group: &str| before.get(group).is_some_and(|old| !needs_new_allocations(old, &groups[group]));
            self.plan(
                name,
                Submitted { claims, groups: groups.clone(), slots: BTreeMap::new() },
                old,
                keeps,
                &mut plans,
            );
        }
        self.carry_out(plans).await;
        Ok(())
    }

    async fn replace(&mut self, jobs: &[String]) -> Result<(), Error> {
        let stopped: HashSet<_> = self.jobs_where(|it| it.status == AllocationStatus::Complete).into_iter().collect();
        let jobs: Vec<_> = jobs.iter().filter(|job| !stopped.contains(*job)).cloned().collect();
        self.reschedule(&jobs, |_| false).await;
        Ok(())
    }

    async fn stop(&mut self, jobs: &[String]) -> Result<(), Error> {
        self.end(jobs, |plan| &mut plan.stop).await;
        Ok(())
    }

    async fn finish(&mut self, jobs: &[String]) -> Result<(), Error> {
        self.end(jobs, |plan| &mut plan.finish).await;
        Ok(())
    }

    async fn restart_servers(&mut self, configuration: &Configuration) -> Result<(), Error> {
        self.server.shut_down().await;
        self.configuration = configuration.clone();
        start_server(&mut self.server, configuration).await;
        Ok(())
    }

    async fn restart_clients(&mut self, configuration: &Configuration) -> Result<(), Error> {
        join_all(self.clients.iter_mut().map(|client| client.restart(configuration))).await;
        if self.issuer.keyring(|keyring| keyring.node_identity_key().is_none()) {
            self.issuer.keyring(|keyring| keyring.sign_node_identities());
        }
        self.notice(&Stimulus::KeysWritten(Vec::new())).await
    }

    async fn notice(&mut self, stimulus: &Stimulus) -> Result<(), Error> {
        match stimulus {
            Stimulus::RootKeyRemoved => {
                let is_gone = |keyring: &mut understudy_nomad::Keyring| {
                    keyring.node_identity_key().is_some_and(|name| keyring.keys().iter().all(|key| key.name != name))
                };
                self.clients_down_for =
                    self.clients_down_for.or(self.issuer.keyring(is_gone).then_some(Duration::ZERO));
            }
            Stimulus::TimePassed(passed) => self.clients_down_for = self.clients_down_for.map(|down| down + *passed),
            _ => {}
        }
        if self.server.is_behind || matches!(stimulus, Stimulus::TimePassed(passed) if *passed >= SYNC_INTERVAL) {
            self.server.sync(Vec::new()).await;
        }
        join_all(self.clients.iter_mut().map(|client| client.notice(stimulus))).await;

        if self.clients_down_for.take_if(|down| *down >= NODE_OUTAGE).is_some() {
            self.issuer.keyring(|keyring| keyring.sign_node_identities());
            self.reschedule(&self.jobs_where(Allocation::is_live), |_| false).await;
        }
        let waiting = self.jobs_where(|allocation| allocation.status == AllocationStatus::Unplaced);
        if !waiting.is_empty() && self.clients.iter().all(|client| client.agent.has_fingerprint) {
            self.reschedule(&waiting, |_| true).await;
        }
        Ok(())
    }

    fn allocations(&self, job: Option<&str>) -> Vec<&Allocation> {
        let jobs: Vec<_> =
            job.map_or_else(|| self.jobs.values().collect(), |job| self.jobs.get(job).into_iter().collect());
        jobs.into_iter().flat_map(|job| job.slots.values()).map(|serial| self.allocation(*serial)).collect()
    }
}
