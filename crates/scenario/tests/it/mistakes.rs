use crate::{EXPECTATION, assert_refused, assert_step_refused, load};

#[test]
fn an_error_shows_file_line_and_remedy() {
    let expected = "error: unknown step `delpoy`
 --> scenarios/story.yaml:3:3
  |
3 |   - delpoy: { job: web }
  |   ^^^^^^^^^^^^^^^^^^^^^^
  |
  = help: did you mean `deploy`?";
    assert_eq!(load("about: x\nsteps:\n  - delpoy: { job: web }\n").unwrap_err().to_string(), expected);
}

#[test]
fn a_slip_in_a_step_gets_a_suggestion() {
    for (step, remedy) in [
        ("deploy: { jbo: web }", "did you mean `job`"),
        ("Deploy: {}", "did you mean `deploy`"),
        ("{ stop: {}, refuse: expired }", "did you mean `refused`"),
        ("{ bootstrap: {}, refused: expird }", "did you mean `expired`"),
        ("{ logout: {}, as: managment }", "did you mean `management`"),
        ("{ logout: {}, agent: sever }", "did you mean `server`"),
        ("deploy: { job: web }", "unknown job `web`"),
        ("login: { jwt: old }", "unknown JWT `old`"),
        ("fault: { fake: nomda, kind: hang }", "did you mean `nomad`"),
        ("put_keys: { a: $(nomad.jwks) }", "did you mean `nomad.jwks_url`"),
        ("advance: { by: 15d }", "such as 360h"),
        ("advance: { by: -1h }", "time only moves forward"),
        ("advance: 30h", "advance: { by: 1h }"),
        ("{ deploy: , job: web }", "indent it further"),
        ("save_role: { Name: a, Policies: [{ ID: 1f }] }", "by its `Name`"),
        ("save_role: { Name: a, Polices: [] }", "did you mean `Policies`"),
        ("advance: {}", "exactly one of `by` and `until`"),
        ("{ stop: {}, restart_clients: {} }", "each need their own"),
        ("{ note: hello }", "has no action"),
        ("{ stop: {}, refused: expired }", "cannot be refused"),
        ("{ stop: {}, requires: { nomad: new } }", "not a range of releases"),
        ("expect_access: { token: none }", "checks nothing"),
        ("fault: { kind: status }", "does not say what it does"),
        ("expect_log: { says: '' }", "checks nothing"),
        ("expect_access: { token: none, datacenter: dc1, can: { register: a } }", "only in its own datacenter"),
        ("request: { path: /v1/agent/self, expect: { json: { Config.NodeName: null } } }", "write `/Config/NodeName`"),
        ("{ request: { path: /v1/agent/self, expect: { status: 403 } }, refused: {} }", "both an answer and a refusal"),
        ("restart_agent: {}", "data_folder: true"),
        ("new_leader: {}", "at least three servers"),
        ("save_binding_rule: { BindName: ${value.x} }", "put quotes around"),
    ] {
        assert_step_refused(step, remedy);
    }
}

#[test]
fn a_slip_in_the_set_up_names_its_line() {
    for (setup, line, remedy) in [
        ("abuot: x", 1, "did you mean `about`"),
        ("about: a\nabout: b", 2, "about"),
        ("consul:\n  config: { acl.token_ttl: 1s }", 2, "write `acl: { token_ttl: … }`"),
        ("format: 2", 1, "upgrade understudy"),
        ("binding_rules:\n  - AuthMethod: m\n    Selector: \"a\" in value", 3, "single quotes"),
        ("consul:\n  agents:\n    server: {}\n    edge: { role: client, datacenter: dc2 }", 4, "has no server"),
        ("consul:\n  agents:\n    far: { datacenter: dc2 }", 2, "primary datacenter has no server"),
        ("consul:\n  agents:\n    ../up: {}", 3, "lower-case letters"),
        ("consul:\n  agents:\n    a: { tokens: { agent: nobody } }", 3, "unknown token `nobody`"),
        ("nomad:\n  clients:\n    token: nobody", 3, "unknown token `nobody`"),
        ("jobs:\n  web: { count: 2, groups: { a: {} } }", 2, "move those keys into a group"),
    ] {
        assert_refused(&format!("{setup}\nsteps:\n{EXPECTATION}"), line, remedy);
    }
}

#[test]
fn objects_can_be_pasted_as_consul_printed_them() {
    let file = |kept: &str| {
        let sections = format!(
            r#"policies: [{{ {kept} "Name": "p", "Datacenters": null }}]
roles: [{{ {kept} "Name": "r", "Policies": [{{ {kept} "Name": "p" }}] }}]
auth_methods: [{{ {kept} "Name": "m" }}]
binding_rules: [{{ {kept} "AuthMethod": "m" }}]"#
        );
        load(&format!("{sections}\nsteps:\n{EXPECTATION}")).unwrap()
    };
    assert_eq!(file(r#""ID": "1f", "Hash": "aGFzaA==", "CreateIndex": 7, "ModifyIndex": 9,"#), file(""));
}

#[test]
fn a_file_with_no_expectation_is_refused() {
    assert_refused("about: x\nsteps:\n  - stop: {}\n", 3, "no expectation");
    assert_refused("", 1, "");
}

#[test]
fn a_restart_is_judged_by_the_agent_that_the_step_names() {
    let story = |step| {
        format!("consul: {{ agents: {{ main: {{}}, edge: {{ role: client }} }} }}\nsteps:\n  - {step}\n{EXPECTATION}")
    };
    load(&story("{ restart_agent: {}, agent: edge }")).unwrap();
    assert_refused(&story("{ restart_agent: { name: main }, agent: edge }"), 3, "data_folder: true");
}

#[test]
fn only_an_issuer_has_public_keys() {
    let step = |fake| format!("put_keys: {{ a: $({fake}.public_keys) }}");
    for fake in ["azure", "hcp", "copy", "relay", "nomad-1"] {
        assert_step_refused(&step(fake), "unknown placeholder");
    }
    for issuer in ["nomad", "staging"] {
        load(&format!("nomad: {{ issuers: [staging] }}\nsteps:\n  - {}\n{EXPECTATION}", step(issuer))).unwrap();
    }
}
