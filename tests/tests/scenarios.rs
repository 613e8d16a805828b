//! Each scenario as a named test, on each runtime. One that cannot run here is reported as ignored.

use std::process::{Command, Output};

use libtest_mimic::{Arguments, Completion, Failed, Trial};
use serde_json::Value;

fn understudy(args: &[&str]) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_understudy-under-test"));
    command.args(args).current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/..")).output().unwrap()
}

fn play(name: &str, runtime: &str) -> Result<Completion, Failed> {
    let output = understudy(&["run", name, "--runtime", runtime, "--seed", "1"]);
    let text = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    match text.lines().find(|line| line.starts_with("skipped")) {
        Some(reason) => Ok(Completion::ignored_with(reason)),
        None if output.status.success() => Ok(Completion::Completed),
        None => Err(text.into()),
    }
}

fn main() -> std::process::ExitCode {
    let listed = understudy(&["list", "--format", "json"]);
    assert!(listed.status.success(), "{}", String::from_utf8_lossy(&listed.stderr));
    let listed: Value = serde_json::from_slice(&listed.stdout).unwrap();
    let automatic = understudy(&["doctor", "--runtime", "auto"]);
    let has_engine = !String::from_utf8_lossy(&automatic.stderr).contains("running Consul as processes");
    let mut trials = Vec::new();
    for runtime in ["process", "container"] {
        for scenario in listed["scenarios"].as_array().unwrap() {
            let name = scenario["name"].as_str().unwrap().to_owned();
            let is_slow = scenario["tags"].as_array().unwrap().contains(&"slow".into());
            let trial = Trial::ignorable_test(format!("{runtime}::{name}"), move || play(&name, runtime));
            trials.push(trial.with_ignored_flag(is_slow || (runtime == "container" && !has_engine)));
        }
    }
    let mut arguments = Arguments::from_args();
    // Scenarios spend much of their time waiting for elections.
    arguments.test_threads.get_or_insert(2 * std::thread::available_parallelism().map_or(1, usize::from));
    libtest_mimic::run(&arguments, trials).exit_code()
}
