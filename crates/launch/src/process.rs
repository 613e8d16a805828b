use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    process::{ExitStatus, Stdio},
};

use process_wrap::tokio::{ChildWrapper, CommandWrap, KillOnDrop, ProcessGroup, PropagateThreadDeath};
use rustix::process::{Signal, getpid, getppid, set_parent_process_death_signal};
use tokio::process::Command;

/// A child that writes to a log file and cannot outlive us, even if we are killed.
///
/// Linux ties that to the spawning thread, so never spawn one from tokio's blocking pool.
#[derive(Debug)]
pub struct Process {
    child: Box<dyn ChildWrapper>,
    log: PathBuf,
}

impl Process {
    pub fn spawn(command: Command, log: &Path) -> io::Result<Self> {
        let mut command = Self::wrap(command, log)?;
        let child = command.wrap(PropagateThreadDeath::new(Signal::KILL.as_raw())?).spawn()?;
        Ok(Self { child, log: log.to_owned() })
    }

    /// Root's way to run a child under another user and group id.
    pub(crate) fn spawn_as(id: u32, mut command: Command, log: &Path) -> io::Result<Self> {
        // `PropagateThreadDeath` probes the parent with a signal, which another user may not send.
        let parent = Some(getpid());
        let tie = move || {
            set_parent_process_death_signal(Some(Signal::KILL))?;
            if getppid() == parent { Ok(()) } else { Err(io::ErrorKind::Interrupted.into()) }
        };
        // SAFETY: `tie` makes two system calls; it neither allocates nor locks.
        #[allow(unsafe_code)]
        unsafe {
            command.uid(id).gid(id).pre_exec(tie);
        }
        Ok(Self { child: Self::wrap(command, log)?.spawn()?, log: log.to_owned() })
    }

    fn wrap(mut command: Command, log: &Path) -> io::Result<CommandWrap> {
        let file = File::options().create(true).append(true).open(log)?;
        command.stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file);
        let mut command = CommandWrap::from(command);
        // In a group of its own, Ctrl-C reaches only us, and we decide the order of the teardown.
        command.wrap(KillOnDrop).wrap(ProcessGroup::leader());
        Ok(command)
    }

    pub fn signal(&self, signal: Signal) {
        // It fails only when the child has exited, which `exit_status` reports.
        let _ = self.child.signal(signal.as_raw());
    }

    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().ok().flatten()
    }

    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.child.wait().await
    }

    pub async fn kill(&mut self) {
        if self.exit_status().is_none() {
            self.signal(Signal::KILL);
            let _ = self.wait().await;
        }
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }
}
