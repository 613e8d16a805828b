//! Every kind of expectation can hold and can fail, and says what it saw.
//!
//! A comment after a step gives its verdict: `# holds: TEXT` or `# fails: TEXT`, with a part of what is reported.

use std::{path::Path, sync::Arc};

use understudy_launch::{Options, Runtime};
use understudy_runner::{Harness, Session, Stop};
use understudy_scenario::{Folder, Scenario};
use understudy_sim::Clock;

/// Plays the steps after deploying a healthy job, and returns what the closing audit says.
async fn play(setup: &str, steps: &str) -> Result<(), String> {
    let include = "include: [setup/workload-identity.yaml, setup/web.yaml]";
    let story = format!("{include}\n{setup}\nsteps:\n  - deploy: {{ job: web }}{steps}\n");
    let shared = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../scenarios/setup").read_dir().unwrap().flatten();
    let files = shared.map(|it| (Path::new("setup").join(it.file_name()), std::fs::read_to_string(it.path()).unwrap()));
    let folder = Folder::of_files(files.chain([("story.yaml".into(), story)]));
    let scenario = Scenario::load(&folder, "story.yaml".as_ref()).unwrap_or_else(|error| panic!("{error}"));

    let consul = std::env::var("UNDERSTUDY_CONSUL").ok().and_then(|choice| choice.parse().ok());
    let options = Options { consul, runtime: Some(Runtime::Process), ..Options::default() };
    let harness = Arc::new(Harness::new(options, Default::default(), Default::default()));
    let mut session = Session::start(&harness, &scenario, 1, Clock::frozen()).await.unwrap();
    let mut wrong = Vec::new();
    for step in &scenario.steps {
        let line = step.at.line_text().unwrap();
        let (verdict, text) = line.split_once(" # ").and_then(|(_, it)| it.split_once(": ")).unwrap_or(("holds", ""));
        let (found, told) = match session.play(step).await {
            Ok(observed) => ("holds", observed.text),
            Err(Stop::Failed(it)) if it.line == step.at.line => {
                let because = it.explanation.map(|_| ", with an explanation").unwrap_or_default();
                ("fails", format!("expected {}, but saw {}{because}", it.expected, it.observed))
            }
            Err(other) => panic!("{line}: {other:?}"),
        };
        // A `$` marks the end of what is reported.
        if found != verdict || !format!("{told}$").contains(text) {
            wrong.push(format!("{line}\n    {found}: {told}"));
        }
    }
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
    session.audit().await.map_err(|stop| stop.to_string())
}

macro_rules! stories {
    ($($name:ident: $setup:literal, $steps:literal;)*) => {$(
        #[tokio::test]
        async fn $name() {
            assert_eq!(play($setup, $steps).await, Ok(()));
        }
    )*};
}

