//! `understudy run`, from the start of the process to its exit, each time on a new random seed.

use anyhow::Result;
use understudy_launch::Runtime;

use super::{
    Bench,
    baseline::{BARE_START, bare_start, bare_start_and_removal},
    measure::{in_turns, milliseconds, usage},
    table::Target::AtMost,
};

/// The median times of a command and of a bare Consul start.
pub fn beside_a_bare_start(bench: &Bench, rounds: usize, args: &[&str]) -> Result<(f64, (&'static str, f64))> {
    let launcher = bench.launcher(Runtime::Process)?;
    let command = || milliseconds(bench.understudy(args).args(["--runtime", "process"]));
    in_turns(rounds, command, || bare_start(bench, &launcher)).map(|(ours, bare)| (ours, (BARE_START, bare)))
}

pub fn migration(bench: &mut Bench) -> Result<()> {
    let (ours, bare) = beside_a_bare_start(bench, 41, &["run", "migration"])?;
    bench.table.ratio("`run migration`, process", ours, "ms", bare, AtMost(1.5));
    let peak = usage(&mut bench.understudy(&["run", "migration", "--runtime", "process"]))?.peak_mib;
    bench.table.figure("its own peak memory", peak, "MiB", AtMost(40.0));

    let launcher = bench.launcher(Runtime::Container)?;
    let command = || milliseconds(&mut bench.understudy(&["run", "migration", "--runtime", "container"]));
    let (ours, bare) = in_turns(11, command, || bare_start_and_removal(bench, &launcher))?;
    bench.table.ratio("`run migration`, container", ours, "ms", ("bare start and removal", bare), AtMost(1.5));
    Ok(())
}
