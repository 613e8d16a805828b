//! Compares the fakes with the real programs.

mod cloud;
pub mod nomad;

use std::path::Path;

use anyhow::Result;
use clap::builder::PossibleValuesParser;

/// Given the built `understudy`, whether everything agreed.
type Part = fn(&Path) -> Result<bool>;

const PARTS: &[(&str, Part)] =
    &[("cloud", cloud::run), ("nomad", nomad::scenarios), ("nomad-api", nomad::api), ("nomad-filter", nomad::filter)];

/// Compare the fakes with the real programs; exits 1 if they disagree
#[derive(clap::Args)]
pub struct Args {
    /// The parts to run; by default all
    #[arg(value_parser = PossibleValuesParser::new(PARTS.iter().map(|(name, _)| name)))]
    parts: Vec<String>,
}

pub fn run(args: &Args) -> Result<bool> {
    let understudy = crate::build::understudy("dev")?;
    let chosen = PARTS.iter().filter(|(name, _)| args.parts.is_empty() || args.parts.iter().any(|it| it == name));
    // A part that cannot run does not keep the others from running.
    let results: Vec<_> = chosen.map(|(_, part)| part(&understudy)).collect();
    results.into_iter().try_fold(true, |agreed, result| Ok(result? && agreed))
}
