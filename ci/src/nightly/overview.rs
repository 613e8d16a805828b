//! The results as Markdown, which reads in a terminal, in a file and as the summary of a GitHub job.

use std::{
    collections::{BTreeMap, HashSet},
    fmt::Write,
};

use understudy_events::Outcome;

use super::results::{Check, Results};

/// With no container engine, hundreds of checks say the same.
const MOST_LISTED: usize = 40;

/// The counts, and what is failing.
pub fn verdict(results: &Results, earlier: Option<&Results>) -> String {
    let count = |outcome| results.checks.iter().filter(|check| check.outcome == outcome).count();
    let mut text = format!(
        "{} passed, {} failed, {} skipped, {} could not run in {:.0} s (seed {})\n\n",
        count(Outcome::Passed),
        count(Outcome::Failed),
        count(Outcome::Skipped),
        count(Outcome::Error),
        results.seconds,
        results.seed,
    );
    if !results.excluded.is_empty() {
        let _ = writeln!(text, "Excluded: {}\n", results.excluded.join(", "));
    }
    let ran: HashSet<_> =
        results.checks.iter().filter(|it| it.outcome != Outcome::Skipped).map(|it| &it.name).collect();
    let never_ran = distinct(results.checks.iter().filter(|it| !ran.contains(&it.name)).map(|it| escape(&it.name)));
    if !never_ran.is_empty() {
        let _ = writeln!(text, "Skipped on every release: {}\n", never_ran.join(", "));
    }
    let Some(earlier) = earlier else { return text + &list("Failing", results.failing().collect()) };
    let failed_then: HashSet<_> = earlier.failing().map(Check::identity).collect();
    let (still, newly): (Vec<_>, Vec<_>) = results.failing().partition(|it| failed_then.contains(&it.identity()));
    let passing = results.checks.iter().filter(|it| it.outcome == Outcome::Passed);
    let mended = passing.filter(|it| failed_then.contains(&it.identity())).collect();
    if newly.is_empty() {
        text += "Nothing is newly failing.\n\n";
    }
    text + &list("Newly failing", newly) + &list("Still failing", still) + &list("Passing again", mended)
}

fn list(heading: &str, checks: Vec<&Check>) -> String {
    if checks.is_empty() {
        return String::new();
    }
    let mut text = format!("## {heading}\n\n");
    for Check { name, cell, outcome, detail, file, .. } in checks.iter().take(MOST_LISTED) {
        let words = [
            format!("[{}]({file})", escape(name)),
            escape(&cell.to_string()),
            outcome.name().to_owned(),
            escape(detail),
        ];
        let _ = writeln!(text, "- {}", words.into_iter().filter(|it| !it.is_empty()).collect::<Vec<_>>().join(": "));
    }
    if checks.len() > MOST_LISTED {
        let _ = writeln!(text, "- and {} more", checks.len() - MOST_LISTED);
    }
    text + "\n"
}

/// For each Consul a table of scenario by Nomad release, and then the other parts.
pub fn tables(results: &Results) -> String {
    let (scenarios, others): (Vec<_>, Vec<_>) = results.checks.iter().partition(|check| check.is_scenario);
    let mut text = String::new();
    for consul in distinct(scenarios.iter().map(|check| &check.cell.consul)) {
        text += &matrix(&scenarios.iter().copied().filter(|check| check.cell.consul == *consul).collect::<Vec<_>>());
    }
    if !others.is_empty() {
        text += "## Other parts\n\n| Part | Consul | Outcome | |\n|---|---|---|---|\n";
    }
    for check in others {
        let Check { name, outcome, detail, file, .. } = check;
        let _ =
            writeln!(text, "| [{name}]({file}) | {} | {} | {} |", consul_of(&[check]), outcome.name(), escape(detail));
    }
    text
}

fn matrix(checks: &[&Check]) -> String {
    let releases = distinct(checks.iter().flat_map(|check| &check.cell.nomad));
    let runtimes = distinct(checks.iter().filter_map(|check| check.cell.runtime.as_deref()));
    let mut rows: BTreeMap<_, Vec<_>> = BTreeMap::new();
    checks.iter().for_each(|check| rows.entry(&check.name).or_default().push(*check));

    let mut text = format!("## Consul {}, as {}\n\n| Scenario |", consul_of(checks), runtimes.join(" and "));
    releases.iter().for_each(|release| text += &format!(" Nomad {release} |"));
    let _ = writeln!(text, "\n|---|{}", "---|".repeat(releases.len()));
    for (name, row) in rows {
        let on = |release| row.iter().copied().filter(|it| it.cell.nomad.as_ref() == Some(release)).collect::<Vec<_>>();
        let entries: Vec<_> = releases.iter().map(|release| entry(&on(*release), runtimes.len())).collect();
        let _ = writeln!(text, "| {} | {} |", escape(name), entries.join(" | "));
    }
    text + "\n"
}

/// One word where all runtimes agree that nothing is wrong.
fn entry(checks: &[&Check], runtimes: usize) -> String {
    let word = |check: &&Check| {
        let (outcome, runtime) = (check.outcome.name(), check.cell.runtime.as_deref().unwrap_or_default());
        match check.outcome >= Outcome::Failed {
            true => format!("[**{outcome}** as {runtime}]({})", check.file),
            false => format!("{outcome} as {runtime}"),
        }
    };
    match distinct(checks.iter().map(|check| check.outcome))[..] {
        [agreed] if agreed < Outcome::Failed && checks.len() == runtimes => agreed.name().to_owned(),
        _ => checks.iter().map(word).collect::<Vec<_>>().join(", "),
    }
}

fn consul_of(checks: &[&Check]) -> String {
    let seen = checks.iter().find_map(|check| check.consul_release.as_ref());
    escape(seen.or(checks[0].cell.consul.as_ref()).map_or("", String::as_str))
}

fn distinct<T: PartialEq>(items: impl Iterator<Item = T>) -> Vec<T> {
    items.fold(Vec::new(), |mut seen, item| {
        seen.extend((!seen.contains(&item)).then_some(item));
        seen
    })
}

/// Text that stays text, on one line.
fn escape(text: &str) -> String {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    line.chars().flat_map(|c| "\\`*_[]<>|&".contains(c).then_some('\\').into_iter().chain([c])).collect()
}
