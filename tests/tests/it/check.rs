use std::{collections::BTreeSet, fs, io::ErrorKind, net::TcpListener, path::PathBuf};

use serde_json::{Value, json};
use understudy_check::Id;

use crate::program::{Ended, Sandbox, repository};

fn sets() -> PathBuf {
    repository().join("crates/import/tests/sets")
}

fn check_set(sandbox: &Sandbox, set: &str, flags: &[&str]) -> Ended {
    Ended::of(sandbox.command(&[&["check", set], flags].concat()).current_dir(sets()))
}

fn words(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().unwrap().iter().map(|word| word.as_str().unwrap())
}

/// Each error and warning as `id file:line`.
fn faults(report: &Value) -> Vec<String> {
    let findings = report["findings"].as_array().unwrap().iter().filter(|it| it["severity"] != "note");
    let file = |finding: &Value| finding["file"].as_str().unwrap().rsplit('/').next().unwrap().to_owned();
    findings.map(|it| format!("{} {}:{}", it["id"].as_str().unwrap(), file(it), it["line"])).collect()
}

/// Each as `job/name login grants`.
fn workloads(list: &Value) -> Vec<String> {
    let line = |it: &Value| {
        let [job, name, login] = ["job", "name", "login"].map(|key| it[key].as_str().unwrap());
        let grants = ["service_identities", "roles", "policies"].into_iter().flat_map(|key| words(&it[key]));
        grants.fold(format!("{job}/{name} {login}"), |line, grant| format!("{line} {grant}"))
    };
    list.as_array().unwrap().iter().map(line).collect()
}

/// Also plays the saved rehearsal, which must see the same again.
#[track_caller]
fn expect_set(set: &str, flags: &[&str], code: i32, expected_faults: &[&str], expected_workloads: &[&str]) -> Value {
    let sandbox = Sandbox::new();
    let saved = sandbox.home.path().join("saved.yaml");
    let flags = [flags, &["--format", "json", "--save", saved.to_str().unwrap()]].concat();
    let report = check_set(&sandbox, set, &flags).assert(code, &[]).json();
    assert_eq!(faults(&report), expected_faults, "{report:#}");
    assert_eq!(workloads(&report["workloads"]), expected_workloads);
    assert_eq!(report["unread"], json!([]));
    sandbox.run(&["run", "saved.yaml"]).assert(0, &[]);
    sandbox.assert_nothing_is_left();
    report
}

/// The bakery, which is correct, with one text replaced in one file.
fn edited(file: &str, old: &str, new: &str) -> Sandbox {
    let (sandbox, set) = (Sandbox::new(), sets().join("01-bakery-shell"));
    for folder in ["consul", "jobs", "nomad"] {
        for entry in fs::read_dir(set.join(folder)).unwrap().flatten() {
            let (name, text) = (entry.file_name().into_string().unwrap(), fs::read_to_string(entry.path()).unwrap());
            assert!(name != file || text.contains(old));
            sandbox.write(&format!("set/{name}"), if name == file { text.replace(old, new) } else { text });
        }
    }
    sandbox
}

#[track_caller]
fn expect_edit(file: &str, old: &str, new: &str, code: i32, expected_faults: &[&str]) -> Value {
    let report = edited(file, old, new).run(&["check", "set", "--format", "json"]).assert(code, &[]).json();
    assert_eq!(faults(&report), expected_faults, "{report:#}");
    report
}

#[test]
fn correct_sets_get_no_error_or_warning() {
    let bakery = [
        "orders/orders-api ok orders-api",
        "orders/serve ok tasks-default",
        "pantry/pantry ok pantry",
        "pantry/db none",
    ];
    expect_set("01-bakery-shell", &[], 0, &[], &bakery);
    let brewery = [
        "mash/mash-tun ok mash-tun",
        "mash/mash-kettle ok mash-kettle",
        "mash/mash-vat ok mash-vat",
        "mash/stir ok team-brewing",
    ];
    expect_set("06-brewery-modules", &[], 0, &[], &brewery);
    let library =
        ["stacks/desk none", "stacks/greet none", "stacks/stacks-sort ok stacks-sort", "stacks/sort ok stacks"];
    expect_set("07-library-make", &[], 0, &[], &library);
    expect_set("10-vineyard-ansible", &[], 0, &[], &["press/press ok press", "press/crush ok tasks-default"]);
}

