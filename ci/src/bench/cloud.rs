//! The fake Azure and HCP.

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::{
    Bench,
    baseline::{OPENSSL, openssl_signatures},
    load::{Connection, Request, rate},
    measure::{Server, cpu_seconds, median, memory, milliseconds, timed},
    table::Target::{self, AtLeast, AtMost},
};

const FRESH_TOKENS: usize = 20_000;
const CACHED_TOKENS: usize = 200_000;

pub fn hcp_azure(bench: &mut Bench) -> Result<()> {
    let (_, report) = timed(&mut bench.understudy(&["run", "hcp-azure", "--format", "json"]))?;
    ensure!(serde_json::from_str::<Value>(&report)?["consul"].is_null(), "hcp-azure started a Consul");
    for (what, args, target) in [
        ("`run hcp-azure`, with no Consul", &["run", "hcp-azure"][..], AtMost(250.0)),
        ("`exec -- true`", &["exec", "--", "true"], Target::None),
    ] {
        let samples = (0..21).map(|_| milliseconds(&mut bench.understudy(args))).collect::<Result<_>>()?;
        bench.table.figure(what, median(samples), "ms", target);
    }
    Ok(())
}

pub fn imds(bench: &mut Bench) -> Result<()> {
    let server = Server::start(&mut bench.understudy(&["serve", "azure", "--format", "json"]))?;
    let resource = server.ready["env"]["UNDERSTUDY_AZURE_RESOURCE"].as_str().context("no resource was printed")?;
    let path = format!("/metadata/identity/oauth2/token?api-version=2018-02-01&resource={resource}");
    let token = |_| Request { headers: "Metadata: true\r\n", ..Request::get(&path) };
    let mut imds = Connection::open(server.url("azure"))?;
    // Both keys exist once they have been served, so generating them is not counted.
    imds.ask(&Request::get("/common/discovery/keys"))?;
    let cached = rate(server.url("azure"), CACHED_TOKENS, token)?;
    bench.table.figure("cached IMDS tokens", cached, "/s", AtLeast(20_000.0));

    let uncache = Request { method: "POST", body: r#"{"token_cache": false}"#, ..Request::get("/configure_azure") };
    Connection::open(server.url("control"))?.ask(&uncache)?;
    let mut jwt = || anyhow::Ok(serde_json::from_slice::<Value>(imds.ask(&token(0))?)?["access_token"].take());
    ensure!(jwt()? != jwt()?, "the tokens are not fresh");
    let cpu = || cpu_seconds(server.pid()).context("the server has gone");
    let before = cpu()?;
    rate(server.url("azure"), FRESH_TOKENS, token)?;
    let fresh = FRESH_TOKENS as f64 / (cpu()? - before);
    bench.table.ratio("fresh IMDS tokens", fresh, "/CPU-s", (OPENSSL, openssl_signatures()?), AtLeast(0.7));
    bench.table.figure("its memory afterwards", memory(server.pid(), "VmRSS").unwrap_or_default(), "MiB", Target::None);
    Ok(())
}
