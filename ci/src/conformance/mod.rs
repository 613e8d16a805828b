//! Compares the fakes with the real programs.

mod cloud;
pub mod nomad;

use std::path::Path;

use anyhow::Result;

use crate::{
    build,
    parts::{self, Parts},
};

/// Given the built `understudy`, whether everything agreed.
type Part = fn(&Path) -> Result<bool>;

const PARTS: Parts<Part> =
    &[("cloud", cloud::run), ("nomad", nomad::scenarios), ("nomad-api", nomad::api), ("nomad-filter", nomad::filter)];

/// Compare the fakes with the real programs; exits 1 if they disagree
#[derive(clap::Args)]
pub struct Args {
    /// The parts to run; by default all
    #[arg(value_parser = parts::names(PARTS))]
    parts: Vec<String>,
    #[command(flatten)]
    build: build::Flags,
}

pub fn run(args: &Args) -> Result<bool> {
    let understudy = args.build.understudy()?;
    // A part that cannot run does not keep the others from running.
    let results: Vec<_> = parts::chosen(PARTS, &args.parts).map(|(_, part)| part(&understudy)).collect();
    results.into_iter().try_fold(true, |agreed, result| Ok(result? && agreed))
}
