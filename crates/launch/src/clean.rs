//! Removes what killed runs left. Their children died with them; containers, real Nomad's tasks and scratch folders did not.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use crate::{Error, engine::Engine, scratch, stray};

#[derive(Debug, Default)]
pub struct Cleaned {
    pub containers: Vec<String>,
    /// How many tasks and executors of real Nomad were ended.
    pub processes: usize,
    pub folders: Vec<PathBuf>,
    /// Why containers could not be looked for.
    pub engine_error: Option<Error>,
}

pub async fn clean() -> Result<Cleaned, Error> {
    let mut cleaned = Cleaned::default();
    let entries = fs::read_dir(std::env::temp_dir()).into_iter().flatten().flatten();
    let mut folders: Vec<_> = entries.map(|entry| entry.path()).collect();
    match Engine::connect().await {
        Err(error) => cleaned.engine_error = Some(error),
        Ok(engine) => {
            for (id, folder) in engine.containers().await? {
                let folder = PathBuf::from(folder);
                if folder.try_exists().is_ok_and(|exists| !exists) || scratch::is_abandoned(&folder) {
                    // Another `clean` may have been quicker.
                    let is_gone = async || engine.containers().await.is_ok_and(|all| all.iter().all(|it| it.0 != id));
                    match engine.remove(&id).await {
                        Ok(()) => cleaned.containers.push(id.chars().take(12).collect()),
                        Err(_) if is_gone().await => {}
                        Err(error) => return Err(error),
                    }
                    folders.push(folder);
                }
            }
        }
    }
    for folder in folders {
        if is_ours(&folder) && scratch::is_abandoned(&folder) {
            cleaned.processes += stray::end_all(&folder);
            fs::remove_dir_all(&folder).map_err(Error::scratch(&folder))?;
            cleaned.folders.push(folder);
        }
    }
    Ok(cleaned)
}

fn is_ours(folder: &Path) -> bool {
    folder.file_name().is_some_and(|name| name.to_string_lossy().starts_with(scratch::PREFIX))
        && folder.symlink_metadata().is_ok_and(|it| it.is_dir() && it.uid() == rustix::process::getuid().as_raw())
}
