//! `cargo xtask <task>`. It only dispatches, so it builds at once.

use std::{
    os::unix::process::CommandExt,
    process::{Command, ExitCode},
};

const USAGE: &str = "usage: cargo xtask <task> [flags]

  scenario <name>   build understudy and play a scenario; flags go to `understudy run`
  bench             time each command beside its baseline
  conformance       compare the fakes with the real programs
  nightly           everything, with reports";

fn main() -> ExitCode {
    let args: Vec<_> = std::env::args_os().skip(1).collect();
    let run: &[&str] = match args.first().and_then(|task| task.to_str()) {
        Some("scenario") => &["--package", "understudy", "--", "run"],
        Some("bench") => &["--release", "--package", "understudy-ci", "--", "bench"],
        Some("conformance") => &["--package", "understudy-ci", "--", "conformance"],
        Some("nightly") => &["--package", "understudy-ci", "--", "nightly"],
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    // Becoming cargo, which becomes the program, lets signals and the exit code pass straight through.
    let error =
        Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into())).arg("run").args(run).args(&args[1..]).exec();
    eprintln!("error: cannot run cargo: {error}");
    ExitCode::from(3)
}
