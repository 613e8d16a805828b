use std::{
    ffi::OsString,
    io::{self, IsTerminal},
    os::unix::process::ExitStatusExt,
    path::PathBuf,
    process::{ExitCode, ExitStatus},
    sync::Arc,
};

use process_wrap::tokio::{ChildWrapper, CommandWrap, PropagateThreadDeath};
use tokio::{
    process::Command,
    signal::unix::{Signal, SignalKind, signal},
};
use understudy_hcp::CredentialFile;
use understudy_report::console::Story;
use understudy_runner::{Harness, Network, Session, StartError};
use understudy_scenario::Scenario;
use understudy_sim::{Clock, Seed};

use crate::{catalog::Catalog, cloud, exit::Exit, output};

const EXAMPLES: &str = "Examples:
  understudy exec -- packer validate -evaluate-datasources demo.pkr.hcl
  understudy exec --config vm.yaml --verbose -- python3 app.py";

const SIGKILL: i32 = 9;
/// Variables that would lead the program to a real service, a real credential or a warm cache.
const WITHHELD_PREFIXES: [&str; 8] = ["AZURE_", "CONSUL_", "HCP_", "IDENTITY_", "IMDS_", "MSI_", "NOMAD_", "XDG_"];

/// Run an unmodified program against the fake Azure and HCP, and pass its exit code on
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A scenario file to play first; its `azure` and `hcp` sections replace the default set-up
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Your own HCP credential file, instead of the one that the set-up writes
    #[arg(long, value_name = "FILE")]
    cred_file: Option<PathBuf>,
    /// Use proxy variables instead of a network namespace; a program that ignores them can reach a real IMDS
    #[arg(long)]
    host_network: bool,
    /// Keys and ids follow from it; by default a random one
    #[arg(long)]
    seed: Option<u64>,
    /// Afterwards, list the requests that the fakes answered, and why
    #[arg(long, short)]
    verbose: bool,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub async fn run(args: Args) -> Result<ExitCode, Exit> {
    let scenario =
        args.config.as_ref().map_or(Ok(Scenario::default()), |path| Catalog::new().file(path).load_setup())?;
    let command = args.command()?;
    let harness = Arc::new(Harness::fakes_only(Default::default(), Default::default()));
    let seed = args.seed.unwrap_or_else(|| Seed::random().number());
    let mut session = Session::start(&harness, &scenario, seed, Clock::flowing()).await?;
    cloud::set_up(&mut session, scenario.steps.iter().collect(), cloud::VM_AND_HCP).await?;

    let network = if args.host_network { Network::Host } else { Network::Private };
    let spawn = |command| CommandWrap::from(command).wrap(PropagateThreadDeath::new(SIGKILL)?).spawn();
    let signals = Signals::catch().map_err(|error| Exit::harness(format!("cannot catch signals: {error}")))?;
    let (child, _running) = session.start_program(command, network, spawn).await.map_err(|error| match error {
        StartError::NoNamespace(error) => Exit::harness(format!(
            "cannot make a network namespace: {error}\nhelp: allow unprivileged user namespaces, or pass --host-network"
        )),
        StartError::NotRun(error) => Exit::bad_input(format!("cannot run `{}`: {error}", args.command[0].display())),
        StartError::Harness(stop) => stop.into(),
    })?;
    let status = signals.pass_to(child).await.map_err(|error| Exit::harness(format!("lost the program: {error}")))?;
    if args.verbose {
        output::progress(&Story::new(true).tell(&session.look_around().await));
    }
    Ok(ExitCode::from(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8))
}

impl Args {
    fn command(&self) -> Result<Command, Exit> {
        let mut command = Command::new(&self.command[0]);
        command.args(&self.command[1..]);
        for (name, _) in std::env::vars_os() {
            let upper = name.to_string_lossy().to_uppercase();
            if upper.ends_with("_PROXY") || WITHHELD_PREFIXES.iter().any(|prefix| upper.starts_with(prefix)) {
                command.env_remove(name);
            }
        }
        if let Some(path) = &self.cred_file {
            let unreadable = |error| Exit::bad_input(format!("cannot read {}: {error}", path.display()));
            let text = understudy_input::read_file(path, crate::input::MOST_MIB).map_err(unreadable)?;
            CredentialFile::check(&text).map_err(|error| Exit::bad_input(format!("{}: {error}", path.display())))?;
            command.env("HCP_CRED_FILE", path.canonicalize().map_err(unreadable)?);
        }
        Ok(command)
    }
}

/// The program decides what a signal means, and the fakes stay up until it has.
struct Signals([Signal; 3]);

impl Signals {
    fn catch() -> io::Result<Self> {
        let [interrupt, terminate, hangup] =
            [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()].map(signal);
        Ok(Self([interrupt?, terminate?, hangup?]))
    }

    async fn pass_to(self, mut child: Box<dyn ChildWrapper>) -> io::Result<ExitStatus> {
        let Self([mut interrupt, mut terminate, mut hangup]) = self;
        // A terminal sends Ctrl-C to the program too, and many programs take a second one as an order to abort.
        let at_terminal = io::stdin().is_terminal();
        loop {
            let kind = tokio::select! {
                status = child.wait() => return status,
                _ = interrupt.recv(), if !at_terminal => SignalKind::interrupt(),
                _ = terminate.recv() => SignalKind::terminate(),
                _ = hangup.recv() => SignalKind::hangup(),
            };
            // It fails only when the program has just ended.
            let _ = child.signal(kind.as_raw_value());
        }
    }
}
