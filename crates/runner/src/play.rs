//! One scenario from start to audit.

use std::{sync::Arc, time::Instant};

use understudy_events::{Event, Outcome, Played};
use understudy_scenario::Scenario;
use understudy_sim::Clock;

use crate::{Harness, Session, Stop};

/// Follows a scenario while it plays.
pub trait Observer {
    fn events(&mut self, _events: &[Event]) {}

    /// A step has failed and everything is still running. `guide` says how to look inside.
    fn failed(&mut self, _played: &Played, _guide: impl FnOnce() -> String) -> impl Future<Output = ()> {
        async {}
    }
}

impl Observer for () {}

/// Plays every step, audits, and leaves nothing behind.
pub async fn play(
    harness: &Arc<Harness>,
    scenario: &Scenario,
    seed: u64,
    replay: String,
    observer: &mut impl Observer,
) -> Played {
    let started = Instant::now();
    let mut played =
        Played { name: scenario.name.clone(), about: scenario.about.clone(), seed, replay, ..Played::default() };
    match Session::start(harness, scenario, seed, Clock::frozen()).await {
        Err(stop) => conclude(&mut played, Err(stop)),
        Ok(mut session) => {
            played.nomad = session.configuration.profile.release.to_string();
            let result = play_steps(&mut session, scenario, &mut played, observer).await;
            played.expectations = session.expectations();
            conclude(&mut played, result);
            if played.outcome == Outcome::Failed {
                observer.failed(&played, || session.guide()).await;
            }
            if let Err(stop) = session.finish().await
                && played.outcome != Outcome::Error
            {
                conclude(&mut played, Err(stop));
            }
        }
    }
    Played { seconds: started.elapsed().as_secs_f64(), ..played }
}

async fn play_steps(
    session: &mut Session,
    scenario: &Scenario,
    played: &mut Played,
    observer: &mut impl Observer,
) -> Result<(), Stop> {
    let mut report = |session: &mut Session| {
        let events = session.take_events();
        observer.events(&events);
        played.events.extend(events);
    };
    for step in &scenario.steps {
        let result = session.play(step).await;
        report(session);
        result?;
    }
    let result = session.audit().await;
    report(session);
    result
}

fn conclude(played: &mut Played, result: Result<(), Stop>) {
    (played.outcome, played.reason) = match result {
        Ok(()) if played.expectations == 0 => {
            (Outcome::Skipped, Some("none of its expectations applies to these releases".to_owned()))
        }
        Ok(()) => (Outcome::Passed, None),
        Err(Stop::Skipped(reason)) => (Outcome::Skipped, Some(reason)),
        Err(Stop::Failed(failure)) => {
            played.failure = Some(*failure);
            (Outcome::Failed, None)
        }
        Err(stop) => (Outcome::Error, Some(stop.to_string())),
    };
}

impl Session {
    /// How a person reaches what is running. The management token goes into a private file, not into the text.
    fn guide(&self) -> String {
        let mut lines = Vec::new();
        if let Some(cluster) = &self.cluster {
            lines.push(format!("export CONSUL_HTTP_ADDR={}", self.management().url()));
            if let Ok(file) = cluster.scratch().write("management.token", self.management().token().expose()) {
                lines.push(format!("export CONSUL_HTTP_TOKEN_FILE='{}'", file.display()));
            }
            let consul =
                cluster.launcher().binary().map_or_else(|| "consul".to_owned(), |path| path.display().to_string());
            lines.push(format!("'{consul}' acl token list"));
            for (index, agent) in cluster.specs().iter().enumerate() {
                lines.push(format!("# Consul agent {}: {}", agent.name, cluster.client(index).url()));
            }
            lines.push(format!("# The agents' files: {}", cluster.scratch().path().display()));
        }
        lines
            .extend(self.fakes.listeners().iter().map(|(name, listener)| format!("# Fake {name}: {}", listener.url())));
        lines.join("\n")
    }
}
