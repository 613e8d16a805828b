//! Files: a key set, and the text of a certificate or a token.

use std::{
    fs, io,
    os::unix::fs::PermissionsExt,
    path::{self, Path},
};

use crate::{
    Key,
    key::{parse_keys, to_jwks},
};

/// Several times a system's whole bundle of CAs.
const LARGEST_FILE_MIB: u64 = 1;

pub(crate) fn read_text(path: &Path) -> io::Result<String> {
    Ok(understudy_input::without_mark(&understudy_input::read_file(path, LARGEST_FILE_MIB)?).to_owned())
}

/// A file that is absent or blank holds no key.
pub(crate) fn read(path: &Path) -> io::Result<Vec<Key>> {
    match read_text(path) {
        Ok(text) if text.trim().is_empty() => Ok(Vec::new()),
        Ok(text) => {
            parse_keys(text.as_bytes()).map_err(|cause| io::Error::other(format!("it holds something else ({cause})")))
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        Err(error) => Err(error),
    }
}

/// A reader sees the old set or the new one, never a part. A link is followed, and the file's mode is kept.
pub(crate) fn write(path: &Path, keys: &[Key]) -> io::Result<()> {
    let path = path.canonicalize().or_else(|_| path::absolute(path))?;
    let mode = path.metadata().map_or(fs::Permissions::from_mode(0o644), |old| old.permissions());
    let file = tempfile::NamedTempFile::new_in(path.with_file_name(""))?;
    fs::write(&file, to_jwks(keys)).and_then(|()| fs::set_permissions(&file, mode))?;
    file.persist(path).map(drop).map_err(Into::into)
}
