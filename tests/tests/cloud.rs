//! `exec`, `serve azure hcp`, and cloud scenarios. Only a program inside a namespace ever calls the IMDS address.

#[allow(dead_code, reason = "the other tests use the rest")]
#[path = "it/program.rs"]
mod program;

use std::process::Command;

use libtest_mimic::{Arguments, Trial};
use rustix::process::Signal;
use serde_json::Value;

use crate::program::{Ended, PROGRAM, Sandbox, repository};

const TOKEN: &str = "/metadata/identity/oauth2/token?api-version=2018-02-01&resource=";
const INCLUDE: &str = "about: A test.\ninclude: [setup/azure-to-hcp.yaml]\nsteps:\n";

/// Ends a script unless it has a network of its own, so that a broken namespace cannot reach a real IMDS.
fn isolated() -> String {
    format!(
        "[ \"$(readlink /proc/self/ns/net)\" != {:?} ] || exit 99",
        std::fs::read_link("/proc/self/ns/net").unwrap()
    )
}

fn a_program_finds_imds_at_its_real_address_and_nothing_of_the_user() {
    let sandbox = Sandbox::new();
    let script = format!(
        r#"{}
        curl -sf -o /dev/null -H Metadata:true "http://169.254.169.254{TOKEN}$UNDERSTUDY_AZURE_RESOURCE" || exit
        grep -q http://169.254.169.254/ "$HCP_CRED_FILE" && [ -z "$(ls -A "$HOME")" ] || exit
        curl -s "$HCP_AUTH_URL/iam/2019-12-10/caller-identity"
        echo "[$MINE$HCP_CLIENT_ID$https_proxy]"; exit 7"#,
        isolated()
    );
    sandbox.write("marker", "");
    let mut command = sandbox.command(&["exec", "--verbose", "--", "sh", "-c", &script]);
    command.env("HOME", sandbox.home.path()).envs([("MINE", "kept"), ("HCP_CLIENT_ID", "x"), ("https_proxy", "x")]);
    let ended = Ended::of(&mut command);
    ended.assert(7, &[r#""code":16"#, "[kept]", "new token of identity demo"]);
    assert!(!ended.stderr.contains("eyJ"));
    sandbox.assert_nothing_is_left();
}

fn without_a_namespace_it_exits_3_and_names_the_flag() {
    // A user with no mapping may not make namespaces of its own.
    let unmapped =
        |flags: &[&str]| Ended::of(Command::new("unshare").args(["--user", PROGRAM, "exec"]).args(flags).arg("true"));
    unmapped(&[]).assert(3, &["cannot make a network namespace", "--host-network"]);
    unmapped(&["--host-network"]).assert(0, &[]);
    Sandbox::new().run(&["exec", "--", "no-such-program"]).assert(2, &["cannot run `no-such-program`"]);
}

fn on_the_host_network_the_proxy_reaches_the_fakes_and_nothing_else() {
    let other = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let script = format!(
        r#"[ "$http_proxy" = "$HTTP_PROXY" ] && [ "$https_proxy" = "$HTTPS_PROXY" ] && [ -z "$no_proxy$NO_PROXY" ] || exit 99
        status() {{ curl -s -m 20 -o /dev/null -w '%{{http_connect}}/%{{http_code}} ' "$@"; }}
        status -x "" -H Metadata:true --request-target "http://169.254.169.254{TOKEN}api://demo" "$http_proxy"
        status "$HCP_AUTH_URL/"; status http://{0}/; status https://{0}/; true"#,
        other.local_addr().unwrap()
    );
    let sandbox = Sandbox::new();
    let mut command = sandbox.command(&["exec", "--host-network", "--", "sh", "-c", &script]);
    Ended::of(command.envs([("no_proxy", "*"), ("NO_PROXY", "*")])).assert(0, &["000/200 200/404 000/403 403/000"]);
    other.set_nonblocking(true).unwrap();
    assert!(other.accept().is_err());
}

fn a_signal_reaches_the_program_whose_exit_code_is_passed_on() {
    let sandbox = Sandbox::new();
    let mut running =
        sandbox.spawn(&["exec", "sh", "-c", "trap 'exit 5' TERM; echo ready; while :; do sleep 0.05; done"]);
    running.line_with("ready");
    running.signal(Signal::TERM);
    running.end().assert(5, &[]);
    sandbox.assert_nothing_is_left();
}

fn a_config_sets_the_fakes_up_and_its_mistakes_have_a_line() {
    let sandbox = Sandbox::new();
    let exec = |config: &str| {
        sandbox.write("vm.yaml", config);
        sandbox.run(&[
            "exec",
            "--config",
            "vm.yaml",
            "--cred-file",
            "own.json",
            "sh",
            "-c",
            "echo $UNDERSTUDY_AZURE_RESOURCE $HCP_CRED_FILE",
        ])
    };
    sandbox.write("own.json", "scheme: workload");
    exec("azure: {}").assert(2, &["own.json: failed to unmarshal"]);
    sandbox.write("own.json", r#"{"scheme":"workload","workload":{"provider_resource_name":"p","env":{"var":"T"}}}"#);
    exec("azure:\n  apps: [{ name: mine }]").assert(0, &["api://mine /", "/own.json"]);
    exec("hcp:\n  principals:\n    - name: x").assert(2, &["vm.yaml:3", "3 to 36 characters"]);
    exec("azure:\n  settings: { tenant_id: contoso }").assert(2, &["vm.yaml:2", "not a GUID"]);
}

fn a_scenario_runs_programs_only_when_allowed_and_never_shows_their_tokens() {
    let sandbox = Sandbox::new();
    let story = format!(
        "{INCLUDE}  - call_hcp: {{}}\n  - ask_imds: {{ resource: api://demo, name: vm }}\n  \
         - exec: {{ command: [sh, -c, 'echo $0; cat .config/hcp/creds-cache.json; exit 4', $(jwt.vm)] }}"
    );
    sandbox.play(&story, &[]).assert(2, &["story.yaml:6", "--allow-exec"]);
    let ended = sandbox.play(&story, &["--allow-exec", "--format", "json"]);
    ended.assert(1, &["exit status: 4", "<JWT>", "access_token_expiry"]);
    assert!(!ended.stdout.contains("eyJ"));
    let endless = format!(
        "{INCLUDE}  - exec: {{ command: [sh, -c, 'sleep 600; echo $0', {:?}] }}\n    timeout: 100ms",
        sandbox.scratch.path()
    );
    sandbox.play(&endless, &["--allow-exec"]).assert(1, &["no end before the deadline"]);
    crate::program::eventually("the program has ended", || sandbox.processes().is_empty());
}

fn a_scenario_cannot_leave_the_workloads_folder() {
    let sandbox = Sandbox::new();
    sandbox
        .play(&format!("{INCLUDE}  - write_file: {{ path: ../x, text: x }}"), &[])
        .assert(2, &["outside the workload's folder"]);
    let outside = sandbox.write("outside.json", "{}");
    let story = format!("{INCLUDE}  - configure_sdk: {{ env: {{ HCP_CRED_FILE: {outside:?} }} }}\n  - call_hcp: {{}}");
    sandbox.play(&story, &[]).assert(1, &["outside the workload's folder"]);
}

fn hcp_azure_needs_no_consul_and_explains_a_wrong_condition() {
    let sandbox = Sandbox::new();
    let report = sandbox.run(&["run", "hcp-azure", "--format", "json", "--consul", "/no/such/consul"]);
    assert!(report.assert(0, &[]).json()["consul"].is_null() && !report.stdout.contains("eyJ"));
    let story = std::fs::read_to_string(repository().join("scenarios/hcp-azure.yaml")).unwrap();
    sandbox.play(&story.replace("web.object_id", "web.client_id"), &[]).assert(1, &["is false: the claim is"]);
}

fn serve_prints_variables_that_stay_on_loopback() {
    let sandbox = Sandbox::new();
    let mut running = sandbox.spawn(&["serve", "azure", "hcp", "--format", "json"]);
    let ready: Value = serde_json::from_str(&running.line_with("control")).unwrap();
    let text = |pointer: &str| ready.pointer(pointer).unwrap().as_str().unwrap().to_owned();
    let file: Value = serde_json::from_slice(&std::fs::read(text("/env/HCP_CRED_FILE")).unwrap()).unwrap();
    let url = file["workload"]["url"]["url"].as_str().unwrap();
    assert_eq!(url, text("/azure") + TOKEN + &text("/env/UNDERSTUDY_AZURE_RESOURCE"));

    let ca = reqwest::Certificate::from_pem(&std::fs::read(text("/env/SSL_CERT_FILE")).unwrap()).unwrap();
    let http = reqwest::blocking::Client::builder().no_proxy().tls_certs_only([ca]).build().unwrap();
    let token: Value = http.get(url).header("Metadata", "true").send().unwrap().json().unwrap();
    let post = |url: String, body: Value| http.post(url).json(&body).send().unwrap().status();
    let provider = file["workload"]["provider_resource_name"].as_str().unwrap();
    let body = serde_json::json!({ "jwt_token": token["access_token"] });
    let exchange = || post(format!("{}/2019-12-10/{provider}/exchange-token", text("/hcp")), body.clone());
    assert_eq!(exchange(), 200);
    assert_eq!(post(text("/control") + "/advance", serde_json::json!({ "by": "25h" })), 200);
    assert_eq!(exchange(), 401);
    assert_eq!(post(text("/control") + "/exec", serde_json::json!({ "command": ["true"] })), 403);
    running.signal(Signal::TERM);
    running.end().assert(0, &[]);
    sandbox.assert_nothing_is_left();

    let alone = sandbox.spawn(&["serve", "azure", "--format", "json"]).line_with("control");
    assert!(alone.contains("UNDERSTUDY_AZURE_RESOURCE") && !alone.to_lowercase().contains("hcp"), "{alone}");
}

fn the_manuals_examples_work() {
    let page = std::fs::read_to_string(repository().join("docs/azure-and-hcp.md")).unwrap();
    let block = |language: &str| page.split_once(&format!("```{language}\n")).unwrap().1.split_once("```").unwrap().0;
    let sandbox = Sandbox::new();
    sandbox.play(block("yaml"), &[]).assert(0, &[]);
    let (command, printed) = block("console").split_once("'\n").unwrap();
    let script = command.strip_prefix("$ understudy exec -- sh -c '").unwrap();
    sandbox.run(&["exec", "--", "sh", "-c", &format!("{}\n{script}", isolated())]).assert(0, &[printed]);
}

/// Where namespaces are forbidden or `curl` is missing, the tests that run programs are reported as ignored.
fn main() -> std::process::ExitCode {
    let trial = Command::new("unshare").args(["--map-root-user", "--net", "curl", "--version"]).output();
    let can_isolate = trial.is_ok_and(|output| output.status.success());
    let isolating = named![
        a_program_finds_imds_at_its_real_address_and_nothing_of_the_user,
        without_a_namespace_it_exits_3_and_names_the_flag,
        on_the_host_network_the_proxy_reaches_the_fakes_and_nothing_else,
        a_signal_reaches_the_program_whose_exit_code_is_passed_on,
        a_config_sets_the_fakes_up_and_its_mistakes_have_a_line,
        a_scenario_runs_programs_only_when_allowed_and_never_shows_their_tokens,
        the_manuals_examples_work
    ];
    let others = named![
        a_scenario_cannot_leave_the_workloads_folder,
        hcp_azure_needs_no_consul_and_explains_a_wrong_condition,
        serve_prints_variables_that_stay_on_loopback
    ];
    let tests = isolating.map(|test| (test, !can_isolate)).into_iter().chain(others.map(|test| (test, false)));
    let trials = tests.map(|((name, test), is_ignored): ((_, fn()), _)| {
        let run = move || {
            test();
            Ok(())
        };
        Trial::test(name, run).with_ignored_flag(is_ignored)
    });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit_code()
}
