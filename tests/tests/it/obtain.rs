//! Where Consul comes from. A local server plays HashiCorp's, and serves the real Consul that these tests run.

use std::{io::Write, sync::LazyLock};

use axum::{Router, body::Bytes, http::Uri, response::IntoResponse};
use understudy_sim::{Clock, Listener};

use crate::program::{Ended, Running, Sandbox};

static ARCHIVE: LazyLock<Bytes> = LazyLock::new(|| {
    let wrapper = format!("#!/bin/sh\nexec '{}' \"$@\"\n", crate::program::consul().display());
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    archive.start_file("consul", zip::write::SimpleFileOptions::default()).unwrap();
    archive.write_all(wrapper.as_bytes()).unwrap();
    archive.finish().unwrap().into_inner().into()
});

/// Publishes the archive's checksum, and serves its first `length` bytes.
fn releases(length: usize) -> Listener {
    let sum = hex::encode(aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, &ARCHIVE));
    let sums = ["amd64", "arm64"].map(|cpu| format!("{sum}  consul_1.21.5_linux_{cpu}.zip\n")).concat();
    let serve = move |uri: Uri| {
        let is_sums = uri.path() == "/consul/1.21.5/consul_1.21.5_SHA256SUMS";
        std::future::ready(if is_sums { sums.clone().into() } else { ARCHIVE.slice(..length) })
    };
    Listener::start(Router::new().fallback(serve), Clock::frozen(), IntoResponse::into_response).unwrap()
}

fn doctor(sandbox: &Sandbox, server: &Listener) -> std::process::Command {
    let mut command = sandbox.command(&["doctor", "--consul", "1.21.5"]);
    command
        .env("XDG_CACHE_HOME", sandbox.home.path())
        .env("UNDERSTUDY_RELEASES_URL", server.url())
        .env("NO_PROXY", "*");
    command
}

#[tokio::test(flavor = "multi_thread")]
async fn two_first_runs_download_once_and_a_damaged_cache_heals() {
    let (sandbox, server) = (Sandbox::new(), releases(ARCHIVE.len()));
    let mut runs = [(); 2].map(|()| Running::of(&mut doctor(&sandbox, &server)));
    runs.iter_mut().for_each(|run| _ = run.end().assert(0, &["consul-1.21.5/consul", "took a login"]));
    assert_eq!(server.journal().total(), 2);

    sandbox.write("understudy/consul-1.21.5/consul", "half a file");
    Ended::of(&mut doctor(&sandbox, &server)).assert(0, &["downloading it", "took a login"]);
    assert_eq!(server.journal().total(), 4);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_download_that_fails_its_checksum_is_not_kept() {
    let sandbox = Sandbox::new();
    Ended::of(&mut doctor(&sandbox, &releases(40))).assert(3, &["does not match its published checksum", "--consul"]);
    assert!(!sandbox.home.path().join("understudy/consul-1.21.5").exists());
}

#[test]
fn what_the_harness_lacks_exits_3_with_the_remedy() {
    let sandbox = Sandbox::new();
    let file = sandbox.write("a-file", "");
    sandbox
        .run(&["run", "migration", "--consul", "/absent/consul"])
        .assert(3, &["/absent/consul", "UNDERSTUDY_CONSUL"]);
    let set = crate::program::repository().join("crates/import/tests/sets/01-bakery-shell");
    sandbox.run(&["check", set.to_str().unwrap(), "--save", "saved.yaml", "--consul", "/absent/consul"]).assert(3, &[]);
    assert!(!sandbox.home.path().join("saved.yaml").exists());
    sandbox.run(&["run", "migration", "--consul", "/bin/true"]).assert(3, &["this is not Consul"]);
    Ended::of(sandbox.command(&["run", "migration"]).env("TMPDIR", &file)).assert(3, &["scratch folder", "TMPDIR"]);
    let mut uncached = sandbox.command(&["run", "migration", "--consul", "1.21.5"]);
    Ended::of(uncached.env("XDG_CACHE_HOME", &file)).assert(3, &["cache folder", "XDG_CACHE_HOME"]);
}

#[test]
fn without_an_engine_auto_says_why_and_container_exits_3() {
    let sandbox = Sandbox::new();
    let absent = format!("unix://{}/docker.sock", sandbox.home.path().display());
    let run =
        |runtime| Ended::of(sandbox.command(&["run", "migration", "--runtime", runtime]).env("DOCKER_HOST", &absent));
    run("auto").assert(0, &["because no container engine answers", "as a process"]);
    run("container").assert(3, &["cannot use containers", "--runtime process"]);
}
