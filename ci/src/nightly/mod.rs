//! Everything that takes too long for a pull request, into one folder of reports.

mod overview;
mod results;
mod task;

use std::{
    fs,
    num::NonZeroUsize,
    path::{Path, PathBuf},
    sync::Mutex,
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use clap::{ValueEnum, value_parser};
use understudy_nomad::Profile;
use understudy_sim::Seed;

use self::{
    results::{Check, Results},
    task::{Cell, Shared, Task},
};
use crate::build;

/// Run all scenarios on every release and runtime, both fuzzers and conformance; exits 1 unless all of it held
#[derive(clap::Args)]
pub struct Args {
    /// A new or empty folder for the reports; by default target/nightly/SEED
    #[arg(long, value_name = "FOLDER")]
    out: Option<PathBuf>,
    /// The folder of an earlier run, to name what is newly failing
    #[arg(long, value_name = "FOLDER")]
    against: Option<PathBuf>,
    /// Each as `understudy run --consul` takes it; by default the one that it finds
    #[arg(long, value_delimiter = ',', value_name = "PATH|VERSION|IMAGE")]
    consul: Vec<String>,
    /// By default the latest patch of every line
    #[arg(long, value_delimiter = ',', value_name = "RELEASE")]
    nomad: Vec<Profile>,
    /// Leave these out. Any other part that cannot run fails the run
    #[arg(long, value_delimiter = ',', value_name = "PART")]
    exclude: Vec<Part>,
    /// Play one share of the scenarios
    #[arg(long, value_name = "I/N")]
    shard: Option<String>,
    /// How long each fuzzer runs on each Consul
    #[arg(long, default_value = "20", value_parser = value_parser!(u64).range(1..))]
    fuzz_seconds: u64,
    /// How many combinations of releases and runtime play at once; by default three for each core
    #[arg(long)]
    parallel: Option<NonZeroUsize>,
    /// By default a random one
    #[arg(long)]
    seed: Option<u64>,
    #[command(flatten)]
    build: build::Flags,
    /// Play these in place of all scenarios
    #[arg(value_name = "NAME|PATH")]
    scenarios: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Part {
    Scenarios,
    /// Consul as a process
    Process,
    /// Consul in a container
    Container,
    FuzzSelectors,
    FuzzHistories,
    Conformance,
}

impl Part {
    fn name(self) -> String {
        self.to_possible_value().expect("no part is hidden").get_name().to_owned()
    }
}

pub fn run(args: &Args) -> Result<bool> {
    let earlier = args.against.as_deref().map(Results::read).transpose()?;
    let seed = args.seed.unwrap_or_else(|| Seed::random().number() % 1_000_000_000);
    let (cells, others) = (args.cells(), args.others());
    ensure!(!cells.is_empty() || !others.is_empty(), "everything is excluded, so nothing would run");
    let out = args.out.clone().unwrap_or_else(|| build::repository().join(format!("target/nightly/{seed}")));
    prepare(&out).with_context(|| format!("cannot use {} for the reports", out.display()))?;
    let shared = Shared { understudy: args.build.understudy()?, out, seed, args };

    let started = Instant::now();
    // A combination mostly waits, for elections and for `slow` scenarios. The fuzzers use every core by themselves.
    let usual = 3 * std::thread::available_parallelism().map_or(1, usize::from);
    let mut checks = in_parallel(args.parallel.map_or(usual, usize::from), &cells, &shared);
    checks.extend(others.iter().flat_map(|task| task.run(&shared)));
    let excluded = args.exclude.iter().map(|part| part.name()).collect();
    let results = Results { seed, seconds: started.elapsed().as_secs_f64(), excluded, checks };

    results.write(&shared.out)?;
    let verdict = overview::verdict(&results, earlier.as_ref());
    let page = shared.out.join("README.md");
    fs::write(&page, format!("# Nightly run\n\n{verdict}{}", overview::tables(&results)))?;
    println!("{verdict}The tables and links are in {}", page.display());
    Ok(results.has_held())
}

/// Reports of two runs must not mix.
fn prepare(out: &Path) -> Result<()> {
    fs::create_dir_all(out)?;
    ensure!(fs::read_dir(out)?.next().is_none(), "it is not empty; name a new folder with --out");
    task::FOLDERS.iter().try_for_each(|folder| Ok(fs::create_dir(out.join(folder))?))
}

fn in_parallel(workers: usize, tasks: &[Task], shared: &Shared) -> Vec<Check> {
    // The oldest Nomad runs the fewest scenarios, so it fits best at the end.
    let queue = Mutex::new(tasks.iter().enumerate().rev());
    let next = || queue.lock().expect("nothing panics under the lock").next();
    let work = || std::iter::from_fn(next).map(|(index, task)| (index, task.run(shared))).collect::<Vec<_>>();
    let mut done: Vec<_> = std::thread::scope(|scope| {
        let workers: Vec<_> = (0..workers).map(|_| scope.spawn(work)).collect();
        workers.into_iter().flat_map(|worker| worker.join().expect("a task reports its errors")).collect()
    });
    done.sort_by_key(|(index, _)| *index);
    done.into_iter().flat_map(|(_, checks)| checks).collect()
}

impl Args {
    fn includes(&self, part: Part) -> bool {
        !self.exclude.contains(&part)
    }

    fn consuls(&self) -> Vec<Option<String>> {
        if self.consul.is_empty() { vec![None] } else { self.consul.iter().cloned().map(Some).collect() }
    }

    fn runtimes(&self) -> impl Iterator<Item = String> {
        [Part::Process, Part::Container].into_iter().filter(|part| self.includes(*part)).map(Part::name)
    }

    fn cells(&self) -> Vec<Task> {
        let profiles = if self.nomad.is_empty() { Profile::latest_patches().collect() } else { self.nomad.clone() };
        let mut cells = Vec::new();
        for consul in self.consuls().into_iter().filter(|_| self.includes(Part::Scenarios)) {
            for nomad in profiles.iter().map(|profile| profile.release.to_string()) {
                let cell =
                    |runtime| Cell { consul: consul.clone(), nomad: Some(nomad.clone()), runtime: Some(runtime) };
                cells.extend(self.runtimes().map(cell).map(Task::Scenarios));
            }
        }
        cells
    }

    fn others(&self) -> Vec<Task> {
        let mut tasks = Vec::new();
        for consul in self.consuls() {
            let cell = Cell { consul, nomad: None, runtime: self.runtimes().next() };
            let fuzzers = [(Part::FuzzSelectors, "selectors"), (Part::FuzzHistories, "histories")];
            let included = fuzzers.into_iter().filter(|(part, _)| self.includes(*part));
            tasks.extend(included.map(|(_, target)| Task::Fuzz(target, cell.clone())));
        }
        tasks.extend(self.includes(Part::Conformance).then_some(Task::Conformance));
        tasks
    }
}
