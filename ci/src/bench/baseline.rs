//! What the figures are held against. None of it goes through the runner.

use std::{
    os::unix::fs::PermissionsExt,
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use serde_json::json;
use understudy_consul::{Consul, Slot, Token};
use understudy_launch::{ENVIRONMENT, Launcher, Port};

use super::{Bench, measure::timed};

/// A `-dev` agent with ACLs, started by hand.
pub struct BareConsul {
    pub consul: Consul,
    /// From the start of the command to the first ACL request that succeeds.
    pub ready_ms: f64,
    stop: Option<Box<dyn FnOnce()>>,
}

impl BareConsul {
    /// As a process, or through the `docker` command if the launcher has an image.
    pub fn start(bench: &Bench, launcher: &Launcher) -> Result<Self> {
        Self::start_with(bench, launcher, &Token::new("baseline"), &[("CHECKPOINT_DISABLE", "1")])
    }

    /// With the harness's tuning of Go, so that a floor does not flatter the harness.
    pub fn like_ours(bench: &Bench, launcher: &Launcher, management: &Token) -> Result<Self> {
        Self::start_with(bench, launcher, management, &ENVIRONMENT)
    }

    fn start_with(bench: &Bench, launcher: &Launcher, token: &Token, environment: &[(&str, &str)]) -> Result<Self> {
        let _runtime = bench.runtime.enter();
        let ports = [Port::reserve()?, Port::reserve()?, Port::reserve()?];
        let mut config = json!({
            "node_name": "server",
            "bind_addr": "127.0.0.1",
            "disable_update_check": true,
            "log_level": "info",
            "connect": { "enabled": false },
            "limits": { "http_max_conns_per_client": 10_000 },
            "ports": { "http": ports[0].number, "server": ports[1].number, "serf_lan": ports[2].number, "serf_wan": -1, "dns": -1, "grpc": -1 },
            "acl": { "enabled": true, "default_policy": "deny", "tokens": { "agent": token.expose() } },
        });
        config["acl"]["tokens"][Slot::InitialManagement.name(launcher.version())] = token.expose().into();
        let file = bench.folder.path().join("bare-consul.json");
        std::fs::write(&file, config.to_string())?;
        std::fs::set_permissions(&file, std::fs::Permissions::from_mode(0o644))?;
        let args = ["agent".to_owned(), "-dev".to_owned(), format!("-config-file={}", file.display())];
        let consul = Consul::new(&format!("http://{}", ports[0].address())).with_token(token);

        let started = Instant::now();
        let stop: Box<dyn FnOnce()> = if let Some(image) = launcher.image() {
            let mut docker = Command::new("docker");
            docker.args(["run", "--detach", "--network=host", "--env=CHECKPOINT_DISABLE=1", "--entrypoint=consul"]);
            let (_, id) = timed(docker.arg(format!("--volume={0}:{0}", file.display())).arg(image).args(args))?;
            Box::new(move || drop(timed(Command::new("docker").args(["rm", "--force", id.trim()]))))
        } else {
            let mut command = Command::new(launcher.binary().context("no Consul binary")?);
            let mut child =
                command.args(args).env_clear().envs(environment.iter().copied()).stdout(Stdio::null()).spawn()?;
            Box::new(move || drop(child.kill().and_then(|()| child.wait())))
        };
        let mut bare = Self { consul, ready_ms: 0.0, stop: Some(stop) };
        while !bench.runtime.block_on(bare.consul.get("acl/token/self").send()).is_ok() {
            ensure!(started.elapsed() < Duration::from_secs(30), "the bare Consul did not become ready");
            std::thread::sleep(Duration::from_millis(1));
        }
        bare.ready_ms = started.elapsed().as_secs_f64() * 1e3;
        Ok(bare)
    }
}

impl Drop for BareConsul {
    fn drop(&mut self) {
        self.stop.take().into_iter().for_each(|stop| stop());
    }
}

pub const BARE_START: &str = "bare Consul start";

pub fn bare_start(bench: &Bench, launcher: &Launcher) -> Result<f64> {
    Ok(BareConsul::start(bench, launcher)?.ready_ms)
}

pub fn bare_start_and_removal(bench: &Bench, launcher: &Launcher) -> Result<f64> {
    let started = Instant::now();
    drop(BareConsul::start(bench, launcher)?);
    Ok(started.elapsed().as_secs_f64() * 1e3)
}

pub const OPENSSL: &str = "`openssl speed rsa2048`";

/// Signatures for each CPU-second.
pub fn openssl_signatures() -> Result<f64> {
    let (_, report) = timed(Command::new("openssl").args(["speed", "-mr", "-seconds", "2", "rsa2048"]))?;
    let figure = report.lines().find_map(|line| line.strip_prefix("+F2:")?.split(':').nth(2)?.parse().ok());
    figure.context("openssl printed no figure")
}
