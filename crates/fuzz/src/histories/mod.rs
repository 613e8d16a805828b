//! Random histories of what operators do to a cluster, each played on a fresh Consul.

mod invariant;
mod model;
mod operation;
mod play;
mod setup;
mod shrink;

use std::{
    collections::BTreeMap,
    sync::{Arc, mpsc},
    time::Instant,
};

use proptest::strategy::{Strategy, ValueTree};
use serde::Serialize;
use tokio::runtime::Handle;
use understudy_events::Failure;
use understudy_runner::{Harness, Stop};
use understudy_scenario::{Folder, Scenario};
use understudy_sim::Seed;

pub use self::{invariant::Invariant, operation::Risk, setup::Setup};
use self::{
    model::History,
    play::{Breach, Trial},
};
use crate::{Budget, Totals, generator};

/// The first histories are short, because a short failure shrinks fast. Later ones grow to the longest.
const SHORTEST: usize = 8;
const LONGEST: usize = 64;

pub struct Search {
    pub harness: Arc<Harness>,
    pub setup: Arc<Setup>,
    pub risks: Vec<Risk>,
    pub budget: Budget,
}

/// `cases` counts histories, and `verdicts` the answers that Consul gave to Nomad. Neither counts shrinking.
#[derive(Debug, Default, Serialize)]
pub struct Report {
    #[serde(flatten)]
    pub totals: Totals,
    pub operations: u64,
    pub operations_by_kind: BTreeMap<&'static str, u64>,
    pub finding: Option<Finding>,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub invariant: Invariant,
    /// Counted from 1; so many `--cases` reach it again.
    pub history: u64,
    /// The release on which it starts.
    pub nomad: String,
    pub steps: Vec<String>,
    pub failure: Failure,
    /// The saved text was loaded and played once more, and failed at its last step.
    pub replays: bool,
    #[serde(skip)]
    pub scenario: String,
}

impl Search {
    /// Plays histories until the budget is spent or an invariant breaks.
    pub async fn run(&self, progress: impl FnMut(&Totals)) -> Result<Report, Stop> {
        self.harness.launcher().await?;
        let started = Instant::now();
        let (mut report, found) = self.explore(started, progress)?;
        if let Some((number, played, breach)) = found {
            let breach = shrink::shrink(&self.harness, self.budget.seed, self.history(number), played, breach).await;
            report.finding = Some(self.finding(number, breach).await);
            report.totals.disagreements = 1;
        }
        report.totals.seconds = started.elapsed().as_secs_f64();
        Ok(report)
    }

    /// Each worker is a thread, because a session stays on the thread that started it.
    fn explore(&self, started: Instant, mut progress: impl FnMut(&Totals)) -> Result<(Report, Option<Found>), Stop> {
        // One more than there are cores, to use the time in which a new Consul elects itself.
        let workers = 1 + std::thread::available_parallelism().map_or(1, usize::from);
        let (runtime, enough) = (Handle::current(), self.harness.interrupt.child_token());
        let numbers = parking_lot::Mutex::new((0..).take_while(|number| self.budget.left(started, *number) > 0));
        let next = || if enough.is_cancelled() { None } else { numbers.lock().next() };
        let (results, finished) = mpsc::channel::<(u64, Result<Trial, Stop>)>();
        std::thread::scope(|scope| {
            for results in std::iter::repeat_n(results, workers) {
                let (runtime, next) = (&runtime, &next);
                scope.spawn(move || {
                    while let Some(number) = next() {
                        let (state, operations, _) = self.history(number).current();
                        let trial = runtime.block_on(play::play(&self.harness, self.budget.seed, &state, &operations));
                        let _ = results.send((number, trial));
                    }
                });
            }
            let _stop_on_error = enough.clone().drop_guard();
            let mut report = Report::default();
            report.totals.seed = self.budget.seed;
            let mut found = Vec::new();
            for (number, trial) in finished {
                let trial = match trial {
                    Err(_) if enough.is_cancelled() => continue,
                    trial => trial?,
                };
                let played = report.count(&trial, started);
                progress(&report.totals);
                if let Some(breach) = trial.breach {
                    enough.cancel();
                    found.push((number, played as usize, breach));
                }
            }
            // Of several at once the earliest counts, so that the finding follows from the seed alone.
            Ok((report, found.into_iter().min_by_key(|(number, ..)| *number)))
        })
    }

    fn history(&self, number: u64) -> impl ValueTree<Value = History> + use<> {
        let length = (SHORTEST + 2 * number as usize).min(LONGEST);
        let mut generator = generator(Seed::new(self.budget.seed).nth(number).number());
        let histories = model::histories(&self.setup, &self.risks, length / 2..=length);
        histories.new_tree(&mut generator).expect("only permitted operations are offered")
    }

    async fn finding(&self, number: u64, Breach { invariant, failure, scenario }: Breach) -> Finding {
        let (seed, history) = (self.budget.seed, number + 1);
        let about = format!("{}. Shrunk from history {history} of seed {seed}.", invariant.breach());
        let steps: Vec<_> = scenario.steps.iter().filter(|step| !step.is_setup).map(|it| it.to_string()).collect();
        let nomad = scenario.nomad.release.clone().unwrap_or_default();
        let scenario = Scenario { about, tags: Vec::new(), links: Vec::new(), ..scenario }.to_yaml();
        let mut replays = false;
        let name = "history.yaml";
        if let Ok(saved) = Scenario::load(&Folder::of_files([(name, &scenario)]), name.as_ref()) {
            let played = understudy_runner::play(&self.harness, &saved, seed, String::new(), &mut ()).await;
            replays = played.failure.is_some_and(|it| saved.steps.last().is_some_and(|last| last.at.line == it.line));
        }
        Finding { invariant, history, nomad, steps, failure, replays, scenario }
    }
}

/// A history's number, how many of its operations were played, and what broke then.
type Found = (u64, usize, Breach);

impl Report {
    /// Returns how many operations the history had.
    fn count(&mut self, trial: &Trial, started: Instant) -> u64 {
        let played = trial.operations.values().sum();
        trial.operations.iter().for_each(|(kind, count)| *self.operations_by_kind.entry(kind).or_default() += count);
        self.operations += played;
        self.totals.cases += 1;
        self.totals.verdicts += trial.verdicts;
        self.totals.seconds = started.elapsed().as_secs_f64();
        played
    }
}
