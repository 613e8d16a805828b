//! Named Consul agents: starting and stopping them, and noticing when they die.

mod raft;
mod readiness;

use std::time::Duration;

use futures::future::join_all;
use rustix::process::Signal;
use semver::Version;
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;
use understudy_consul::Consul;

use crate::{AgentSpec, Error, Launcher, Scratch, Topology, agent_config::Ports, launcher::Running, relay::Relays};

/// An agent that is silent for this long counts as frozen.
const ALIVE_WITHIN: Duration = Duration::from_secs(5);
const MOST_FALSE_STARTS: usize = 3;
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

    async fn start_once(launcher: &Launcher, topology: Topology, interrupt: CancellationToken) -> Result<Self, Error> {
        let ports: Vec<_> = topology.agents.iter().map(|it| topology.reserve_ports(it)).collect::<Result<_, _>>()?;
        let agent = |ports: &Ports| Agent {
            client: Consul::new(&format!("http://{}", ports.http.address())).with_tap(launcher.tap),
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

    async fn check_exit(&self, index: usize, what: &str, remedy: &'static str) -> Result<(), Error> {
        self.scratch.check_room()?;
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
