//! Flags that several commands share.

use std::{path::Path, sync::Arc};

use clap::ValueEnum;
use understudy_binding::Release;
use understudy_launch::{NomadProgram, Options, Runtime};
use understudy_runner::{Harness, NomadChoice};
use understudy_sim::Seed;

use crate::{exit::Exit, interrupt, output};

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum Format {
    #[default]
    #[value(alias = "console")]
    Text,
    Json,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum RuntimeFlag {
    /// Containers if an engine answers and shares this loopback, or else processes
    Auto,
    Container,
    Process,
}

/// For every command that starts Consul.
#[derive(clap::Args, Clone)]
pub struct ConsulFlags {
    /// How Consul runs
    #[arg(long, env = "UNDERSTUDY_RUNTIME", default_value = "auto", ignore_case = true)]
    runtime: RuntimeFlag,
    /// The Consul to run: a path, a version such as 1.21.5, or an image
    #[arg(long, env = "UNDERSTUDY_CONSUL", value_name = "PATH|VERSION|IMAGE")]
    consul: Option<String>,
}

impl ConsulFlags {
    pub fn options(&self) -> Options {
        Options {
            consul: self.consul.iter().filter(|it| !it.is_empty()).find_map(|choice| choice.parse().ok()),
            runtime: match self.runtime {
                RuntimeFlag::Auto => None,
                RuntimeFlag::Container => Some(Runtime::Container),
                RuntimeFlag::Process => Some(Runtime::Process),
            },
            progress: output::progress,
            tap: None,
        }
    }

    /// A harness that a signal stops cleanly.
    pub fn harness(&self, nomad: NomadChoice) -> Arc<Harness> {
        Arc::new(Harness::new(self.options(), nomad, interrupt::catch()).with_fuzzer(understudy_fuzz::selectors::step))
    }

    /// The flags that repeat this choice.
    pub fn replay(&self) -> Vec<String> {
        let runtime = self.options().runtime.map(|runtime| format!("--runtime {runtime}"));
        runtime.into_iter().chain(self.consul.iter().map(|consul| format!("--consul {}", quote(consul)))).collect()
    }
}

pub fn nomad_choice(text: &str) -> Result<NomadChoice, String> {
    text.parse().map(NomadChoice::Simulated).map_err(|error: understudy_nomad::UnknownRelease| error.to_string())
}

/// A text with a slash, or the name of a file that is no release, is a program's path.
pub async fn simulated_or_real_nomad(text: &str) -> Result<NomadChoice, Exit> {
    match nomad_choice(text) {
        Err(_) if text.contains('/') || Path::new(text).is_file() => {
            let program = NomadProgram::inspect(text.as_ref()).await?;
            nomad_choice(&program.version().to_string()).map_err(Exit::harness)?;
            Ok(NomadChoice::Real(program))
        }
        choice => choice.map_err(Exit::bad_input),
    }
}

/// Short enough to type, and to survive any JSON reader.
pub fn random_seed() -> u64 {
    Seed::random().number() % 1_000_000_000
}

/// A word as a shell takes it.
pub fn quote(word: &str) -> String {
    shlex::try_quote(word).map_or_else(|_| word.to_owned(), Into::into)
}

#[derive(Clone, Copy, ValueEnum)]
enum ReleaseFlag {
    /// Consul 1.8.7, against which the model is fuzzed
    #[value(name = "1.8")]
    V1_8,
    /// Consul 1.18 and later, as its source reads
    Current,
}

/// For the commands that answer from the model alone.
#[derive(clap::Args)]
pub struct ConsulModel {
    /// The Consul to model
    #[arg(long, value_enum, default_value = "1.8")]
    release: ReleaseFlag,
}

impl ConsulModel {
    pub fn release(&self) -> Release {
        if matches!(self.release, ReleaseFlag::V1_8) { Release::V1_8 } else { Release::Current }
    }
}
