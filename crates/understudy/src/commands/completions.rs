use std::process::ExitCode;

use clap::CommandFactory;

use crate::{Cli, output};

/// Print a completion script for a shell
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  understudy completions bash > ~/.local/share/bash-completion/completions/understudy"
)]
pub struct Args {
    shell: clap_complete::Shell,
}

pub fn run(args: &Args) -> ExitCode {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "understudy", &mut script);
    output::print(&String::from_utf8_lossy(&script));
    ExitCode::SUCCESS
}