#[test]
fn a_missing_role_and_a_token_lifetime() {
    let seen =
        ["board/departure-board ok departure-board", "board/web none", "kiosk/kiosk ok kiosk", "kiosk/sell refused"];
    let report = expect_set(
        "02-ferry-terraform",
        &[],
        1,
        &["login-refused kiosk.nomad.hcl:20", "max-token-ttl identity.tf:9"],
        &seen,
    );
    assert_eq!(report["findings"][0]["consul"], "403 Permission denied");
    assert!(report["findings"][0]["message"].as_str().unwrap().contains("ticketing-crew"));
}

#[test]
fn faults_after_a_good_login() {
    let seen = [
        "catalogue/ArtIndex ok artindex",
        "catalogue/art-stats ok art-stats",
        "catalogue/index none",
        "lobby/render ok gallery-reader",
    ];
    expect_set(
        "03-museum-api-bodies",
        &[],
        1,
        &["registration-denied catalogue.nomad.hcl:8", "read-empty lobby.nomad.hcl:19"],
        &seen,
    );
}

#[test]
fn the_stock_set_up_before_and_after_nomad_1_10() {
    let mut seen = [
        "frost/alarm refused",
        "harvest/count ok nomad-default-tasks",
        "irrigation/valves ok valves",
        "irrigation/control none",
    ];
    let [login, read, ttl] = [
        "login-refused frost.nomad.hcl:5",
        "read-denied irrigation.nomad.hcl:21",
        "identity-without-ttl 50-identity.hcl:2",
    ];
    expect_set("04-orchard-upgrade", &[], 1, &[login, read, ttl], &seen);
    seen[3] = "irrigation/control ok nomad-default-tasks";
    expect_set("04-orchard-upgrade", &["--nomad", "1.9"], 1, &[login, ttl], &seen);
}

#[test]
fn an_upgrade_breaks_a_template_only_at_resubmission() {
    let seen = ["lights/lights ok lights", "lights/dim ok nomad-tasks-stage"];
    let report = expect_set("09-theatre-module", &["--upgrade-to", "1.11"], 1, &["read-denied lights.nomad:13"], &seen);
    assert!(report["findings"][0]["message"].as_str().unwrap().starts_with("after resubmission on 1.11"));
    assert_eq!(workloads(&report["upgrade"][0]["workloads"]), seen);
    assert_eq!(workloads(&report["upgrade"][1]["workloads"])[1], "lights/dim none");
    check_set(&Sandbox::new(), "09-theatre-module", &["--upgrade-to", "1.8"]).assert(2, &["--nomad"]);
}

#[test]
fn faults_that_hide_one_another_are_all_reported() {
    let found = ["login-refused rota.nomad.hcl:7", "jwks-untrusted-ca main.yml:2", "jwks-mtls server.hcl.j2:16"];
    let report = expect_set("05-clinic-ansible-mtls", &[], 1, &found, &["rota/rota refused", "rota/web none"]);
    let bases: Vec<_> = (0..3).map(|index| &report["findings"][index]["basis"]).collect();
    assert_eq!(bases, ["observed", "inferred", "inferred"]);
}

#[test]
fn a_refused_login_does_not_hide_its_neighbours_fault() {
    let sandbox = edited("apply.sh", "-name tasks-default", "-name other");
    let job = sandbox.home.path().join("set/orders.nomad.hcl");
    fs::write(&job, fs::read_to_string(&job).unwrap().replace("orders-api", "Orders")).unwrap();
    let report = sandbox.run(&["check", "set", "--format", "json"]).json();
    assert_eq!(faults(&report), ["registration-denied orders.nomad.hcl:7", "login-refused orders.nomad.hcl:12"]);
}

