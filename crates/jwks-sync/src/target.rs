use std::{
    fs, io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use understudy_consul::Consul;

use crate::{Error, Fetched, Key, Relay, Sources, key::to_jwks, method, parse_jwks};

/// Where the keys go.
#[derive(Clone, Debug)]
pub enum Target {
    /// The `JWTValidationPubKeys` of the auth method with this name.
    AuthMethod(Consul, String),
    Relay(Relay),
    /// A JWKS file, for a web server to host.
    File(PathBuf),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    /// How many keys the target now holds.
    pub keys: usize,
    pub changed: bool,
    /// The sources that failed, each with its cause. With any, no key was dropped.
    pub failures: Vec<String>,
}

/// Fetches from every source at once, and brings the target up to date.
pub async fn pass(sources: &Sources, target: &Target) -> Result<Outcome, Error> {
    let fetched = sources.fetch().await;
    let (keys, changed) = match target {
        Target::AuthMethod(consul, name) => method::update(consul, name, &fetched).await?,
        Target::Relay(relay) => relay.update(&fetched),
        Target::File(path) => update_file(path, &fetched)
            .map_err(|error| Error::Setup(format!("cannot write {}: {error}", path.display())))?,
    };
    Ok(Outcome { keys, changed, failures: fetched.failures })
}

fn update_file(path: &Path, fetched: &Fetched) -> io::Result<(usize, bool)> {
    let held = match fs::read(path) {
        Ok(text) if !text.is_empty() => {
            parse_jwks(&text).map_err(|it| io::Error::other(format!("it exists, and is {it}")))?
        }
        Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
        _ => Vec::new(),
    };
    let wanted = fetched.merged_with(&held, Key::clone);
    if wanted != held {
        // A reader sees the old set or the new one, never a part.
        let folder = std::path::absolute(path)?.with_file_name("");
        let file = tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o644)).tempfile_in(folder)?;
        fs::write(&file, to_jwks(&wanted))?;
        file.persist(path)?;
    }
    Ok((wanted.len(), wanted != held))
}
