//! `cargo xtask <task>`. It only dispatches, so it builds at once.

use std::{
    os::unix::process::CommandExt,
    process::{Command, ExitCode},
};

const USAGE: &str = "usage: cargo xtask <task> [flags]

  scenario <name>   build understudy and play a scenario; flags go to `understudy run`
  bench             time each command beside its baseline
  conformance       compare the fakes with the real programs
  nightly           everything, with reports
  soak              play the suite 100 times, in search of a flake";

fn main() -> ExitCode {
    let args: Vec<_> = std::env::args_os().skip(1).collect();
    let run: &[&str] = match args.first().and_then(|task| task.to_str()) {
        Some("scenario") => &["--bin", "understudy", "--", "run"],
        Some("bench") => &["--release", "--bin", "understudy-ci", "--", "bench"],
        Some(task @ ("conformance" | "nightly" | "soak")) => &["--bin", "understudy-ci", "--", task],
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    // With the whole workspace selected, every task builds the libraries alike, and so only once.
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.args(["run", "--manifest-path", concat!(env!("CARGO_MANIFEST_DIR"), "/../Cargo.toml")]);
    // Becoming cargo, which becomes the program, lets signals and the exit code pass straight through.
    let error = cargo.args(run).args(&args[1..]).exec();
    eprintln!("error: cannot run cargo: {error}");
    ExitCode::from(3)
}
