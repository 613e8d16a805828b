use std::{io::Write, process::Stdio};

use serde_json::json;

use crate::program::{Ended, Running, Sandbox, http, repository};

#[test]
fn a_wrong_bind_name_fails_the_migration_and_says_why() {
    let migration = std::fs::read_to_string(repository().join("scenarios/migration.yaml")).unwrap();
    let sandbox = Sandbox::new();
    sandbox.write("scenarios/migration.yaml", migration.replace("BindName: nomad-tasks-", "BindName: tasks-"));
    sandbox.run(&["run", "migration", "--seed", "7"]).assert(
        1,
        &[
            "--> scenarios/migration.yaml:",
            "| - expect_token:",
            "403 Permission denied",
            "tasks-shop",
            "replay:   understudy run migration --seed 7 --runtime process",
        ],
    );
    sandbox.assert_nothing_is_left();
}

#[test]
fn the_migration_passes_on_each_nomad_line_and_tells_which_token_was_held() {
    for release in ["1.7.7", "1.9.7", "1.10", "2.0.3", "2.0.4"] {
        let held =
            ["task storefront/nginx holds the client's token", "nginx holds its own token (role nomad-tasks-shop)"];
        Sandbox::new().run(&["run", "migration", "--nomad", release]).assert(0, &held);
    }
}

#[test]
fn json_is_one_document_with_the_agreed_fields() {
    let run = Sandbox::new()
        .run(&["run", "migration", "--format", "json", "--seed", "7", "--repeat", "2"])
        .assert(0, &[])
        .json();
    assert_eq!((&run["runtime"], &run["seed"]), (&json!("process"), &json!(7)));
    assert!(run["consul"].as_str().unwrap().starts_with("1."));
    let [first, second] = &run["scenarios"].as_array().unwrap()[..] else { panic!("{run}") };
    assert_eq!(
        (&first["name"], &first["outcome"], &second["seed"]),
        (&json!("migration"), &json!("passed"), &json!(8))
    );
    assert!(first["expectations"].as_u64().unwrap() >= 10 && first["seconds"].is_f64());
}

#[test]
fn a_seed_repeats_its_ids() {
    let ids = |seed| {
        let run = Sandbox::new().run(&["run", "manual-rotation", "--format", "json", "--seed", seed]).json();
        let events = run["scenarios"][0]["events"].as_array().unwrap().iter();
        events.filter(|event| event["event"] == "allocation").map(|event| event["id"].clone()).collect::<Vec<_>>()
    };
    assert_eq!(ids("5"), ids("5"));
    assert_ne!(ids("5"), ids("6"));
}

#[test]
fn bad_input_exits_2_before_consul_is_looked_for() {
    let sandbox = Sandbox::new();
    sandbox.write("typo.yaml", "steps:\n  - delpoy: {}\n");
    sandbox.write("future.yaml", "steps:\n  - upgrade: { to: 3.1 }\n  - expect_keys: { active: K1 }\n");
    for (args, texts) in [
        (&["migraton"][..], &["unknown scenario `migraton`", "did you mean `migration`?"][..]),
        (&["migration", "typo.yaml"], &["typo.yaml:2", "did you mean `deploy`?"]),
        (&["future.yaml"], &["future.yaml:2", "not a Nomad release"]),
        (&["absent.yaml"], &["absent.yaml", "cannot read"]),
        (&["--tag", "feild"], &["did you mean `field`?"]),
        (&["migration", "--nomad", "1.2"], &["not a Nomad release"]),
    ] {
        sandbox.run(&[&["run", "--consul", "/absent"], args].concat()).assert(2, texts);
    }
    sandbox.run(&["lint", "typo.yaml", "migration"]).assert(2, &["typo.yaml:2", "2 files checked, 1 with a mistake"]);
}

#[test]
fn a_skip_is_no_pass() {
    let sandbox = Sandbox::new();
    let skipped = ["run", "fallback-removed-early", "--nomad", "1.9.7"];
    sandbox.run(&skipped).assert(2, &["it requires Nomad >=2.0.4, not 1.9.7", "nothing ran"]);
    sandbox.run(&[&skipped[..], &["migration"]].concat()).assert(0, &["1 passed, 0 failed, 1 skipped"]);
    let idle = "steps:\n  - { expect_login_tokens: { count: 0 }, requires: { consul: '<1.8' } }";
    sandbox.play(idle, &[]).assert(2, &["none of its expectations applies"]);
}

