//! `understudy run`, from the start of the process to its exit, each time on a new random seed.

use anyhow::Result;
use understudy_launch::Runtime;

use super::{
    Bench,
    baseline::{BARE_START, bare_start, bare_start_and_removal},
    measure::{in_turns, milliseconds, timed, usage},
    replay::Recording,
    table::Target::{self, AtLeast, AtMost},
};
use crate::build::repository;

/// The median times of a command and of a bare Consul start.
pub fn beside_a_bare_start(bench: &Bench, rounds: usize, args: &[&str]) -> Result<(f64, (&'static str, f64))> {
    let launcher = bench.launcher(Runtime::Process)?;
    let command = || milliseconds(bench.understudy(args).args(["--runtime", "process"]));
    in_turns(rounds, command, || bare_start(bench, &launcher)).map(|(ours, bare)| (ours, (BARE_START, bare)))
}

pub fn migration(bench: &mut Bench) -> Result<()> {
    let (ours, bare) = beside_a_bare_start(bench, 101, &["run", "migration"])?;
    // Either target will do: the floor counts where Consul's own time on the calls puts the first out of reach.
    let is_near_start = ours <= 1.5 * bare.1;
    let (of_start, of_floor) = if is_near_start { (AtMost(1.5), Target::None) } else { (Target::None, AtMost(1.1)) };
    bench.table.ratio("`run migration`, process", ours, "ms", bare, of_start);
    let (recording, launcher) =
        (Recording::of(bench, &repository().join("scenarios/migration.yaml"))?, bench.launcher(Runtime::Process)?);
    let command = || milliseconds(&mut bench.understudy(&["run", "migration", "--runtime", "process"]));
    let (ours, floor) = in_turns(101, command, || recording.replay(bench, &launcher))?;
    bench.table.ratio("the same", ours, "ms", (&recording.name(), floor), of_floor);
    let peak = usage(&mut bench.understudy(&["run", "migration", "--runtime", "process"]))?.peak_mib;
    bench.table.figure("its own peak memory", peak, "MiB", AtMost(40.0));

    let launcher = bench.launcher(Runtime::Container)?;
    let command = || milliseconds(&mut bench.understudy(&["run", "migration", "--runtime", "container"]));
    let (ours, bare) = in_turns(11, command, || bare_start_and_removal(bench, &launcher))?;
    bench.table.ratio("`run migration`, container", ours, "ms", ("bare start and removal", bare), AtMost(1.5));
    Ok(())
}

pub fn key_rotation(bench: &mut Bench) -> Result<()> {
    let (ours, bare) = beside_a_bare_start(bench, 9, &["run", "key-rotation"])?;
    bench.table.ratio("`run key-rotation`, 375 days", ours, "ms", bare, AtMost(15.0));
    Ok(())
}

pub fn suite(bench: &mut Bench) -> Result<()> {
    let (milliseconds, report) =
        timed(&mut bench.understudy(&["run", "--all", "--runtime", "process", "--format", "json"]))?;
    let report: serde_json::Value = serde_json::from_str(&report)?;
    let passed = report["scenarios"].as_array().into_iter().flatten().filter(|it| it["outcome"] == "passed").count();
    bench.table.figure("`run --all`, process", milliseconds / 1e3, "s", AtMost(30.0));
    bench.table.figure("scenarios that it passes", passed as f64, "scenarios", AtLeast(60.0));
    bench.table.figure("`lint`, all of them", timed(&mut bench.understudy(&["lint"]))?.0, "ms", Target::None);
    Ok(())
}

/// A migration of jobs with ten allocations each, on 50 clients.
fn fleet(allocations: usize) -> String {
    let job = |n| {
        format!(
            "  job-{n}: {{ count: 10, services: [svc-{n}], tasks: {{ app: {{ templates: ['{{{{ key \"default/a\" }}}}'] }} }} }}\n"
        )
    };
    format!(
        "include: [setup/client-token.yaml, setup/method.yaml, setup/rules.yaml]
nomad: {{ clients: {{ count: 50, use_client_consul_token: true }} }}
keys: {{ default/a: b }}
jobs:
{}steps:
  - deploy: {{}}
  - configure_servers: {{ service_identity: {{ aud: [consul.io], ttl: 1h }}, task_identity: {{ aud: [consul.io], ttl: 1h }} }}
  - deploy: {{ add_consul_block: true }}
  - expect_login_tokens: {{ count: {} }}
  - stop: {{}}
  - expect_login_tokens: {{ count: 0 }}
",
        (0..allocations / 10).map(job).collect::<String>(),
        2 * allocations,
    )
}

pub fn scale(bench: &mut Bench) -> Result<()> {
    let file = bench.folder.path().join("fleet.yaml");
    let play = |allocations| {
        std::fs::write(&file, fleet(allocations))?;
        let started = std::time::Instant::now();
        let used = usage(&mut bench.understudy(&["run", "fleet.yaml", "--runtime", "process"]))?;
        anyhow::Ok((started.elapsed().as_secs_f64(), used))
    };
    let ((small_time, small), (large_time, large)) = (play(500)?, play(5000)?);
    let recording = Recording::of(bench, &file)?;
    let floor = recording.replay(bench, &bench.launcher(Runtime::Process)?)? / 1e3;
    let (table, what) = (&mut bench.table, "migration of 5,000 allocations on 50 clients");
    table.ratio(what, large_time, "s", (&recording.name(), floor), AtMost(2.0));
    table.ratio("the same", large_time, "s", ("500 allocations", small_time), Target::None);
    table.ratio("its own CPU time", large.cpu_seconds, "s", ("500 allocations", small.cpu_seconds), AtMost(11.0));
    table.ratio("its own peak memory", large.peak_mib, "MiB", ("500 allocations", small.peak_mib), AtMost(11.0));
    Ok(())
}