stories! {
    logins: "jobs: { lost: { namespace: lost, consul: {}, tasks: { stray: {} } }, plain: { services: [plain], tasks: { idle: {} } } }", "
  - expect_login: { job: web, method: nomad-workloads, key: k1 } # holds: identity web; a token with role
  - expect_login: { service: web, refused: no-binding } # fails: saw a token with service identity web$
  - expect_login: { job: web, method: other } # fails: one to nomad-workloads
  - expect_login: { task: server, key: K2 } # fails: one signed by K1
  - expect_login: { job: plain } # fails: deploy its job first
  - deploy: { job: plain }
  - expect_login: { job: plain } # holds: a token with service identity plain$
  - expect_login: { task: idle } # fails: no login at all
  - deploy: { job: quiet, spec: { tasks: { mute: {} } } }
  - expect_login: { job: quiet } # fails: no login at all, since neither
  - deploy: { job: lost }
  - expect_login: { task: stray, refused: no-binding } # holds: 403
  - expect_login: { task: stray, refused: expired } # fails: 403
  - expect_login: { task: stray } # fails: Permission denied, with an explanation";

    a_name_in_two_jobs: "jobs: { twin: { count: 5, services: [web], tasks: { web: {} } } }", "
  - deploy: { job: twin }
  - expect_login: { service: web } # fails: `web` in both twin and web
  - expect_login: { service: web, job: twin } # holds: a token with service identity web$
  - expect_login: { task: web } # fails: no login at all";

    whose_token: "", "
  - expect_token: { service: web, holds: own } # holds: its own token (service identity web)
  - expect_token: { service: web, holds: agent } # fails: the client's token, but saw its own token
  - expect_token: { service: web, valid: true } # holds: a local token
  - expect_token: { service: web, valid: false } # fails: saw a valid token";

    unknown_tokens: "", "
  - expect_token: { token: unknown, valid: false } # holds: 403 ACL not found
  - expect_token: { token: unknown, valid: true } # fails: 403 ACL not found
  - expect_token: { token: management, with: { policies: [] } } # fails: policy global-management";

    grants: "", "
  - expect_token: { task: server, with: { roles: [nomad-tasks-default], local: true } } # holds: a local token with role
  - expect_token: { task: server, with: { roles: [] } } # fails: role nomad-tasks-default
  - expect_token: { service: web, with: { service_identities: [db] } } # fails: service identity web
  - expect_token: { service: web, with: { local: false } } # fails: a local token";

    two_tasks_on_one_token: "nomad: { release: 1.7.7 }\njobs: { two: { tasks: { a: { templates: ['{{ key \"default/greeting\" }}'] }, b: { templates: ['{{ key \"default/greeting\" }}'] } } } }", "
  - deploy: { job: two }
  - expect_token: { task: a, holds: other } # holds: the token from the
  - expect_token: { task: b, holds: own } # holds: its own token
  - expect_leaks: {}";

    templates_without_a_token: "nomad: { release: 1.11.3 }\njobs: { old: { tasks: { bare: { templates: ['{{ key \"default/greeting\" }}'] } } } }", "
  - deploy: { job: old }
  - expect_token: { task: bare, holds: none }
  - expect_calls: { path: /kv/, with: none, refused: permission-denied, count: 1 } # holds: 1 such calls (seen: GET /v1/kv/
  - expect_calls: { refused: expired } # fails: 0 such calls (seen:
  - expect_template: { task: bare, refused: permission-denied } # holds: 403
  - expect_template: { task: bare } # fails: every read to succeed
  - upgrade: { to: 2.0.4 }
  - expect_token: { task: bare, holds: invalid }
  - stop: { job: old }";

    keys_in_reach: "", "
  - expect_access: { task: server, can: { read_key: default/absent }, cannot: { write_key: default/a } } # holds: 404, allowed but absent; write default/a: 403
  - expect_access: { task: server, can: { read_key: secret } } # fails: can read secret, but saw read secret: 403 Permission denied
  - expect_access: { task: server, cannot: { read_key: default/greeting } } # fails: read default/greeting: 200
  - expect_access: { token: management, cannot: { write_key: a } } # fails: write a: 200
  - request: { path: /v1/kv/a, expect: { status: 404 } }";

    services_in_reach: "", "
  - expect_access: { service: web, can: { register: web, discover: web }, cannot: { register: db } } # holds: register web: 200; discover web: 200; register db: 403
  - expect_catalog: { service: web, instances: 1 }
  - request: { path: /v1/agent/service/understudy-probe, expect: { status: 404 } }
  - expect_access: { token: unknown, cannot: { read_key: a } } # holds: ACL not found
  - expect_access: { service: web, can: { register: db } } # fails: 403 Permission denied
  - expect_access: { token: none, can: { discover: web } } # fails: an empty list
  - expect_access: { token: none, cannot: { discover: absent } } # fails: none in the catalog";

    the_catalog: "jobs: { caps: { services: [Caps] } }", "
  - register_service: { name: db, check: true }
  - expect_catalog: { service: db, instances: 1, status: passing } # holds: 1 passing of db
  - expect_catalog: { service: db, instances: 0, status: critical }
  - expect_catalog: { service: web, instances: 0, status: passing }
  - expect_catalog: { service: web, instances: 2 } # fails: saw 1 of web in the catalog$
  - deploy: { job: caps }
  - expect_catalog: { service: Caps, instances: 1 } # fails: got 403";

    waiting_for_consul: "", "
  - request: { method: PUT, path: /v1/agent/service/register, body: { Name: db, Check: { TTL: 500ms, Status: passing } } }
  - { expect_catalog: { service: db, instances: 1, status: critical }, timeout: 30s }";

    waiting_longer_for_several_agents: "consul: { agents: { server: {}, edge: { role: client } } }", "
  - request: { method: PUT, path: /v1/agent/service/register, body: { Name: db, Check: { TTL: 2s, Status: passing } } }
  - expect_catalog: { service: db, instances: 1, status: critical }";

    templates: "jobs: { list: { consul: {}, tasks: { lister: { templates: ['{{ ls \"default/none\" }}'] }, quiet: {} } } }", "
  - expect_template: { task: server, shows: hell } # holds: hello
  - expect_template: { task: server, shows: goodbye } # fails: hello
  - expect_template: { task: server, empty: true } # fails: hello
  - expect_template: { task: server, refused: permission-denied } # fails: hello
  - put_keys: { /default/greeting: goodbye }
  - expect_template: { task: server, shows: goodbye }
  - deploy: { job: list }
  - expect_template: { job: list, empty: true } # holds: []
  - expect_template: { task: quiet } # fails: a task whose template reads Consul";

    allocations: "", "
  - expect_allocation: { job: web, new: true } # holds: a new allocation, running
  - expect_allocation: { job: web, status: failed } # fails: running
  - expect_allocation: { job: web, new: false } # fails: a new allocation
  - expect_login_tokens: { count: 2 } # holds: 2 login tokens
  - expect_login_tokens: { count: 1 } # fails: 2 login tokens
  - deploy: { job: web }
  - expect_allocation: { job: web, new: false } # holds: the same allocation";

    no_leaks: "", "
  - expect_leaks: {} # holds: no leak
  - expect_leaks: { tokens: 1 } # fails: no leak
  - expect_leaks: { services: [web] } # fails: no leak
  - expect_leaks: { on_agent_token: [web] } # fails: no leak";

    calls: "", "
  - expect_calls: { path: /acl/login, with: agent, count: 2 } # holds: 2 such calls (seen: POST /v1/acl/login with
  - expect_calls: { path: /acl/logout, count: 0 } # holds: 0 such calls$
  - expect_calls: { path: /kv/, with: agent, count: 0 } # holds: 0 such calls$
  - expect_calls: { path: /acl/login, count: 1 } # fails: 2 such calls
  - expect_calls: { path: /kv/, with: agent } # fails: 0 such calls (seen: GET /v1/kv/
  - expect_calls: { refused: {} } # fails: more)
  - login: { with: { service: db } }
  - expect_calls: { count: 0 }";

    requests: "", "
  - expect_requests: { route: jwks.json, status: 200 } # holds: (seen: GET /.well-known/jwks.json: 200
  - expect_requests: { route: other, count: 0 }
  - expect_requests: { because: never said, count: 0 }
  - expect_requests: { status: 500 } # fails: 0 such requests
  - put_keys: { a: b }
  - expect_requests: { count: 0 }
  - expect_requests: { ever: true }";

    the_keyring: "", "
  - rotate_key: { prepublish: 1h }
  - expect_keys: { active: k1, prepublished: [K2], served: [K2, K1] } # holds: K1 active, K2 prepublished
  - expect_keys: { active: K2 } # fails: K1 active
  - expect_keys: { prepublished: [] } # fails: K2 prepublished
  - expect_keys: { served: [K1] } # fails: K1 active";

    dns: "", "
  - expect_dns: { name: web.service.consul, answers: 0 } # holds: 0 records
  - expect_dns: { name: web.service.consul, answers: 1 } # fails: 0 records
  - expect_dns: { name: web.service.consul, answers: 0, fails: true } # fails: 0 records";

    the_log: "", "
  - expect_log: { says: leadership acquired } # holds: leadership acquired
  - expect_log: { says: never said, absent: true } # holds: no such line
  - expect_log: { says: never said } # fails: no such line
  - expect_log: { says: leadership acquired, absent: true } # fails: leadership acquired";

    steps_that_expect: "", "
  - { consul: { args: [kv, get] }, refused: {} } # fails: Missing KEY
  - login: { with: { service: db }, gets: { service_identities: [web] } } # fails: service identity db
  - login: { with: { service: db, aud: other } } # fails: aud claim does not match
  - { login: { with: { service: db } }, refused: expired } # fails: success
  - { login: { with: { service: db, aud: other } }, refused: expired } # fails: aud claim does not match
  - { bootstrap: {}, refused: { status: 500 } } # fails: 403
  - { bootstrap: {}, refused: { says: never said } } # fails: 403
  - request: { path: /v1/kv/absent, expect: { status: 200 } } # fails: 404
  - request: { path: /v1/kv/default/greeting, expect: { json: { /0/Flags: 1 } } } # fails: /0/Flags is 0
  - request: { path: /v1/kv/default/greeting, expect: { length: { '': 2 } } } # fails: 1 entries
  - request: { to: nomad, path: /.well-known/jwks.json, expect: { headers: { Cache-Control: '' } } } # fails: max-age=
  - consul: { args: [kv, get, default/greeting], prints: goodbye } # fails: hello";
}

/// The audit fails on the leak, unless a step has named it.
async fn leak(step: &str, finding: &str, named: &str) {
    let (setup, steps) = ("nomad: { release: 1.9.0 }", format!("\n  - expect_leaks: {{}}\n  - {step}"));
    let named = format!("{steps}\n  - expect_leaks: {named} # holds: {finding}");
    let (unnamed, named) = tokio::join!(play(setup, &steps), play(setup, &named));
    assert!(unnamed.as_ref().is_err_and(|it| it.contains("closing audit") && it.contains(finding)), "{unnamed:?}");
    assert_eq!(named, Ok(()));
}

#[tokio::test]
async fn a_leaked_token() {
    leak("restart_clients: {}", "a login token that no allocation owns (service identity web)", "{ tokens: 2 }").await;
}

#[tokio::test]
async fn a_leaked_service() {
    leak("finish: { job: web }", "service web in the catalog, which nothing runs", "{ services: [web] }").await;
}

#[tokio::test]
async fn a_service_on_the_clients_token() {
    let step = "deploy: { job: b, spec: { services: ['${NOMAD_JOB_NAME}'] } }";
    leak(step, "b still on the client's token", "{ on_agent_token: [b] }").await;
}
