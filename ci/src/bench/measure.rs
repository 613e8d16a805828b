//! Time, memory and CPU of other processes.

use std::{
    fs,
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// The medians of two measurements taken in turns, so that both meet the same noise.
pub fn in_turns(
    rounds: usize,
    mut first: impl FnMut() -> Result<f64>,
    mut second: impl FnMut() -> Result<f64>,
) -> Result<(f64, f64)> {
    let pairs = (0..rounds).map(|_| Ok((first()?, second()?))).collect::<Result<Vec<_>>>()?;
    let (first, second) = pairs.into_iter().unzip();
    Ok((median(first), median(second)))
}

/// From starting a command to its successful exit, and what it printed.
pub fn timed(command: &mut Command) -> Result<(f64, String)> {
    let started = Instant::now();
    let output = command.output()?;
    let (milliseconds, stdout) = (started.elapsed().as_secs_f64() * 1e3, String::from_utf8_lossy(&output.stdout));
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?} failed: {complaint:.2000}{stdout:.2000}");
    Ok((milliseconds, stdout.into_owned()))
}

pub fn milliseconds(command: &mut Command) -> Result<f64> {
    Ok(timed(command)?.0)
}

/// A line of `/proc/<pid>/status`, such as `VmRSS`, in MiB.
pub fn memory(pid: u32, field: &str) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let line = status.lines().find(|line| line.starts_with(field))?;
    Some(line.split_whitespace().nth(1)?.parse::<f64>().ok()? / 1024.0)
}

/// The CPU time of a process without its children.
pub fn cpu_seconds(pid: u32) -> Option<f64> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let ticks = stat.rsplit(')').next()?.split_whitespace().skip(11).take(2).map(str::parse::<f64>);
    Some(ticks.sum::<Result<f64, _>>().ok()? / rustix::param::clock_ticks_per_second() as f64)
}

/// What a command itself used, leaving out the Consul that it starts.
pub struct Usage {
    pub peak_mib: f64,
    pub cpu_seconds: f64,
}

pub fn usage(command: &mut Command) -> Result<Usage> {
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    let mut usage = Usage { peak_mib: 0.0, cpu_seconds: 0.0 };
    loop {
        usage.peak_mib = memory(child.id(), "VmHWM").unwrap_or(usage.peak_mib);
        usage.cpu_seconds = cpu_seconds(child.id()).unwrap_or(usage.cpu_seconds);
        if let Some(status) = child.try_wait()? {
            ensure!(status.success(), "{command:?} failed");
            return Ok(usage);
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// `understudy serve --format json`, stopped when dropped.
pub struct Server {
    child: Child,
    pub ready: Value,
}

impl Server {
    pub fn start(command: &mut Command) -> Result<Self> {
        let mut server = Self { child: command.stdout(Stdio::piped()).spawn()?, ready: Value::Null };
        let line = BufReader::new(server.child.stdout.as_mut().context("no output")?).lines().next();
        server.ready = serde_json::from_str(&line.context("it ended before it was ready")??)?;
        Ok(server)
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn url(&self, name: &str) -> &str {
        self.ready[name].as_str().unwrap_or_default()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = kill_process(Pid::from_child(&self.child), Signal::TERM);
        let _ = self.child.wait();
    }
}
