//! What `cargo xtask` runs beside the tests. All of it drives the built `understudy` from outside, as a user would.

mod bench;
mod build;
mod conformance;
mod isolated;
mod nightly;
mod parts;
mod soak;
mod tools;

use std::process::ExitCode;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    Bench(bench::Args),
    Conformance(conformance::Args),
    Nightly(nightly::Args),
    Soak(soak::Args),
    #[command(hide = true)]
    Isolated(isolated::Args),
}

fn main() -> ExitCode {
    let held = match Task::parse() {
        Task::Bench(args) => bench::run(&args),
        Task::Conformance(args) => conformance::run(&args),
        Task::Nightly(args) => nightly::run(&args),
        Task::Soak(args) => soak::run(&args),
        Task::Isolated(args) => isolated::run(args),
    };
    match held {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::from(1),
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(3)
        }
    }
}
