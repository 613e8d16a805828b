mod reports;
mod selection;
mod watch;

use std::{
    num::NonZeroUsize,
    process::ExitCode,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Instant,
};

use reports::ReportFlags;
use selection::{Selected, Selection};
pub use selection::{check_tags, has_tag};
use tokio::runtime::{Builder, Handle, Runtime};
use understudy_events::{Outcome, Played, Run};
use understudy_report::console;
use understudy_runner::{Harness, NomadChoice};
use understudy_scenario::Action;
use watch::Watch;

use crate::{
    exit::{self, Exit},
    flags::{self, ConsulFlags, Format, quote},
    output,
};

const EXAMPLES: &str = "Examples:
  understudy run migration --nomad 1.9.7
  understudy run --all --runtime process --html report.html
  understudy run my-bug --pause-on-failure";

/// Play scenarios against real Consul
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Keys, ids and jitter follow from it; by default a random one
    #[arg(long)]
    seed: Option<u64>,
    /// How many scenarios play at once; by default three for each core, or one with real Nomad
    #[arg(long, short)]
    jobs: Option<NonZeroUsize>,
    /// Play each scenario this often, each time on the next seed
    #[arg(long, default_value = "1", value_parser = clap::value_parser!(u64).range(1..=10_000))]
    repeat: u64,
    #[command(flatten)]
    consul: ConsulFlags,
    /// The Nomad release to simulate (1.9.7, or 1.10 for its latest patch), or the path of a real Nomad to play on
    #[arg(long, value_name = "RELEASE|PATH")]
    nomad: Option<String>,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    reports: ReportFlags,
    /// Tell every scenario step by step, with each call to Consul
    #[arg(long, short)]
    verbose: bool,
    /// When a step fails, keep everything running and say how to look inside
    #[arg(long)]
    pause_on_failure: bool,
    /// Let `exec` steps run programs; only for scenarios that you trust
    #[arg(long)]
    allow_exec: bool,
}

pub async fn run(args: Args) -> Result<ExitCode, Exit> {
    let started = Instant::now();
    let nomad = match &args.nomad {
        Some(text) => flags::simulated_or_real_nomad(text).await?,
        None => NomadChoice::Any,
    };
    let selected = args.selection.resolve()?;
    let reports = args.reports.create()?;
    let (seed, harness) = (args.seed.unwrap_or_else(flags::random_seed), args.consul.harness(nomad));
    let harness = args.permit_programs(harness, &selected)?;
    let plays: Vec<_> =
        (0..args.repeat).flat_map(|round| selected.iter().map(move |it| (it, seed.wrapping_add(round)))).collect();
    let scenarios = args.play_all(&harness, &plays);

    let launcher = harness.used_launcher();
    let run = Run {
        consul: launcher.map(|launcher| launcher.version().to_string()),
        runtime: launcher.map(|launcher| launcher.runtime().to_string()),
        seed,
        seconds: started.elapsed().as_secs_f64(),
        scenarios,
    };
    match args.format {
        Format::Json => output::print_json(&run),
        Format::Text => output::print(&console::summary(&run)),
    }
    reports.write(&run)?;
    match run.outcome() {
        Outcome::Passed => Ok(ExitCode::SUCCESS),
        Outcome::Failed => Ok(exit::FAULT.into()),
        Outcome::Error => Ok(exit::HARNESS.into()),
        Outcome::Skipped if harness.interrupt.is_cancelled() => Ok(exit::HARNESS.into()),
        Outcome::Skipped => Err(Exit::bad_input("nothing ran: every selected scenario was skipped")),
    }
}

impl Args {
    fn permit_programs(&self, mut harness: Arc<Harness>, selected: &[Selected]) -> Result<Arc<Harness>, Exit> {
        let mut steps = selected.iter().flat_map(|it| it.scenario.all_steps());
        if let Some(step) = steps.find(|step| !self.allow_exec && matches!(step.action, Action::Exec(_))) {
            return Err(step
                .at
                .error("this step runs a program")
                .help("pass --allow-exec if you trust the file")
                .into());
        }
        Arc::get_mut(&mut harness).expect("nothing shares it yet").allow_exec = self.allow_exec;
        Ok(harness)
    }

    /// Each worker is a thread, because a session and its child processes stay on the thread that started them.
    fn play_all(&self, harness: &Arc<Harness>, plays: &[(&Selected, u64)]) -> Vec<Played> {
        // Scenarios spend much of their time waiting for elections.
        let per_core = if matches!(harness.nomad, NomadChoice::Real(_)) { 1 } else { 3 };
        let usual = per_core * std::thread::available_parallelism().map_or(1, usize::from);
        let workers = if self.pause_on_failure { 1 } else { self.jobs.map_or(usual, usize::from).min(plays.len()) };
        let (watch, next, runtime) =
            (Watch::new(self, plays.len(), &harness.interrupt), AtomicUsize::new(0), Handle::current());
        let work = || {
            // Alone, a scenario saves two thread switches a call by driving its own connections. Several would share
            // the engine's, which must not end with one worker.
            let is_alone = workers == 1 && !matches!(harness.nomad, NomadChoice::Real(_));
            let own = is_alone.then(|| Builder::new_current_thread().enable_all().build().ok()).flatten();
            let turns = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            let turns = turns.take_while(|turn| *turn < plays.len() && !harness.interrupt.is_cancelled());
            let play = |turn: usize| {
                let (Selected { scenario, handle }, seed) = plays[turn];
                let mut observer = watch.begin(scenario);
                let played = understudy_runner::play(harness, scenario, seed, self.replay(handle, seed), &mut observer);
                let played = match &own {
                    Some(own) => own.block_on(played),
                    None => runtime.block_on(played),
                };
                observer.end(&played);
                (turn, played)
            };
            let played: Vec<_> = turns.map(play).collect();
            own.into_iter().for_each(Runtime::shutdown_background);
            played
        };
        let mut played: Vec<_> = std::thread::scope(|scope| {
            let workers: Vec<_> = (0..workers).map(|_| scope.spawn(work)).collect();
            workers
                .into_iter()
                .flat_map(|it| it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .collect()
        });
        played.sort_by_key(|(turn, _)| *turn);
        played.into_iter().map(|(_, played)| played).collect()
    }

    fn replay(&self, handle: &str, seed: u64) -> String {
        let mut words = vec![format!("understudy run {} --seed {seed}", quote(handle))];
        words.extend(self.nomad.iter().map(|nomad| format!("--nomad {}", quote(nomad))));
        words.extend(self.consul.replay());
        words.extend(self.allow_exec.then(|| "--allow-exec".to_owned()));
        words.join(" ")
    }
}
