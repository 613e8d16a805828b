//! `fuzz histories`. Each search is bounded by cases on a fixed seed, so a slow machine finds the same.

use serde_json::Value;
use understudy_fuzz::{
    Budget,
    histories::{Search, Setup},
};
use understudy_launch::{Choice, Options, Runtime};
use understudy_runner::{Harness, NomadChoice};
use understudy_scenario::{Folder, Scenario};

use crate::program::{Sandbox, consul, repository};

fn fuzz(sandbox: &Sandbox, flags: &str) -> crate::program::Ended {
    sandbox.run(&["fuzz", "histories", "--seed", "1"].into_iter().chain(flags.split(' ')).collect::<Vec<_>>())
}

/// Asserts that the search finds a short history with this step, and that its file fails in these words.
#[track_caller]
fn finds(sandbox: &Sandbox, flags: &str, invariant: &str, step: &str, words: &str) {
    let report = fuzz(sandbox, &format!("--cases 200 --format json {flags}")).assert(1, &[]).json();
    let finding = &report["finding"];
    assert_eq!((&finding["invariant"], &finding["replays"]), (&invariant.into(), &true.into()), "{report}");
    assert_eq!(report["disagreements"], 1);

    let saved = std::fs::read_to_string(sandbox.home.path().join(report["saved"][0].as_str().unwrap())).unwrap();
    let steps = saved.split_once("\nsteps:\n").unwrap().1;
    assert!(finding["steps"].as_array().unwrap().len() <= 6 && steps.contains(step), "{saved}");
    // A user's set-up may have steps of its own.
    assert!(flags.contains("--setup") || steps.lines().filter(|line| line.starts_with("- ")).count() <= 6, "{saved}");
    let replay: Vec<_> = report["replay"].as_str().unwrap().split(' ').skip(1).collect();
    sandbox.run(&replay).assert(1, &[finding["failure"]["expected"].as_str().unwrap(), words]);
    sandbox.assert_nothing_is_left();
}

#[test]
fn finds_the_lock_out_after_a_manual_rotation() {
    finds(&Sandbox::new(), "--allow rotate", "login", "rotate_key", "failed to verify id token signature");
}

#[test]
fn finds_the_tokens_that_a_client_restart_leaks() {
    finds(&Sandbox::new(), "--nomad 1.9 --allow restart", "leak", "restart_clients", "no allocation owns");
}

#[test]
fn finds_the_template_that_an_upgrade_leaves_without_a_token() {
    finds(&Sandbox::new(), "--nomad 1.9 --allow upgrade", "template", "1.10.5", "no token");
}

#[test]
fn finds_the_service_that_a_resubmission_does_not_migrate() {
    finds(&Sandbox::new(), "--nomad 1.9 --allow migrate", "login", "configure_servers", "no login at all");
}

#[test]
fn finds_the_login_that_an_outage_refuses() {
    finds(&Sandbox::new(), "--nomad 1.11 --allow outage", "login", "fault", "get keys failed");
}

#[test]
fn finds_a_token_that_expires_under_a_users_own_workload() {
    let sandbox = Sandbox::new();
    let method = std::fs::read_to_string(repository().join("scenarios/setup/method.yaml")).unwrap();
    let ours = "include: [setup/rules.yaml, setup/identities.yaml]\njobs: { shop: { services: [till] } }\n";
    sandbox.write("ours.yaml", format!("{ours}{}", method.replace("Type: jwt", "Type: jwt\n    MaxTokenTTL: 10m")));
    finds(&sandbox, "--setup ours.yaml", "grants", "advance", "ACL not found");
}

#[test]
fn a_migration_takes_an_audience_that_is_not_in_a_list() {
    let sandbox = Sandbox::new();
    let method = std::fs::read_to_string(repository().join("scenarios/setup/method.yaml")).unwrap();
    let ours = "include: [setup/rules.yaml, setup/client-token.yaml]\njobs: { shop: { services: [till] } }\n";
    sandbox.write("ours.yaml", format!("{ours}{}", method.replace("[consul.io]", "ours.example")));
    fuzz(&sandbox, "--setup ours.yaml --cases 4").assert(0, &["no finding"]);
}