#[test]
fn no_secret_reaches_a_report() {
    let story = "include: [setup/workload-identity.yaml]
steps:
  - mint: { name: web, service: web }
  - request: { method: PUT, path: /v1/kv/both, body: $(jwt.web) and $(token.management.secret) }
  - request: { path: '/v1/kv/both?raw&x=$(token.management.secret)', expect: { says: never } }";
    let own = "steps: [request: { path: /v1/acl/token/self, expect: { says: never } }]";
    for flags in [&["--verbose"][..], &["--format", "json"]] {
        let ended = Sandbox::new().play(story, flags);
        assert!(!ended.assert(1, &["<JWT> and <secret>", "x=<secret>"]).stdout.contains("eyJ"));
    }
    Sandbox::new().play(&story.replace("?raw&", "?"), &[]).assert(1, &[r#""Value": "<secret>""#]);
    Sandbox::new().play(own, &[]).assert(1, &[r#""SecretID": "<secret>""#]);
}

#[test]
fn a_captured_value_is_used_later_but_cannot_pass_the_allow_list() {
    let story = "steps:
  - request: { method: PUT, path: /v1/acl/token, body: {}, capture: { made: /SecretID, id: /AccessorID } }
  - { request: { path: /v1/acl/token/self, expect: { json: { /AccessorID: $(id) } } }, as: made }
  - request: { method: PUT, path: /v1/kv/url, body: 'http://nomad.example/keys' }
  - request: { path: '/v1/kv/url?raw', capture: { url: '' } }
  - save_auth_method: { Name: m, Config: { JWKSURL: $(url) } }";
    Sandbox::new().play(story, &[]).assert(1, &["story.yaml:6", "not a loopback address"]);
}

#[test]
fn a_users_own_consul_and_proxy_are_never_used() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let (sandbox, url) = (Sandbox::new(), format!("http://{}", listener.local_addr().unwrap()));
    sandbox.run(&["doctor"]).assert(0, &["took a login"]);
    let mut command = sandbox.command(&["run", "migration", "mtls", "passing-tokens"]);
    for name in
        ["CONSUL_HTTP_ADDR", "NOMAD_ADDR", "HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "https_proxy", "ALL_PROXY"]
    {
        command.env(name, &url);
    }
    Ended::of(command.env("CONSUL_HTTP_TOKEN", "the-users-own").env("NO_PROXY", "")).assert(0, &["3 passed"]);
    listener.set_nonblocking(true).unwrap();
    assert_eq!(listener.accept().unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
}

#[test]
fn the_starter_passes_and_is_never_overwritten() {
    let sandbox = Sandbox::new();
    sandbox.run(&["new", "my-bug"]).assert(0, &["scenarios/my-bug.yaml"]);
    sandbox.run(&["run", "my-bug"]).assert(0, &["1 passed"]);
    sandbox.run(&["list"]).assert(0, &["my-bug", "migration"]);
    sandbox.run(&["new", "my-bug"]).assert(2, &["exists already"]);
}

#[test]
fn a_pause_keeps_consul_up_until_it_is_ended() {
    let sandbox = Sandbox::new();
    sandbox.write("story.yaml", "keys: { left: here }\nsteps: [expect_keys: { active: K2 }]");
    let mut run = Running::of(sandbox.command(&["run", "story.yaml", "--pause-on-failure"]).stdin(Stdio::piped()));
    let mut value = |name| run.error_line_with(name).split_once('=').unwrap().1.trim_matches('\'').to_owned();
    let (address, token) = (value("CONSUL_HTTP_ADDR"), std::fs::read_to_string(value("TOKEN_FILE")).unwrap());
    let answer = http().get(format!("{address}/v1/kv/left?raw")).header("X-Consul-Token", &token).send().unwrap();
    assert_eq!(answer.text().unwrap(), "here");
    writeln!(run.0.stdin.as_mut().unwrap()).unwrap();
    assert!(!run.end().assert(1, &["1 failed"]).stderr.contains(&token));
    sandbox.assert_nothing_is_left();
}

#[test]
fn each_slow_twin_differs_only_in_waiting() {
    let read = |path: &std::path::Path| std::fs::read_to_string(path).unwrap();
    let files: Vec<_> =
        std::fs::read_dir(repository().join("scenarios/time")).unwrap().map(|it| it.unwrap().path()).collect();
    let quick: Vec<_> = files.iter().filter(|path| !path.to_str().unwrap().ends_with("-slow.yaml")).collect();
    assert_eq!(2 * quick.len(), files.len());
    for path in quick {
        let waiting = read(path).replace("advance: { by:", "wait: { for:").replace("[time]", "[time, slow]");
        assert_eq!(read(path.to_str().unwrap().replace(".yaml", "-slow.yaml").as_ref()), waiting);
    }
}

#[test]
fn a_hanging_jwks_fails_an_allocation_instead_of_hanging_the_run() {
    let story = "include: [setup/workload-identity.yaml]
steps:
  - fault: { kind: hang }
  - deploy: { job: web, spec: { services: [web] } }
  - expect_login: { service: web, refused: timeout }
  - start_jwks_sync: {}
  - advance: { by: 1h }
  - expect_requests: { route: jwks.json, count: 1 }";
    Sandbox::new().play(story, &[]).assert(0, &["jwks-sync keeps its keys", "no answer within 5s"]);
}

#[test]
fn what_raw_requests_and_commands_make_is_aged_and_audited_too() {
    let story = "steps:
  - request: { method: PUT, path: /v1/acl/token, body: { ExpirationTTL: 1h }, capture: { brief: /SecretID } }
  - consul: { args: [acl, token, create, -service-identity=web, -expires-ttl=1h] }
  - create_token: { name: brief, service_identities: [db] }
  - { register_service: { name: db }, as: brief }
  - advance: { by: 2h }
  - request: { path: /v1/acl/tokens, expect: { length: { '': 2 } } }
  - request: { method: PUT, path: /v1/agent/service/deregister/db }
  - { expect_leaks: { services: [db] }, requires: { consul: '<1.15' } }";
    Sandbox::new().play(story, &[]).assert(0, &[]);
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
