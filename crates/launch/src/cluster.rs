//! Named Consul agents: starting them, telling when they are ready, and noticing when they die.

use std::time::{Duration, Instant};

use futures::{FutureExt, future::join_all};
use rustix::process::Signal;
use semver::Version;
use serde_json::Value;
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;
use understudy_consul::{Consul, Token};

use crate::{AgentSpec, Error, Launcher, Scratch, Topology, agent_config::Ports, launcher::Running, relay::Relays};

const READY_WITHIN: Duration = Duration::from_secs(60);
/// An agent that is silent for this long counts as frozen.
const ALIVE_WITHIN: Duration = Duration::from_secs(5);
const MOST_FALSE_STARTS: usize = 3;
const GLOBAL_MANAGEMENT: &str = "acl/policy/00000000-0000-0000-0000-000000000001";
const START_REMEDY: &str = "Check the scenario's `consul` settings, or choose another Consul with --consul.";
const DEATH_REMEDY: &str = "Check that nothing else stops it and that memory suffices, then run again.";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AgentState {
    Running,
    Paused,
    Stopped,
}

/// Call [`Cluster::shut_down`] at the end; dropping it is only the fallback.
#[derive(Debug)]
pub struct Cluster {
    launcher: Launcher,
    topology: Topology,
    ports: Vec<Ports>,
    agents: Vec<Agent>,
    relays: Relays,
    interrupt: CancellationToken,
    // Last, so that the agents are gone before their folder goes.
    scratch: Scratch,
}

#[derive(Debug)]
struct Agent {
    client: Consul,
    state: parking_lot::Mutex<AgentState>,
    running: Mutex<Option<Running>>,
}

impl Cluster {
    /// Starts the agents and waits until each takes ACL requests. On failure nothing is left.
    pub async fn start(launcher: &Launcher, topology: Topology, interrupt: CancellationToken) -> Result<Self, Error> {
        for _ in 0..MOST_FALSE_STARTS {
            let cluster = Self::start_once(launcher, topology.clone(), interrupt.clone()).await?;
            if !cluster.began_with_legacy_acls().await {
                return Ok(cluster);
            }
            cluster.shut_down().await?;
        }
        Self::start_once(launcher, topology, interrupt).await
    }

    /// On a busy machine a server before 1.11 can win its election before it has seen itself join. It then sets its
    /// ACLs up the legacy way and migrates them, which leaves other objects behind and may allow a second bootstrap.
    /// Only then is the management token older than the policy that it carries.
    async fn began_with_legacy_acls(&self) -> bool {
        if *self.version() >= Version::new(1, 11, 0) || self.topology.bootstraps_by_api {
            return false;
        }
        let consul = self.client(0).with_token(&self.topology.management);
        let created = async |endpoint| consul.get(endpoint).send().await.json::<Value>().ok()?["CreateIndex"].as_u64();
        let (token, policy) = futures::join!(created("acl/token/self"), created(GLOBAL_MANAGEMENT));
        token.is_some_and(|token| policy.is_none_or(|policy| token < policy))
    }

    async fn start_once(launcher: &Launcher, topology: Topology, interrupt: CancellationToken) -> Result<Self, Error> {
        let ports: Vec<_> = topology.agents.iter().map(|it| topology.reserve_ports(it)).collect::<Result<_, _>>()?;
        let agent = |ports: &Ports| Agent {
            client: Consul::new(&format!("http://{}", ports.http.address())),
            state: AgentState::Stopped.into(),
            running: Mutex::default(),
        };
        let (agents, scratch) = (ports.iter().map(agent).collect(), Scratch::create()?);
        let mut relays = Relays::default();
        for (index, _) in topology.agents.iter().enumerate().filter(|(_, it)| it.is_server && topology.can_lag) {
            relays.add(index, ports[index].server.number).await?;
        }
        let cluster = Self { launcher: launcher.clone(), topology, ports, agents, relays, interrupt, scratch };
        let starting = || (0..cluster.agents.len()).filter(|index| cluster.topology.agents[*index].starts);
        let started = async {
            // Each spawn runs to its end, so that no container is created behind our back.
            join_all(starting().map(|index| cluster.spawn(index))).await.into_iter().collect::<Result<(), _>>()?;
            futures::future::try_join_all(starting().map(|index| cluster.await_ready(index))).await
        };
        match started.await {
            Ok(_) => Ok(cluster),
            Err(error) => cluster.shut_down().await.and(Err(error)),
        }
    }

