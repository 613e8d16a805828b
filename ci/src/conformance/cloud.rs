//! Real packer, azure-identity, msal and curl against the fakes. Each is a scenario, whose `exec` steps run the
//! client in a network namespace with loopback only and whose expectations read the fakes' journals.

use std::{path::Path, process::Command};

use anyhow::{Context, Result, ensure};

use crate::{build::repository, tools};

pub fn run(understudy: &Path) -> Result<bool> {
    let programs = [
        tools::conda("packer", "1.15.1")?,
        tools::python(&["azure-identity==1.27.1", "msal==1.40.0"])?,
        which::which("curl").context("this takes curl on PATH")?,
    ];
    let inherited = std::env::var_os("PATH").unwrap_or_default();
    let folders = programs.iter().filter_map(|program| Some(program.parent()?.to_owned()));
    let mut command = Command::new(understudy);
    command.env("PATH", std::env::join_paths(folders.chain(std::env::split_paths(&inherited)))?);
    // One at a time, because packer gives IMDS only a second.
    let status =
        command.args(["run", "--allow-exec", "--jobs", "1", "ci/conformance"]).current_dir(repository()).status()?;
    ensure!(matches!(status.code(), Some(0 | 1)), "the clients' scenarios could not be played");
    Ok(status.success())
}