#[test]
fn explores_a_file_that_check_saved() {
    let sandbox = Sandbox::new();
    let set = repository().join("crates/import/tests/sets/03-museum-api-bodies");
    sandbox.run(&["check", set.to_str().unwrap(), "--nomad", "1.9", "--save", "ours.yaml"]);
    finds(&sandbox, "--setup ours.yaml --allow restart", "leak", "restart_clients", "no allocation owns");
}

#[test]
fn safe_operations_raise_no_alarm_and_follow_from_the_seed() {
    let sandbox = Sandbox::new();
    let counts = || {
        let report = fuzz(&sandbox, "--cases 12 --format json").assert(0, &[]).json();
        assert_eq!((&report["cases"], &report["disagreements"]), (&12.into(), &0.into()));
        assert!(report["verdicts"].as_u64() > report["operations"].as_u64(), "{report}");
        report["operations_by_kind"].clone()
    };
    let first: Value = counts();
    let kinds: Vec<_> = first.as_object().unwrap().keys().map(String::as_str).collect();
    assert_eq!(kinds.join(" "), "advance deploy migrate outage replace restart resubmit rotate stop upgrade");
    assert_eq!(first, counts());
    assert_eq!(std::fs::read_dir(&sandbox.home).unwrap().count(), 0);
    sandbox.assert_nothing_is_left();
}

#[test]
fn bad_input_is_refused_by_name() {
    let sandbox = Sandbox::new();
    sandbox.write("idle.yaml", "include: [setup/workload-identity.yaml]");
    sandbox.write(
        "broken.yaml",
        "jobs: { a: {} }\npolicies:\n  - { Name: p, Rules: 'key {' }\ninclude: [setup/method.yaml]",
    );
    sandbox.write("legacy.yaml", "include: [setup/client-token.yaml]\njobs: { shop: { services: [till] } }");
    fuzz(&sandbox, "--setup legacy.yaml --cases 1").assert(2, &["legacy.yaml", "no auth method"]);
    fuzz(&sandbox, "--setup idle.yaml").assert(2, &["idle.yaml", "no job"]);
    fuzz(&sandbox, "--setup broken.yaml").assert(2, &["broken.yaml:3", "the set-up failed"]);
    fuzz(&sandbox, "--setup absent.yaml").assert(2, &["absent.yaml"]);
    fuzz(&sandbox, "--allow rotat").assert(2, &["`rotate`"]);
    fuzz(&sandbox, "--nomad 0.9").assert(2, &["1.6 to 1.11"]);
    fuzz(&sandbox, "--consul /absent/consul").assert(3, &["/absent/consul"]);
    sandbox.assert_nothing_is_left();
}

#[test]
fn a_place_for_findings_is_tried_before_consul_is_looked_for() {
    let sandbox = Sandbox::new();
    sandbox.write("taken", "a file");
    for target in ["histories", "selectors"] {
        let ended = sandbox.run(&["fuzz", target, "--out", "taken", "--consul", "/absent/consul"]);
        ended.assert(2, &["cannot write in taken", "--out"]);
    }
}

#[test]
fn a_finding_is_kept_when_shrinking_is_interrupted() {
    // Without a binding rule no login succeeds, so the first history fails.
    let ours = "nomad: { servers: { service_identity: { aud: [consul.io], ttl: 1h } } }
auth_methods: [{ Name: nomad-workloads, Config: { JWKSURL: $(nomad.jwks_url), BoundAudiences: [consul.io] } }]
jobs: { shop: { services: [till] } }
steps: [expect_login_tokens: { count: 0 }]";
    let scenario = Scenario::load(&Folder::of_files([("ours.yaml", ours)]), "ours.yaml".as_ref()).unwrap();
    let options =
        Options { consul: Some(Choice::Path(consul())), runtime: Some(Runtime::Process), ..Options::default() };
    let search = Search {
        harness: Harness::new(options, NomadChoice::Any, Default::default()).into(),
        setup: Setup::new(scenario, None).unwrap().into(),
        risks: Vec::new(),
        budget: Budget { seed: 1, time: None, cases: Some(1) },
    };
    // Progress is told once the history has been played, and before it is shrunk.
    let interrupted = search.run(|_| search.harness.interrupt.cancel());
    let finding = tokio::runtime::Runtime::new().unwrap().block_on(interrupted).unwrap().finding.unwrap();
    assert!(finding.scenario.contains("expect_login:") && !finding.replays, "{finding:?}");
}
