//! `understudy fuzz selectors`: how many verdicts real Consul gives a second.

use anyhow::{Context, Result};
use serde_json::Value;

use super::{
    Bench,
    measure::{median, timed},
    table::Target::AtLeast,
};

pub fn selectors(bench: &mut Bench) -> Result<()> {
    for (what, mix, least) in [("two-term selectors", "two-terms", 6000.0), ("default mix", "all", 2000.0)] {
        let rates = ["1", "2", "3"].iter().map(|seed| rate(bench, mix, seed)).collect::<Result<_>>()?;
        bench.table.figure(&format!("`fuzz selectors`, {what}"), median(rates), "verdicts/s", AtLeast(least));
    }
    Ok(())
}

/// Over the whole command, the start of Consul included.
fn rate(bench: &Bench, mix: &str, seed: &str) -> Result<f64> {
    let mut command = bench.understudy(&["fuzz", "selectors", "--seconds", "5", "--mix", mix, "--seed", seed]);
    let (milliseconds, printed) = timed(command.args(["--runtime", "process", "--format", "json"]))?;
    let report: Value = serde_json::from_str(&printed)?;
    Ok(report["verdicts"].as_f64().context("the report counts no verdicts")? * 1e3 / milliseconds)
}
