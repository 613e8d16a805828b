//! `fuzz`, and the flags, progress bar and saved files that its targets share.

mod histories;
mod selectors;

use std::{fs, path::PathBuf, process::ExitCode, time::Duration};

use clap::value_parser;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use understudy_fuzz::{Budget, Totals};

use crate::{
    exit::Exit,
    flags::{self, ConsulFlags, Format},
};

const USUAL_SECONDS: u64 = 10;
const BAR_STEPS: u64 = 1000;

/// Generate cases and have real Consul judge them
#[derive(clap::Args)]
#[command(after_help = "Example:\n  understudy fuzz selectors --seconds 30")]
pub struct Args {
    #[command(subcommand)]
    target: Target,
}

#[derive(clap::Subcommand)]
enum Target {
    Histories(Box<histories::Args>),
    Selectors(Box<selectors::Args>),
}

pub async fn run(args: Args) -> Result<ExitCode, Exit> {
    let flags = match &args.target {
        Target::Histories(args) => &args.flags,
        Target::Selectors(args) => &args.flags,
    };
    flags.prepare_out()?;
    match args.target {
        Target::Histories(args) => histories::run(*args).await,
        Target::Selectors(args) => selectors::run(*args).await,
    }
}

#[derive(clap::Args)]
struct FuzzFlags {
    /// Stop after this long; by default 10, unless --cases is given
    #[arg(long, value_parser = value_parser!(u64).range(1..))]
    seconds: Option<u64>,
    /// Stop after this many cases
    #[arg(long, value_parser = value_parser!(u64).range(1..))]
    cases: Option<u64>,
    /// Every case follows from it; by default a random one
    #[arg(long)]
    seed: Option<u64>,
    /// The folder into which findings are saved as scenario files
    #[arg(long, value_name = "FOLDER", default_value = ".")]
    out: PathBuf,
    #[command(flatten)]
    consul: ConsulFlags,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

impl FuzzFlags {
    /// Call it once: without `--seed`, each call draws a new one.
    fn budget(&self) -> Budget {
        let seconds = self.seconds.or(self.cases.is_none().then_some(USUAL_SECONDS));
        let seed = self.seed.unwrap_or_else(flags::random_seed);
        Budget { seed, time: seconds.map(Duration::from_secs), cases: self.cases }
    }

    /// Tried before the search, so that no finding is lost for want of a place.
    fn prepare_out(&self) -> Result<(), Exit> {
        let tried = fs::create_dir_all(&self.out).and_then(|()| tempfile::tempfile_in(&self.out));
        let refuse = |error| format!("cannot write in {}: {error}; name another folder with --out", self.out.display());
        tried.map(drop).map_err(|error| Exit::bad_input(refuse(error)))
    }

    fn save(&self, name: &str, scenario: &str) -> Result<PathBuf, Exit> {
        let path = self.out.join(format!("{name}.yaml"));
        let written = fs::write(&path, scenario);
        let unwritable = |error| format!("cannot write {}: {error}; name another folder with --out", path.display());
        written.map_err(|error| Exit::harness(unwritable(error)))?;
        Ok(path)
    }
}

/// Shows a bar on a terminal, until the returned function is dropped.
fn progress(budget: Budget) -> impl FnMut(&Totals) {
    let style = ProgressStyle::with_template("{bar:30} {percent}%  {msg}").expect("a valid template");
    let bar = ProgressBar::new(BAR_STEPS).with_style(style).with_finish(ProgressFinish::AndClear);
    move |totals| {
        bar.set_message(format!("{} cases, {} verdicts", totals.cases, totals.verdicts));
        bar.set_position((budget.spent(totals) * BAR_STEPS as f64) as u64);
    }
}
