//! `selector` and `explain`.

use std::{
    fs::{self, File},
    process::Stdio,
};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::program::{Ended, Running, Sandbox, repository};

const TASK: &str = r#"{"nomad_namespace": "shop", "nomad_task": "api"}"#;

fn batch(input: impl AsRef<[u8]>) -> Ended {
    let sandbox = Sandbox::new();
    let input = File::open(sandbox.write("cases.jsonl", input)).unwrap();
    Ended::of(sandbox.command(&["selector", "--batch"]).stdin(input))
}

#[test]
fn a_batch_gives_every_recorded_verdict() {
    let recorded = fs::read_to_string(repository().join("crates/binding/tests/data/selector-verdicts.jsonl")).unwrap();
    let (mut input, mut verdicts) = ("\u{feff}".to_owned(), Vec::new());
    for line in recorded.lines() {
        let mut case: Value = serde_json::from_str(line).unwrap();
        verdicts.push(case.as_object_mut().unwrap().remove("verdict").unwrap());
        input += &format!("{case}\r\n\r\n");
    }
    assert!(verdicts.len() >= 195);
    assert_eq!(verdicts, batch(input).assert(0, &[]).stdout.lines().collect::<Vec<_>>());
}

#[test]
fn a_batch_takes_long_selectors_and_names_what_it_cannot_answer() {
    let long = json!({ "selector": vec!["value.a != b"; 10_000].join(" and ") });
    let deep = json!({ "selector": format!("{}value.a == b{}", "(".repeat(5000), ")".repeat(5000)) });
    assert_eq!(batch(format!("{deep}\n{long}")).assert(2, &["line 1"]).stdout, "unsupported\nmatch\n");
    batch(format!("{long}\n{{\"claims\": {{}}}}")).assert(2, &["line 2", "missing field `selector`"]);
    batch(b"\xff\xfe{").assert(2, &["line 1", "UTF-8"]);
    let dense = json!({ "selector": "", "claims": { "a": vec![0; 500_000] } });
    batch(dense.to_string()).assert(2, &["line 1", "limit of 500000 values"]);
}

#[test]
fn a_selector_shows_the_tests_that_decided() {
    let sandbox = Sandbox::new();
    let run = |selector, flags: &[&str]| sandbox.run(&[&["selector", selector, "--claims", TASK], flags].concat());
    run("value.nomad_service matches `^db$`", &[]).assert(0, &["the name is absent", "only because a claim is absent"]);
    run("value.task == web", &["--map", "nomad_task=task"]).assert(1, &["false: value.task == web (saw \"api\")"]);
    run("api in list.all", &["--map-list", "nomad_task=all"]).assert(0, &["saw [\"api\"]"]);
    run("nomad_task == api", &[]).assert(2, &["rejected"]);
    assert_eq!(run("nomad_task == api", &["--dialect", "later", "--format", "json"]).json()["verdict"], "match");
}

#[test]
fn a_scenario_a_folder_and_json_bodies_all_serve_as_rules() {
    let sandbox = Sandbox::new();
    sandbox.write("infra/setup.sh", "nomad setup consul -y -jwks-url $URL");
    for rules in ["selectors", "migration", "infra"] {
        let refused = if rules == "migration" { TASK.replace("shop", "other") } else { TASK.to_owned() };
        let ended = sandbox.run(&["explain", "--rules", rules, "--claims", &refused]);
        ended.assert(1, &["refused (no-binding)", "false: \"nomad_service\" in value", "there is no role", "remedy:"]);
    }
    let method = json!({ "Name": "m", "Type": "jwt", "Config": { "ClaimMappings": { "nomad_task": "task" } } });
    let rule = |name| json!({ "AuthMethod": "m", "BindType": "service", "BindName": name });
    sandbox.write("method.json", method.to_string());
    sandbox.write("rules.json", json!([rule("${value.task}"), rule("${value.typo}")]).to_string());
    let flags = ["explain", "--claims", TASK, "--rules", "rules.json"];
    sandbox.run(&flags).assert(2, &["no JWT auth method was found"]);
    let flags = [&flags[..], &["--rules", "method.json"]].concat();
    sandbox.run(&flags).assert(0, &["granted service identity api", "is left out"]);
    sandbox.run(&[&flags[..], &["--method", "n"]].concat()).assert(2, &["--method"]);
}

