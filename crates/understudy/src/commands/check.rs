use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    process::ExitCode,
};

use understudy_check::{Options, Severity, check};
use understudy_import::{Configuration, Input};
use understudy_jwks_sync::command::ConsulAccess;
use understudy_nomad::Profile;
use understudy_runner::NomadChoice;
use understudy_scenario::{Folder, Scenario};

use crate::{
    exit::{BAD_INPUT, Exit, FAULT},
    flags::{ConsulFlags, Format},
    input::MOST_MIB,
    output,
    rule_source::listing,
};

const EXAMPLES: &str = "Examples:
  understudy check infra/
  understudy check infra/ --nomad 1.9 --upgrade-to 1.10
  understudy check jobs/ --from-consul https://consul.example:8501

Exit codes: 0 all was read and there is no error; 1 an error was found; 2 something could not be read.";

/// Rehearse your own Terraform, scripts, policies and jobs on a throwaway Consul
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A folder, or one file; nothing in it is run or written
    #[arg(required_unless_present = "from_consul")]
    path: Option<PathBuf>,
    /// The Nomad release to simulate; by default the one that the files name, or else the newest
    #[arg(long, value_name = "RELEASE")]
    nomad: Option<Profile>,
    /// Then upgrade to this release, submit the jobs again, and show what changes
    #[arg(long, value_name = "RELEASE")]
    upgrade_to: Option<Profile>,
    /// A variable of Terraform, a job, a script or Ansible; repeat it for several
    #[arg(long = "var", value_name = "NAME=VALUE", value_parser = variable)]
    variables: Vec<(String, String)>,
    /// Write the rehearsal as a scenario that expects what was observed
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    consul: ConsulFlags,
    /// Take the ACL objects from this running Consul, by read requests only, with CONSUL_HTTP_TOKEN
    #[arg(long, value_name = "ADDRESS", help_heading = "Consul")]
    from_consul: Option<String>,
    #[command(flatten)]
    access: ConsulAccess,
}

fn variable(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned())).ok_or("write it as NAME=VALUE")
}

pub async fn run(args: Args) -> Result<ExitCode, Exit> {
    let listing = match &args.from_consul {
        Some(address) => Some(listing(address, &args.access).await?),
        None => None,
    };
    let variables = args.variables.iter().cloned().collect();
    let configuration = understudy_import::read_input(&Input { path: args.path.clone(), variables, listing })?;
    if configuration.objects.is_empty() && configuration.jobs.is_empty() && configuration.unread.is_empty() {
        let place = args.path.unwrap_or_default();
        return Err(Exit::bad_input(format!("{} holds no ACL object of Consul and no Nomad job", place.display())));
    }
    let options = args.options(&configuration)?;
    args.save.as_deref().map(prepare_to_save).transpose()?;
    let report = check(&args.consul.harness(NomadChoice::Any), &configuration, &options).await?;
    match args.format {
        Format::Json => output::print_json(&report),
        Format::Text => output::print(&report.to_string()),
    }
    if let Some((file, scenario)) = args.save.as_ref().zip(report.scenario.as_ref()) {
        save(file, scenario)?;
    }
    Ok(match (report.count(Severity::Error), report.unread.len()) {
        (0, 0) => ExitCode::SUCCESS,
        (0, _) => BAD_INPUT.into(),
        _ => FAULT.into(),
    })
}

/// Tries the path now, so that a wrong one does not cost a whole rehearsal.
fn prepare_to_save(file: &Path) -> Result<(), Exit> {
    // The user's files are never written to, so only an earlier rehearsal is replaced.
    let is_rehearsal = |text: String| text.is_empty() || text.contains("`understudy check` wrote");
    if file.is_file() && !understudy_input::read_file(file, MOST_MIB).is_ok_and(is_rehearsal) {
        let message = format!("{} exists and is no saved rehearsal; give --save another name", file.display());
        return Err(Exit::bad_input(message));
    }
    // A rehearsal that fails leaves no empty file.
    let tried = match File::create_new(file) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => File::options().append(true).open(file).map(drop),
        created => created.and_then(|_| fs::remove_file(file)),
    };
    tried.map_err(|error| Exit::bad_input(cannot_write(file, &error)))
}

fn save(file: &Path, scenario: &str) -> Result<(), Exit> {
    fs::write(file, scenario).map_err(|error| Exit::harness(cannot_write(file, &error)))?;
    // A scenario has limits of its own. A pipe or a device cannot be read back.
    let (folder, path) = Folder::default().around(file);
    if file.is_file()
        && let Err(refusal) = Scenario::load(&folder, &path)
    {
        let (file, reason) = (file.display(), refusal.message);
        return Err(Exit::bad_input(format!(
            "`run` would refuse {file}: {reason}; save fewer jobs and objects at a time"
        )));
    }
    Ok(())
}

fn cannot_write(file: &Path, error: &io::Error) -> String {
    format!("cannot write {}: {error}", file.display())
}

impl Args {
    fn options(&self, configuration: &Configuration) -> Result<Options, Exit> {
        let named = configuration.release.as_ref().filter(|_| self.nomad.is_none()).map(|release| {
            release
                .parse::<Profile>()
                .map_err(|error| Exit::bad_input(format!("{}: {error}; pass --nomad", release.at)))
        });
        let (nomad, upgrade_to) = (self.nomad.clone().or(named.transpose()?), self.upgrade_to.clone());
        if let Some(to) = upgrade_to.as_ref().filter(|to| nomad.as_ref().is_none_or(|from| from.release > to.release)) {
            let message =
                format!("an upgrade to {} must start on an earlier release; name it with --nomad", to.release);
            return Err(Exit::bad_input(message));
        }
        Ok(Options { nomad, upgrade_to, saves: self.save.is_some() })
    }
}
