//! One scenario's world, and the frame around each step: requirements, the watch on Consul, and the verdict.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    rc::Rc,
    sync::Arc,
    time::Duration,
};

use serde_json::Value;
use understudy_consul::{Answer, Consul};
use understudy_events::{Event, Kind};
use understudy_launch::Cluster;
use understudy_nomad::{Issuer, Jwt};
use understudy_orchestrator::{Allocation, CallLog, Configuration, Nomad};
use understudy_scenario::{Action, Job, Located, Position, Refused, Requires, Scenario, Step};
use understudy_sim::{Clock, Listener, Seed};

use crate::{
    Harness, Leaks, Minter, Stop,
    fakes::Fakes,
    key_cache::KeyCache,
    observe::Record,
    steps::{self, ExpiringToken, JwksSync},
    tokens::Tokens,
    topology,
};

/// A step that takes longer than this has Consul's pulse taken.
const WATCH_INTERVAL: Duration = Duration::from_millis(500);

pub struct Session {
    pub(crate) harness: Arc<Harness>,
    pub(crate) scenario: Scenario,
    pub(crate) seed: Seed,
    pub(crate) clock: Clock,
    pub(crate) fakes: Fakes,
    pub(crate) cluster: Option<Rc<Cluster>>,
    pub(crate) nomad: Option<Box<dyn Nomad>>,
    pub(crate) configuration: Configuration,
    pub(crate) log: CallLog,
    pub(crate) record: Record,
    pub(crate) key_cache: KeyCache,
    pub(crate) sync: Option<JwksSync>,
    pub(crate) tokens: Tokens,
    pub(crate) expiring: Vec<ExpiringToken>,
    /// The jobs' definitions, as steps have edited them.
    pub(crate) jobs: BTreeMap<String, Job>,
    pub(crate) jwts: HashMap<String, (Issuer, Jwt)>,
    pub(crate) captured: HashMap<String, Value>,
    pub(crate) snapshots: HashMap<String, axum::body::Bytes>,
    /// Services that a step deregistered, by agent and id.
    pub(crate) deregistered: HashSet<(usize, String)>,
    pub(crate) expected_leaks: Leaks,
    expectations: usize,
}

/// What a step gave back.
#[derive(Clone, Debug, Default)]
pub struct Observed {
    /// What was seen, in words. It holds no secret.
    pub text: String,
    /// For the control API. It may hold a JWT.
    pub value: Value,
}

impl From<String> for Observed {
    fn from(text: String) -> Self {
        Self { text, value: Value::Null }
    }
}

impl Session {
    /// Starts the fakes of a scenario's set-up. None of its steps is played.
    pub async fn start(harness: &Arc<Harness>, scenario: &Scenario, seed: u64, clock: Clock) -> Result<Self, Stop> {
        let (profile, seed, tokens) = (harness.profile_for(scenario)?, Seed::new(seed), Tokens::new());
        let fakes = Fakes::start(scenario, &profile, seed, &clock)?;
        fakes.nomad().prefetch(steps::keys_seen(&scenario.steps));
        let configuration = Configuration {
            profile,
            servers: scenario.nomad.servers.clone().unwrap_or_default().changed_by(&Default::default()),
            clients: scenario.nomad.clients.clone().unwrap_or_default(),
            server_token: Default::default(),
            client_token: Default::default(),
        };
        let session = Self {
            harness: harness.clone(),
            scenario: scenario.clone(),
            seed,
            clock,
            fakes,
            cluster: None,
            nomad: None,
            configuration,
            log: CallLog::default(),
            record: Record::default(),
            key_cache: KeyCache::default(),
            sync: None,
            tokens,
            expiring: Vec::new(),
            jobs: scenario.jobs.iter().map(|(name, job)| (name.clone(), job.value.clone())).collect(),
            jwts: HashMap::new(),
            captured: HashMap::new(),
            snapshots: HashMap::new(),
            deregistered: HashSet::new(),
            expected_leaks: Leaks::default(),
            expectations: 0,
        };
        if let Some(reason) = session.unmet_requirement(&scenario.requires).await? {
            return Err(Stop::Skipped(reason));
        }
        Ok(session)
    }