#[test]
fn a_jwt_is_checked_and_never_printed() {
    let sandbox = Sandbox::new();
    let mut served = sandbox.spawn(&["serve", "nomad", "--format", "json"]);
    let urls: Value = serde_json::from_str(&served.line_with("control")).unwrap();
    let client = reqwest::blocking::Client::builder().no_proxy().build().unwrap();
    let url = |fake: &str, path| format!("{}/{path}", urls[fake].as_str().unwrap());
    let minted: Value =
        client.post(url("control", "mint")).json(&json!({ "service": "web" })).send().unwrap().json().unwrap();
    let jwt = minted["token"].as_str().unwrap();
    sandbox.write("jwks.json", client.get(url("nomad", ".well-known/jwks.json")).send().unwrap().text().unwrap());
    sandbox.write("minted.json", minted.to_string());
    sandbox.write("token", format!("\u{feff}{jwt}\r\n"));

    let run = |jwt, flags: &[&str]| sandbox.run(&[&["explain", "--rules", "selectors", "--jwt", jwt], flags].concat());
    let ended = [
        (run("token", &["--jwks", "jwks.json"]), 0, "signature passed"),
        (run(jwt, &["--jwks", r#"{"keys": []}"#]), 1, "refused (bad-signature)"),
        (run(jwt, &["--at", "2200-01-01T00:00:00Z"]), 1, "refused (expired)"),
        (run(&format!("Bearer {jwt}"), &[]), 2, "--jwt"),
        (run("minted.json", &[]), 1, "only `token`"),
    ];
    for (ended, code, text) in ended {
        ended.assert(code, &[text]);
        assert!(!format!("{ended:?}").contains(jwt.rsplit('.').next().unwrap()));
    }
}

#[test]
fn rules_can_come_from_a_running_consul() {
    let sandbox = Sandbox::new();
    let failing = "  - expect_login_tokens: { count: 99 }\n    timeout: 0s";
    sandbox.write("held.yaml", format!("about: Held.\ninclude: [setup/workload-identity.yaml]\nsteps:\n{failing}"));
    let mut held = Running::of(sandbox.command(&["run", "held.yaml", "--pause-on-failure"]).stdin(Stdio::piped()));
    let mut exported = |name| held.error_line_with(name).split_once('=').unwrap().1.trim_matches('\'').to_owned();
    let (address, token) = (exported("CONSUL_HTTP_ADDR"), exported("CONSUL_HTTP_TOKEN_FILE"));
    let run =
        |args: &[&str]| sandbox.run(&[args, &["--from-consul", &address, "--consul-token-file", &token]].concat());
    run(&["explain", "--claims", &TASK.replace("shop", "default")]).assert(0, &["granted role nomad-tasks-default"]);
    run(&["fuzz", "selectors", "--cases", "200", "--seed", "1"]).assert(1, &["no-binding (confirmed on Consul)"]);
    held.signal(Signal::TERM);
    held.end();
}

#[test]
fn a_selector_that_consul_refuses_in_a_scenario_comes_with_our_reason() {
    let (sandbox, selector) = (Sandbox::new(), "value.nomad_job_id == web-api");
    let rejected = sandbox.run(&["selector", selector, "--format", "json"]).json();
    let story = format!(
        "include: [setup/workload-identity.yaml]
steps:
  - save_binding_rule: {{ AuthMethod: nomad-workloads, BindType: service, BindName: a, Selector: {selector} }}
  - expect_login_tokens: {{ count: 0 }}"
    );
    sandbox.play(&story, &[]).assert(1, &["Selector is invalid", rejected["error"].as_str().unwrap()]);
}
