use std::process::ExitCode;

use crate::{exit::Exit, output};

pub async fn run() -> Result<ExitCode, Exit> {
    let cleaned = understudy_launch::clean().await?;
    if cleaned.engine_error.is_some() {
        output::progress("no container engine answers, so only scratch folders were looked for");
    }
    let containers = cleaned.containers.iter().map(|id| format!("removed container {id}\n"));
    let processes = (cleaned.processes > 0).then(|| format!("ended {} processes of real Nomad\n", cleaned.processes));
    let removed: String = containers
        .chain(processes)
        .chain(cleaned.folders.iter().map(|it| format!("removed {}\n", it.display())))
        .collect();
    output::print(if removed.is_empty() { "nothing was left behind\n" } else { &removed });
    Ok(ExitCode::SUCCESS)
}
