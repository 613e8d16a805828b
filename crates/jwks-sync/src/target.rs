use std::{
    io,
    path::{Path, PathBuf},
};

use understudy_consul::Consul;

use crate::{Error, Fetched, Key, Relay, Sources, file, method};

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
        Target::Relay(relay) => relay.update(&fetched)?,
        Target::File(path) => update_file(path, &fetched)
            .map_err(|error| Error::Setup(format!("cannot write {}: {error}", path.display())))?,
    };
    Ok(Outcome { keys, changed, failures: fetched.failures })
}

fn update_file(path: &Path, fetched: &Fetched) -> io::Result<(usize, bool)> {
    let held = file::read(path)?;
    let wanted = fetched.merged_with(&held, Key::clone);
    if wanted != held {
        file::write(path, &wanted)?;
    }
    Ok((wanted.len(), wanted != held))
}
