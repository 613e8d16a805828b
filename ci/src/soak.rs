//! Plays the whole suite again and again, in search of a flake or of anything left behind.

use std::{
    fs,
    path::Path,
    process::{Command, Stdio},
    sync::atomic::{AtomicBool, Ordering},
    thread,
};

use anyhow::{Context, Result};
use understudy_events::{Outcome, Run};

use crate::build;

/// Play every scenario many times: alone, beside busy cores, and twice at once; exits 1 on a flake or a leftover
#[derive(clap::Args)]
pub struct Args {
    /// How often the suite is played
    #[arg(long, default_value = "100")]
    runs: usize,
    #[command(flatten)]
    build: build::Flags,
    /// Flags for `understudy run`, such as `--runtime process`
    #[arg(last = true)]
    flags: Vec<String>,
}

/// Each with its name, the suites that play at once, and the threads that spin on each core.
const CONDITIONS: [(&str, usize, usize); 3] = [("alone", 1, 0), ("beside busy cores", 1, 1), ("two at once", 2, 0)];

pub fn run(args: &Args) -> Result<bool> {
    let (understudy, cores) = (&args.build.understudy()?, thread::available_parallelism()?.get());
    let (mut runs, mut faults, mut usual) = (0, 0, None);
    for (condition, suites, spinners) in CONDITIONS.into_iter().cycle() {
        let (suites, is_over) = (suites.min(args.runs - runs), AtomicBool::new(false));
        if suites == 0 {
            break;
        }
        let played: Vec<_> = thread::scope(|scope| {
            for _ in 0..spinners * cores {
                scope.spawn(|| {
                    while !is_over.load(Ordering::Relaxed) {
                        std::hint::spin_loop()
                    }
                });
            }
            let playing: Vec<_> = (0..suites).map(|_| scope.spawn(|| play(understudy, &args.flags))).collect();
            let played = playing.into_iter().map(|suite| suite.join()).collect();
            is_over.store(true, Ordering::Relaxed);
            played
        });
        for suite in played {
            let (run, mut found) = suite.expect("a suite reports its errors")?;
            let skipped = run.count(Outcome::Skipped);
            found.extend(
                (*usual.get_or_insert(skipped) != skipped).then(|| format!("this time {skipped} were skipped")),
            );
            (runs, faults) = (runs + 1, faults + found.len());
            println!("run {runs}, {condition}: {} passed in {:.1} s", run.count(Outcome::Passed), run.seconds);
            found.iter().for_each(|fault| println!("  {fault}"));
        }
    }
    println!("{runs} runs, {faults} flakes or leftovers");
    Ok(faults == 0)
}

/// One run of the suite in a scratch folder of its own, and what was wrong with it.
fn play(understudy: &Path, flags: &[String]) -> Result<(Run, Vec<String>)> {
    let scratch = tempfile::tempdir()?;
    // A run that hangs is interrupted, and so counts as a flake.
    let mut command = Command::new("timeout");
    command
        .args(["--kill-after=1m", "15m"])
        .arg(understudy)
        .args(["run", "--all", "--format", "json"])
        .args(flags)
        .stdin(Stdio::null());
    let output = command.env("TMPDIR", scratch.path()).current_dir(&scratch).output()?;
    let run: Run =
        serde_json::from_slice(&output.stdout).with_context(|| String::from_utf8_lossy(&output.stderr).into_owned())?;

    let flakes = run.scenarios.iter().filter(|played| played.outcome > Outcome::Passed);
    let mut faults: Vec<_> = flakes.map(|it| format!("`{}`: {}", it.replay, it.cause().unwrap_or_default())).collect();
    faults.extend((!output.status.success()).then(|| format!("it ended with {}", output.status)));
    faults.extend(fs::read_dir(&scratch)?.flatten().map(|entry| format!("left behind: {}", entry.path().display())));
    // An agent's command line names its configuration file, in a container too.
    let commands = fs::read_dir("/proc")?.flatten().filter_map(|it| fs::read_to_string(it.path().join("cmdline")).ok());
    let ours = commands.filter(|command| command.contains(&*scratch.path().to_string_lossy()));
    faults.extend(ours.map(|command| format!("still running: {}", command.replace('\0', " "))));
    if run.runtime.as_deref() == Some("container") {
        let listed = Command::new("docker").args(["ps", "--all", "--format={{.Labels}}"]).output()?.stdout;
        let is_left = String::from_utf8_lossy(&listed).contains(&*scratch.path().to_string_lossy());
        faults.extend(is_left.then(|| "a container was left".to_owned()));
    }
    Ok((run, faults))
}
