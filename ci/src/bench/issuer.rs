//! `serve nomad`, each time on a new random seed.

use std::time::Instant;

use anyhow::{Context, Result};

use super::{
    Bench,
    baseline::{OPENSSL, openssl_signatures},
    load::{Connection, Request, rate},
    measure::{Server, cpu_seconds, median, memory, milliseconds},
    table::Target::{self, AtLeast, AtMost},
};

fn mint() -> Request {
    Request { method: "POST", path: "/mint".to_owned(), headers: "", body: r#"{"job": "web", "service": "web"}"# }
}

pub fn serve(bench: &mut Bench) -> Result<()> {
    let start = || Server::start(&mut bench.understudy(&["serve", "nomad", "--format", "json"]));
    let first_token = || {
        let (started, server) = (Instant::now(), start()?);
        Connection::open(server.url("control"))?.ask(&mint())?;
        anyhow::Ok((started.elapsed().as_secs_f64() * 1e3, server))
    };
    let first = median((0..31).map(|_| Ok(first_token()?.0)).collect::<Result<_>>()?);
    let server = first_token()?.1;
    let resident = || memory(server.pid(), "VmRSS").context("the server is gone");
    let idle = resident()?;

    const MINTS: usize = 20_000;
    let cpu = || cpu_seconds(server.pid()).context("the server is gone");
    let before = cpu()?;
    rate(server.url("control"), MINTS, |_| mint())?;
    let per_cpu_second = MINTS as f64 / (cpu()? - before);

    // The first load fills the journal, which is bounded.
    let jwks = |_| Request::get("/.well-known/jwks.json");
    rate(server.url("nomad"), 50_000, jwks)?;
    let warm = resident()?;
    rate(server.url("nomad"), 1_000_000, jwks)?;
    let after = resident()?;
    let sync = ["jwks-sync", "--write", "jwks.json", "--once", "--nomad", server.url("nomad")];
    let pass = median((0..11).map(|_| milliseconds(&mut bench.understudy(&sync))).collect::<Result<_>>()?);

    let table = &mut bench.table;
    table.figure("`serve nomad`, start to first token", first, "ms", AtMost(100.0));
    table.figure("its memory, idle", idle, "MiB", AtMost(20.0));
    table.ratio("its memory after a million more requests", after, "MiB", ("before them", warm), AtMost(1.05));
    table.ratio("`mint` over HTTP", per_cpu_second, "per CPU-second", (OPENSSL, openssl_signatures()?), AtLeast(0.75));
    table.figure("`jwks-sync --once`", pass, "ms", Target::None);
    Ok(())
}