#[test]
fn a_refused_method_does_not_hide_a_wrong_audience() {
    let found = [
        "object-refused apply.sh:11",
        "object-refused apply.sh:13",
        "object-refused apply.sh:17",
        "login-refused orders.nomad.hcl:7",
        "login-refused orders.nomad.hcl:7",
    ];
    let sandbox = edited("method.json", "\"consul.io\"", "\"other\", \"Audience\": 1");
    let report = sandbox
        .run(&["check", "set", "--format", "json"])
        .assert(1, &["invalid keys: Audience", "once Consul accepts every object"])
        .json();
    assert_eq!(faults(&report)[..5], found);
}

#[test]
fn what_this_consul_lacks_is_predicted() {
    let seen = ["dome/plot ok sky-read", "dome/dome ok dome", "dome/track ok observers"];
    let report = expect_set("08-observatory-plan", &[], 0, &[], &seen);
    let is_old = report["consul"].as_str().unwrap().starts_with("1.8.");
    assert_eq!(
        (&report["workloads"][0]["predicted"], &report["workloads"][1]["predicted"]),
        (&is_old.into(), &false.into())
    );
}

#[test]
fn many_faults_at_once_and_no_token_shown() {
    let sandbox = Sandbox::new();
    let saved = sandbox.home.path().join("saved.yaml");
    let ended = check_set(&sandbox, "11-circus-faults", &["--format", "json", "--save", saved.to_str().unwrap()]);
    let expected = [
        "registration-denied north.nomad:5",
        "read-denied show.nomad:15",
        "read-empty show.nomad:15",
        "registration-denied south.nomad:5",
        "object-refused setup.sh:3",
        "agent-token-denied setup.sh:5",
        "object-refused setup.sh:9",
        "object-refused setup.sh:14",
        "wrong-agent-kind client.hcl:8",
        "wrong-agent-kind server.hcl:7",
        "static-keys setup.sh:11",
        "absent-claim-grant setup.sh:12",
        "on-agent-token show.nomad:23",
    ];
    let found: BTreeSet<_> = faults(&ended.assert(1, &[]).json()).into_iter().collect();
    assert_eq!(found, expected.map(str::to_owned).into());
    assert!(!format!("{ended:?}{}", fs::read_to_string(saved).unwrap()).contains("3e1d5b7a"));
    sandbox.run(&["run", "saved.yaml"]).assert(0, &[]);
}

#[test]
fn single_faults_in_a_correct_set() {
    let stuck = ["agent-token-denied apply.sh:7", "agent-token-denied apply.sh:7", "deregistration-denied apply.sh:7"];
    expect_edit(
        "nomad-client.hcl",
        "service_prefix \"\" {\n  policy = \"write\"",
        "service_prefix \"\" {\n  policy = \"read\"",
        1,
        &stuck,
    );
    expect_edit("pantry.nomad", "name = \"pantry\"", "name = \"pan_try\"", 1, &["job-refused pantry.nomad:1"]);
    expect_edit(
        "apply.sh",
        "'tasks-${value.nomad_namespace}'",
        "'a${1/0}'",
        1,
        &["rule-hazard apply.sh:17", "login-refused orders.nomad.hcl:12"],
    );
    expect_edit("method.json", "JWKSUrl", "OIDCDiscoveryURL", 1, &["discovery-mismatch apply.sh:11"]);
    expect_edit("server.hcl", "server {", "tls {\n  http = true\n}\nserver {", 1, &["jwks-wrong-scheme apply.sh:11"]);
    expect_edit(
        "pantry.nomad",
        "name = \"pantry\"",
        "name = \"orders-api-sidecar-proxy\"",
        0,
        &["name-collision pantry.nomad:14"],
    );
    // A grant on some nodes only is enough to see the instances there.
    expect_edit("recipes-read.hcl", "node_prefix \"\"", "node_prefix \"oven-\"", 0, &[]);
}

