//! One history on a fresh Consul.

use std::{collections::BTreeMap, sync::Arc};

use understudy_events::{Failure, Kind};
use understudy_runner::{Harness, Session, Stop};
use understudy_scenario::{Action, Duration, Located, Scenario, Step};
use understudy_sim::Clock;

use super::{
    invariant::{Invariant, Rules},
    model::State,
    operation::Operation,
};

#[derive(Default)]
pub(super) struct Trial {
    /// How many of each kind were played.
    pub operations: BTreeMap<&'static str, u64>,
    pub verdicts: u64,
    pub breach: Option<Breach>,
}

#[derive(Clone)]
pub(super) struct Breach {
    pub invariant: Invariant,
    pub failure: Failure,
    /// The set-up, the operations so far, and the step that failed.
    pub scenario: Scenario,
}

struct Player {
    session: Session,
    scenario: Scenario,
    trial: Trial,
}

/// Every history of a run has the same `seed`, so that each of Nomad's keys is generated once.
pub(super) async fn play(
    harness: &Arc<Harness>,
    seed: u64,
    state: &State,
    operations: &[Operation],
) -> Result<Trial, Stop> {
    let scenario = state.setup.scenario(&state.start);
    let session = Session::start(harness, &scenario, seed, Clock::frozen()).await?;
    let mut player = Player { session, scenario, trial: Trial::default() };
    let played = player.play_all(state.clone(), operations).await;
    player.session.finish().await?;
    match played {
        Err(stop) if player.trial.breach.is_none() => Err(stop),
        _ => Ok(player.trial),
    }
}

impl Player {
    async fn play_all(&mut self, mut state: State, operations: &[Operation]) -> Result<(), Stop> {
        for step in &self.scenario.steps {
            self.session.play(step).await.map_err(|stop| match stop {
                Stop::Failed(it) => {
                    Stop::Skipped(format!("{}:{}: the set-up failed: {}", it.file, it.line, it.observed))
                }
                other => other,
            })?;
        }
        let mut rules = Rules::read(&mut self.session).await?;
        for operation in operations {
            *self.trial.operations.entry(state.name(operation)).or_default() += 1;
            for action in state.apply(operation) {
                self.operate(action).await?;
            }
            if let Operation::Advance(_) = operation {
                rules.time_passed();
            }
            for (invariant, check) in rules.checks(&self.session) {
                self.step(invariant, check).await?;
            }
        }
        if self.session.allocations(None).iter().any(|allocation| allocation.is_live()) {
            self.operate(Action::Stop(Default::default())).await?;
        }
        self.step(Invariant::Leak, Action::ExpectLeaks(Default::default())).await
    }

    async fn operate(&mut self, action: Action) -> Result<(), Stop> {
        self.step(Invariant::Operation, action.clone()).await?;
        self.scenario.steps.push(action.into());
        Ok(())
    }

    async fn step(&mut self, invariant: Invariant, action: Action) -> Result<(), Stop> {
        // A lone agent has applied a write when it answers, and polling for each leak would make shrinking slow.
        let is_hasty = invariant == Invariant::Leak && self.scenario.consul.agents.len() <= 1;
        let timeout = is_hasty.then_some(Duration::from_secs(0));
        let step = Located::from(Step { timeout, ..Step::new(action) });
        let result = self.session.play(&step).await;
        let events = self.session.take_events();
        self.trial.verdicts +=
            events.iter().filter(|it| matches!(it.kind, Kind::Call { status: 1.., .. })).count() as u64;
        if let Err(Stop::Failed(failure)) = &result {
            let mut scenario = self.scenario.clone();
            scenario.steps.push(step.value.action.into());
            self.trial.breach = Some(Breach { invariant, failure: (**failure).clone(), scenario });
        }
        result.map(drop)
    }
}
