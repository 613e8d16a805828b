//! The fake beside real Nomad. Both sides are measured inside one network namespace, which prints the two figures.

use anyhow::{Context, Result, bail};
use understudy_events::Outcome;

use super::{
    Bench,
    load::{Request, rate},
    measure::{Server, in_turns, milliseconds, timed},
    table::Target::AtLeast,
};
use crate::{
    conformance::nomad::scenarios::play,
    isolated::{self, Isolated, Work},
};

pub fn migration(bench: &mut Bench) -> Result<()> {
    let (fake, real) = figures(bench, Work::Migration, "1.9.7")?;
    bench.table.ratio("`run migration` on real Nomad 1.9.7", real, "ms", ("simulated 1.9.7", fake), AtLeast(30.0));
    let (fake, real) = figures(bench, Work::Median, "1.9.7")?;
    bench.table.ratio("the median of `scenarios/nomad` on it", real, "ms", ("simulated 1.9.7", fake), AtLeast(20.0));
    Ok(())
}

pub fn jwks(bench: &mut Bench) -> Result<()> {
    let (fake, real) = figures(bench, Work::JwksRate, "1.11.3")?;
    bench.table.ratio("`serve nomad`, JWKS", fake, "requests/s", ("real Nomad 1.11.3", real), AtLeast(2.0));
    Ok(())
}

fn figures(bench: &Bench, work: Work, release: &str) -> Result<(f64, f64)> {
    let (_, printed) = timed(&mut isolated::command(&bench.understudy, work, &[release])?)?;
    Ok(serde_json::from_str(&printed)?)
}

fn print(figures: (f64, f64)) -> Result<bool> {
    println!("{}", serde_json::to_string(&figures)?);
    Ok(true)
}

pub fn time_migration(isolated: &Isolated) -> Result<bool> {
    let release = isolated.releases.first().context("no release")?;
    let run = || isolated.understudy(&["run", "migration", "--nomad"]);
    let real = isolated.nomad(release)?;
    print(in_turns(5, || milliseconds(run().arg(release)), || milliseconds(run().arg(&real)))?)
}

/// The times of the scenario whose ratio is the median.
pub fn time_scenarios(isolated: &Isolated) -> Result<bool> {
    let (release, folder) = (isolated.releases.first().context("no release")?, ["scenarios/nomad".to_owned()]);
    let (fake, real) =
        (play(isolated, release, "1", &folder)?, play(isolated, isolated.nomad(release)?, "1", &folder)?);
    if let Some(bad) = fake.iter().chain(&real).find(|played| played.outcome >= Outcome::Failed) {
        bail!("{} did not pass: {}", bad.name, bad.cause().unwrap_or_default());
    }
    let passed = fake.iter().zip(&real).filter(|(fake, real)| [fake.outcome, real.outcome] == [Outcome::Passed; 2]);
    let mut times: Vec<_> = passed.map(|(fake, real)| (fake.seconds * 1e3, real.seconds * 1e3)).collect();
    times.sort_by(|a, b| (a.1 / a.0).total_cmp(&(b.1 / b.0)));
    print(*times.get(times.len() / 2).context("no scenario passed on both")?)
}

pub fn load_jwks(isolated: &Isolated) -> Result<bool> {
    let release = isolated.releases.first().context("no release")?;
    let real = isolated.bare_nomad(release, None)?;
    let fake = Server::start(&mut isolated.understudy(&["serve", "nomad", "--format", "json", "--nomad", release]))?;
    let load = |url: &str| rate(url, 50_000, |_| Request::get("/.well-known/jwks.json"));
    print(in_turns(5, || load(fake.url("nomad")), || load(&real.url))?)
}
