use std::process::ExitCode;

use understudy_report::console::counted;
use understudy_scenario::{Action, Scenario};

use crate::{
    catalog::Catalog,
    exit::{BAD_INPUT, Exit},
    output,
};

/// Check scenario files without starting anything
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  understudy lint\n  understudy lint my-bug")]
pub struct Args {
    /// Scenarios, files or folders; by default every scenario
    #[arg(value_name = "NAME|PATH")]
    scenarios: Vec<String>,
}

pub fn run(args: &Args) -> Result<ExitCode, Exit> {
    let catalog = Catalog::new();
    let entries = if args.scenarios.is_empty() { catalog.all()? } else { catalog.find_all(&args.scenarios)? };
    let loaded = entries.iter().map(|entry| if entry.is_shared_setup() { entry.load_setup() } else { entry.load() });
    let loaded = loaded.inspect(|loaded| {
        let steps = loaded.iter().flat_map(Scenario::all_steps);
        for step in steps.filter(|step| matches!(step.action, Action::Exec(_))) {
            output::progress(&format!("note: {} runs a program, which takes --allow-exec", step.at));
        }
    });
    let mut mistakes: Vec<_> = loaded.filter_map(Result::err).map(|mistake| mistake.to_string()).collect();
    let faulty = mistakes.len();
    // A mistake in a shared file shows once.
    mistakes.dedup();
    mistakes.iter().for_each(|mistake| output::progress(mistake));
    output::print(&format!("{} checked, {faulty} with a mistake\n", counted(entries.len(), "file")));
    Ok(if faulty == 0 { ExitCode::SUCCESS } else { BAD_INPUT.into() })
}