#[test]
fn one_service_name_in_two_namespaces_collides() {
    let usual = "service -bind-name '${value.nomad_service}'";
    let templated = "templated-policy -bind-name builtin/service -bind-vars 'name=${value.nomad_service}'";
    for binding in [usual, "service -bind-name '${ value.nomad_service }'", templated] {
        let sandbox = edited("apply.sh", usual, binding);
        let job = fs::read_to_string(sandbox.home.path().join("set/pantry.nomad")).unwrap();
        sandbox.write("set/test.nomad", job.replacen('{', "{\n  namespace = \"test\"", 1));
        let report = sandbox.run(&["check", "set", "--format", "json"]).json();
        assert_eq!(faults(&report), ["name-collision test.nomad:15"], "{binding}");
    }
}

#[test]
fn an_unread_rule_makes_the_check_incomplete_not_wrong() {
    let old = "'tasks-${value.nomad_namespace}'";
    let report = expect_edit("apply.sh", old, "\"$ROLE\"", 2, &["login-refused orders.nomad.hcl:12"]);
    assert!(
        report["unread"][0]
            .as_str()
            .unwrap()
            .starts_with("set/apply.sh:17: this binding rule depends on the variable ROLE")
    );
    let sandbox = edited("apply.sh", old, "\"$ROLE\"");
    sandbox.run(&["check", "set"]).assert(2, &["the check is incomplete"]);
    sandbox.run(&["check", "set", "--var", "ROLE=tasks-default"]).assert(0, &["0 errors, 0 warnings"]);
    sandbox.run(&["check", "set/orders.nomad.hcl"]).assert(2, &["no file defines an auth method"]);
    sandbox.run(&["check", "none"]).assert(2, &["none"]);
    Sandbox::new().run(&["check", "."]).assert(2, &["no ACL object"]);
}

#[test]
fn a_set_without_agent_files_gets_the_usual_settings() {
    let sandbox = edited("", "", "");
    fs::remove_file(sandbox.home.path().join("set/server.hcl")).unwrap();
    let gateway = "job \"edge\" {\n group \"g\" {\n service {\n name = \"edge\"\n connect {}\n }\n }\n}";
    sandbox.write("set/edge.nomad", gateway);
    let texts = ["no file configures a Nomad server", "service edge ", "5 workloads: 0 errors, 0 warnings"];
    sandbox.run(&["check", "set"]).assert(0, &texts);
}

#[test]
fn a_wrong_path_to_save_to_is_found_first_and_a_full_disk_is_no_bad_input() {
    let save = |file| check_set(&Sandbox::new(), "01-bakery-shell", &["--save", file]);
    assert_eq!(save("absent/saved.yaml").assert(2, &["cannot write absent/saved.yaml"]).stdout, "");
    save("/dev/full").assert(3, &["cannot write /dev/full"]);
}

#[test]
fn a_file_that_its_own_program_would_misread_gets_a_warning_and_the_same_result() {
    let clean = expect_edit("", "", "", 0, &[]);
    for (file, old, new) in [
        ("method.json", "{\n  \"JWKS", "\u{feff}{\n  \"JWKS"),
        ("apply.sh", "\n", "\r\n"),
        ("apply.sh", "#!", "\u{feff}#!"),
    ] {
        let report = expect_edit(file, old, new, 0, &[&format!("file-encoding {file}:1")]);
        assert_eq!(report["workloads"], clean["workloads"]);
    }
    expect_edit("method.json", "\n", "\r\n", 0, &[]);
}

#[test]
fn a_misspelt_variable_and_a_path_without_jobs_get_a_warning() {
    let sandbox = edited("apply.sh", "'tasks-${value.nomad_namespace}'", "\"$ROLE\"");
    let ended = sandbox.run(&["check", "set", "--var", "ROLE=tasks-default", "--var", "ROL=x"]);
    ended.assert(0, &["warning[unused-variable]: no file names the variable `ROL`", "0 errors, 1 warning"]);
    check_set(&sandbox, "01-bakery-shell/consul", &[]).assert(0, &["warning[no-job]"]);
}

