//! The Azure and HCP set-up that `serve` and `exec` start with.

use understudy_runner::Session;
use understudy_scenario::{Located, Step};

use crate::{catalog::Catalog, exit::Exit};

pub const VM_ALONE: &str = "setup/azure-vm.yaml";
pub const VM_AND_HCP: &str = "setup/azure-to-hcp.yaml";

/// Plays `steps`, after the built-in file `default` unless they have an `azure` or `hcp` section of their own.
pub async fn set_up(session: &mut Session, steps: Vec<&Located<Step>>, default: &str) -> Result<(), Exit> {
    let has_own = steps.iter().any(|step| step.is_setup && step.action.is_cloud());
    let default = if has_own { Vec::new() } else { Catalog::new().built_in(default).load_setup()?.steps };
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
