//! Builds the program under test.

use std::{
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("ci/ lies in the repository")
}

#[derive(clap::Args)]
pub struct Flags {
    /// The cargo profile in which understudy is built
    #[arg(long, default_value = "release")]
    pub profile: String,
}

impl Flags {
    pub fn understudy(&self) -> Result<PathBuf> {
        understudy(&self.profile)
    }
}

/// The path of `understudy`, freshly built in this cargo profile.
pub fn understudy(profile: &str) -> Result<PathBuf> {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    // The whole workspace, so that the libraries are those that the tests and this program were built with.
    cargo.args([
        "build",
        "--workspace",
        "--bin",
        "understudy",
        "--message-format=json-render-diagnostics",
        "--profile",
        profile,
    ]);
    let output = cargo.current_dir(repository()).stderr(Stdio::inherit()).output().context("cannot run cargo")?;
    ensure!(output.status.success(), "understudy does not build");
    let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>().flatten();
    messages
        .filter_map(|message| message["executable"].as_str().map(PathBuf::from))
        .last()
        .context("cargo built no program")
}
