use std::process::ExitCode;

use serde_json::json;
use understudy_report::console::FAINT;

use crate::{catalog::Catalog, exit::Exit, flags::Format, output};

/// List the scenarios: those built in, and those in ./scenarios
#[derive(clap::Args)]
#[command(after_help = "Example:\n  understudy list --tag field")]
pub struct Args {
    /// Only those with this tag
    #[arg(long)]
    tag: Vec<String>,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: &Args) -> Result<ExitCode, Exit> {
    // One unfinished file must not hide the others.
    let (mut scenarios, mut code) = (Vec::new(), ExitCode::SUCCESS);
    for entry in Catalog::new().all()? {
        match entry.load() {
            Ok(scenario) => scenarios.push(scenario),
            Err(mistake) => code = Exit::from(mistake).report(),
        }
    }
    super::run::check_tags(&args.tag, scenarios.iter())?;
    scenarios.retain(|scenario| args.tag.is_empty() || super::run::has_tag(scenario, &args.tag));
    if args.format == Format::Json {
        let entry = |it: &understudy_scenario::Scenario| json!({ "name": it.name, "about": it.about, "tags": it.tags, "file": it.at.file() });
        output::print_json(&json!({ "scenarios": scenarios.iter().map(entry).collect::<Vec<_>>() }));
        return Ok(code);
    }
    let width = scenarios.iter().map(|scenario| scenario.name.len()).max().unwrap_or(0);
    for scenario in scenarios {
        let about = scenario.about.split_inclusive(". ").next().unwrap_or_default().trim().replace('\n', " ");
        let tags: String = scenario.tags.iter().map(|tag| format!(" {FAINT}[{tag}]{FAINT:#}")).collect();
        output::print(&format!("{:width$}  {about}{tags}\n", scenario.name));
    }
    Ok(code)
}