    pub fn launcher(&self) -> &Launcher {
        &self.launcher
    }

    pub fn version(&self) -> &Version {
        self.launcher.version()
    }

    pub fn specs(&self) -> &[AgentSpec] {
        &self.topology.agents
    }

    /// An agent's position, by which the other methods address it. `None` stands for the first.
    pub fn index(&self, name: Option<&str>) -> Option<usize> {
        self.specs().iter().position(|agent| name.is_none_or(|name| name == agent.name))
    }

    /// A client without a token.
    pub fn client(&self, index: usize) -> &Consul {
        &self.agents[index].client
    }

    pub fn dns_address(&self, index: usize) -> Option<String> {
        self.ports[index].dns.as_ref().map(crate::Port::address)
    }

    pub fn state(&self, index: usize) -> AgentState {
        *self.agents[index].state.lock()
    }

    pub fn scratch(&self) -> &Scratch {
        &self.scratch
    }

    pub async fn log(&self, index: usize) -> String {
        match &*self.agents[index].running.lock().await {
            Some(running) => running.log().await,
            None => String::new(),
        }
    }

    pub async fn start_agent(&self, index: usize) -> Result<(), Error> {
        if self.state(index) == AgentState::Stopped {
            self.spawn(index).await?;
        }
        self.await_ready(index).await
    }

    pub async fn stop_agent(&self, index: usize) -> Result<(), Error> {
        let agent = &self.agents[index];
        *agent.state.lock() = AgentState::Stopped;
        let running = agent.running.lock().await.take();
        match running {
            Some(running) => running.kill().await,
            None => Ok(()),
        }
    }

    pub async fn pause_agent(&self, index: usize) -> Result<(), Error> {
        self.signal(index, Signal::STOP, AgentState::Paused).await
    }

    pub async fn resume_agent(&self, index: usize) -> Result<(), Error> {
        self.signal(index, Signal::CONT, AgentState::Running).await
    }

    pub async fn is_leader(&self, index: usize) -> bool {
        let is_alone = self.servers(index).eq([index]);
        is_alone || self.leader(index).await == Ok(index)
    }

    /// Kills the leader of an agent's datacenter, waits for its successor and starts it again. Returns the new one.
    pub async fn replace_leader(&self, index: usize) -> Result<usize, Error> {
        let old = self.await_leader(index, None).await?;
        self.stop_agent(old).await?;
        let witness = self.running_servers(old).next().unwrap_or(index);
        let new = self.await_leader(witness, Some(old)).await?;
        self.await_ready(new).await?;
        self.start_agent(old).await.map(|()| new)
    }

    /// Holds back a follower's log, and has the datacenter's client agents ask that follower. Returns it.
    pub async fn lag_follower(&self, index: usize, duration: Option<Duration>) -> Result<usize, Error> {
        let leader = self.await_leader(index, None).await?;
        let follower = self.running_servers(index).find(|server| *server != leader).unwrap_or(leader);
        // It must have what was written so far.
        let written = self.await_until(leader, || self.applied_index(leader)).await?;
        let caught_up = || async {
            (self.applied_index(follower).await? >= written).then_some(()).ok_or("it is behind".to_owned())
        };
        self.await_until(follower, caught_up).await?;
        self.relays.lagging.send_replace(Some(follower));

        // A client moves on to the next server each time that a request fails.
        let is_asking = |it: &usize| !self.specs()[*it].is_server && self.state(*it) == AgentState::Running;
        for client in (0..self.agents.len()).filter(is_asking) {
            self.await_leader(client, None).await?;
        }
        if let Some((duration, lagging)) = duration.map(|duration| (duration, self.relays.lagging.clone())) {
            tokio::spawn(tokio::time::sleep(duration).map(move |()| lagging.send_replace(None)));
        }
        Ok(follower)
    }

