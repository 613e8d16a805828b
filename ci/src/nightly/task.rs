//! One command of the nightly run: how it is called, where its output goes, and what it showed.

use std::{
    fmt,
    fs::{self, File},
    path::PathBuf,
    process::{Command, ExitStatus, Stdio},
    time::Instant,
};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;
use understudy_events::{Outcome, Played, Run};

use super::{Args, results::Check};

const REPORTS: &str = "reports";
const LOGS: &str = "logs";
const FAILURES: &str = "failures";
pub const FOLDERS: [&str; 3] = [REPORTS, LOGS, FAILURES];
/// Several combinations play at once, so each takes fewer scenarios at a time than `run` would.
const SCENARIOS_AT_ONCE: &str = "4";

pub struct Shared<'a> {
    pub understudy: PathBuf,
    pub out: PathBuf,
    pub seed: u64,
    pub args: &'a Args,
}

/// The releases and the runtime, as they were asked for.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Cell {
    pub consul: Option<String>,
    pub nomad: Option<String>,
    pub runtime: Option<String>,
}

pub enum Task {
    Scenarios(Cell),
    Fuzz(&'static str, Cell),
    Conformance,
}

impl Cell {
    fn flags(&self) -> impl Iterator<Item = (&'static str, &String)> {
        let all = [("consul", &self.consul), ("nomad", &self.nomad), ("runtime", &self.runtime)];
        all.into_iter().filter_map(|(flag, value)| Some((flag, value.as_ref()?)))
    }
}

impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.flags().map(|(flag, value)| format!("{flag} {value}")).collect::<Vec<_>>().join(", "))
    }
}

impl Task {
    /// A task that cannot run gives one check, which is an error.
    pub fn run(&self, shared: &Shared) -> Vec<Check> {
        let (name, cell) = match self {
            Self::Scenarios(cell) => ("scenarios".to_owned(), cell.clone()),
            Self::Fuzz(target, cell) => (format!("fuzz-{target}"), cell.clone()),
            Self::Conformance => ("conformance".to_owned(), Cell::default()),
        };
        let words = cell.flags().fold(name.clone(), |words, (_, value)| format!("{words}-{value}"));
        let stem = words.replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "-");
        let whole = Check { name, cell, file: format!("{LOGS}/{stem}.log"), ..Check::default() };
        let (job, started) = (Job { shared, stem, whole }, Instant::now());
        let checks = match self {
            Self::Scenarios(_) => job.scenarios(),
            Self::Fuzz(target, _) => job.fuzz(target),
            Self::Conformance => job.conformance(),
        };
        let checks = checks.unwrap_or_else(|error| vec![job.check(Outcome::Error, format!("{error:#}"))]);
        let outcome = checks.iter().map(|check| check.outcome).max().unwrap_or_default();
        eprintln!("{:<7} {} ({:.0} s)", outcome.name(), job.stem, started.elapsed().as_secs_f64());
        checks
    }
}

struct Job<'a> {
    shared: &'a Shared<'a>,
    stem: String,
    /// What stands for the task as a whole.
    whole: Check,
}

impl Job<'_> {
    fn scenarios(&self) -> Result<Vec<Check>> {
        let Shared { args, out, .. } = self.shared;
        let mut command = self.understudy(&["run", "--jobs", SCENARIOS_AT_ONCE]);
        match &args.scenarios[..] {
            [] => command.args(["--all", "--tag", "slow"]),
            named => command.args(named),
        };
        command.args(args.shard.iter().flat_map(|shard| ["--shard", shard]));
        command.arg("--html").arg(out.join(self.report("html"))).arg("--junit").arg(out.join(self.report("xml")));
        let (status, run): (_, Run) = self.document(&mut command)?;
        let check = |played: &Played| Check {
            name: played.name.clone(),
            is_scenario: true,
            consul_release: run.consul.clone(),
            file: self.report("html"),
            ..self.check(played.outcome, played.cause().unwrap_or_default())
        };
        let mut checks: Vec<_> = run.scenarios.iter().map(check).collect();
        // On an old release, all of a share may be skipped. Any other bad ending with no bad scenario lost some.
        let is_explained = run.outcome() >= Outcome::Failed || status.code() == Some(2);
        checks
            .extend((!status.success() && !is_explained).then(|| self.check(Outcome::Error, self.last_words(status))));
        Ok(checks)
    }

    fn fuzz(&self, target: &str) -> Result<Vec<Check>> {
        let mut command = self.understudy(&["fuzz", target, "--seconds", &self.shared.args.fuzz_seconds.to_string()]);
        let saved = format!("{FAILURES}/{}", self.stem);
        let (status, report): (_, Value) = self.document(command.arg("--out").arg(self.shared.out.join(&saved)))?;
        let outcome = outcome_of(status);
        let counts = ["cases", "verdicts", "disagreements"].map(|field| format!("{} {field}", report[field]));
        let file = if outcome == Outcome::Failed { saved } else { self.report("json") };
        let consul_release = report["consul"].as_str().map(str::to_owned);
        Ok(vec![Check { file, consul_release, ..self.check(outcome, counts.join(", ")) }])
    }

    fn conformance(&self) -> Result<Vec<Check>> {
        let log = File::create(self.shared.out.join(&self.whole.file))?;
        let mut command = Command::new(std::env::current_exe()?);
        command.args(["conformance", "--profile", &self.shared.args.build.profile]);
        let status = command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).status()?;
        let words = if status.success() { String::new() } else { self.last_words(status) };
        Ok(vec![self.check(outcome_of(status), words)])
    }

    fn understudy(&self, words: &[&str]) -> Command {
        let mut command = Command::new(&self.shared.understudy);
        command.args(words).args(["--format", "json", "--seed", &self.shared.seed.to_string()]);
        command.args(self.whole.cell.flags().map(|(flag, value)| format!("--{flag}={value}")));
        command
    }

    /// Runs the command, and keeps what it prints: the document among the reports, and the rest as its log.
    fn document<T: DeserializeOwned>(&self, command: &mut Command) -> Result<(ExitStatus, T)> {
        let (path, log) = (self.shared.out.join(self.report("json")), self.shared.out.join(&self.whole.file));
        let status = command.stdin(Stdio::null()).stdout(File::create(&path)?).stderr(File::create(log)?).status()?;
        Ok((status, serde_json::from_slice(&fs::read(path)?).ok().with_context(|| self.last_words(status))?))
    }

    fn last_words(&self, status: ExitStatus) -> String {
        let log = fs::read_to_string(self.shared.out.join(&self.whole.file)).unwrap_or_default();
        let difference = log.lines().find(|line| line.starts_with("DIFFERS") || line.starts_with("FAILS"));
        let line = log.lines().rfind(|line| line.starts_with("error")).or(difference).or(log.lines().last());
        format!("{status}; {}", line.unwrap_or("it printed nothing"))
    }

    fn report(&self, extension: &str) -> String {
        format!("{REPORTS}/{}.{extension}", self.stem)
    }

    fn check(&self, outcome: Outcome, detail: String) -> Check {
        Check { outcome, detail, ..self.whole.clone() }
    }
}

fn outcome_of(status: ExitStatus) -> Outcome {
    match status.code() {
        Some(0) => Outcome::Passed,
        Some(1) => Outcome::Failed,
        _ => Outcome::Error,
    }
}
