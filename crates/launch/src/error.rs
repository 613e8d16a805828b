use std::{io, path::Path};

const LOG_LINES_SHOWN: usize = 15;

/// The harness could not run. Each message names the cause and the remedy.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "no Consul to be had: {0}\nName one with --consul or UNDERSTUDY_CONSUL (a path, a version or an image), or put `consul` 1.8 or later on PATH."
    )]
    NoConsul(String),

    #[error("cannot use containers: {0}\nStart Docker, or pass --runtime process.")]
    Engine(String),

    #[error(
        "cannot remove Consul's container, which may still be running: {0}\nOnce the engine answers again, run `understudy clean`."
    )]
    ContainerLeft(String),

    #[error("{program} {what}\n{remedy} The end of its log:\n{log}")]
    Program { program: String, what: String, remedy: &'static str, log: String },

    #[error(
        "cannot write to the {role} folder {path}: {cause}\nMake room there or make it writable, or set {variable} to another folder."
    )]
    Folder { role: &'static str, variable: &'static str, path: String, cause: String },

    #[error("cannot reserve a loopback port: {0}\nBring the loopback interface up, or free some ports.")]
    Port(String),

    #[error("interrupted")]
    Interrupted,
}

impl Error {
    /// A program that did not start, or did not last.
    pub fn program(program: impl Into<String>, what: impl Into<String>, remedy: &'static str, log: &str) -> Self {
        let lines: Vec<_> = log.lines().collect();
        let tail = lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..].iter().map(|line| format!("  {line}"));
        let log = if lines.is_empty() { "  (empty)".to_owned() } else { tail.collect::<Vec<_>>().join("\n") };
        Self::Program { program: program.into(), what: what.into(), remedy, log }
    }

    pub fn scratch(path: &Path) -> impl Fn(io::Error) -> Self {
        Self::folder("scratch", "TMPDIR", path)
    }

    pub(crate) fn cache(path: &Path) -> impl Fn(io::Error) -> Self {
        Self::folder("cache", "XDG_CACHE_HOME", path)
    }

    fn folder(role: &'static str, variable: &'static str, path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Folder { role, variable, path: path.display().to_string(), cause: cause.to_string() }
    }
}

/// An error and its causes on one line, each said once.
pub(crate) fn with_causes(error: &dyn std::error::Error) -> String {
    std::iter::successors(error.source(), |error| error.source()).fold(error.to_string(), |text, cause| {
        if text.contains(&cause.to_string()) { text } else { format!("{text}: {cause}") }
    })
}
