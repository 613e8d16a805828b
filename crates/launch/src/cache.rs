//! The user's cache folder: downloaded releases, and what is known about each binary.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
    time::Duration,
};

use aws_lc_rs::digest::{SHA256, digest};
use etcetera::BaseStrategy;
use semver::Version;
use serde::{Deserialize, Serialize};
use tokio::process::Command;

use crate::Error;

/// `$XDG_CACHE_HOME/understudy`, or `~/.cache/understudy`.
pub fn cache_folder() -> PathBuf {
    etcetera::choose_base_strategy().map_or_else(|_| std::env::temp_dir(), |base| base.cache_dir()).join("understudy")
}

pub(crate) fn sha256(bytes: &[u8]) -> String {
    hex::encode(digest(&SHA256, bytes))
}

/// A Consul binary that was seen to run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Binary {
    pub path: PathBuf,
    pub version: String,
    pub sha256: String,
}

impl Binary {
    /// Asking takes as long as starting an agent, so the answer is kept for as long as the file stays untouched.
    pub async fn inspect(path: &Path) -> Result<Self, String> {
        let unusable = |error: io::Error| format!("{}: {error}", path.display());
        let path = std::path::absolute(path).map_err(unusable)?;
        let file = fs::metadata(&path).map_err(unusable)?;
        let stamp = format!("{path:?} {:?}", (file.ino(), file.len(), file.ctime(), file.ctime_nsec()));
        let note = cache_folder().join("binaries").join(sha256(stamp.as_bytes()));
        if let Some(known) = fs::read(&note).ok().and_then(|note| serde_json::from_slice(&note).ok()) {
            return Ok(known);
        }
        let mut command = Command::new(&path);
        command.arg("version").env_clear().env("CHECKPOINT_DISABLE", "1").stdin(std::process::Stdio::null());
        let output = tokio::time::timeout(Duration::from_secs(10), command.kill_on_drop(true).output()).await;
        let output = output.unwrap_or_else(|_| Err(io::Error::other("`version` did not end"))).map_err(unusable)?;
        let version = parse_version(&String::from_utf8_lossy(&output.stdout));
        let version = version.map_err(|reason| format!("{}: {reason}", path.display()))?.to_string();
        let binary = Self { sha256: sha256(&fs::read(&path).map_err(unusable)?), path, version };
        // A read-only cache only costs time.
        let _ = write_whole(&note, &serde_json::to_vec(&binary).unwrap_or_default(), 0o644);
        Ok(binary)
    }

    pub fn version(&self) -> Version {
        self.version.parse().unwrap_or(Version::new(0, 0, 0))
    }
}

/// Reads the output of `consul version`.
pub(crate) fn parse_version(output: &str) -> Result<Version, String> {
    let word = output.strip_prefix("Consul v").and_then(|rest| rest.split(['-', '+', '\n', ' ']).next());
    match word.and_then(|word| word.parse::<Version>().ok()) {
        Some(version) if version >= Version::new(1, 8, 0) => Ok(version),
        Some(version) => Err(format!("Consul {version} has no JWT auth method, which came with 1.8")),
        None => Err("this is not Consul: `version` does not print `Consul v…`".to_owned()),
    }
}

fn release_folder(version: &Version) -> PathBuf {
    cache_folder().join(format!("consul-{version}"))
}

/// The cached release, if it is whole.
pub(crate) async fn cached(version: &Version) -> Option<Binary> {
    let folder = release_folder(version);
    let expected = fs::read_to_string(folder.join("sha256")).ok()?;
    Binary::inspect(&folder.join("consul")).await.ok().filter(|binary| binary.sha256 == expected)
}

pub(crate) async fn store(version: &Version, bytes: &[u8]) -> Result<Binary, Error> {
    let folder = release_folder(version);
    write_whole(&folder.join("consul"), bytes, 0o755).map_err(Error::cache(&folder))?;
    write_whole(&folder.join("sha256"), sha256(bytes).as_bytes(), 0o644).map_err(Error::cache(&folder))?;
    Binary::inspect(&folder.join("consul")).await.map_err(Error::NoConsul)
}

/// Held while downloading or building, so that of two first runs one works and the other waits.
pub(crate) async fn lock(purpose: &str) -> Result<File, Error> {
    let folder = cache_folder();
    let open = fs::create_dir_all(&folder).and_then(|()| File::create(folder.join(format!("{purpose}.lock"))));
    let file = open.map_err(Error::cache(&folder))?;
    while let Err(fs::TryLockError::WouldBlock) = file.try_lock() {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    Ok(file)
}

/// Readers see the old file or the new one, never a part.
fn write_whole(path: &Path, bytes: &[u8], mode: u32) -> io::Result<()> {
    let folder = path.parent().expect("a file in the cache");
    fs::create_dir_all(folder)?;
    let mut file = tempfile::Builder::new().permissions(fs::Permissions::from_mode(mode)).tempfile_in(folder)?;
    io::Write::write_all(&mut file, bytes)?;
    Ok(file.into_temp_path().persist(path)?)
}
