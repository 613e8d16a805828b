//! HashiCorp's own releases, checked against their published checksums.

use std::{io::Cursor, time::Duration};

use semver::Version;

use crate::{
    Error,
    cache::{self, Binary},
    error::with_causes,
};

/// Where no other Consul is to be had.
pub(crate) const PINNED: Version = Version::new(1, 21, 5);
const SERVER: &str = "https://releases.hashicorp.com";

pub(crate) async fn download(version: &Version) -> Result<Binary, Error> {
    let server = std::env::var("UNDERSTUDY_RELEASES_URL").unwrap_or_else(|_| SERVER.to_owned());
    let folder = format!("{}/consul/{version}", server.trim_end_matches('/'));
    let architecture = match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    };
    let name = format!("consul_{version}_{}_{architecture}.zip", std::env::consts::OS);
    let sums = fetch(&format!("{folder}/consul_{version}_SHA256SUMS")).await?;
    let archive = fetch(&format!("{folder}/{name}")).await?;
    let line = [&cache::sha256(&archive), &name];
    if !String::from_utf8_lossy(&sums).lines().any(|listed| listed.split_whitespace().eq(line)) {
        return Err(Error::NoConsul(format!("{name} does not match its published checksum, so it was thrown away")));
    }
    let damaged = |error: zip::result::ZipError| Error::NoConsul(format!("{name} is damaged: {error}"));
    let mut archive = zip::ZipArchive::new(Cursor::new(archive)).map_err(damaged)?;
    let mut binary = Vec::new();
    std::io::copy(&mut archive.by_name("consul").map_err(damaged)?, &mut binary).map_err(|it| damaged(it.into()))?;
    cache::store(version, &binary).await
}

/// Unlike a run, a download goes through the user's proxy.
async fn fetch(url: &str) -> Result<Vec<u8>, Error> {
    let fetched = async {
        let client = reqwest::Client::builder().connect_timeout(Duration::from_secs(10));
        let client = client.read_timeout(Duration::from_secs(30)).build()?;
        client.get(url).send().await?.error_for_status()?.bytes().await
    };
    let failed = |error: reqwest::Error| Error::NoConsul(format!("{url}: {}", with_causes(&error.without_url())));
    fetched.await.map(Vec::from).map_err(failed)
}
