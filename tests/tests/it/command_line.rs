//! What every command has in common, and the small commands.

use std::{fs::File, process::Command};

use crate::program::{Ended, PROGRAM, Running, Sandbox};

fn commands(sandbox: &Sandbox, above: &[&str]) -> Vec<String> {
    let help = sandbox.run(&[above, &["-h"]].concat()).stdout;
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    listed.filter_map(|line| line.split_whitespace().next()).filter(|it| *it != "help").map(str::to_owned).collect()
}

/// `--help` at the end keeps the command from running, once its words have been parsed.
pub fn assert_parses(arguments: &str) {
    let words = shlex::split(arguments).unwrap();
    let words = words.iter().map(String::as_str).take_while(|word| !["--", "<", ">", "&&", "|"].contains(word));
    Sandbox::new().run(&words.chain(["--help"]).collect::<Vec<_>>()).assert(0, &["Usage"]);
}

#[test]
fn each_command_has_examples_that_parse() {
    let sandbox = Sandbox::new();
    let fuzzers = commands(&sandbox, &["fuzz"]).into_iter().map(|target| format!("fuzz {target}"));
    let all: Vec<_> = commands(&sandbox, &[]).into_iter().chain(fuzzers).collect();
    assert!(all.len() > 15, "{all:?}");
    for command in all {
        let help = sandbox.run(&command.split(' ').chain(["--help"]).collect::<Vec<_>>()).stdout;
        let own = |line: &str| {
            line.strip_prefix("  ")?.trim_start_matches("understudy ").strip_prefix(&command).map(str::to_owned)
        };
        let examples: Vec<_> = help.split_once("Example").unwrap().1.lines().filter_map(own).collect();
        assert!(!examples.is_empty(), "{command} has no example");
        examples.iter().for_each(|example| assert_parses(&format!("{command}{example}")));
    }
}

#[test]
fn colour_is_used_only_when_wanted() {
    let sandbox = Sandbox::new();
    let is_coloured = |variables: &[(&str, &str)]| {
        let mut command = sandbox.command(&["list"]);
        Ended::of(command.env_clear().envs(variables.iter().copied())).assert(0, &[]).stdout.contains('\x1b')
    };
    assert!(is_coloured(&[("CLICOLOR_FORCE", "1")]));
    assert!(!is_coloured(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]) && !is_coloured(&[]));
}

#[test]
fn a_closed_pipe_ends_each_command_quietly() {
    let sandbox = Sandbox::new();
    let mut server = Running::of(&mut sandbox.command(&["serve", "nomad"]));
    let nomad = server.line_with("export NOMAD_ADDR=").replace("export NOMAD_ADDR=", "").replace('\'', "");
    assert!(server.line_with("UNDERSTUDY_CONTROL").starts_with("export"));
    for args in [
        &["list"][..],
        &["schema"],
        &["completions", "bash"],
        &["serve", "nomad"],
        &["jwks-sync", "--print", "--nomad", &nomad],
    ] {
        let (_, closed) = std::io::pipe().map(|(reader, writer)| (drop(reader), writer)).unwrap();
        let ended = Ended::of(sandbox.command(args).stdout(closed));
        assert_eq!((ended.code, &*ended.stderr), (Some(141), ""), "{args:?}");
    }
}

#[test]
fn list_names_a_broken_file_and_a_slip_in_a_tag() {
    let sandbox = Sandbox::new();
    sandbox.run(&["list", "--tag", "feild"]).assert(2, &["did you mean `field`"]);
    sandbox.write("scenarios/unfinished.yaml", "steps: [");
    sandbox.run(&["list"]).assert(2, &["unfinished.yaml", "key-rotation"]);
}

#[test]
fn new_does_not_hide_a_built_in_scenario() {
    Sandbox::new().run(&["new", "migration"]).assert(2, &["choose another name"]);
}

#[test]
fn a_secret_given_in_place_of_a_file_is_not_repeated() {
    let ended = Sandbox::new().run(&["explain", "--rules", "selectors", "--jwt", "hvs.secret"]);
    assert!(!ended.assert(2, &["cannot read --jwt"]).stderr.contains("hvs"));
}

#[test]
fn input_past_a_limit_is_refused_by_name_within_a_gibibyte() {
    let sandbox = Sandbox::new();
    File::create(sandbox.write("huge é.json", "")).unwrap().set_len(200 << 20).unwrap();
    sandbox.write("dense é.json", format!(r#"{{"keys": [{}0]}}"#, r#"{"a":1},"#.repeat(1_000_000)));
    sandbox.write("deep é.json", format!(r#"{{"keys": {}"#, "[".repeat(100_000)));
    for (file, cause) in [("huge é.json", "limit"), ("dense é.json", "limit"), ("deep é.json", "limit")] {
        for args in [
            &["lint", file][..],
            &["selector", "value is empty", "--claims", file],
            &["check", file],
            &["exec", "--cred-file", file, "--", "true"],
            &["jwks-sync", "--once", "--nomad", "http://127.0.0.1:1", "--write", file],
        ] {
            let mut capped = Command::new("sh");
            capped.args(["-c", r#"ulimit -v 1048576 && exec "$0" "$@""#, PROGRAM]).args(args);
            // Each thread would otherwise reserve an arena of address space, and a large machine has many.
            capped.env("MALLOC_ARENA_MAX", "1").current_dir(&sandbox.home);
            Ended::of(&mut capped).assert(2, &[file, cause]);
        }
    }
}
