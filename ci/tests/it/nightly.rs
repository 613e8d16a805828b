use std::{fs, process::Command};

use tempfile::TempDir;

const SOUND: &str = "about: Nothing is registered.\nsteps:\n  - expect_catalog: { service: web, instances: 0 }\n";
const ONLY_SCENARIOS: &str = "--exclude container,fuzz-selectors,fuzz-histories,conformance";

struct Nights(TempDir);

impl Nights {
    fn new() -> Self {
        let nights = Self(TempDir::new().unwrap());
        fs::create_dir(nights.0.path().join("ours")).unwrap();
        nights
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(format!("ours/{name}.yaml")), text).unwrap();
    }

    /// Asserts the exit code, and returns what was printed.
    #[track_caller]
    fn run(&self, flags: &str, code: i32) -> String {
        let mut command = Command::new(env!("CARGO_BIN_EXE_understudy-ci"));
        command.args(["nightly", "ours", "--profile", "dev", "--nomad", "1.9,1.10"]).args(flags.split(' '));
        let output = command.current_dir(&self.0).output().unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(code), "{printed}");
        printed
    }

    fn read(&self, path: &str) -> String {
        fs::read_to_string(self.0.path().join(path)).unwrap()
    }
}

#[track_caller]
fn assert_holds(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "{part:?} is not in:\n{text}"));
}

#[test]
fn a_run_has_a_table_and_names_what_is_newly_failing() {
    let (nights, broken) = (Nights::new(), SOUND.replace("0 }", "1 }\n    timeout: 1s"));
    nights.write("breaks", SOUND);
    nights.write("mends", &broken);
    nights.write("old", &format!("requires: {{ nomad: '<1.10' }}\n{broken}"));
    nights.write("waits", &format!("tags: [slow]\n{SOUND}"));
    assert_holds(&nights.run(&format!("--out first {ONLY_SCENARIOS}"), 1), &["4 passed, 3 failed, 1 skipped"]);
    assert_holds(
        &nights.read("first/README.md"),
        &[
            "| Scenario | Nomad 1.9.7 | Nomad 1.10.5 |",
            "| old | [**failed** as process](reports/scenarios-1.9.7-process.html) | skipped |",
            "| waits | passed | passed |",
            "Excluded: container, fuzz-selectors",
        ],
    );
    assert_holds(&nights.read("first/reports/scenarios-1.9.7-process.html"), &["Step 1 failed"]);

    nights.write("breaks", &broken);
    nights.write("mends", SOUND);
    let printed = nights.run(&format!("--out second --against first {ONLY_SCENARIOS}"), 1);
    assert_holds(&printed, &["Newly failing\n\n- [breaks]", "Still failing\n\n- [old]", "Passing again\n\n- [mends]"]);
    assert_eq!(printed.matches("- [old]").count(), 1);
}

#[test]
fn a_part_that_cannot_run_fails_the_run_unless_it_is_excluded() {
    let nights = Nights::new();
    nights.write("alone", "about: It needs no Consul.\nsteps:\n  - expect_keys: { active: K1 }\n");
    let flags = "--consul /absent/consul --exclude container,conformance,fuzz-selectors";
    let printed = nights.run(&format!("--out first {flags}"), 1);
    assert_holds(&printed, &["2 passed, 0 failed, 0 skipped, 1 could not run", "- [fuzz-histories]", "/absent/consul"]);
    nights.run(&format!("--out second {flags},fuzz-histories"), 0);
}

#[test]
fn both_fuzzers_counts_are_kept() {
    let nights = Nights::new();
    nights.run("--out night --fuzz-seconds 1 --exclude scenarios,container,conformance", 0);
    assert_holds(
        &nights.read("night/README.md"),
        &["[fuzz-histories](reports/fuzz-histories-process.json)", "[fuzz-selectors]", "0 disag"],
    );
}

#[test]
fn a_run_that_could_show_nothing_does_not_pass() {
    let nights = Nights::new();
    nights.write("never", &format!("requires: {{ nomad: '<1.8' }}\n{SOUND}"));
    assert_holds(&nights.run(&format!("--out night {ONLY_SCENARIOS}"), 1), &["Skipped on every release: never"]);
    assert_holds(&nights.run(&format!("--out night {ONLY_SCENARIOS}"), 3), &["night", "not empty"]);
    assert_holds(&nights.run("--out other --against ours", 3), &["ours/results.json"]);
    assert_holds(&nights.run(&format!("{ONLY_SCENARIOS},process"), 3), &["everything is excluded"]);
}
