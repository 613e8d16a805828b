//! However a run ends, it says why and leaves nothing. Without an engine the container tests are reported as ignored.

#[allow(dead_code, reason = "the other tests use the rest")]
#[path = "it/program.rs"]
mod program;

use std::{
    io::Write,
    process::{Command, Stdio},
};

use libtest_mimic::{Arguments, Trial};
use program::{Ended, PROGRAM, Running, Sandbox, eventually};
use rustix::process::{Signal, kill_process};
use tokio::net::{UnixListener, UnixStream};

/// `clean` looks at every container of this user, so its test must not meet another's dead run.
static CLEANING: std::sync::Mutex<()> = std::sync::Mutex::new(());

/// A run with two agents that has reached a long wait.
fn waiting(sandbox: &Sandbox, runtime: &str) -> Running {
    let story = "consul: { agents: { server: {}, edge: { role: client } } }
steps: [expect_login_tokens: { count: 0 }, wait: { for: 5m }]";
    sandbox.write("story.yaml", story);
    let mut run = sandbox.spawn(&["run", "story.yaml", "--runtime", runtime]);
    run.line_with("0 login tokens");
    run
}

/// Stopped containers have no process, so the engine is asked too.
fn containers(sandbox: &Sandbox, runtime: &str) -> usize {
    if runtime == "process" {
        return 0;
    }
    let listed = Command::new("docker").args(["ps", "--all", "--format={{.Labels}}"]).output().unwrap();
    String::from_utf8_lossy(&listed.stdout).matches(sandbox.scratch.path().to_str().unwrap()).count()
}

#[track_caller]
fn assert_nothing_is_left(sandbox: &Sandbox, runtime: &str) {
    sandbox.assert_nothing_is_left();
    assert_eq!(containers(sandbox, runtime), 0);
}

fn success_and_failure_leave_nothing(runtime: &str) {
    let sandbox = Sandbox::new();
    sandbox.play("steps: [expect_login_tokens: { count: 0 }]", &["--runtime", runtime]).assert(0, &[]);
    sandbox.play("steps: [expect_login_tokens: { count: 1 }]", &["--runtime", runtime]).assert(1, &[]);
    assert_nothing_is_left(&sandbox, runtime);
}

fn a_signal_leaves_nothing(runtime: &str) {
    for (signal, code) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        let sandbox = Sandbox::new();
        let mut run = waiting(&sandbox, runtime);
        assert_eq!(sandbox.processes().len(), 2);
        run.signal(signal);
        run.end().assert(code, &["interrupted"]);
        assert_nothing_is_left(&sandbox, runtime);
    }
}

fn a_signal_during_the_start_leaves_nothing(runtime: &str) {
    let sandbox = Sandbox::new();
    let mut run = sandbox.spawn(&["run", "new-leader", "mtls", "--runtime", runtime]);
    eventually("a scratch folder exists", || sandbox.scratch_folders() > 0);
    run.signal(Signal::INT);
    run.end().assert(130, &[]);
    assert_nothing_is_left(&sandbox, runtime);
}

fn a_closed_pipe_ends_the_run_quietly(runtime: &str) {
    let sandbox = Sandbox::new();
    let mut run = sandbox.spawn(&["run", "migration", "--runtime", runtime]);
    drop(run.0.stdout.take());
    let complaints = std::io::read_to_string(run.0.stderr.take().unwrap()).unwrap();
    assert_eq!((run.0.wait().unwrap().code(), complaints.as_str()), (Some(141), ""));
    assert_nothing_is_left(&sandbox, runtime);
}

fn a_dead_or_frozen_consul_exits_3_with_its_log(runtime: &str) {
    for (signal, cause) in [(Signal::KILL, "died during the run"), (Signal::STOP, "is frozen")] {
        let sandbox = Sandbox::new();
        let mut run = waiting(&sandbox, runtime);
        kill_process(sandbox.processes()[0], signal).unwrap();
        run.end().assert(3, &[cause, "The end of its log", "[INFO]"]);
        assert_nothing_is_left(&sandbox, runtime);
    }
}

fn a_setting_that_consul_refuses_exits_3_with_its_log(runtime: &str) {
    let sandbox = Sandbox::new();
    let story = "consul: { config: { acl: { token_ttl: soon } } }\nsteps: [expect_login_tokens: { count: 0 }]";
    sandbox.play(story, &["--runtime", runtime]).assert(3, &["exited before it was ready", "invalid duration"]);
    assert_nothing_is_left(&sandbox, runtime);
}

fn clean_removes_what_a_sigkill_left_and_nothing_else(runtime: &str) {
    let _alone = CLEANING.lock();
    let sandbox = Sandbox::new();
    let (mut killed, mut alive) = (waiting(&sandbox, runtime), waiting(&sandbox, runtime));
    let foreign = sandbox.scratch.path().join("understudy-run-not-ours");
    std::fs::create_dir(&foreign).unwrap();
    killed.signal(Signal::KILL);
    killed.end();
    assert_eq!(sandbox.scratch_folders(), 3);

    sandbox.run(&["clean"]).assert(0, &["removed"]);
    eventually("only the live run's agents remain", || sandbox.processes().len() == 2);
    assert_eq!((sandbox.scratch_folders(), alive.0.try_wait().unwrap()), (2, None));
    std::fs::remove_dir(foreign).unwrap();
    alive.signal(Signal::TERM);
    alive.end().assert(143, &["interrupted"]);
    assert_nothing_is_left(&sandbox, runtime);
}

