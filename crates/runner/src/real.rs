//! What differs when Nomad is real: what it cannot play, when it starts, and where its keys come from.

use std::time::Duration;

use axum::{body::Bytes, http::StatusCode, response::IntoResponse};
use understudy_events::Kind;
use understudy_launch::NomadProgram;
use understudy_nomad::{KeyName, KeyState};
use understudy_orchestrator::{Real, RealKeyring};
use understudy_scenario::{Action, Scenario, ServerSettings, Step, placeholders};
use understudy_sim::Listener;

use crate::{NomadChoice, Session, Stop, fakes::cannot_listen};

/// An `advance` is waited out in real time, up to this much in a scenario.
const MOST_ADVANCE: Duration = Duration::from_mins(2);
/// Each task is three processes, of 60 MiB each.
const MOST_TASKS: u64 = 50;

/// A real server, in the place of the fake named `nomad`.
pub(crate) struct RealIssuer {
    pub keyring: RealKeyring,
    /// Relays to it, so that faults and the journal work. With TLS there is none, and Consul meets Nomad's own.
    pub front: Option<Listener>,
}

/// Why a real Nomad of this release cannot play a scenario, if it cannot.
pub(crate) fn obstacle(scenario: &Scenario, release: &semver::Version) -> Option<String> {
    let is_this = |pinned: &String| format!("{release}.").starts_with(&format!("{}.", pinned.trim_start_matches('v')));
    if let Some(pinned) = scenario.nomad.release.as_ref().filter(|pinned| !is_this(pinned)) {
        return Some(format!("it starts on Nomad {pinned}, and the real one is {release}"));
    }
    let applies = |step: &Step| step.requires.iter().flat_map(|it| &it.nomad).all(|range| range.contains(release));
    let steps: Vec<_> = scenario.all_steps().into_iter().filter(|step| applies(step)).collect();
    let reason = steps.iter().find_map(|step| match &step.action {
        Action::Upgrade(upgrade) => Some(format!("become release {}", upgrade.to)),
        Action::SkewServer(_) | Action::RouteJwks(_) => Some("have its servers disagree on request".to_owned()),
        Action::Advance(advance) if advance.until.is_some() => Some("jump to its keyring's next event".to_owned()),
        Action::Mint(mint) if mint.issuer.is_none() => Some("sign a JWT for no workload".to_owned()),
        Action::Login(login) if login.jwt.is_none() && login.with.as_ref().is_none_or(|it| it.issuer.is_none()) => {
            Some("sign a JWT for no workload".to_owned())
        }
        fault @ Action::Fault(_) if needs_front(fault) && has_tls(scenario) => {
            Some("be given faults behind its TLS".to_owned())
        }
        _ => None,
    });
    let (time, groups) = (advanced(&scenario.steps), scenario.jobs.values().flat_map(|job| job.all_groups()));
    let tasks: u64 = groups.map(|(_, it)| u64::from(it.count.unwrap_or(1)) * it.tasks.len() as u64).sum();
    let servers = scenario.nomad.servers.as_ref().and_then(|servers| servers.count).unwrap_or(1);
    let reason = reason
        .or_else(|| {
            (time > MOST_ADVANCE).then(|| format!("advance its clock by {}", understudy_scenario::Duration(time)))
        })
        .or_else(|| (tasks > MOST_TASKS).then(|| format!("run more than {MOST_TASKS} tasks here")))
        .or_else(|| (servers > 1).then(|| "run as several servers here".to_owned()));
    reason.map(|reason| format!("real Nomad cannot {reason}"))
}

fn advanced(steps: &[understudy_scenario::Located<Step>]) -> Duration {
    let of_step = |step: &understudy_scenario::Located<Step>| match &step.action {
        Action::Advance(advance) => advance.by.unwrap_or_default().0,
        Action::Repeat(repeat) => advanced(&repeat.steps).saturating_mul(repeat.times),
        _ => Duration::ZERO,
    };
    steps.iter().map(of_step).fold(Duration::ZERO, Duration::saturating_add)
}

fn has_tls(scenario: &Scenario) -> bool {
    scenario.nomad.servers.as_ref().is_some_and(ServerSettings::has_tls)
        || scenario.has_step(|action| matches!(action, Action::ConfigureServers(servers) if servers.has_tls()))
}