    /// Waits until the servers of an agent's datacenter know a token, except one that is meant to lag. An agent that
    /// asked one of them too soon would remember "not found" for `token_ttl`.
    pub async fn await_token(&self, index: usize, token: &Token) -> Result<(), Error> {
        let lagging = *self.relays.lagging.borrow();
        let is_replicated = self.servers(index).count() > 1;
        for server in self.running_servers(index).filter(|it| is_replicated && Some(*it) != lagging) {
            let consul = self.client(server).with_token(token);
            let known = || async { consul.get("acl/token/self?stale").send().await.json::<Value>() };
            self.await_until(server, || known().map(|it| it.map_err(|refused| refused.to_string()))).await?;
        }
        Ok(())
    }

    async fn applied_index(&self, server: usize) -> Result<u64, String> {
        let own = self.client(server).with_token(&self.topology.management).get("agent/self").send().await;
        let applied =
            own.json::<Value>().ok().and_then(|own| own["Stats"]["raft"]["applied_index"].as_str()?.parse().ok());
        applied.ok_or_else(|| "it does not say how far its log goes".to_owned())
    }

    pub fn end_lag(&self) {
        self.relays.lagging.send_replace(None);
    }

    /// Fails if an agent that should be running has exited or does not answer.
    pub async fn check(&self) -> Result<(), Error> {
        for index in (0..self.agents.len()).filter(|index| self.state(*index) == AgentState::Running) {
            let answer = self
                .client(index)
                .with_timeout(ALIVE_WITHIN)
                .request(understudy_consul::Method::GET, "/v1/")
                .send()
                .await;
            if answer.status != 0 || self.state(index) != AgentState::Running {
                continue;
            }
            // Its sockets close a moment before its exit shows.
            for _ in 0..20 {
                self.check_exit(index, "died during the run", DEATH_REMEDY).await?;
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
            if self.state(index) == AgentState::Running {
                return Err(self.failure(index, format!("is frozen: {answer}"), DEATH_REMEDY).await);
            }
        }
        Ok(())
    }

    pub async fn shut_down(&self) -> Result<(), Error> {
        join_all((0..self.agents.len()).map(|index| self.stop_agent(index))).await.into_iter().collect()
    }

    async fn signal(&self, index: usize, signal: Signal, state: AgentState) -> Result<(), Error> {
        let agent = &self.agents[index];
        let Some(running) = &*agent.running.lock().await else { return Ok(()) };
        *agent.state.lock() = state;
        running.signal(signal).await
    }

    async fn spawn(&self, index: usize) -> Result<(), Error> {
        let spec = &self.specs()[index];
        let config = self.topology.config(index, &self.ports, self.version(), &self.scratch.path().join(&spec.name));
        let file = self.scratch.write(format!("{}/config.json", spec.name), config.to_string())?;
        let mut args = vec!["agent".to_owned(), format!("-config-file={}", file.display())];
        args.extend((spec.is_server && !spec.keeps_data).then(|| "-dev".to_owned()));
        let running = self.launcher.spawn(&args, &[], &self.scratch, &spec.name).await?;
        *self.agents[index].running.lock().await = Some(running);
        Ok(())
    }

    /// The running servers in the datacenter of an agent.
    fn running_servers(&self, index: usize) -> impl Iterator<Item = usize> {
        let is_up = |other: usize| self.agents[other].running.try_lock().map_or(true, |running| running.is_some());
        self.servers(index).filter(move |other| is_up(*other) && self.state(*other) != AgentState::Paused)
    }

    fn servers(&self, index: usize) -> impl Iterator<Item = usize> {
        let specs = self.specs();
        (0..specs.len()).filter(move |it| specs[*it].is_server && specs[*it].datacenter == specs[index].datacenter)
    }

    async fn await_ready(&self, index: usize) -> Result<(), Error> {
        self.await_until(index, || self.probe(index)).await?;
        *self.agents[index].state.lock() = AgentState::Running;
        Ok(())
    }

    /// `/v1/status/leader` answers before the ACL system does, so ask the ACL system.
    async fn probe(&self, index: usize) -> Result<(), String> {
        let (spec, topology) = (&self.specs()[index], &self.topology);
        let anonymous = self.client(index).with_timeout(Duration::from_secs(2));
        let has_quorum = |index| 2 * self.running_servers(index).count() > self.servers(index).count();
        if !has_quorum(index) || !has_quorum(0) {
            let answer = anonymous.request(understudy_consul::Method::GET, "/v1/").send().await;
            return if answer.status == 0 { Err(answer.to_string()) } else { Ok(()) };
        }
        let token = if topology.bootstraps_by_api { &Token::new("anonymous") } else { &topology.management };
        let consul = anonymous.with_token(token);
        let read = async |endpoint| consul.get(endpoint).send().await.json::<Value>().map_err(|it| it.to_string());
        read("acl/token/self").await?;
        if self.agents.len() == 1 || topology.bootstraps_by_api {
            return Ok(());
        }
        // Before 1.11 an agent resolves tokens the legacy way for a moment, and then forgets what it cached.
        if read("agent/self").await?["Stats"]["consul"]["acl"] == "legacy" {
            return Err("it still uses legacy ACLs".to_owned());
        }
        let is_replica = spec.is_server && spec.datacenter != topology.primary() && topology.replicates_tokens;
        if is_replica && read("acl/replication").await?["ReplicatedTokenIndex"] == 0 {
            return Err("it has not replicated tokens yet".to_owned());
        }
        Ok(())
    }

    async fn await_leader(&self, index: usize, other_than: Option<usize>) -> Result<usize, Error> {
        let successor = || async {
            let leader = Some(self.leader(index).await?).filter(|leader| Some(*leader) != other_than);
            leader.ok_or_else(|| "no new leader was elected".to_owned())
        };
        self.await_until(index, successor).await
    }

    /// The leader as one agent sees it.
    async fn leader(&self, index: usize) -> Result<usize, String> {
        let answer = self.client(index).with_timeout(Duration::from_secs(2)).get("status/leader").send().await;
        let address = answer.json::<String>().map_err(|refused| refused.to_string())?;
        self.ports.iter().position(|ports| ports.server.address() == address).ok_or("there is no leader".to_owned())
    }

    async fn await_until<T, F>(&self, index: usize, probe: impl Fn() -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, String>>,
    {
        let started = Instant::now();
        let mut next_exit_check = started + Duration::from_millis(250);
        loop {
            let last_seen = match probe().await {
                Ok(ready) => return Ok(ready),
                Err(last_seen) => last_seen,
            };
            if self.interrupt.is_cancelled() {
                return Err(Error::Interrupted);
            }
            if Instant::now() > next_exit_check {
                next_exit_check = Instant::now() + Duration::from_millis(250);
                self.check_exit(index, "exited before it was ready", START_REMEDY).await?;
            }
            if started.elapsed() > READY_WITHIN {
                let what = format!("was not ready after {READY_WITHIN:?}: {last_seen}");
                return Err(self.failure(index, what, START_REMEDY).await);
            }
            // The pause grows with the wait, so it adds at most a fiftieth.
            tokio::time::sleep(started.elapsed() / 50).await;
        }
    }

    async fn check_exit(&self, index: usize, what: &str, remedy: &'static str) -> Result<(), Error> {
        let exit = match &mut *self.agents[index].running.lock().await {
            Some(running) => running.exit().await?,
            None => None,
        };
        match exit {
            Some(exit) => Err(self.failure(index, format!("{what} ({exit})"), remedy).await),
            None => Ok(()),
        }
    }

    async fn failure(&self, index: usize, what: String, remedy: &'static str) -> Error {
        Error::program(format!("Consul agent `{}`", self.specs()[index].name), what, remedy, &self.log(index).await)
    }
}
