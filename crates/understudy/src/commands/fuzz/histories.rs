use std::{
    fmt::Write,
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
};

use serde_json::json;
use understudy_fuzz::histories::{Finding, Report, Risk, Search, Setup};
use understudy_launch::{Choice, Runtime};
use understudy_nomad::Profile;
use understudy_report::console::{BAD, BOLD, ODD, counted, mismatch};
use understudy_runner::{Harness, NomadChoice};

use super::{FuzzFlags, progress};
use crate::{
    catalog::Catalog,
    exit::{self, Exit},
    flags::{Format, quote},
    interrupt, output,
};

const USUAL_SETUP: &str = "setup/histories.yaml";

const HELP: &str = "What --allow lets an operation do:
  rotate    rotate the root key by hand, and not save the auth method again
  restart   restart clients before 1.10.5, which forget their tokens
  upgrade   go to 1.10 or later without migrating or adding `consul` blocks
  migrate   resubmit jobs without replacing their allocations
  outage    log in while the issuer is down and Consul may not hold the key

Examples:
  understudy fuzz histories --seconds 60
  understudy fuzz histories --nomad 1.9 --allow restart
  understudy fuzz histories --setup ours.yaml --allow rotate,upgrade";

/// Play random histories of deploys, rotations, outages and upgrades, and save the shortest that goes wrong
#[derive(clap::Args)]
#[command(after_help = HELP)]
pub struct Args {
    /// A scenario file, taken up to its first `deploy`, such as one from `check --save`
    #[arg(long, value_name = "FILE")]
    setup: Option<PathBuf>,
    /// The release on which histories start; by default the set-up's, or else any from 1.7
    #[arg(long, value_name = "RELEASE")]
    nomad: Option<Profile>,
    /// Do these without their precautions: rotate, restart, upgrade, migrate, outage
    #[arg(long, value_name = "OPERATION", value_delimiter = ',')]
    allow: Vec<Risk>,
    #[command(flatten)]
    pub(super) flags: FuzzFlags,
}

pub async fn run(args: Args) -> Result<ExitCode, Exit> {
    let catalog = Catalog::new();
    let file = args.setup.as_ref().map_or_else(|| catalog.built_in(USUAL_SETUP), |path| catalog.file(path));
    let setup = Arc::new(Setup::new(file.load_setup()?, args.nomad.clone())?);
    let mut options = args.flags.consul.options();
    // Each history starts a Consul, and a container takes several times as long as the history.
    if !matches!(options.consul, Some(Choice::Image(_))) {
        options.runtime.get_or_insert(Runtime::Process);
    }
    let harness = Arc::new(Harness::new(options, NomadChoice::Any, interrupt::catch()));
    let search = Search { harness, setup, risks: args.allow.clone(), budget: args.flags.budget() };
    let report = search.run(progress(search.budget)).await?;

    let consul = search.harness.launcher().await?.version().to_string();
    let name = format!("history-{}", search.budget.seed);
    let saved = report.finding.as_ref().map(|finding| args.flags.save(&name, &finding.scenario)).transpose()?;
    let replay = saved.as_deref().map(|path| args.replay(path, search.budget.seed));
    match args.flags.format {
        Format::Json => {
            let mut document = json!(report);
            (document["consul"], document["saved"]) = (json!(consul), json!(saved.as_slice()));
            document["replay"] = json!(replay);
            output::print_json(&document);
        }
        Format::Text => {
            report.finding.iter().zip(&replay).for_each(|(finding, replay)| output::print(&tell(finding, replay)));
            output::print(&summary(&report, &consul));
        }
    }
    Ok(if report.finding.is_some() { exit::FAULT.into() } else { ExitCode::SUCCESS })
}

impl Args {
    fn replay(&self, saved: &Path, seed: u64) -> String {
        let run = format!("understudy run {} --seed {seed}", quote(&saved.to_string_lossy()));
        [vec![run], self.flags.consul.replay()].concat().join(" ")
    }
}

fn tell(finding: &Finding, replay: &str) -> String {
    let Finding { invariant, history, nomad, steps, failure, replays, .. } = finding;
    let mut text = format!("{BAD}{}{BAD:#} (history {history}, starting on Nomad {nomad})\n", invariant.breach());
    steps.iter().zip(1..).for_each(|(step, number)| text += &format!("{number:>3} {step}\n"));
    let _ = writeln!(text, "{}  replay:   {replay}", mismatch(failure));
    if !replays {
        let _ = writeln!(text, "  {ODD}the saved file did not fail in this way when it was played again{ODD:#}");
    }
    text
}

fn summary(Report { totals, operations, finding, .. }: &Report, consul: &str) -> String {
    let histories = if totals.cases == 1 { "history" } else { "histories" };
    format!(
        "{BOLD}{} {histories}, {}, {}{BOLD:#} in {:.1} s (Consul {consul}, seed {})\n",
        totals.cases,
        counted(*operations as usize, "operation"),
        if finding.is_some() { "1 finding" } else { "no finding" },
        totals.seconds,
        totals.seed,
    )
}