fn needs_front(action: &Action) -> bool {
    let fake = match action {
        Action::Fault(fault) => &fault.fake,
        Action::Lift(lift) => &lift.fake,
        Action::ExpectRequests(expect) => &expect.fake,
        _ => return false,
    };
    fake.as_deref().is_none_or(|fake| fake == "nomad")
}

fn needs_server(action: &Action) -> bool {
    let is_addressed = match action {
        Action::RotateKey(rotate) => rotate.issuer.is_none(),
        Action::RemoveKey(remove) => remove.issuer.is_none(),
        Action::Request(request) => request.to.as_deref() == Some("nomad"),
        Action::Deploy(_) | Action::Replace(_) | Action::Stop(_) | Action::Finish(_) => true,
        Action::CopyJwks(_) | Action::StartJwksSync(_) | Action::ExpectKeys(_) => true,
        other => needs_front(other),
    };
    is_addressed || placeholders(action).iter().any(|name| name.starts_with("nomad."))
}

impl Session {
    pub(crate) fn is_real(&self) -> bool {
        matches!(self.harness.nomad, NomadChoice::Real(_))
    }

    /// Why this one step is left out. The rest of its scenario does not depend on it.
    pub(crate) fn unseen(&self, action: &Action) -> Option<String> {
        let is_unseen = self.is_real() && needs_front(action) && has_tls(&self.scenario);
        is_unseen.then(|| "requests behind real Nomad's TLS cannot be seen".to_owned())
    }

    /// The program to start before this action, if it is the first that needs real Nomad.
    pub(crate) fn real_nomad_for(&self, action: &Action) -> Option<NomadProgram> {
        let NomadChoice::Real(program) = &self.harness.nomad else { return None };
        (self.nomad.is_none() && needs_server(action)).then(|| program.clone())
    }

    pub(crate) async fn start_real_nomad(&mut self, program: &NomadProgram) -> Result<(), Stop> {
        self.resolve_agent_tokens().await?;
        let (agent, cluster) = (self.agent(self.configuration.clients.consul_agent.as_deref())?, self.cluster());
        let trust = (self.ca().clone(), self.fakes.http(true));
        let real = Real::start(program, self.configuration.clone(), cluster.client(agent), &self.log, trust).await?;
        let listen = || Listener::start(real.keyring().router(), self.clock.clone(), StatusCode::into_response);
        let front = (!has_tls(&self.scenario)).then(listen).transpose().map_err(cannot_listen)?;
        self.fakes.real = Some(RealIssuer { keyring: real.keyring(), front });
        self.nomad = Some(Box::new(real));
        Ok(())
    }

    /// The real keyring, if a step with this `issuer` means it.
    pub(crate) fn real_keyring(&self, issuer: Option<&str>) -> Option<&RealKeyring> {
        self.fakes.real.as_ref().filter(|_| issuer.is_none()).map(|real| &real.keyring)
    }

    /// Real Nomad goes on between steps, so what it has done must be fetched.
    pub(crate) async fn catch_up(&mut self) -> Result<(), Stop> {
        let Some(nomad) = &mut self.nomad else { return Ok(()) };
        nomad.catch_up().await?;
        for (key, state) in self.real_keyring(None).map(RealKeyring::take_changes).unwrap_or_default() {
            let state = state.map_or("removed", KeyState::name).to_owned();
            self.emit(Kind::Key { issuer: "nomad".to_owned(), key: key.to_string(), state });
        }
        Ok(())
    }

    /// The JWKS of the cluster or of one of `nomad.issuers`, past faults and journal.
    pub(crate) async fn jwks(&self, issuer: Option<&str>) -> Result<Bytes, Stop> {
        Ok(match self.real_keyring(issuer) {
            Some(keyring) => keyring.jwks().await,
            None => self.fakes.issuers.issuer(issuer)?.jwks().await,
        })
    }

    /// The cluster's keys, oldest first.
    pub(crate) fn keys(&self) -> Vec<(KeyName, KeyState)> {
        let simulated =
            || self.issuer().keyring(|keyring| keyring.keys().iter().map(|it| (it.name, it.state)).collect());
        self.real_keyring(None).map_or_else(simulated, RealKeyring::keys)
    }
}