#[test]
fn the_users_jwks_url_is_never_fetched() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    expect_edit("method.json", "nomad.bakery.example:4646", &listener.local_addr().unwrap().to_string(), 0, &[]);
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn a_running_consul_gives_the_same_as_its_files() {
    // A scenario that fails on purpose keeps the museum's objects in a Consul for as long as the test needs them.
    let sandbox = Sandbox::new();
    let saved = sandbox.home.path().join("saved.yaml");
    let from_files =
        check_set(&sandbox, "03-museum-api-bodies", &["--format", "json", "--save", saved.to_str().unwrap()]).json();
    sandbox.write(
        "held.yaml",
        "about: Held.\ninclude: [saved.yaml]\nsteps:\n  - expect_login_tokens: { count: 99 }\n    timeout: 0s",
    );
    let mut command = sandbox.command(&["run", "held.yaml", "--pause-on-failure"]);
    let mut held = crate::program::Running::of(command.stdin(std::process::Stdio::piped()));
    let mut exported = |name: &str| held.error_line_with(name).split_once('=').unwrap().1.trim_matches('\'').to_owned();
    let (address, token_file) = (exported("CONSUL_HTTP_ADDR"), exported("CONSUL_HTTP_TOKEN_FILE"));

    let set = sets().join("03-museum-api-bodies");
    for file in ["jobs/catalogue.nomad.hcl", "jobs/lobby.nomad.hcl", "nomad/server.hcl"] {
        sandbox.write(&format!("set/{file}"), fs::read(set.join(file)).unwrap());
    }
    // A token that can only read is enough.
    let management = fs::read_to_string(token_file).unwrap();
    let create = |kind: &str, body: Value| -> Value {
        let request =
            reqwest::blocking::Client::builder().no_proxy().build().unwrap().put(format!("{address}/v1/acl/{kind}"));
        request.header("X-Consul-Token", &management).json(&body).send().unwrap().json().unwrap()
    };
    create("policy", json!({ "Name": "reader", "Rules": "acl = \"read\"" }));
    let reader = create("token", json!({ "Policies": [{ "Name": "reader" }] }));
    let flags = ["check", "set", "--from-consul", &address, "--format", "json"];
    sandbox.run(&flags).assert(2, &["403", "acl = \"read\""]);
    let mut command = sandbox.command(&flags);
    let from_consul =
        Ended::of(command.env("CONSUL_HTTP_TOKEN", reader["SecretID"].as_str().unwrap())).assert(1, &[]).json();
    assert_eq!(faults(&from_consul), faults(&from_files));
    assert_eq!(workloads(&from_consul["workloads"]), workloads(&from_files["workloads"]));
    held.signal(rustix::process::Signal::TERM);
    held.end();
}

#[test]
fn the_manual_lists_every_finding_and_shows_a_real_report() {
    let manual = fs::read_to_string(repository().join("docs/check.md")).unwrap();
    for id in Id::ALL {
        assert!(manual.contains(&format!("| `{id}` | {} |", id.severity())), "{id}");
    }
    let printed = check_set(&Sandbox::new(), "02-ferry-terraform", &[]).stdout;
    let (report, _releases) = printed.split_once("Judged by").unwrap();
    assert!(manual.contains(report), "{printed}");
}

#[test]
fn the_manuals_first_folder_ends_as_it_says() {
    let manual = fs::read_to_string(repository().join("docs/check.md")).unwrap();
    for (service, code, text) in [("web", 0, "0 errors, 0 warnings"), ("Web", 1, "error[registration-denied]")] {
        let sandbox = Sandbox::new();
        for block in manual.split("# file: ").skip(1) {
            let (name, body) = block.split_once("```").unwrap().0.split_once('\n').unwrap();
            sandbox.write(name, body.replace("name = \"web\"", &format!("name = \"{service}\"")));
        }
        sandbox.run(&["check", "infra/"]).assert(code, &[text]);
    }
}
