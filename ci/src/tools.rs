//! Real programs from conda-forge and PyPI, installed once into the user's cache.

use std::{path::PathBuf, process::Command};

use anyhow::{Context, Result, ensure};
use understudy_launch::{Options, Runtime};

/// The path of `program`, from the conda-forge package of that name and version.
pub fn conda(program: &str, version: &str) -> Result<PathBuf> {
    let prefix = understudy_launch::cache_folder().join("tools").join(format!("{program}-{version}"));
    let path = prefix.join("bin").join(program);
    if !path.exists() {
        let micromamba =
            which::which("micromamba").with_context(|| format!("installing {program} takes micromamba on PATH"))?;
        eprintln!("installing {program} {version} from conda-forge");
        let mut install = Command::new(micromamba);
        install.args(["create", "--quiet", "--yes", "--channel", "conda-forge", "--prefix"]).arg(&prefix);
        let output = install.arg(format!("{program}={version}")).output()?;
        ensure!(
            output.status.success(),
            "cannot install {program} {version}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
    }
    Ok(path)
}

/// The interpreter of a virtual environment that holds these pinned packages from PyPI.
pub fn python(packages: &[&str]) -> Result<PathBuf> {
    let prefix = understudy_launch::cache_folder().join("tools").join(packages.join("+").replace("==", "-"));
    let (python, complete) = (prefix.join("bin/python3"), prefix.join("complete"));
    if !complete.exists() {
        eprintln!("installing {} from PyPI", packages.join(" and "));
        let run = |command: &mut Command| {
            let output = command.output().context("this takes python3 on PATH")?;
            ensure!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
            Ok(())
        };
        run(Command::new("python3").args(["-m", "venv"]).arg(&prefix))?;
        run(Command::new(&python).args(["-m", "pip", "install", "--quiet"]).args(packages))?;
        std::fs::write(complete, "")?;
    }
    Ok(python)
}

/// The Consul that `UNDERSTUDY_CONSUL` names, or else the one that `understudy` would choose.
pub fn consul(runtime: Runtime) -> Options {
    let consul = std::env::var("UNDERSTUDY_CONSUL").ok().and_then(|choice| choice.parse().ok());
    Options { consul, runtime: Some(runtime), ..Options::default() }
}
