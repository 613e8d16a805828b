//! Times each command through the interface that users call, beside a baseline from the same run.

mod baseline;
mod check;
mod cloud;
mod histories;
mod issuer;
mod load;
pub mod measure;
pub mod real_nomad;
mod replay;
mod scenarios;
mod selectors;
mod table;

use std::{path::PathBuf, process::Command};

use anyhow::Result;
use table::Table;
use tempfile::TempDir;
use understudy_launch::{Launcher, Runtime};

use crate::parts::{self, Parts};

type Part = fn(&mut Bench) -> Result<()>;

const PARTS: Parts<Part> = &[
    ("migration", scenarios::migration),
    ("key-rotation", scenarios::key_rotation),
    ("suite", scenarios::suite),
    ("scale", scenarios::scale),
    ("issuer", issuer::serve),
    ("hcp-azure", cloud::hcp_azure),
    ("imds", cloud::imds),
    ("check", check::check),
    ("histories", histories::histories),
    ("selectors", selectors::selectors),
    ("real-nomad", real_nomad::migration),
    ("jwks", real_nomad::jwks),
];

/// Time each command beside its baseline; exits 1 if a target is missed
#[derive(clap::Args)]
pub struct Args {
    /// The parts to run; by default all
    #[arg(value_parser = parts::names(PARTS))]
    parts: Vec<String>,
}

pub struct Bench {
    understudy: PathBuf,
    /// The working folder of every command, so that only built-in scenarios are found.
    pub folder: TempDir,
    pub runtime: tokio::runtime::Runtime,
    pub table: Table,
}

impl Bench {
    pub fn understudy(&self, args: &[&str]) -> Command {
        let mut command = Command::new(&self.understudy);
        command.args(args).current_dir(&self.folder);
        command
    }

    pub fn launcher(&self, runtime: Runtime) -> Result<Launcher> {
        Ok(self.runtime.block_on(Launcher::prepare(&crate::tools::consul(runtime)))?)
    }
}

pub fn run(args: &Args) -> Result<bool> {
    let (understudy, runtime) = (crate::build::understudy("release")?, tokio::runtime::Runtime::new()?);
    let mut bench = Bench { understudy, folder: TempDir::new()?, runtime, table: Table::start() };
    for (name, part) in parts::chosen(PARTS, &args.parts) {
        if let Err(error) = part(&mut bench) {
            bench.table.not_run(name, &error);
        }
    }
    Ok(bench.table.all_met())
}