    /// Plays one step. A refusal fails it unless the step expects that refusal.
    pub async fn play(&mut self, step: &Located<Step>) -> Result<Observed, Stop> {
        self.emit(Kind::Step {
            text: self.redact(&step.to_string()),
            note: step.note.as_deref().map(|note| self.redact(note.trim())),
            file: step.at.file().to_owned(),
            line: step.at.line,
            setup: step.is_setup,
        });
        let unmet = self.unmet_requirement(&step.requires.clone().unwrap_or_default()).await?;
        if let Some(reason) = unmet.or_else(|| self.unseen(&step.action)) {
            self.emit(Kind::StepSkipped { reason });
            return Ok(Observed::default());
        }
        if let Action::Repeat(repeat) = &step.action {
            for step in (0..repeat.times).flat_map(|_| &repeat.steps) {
                Box::pin(self.play(step)).await?;
            }
            return Ok(Observed::default());
        }
        let judged = match (self.attempt(step).await, &step.refused) {
            (Err(Stop::Refused(answer)), Some(refused)) if is_refused_as(&answer, refused) => {
                Ok(answer.to_string().into())
            }
            (Err(Stop::Refused(answer)), Some(refused)) => Err(Stop::unmet(refused, answer)),
            (Err(Stop::Refused(answer)), None) => Err(Stop::unmet("success", answer)),
            (Ok(_), Some(refused)) => Err(Stop::unmet(refused, "success")),
            (other, _) => other,
        };
        let observed: Observed = judged.map_err(|stop| self.place(stop, &step.at))?;
        let observed = Observed { text: self.redact(&observed.text), ..observed };
        if step.expects() {
            self.expectations += 1;
            self.emit(Kind::Held { observed: observed.text.clone() });
        }
        Ok(observed)
    }

    /// Carries out a step's action and hands back a refusal as it came, whatever the step expects.
    pub async fn attempt(&mut self, step: &Located<Step>) -> Result<Observed, Stop> {
        if steps::needs_consul(&step.action) || self.real_nomad_for(&step.action).is_some() {
            self.start_consul().await?;
        }
        let is_expectation = step.action.is_expectation();
        if !is_expectation {
            self.record.open_window();
        }
        let (cluster, interrupt) = (self.cluster.clone(), self.harness.interrupt.clone());
        let watch = async {
            while interrupt.run_until_cancelled(tokio::time::sleep(WATCH_INTERVAL)).await.is_some() {
                if let Some(cluster) = &cluster {
                    interrupt.run_until_cancelled(cluster.check()).await.unwrap_or(Ok(()))?;
                }
            }
            Err(understudy_launch::Error::Interrupted.into())
        };
        let has_own_watch = steps::starts_programs(&step.action) && !interrupt.is_cancelled();
        let work = async {
            let result = self.dispatch(step).await;
            self.resolve_public_names();
            let result =
                if matches!(result, Err(Stop::Broken(_))) { result } else { self.catch_up().await.and(result) };
            let had_silence = self.observe(!is_expectation).await;
            // A dead Consul is the harness's failure, never a verdict.
            if let Some(cluster) = cluster.as_ref().filter(|_| result.is_err() || had_silence) {
                cluster.check().await?;
            }
            result
        };
        tokio::select! { biased; stop = watch, if !has_own_watch => stop, result = work => result }
    }

    /// Ends everything that the session started, and hands back the events not yet taken.
    pub async fn finish(mut self) -> Result<Vec<Event>, Stop> {
        self.nomad = None;
        if let Some(cluster) = &self.cluster {
            cluster.shut_down().await?;
        }
        Ok(self.take_events())
    }

