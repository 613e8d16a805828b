//! Where Consul comes from.

use std::{convert::Infallible, path::PathBuf, str::FromStr};

use semver::Version;

use crate::{
    Error, apt,
    cache::{self, Binary},
    release,
};

/// What `--consul` names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Choice {
    Path(PathBuf),
    Version(Version),
    Image(String),
}

impl FromStr for Choice {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        let is_path = text.starts_with(['/', '.']) || std::path::Path::new(text).is_file() || !text.contains(':');
        Ok(match text.trim_start_matches('v').parse() {
            Ok(version) => Self::Version(version),
            Err(_) if is_path => Self::Path(which::which(text).unwrap_or_else(|_| text.into())),
            Err(_) => Self::Image(text.to_owned()),
        })
    }
}

/// The first of: `consul` on `PATH`, the cache, Debian's package, HashiCorp's release.
pub(crate) async fn any(progress: fn(&str)) -> Result<Binary, Error> {
    if let Ok(path) = which::which("consul")
        && let Ok(binary) = Binary::inspect(&path).await
    {
        return Ok(binary);
    }
    first_of(&[apt::VERSION, release::PINNED], progress).await
}

pub(crate) async fn first_of(versions: &[Version], progress: fn(&str)) -> Result<Binary, Error> {
    let cached = async || {
        for version in versions {
            if let Some(binary) = cache::cached(version).await {
                return Some(binary);
            }
        }
        None
    };
    if let Some(binary) = cached().await {
        return Ok(binary);
    }
    let _lock = cache::lock("download").await?;
    if let Some(binary) = cached().await {
        return Ok(binary);
    }
    let mut causes = Vec::new();
    for version in versions {
        progress(&format!("Consul {version} is not in the cache; downloading it"));
        let mut downloaded = match *version == apt::VERSION {
            true => apt::download().await,
            false => release::download(version).await,
        };
        if let Err(Error::NoConsul(cause)) = &downloaded
            && versions == [apt::VERSION]
        {
            causes.push(cause.clone());
            downloaded = release::download(version).await;
        }
        match downloaded {
            Err(Error::NoConsul(cause)) => causes.push(cause),
            other => return other,
        }
    }
    Err(Error::NoConsul(causes.join("; ")))
}
