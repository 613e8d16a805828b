//! The `understudy` command line. Results go to standard output, progress and errors to standard error.

mod catalog;
mod cloud;
mod commands;
mod exit;
mod flags;
mod input;
mod interrupt;
mod output;
mod rule_source;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use commands::*;

use crate::exit::Exit;

const EXAMPLES: &str = "Examples:
  understudy run migration
  understudy new my-bug && understudy run my-bug
  understudy check infra/
  understudy serve nomad

Exit codes: 0 all held; 1 an expectation failed or a fault was found; 2 bad usage or input; 3 the harness could not run.";

/// Rehearse Nomad, Azure and HCP workload identity against a real Consul
#[derive(Parser)]
#[command(name = "understudy", bin_name = "understudy", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Run(run::Args),
    List(list::Args),
    New(new::Args),
    Lint(lint::Args),
    Check(Box<check::Args>),
    Serve(serve::Args),
    Selector(selector::Args),
    Explain(Box<explain::Args>),
    Fuzz(fuzz::Args),
    Exec(exec::Args),
    JwksSync(Box<understudy_jwks_sync::command::Args>),
    Schema(schema::Args),
    Doctor(doctor::Args),
    /// Remove the containers and scratch folders of runs that were killed
    #[command(after_help = "Example:\n  understudy clean")]
    Clean,
    Completions(completions::Args),
}

pub fn main() -> ExitCode {
    let command = Cli::parse().command;
    let runtime = match tokio::runtime::Runtime::new() {
        Ok(runtime) => runtime,
        Err(error) => return Exit::harness(format!("cannot start threads: {error}")).report(),
    };
    let ended = runtime.block_on(command.run());
    // Keys that were being generated ahead are no longer needed.
    runtime.shutdown_background();
    interrupt::exit_code().unwrap_or_else(|| ended.unwrap_or_else(Exit::report))
}

impl Command {
    async fn run(self) -> Result<ExitCode, Exit> {
        match self {
            Self::Run(args) => run::run(args).await,
            Self::List(args) => list::run(&args),
            Self::New(args) => new::run(&args),
            Self::Lint(args) => lint::run(&args),
            Self::Check(args) => check::run(*args).await,
            Self::Serve(args) => serve::run(args).await,
            Self::Selector(args) => selector::run(&args),
            Self::Explain(args) => explain::run(*args).await,
            Self::Fuzz(args) => fuzz::run(args).await,
            Self::Exec(args) => exec::run(args).await,
            Self::JwksSync(args) => Ok(understudy_jwks_sync::command::run(*args).await),
            Self::Schema(args) => Ok(schema::run(&args)),
            Self::Doctor(args) => doctor::run(&args).await,
            Self::Clean => clean::run().await,
            Self::Completions(args) => Ok(completions::run(&args)),
        }
    }
}
