use std::process::ExitCode;

use crate::output;

/// Print the JSON Schema of scenario files, for editors
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  understudy schema > scenario.schema.json\n  understudy schema --steps | less")]
pub struct Args {
    /// Print the reference of every step instead, as Markdown
    #[arg(long)]
    steps: bool,
}

pub fn run(args: &Args) -> ExitCode {
    match args.steps {
        true => output::print(&understudy_scenario::step_reference()),
        false => output::print(&format!("{:#}\n", understudy_scenario::json_schema())),
    }
    ExitCode::SUCCESS
}
