//! The Azure and HCP set-up that `serve` and `exec` start with.

use understudy_runner::Session;
use understudy_scenario::{Action, Located, Step};

use crate::{catalog::Catalog, exit::Exit};

pub const VM_ALONE: &str = "setup/azure-vm.yaml";
pub const VM_AND_HCP: &str = "setup/azure-to-hcp.yaml";

/// Plays `steps` after as much of the built-in file `default` as they leave room for. The default provider trusts the
/// default VM, so an `azure` section replaces both, and an `hcp` section only its own half.
pub async fn set_up(session: &mut Session, steps: Vec<&Located<Step>>, default: &str) -> Result<(), Exit> {
    let own: Vec<_> = steps.iter().filter(|step| step.is_setup && step.action.is_cloud()).collect();
    let is_azure = |step: &&&Located<Step>| {
        matches!(step.action, Action::ConfigureAzure(_) | Action::AttachIdentity(_) | Action::RegisterApp(_))
    };
    let default = match (own.iter().any(is_azure), own.is_empty()) {
        (true, _) => Vec::new(),
        (false, has_none) => Catalog::new().built_in(if has_none { default } else { VM_ALONE }).load_setup()?.steps,
    };
    for step in default.iter().chain(steps) {
        match session.play(step).await {
            Ok(_) => {}
            Err(stop @ understudy_runner::Stop::Broken(_)) => return Err(stop.into()),
            Err(stop) => return Err(step.at.error(stop.to_string()).into()),
        }
    }
    session.take_events();
    Ok(())
}
