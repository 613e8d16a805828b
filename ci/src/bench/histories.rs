//! `fuzz histories` on its default set-up, with no flag but the length.

use anyhow::{Context, Result};
use serde_json::Value;

use super::{Bench, measure::timed, table::Target::AtLeast};

pub fn histories(bench: &mut Bench) -> Result<()> {
    let mut command = bench.understudy(&["fuzz", "histories", "--seconds", "20", "--format", "json"]);
    let (milliseconds, printed) = timed(&mut command)?;
    let report: Value = serde_json::from_str(&printed)?;
    let rate = |field: &str| report[field].as_f64().map(|count| count / milliseconds * 1e3).context("no such count");
    bench.table.figure("`fuzz histories`, operations", rate("operations")?, "a second", AtLeast(200.0));
    bench.table.figure("`fuzz histories`, whole histories", rate("cases")?, "a second", AtLeast(3.0));
    Ok(())
}
