//! One Consul, and the way in which it is run.

use std::{fmt, path::Path, time::Duration};

use rustix::process::Signal;
use semver::Version;
use tokio::process::Command;
use understudy_consul::Tap;

use crate::{
    Choice, Error, Process, Scratch,
    cache::{self, Binary},
    engine::{Container, Engine},
    obtain,
};

/// All that a Consul or Nomad of ours gets. Go never proxies loopback, so the dead proxy stops only requests to the outside.
pub const ENVIRONMENT: [(&str, &str); 4] = [
    ("CHECKPOINT_DISABLE", "1"),
    ("HTTP_PROXY", "http://127.0.0.1:0"),
    ("HTTPS_PROXY", "http://127.0.0.1:0"),
    // Collecting less often saves a quarter of Consul's time in a short life.
    ("GOGC", "400"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Runtime {
    Container,
    Process,
}

#[derive(Clone, Debug)]
pub struct Options {
    pub consul: Option<Choice>,
    /// `None` takes containers if an engine answers and shares our loopback.
    pub runtime: Option<Runtime>,
    /// Hears about slow first-time work, and why containers are not used.
    pub progress: fn(&str),
    /// Hears every call to the agents.
    pub tap: Option<Tap>,
}

#[derive(Clone, Debug)]
pub struct Launcher {
    version: Version,
    binary: Option<Binary>,
    image: Option<(Engine, String)>,
    pub(crate) tap: Option<Tap>,
}

/// How a `consul` command ended, and what it printed on either stream.
#[derive(Clone, Debug)]
pub struct Output {
    pub succeeded: bool,
    pub text: String,
}

#[derive(Debug)]
pub(crate) enum Running {
    Process(Process),
    Container(Box<Container>),
}

impl Default for Options {
    fn default() -> Self {
        Self { consul: None, runtime: None, progress: |_| {}, tap: None }
    }
}

impl Launcher {
    /// Obtains Consul and, for containers, its image.
    pub async fn prepare(options: &Options) -> Result<Self, Error> {
        let engine = choose_engine(options).await?;
        let binary = match &options.consul {
            None => obtain::any(options.progress).await?,
            Some(Choice::Path(path)) => Binary::inspect(path).await.map_err(Error::NoConsul)?,
            Some(Choice::Version(version)) => obtain::first_of(std::slice::from_ref(version), options.progress).await?,
            Some(Choice::Image(image)) => return Self::of_image(engine, image, options.tap).await,
        };
        let image = match engine {
            Some(engine) => Some(engine.image_of(&binary, options.progress).await.map(|image| (engine, image))?),
            None => None,
        };
        Ok(Self { version: binary.version(), binary: Some(binary), image, tap: options.tap })
    }

    async fn of_image(engine: Option<Engine>, image: &str, tap: Option<Tap>) -> Result<Self, Error> {
        let unusable = |cause: &str| Error::NoConsul(format!("the image {image}: {cause}"));
        let engine = engine.ok_or_else(|| unusable("it runs only with --runtime container"))?;
        let launcher =
            Self { version: Version::new(0, 0, 0), binary: None, image: Some((engine, image.to_owned())), tap };
        let output =
            launcher.run(&["version".to_owned()], &[], Duration::from_secs(30)).await.map_err(|error| match error {
                Error::Engine(cause) => unusable(&cause),
                other => other,
            })?;
        Ok(Self { version: cache::parse_version(&output.text).map_err(|cause| unusable(&cause))?, ..launcher })
    }

    pub fn version(&self) -> &Version {
        &self.version
    }

    pub fn runtime(&self) -> Runtime {
        if self.image.is_some() { Runtime::Container } else { Runtime::Process }
    }

    /// `None` when an image was named.
    pub fn binary(&self) -> Option<&Path> {
        self.binary.as_ref().map(|binary| binary.path.as_path())
    }

    pub fn image(&self) -> Option<&str> {
        self.image.as_ref().map(|(_, image)| image.as_str())
    }

    /// Runs a `consul` command to its end, as a process wherever there is a binary.
    pub async fn run(&self, args: &[String], environment: &[(&str, &str)], limit: Duration) -> Result<Output, Error> {
        let scratch = Scratch::create()?;
        let launcher = Self { image: self.image.clone().filter(|_| self.binary.is_none()), ..self.clone() };
        let mut running = launcher.spawn(args, environment, &scratch, "command").await?;
        let _ = tokio::time::timeout(limit, running.wait()).await;
        let output =
            Output { succeeded: matches!(running.exit().await, Ok(Some(Exit::Success))), text: running.log().await };
        running.kill().await.map(|()| output)
    }

    pub(crate) async fn spawn(
        &self,
        args: &[String],
        environment: &[(&str, &str)],
        scratch: &Scratch,
        name: &str,
    ) -> Result<Running, Error> {
        let folder = scratch.path().display().to_string();
        let environment = [&ENVIRONMENT, environment, &[("TMPDIR", &folder)]].concat();
        if let Some((engine, image)) = &self.image {
            return Ok(Running::Container(engine.start(image, args, &environment, scratch.path()).await?.into()));
        }
        let path = self.binary().expect("there is an image or a binary");
        let mut command = Command::new(path);
        command.args(args).env_clear().envs(environment).current_dir(scratch.path());
        let process = Process::spawn(command, &scratch.path().join(format!("{name}.log")));
        process.map(Running::Process).map_err(|error| Error::NoConsul(format!("{}: {error}", path.display())))
    }
}

async fn choose_engine(options: &Options) -> Result<Option<Engine>, Error> {
    let reason = match options.runtime {
        Some(Runtime::Process) => return Ok(None),
        Some(Runtime::Container) => return Engine::connect().await.map(Some),
        None => match Engine::connect().await {
            Ok(engine) if engine.shares_loopback().await => return Ok(Some(engine)),
            Ok(_) => "the container engine does not share this loopback",
            Err(_) => "no container engine answers",
        },
    };
    (options.progress)(&format!("running Consul as processes, because {reason}"));
    Ok(None)
}

pub(crate) enum Exit {
    Success,
    Failure(String),
}

impl Running {
    pub async fn exit(&mut self) -> Result<Option<Exit>, Error> {
        let exit = |succeeded, how| if succeeded { Exit::Success } else { Exit::Failure(how) };
        Ok(match self {
            Self::Process(process) => process.exit_status().map(|status| exit(status.success(), status.to_string())),
            Self::Container(it) => it.exit_code().await?.map(|code| exit(code == 0, format!("exit status: {code}"))),
        })
    }

    async fn wait(&mut self) {
        match self {
            Self::Process(process) => drop(process.wait().await),
            Self::Container(container) => container.wait().await,
        }
    }

    pub async fn signal(&self, signal: Signal) -> Result<(), Error> {
        match self {
            Self::Process(process) => process.signal(signal),
            Self::Container(container) => container.signal(signal).await?,
        }
        Ok(())
    }

    pub async fn log(&self) -> String {
        match self {
            Self::Process(process) => process.log(),
            Self::Container(container) => container.log().await,
        }
    }

    /// SIGKILL, because a graceful stop takes Consul half a second or more.
    pub async fn kill(self) -> Result<(), Error> {
        match self {
            Self::Process(mut process) => process.kill().await,
            Self::Container(container) => container.remove().await?,
        }
        Ok(())
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Success => f.write_str("exit status: 0"),
            Self::Failure(how) => f.write_str(how),
        }
    }
}

impl fmt::Display for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Container { "container" } else { "process" })
    }
}
