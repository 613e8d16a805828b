//! Runs the command line in a folder of its own.

use std::{
    fs,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_understudy-under-test");

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// An empty working folder, and a scratch folder that no other test shares.
pub struct Sandbox {
    pub home: TempDir,
    pub scratch: TempDir,
}

#[derive(Debug)]
pub struct Ended {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// A command that is still running. It is killed when dropped.
pub struct Running(pub Child);

impl Sandbox {
    pub fn new() -> Self {
        Self { home: TempDir::new().unwrap(), scratch: TempDir::new().unwrap() }
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.home.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// Consul runs as a process unless `args` say otherwise.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(PROGRAM);
        command.args(args).current_dir(&self.home).stdin(Stdio::null());
        command.env("TMPDIR", self.scratch.path()).env("UNDERSTUDY_RUNTIME", "process");
        command
    }

    pub fn run(&self, args: &[&str]) -> Ended {
        Ended::of(&mut self.command(args))
    }

    /// Plays a scenario given as text.
    pub fn play(&self, scenario: &str, flags: &[&str]) -> Ended {
        self.write("story.yaml", scenario);
        self.run(&[&["run", "story.yaml"], flags].concat())
    }

    pub fn spawn(&self, args: &[&str]) -> Running {
        Running::of(&mut self.command(args))
    }

    pub fn scratch_folders(&self) -> usize {
        fs::read_dir(&self.scratch).unwrap().count()
    }

    /// The live processes, containers' included, whose command line names the scratch folder.
    pub fn processes(&self) -> Vec<Pid> {
        let mentions = |pid: &Pid| {
            let line = fs::read(format!("/proc/{}/cmdline", pid.as_raw_pid())).unwrap_or_default();
            String::from_utf8_lossy(&line).contains(self.scratch.path().to_str().unwrap())
        };
        let pids = fs::read_dir("/proc").unwrap().flatten().filter_map(|it| it.file_name().to_str()?.parse().ok());
        pids.filter_map(Pid::from_raw).filter(mentions).collect()
    }

    #[track_caller]
    pub fn assert_nothing_is_left(&self) {
        assert_eq!((self.scratch_folders(), self.processes()), (0, vec![]));
    }
}

impl Ended {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    /// Asserts the exit code, and that each text was printed on either stream.
    #[track_caller]
    pub fn assert(&self, code: i32, texts: &[&str]) -> &Self {
        let printed = format!("{}{}", self.stdout, self.stderr);
        assert_eq!(self.code, Some(code), "{printed}");
        for text in texts {
            assert!(printed.contains(text), "{text:?} is not in:\n{printed}");
        }
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

impl Running {
    pub fn of(command: &mut Command) -> Self {
        Self(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap())
    }

    /// Reads standard output up to the first line that holds `text`.
    pub fn line_with(&mut self, text: &str) -> String {
        read_until(self.0.stdout.as_mut().unwrap(), text)
    }

    pub fn error_line_with(&mut self, text: &str) -> String {
        read_until(self.0.stderr.as_mut().unwrap(), text)
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
    }

    pub fn end(&mut self) -> Ended {
        let stdout = std::io::read_to_string(self.0.stdout.take().unwrap()).unwrap();
        let stderr = std::io::read_to_string(self.0.stderr.take().unwrap()).unwrap();
        Ended { code: self.0.wait().ok().as_ref().and_then(ExitStatus::code), stdout, stderr }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// Reads a byte at a time, so that nothing after the line is lost.
fn read_until(stream: impl std::io::Read, text: &str) -> String {
    let mut lines = BufReader::with_capacity(1, stream).lines().map(Result::unwrap);
    lines.find(|line| line.contains(text)).unwrap_or_else(|| panic!("it ended without printing {text:?}"))
}

/// Polls a named condition.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "never saw that {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// A client for plain HTTP on loopback.
pub fn http() -> reqwest::blocking::Client {
    reqwest::blocking::Client::builder().no_proxy().tls_certs_only([]).build().unwrap()
}

/// Whether `--runtime auto` takes containers here.
#[allow(dead_code, reason = "only the tests that can be ignored at run time ask")]
pub fn has_engine() -> bool {
    !Sandbox::new().run(&["doctor", "--runtime", "auto"]).stderr.contains("running Consul as processes")
}

/// The real Consul that runs use.
pub fn consul() -> PathBuf {
    let report = Sandbox::new().run(&["doctor"]).assert(0, &[]).stdout.clone();
    let line = report.lines().find(|line| line.starts_with("consul")).unwrap();
    line.split_once('(').unwrap().1.trim_end_matches(')').into()
}

/// Test functions with their names, for the binaries that decide at run time which of them can run.
#[macro_export]
macro_rules! named {
    ($($test:ident),* $(,)?) => { [$((stringify!($test), $test as _)),*] };
}