/// The run reaches the engine through a relay of the test's own, which then goes away.
fn an_engine_that_goes_away_is_named_and_clean_mends_it() {
    let _alone = CLEANING.lock();
    let (sandbox, runtime) = (Sandbox::new(), tokio::runtime::Runtime::new().unwrap());
    let socket = sandbox.home.path().join("relay.sock");
    let listener = runtime.block_on(async { UnixListener::bind(&socket) }).unwrap();
    runtime.spawn(async move {
        let engine = std::env::var("DOCKER_HOST").unwrap_or("/var/run/docker.sock".into()).replace("unix://", "");
        while let Ok((mut near, _)) = listener.accept().await {
            let mut far = UnixStream::connect(&engine).await.unwrap();
            tokio::spawn(async move { tokio::io::copy_bidirectional(&mut near, &mut far).await });
        }
    });
    sandbox.write("story.yaml", "steps: [expect_login_tokens: { count: 1 }]");
    let mut command = sandbox.command(&["run", "story.yaml", "--runtime", "container", "--pause-on-failure"]);
    let mut run = Running::of(command.env("DOCKER_HOST", format!("unix://{}", socket.display())).stdin(Stdio::piped()));
    run.error_line_with("Press Enter");
    drop(runtime);
    writeln!(run.0.stdin.take().unwrap()).unwrap();
    run.end().assert(3, &["cannot remove Consul's container", "understudy clean"]);
    sandbox.run(&["clean"]).assert(0, &["removed container"]);
    assert_nothing_is_left(&sandbox, "container");
}

/// A small file system in a mount namespace, at `$1`, on which a script runs `$0`.
fn on_a_disk(options: &str, script: &str, sandbox: &Sandbox) -> Ended {
    let script = format!(r#"mount -t tmpfs -o {options} none "$1" && {script}"#);
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--mount", "sh", "-c", &script, PROGRAM]).arg(sandbox.scratch.path());
    Ended::of(command.current_dir(&sandbox.home).env("UNDERSTUDY_RUNTIME", "process"))
}

fn a_full_or_read_only_disk_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write("story.yaml", "consul: { data_folder: true }\nsteps: [expect_login_tokens: { count: 0 }]");
    let (full, read_only) = ("No space left on device", "Read-only file system");
    for (options, script, code, texts) in [
        ("size=64k", r#"TMPDIR="$1" "$0" run story.yaml"#, 3, ["scratch folder", full]),
        ("ro", r#"TMPDIR="$1" "$0" run story.yaml"#, 3, ["scratch folder", read_only]),
        ("ro", r#"XDG_CACHE_HOME="$1" "$0" doctor --consul 1.21.5"#, 3, ["cache folder", read_only]),
        ("size=4k", r#""$0" run hcp-azure --html "$1/report.html""#, 3, ["report.html", full]),
        ("ro", r#""$0" run hcp-azure --junit "$1/report.xml""#, 2, ["report.xml", read_only]),
        ("size=4k", r#""$0" schema > "$1/schema.json""#, 3, ["standard output", full]),
    ] {
        on_a_disk(options, script, &sandbox).assert(code, &texts);
    }
}

fn main() -> std::process::ExitCode {
    let has_engine = program::has_engine();
    let tests = named![
        success_and_failure_leave_nothing,
        a_signal_leaves_nothing,
        a_signal_during_the_start_leaves_nothing,
        a_closed_pipe_ends_the_run_quietly,
        a_dead_or_frozen_consul_exits_3_with_its_log,
        a_setting_that_consul_refuses_exits_3_with_its_log,
        clean_removes_what_a_sigkill_left_and_nothing_else,
    ];
    let trials = ["process", "container"].into_iter().flat_map(|runtime| {
        tests.map(|(name, test): (_, fn(&str))| {
            let trial = Trial::test(format!("{runtime}::{name}"), move || {
                test(runtime);
                Ok(())
            });
            trial.with_ignored_flag(runtime == "container" && !has_engine)
        })
    });
    let can_mount = which::which("unshare").is_ok() && on_a_disk("ro", "true", &Sandbox::new()).code == Some(0);
    let others = named![an_engine_that_goes_away_is_named_and_clean_mends_it, a_full_or_read_only_disk_is_named];
    let others = others.into_iter().zip([has_engine, can_mount]).map(|((name, test), can_run): ((_, fn()), _)| {
        let trial = Trial::test(name, move || {
            test();
            Ok(())
        });
        trial.with_ignored_flag(!can_run)
    });
    libtest_mimic::run(&Arguments::from_args(), trials.chain(others).collect()).exit_code()
}
