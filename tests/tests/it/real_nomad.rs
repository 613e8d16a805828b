//! `--nomad PATH`, as far as it goes without a real Nomad. `cargo xtask conformance` has the rest.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
};

use rustix::process::Signal;

use crate::program::{Sandbox, eventually};

/// A sandbox whose `./nomad`, which only its owner can read, names a release and then runs `agent` as a script.
fn with_impostor(release: &str, agent: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let script = format!("#!/bin/sh\n[ $1 = version ] && exec echo 'Nomad v{release}'\n{agent}\n");
    fs::set_permissions(sandbox.write("nomad", script), Permissions::from_mode(0o700)).unwrap();
    fs::set_permissions(&sandbox.scratch, Permissions::from_mode(0o711)).unwrap();
    sandbox
}

/// Like an executor, it leaves the agent's session. Its command line names the scratch folder.
const STRAY: &str = r#"setsid sh -c 'sleep 600; :' "$HOME" &"#;

#[test]
fn a_path_that_is_not_nomad_exits_3_with_what_it_printed() {
    let sandbox = with_impostor("1.5.0", "");
    let run = |path| sandbox.run(&["run", "migration", "--nomad", path]);
    run("/bin/echo").assert(3, &["is not Nomad", "\n  version"]);
    run("./absent").assert(3, &["./absent cannot be run", "No such file"]);
    run("/").assert(3, &["cannot be run"]);
    run("./nomad").assert(3, &["1.5.0", "1.6 to 1.11"]);
    run("1.5").assert(2, &["1.6 to 1.11"]);
    sandbox.assert_nothing_is_left();
}

#[test]
fn a_nomad_that_fails_to_start_exits_3_with_the_end_of_its_log_and_leaves_nothing() {
    let agent = format!(
        "{STRAY}\ngrep -h 'denylist\\|update_check' $3; echo user $(id -u), checkpoint $CHECKPOINT_DISABLE; exit 9"
    );
    let sandbox = with_impostor("1.9.7", &agent);
    let ended = sandbox.run(&["run", "migration", "--nomad", "./nomad"]);
    ended.assert(3, &["exit status: 9", "env_aws,env_gce,env_azure", "disable_update_check = true", "checkpoint 1"]);
    assert!(!format!("{ended:?}").contains("user 0,"));
    sandbox.assert_nothing_is_left();
}

#[test]
fn clean_ends_what_outlived_a_killed_run_and_spares_a_live_one() {
    let sandbox = with_impostor("1.9.7", &format!("{STRAY}\nexec sleep 600"));
    let strays = || {
        let is_stray = |pid: &rustix::process::Pid| {
            fs::read_to_string(format!("/proc/{}/cmdline", pid.as_raw_pid()))
                .is_ok_and(|it| it.starts_with("sh\0-c\0sleep"))
        };
        sandbox.processes().into_iter().filter(is_stray).count()
    };
    let mut running = sandbox.spawn(&["run", "migration", "--nomad", "./nomad"]);
    eventually("the stray to start", || strays() == 1);
    sandbox.run(&["clean"]).assert(0, &[]);
    running.signal(Signal::KILL);
    running.end();
    assert_eq!(strays(), 1);
    sandbox.run(&["clean"]).assert(0, &["processes of real Nomad"]);
    eventually("everything to end", || sandbox.processes().is_empty());
    sandbox.assert_nothing_is_left();
}

#[test]
fn what_real_nomad_cannot_play_is_skipped_before_anything_starts() {
    let sandbox = with_impostor("1.9.7", "exit 1");
    for (setup, step, reason) in [
        ("", "advance: { by: 720h }", "cannot advance its clock by 720h"),
        ("", "repeat: { times: 3, steps: [{ advance: { by: 1m } }] }", "cannot advance its clock by 3m"),
        ("", "upgrade: { to: '1.10' }", "cannot become release 1.10"),
        ("", "mint: { service: web }", "cannot sign a JWT for no workload"),
        ("nomad: { release: 1.9.5 }", "rotate_key: {}", "it starts on Nomad 1.9.5, and the real one is 1.9.7"),
    ] {
        let scenario = format!("about: A test.\n{setup}\nsteps:\n  - expect_keys: {{ active: K1 }}\n  - {step}\n");
        sandbox.play(&scenario, &["--nomad", "./nomad", "--consul", "/no/consul"]).assert(2, &[reason]);
    }
}
