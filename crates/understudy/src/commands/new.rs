use std::{fs, io::Write, path::Path, process::ExitCode};

use crate::{
    catalog::{Catalog, LOCAL},
    exit::Exit,
    flags::quote,
    output,
};

const STARTER: &str = include_str!("starter.yaml");

/// Write a commented scenario that passes, to start your own from
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  understudy new my-bug\n  understudy new reports/my-bug.yaml")]
pub struct Args {
    /// A name, for scenarios/NAME.yaml, or the file's path
    #[arg(value_name = "NAME|PATH", default_value = "my-scenario", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    name: String,
}

pub fn run(Args { name }: &Args) -> Result<ExitCode, Exit> {
    let is_path = name.contains('/') || name.ends_with(".yaml") || name.ends_with(".yml");
    let path = if is_path { name.into() } else { Path::new(LOCAL).join(format!("{name}.yaml")) };
    if path.exists() {
        return Err(Exit::bad_input(format!("{} exists already; choose another name", path.display())));
    }
    if !is_path && Catalog::new().all().is_ok_and(|all| all.iter().any(|entry| entry.handle == *name)) {
        return Err(Exit::bad_input(format!("there is a scenario named `{name}` already; choose another name")));
    }
    let file = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::File::create_new(&path));
    let written = file.and_then(|mut file| file.write_all(STARTER.as_bytes()));
    written.map_err(|error| Exit::bad_input(format!("cannot write {}: {error}", path.display())))?;
    output::print(&format!("wrote {}\nplay it with: understudy run {}\n", path.display(), quote(name)));
    Ok(ExitCode::SUCCESS)
}
