//! Every kind of expectation can fail, and says what it saw.

use crate::program::Sandbox;

const WORLD: &str = "include: [setup/workload-identity.yaml, setup/web.yaml]\nsteps:\n  - deploy: { job: web }\n";

/// A step that is wrong about a healthy job, and a part of what the failure must report.
const WRONG: &[(&str, &str)] = &[
    ("expect_login: { service: web, refused: no-binding }", "a token with service identity web"),
    ("expect_login: { job: web, method: other }", "one to nomad-workloads"),
    ("expect_login: { task: server, key: K2 }", "one signed by K1"),
    ("expect_token: { service: web, holds: agent }", "its own token"),
    ("expect_token: { service: web, valid: false }", "a valid token"),
    ("expect_token: { token: unknown, valid: true }", "403 ACL not found"),
    ("expect_token: { task: server, with: { roles: [] } }", "role nomad-tasks-default"),
    ("expect_token: { service: web, with: { service_identities: [db] } }", "service identity web"),
    ("expect_token: { token: management, with: { policies: [] } }", "policy global-management"),
    ("expect_token: { service: web, with: { local: false } }", "a local token"),
    ("expect_access: { task: server, can: { read_key: secret } }", "403 Permission denied"),
    ("expect_access: { task: server, cannot: { read_key: default/greeting } }", "read default/greeting: 200"),
    ("expect_access: { token: management, cannot: { write_key: a } }", "write a: 200"),
    ("expect_access: { service: web, can: { register: db } }", "403 Permission denied"),
    ("expect_access: { token: none, can: { discover: web } }", "an empty list"),
    ("expect_access: { token: none, cannot: { discover: absent } }", "none in the catalog"),
    ("expect_catalog: { service: web, instances: 2 }", "1 of web"),
    ("expect_catalog: { service: web, instances: 1, status: critical }", "0 critical of web"),
    ("expect_template: { task: server, shows: goodbye }", "hello"),
    ("expect_template: { task: server, empty: true }", "hello"),
    ("expect_template: { task: server, refused: permission-denied }", "hello"),
    ("expect_allocation: { job: web, status: failed }", "running"),
    ("expect_allocation: { job: web, new: false }", "a new allocation"),
    ("expect_login_tokens: { count: 1 }", "2 login tokens"),
    ("expect_leaks: { tokens: 1 }", "no leak"),
    ("expect_leaks: { services: [web] }", "no leak"),
    ("expect_leaks: { on_agent_token: [web] }", "no leak"),
    ("expect_calls: { path: /acl/login, count: 1 }", "2 such calls"),
    ("expect_calls: { path: /kv/, with: agent }", "0 such calls"),
    ("expect_calls: { refused: {} }", "0 such calls"),
    ("expect_requests: { status: 500 }", "0 such requests"),
    ("expect_keys: { active: K2 }", "K1 active"),
    ("expect_keys: { served: [K1, K2] }", "K1 active"),
    ("expect_dns: { name: web.service.consul, answers: 1 }", "0 records"),
    ("expect_dns: { name: web.service.consul, answers: 0, fails: true }", "0 records"),
    ("{ consul: { args: [kv, get] }, refused: {} }", "Missing KEY"),
    ("expect_log: { says: never said }", "no such line"),
    ("expect_log: { says: leadership acquired, absent: true }", "leadership acquired"),
    ("login: { with: { service: db }, gets: { service_identities: [web] } }", "service identity db"),
    ("login: { with: { service: db, aud: other } }", "aud claim does not match"),
    ("{ login: { with: { service: db } }, refused: expired }", "success"),
    ("{ login: { with: { service: db, aud: other } }, refused: expired }", "aud claim does not match"),
    ("{ bootstrap: {}, refused: { status: 500 } }", "403"),
    ("{ bootstrap: {}, refused: { says: never said } }", "403"),
    ("request: { path: /v1/kv/absent, expect: { status: 200 } }", "404"),
    ("request: { path: /v1/kv/default/greeting, expect: { json: { /0/Flags: 1 } } }", "/0/Flags is 0"),
    ("request: { path: /v1/kv/default/greeting, expect: { length: { '': 2 } } }", "1 entries"),
    ("request: { to: nomad, path: /.well-known/jwks.json, expect: { headers: { Cache-Control: '' } } }", "max-age="),
    ("consul: { args: [kv, get, default/greeting], prints: goodbye }", "hello"),
];

#[test]
fn each_wrong_expectation_fails_at_its_line() {
    let sandbox = Sandbox::new();
    for (number, (step, _)) in WRONG.iter().enumerate() {
        let story = format!("{WORLD}  - {step}\n  - expect_login_tokens: {{ count: 2 }}\n");
        sandbox.write(&format!("wrong/{number:02}.yaml"), story);
    }
    let run = sandbox.run(&["run", "wrong", "--format", "json"]).assert(1, &[]).json();
    assert_eq!(run["scenarios"].as_array().unwrap().len(), WRONG.len());
    for ((step, observed), played) in WRONG.iter().zip(run["scenarios"].as_array().unwrap()) {
        let failure = &played["failure"];
        assert!(failure["line"] == 4 && failure["observed"].as_str().unwrap().contains(observed), "{step}: {failure}");
    }
}

#[test]
fn the_closing_audit_fails_on_each_kind_of_leak_that_was_not_expected() {
    for (steps, finding) in [
        ("restart_clients: {}", "a login token that no allocation owns (service identity web)"),
        ("finish: { job: web }", "service web in the catalog, which nothing runs"),
        ("deploy: { job: b, spec: { services: ['${NOMAD_JOB_NAME}'] } }", "b still on the client's token"),
    ] {
        let story = format!("nomad: {{ release: 1.9.0 }}\n{WORLD}  - expect_leaks: {{}}\n  - {steps}\n");
        Sandbox::new().play(&story, &[]).assert(1, &["closing audit", finding]);
    }
}

#[test]
fn a_key_written_with_a_leading_slash_wakes_its_template() {
    let steps = "  - put_keys: { /default/greeting: goodbye }\n  - expect_template: { task: server, shows: goodbye }\n";
    Sandbox::new().play(&format!("{WORLD}{steps}"), &[]).assert(0, &[]);
}

#[test]
fn only_a_text_that_was_cut_ends_in_an_ellipsis() {
    for (length, is_cut) in [(1500, false), (2500, true)] {
        let value = "é".repeat(length);
        let story = format!("keys: {{ a: {value} }}\nsteps:\n  - consul: {{ args: [kv, get, a], prints: goodbye }}\n");
        let run = Sandbox::new().play(&story, &["--format", "json"]).assert(1, &["ééé"]).json();
        let observed = run["scenarios"][0]["failure"]["observed"].as_str().unwrap();
        assert_eq!(observed.ends_with('…'), is_cut, "{observed}");
    }
}
