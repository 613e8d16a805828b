//! `fuzz selectors`, on generated rules and on a user's own.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::program::{Ended, Sandbox, eventually};

/// Fuzzes rules given as bind type, bind name and selector.
fn fuzz_rules(sandbox: &Sandbox, rules: &[[&str; 3]]) -> Ended {
    let rule = |[kind, name, selector]: &[&str; 3]| json!({ "AuthMethod": "m", "BindType": kind, "BindName": name, "Selector": selector });
    let mappings = json!({ "nomad_namespace": "ns", "nomad_job_id": "job", "nomad_service": "service" });
    let method = json!({ "Name": "m", "Type": "jwt", "Config": { "ClaimMappings": mappings } });
    sandbox.write("acl/method.json", method.to_string());
    sandbox.write("acl/rules.json", Value::from_iter(rules.iter().map(rule)).to_string());
    let roles = ["reader", "admin"].map(|name| json!({ "Name": name, "ServiceIdentities": [{ "ServiceName": name }] }));
    sandbox.write("acl/roles.json", json!(roles).to_string());
    let flags = ["--cases", "4000", "--seed", "1", "--save", "--out", "found", "--format", "json"];
    sandbox.run(&[&["fuzz", "selectors", "--rules", "acl"], &flags[..]].concat())
}

fn with_id<'a>(report: &'a Value, id: &str) -> Vec<&'a Value> {
    report["findings"].as_array().unwrap().iter().filter(|finding| finding["id"] == id).collect()
}

#[test]
fn a_seed_gives_the_same_cases_and_they_reach_every_class() {
    let sandbox = Sandbox::new();
    let run = || sandbox.run(&["fuzz", "selectors", "--cases", "218", "--seed", "1", "--format", "json"]);
    let (report, again) = (run().assert(0, &[]).json(), run().json());
    assert_eq!([&report["seed"], &report["cases"], &report["disagreements"]], [1, 218, 0]);
    assert!(report["verdicts"].as_u64().unwrap() > 5000);
    let coverage = &report["coverage"];
    assert_eq!(coverage, &again["coverage"]);
    for class in ["match", "no-match", "rejected"] {
        assert!(coverage["selectors"][class].as_u64().unwrap() >= 20, "{coverage}");
    }
    assert_eq!(["operators", "missing_claims"].map(|tally| coverage[tally].as_object().unwrap().len()), [10, 5]);
    sandbox.assert_nothing_is_left();
}

#[test]
fn a_disagreement_fails_the_step_and_is_shrunk() {
    // The model is not told of these roles, so Consul grants what it does not expect.
    let roles = ["0", "-", "_", "42", "true", "webweb", "webapi", "apiweb", "web-api", "web-", "api-", "-web", "0web"];
    let roles = json!(roles.map(|name| json!({ "Name": format!("fuzz-{name}") })));
    let story = format!("about: Unknown roles.\nroles: {roles}\nsteps:\n  - fuzz_selectors: {{ cases: 2000 }}");
    let ended = Sandbox::new().play(&story, &["--seed", "1"]);
    ended.assert(1, &["predicts: login refused (no-binding)", "observed: granted role fuzz-", "selectors --seed"]);
    assert_eq!(ended.stdout.matches("` when `").count(), 1, "{ended:?}");
}

#[test]
fn each_trap_is_found_at_its_smallest_confirmed_and_replayed() {
    let sandbox = Sandbox::new();
    let rules = [
        ["service", "${value.ns}-${value.job}", "service in value"],
        ["role", "admin", "value.ns == vault and value.service matches `^keys-[0-9]+$`"],
        ["role", "reader", "value.service is empty"],
    ];
    let report = fuzz_rules(&sandbox, &rules).assert(1, &[]).json();
    let workload =
        |kind, namespace, job| json!([{ "kind": kind, "namespace": namespace, "job": job, "group": "a", "name": "a" }]);
    assert_eq!(with_id(&report, "no-binding")[0]["workloads"], workload("task", "default", "a"));
    assert_eq!(with_id(&report, "absent-claim")[0]["workloads"], workload("task", "vault", "a"));
    assert_eq!(with_id(&report, "invalid-name")[0]["workloads"][0]["job"], "-");
    assert_eq!(with_id(&report, "rejected-rule").len(), 1);
    let remedies = with_id(&report, "collision").iter().map(|it| it["remedy"].to_string()).collect::<String>();
    assert!(remedies.contains("lower-cased") && remedies.contains("different claims give one name"), "{report}");

    let findings = report["findings"].as_array().unwrap();
    assert!(findings.iter().all(|finding| finding["confirmed"] == true) && report["disagreements"] == 0, "{report}");
    sandbox.run(&["run", "found"]).assert(0, &[&format!("{} passed", findings.len())]);
}

#[test]
fn sound_rules_give_no_finding() {
    let rules = [["role", "reader", ""], ["role", "admin", "service in value and value.service matches `^vault$`"]];
    let report = fuzz_rules(&Sandbox::new(), &rules).assert(0, &[]).json();
    assert_eq!((&report["findings"], &report["verdicts"]), (&json!([]), &json!(100)));
}

#[test]
fn what_this_consul_cannot_judge_is_only_predicted() {
    let report = fuzz_rules(&Sandbox::new(), &[["policy", "global-management", "value.service matches a"]]).json();
    assert_eq!(with_id(&report, "absent-claim")[0]["confirmed"], report["consul"] != "1.8.7");
}

#[test]
fn a_harmful_rule_is_refused() {
    let deep = format!("{}service in value{}", "(".repeat(9), ")".repeat(9));
    fuzz_rules(&Sandbox::new(), &[["service", "a", &deep]]).assert(2, &["cannot be fuzzed", "many seconds"]);
}

#[test]
fn an_interrupt_leaves_nothing() {
    let sandbox = Sandbox::new();
    let mut running = sandbox.spawn(&["fuzz", "selectors", "--seconds", "600"]);
    eventually("Consul runs", || !sandbox.processes().is_empty());
    running.signal(Signal::INT);
    running.end().assert(130, &[]);
    sandbox.assert_nothing_is_left();
}
