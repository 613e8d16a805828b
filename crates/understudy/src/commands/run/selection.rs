//! Which scenarios a run plays.

use std::collections::BTreeSet;

use understudy_scenario::{Scenario, suggest};

use crate::{
    catalog::{Catalog, Entry},
    exit::Exit,
};

/// Such a scenario waits in real time, so it plays only when it is asked for.
const SLOW: &str = "slow";

#[derive(clap::Args)]
pub struct Selection {
    /// Scenarios by name, or files, or folders of them
    #[arg(value_name = "NAME|PATH", required_unless_present_any = ["all", "tag"])]
    scenarios: Vec<String>,
    /// Every scenario but those tagged `slow`
    #[arg(long)]
    all: bool,
    /// The scenarios with this tag; `--all --tag slow` plays everything
    #[arg(long, value_delimiter = ',')]
    tag: Vec<String>,
    /// Play one share of the selection, dealt in order of name; counted from 1
    #[arg(long, value_name = "I/N", value_parser = shard)]
    shard: Option<(usize, usize)>,
}

pub struct Selected {
    pub scenario: Scenario,
    /// What a command line calls it.
    pub handle: String,
}

fn shard(text: &str) -> Result<(usize, usize), String> {
    let parts =
        text.split_once('/').and_then(|(index, count)| index.trim().parse().ok().zip(count.trim().parse().ok()));
    parts
        .filter(|(index, count)| (1..=*count).contains(index))
        .ok_or_else(|| "write it as 2/4, from 1/4 to 4/4".to_owned())
}

pub fn has_tag(scenario: &Scenario, tags: &[impl AsRef<str>]) -> bool {
    scenario.tags.iter().any(|own| tags.iter().any(|tag| own.eq_ignore_ascii_case(tag.as_ref())))
}

/// A tag that no scenario has is a slip.
pub fn check_tags<'a>(tags: &[String], scenarios: impl Iterator<Item = &'a Scenario>) -> Result<(), Exit> {
    let known: BTreeSet<_> = scenarios.flat_map(|scenario| &scenario.tags).map(String::as_str).collect();
    match tags.iter().find(|tag| !known.iter().any(|it| it.eq_ignore_ascii_case(tag))) {
        Some(tag) => Err(Exit::bad_input(format!("no scenario is tagged `{tag}`; {}", suggest(tag, known)))),
        None => Ok(()),
    }
}

impl Selection {
    /// Reads every selected file, so that a mistake in any shows before anything starts.
    pub fn resolve(&self) -> Result<Vec<Selected>, Exit> {
        let catalog = Catalog::new();
        let load = |entries: Vec<Entry>| -> Result<Vec<_>, Exit> {
            entries.into_iter().map(|entry| Ok(Selected { scenario: entry.load()?, handle: entry.handle })).collect()
        };
        let mut selected = load(catalog.find_all(&self.scenarios)?)?;
        let narrows_named = !self.all && !selected.is_empty();
        if self.all || !self.tag.is_empty() {
            let pool = if narrows_named { std::mem::take(&mut selected) } else { load(catalog.all()?)? };
            check_tags(&self.tag, pool.iter().map(|it| &it.scenario))?;
            selected.extend(pool.into_iter().filter(|it| self.takes(&it.scenario)));
        }
        selected.sort_by(|a, b| (&a.scenario.name, &a.handle).cmp(&(&b.scenario.name, &b.handle)));
        selected.dedup_by(|a, b| a.scenario.at.file() == b.scenario.at.file());
        let (index, count) = self.shard.unwrap_or((1, 1));
        let share: Vec<_> = selected.into_iter().skip(index - 1).step_by(count).collect();
        if share.is_empty() { Err(Exit::bad_input("no scenario is selected")) } else { Ok(share) }
    }

    fn takes(&self, scenario: &Scenario) -> bool {
        let wants_slow = self.tag.iter().any(|tag| tag.eq_ignore_ascii_case(SLOW));
        let is_unfiltered = self.all && self.tag.iter().all(|tag| tag.eq_ignore_ascii_case(SLOW));
        (wants_slow || !has_tag(scenario, &[SLOW])) && (is_unfiltered || has_tag(scenario, &self.tag))
    }
}
