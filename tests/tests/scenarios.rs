//! Each scenario as a named test, on each runtime. One that cannot run here is reported as ignored.

#[allow(dead_code, reason = "the other tests use the rest")]
#[path = "it/program.rs"]
mod program;

use libtest_mimic::{Arguments, Completion, Failed, Trial};
use program::Sandbox;

fn play(name: &str, runtime: &str) -> Result<Completion, Failed> {
    let ended = Sandbox::new().run(&["run", name, "--runtime", runtime, "--seed", "1"]);
    match ended.stdout.lines().find(|line| line.starts_with("skipped")) {
        Some(reason) => Ok(Completion::ignored_with(reason)),
        None if ended.code == Some(0) => Ok(Completion::Completed),
        None => Err((ended.stdout + &ended.stderr).into()),
    }
}

fn main() -> std::process::ExitCode {
    let listed = Sandbox::new().run(&["list", "--format", "json"]).assert(0, &[]).json();
    let has_engine = program::has_engine();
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
