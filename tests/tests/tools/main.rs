//! Tests that need a program which may be absent. Where it is, they are reported as ignored.

mod browser;
mod page;

use std::{path::Path, process::Command};

use libtest_mimic::{Arguments, Completion, Trial};

type Test = fn(&Path);

const TESTS: [(&str, &str, Test); 3] = [
    ("actionlint", "the_workflows_are_valid", the_workflows_are_valid),
    ("chromium", "a_failure_is_readable_in_light_and_dark", page::a_failure_is_readable_in_light_and_dark),
    ("chromium", "a_hundred_scenarios_open_by_keyboard", page::a_hundred_scenarios_open_by_keyboard),
];

fn the_workflows_are_valid(actionlint: &Path) {
    let workflows = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../.github/workflows")).unwrap();
    let output = Command::new(actionlint).args(workflows.map(|entry| entry.unwrap().path())).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
}

fn main() -> std::process::ExitCode {
    let trials = TESTS.map(|(program, name, test)| {
        Trial::ignorable_test(format!("{program}::{name}"), move || {
            let Ok(path) = which::which(program) else {
                return Ok(Completion::ignored_with(format!("{program} is not on PATH")));
            };
            test(&path);
            Ok(Completion::Completed)
        })
    });
    libtest_mimic::run(&Arguments::from_args(), trials.into()).exit_code()
}
