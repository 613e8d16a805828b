//! Nomad's tasks, executors and loggers outlive their agent by design. They are known by a mark that they inherit.

use std::{
    fs,
    os::unix::ffi::OsStrExt,
    path::Path,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, kill_process};

/// The variable that holds the scratch folder of the agent from which a process descends.
pub(crate) const MARK: &str = "UNDERSTUDY_AGENT";

/// Kills every process that carries this folder's mark, and returns how many there were.
pub(crate) fn end_all(folder: &Path) -> usize {
    let mark = [MARK.as_bytes(), b"=", folder.as_os_str().as_bytes()].concat();
    let (started, mut ended) = (Instant::now(), std::collections::HashSet::new());
    // One of them may have been starting another. A dead one has no environment any more.
    loop {
        let found = marked(&mark);
        if found.is_empty() || started.elapsed() > Duration::from_secs(5) {
            return ended.len();
        }
        ended.extend(found.into_iter().filter(|pid| kill_process(*pid, Signal::KILL).is_ok()));
        std::thread::sleep(Duration::from_millis(10));
    }
}

fn marked(mark: &[u8]) -> Vec<Pid> {
    let pid_if_marked = |entry: fs::DirEntry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let environment = fs::read(entry.path().join("environ")).ok()?;
        environment.split(|byte| *byte == 0).any(|variable| variable == mark).then_some(pid)
    };
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(pid_if_marked).collect()
}
