use std::{
    fs::{self, File},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use rustix::io::Errno;
use tempfile::TempDir;

use crate::Error;

pub(crate) const PREFIX: &str = "understudy-run-";
/// Locked for as long as the run lives, so the kernel tells a dead run from a live one.
const LOCK: &str = "understudy.lock";

/// A private folder that is removed when dropped, or by `clean` once its owner is dead.
#[derive(Debug)]
pub struct Scratch {
    folder: TempDir,
    _lock: File,
}

impl Scratch {
    pub fn create() -> Result<Self, Error> {
        let parent = std::env::temp_dir();
        let create = || {
            let private = fs::Permissions::from_mode(0o700);
            let folder = tempfile::Builder::new().prefix(PREFIX).permissions(private).tempdir_in(&parent)?;
            // The lock gets its name only once it is held.
            let unnamed = folder.path().join("new.lock");
            let lock = File::create(&unnamed)?;
            lock.lock()?;
            fs::rename(unnamed, folder.path().join(LOCK))?;
            Ok(Self { folder, _lock: lock })
        };
        create().map_err(Error::scratch(&parent))
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// A program whose disk is full may go on running, and cannot even log why it gets nowhere.
    pub(crate) fn check_room(&self) -> Result<(), Error> {
        let is_full = rustix::fs::statvfs(self.path()).is_ok_and(|disk| disk.f_blocks > 0 && disk.f_bavail == 0);
        if is_full { Err(Error::scratch(self.path())(Errno::NOSPC.into())) } else { Ok(()) }
    }

    /// Writes a file, and the folders above it.
    pub fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) -> Result<PathBuf, Error> {
        let path = self.path().join(name);
        let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, content));
        written.map(|()| path).map_err(Error::scratch(self.path()))
    }
}

/// Whether `path` is the scratch folder of a run that has died.
pub(crate) fn is_abandoned(path: &Path) -> bool {
    File::open(path.join(LOCK)).is_ok_and(|lock| lock.try_lock().is_ok())
}
