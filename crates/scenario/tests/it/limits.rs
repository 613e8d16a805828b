//! A scenario may come from a stranger.

use understudy_scenario::{Folder, Scenario};

use crate::{EXPECTATION, assert_refused, assert_step_refused, load};

#[test]
fn it_cannot_name_an_address_beyond_loopback() {
    for step in [
        "save_auth_method: { Name: m, Config: { JWKSURL: 'http://nomad.example/keys' } }",
        "save_auth_method: { Name: m, Config: { jwksurl: 'http://127.0.0.1@nomad.example/' } }",
        "update_auth_method: { config: { OIDCDiscoveryURL: 'https://127.0.0.1.example' } }",
        "update_auth_method: { config: { JWKSURL: '$(nomad.url)@nomad.example' } }",
        "update_auth_method: { config: { JWKSURL: ['http://nomad.example'] } }",
        "fault: { to: '//nomad.example/' }",
        r#"fault: { status: 200, body: '{"jwks_uri": "http://nomad.example"}' }"#,
        "request: { method: PUT, path: /v1/catalog/register, body: { Node: n, Address: db.example } }",
        "request: { method: PUT, path: /v1/acl/auth-method, body: { Config: { JWKSURL: 'http://nomad.example' } } }",
    ] {
        assert_step_refused(step, "not a loopback address");
    }
    assert_step_refused("save_auth_method: { Name: m, Type: kubernetes }", "would contact another system");
    assert_step_refused("request: { to: nomad, path: '@nomad.example/' }", "must start with one slash");
    let local = "steps:\n  - save_auth_method: { Name: m, Config: { JWKSURL: 'http://127.0.0.1:1/keys' } }\n";
    assert!(load(&format!("{local}{EXPECTATION}")).is_ok());
}

#[test]
fn it_cannot_run_a_program_or_read_a_file() {
    let register = "request: { method: PUT, path: /v1/agent/service/register, body:";
    for (step, reason) in [
        (&*format!("{register} {{ Check: {{ Args: [id] }} }} }}"), "run a program"),
        (&format!("{register} {{ Checks: [{{ http: 'http://db.example' }}] }} }}"), "open a connection"),
        (&format!(r#"{register} '{{"Check": {{}}}}' }}"#), "must be a map"),
        ("request: { method: PUT, path: /v1/agent/join/db.example }", "not on the allow-list"),
        ("request: { method: PUT, path: /v1/kv/../event/fire/x }", "not on the allow-list"),
        ("request: { method: PUT, path: /v1/acl/auth-m%65thod }", "not on the allow-list"),
        ("request: { method: PUT, path: /v1/kv/..%2Fagent/leave }", "not on the allow-list"),
        ("request: { path: /debug/pprof/heap }", "not on the allow-list"),
        ("consul: { args: [exec, id] }", "not on the allow-list"),
        ("consul: { args: [lock, a, id] }", "not on the allow-list"),
        ("consul: { args: [members, -http-addr=db.example] }", "not on the allow-list"),
        ("consul: { args: [kv, put, a, '@secret.txt'] }", "would read a file"),
        ("consul: { args: [acl, policy, create, '-rules=@secret.txt'] }", "would read a file"),
        ("save_binding_rule: { AuthMethod: m, BindType: role, BindName: 'a${1/0}' }", "would harm Consul"),
    ] {
        assert_step_refused(step, reason);
    }
    for setting in ["watches: []", "enable_script_checks: true", "bind_addr: 0.0.0.0", "acl: { enabled: false }"] {
        assert_refused(
            &format!("consul:\n  config:\n    {setting}\nsteps:\n{EXPECTATION}"),
            3,
            "not on the allow-list",
        );
    }
}

#[test]
fn steps_are_counted_before_the_next_include_is_read() {
    let long = format!("policies: [{}]", "{ Name: a },".repeat(50_001));
    let files = [("a.yaml", "include: [b.yaml, c.yaml, absent.yaml]"), ("b.yaml", &long), ("c.yaml", &long)];
    let error = Scenario::load(&Folder::of_files(files), "a.yaml".as_ref()).map(drop).unwrap_err();
    assert_eq!((error.at.file(), &*error.message), ("scenarios/c.yaml", "this scenario is too long"));
}

#[test]
fn it_cannot_be_endless() {
    assert_step_refused("wait: { for: 11m }", "limited to 10m");
    assert_step_refused("deploy: { job: a, spec: { count: 4000000000 } }", "the limit is 100000");
    let nested = "steps:\n  - repeat: { times: 1000, steps: [repeat: { times: 1000, steps: [stop: {}] }] }\n";
    assert_refused(&format!("{nested}{EXPECTATION}"), 1, "at most 100000 steps");
    assert_refused(&format!("steps: [mint: {{ claims: {{ a: {}", "[".repeat(100_000)), 1, "may nest 32 deep");
    let doubling = (1..30).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}], ", n - 1)).collect::<String>();
    assert_step_refused(&format!("mint: {{ claims: {{ a0: &a0 x, {doubling} }} }}"), "aliases");
}
