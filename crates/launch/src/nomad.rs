//! A real Nomad program, and agents of it on loopback.

use std::{
    fs, io,
    os::unix::fs::{PermissionsExt, chown},
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use rustix::process::Signal;
use semver::Version;
use serde_json::{Value, json};
use tokio::process::Command;

use crate::{Error, Port, Process, Scratch, agent_config::merge, launcher::ENVIRONMENT, stray};

/// Root's agents run as `nobody`: as root, Nomad would change the machine's cgroups and mounts.
const NOBODY: u32 = 65_534;
const REMEDY: &str = "Give --nomad the path of a Nomad program from 1.6 to 2.0, or a release to simulate.";
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Debug)]
pub struct NomadProgram {
    path: PathBuf,
    version: Version,
    /// Holds a copy, if the agents' user may not run the original.
    _copy: Option<Arc<Scratch>>,
}

/// One agent. It keeps its ports and its data across restarts, and takes its tasks with it when dropped.
#[derive(Debug)]
pub struct NomadAgent {
    program: NomadProgram,
    name: String,
    pub http: Port,
    pub rpc: Port,
    serf: Port,
    process: Option<Process>,
    scratch: Scratch,
}

impl NomadProgram {
    pub async fn inspect(path: &Path) -> Result<Self, Error> {
        let unusable = |what: String, log: &str| Error::program(path.display().to_string(), what, REMEDY, log);
        let cannot_run = |error: io::Error| unusable(format!("cannot be run: {error}"), "");
        let (scratch, mut found) = (open_scratch()?, path.canonicalize().map_err(cannot_run)?);
        let ask = |program: &Path| {
            let mut command = command(program, &scratch);
            command.arg("version");
            spawn(command, &scratch.path().join("version.log"))
        };
        let (mut process, is_copied) = match ask(&found) {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied && is_root() && found.is_file() => {
                let copy = scratch.path().join("nomad");
                fs::copy(&found, &copy).and_then(|_| set_mode(&copy, 0o755)).map_err(Error::scratch(&copy))?;
                found = copy;
                (ask(&found).map_err(cannot_run)?, true)
            }
            other => (other.map_err(cannot_run)?, false),
        };
        let _ = tokio::time::timeout(Duration::from_secs(10), process.wait()).await;
        let log = process.log();
        let number = log.lines().find_map(|line| line.strip_prefix("Nomad v")?.split([' ', '+', '-']).next());
        let version = number.and_then(|it| it.parse().ok()).ok_or_else(|| unusable("is not Nomad".to_owned(), &log))?;
        Ok(Self { path: found, version, _copy: is_copied.then(|| scratch.into()) })
    }

    pub fn version(&self) -> &Version {
        &self.version
    }
}

impl NomadAgent {
    pub fn new(program: &NomadProgram, name: &str) -> Result<Self, Error> {
        let (http, rpc, serf) = (Port::reserve()?, Port::reserve()?, Port::reserve()?);
        let (program, name) = (program.clone(), name.to_owned());
        Ok(Self { program, name, http, rpc, serf, process: None, scratch: open_scratch()? })
    }

    /// The folder that only the agent's user can enter. Its data is in `data`.
    pub fn home(&self) -> PathBuf {
        home(&self.scratch)
    }

    /// Writes a file into the agent's home.
    pub fn write(&self, name: &str, content: &str) -> Result<PathBuf, Error> {
        let path = self.home().join(name);
        fs::write(&path, content).and_then(|()| hand_over(&path)).map_err(Error::scratch(&path))?;
        Ok(path)
    }

    /// Starts the agent with `settings` laid over ours, which keep it on loopback and away from clouds and Consul.
    pub fn start(&mut self, settings: &Value, environment: &[(&str, &str)]) -> Result<(), Error> {
        let mut config = json!({
            "name": self.name,
            "data_dir": self.home().join("data"),
            "bind_addr": "127.0.0.1",
            "disable_update_check": true,
            "ports": { "http": self.http.number, "rpc": self.rpc.number, "serf": self.serf.number },
            "advertise": { "http": "127.0.0.1", "rpc": "127.0.0.1", "serf": "127.0.0.1" },
            "consul": { "address": "127.0.0.1:0", "auto_advertise": false, "server_auto_join": false, "client_auto_join": false },
            "client": {
                "network_interface": "lo",
                "options": {
                    "\"fingerprint.denylist\"": "env_aws,env_gce,env_azure,env_digitalocean,vault",
                    "\"driver.allowlist\"": "raw_exec",
                },
            },
        });
        merge(&mut config, settings);
        let mut command = command(&self.program.path, &self.scratch);
        command.args(["agent", "-config"]).arg(self.write("agent.hcl", &hcl(&config))?).envs(environment.to_vec());
        let process = spawn(command, &self.scratch.path().join("agent.log"));
        self.process = Some(process.map_err(|error| self.failure(&format!("cannot be run: {error}")))?);
        Ok(())
    }

