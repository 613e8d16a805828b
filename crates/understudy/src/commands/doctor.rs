use std::process::ExitCode;

use understudy_events::Outcome;
use understudy_runner::NomadChoice;
use understudy_scenario::{Folder, Scenario};

use crate::{exit::Exit, flags::ConsulFlags, output};

/// Saving a method makes Consul fetch from a fake, and the login proves that it got the keys.
const TRIAL: &str = "
auth_methods: [{ Name: trial, Config: { JWKSURL: $(nomad.jwks_url), BoundAudiences: [consul.io] } }]
binding_rules: [{ AuthMethod: trial, BindType: service, BindName: trial }]
steps: [{ login: { method: trial, with: {}, gets: { service_identities: [trial] } } }]";

/// Check that scenarios can run here, and say with which Consul
#[derive(clap::Args)]
#[command(after_help = "Example:\n  understudy doctor --runtime container")]
pub struct Args {
    #[command(flatten)]
    consul: ConsulFlags,
}

pub async fn run(args: &Args) -> Result<ExitCode, Exit> {
    let row = |name: &str, value: &dyn std::fmt::Display| output::print(&format!("{name:<8} {value}\n"));
    row("cache", &understudy_launch::cache_folder().display());
    row("scratch", &std::env::temp_dir().display());
    let harness = args.consul.harness(NomadChoice::Any);
    let launcher = harness.launcher().await?;
    let origin = launcher.binary().map(|path| path.display().to_string());
    row("consul", &format!("{} ({})", launcher.version(), origin.as_deref().or(launcher.image()).unwrap_or_default()));
    let image = launcher.image().map(|image| format!(" ({image})")).unwrap_or_default();
    row("runtime", &format!("{}{image}", launcher.runtime()));

    let trial = Scenario::load(&Folder::of_files([("trial.yaml", TRIAL)]), "trial.yaml".as_ref())?;
    let played = understudy_runner::play(&harness, &trial, 0, String::new(), &mut ()).await;
    if played.outcome != Outcome::Passed {
        let refusal =
            played.failure.map(|it| format!("Consul cannot use the fakes: {}\nTry --runtime process.", it.observed));
        return Err(Exit::harness(refusal.or(played.reason).unwrap_or_default()));
    }
    row("trial", &format!("Consul started, fetched a JWKS over loopback and took a login in {:.2} s", played.seconds));
    Ok(ExitCode::SUCCESS)
}