    pub async fn start_consul(&mut self) -> Result<Rc<Cluster>, Stop> {
        if let Some(cluster) = &self.cluster {
            return Ok(cluster.clone());
        }
        let topology = topology::of(&self.scenario, &self.tokens);
        let cluster = Cluster::start(self.harness.launcher().await?, topology, self.harness.interrupt.clone()).await?;
        Ok(self.cluster.insert(cluster.into()).clone())
    }

    /// The first server, with the management token. Consul must have started.
    pub fn management(&self) -> Consul {
        self.managing(0)
    }

    pub(crate) fn managing(&self, agent: usize) -> Consul {
        self.cluster().client(agent).with_token(&self.tokens.secret("management"))
    }

    pub(crate) fn cluster(&self) -> Rc<Cluster> {
        self.cluster.clone().expect("Consul starts before any step that needs it")
    }

    /// The latest allocations of one job or of all. [`Session::calls`] has each workload's history.
    pub fn allocations(&self, job: Option<&str>) -> Vec<&Allocation> {
        self.nomad.as_ref().map(|nomad| nomad.allocations(job)).unwrap_or_default()
    }

    /// Replaces the jobs that later steps can deploy. What is running stays as it is.
    pub fn define_jobs(&mut self, jobs: BTreeMap<String, Job>) {
        self.jobs = jobs;
    }

    pub fn calls(&self) -> &CallLog {
        &self.log
    }

    /// What Nomad's agents are running with now.
    pub fn configuration(&self) -> &Configuration {
        &self.configuration
    }

    pub fn issuer(&self) -> &Issuer {
        self.fakes.nomad()
    }

    pub fn minter(&self) -> Minter {
        self.fakes.issuers.clone()
    }

    pub fn fake(&self, name: &str) -> Result<&Listener, Stop> {
        self.fakes.listener(Some(name))
    }

    pub fn ca(&self) -> &understudy_sim::TestCa {
        self.fakes.ca()
    }

    /// How many expectations have held.
    pub fn expectations(&self) -> usize {
        self.expectations
    }

    /// The text without secrets.
    pub fn redact(&self, text: &str) -> String {
        self.tokens.redact(text, &self.log)
    }

    /// Gives a failure its place in the file, and takes the secrets out.
    pub(crate) fn place(&self, stop: Stop, at: &Position) -> Stop {
        let Stop::Failed(mut failure) = stop else { return stop };
        (failure.file, failure.line) = (at.file().to_owned(), at.line);
        failure.source = self.redact(at.line_text().unwrap_or_default().trim());
        (failure.expected, failure.observed) = (self.redact(&failure.expected), self.redact(&failure.observed));
        failure.explanation = failure.explanation.or_else(|| self.record.explanation.clone());
        Stop::Failed(failure)
    }

    async fn unmet_requirement(&self, requires: &Requires) -> Result<Option<String>, Stop> {
        let nomad = &self.configuration.profile.release;
        if let Some(range) = requires.nomad.as_ref().filter(|range| !range.contains(nomad)) {
            return Ok(Some(format!("it requires Nomad {range}, not {nomad}")));
        }
        let Some(range) = &requires.consul else { return Ok(None) };
        let consul = self.harness.launcher().await?.version();
        Ok((!range.contains(consul)).then(|| format!("it requires Consul {range}, not {consul}")))
    }
}

pub(crate) fn is_refused_as(answer: &Answer, refused: &Refused) -> bool {
    // With status 0 nobody answered, which may be the author's own slip. Only a named cause matches that.
    let is_answer = answer.status != 0 || refused.kind.is_some() || refused.says.is_some();
    !answer.is_ok()
        && is_answer
        && refused.kind.is_none_or(|kind| answer.is(kind))
        && refused.status.is_none_or(|status| answer.status == status)
        && refused.says.as_ref().is_none_or(|text| answer.text().contains(text))
}