    /// Polls until `is_ready`, for as long as the agent lives.
    pub async fn until(&mut self, what: &str, is_ready: impl AsyncFn() -> bool) -> Result<(), Error> {
        let started = Instant::now();
        while !is_ready().await {
            self.check()?;
            if started.elapsed() > PATIENCE {
                return Err(self.failure(&format!("did not {what} within {PATIENCE:?}")));
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        Ok(())
    }

    /// Fails if the agent has exited by itself.
    pub fn check(&mut self) -> Result<(), Error> {
        let status = self.process.as_mut().and_then(Process::exit_status);
        status.map_or(Ok(()), |status| Err(self.failure(&format!("ended with {status}"))))
    }

    /// Lets the agent leave Consul and exit. Its tasks go on running.
    pub async fn stop(&mut self) {
        let Some(mut process) = self.process.take() else { return };
        process.signal(Signal::INT);
        let _ = tokio::time::timeout(PATIENCE, process.wait()).await;
    }

    pub fn failure(&self, what: &str) -> Error {
        let log = self.process.as_ref().map(Process::log).unwrap_or_default();
        Error::program(format!("Nomad {} ({})", self.program.version, self.name), what, REMEDY, &log)
    }
}

impl Drop for NomadAgent {
    fn drop(&mut self) {
        stray::end_all(self.scratch.path());
    }
}

fn command(program: &Path, scratch: &Scratch) -> Command {
    let (mut command, home) = (Command::new(program), home(scratch));
    command.env_clear().envs(ENVIRONMENT).env("PATH", "/usr/bin:/bin").env("HOME", &home).env("TMPDIR", &home);
    command.env(stray::MARK, scratch.path()).current_dir(&home);
    command
}

fn spawn(command: Command, log: &Path) -> io::Result<Process> {
    if is_root() { Process::spawn_as(NOBODY, command, log) } else { Process::spawn(command, log) }
}

fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

fn home(scratch: &Scratch) -> PathBuf {
    scratch.path().join("home")
}

/// A scratch folder that the agents' user can pass through, to a home of its own.
fn open_scratch() -> Result<Scratch, Error> {
    let scratch = Scratch::create()?;
    let home = home(&scratch);
    let open = || {
        let is_closed = |folder: &&Path| folder.metadata().is_ok_and(|it| it.permissions().mode() & 0o001 == 0);
        if let Some(folder) = scratch.path().ancestors().skip(1).find(is_closed).filter(|_| is_root()) {
            return Err(io::Error::other(format!("Nomad runs as `nobody`, who may not enter {}", folder.display())));
        }
        fs::create_dir(&home)?;
        set_mode(&home, 0o700)?;
        hand_over(&home)?;
        set_mode(scratch.path(), if is_root() { 0o711 } else { 0o700 })
    };
    open().map_err(Error::scratch(&home))?;
    Ok(scratch)
}

fn hand_over(path: &Path) -> io::Result<()> {
    if is_root() { chown(path, Some(NOBODY), Some(NOBODY)) } else { Ok(()) }
}

fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, fs::Permissions::from_mode(mode))
}

/// Objects become blocks, and `null` is left out. Nomad's reader of JSON mistakes nested blocks for unknown keys.
fn hcl(block: &Value) -> String {
    let member = |(name, value): (&String, &Value)| match value {
        Value::Null => String::new(),
        Value::Object(_) => format!("{name} {{\n{}}}\n", hcl(value)),
        // After `${`, HCL would read past a closing quote.
        _ => format!("{name} = {}\n", value.to_string().replace('$', "\\u0024")),
    };
    block.as_object().into_iter().flatten().map(member).collect()
}
