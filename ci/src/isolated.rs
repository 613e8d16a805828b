//! Real Nomad runs only in a network namespace with loopback alone. `understudy exec` makes one, and this program
//! starts itself again inside it.

use std::{
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tokio::runtime::Runtime;
use understudy_consul::Consul;
use understudy_launch::{Launcher, NomadAgent, NomadProgram};

use crate::{bench, conformance, tools};

/// Work that needs the namespace.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Work {
    Scenarios,
    Api,
    Filter,
    Migration,
    Median,
    JwksRate,
}

#[derive(clap::Args)]
pub struct Args {
    work: Work,
    understudy: PathBuf,
    /// The Nomad releases to use.
    releases: Vec<String>,
}

/// Whoever holds this is inside the namespace.
pub struct Isolated {
    pub understudy: PathBuf,
    pub releases: Vec<String>,
    pub runtime: Runtime,
}

/// A real Nomad server with no client and no Consul, stopped when dropped.
pub struct BareNomad {
    pub url: String,
    _agent: NomadAgent,
}

/// Installs what the work needs while there is a network, and returns the command that does it.
pub fn command(understudy: &Path, work: Work, releases: &[&str]) -> Result<Command> {
    releases.iter().try_for_each(|release| tools::conda("nomad", release).map(drop))?;
    let options = tools::consul(understudy_launch::Runtime::Process);
    let launcher = Runtime::new()?.block_on(Launcher::prepare(&options))?;
    let cache = understudy_launch::cache_folder();
    let work = clap::ValueEnum::to_possible_value(&work).expect("no value is skipped");

    let mut command = Command::new(understudy);
    command.env("UNDERSTUDY_CONSUL", launcher.binary().context("no Consul binary")?);
    command.env("UNDERSTUDY_RUNTIME", "process").args(["exec", "--", "env"]);
    command.arg(format!("XDG_CACHE_HOME={}", cache.parent().context("no cache folder")?.display()));
    command.arg(std::env::current_exe()?).args(["isolated", work.get_name()]).arg(understudy).args(releases);
    Ok(command)
}

pub fn run(Args { work, understudy, releases }: Args) -> Result<bool> {
    let devices = std::fs::read_to_string("/proc/self/net/dev")?;
    let mut names = devices.lines().filter_map(|line| Some(line.split_once(':')?.0.trim()));
    ensure!(names.all(|name| name == "lo"), "this network has more than loopback; use `conformance` or `bench`");
    let isolated = Isolated { understudy, releases, runtime: Runtime::new()? };
    match work {
        Work::Scenarios => conformance::nomad::scenarios::compare(&isolated),
        Work::Api => conformance::nomad::api::compare(&isolated),
        Work::Filter => conformance::nomad::filter::compare(&isolated),
        Work::Migration => bench::real_nomad::time_migration(&isolated),
        Work::Median => bench::real_nomad::time_scenarios(&isolated),
        Work::JwksRate => bench::real_nomad::load_jwks(&isolated),
    }
}

impl Isolated {
    pub fn nomad(&self, release: &str) -> Result<PathBuf> {
        tools::conda("nomad", release)
    }

    pub fn program(&self, release: &str) -> Result<NomadProgram> {
        Ok(self.runtime.block_on(NomadProgram::inspect(&self.nomad(release)?))?)
    }

    /// Returns once the server has its first key.
    pub fn bare_nomad(&self, release: &str, oidc_issuer: Option<&str>) -> Result<BareNomad> {
        let program = self.program(release)?;
        self.runtime.block_on(async {
            let mut agent = NomadAgent::new(&program, "bare")?;
            let server = json!({ "enabled": true, "bootstrap_expect": 1, "oidc_issuer": oidc_issuer });
            agent.start(&json!({ "server": server }), &[])?;
            let url = format!("http://{}", agent.http.address());
            let keys = Consul::new(&url).with_timeout(Duration::from_secs(10)).get("operator/keyring/keys");
            let has_key = async || keys.send().await.json::<Vec<Value>>().is_ok_and(|keys| !keys.is_empty());
            agent.until("make a key", has_key).await?;
            Ok(BareNomad { url, _agent: agent })
        })
    }

    pub fn understudy(&self, args: &[&str]) -> Command {
        let mut command = Command::new(&self.understudy);
        command.args(args).current_dir(crate::build::repository());
        command
    }
}
