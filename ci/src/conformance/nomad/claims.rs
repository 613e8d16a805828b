//! The JWTs that reach Consul from either Nomad, byte for byte but for ids, times and the signature.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::{Context, Result, anyhow};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use regex::{Captures, Regex};
use understudy_launch::Runtime;
use understudy_nomad::Clock;
use understudy_runner::{Harness, NomadChoice, Session};
use understudy_scenario::{Folder, Scenario};

use super::{UUID, agree};
use crate::isolated::Isolated;

pub fn compare(isolated: &Isolated, release: &str) -> Result<bool> {
    let fake = isolated.runtime.block_on(jwts(NomadChoice::Simulated(release.parse()?)))?;
    let real = isolated.runtime.block_on(jwts(NomadChoice::Real(isolated.program(release)?)))?;
    let names = |jwts: &BTreeMap<String, String>| jwts.keys().cloned().collect::<Vec<_>>().join("\n");
    let agreeing = fake.iter().filter(|(workload, jwt)| {
        real.get(*workload).is_some_and(|real| agree(&format!("the JWT of {workload} on {release}"), jwt, real))
    });
    let count = agreeing.count();
    println!("Nomad {release}: {count} of {} JWTs agree", real.len());
    Ok(agree(&format!("who logs in on {release}"), &names(&fake), &names(&real)) && count == real.len() && count > 0)
}

async fn jwts(nomad: NomadChoice) -> Result<BTreeMap<String, String>> {
    let folder = Folder::of_files([("claims.yaml", include_str!("claims.yaml"))]);
    let scenario = Scenario::load(&folder, "claims.yaml".as_ref()).map_err(|mistake| anyhow!("{mistake}"))?;
    let options = crate::tools::consul(Runtime::Process);
    let harness = Arc::new(Harness::new(options, nomad, Default::default()));
    let mut session = Session::start(&harness, &scenario, 0, Clock::frozen()).await?;
    for step in &scenario.steps {
        session.play(step).await?;
    }
    let mut jwts = BTreeMap::new();
    for call in session.recent_calls() {
        let Some(login) = call.login() else { continue };
        let workload = call.workload.as_ref().context("a login belongs to no workload")?;
        let parts = login.jwt.expose().split('.').take(2).map(|part| BASE64_URL_SAFE_NO_PAD.decode(part));
        let text = String::from_utf8(parts.collect::<Result<Vec<_>, _>>()?.concat())?;
        let text = text.replace(&workload.allocation, "<allocation>");
        jwts.insert(workload.to_string(), mask(&text, login.claims()["iat"].as_i64().unwrap_or_default())?);
    }
    session.finish().await?;
    Ok(jwts)
}

fn mask(text: &str, issued: i64) -> Result<String> {
    let text = UUID.replace_all(text, "<id>");
    let text = Regex::new(r"(periodic-)\d{10}|(dispatch-)\d{10}-[0-9a-f]{8}")?.replace_all(&text, "$1$2<child>");
    let since_issue = |time: &Captures| format!(":iat+{}", time[1].parse::<i64>().unwrap_or_default() - issued);
    Ok(Regex::new(r":(\d{10})")?.replace_all(&text, since_issue).into_owned())
}
