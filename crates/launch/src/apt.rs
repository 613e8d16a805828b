//! Debian 11's Consul, through the system's own apt mirror. It needs no root and changes nothing outside the cache.

use std::{fs, path::Path, process::Stdio, time::Duration};

use semver::Version;
use tokio::process::Command;

use crate::{
    Error, Scratch,
    cache::{self, Binary},
};

pub(crate) const VERSION: Version = Version::new(1, 8, 7);
const PACKAGE: &str = "consul=1.8.7+dfsg1-2+b3";
const AMD64_SHA256: &str = "e4e888bba104daba1d9161f49bfc52649a7e4efd45b1a7ead5bc54f2cb9c89d9";
const KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";

pub(crate) async fn download() -> Result<Binary, Error> {
    if std::env::consts::ARCH != "x86_64" || !Path::new(KEYRING).exists() {
        return Err(Error::NoConsul("Debian's package takes a Debian system on amd64".to_owned()));
    }
    let scratch = Scratch::create()?;
    let root = scratch.path();
    // With `--no-release-info` apt lists its sources even where it has never fetched a list.
    let listing = ["indextargets", "--no-release-info", "--format", "$(REPO_URI)"];
    let mirrors = run(Command::new("apt-get").args(listing)).await?;
    let mirror = mirrors.lines().find(|uri| uri.trim_end_matches('/').ends_with("/debian") && !uri.contains("/linux/"));
    let mirror = mirror.or(mirrors.lines().next()).ok_or(Error::NoConsul("apt has no mirror".to_owned()))?;
    scratch.write("sources.list", format!("deb [signed-by={KEYRING} target=Packages] {mirror} bullseye main\n"))?;
    for folder in ["lists/partial", "cache/archives/partial", "parts"] {
        fs::create_dir_all(root.join(folder)).map_err(Error::scratch(root))?;
    }
    let places = [
        ("Dir::Etc::SourceList", "sources.list"),
        ("Dir::Etc::SourceParts", "parts"),
        ("Dir::State::Lists", "lists"),
        ("Dir::Cache", "cache"),
    ];
    let options = places.map(|(option, name)| format!("-o{option}={}", root.join(name).display()));
    for action in [&["update", "--error-on=any"][..], &["download", PACKAGE]] {
        // The system's hooks would refresh or prune its own caches.
        let hooks = scratch.write("apt.conf", "#clear APT::Update::Pre-Invoke;\n#clear APT::Update::Post-Invoke;\n#clear APT::Update::Post-Invoke-Success;\n")?;
        run(Command::new("apt-get").current_dir(root).arg("-c").arg(hooks).args(&options).args(action)).await?;
    }
    let package = root.join(format!("{}_amd64.deb", PACKAGE.replace('=', "_")));
    if cache::sha256(&fs::read(&package).map_err(Error::scratch(root))?) != AMD64_SHA256 {
        return Err(Error::NoConsul("Debian's package does not have the expected checksum".to_owned()));
    }
    run(Command::new("dpkg-deb").arg("-x").arg(&package).arg(root.join("package"))).await?;
    cache::store(&VERSION, &fs::read(root.join("package/usr/bin/consul")).map_err(Error::scratch(root))?).await
}

async fn run(command: &mut Command) -> Result<String, Error> {
    let name = command.as_std().get_program().display().to_string();
    let output = tokio::time::timeout(Duration::from_mins(5), command.stdin(Stdio::null()).kill_on_drop(true).output());
    let cause = match output.await {
        Ok(Ok(output)) if output.status.success() => return Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        Ok(Ok(output)) => String::from_utf8_lossy(&output.stderr).lines().last().unwrap_or_default().to_owned(),
        Ok(Err(error)) => error.to_string(),
        Err(_) => "it took over five minutes".to_owned(),
    };
    Err(Error::NoConsul(format!("{name} failed: {cause}")))
}
