//! Real Nomad: one server and some clients, each calling Consul through a proxy that records.

mod agents;
mod api;
mod job;
mod keyring;
mod ledger;
mod progress;
mod proxy;

use std::collections::{BTreeMap, HashMap};

use serde_json::{Value, json};
use understudy_consul::{Consul, Request, Token};
use understudy_launch::{NomadAgent, NomadProgram};
use understudy_scenario::{Group, Job, JobType, action::AllocationStatus};
use understudy_sim::{Listener, Seed, TestCa};

pub use self::keyring::RealKeyring;
use self::{
    agents::Agent,
    api::{Api, ask, order},
    ledger::Ledger,
    proxy::Tape,
};
use crate::{Allocation, CallLog, Caller, Configuration, Error, Nomad, Stimulus};

pub struct Real {
    configuration: Configuration,
    ca: TestCa,
    http: reqwest::Client,
    server: Agent,
    clients: Vec<Agent>,
    clients_run: bool,
    _proxies: Vec<Listener>,
    tape: Tape,
    ledger: Ledger,
    keyring: RealKeyring,
    /// The latest definition under each of the scenario's names.
    jobs: BTreeMap<String, Submitted>,
    /// The definition of each job by namespace and id, including those that were superseded.
    definitions: HashMap<(String, String), Submitted>,
}

#[derive(Clone)]
struct Submitted {
    name: String,
    namespace: String,
    id: String,
    /// The job that has the allocations: itself, or its latest child.
    running_id: String,
    groups: BTreeMap<String, Group>,
    is_stopped: bool,
}

impl Submitted {
    /// `request` is for `/v1/job`.
    fn address(&self, request: Request, id: &str, action: &[&str]) -> Request {
        action.iter().fold(request.named(id), |request, part| request.named(part)).query("namespace", &self.namespace)
    }
}

impl Real {
    /// Starts the server. The clients follow with the first job. `http` must trust `ca` and show a certificate from it.
    pub async fn start(
        program: &NomadProgram,
        configuration: Configuration,
        consul: &Consul,
        log: &CallLog,
        (ca, http): (TestCa, reqwest::Client),
    ) -> Result<Self, Error> {
        let (tape, mut proxies) = (Tape::default(), Vec::new());
        let mut agent = |caller: Caller| -> Result<Agent, Error> {
            let proxy =
                tape.proxy(caller, consul).map_err(|error| understudy_launch::Error::Port(error.to_string()))?;
            let agent = Agent { process: NomadAgent::new(program, &caller.to_string())?, consul: proxy.address() };
            proxies.push(proxy);
            Ok(agent)
        };
        let mut server = agent(Caller::Server)?;
        let clients = (1..=configuration.clients.count.unwrap_or(1) as usize).map(Caller::Client).map(agent);
        let clients = clients.collect::<Result<_, _>>()?;
        let api = server.start_server(&configuration, &ca, &http, &Token::new(Seed::random().uuid())).await?;
        let keyring = RealKeyring::new(api, configuration.servers.jwks_max_age.map(|age| age.0));
        let (ledger, (clients_run, jobs, definitions)) =
            (Ledger::new(log, consul, &configuration.profile), Default::default());
        let _proxies = proxies;
        let mut real = Self {
            configuration,
            ca,
            http,
            server,
            clients,
            clients_run,
            _proxies,
            tape,
            ledger,
            keyring,
            jobs,
            definitions,
        };
        real.catch_up().await.map(|()| real)
    }

    pub fn keyring(&self) -> RealKeyring {
        self.keyring.clone()
    }

    fn api(&self) -> Api {
        self.keyring.api()
    }

    async fn start_clients(&mut self) -> Result<(), Error> {
        self.clients.iter_mut().try_for_each(|client| client.start_client(&self.configuration, &self.server))?;
        self.clients_run = true;
        self.until_clients_connect().await
    }

    async fn until_clients_connect(&mut self) -> Result<(), Error> {
        let management = self.api().management;
        for client in self.clients.iter_mut().filter(|_| self.clients_run) {
            client.until_connected(&self.http, &management).await?;
        }
        Ok(())
    }

    async fn register(&mut self, name: &str, job: &Job) -> Result<(), Error> {
        let (api, namespace) = (self.api(), job.namespace().to_owned());
        let id = job.id.clone().unwrap_or_else(|| name.to_owned());
        api.put("namespace").json(&json!({ "Name": namespace })).send().await;
        order::<Value>(api.put("jobs").json(&json!({ "Job": job::render(&id, job) }))).await?;
        let (name, running_id, groups) = (name.to_owned(), id.clone(), job.all_groups());
        let mut new = Submitted { name, namespace, id, running_id, groups, is_stopped: false };
        if job.kind == Some(JobType::Dispatched) {
            let child: Value = order(new.address(api.put("job"), &new.id, &["dispatch"]).json(&json!({}))).await?;
            new.running_id = child["DispatchedJobID"].as_str().unwrap_or_default().to_owned();
        } else if job.kind == Some(JobType::Periodic) {
            let forced: Value = order(new.address(api.put("job"), &new.id, &["periodic", "force"])).await?;
            let evaluation = api.get("evaluation").named(forced["EvalID"].as_str().unwrap_or_default());
            new.running_id = ask::<Value>(evaluation).await?["JobID"].as_str().unwrap_or_default().to_owned();
        }
        let key = (new.namespace.clone(), new.running_id.clone());
        if let Some(old) = self.jobs.get(&new.name).filter(|old| (&old.namespace, &old.running_id) != (&key.0, &key.1))
        {
            order::<Value>(old.address(api.delete("job"), &old.running_id, &[])).await?;
        }
        self.jobs.retain(|_, other| (&other.namespace, &other.running_id) != (&key.0, &key.1));
        self.jobs.insert(new.name.clone(), new.clone());
        self.definitions.insert(key, new);
        Ok(())
    }

