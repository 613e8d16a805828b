//! The simulated Nomad against the real releases.

pub mod api;
mod calls;
mod claims;
pub mod filter;
pub mod scenarios;

use std::{path::Path, sync::LazyLock};

use anyhow::{Result, ensure};
use regex::Regex;

use crate::isolated::{self, Work};

const RELEASES: [&str; 4] = ["1.6.3", "1.7.7", "1.9.7", "1.11.3"];

static UUID: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}").expect("valid"));

pub fn scenarios(understudy: &Path) -> Result<bool> {
    in_namespace(understudy, Work::Scenarios, &RELEASES)
}

pub fn api(understudy: &Path) -> Result<bool> {
    in_namespace(understudy, Work::Api, &RELEASES)
}

/// 1.11.3 has go-bexpr 0.1.16, which is the release that the model follows.
pub fn filter(understudy: &Path) -> Result<bool> {
    in_namespace(understudy, Work::Filter, &["1.11.3"])
}

fn in_namespace(understudy: &Path, work: Work, releases: &[&str]) -> Result<bool> {
    let status = isolated::command(understudy, work, releases)?.status()?;
    ensure!(matches!(status.code(), Some(0 | 1)), "real Nomad could not be compared with");
    Ok(status.success())
}

/// Prints both sides if they differ, and returns whether they agree.
fn agree(what: &str, fake: &str, real: &str) -> bool {
    if fake != real {
        let indented = |text: &str| text.replace('\n', "\n          ");
        println!("DIFFERS {what}\n    fake: {}\n    real: {}", indented(fake), indented(real));
    }
    fake == real
}
