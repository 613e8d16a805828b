//! `--html`, `--junit` and `--shard`. How the page behaves in a browser is tested in `tools`.

use std::fs;

use regex::Regex;

use crate::program::Sandbox;

const LOCK_OUT: &str = include_str!("../lock-out.yaml");
/// It needs no Consul.
const QUICK: &str = "about: The first key signs.\nsteps:\n  - expect_keys: { active: K1 }\n";
const REPORTS: [&str; 4] = ["--html", "report.html", "--junit", "report.xml"];

fn reports(sandbox: &Sandbox) -> [String; 2] {
    ["report.html", "report.xml"].map(|name| fs::read_to_string(sandbox.home.path().join(name)).unwrap())
}

#[track_caller]
fn assert_holds(report: &str, texts: &[&str]) {
    texts.iter().for_each(|text| assert!(report.contains(text), "{text:?} is not in:\n{report}"));
}

#[test]
fn both_reports_explain_a_failure() {
    let sandbox = Sandbox::new();
    sandbox.play(LOCK_OUT, &REPORTS).assert(1, &[]);
    let [html, xml] = reports(&sandbox);
    for report in [&html, &xml] {
        assert_holds(
            report,
            &["story.yaml:12", "Consul has cached only K1, K2, K3", "understudy run story.yaml --seed"],
        );
    }
    assert_holds(&html, &["Step 6 failed", "Consul to Nomad: </span>GET /.well-known/jwks.json", "✕ refused"]);
    assert_holds(&html, &[">prepublished<", ">signing<", ">retired<", "K3 in Consul's cache", ">its own token"]);
    assert!(!html.contains("K4 in Consul's cache"));
}

#[test]
fn junit_tells_the_four_outcomes_and_repetitions_apart() {
    let sandbox = Sandbox::new();
    sandbox.write("all/passes.yaml", QUICK);
    sandbox.write("all/fails.yaml", QUICK.replace("K1", "K2"));
    sandbox.write("all/skips.yaml", format!("requires: {{ nomad: '<1.8' }}\n{QUICK}"));
    sandbox.write("all/breaks.yaml", LOCK_OUT);
    let flags = ["run", "all", "--nomad", "1.9", "--consul", "/absent/consul", "--repeat", "2", "--seed", "5"];
    sandbox.run(&[&flags[..], &REPORTS].concat()).assert(3, &[]);
    let [html, xml] = reports(&sandbox);
    assert_holds(&xml, &[r#"tests="8" skipped="2" failures="2" errors="2""#, "fails (seed 6)", "/absent/consul"]);
    assert_holds(&html, &["2 error", "2 failed", "2 passed", "2 skipped", "it requires Nomad"]);
}

#[test]
fn a_long_scenario_is_cut_in_the_middle_and_keeps_its_failure() {
    let sandbox = Sandbox::new();
    let steps = "  - repeat: { times: 500, steps: [{ advance: { by: 200h } }] }\n  - expect_keys: { active: K1 }";
    sandbox.play(&format!("about: Eleven years pass.\nsteps:\n{steps}"), &REPORTS).assert(1, &[]);
    let [html, _] = reports(&sandbox);
    assert_holds(&html, &["303 steps left out", "rows of earlier keys are left out", "<b>Step 502 failed"]);
}

#[test]
fn markup_in_names_stays_text() {
    let sandbox = Sandbox::new();
    let story = LOCK_OUT.replace("invoices", "'<script>'").replace("about: ", "about: </p><script>]]> ");
    sandbox.write("\"><script>.yaml", story);
    sandbox.run(&[&["run", "\"><script>.yaml"][..], &REPORTS].concat()).assert(1, &[]);
    for report in reports(&sandbox) {
        assert!(report.contains("service &lt;script&gt;/api") && !report.contains("<script"), "{report}");
    }
}

#[test]
fn no_report_holds_a_secret() {
    let story = "about: Secrets pass through requests, and come back in an answer that fails the step.
include: [setup/workload-identity.yaml]
jobs: { shop: { services: [till] } }
steps:
  - deploy: {}
  - mint: { name: mine, service: till }
  - login: { jwt: mine, name: own }
  - request: { path: '/v1/kv/$(token.own.secret)/$(jwt.mine)', method: PUT, body: x }
  - request: { path: /v1/acl/token/self, expect: { status: 404 } }
    as: own
";
    let sandbox = Sandbox::new();
    sandbox.play(story, &REPORTS).assert(1, &["story.yaml:9"]);
    // Ids of tokens and of allocations are UUIDs too, so those are told by what stands before them.
    let uuid = Regex::new(r"(AccessorID\W+(quot\W+)*|_nomad-task-)?[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}").unwrap();
    for report in reports(&sandbox) {
        assert_holds(&report, &["&lt;secret&gt;"]);
        assert_eq!(uuid.captures_iter(&report).find(|it| it.get(1).is_none()).map(|it| it[0].to_owned()), None);
        assert!(!report.contains("eyJ") && !report.contains("PRIVATE KEY"), "{report}");
    }
}

#[test]
fn a_report_that_cannot_be_written_is_refused_before_anything_starts() {
    let sandbox = Sandbox::new();
    for flag in ["--html", "--junit"] {
        for path in ["absent/report", "/tmp"] {
            let ended = sandbox.play(LOCK_OUT, &[flag, path]);
            assert_eq!(ended.assert(2, &[&format!("cannot write the report {path}")]).stdout, "");
        }
        sandbox.play(QUICK, &[flag, "/dev/full"]).assert(3, &["1 passed", "cannot write the report /dev/full"]);
    }
    sandbox.play(QUICK, &["--html", "one", "--junit", "./one"]).assert(2, &["both name one"]);
    sandbox.play(QUICK, &["--html", "mine.yaml"]).assert(2, &["would replace the scenario mine.yaml"]);
}

#[test]
fn shards_cover_each_scenario_exactly_once() {
    let sandbox = Sandbox::new();
    let names: Vec<_> = ('a'..='g').map(String::from).collect();
    names.iter().for_each(|name| drop(sandbox.write(&format!("all/{name}.yaml"), QUICK)));
    let share = |index: usize, count: usize| {
        let ended = sandbox.run(&["run", "all", "--format", "json", "--shard", &format!("{index}/{count}")]);
        let played = ended.assert(0, &[]).json()["scenarios"].as_array().unwrap().clone();
        played.iter().map(|it| it["name"].as_str().unwrap().to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(share(2, 3), ["b", "e"]);
    for count in [1, 2, 3, 7] {
        let mut all: Vec<_> = (1..=count).flat_map(|index| share(index, count)).collect();
        all.sort();
        assert_eq!(all, names);
    }
    for (shard, words) in [("0/2", "from 1/4"), ("3/2", "from 1/4"), ("two", "from 1/4"), ("8/8", "no scenario")] {
        sandbox.run(&["run", "all", "--shard", shard]).assert(2, &[words]);
    }
}