    fn ids_in(&self, jobs: &[String], wanted: impl Fn(&Allocation) -> bool) -> Vec<String> {
        let allocations = jobs.iter().flat_map(|job| self.allocations(Some(job)));
        allocations.filter(|it| wanted(it)).map(|it| it.id.clone()).collect()
    }

    /// Gives failed allocations their next attempt now, which an operator would get by waiting.
    async fn reschedule(&mut self, failed: &[String]) -> Result<(), Error> {
        for job in self.jobs.values() {
            if self.allocations(Some(&job.name)).iter().any(|it| failed.contains(&it.id)) && !job.is_stopped {
                let body = json!({ "JobID": job.running_id, "EvalOptions": { "ForceReschedule": true } });
                order::<Value>(job.address(self.api().put("job"), &job.running_id, &["evaluate"]).json(&body)).await?;
            }
        }
        Ok(())
    }
}

fn has_failed(allocation: &Allocation) -> bool {
    allocation.status == AllocationStatus::Failed
}

#[async_trait::async_trait(?Send)]
impl Nomad for Real {
    async fn submit(&mut self, jobs: &[(String, Job)]) -> Result<(), Error> {
        if !self.clients_run {
            self.start_clients().await?;
        }
        let failed = self.ids_in(&jobs.iter().map(|(name, _)| name.clone()).collect::<Vec<_>>(), has_failed);
        for (name, job) in jobs {
            self.register(name, job).await?;
        }
        if !failed.is_empty() {
            self.settle().await?;
            self.reschedule(&failed).await?;
        }
        self.settle().await
    }

    async fn replace(&mut self, jobs: &[String]) -> Result<(), Error> {
        self.reschedule(&self.ids_in(jobs, has_failed)).await?;
        for id in self.ids_in(jobs, Allocation::is_live) {
            order::<Value>(self.api().put("allocation").named(&id).named("stop")).await?;
        }
        self.settle().await
    }

    async fn stop(&mut self, jobs: &[String]) -> Result<(), Error> {
        let api = self.api();
        for job in self.jobs.values_mut().filter(|job| jobs.contains(&job.name)) {
            job.is_stopped = true;
            order::<Value>(job.address(api.delete("job"), &job.running_id, &[])).await?;
        }
        self.settle().await
    }

    async fn finish(&mut self, jobs: &[String]) -> Result<(), Error> {
        let running = self.ids_in(jobs, |it| it.status == AllocationStatus::Running);
        for id in &running {
            let signal = self.api().put("client/allocation").named(id).named("signal");
            order::<Value>(signal.json(&json!({ "Signal": job::FINISH }))).await?;
        }
        self.settle_after(&running).await
    }

    async fn restart_servers(&mut self, configuration: &Configuration) -> Result<(), Error> {
        self.server.process.stop().await;
        self.configuration = configuration.clone();
        let api = self.server.start_server(configuration, &self.ca, &self.http, &self.keyring.api().management).await?;
        self.keyring.follow_restart(api, configuration.servers.jwks_max_age.map(|age| age.0));
        self.until_clients_connect().await?;
        self.settle().await
    }

    async fn restart_clients(&mut self, configuration: &Configuration) -> Result<(), Error> {
        self.configuration = configuration.clone();
        if self.clients_run {
            futures::future::join_all(self.clients.iter_mut().map(|client| client.process.stop())).await;
            self.catch_up().await?;
            self.ledger.forget_reads();
            self.start_clients().await?;
        }
        self.settle().await
    }

    async fn notice(&mut self, stimulus: &Stimulus) -> Result<(), Error> {
        // What a change in Consul sets off comes with a later retry, for which expectations poll.
        if self.jobs.is_empty() || matches!(stimulus, Stimulus::ConsulChanged) { Ok(()) } else { self.settle().await }
    }

    async fn catch_up(&mut self) -> Result<(), Error> {
        self.look().await.map(drop)
    }

    fn allocations(&self, job: Option<&str>) -> Vec<&Allocation> {
        let latest = self.ledger.allocations.iter().filter(|placed| placed.is_latest);
        latest.map(|placed| &placed.view).filter(|view| job.is_none_or(|job| view.job == job)).collect()
    }
}
