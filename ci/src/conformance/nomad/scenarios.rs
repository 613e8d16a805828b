//! Plays each scenario that needs Nomad on both, and compares outcomes and calls.

use std::{collections::BTreeSet, ffi::OsStr};

use anyhow::{Context, Result};
use understudy_events::{Outcome, Played, Run};
use understudy_scenario::{Action, Folder, Scenario};

use super::{
    agree,
    calls::{differences, stories},
};
use crate::{build::repository, isolated::Isolated};

const LEAST_SCENARIOS: usize = 20;
/// Real Nomad mostly waits, for elections and for its batches of updates.
const AT_ONCE: &str = "4";

pub fn compare(isolated: &Isolated) -> Result<bool> {
    let (candidates, mut holds) = (candidates()?, true);
    let mut agreeing = BTreeSet::new();
    for release in &isolated.releases {
        let mut real = play(isolated, isolated.nomad(release)?, AT_ONCE, &candidates)?;
        let skipped: Vec<_> = real.extract_if(.., |played| played.outcome == Outcome::Skipped).collect();
        let names: Vec<_> = real.iter().map(|played| played.name.clone()).collect();
        let (fake, mut count, mut replayed) = (play(isolated, release, AT_ONCE, &names)?, 0, Vec::new());
        for (fake, real) in fake.iter().zip(&real) {
            let what = format!("{} on {release}", real.name);
            // On busy cores a race can fall the rare way, and change the outcome.
            let again = || play(isolated, isolated.nomad(release)?, "1", std::slice::from_ref(&real.name));
            let agrees_at_once = report(&what, fake, real);
            replayed.extend((!agrees_at_once).then_some(real.name.as_str()));
            if agrees_at_once || report(&format!("{what}, played again alone"), fake, &again()?[0]) {
                agreeing.insert(real.name.clone());
                count += 1;
            }
        }
        println!("Nomad {release}: {count} of {} scenarios agree; {} cannot be played", real.len(), skipped.len());
        if !replayed.is_empty() {
            println!("Nomad {release}: differed at first and were played again: {}", replayed.join(", "));
        }
        holds &= count > 0 && count == real.len();
        if release == "1.9.7" {
            holds &= catches_a_planted_fault(isolated, &real)?;
        }
    }
    println!("{} different scenarios agree; at least {LEAST_SCENARIOS} must", agreeing.len());
    Ok(holds && agreeing.len() >= LEAST_SCENARIOS)
}

/// The built-in scenarios that would start a real Nomad's clients or use its keyring.
fn candidates() -> Result<Vec<String>> {
    let root = repository().join("scenarios");
    let files = walkdir::WalkDir::new(&root).into_iter().flatten().map(|entry| entry.into_path());
    let files = files.filter(|path| path.extension() == Some("yaml".as_ref()));
    let read = files.map(|path| Ok((path.strip_prefix(&root)?.to_owned(), std::fs::read_to_string(&path)?)));
    let folder = Folder::of_files(read.collect::<Result<Vec<_>>>()?);
    let mut names = Vec::new();
    for path in folder.built_in_paths().filter(|path| !path.starts_with("setup")) {
        let scenario = Scenario::load(&folder, path).map_err(|mistake| anyhow::anyhow!("{mistake}"))?;
        if scenario.has_step(|it| matches!(it, Action::Deploy(_) | Action::RotateKey(_) | Action::ExpectKeys(_))) {
            names.push(scenario.name);
        }
    }
    Ok(names)
}

/// In order of name.
pub fn play(isolated: &Isolated, nomad: impl AsRef<OsStr>, at_once: &str, names: &[String]) -> Result<Vec<Played>> {
    let mut command = isolated.understudy(&["run", "--format", "json", "--jobs", at_once, "--nomad"]);
    let output = command.arg(nomad).args(names).output()?;
    let run: Run =
        serde_json::from_slice(&output.stdout).with_context(|| String::from_utf8_lossy(&output.stderr).into_owned())?;
    Ok(run.scenarios)
}

fn report(what: &str, fake: &Played, real: &Played) -> bool {
    let ending = |played: &Played| {
        let failure = played.failure.as_ref();
        let failure = failure.map(|it| format!("line {}: expected {}, saw {}", it.line, it.expected, it.observed));
        let why = failure.or(played.reason.clone()).unwrap_or_default();
        format!("{} {why}", played.outcome.name())
    };
    if !agree(what, &ending(fake), &ending(real)) {
        return false;
    }
    let mut agrees = real.outcome == Outcome::Passed;
    for difference in differences(&stories(fake), &stories(real)) {
        match difference.race {
            Some(race) => println!("race    {what}, {}: {}", difference.subject, race.reason),
            None => agrees &= agree(&format!("{what}, {}", difference.subject), &difference.fake, &difference.real),
        }
    }
    let verdict = if agrees { "agrees " } else { "FAILS  " };
    println!("{verdict} {what} ({} expectations simulated, {} real)", fake.expectations, real.expectations);
    agrees
}

/// The profile of 1.9.0 deregisters with the service's token. A scenario can pass on it, so only the calls can tell.
fn catches_a_planted_fault(isolated: &Isolated, real: &[Played]) -> Result<bool> {
    let has_fault = |calls: &str| calls.contains("deregister with login of");
    let mut is_caught = false;
    for played in real {
        let real = stories(played);
        // A service without a login, or a scenario that cannot run on 1.9.0, shows nothing, so the next is tried.
        if !is_caught && real.values().flatten().flatten().any(|call| call.contains("/service/deregister")) {
            let planted = play(isolated, "1.9.0", "1", std::slice::from_ref(&played.name))?;
            let found = differences(&stories(&planted[0]), &real);
            is_caught = found.iter().any(|it| it.race.is_none() && has_fault(&it.fake) && !has_fault(&it.real));
        }
    }
    println!("A fake that deregisters with the wrong token {}", if is_caught { "is caught" } else { "IS NOT CAUGHT" });
    Ok(is_caught)
}
