use std::{fmt::Write, ops::ControlFlow, process::ExitCode};

use clap::{ArgGroup, ValueEnum};
use serde::Serialize;
use understudy_fuzz::{
    Totals,
    selectors::{
        self, Coverage, Disagreement, Mix,
        rules::{Finding, Kind, Rules},
    },
};
use understudy_report::console::counted;
use understudy_runner::{NomadChoice, Session};
use understudy_scenario::Scenario;
use understudy_sim::Clock;

use super::FuzzFlags;
use crate::{
    exit::{BAD_INPUT, Exit, FAULT},
    flags::{Format, quote},
    output,
    rule_source::RuleSource,
};

const EXAMPLES: &str = "Examples:
  understudy fuzz selectors --seconds 30
  understudy fuzz selectors --rules infra/

Exit codes: 0 nothing was found; 1 a disagreement, or a trap in your rules; 2 something could not be read.";

/// Compare the model of logins with real Consul, or search your own rules for traps
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, group = ArgGroup::new("source"))]
pub struct Args {
    #[command(flatten)]
    pub(super) flags: FuzzFlags,
    /// Which rules to generate
    #[arg(long, value_enum, default_value = "all", conflicts_with = "source")]
    mix: MixFlag,
    /// Save each finding in your rules as a scenario; a disagreement is always saved
    #[arg(long, requires = "source")]
    save: bool,
    #[command(flatten)]
    source: RuleSource,
}

#[derive(Clone, Copy, ValueEnum)]
enum MixFlag {
    /// Selectors of every shape, near misses and bind names
    All,
    /// Only selectors of two tests, to measure speed
    TwoTerms,
}

pub async fn run(args: Args) -> Result<ExitCode, Exit> {
    let given = if args.source.is_given() { Some(args.source.read().await?) } else { None };
    let rules = given.as_ref().map(|given| {
        let methods = [(Kind::Service, given.method(Kind::Service)?), (Kind::Task, given.method(Kind::Task)?)];
        Rules::new(&given.acl, &methods.into()).map_err(Exit::bad_input)
    });
    let rules = rules.transpose()?;

    let (budget, harness) = (args.flags.budget(), args.flags.consul.harness(NomadChoice::Any));
    let mut session = Session::start(&harness, &Scenario::default(), budget.seed, Clock::frozen()).await?;
    let fuzzed = async {
        session.issuer().prefetch(1);
        let cluster = session.start_consul().await?;
        let judge = Judge { consul: cluster.version().to_string(), runtime: cluster.launcher().runtime().to_string() };
        let mut bar = super::progress(budget);
        let progress = |totals: &Totals| {
            bar(totals);
            if harness.interrupt.is_cancelled() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let mix = if matches!(args.mix, MixFlag::TwoTerms) { Mix::TwoTerms } else { Mix::All };
        Ok::<_, Exit>(match &rules {
            Some(rules) => (judge, Found::Rules(rules.fuzz(&session, budget, progress).await?)),
            None => (judge, Found::Model(selectors::fuzz(&session, budget, mix, progress).await?)),
        })
    };
    let fuzzed = fuzzed.await;
    session.finish().await?;
    let (judge, found) = fuzzed?;
    let is_faulty = args.report(judge, &found)?;
    let is_incomplete = given.is_some_and(|given| given.is_incomplete);
    Ok(if is_faulty {
        FAULT
    } else if is_incomplete {
        BAD_INPUT
    } else {
        0
    }
    .into())
}

#[derive(Serialize)]
struct Judge {
    consul: String,
    runtime: String,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Found {
    Model(selectors::Report),
    Rules(selectors::rules::Report),
}

#[derive(Serialize)]
struct Document<'a> {
    #[serde(flatten)]
    judge: Judge,
    #[serde(flatten)]
    found: &'a Found,
    saved: Vec<String>,
}

impl Args {
    /// Saves and prints what was found, and says whether anything was.
    fn report(&self, judge: Judge, found: &Found) -> Result<bool, Exit> {
        let (totals, disagreement, findings, mut text) = match found {
            Found::Model(it) => (it.totals, &it.disagreement, &[][..], coverage(&it.coverage)),
            Found::Rules(it) => {
                (it.totals, &it.disagreement, &it.findings[..], it.findings.iter().map(finding).collect())
            }
        };
        let Totals { seed, seconds, cases, verdicts, disagreements } = totals;
        let mut scenarios = Vec::new();
        for (finding, number) in findings.iter().zip(1..).filter(|_| self.save) {
            scenarios.extend(finding.scenario.as_ref().map(|it| (format!("{}-{seed}-{number}", finding.id), it)));
        }
        if let Some(Disagreement { case, consul, model, scenario }) = disagreement {
            let _ =
                writeln!(text, "\nTHE MODEL DISAGREES with Consul on {case}\n  Consul: {consul}\n  model:  {model}");
            scenarios.push((format!("disagreement-{seed}"), scenario));
        }
        let mut saved = Vec::new();
        for (name, scenario) in scenarios {
            let path = self.flags.save(&name, scenario)?.display().to_string();
            let words = [vec![format!("understudy run {}", quote(&path))], self.flags.consul.replay()].concat();
            let _ = writeln!(text, "saved; replay: {}", words.join(" "));
            saved.push(path);
        }
        let traps = matches!(found, Found::Rules(_)).then(|| counted(findings.len(), "finding") + ", ");
        let _ = writeln!(
            text,
            "\n{cases} cases, {verdicts} verdicts, {}{} in {seconds:.1} s (Consul {}, {}, seed {seed})",
            traps.unwrap_or_default(),
            counted(disagreements as usize, "disagreement"),
            judge.consul,
            judge.runtime,
        );
        match self.flags.format {
            Format::Json => output::print_json(&Document { judge, found, saved }),
            Format::Text => output::print(text.trim_start()),
        }
        Ok(disagreements > 0 || !findings.is_empty())
    }
}

fn coverage(coverage: &Coverage) -> String {
    let Coverage {
        selectors, verdicts, operators, missing_claims, bind_names, distinct_selectors, unsupported, ..
    } = coverage;
    let mut text =
        format!("{distinct_selectors} distinct selectors; {unsupported} rules beyond the model were not sent\n");
    let tallies = [
        ("selectors, by first verdict", selectors),
        ("verdicts on selectors", verdicts),
        ("operators", operators),
        ("tests of missing claims", missing_claims),
        ("verdicts on bind names", bind_names),
    ];
    for (title, tally) in tallies.into_iter().filter(|(_, tally)| !tally.is_empty()) {
        let total = tally.values().sum::<u64>().max(1) as f64;
        let _ = writeln!(text, "{title}");
        for (kind, count) in tally {
            let _ = writeln!(text, "  {kind:<18}{count:>10}{:>7.1} %", 100.0 * *count as f64 / total);
        }
    }
    text
}

fn finding(Finding { id, message, remedy, confirmed, .. }: &Finding) -> String {
    let standing = if *confirmed { "confirmed on Consul" } else { "predicted, not confirmed on this Consul" };
    format!("{id} ({standing})\n  {message}\n  remedy: {remedy}\n")
}
