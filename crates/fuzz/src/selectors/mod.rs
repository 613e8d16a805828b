//! Compares the model of selectors, mappings and bind names with real Consul, and searches a user's rules for traps.

mod claims;
mod coverage;
mod draft;
mod grammar;
mod judge;
pub mod rules;
mod trial;

use std::{ops::ControlFlow, time::Instant};

pub use coverage::Coverage;
use futures::future::LocalBoxFuture;
use serde::Serialize;
pub use trial::Disagreement;
use understudy_events::Failure;
use understudy_runner::{Session, Stop};

use self::{draft::Drafts, judge::judge};
use crate::{Budget, Totals};

/// Consul parses every selector again at each login, so a larger batch gains nothing.
const BATCH: usize = 100;
/// The sizes of the trials of bind names that follow each batch.
const NAMING_RULES: [usize; 5] = [1, 1, 2, 2, 3];

/// Which rules are generated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mix {
    /// Selectors of every shape, near misses and bind names.
    #[default]
    All,
    /// Only selectors of two tests, to measure speed.
    TwoTerms,
}

/// A case is one generated rule.
#[derive(Debug, Default, Serialize)]
pub struct Report {
    #[serde(flatten)]
    pub totals: Totals,
    pub coverage: Coverage,
    pub disagreement: Option<Disagreement>,
}

/// Runs until the budget is spent, `progress` breaks, or the first disagreement is shrunk. Consul must have started.
pub async fn fuzz(
    session: &Session,
    budget: Budget,
    mix: Mix,
    mut progress: impl FnMut(&Totals) -> ControlFlow<()>,
) -> Result<Report, Stop> {
    let (started, release) = (Instant::now(), session.release());
    let mut drafts = Drafts::new(budget.seed, mix, release);
    let mut report = Report { totals: Totals { seed: budget.seed, ..Totals::default() }, ..Report::default() };
    let Report { totals, coverage, disagreement } = &mut report;
    let names = NAMING_RULES.into_iter().filter(|_| mix == Mix::All).map(Some);
    for naming_rules in [None].into_iter().chain(names).cycle() {
        let count = budget.left(started, totals.cases).min(naming_rules.unwrap_or(BATCH) as u64) as usize;
        if count == 0 || disagreement.is_some() || progress(totals).is_break() {
            break;
        }
        let draft = if naming_rules.is_some() { drafts.names(count) } else { drafts.selectors(count) };
        let answers = judge(session, &draft.trial).await?;
        match naming_rules {
            Some(_) => coverage.add_names(&answers),
            None => coverage.add_selectors(&draft.trial, &answers, release),
        }
        if answers != draft.trial.predict(release) {
            *disagreement = Some(draft.shrink(session, answers).await?);
            totals.disagreements += 1;
        }
        totals.cases += count as u64;
        (totals.verdicts, totals.seconds) = (coverage.total(), started.elapsed().as_secs_f64());
    }
    coverage.unsupported = drafts.unsupported;
    Ok(report)
}

/// The `fuzz_selectors` step, for [`Harness::with_fuzzer`](understudy_runner::Harness::with_fuzzer).
pub fn step(session: &Session, seed: u64, cases: u64) -> LocalBoxFuture<'_, Result<String, Stop>> {
    Box::pin(async move {
        let budget = Budget { seed, time: None, cases: Some(cases) };
        let report = fuzz(session, budget, Mix::All, |_| ControlFlow::Continue(())).await?;
        let Some(Disagreement { case, consul, model, .. }) = report.disagreement else {
            return Ok(format!("the model agrees with {} verdicts on {cases} rules", report.totals.verdicts));
        };
        let explanation = format!("{case}\n`understudy fuzz selectors --seed {seed} --cases {cases}` saves it");
        Err(Stop::Failed(Box::new(Failure {
            expected: format!("what the model predicts: {model}"),
            observed: consul,
            explanation: Some(explanation),
            ..Failure::default()
        })))
    })
}
