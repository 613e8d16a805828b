//! What every fuzzer shares: where its cases come from, when it stops and what it counts.

use std::time::{Duration, Instant};

use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde::Serialize;

/// A run ends at the first limit that it reaches.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    pub seed: u64,
    pub time: Option<Duration>,
    pub cases: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Totals {
    pub seed: u64,
    pub seconds: f64,
    pub cases: u64,
    /// Answers from real Consul.
    pub verdicts: u64,
    pub disagreements: u64,
}

impl Budget {
    /// How many more cases may start.
    pub fn left(&self, started: Instant, cases: u64) -> u64 {
        if self.time.is_some_and(|time| started.elapsed() >= time) {
            return 0;
        }
        self.cases.map_or(u64::MAX, |limit| limit.saturating_sub(cases))
    }

    /// How much is spent, from 0 to 1.
    pub fn spent(&self, totals: &Totals) -> f64 {
        let time = self.time.map_or(0.0, |time| totals.seconds / time.as_secs_f64());
        time.max(self.cases.map_or(0.0, |cases| totals.cases as f64 / cases as f64)).min(1.0)
    }
}

/// The source of a seed's cases.
pub fn generator(seed: u64) -> TestRunner {
    TestRunner::new(Config { rng_seed: RngSeed::Fixed(seed), failure_persistence: None, ..Config::default() })
}
