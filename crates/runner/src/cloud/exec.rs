//! The `exec` step.

use std::time::Duration;

use rustix::process::Signal;
use secrecy::ExposeSecret;
use tokio::process::Command;
use understudy_launch::Process;
use understudy_scenario::{Step, action::Exec};

use super::{Network, StartError};
use crate::{Session, Stop};

const USUAL_TIMEOUT: Duration = Duration::from_secs(60);
const LINES_SHOWN: usize = 8;

/// Ends whatever the program left running in its process group, however the step ends.
struct Group(Process);

impl Drop for Group {
    fn drop(&mut self) {
        self.0.signal(Signal::KILL);
    }
}

impl Session {
    pub(super) async fn exec(&mut self, exec: &Exec, step: &Step) -> Result<String, Stop> {
        if !self.harness.allow_exec {
            return Err(Stop::Skipped("only `understudy run --allow-exec` lets a step run a program".to_owned()));
        }
        let (program, folder) = (&exec.command[0], self.fakes.cloud.folder()?);
        let mut command = Command::new(program);
        command.args(&exec.command[1..]).current_dir(&folder).env_clear();
        command.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.envs(exec.keep_home.then_some(("HOME", &folder))).envs(&exec.env);
        let log = self.fakes.cloud.scratch()?.write("exec.log", "")?;
        let started = self.start_program(command, Network::Private, |command| Process::spawn(command, &log).map(Group));
        let (mut group, _running) = started.await.map_err(|error| match error {
            StartError::NoNamespace(error) => {
                Stop::Broken(format!("cannot make a network namespace for `{program}`: {error}"))
            }
            StartError::NotRun(error) => Stop::Broken(format!("cannot run `{program}`: {error}")),
            StartError::Harness(stop) => stop,
        })?;

        let (before, flow) = (self.clock.elapsed(), self.clock.flow());
        let ended = tokio::time::timeout(step.timeout.map_or(USUAL_TIMEOUT, |it| it.0), group.0.wait()).await;
        drop(flow);
        self.let_time_tell(self.clock.elapsed().saturating_sub(before)).await?;

        let status = ended.ok().and_then(Result::ok);
        let secrets = self.fakes.cloud.keys.values().map(|key| key.client_secret.expose_secret());
        let output = secrets.fold(group.0.log(), |output, secret| output.replace(secret, "<secret>"));
        let ending = status.map_or_else(|| "no end before the deadline".to_owned(), |status| status.to_string());
        let (code, text) = (exec.exits.unwrap_or(0), exec.prints.as_deref().unwrap_or_default());
        let wanted = format!(
            "exit status: {code}{}",
            exec.prints.as_ref().map(|it| format!(", and {it:?}")).unwrap_or_default()
        );
        if status.and_then(|status| status.code()) == Some(code) && output.contains(text) {
            return Ok(wanted);
        }
        let lines: Vec<_> = output.trim().lines().collect();
        Err(Stop::unmet(
            wanted,
            format!("{ending}, after:\n{}", lines[lines.len().saturating_sub(LINES_SHOWN)..].join("\n")),
        ))
    }
}
