//! Nomad's agent files and jobs.

mod agents;
mod jobs;

use std::{
    collections::{HashMap, HashSet},
    path::PathBuf,
};

pub(crate) use agents::read_agent_file;
pub(crate) use jobs::{is_json_job, read_deployed_job, read_job_file, read_json_job};
use understudy_scenario::{Identity, Located};

use crate::{document::Document, hcl::Block, reader::Reader, unknown, values};

#[derive(Default)]
pub(crate) struct Drafts {
    agent_files: Vec<agents::AgentFile>,
    token_in_environment: bool,
    /// Job files that were read with the variables of whatever submits them.
    deployed: HashSet<PathBuf>,
    /// The index of each job, by namespace and id.
    jobs: HashMap<(String, String), usize>,
    /// The tasks and services of those jobs.
    workloads: usize,
}

pub(crate) fn finish(reader: &mut Reader) {
    agents::merge(reader);
}

/// Looks for what only stands around the agents: their release, and a token in their environment.
pub(crate) fn read_environment(reader: &mut Reader, document: &Document) {
    let (path, text) = (reader.files.relative(&document.path).to_string_lossy().to_lowercase(), &*document.text);
    let is_service =
        regex!(r"nomad[^/]*\.(service|env)(\.j2|\.tpl)?$|nomad\.service\.d/|default/nomad$").is_match(&path);
    reader.nomad.token_in_environment |= is_service && regex!(r"(?m)^[^#\n]*CONSUL_HTTP_TOKEN=").is_match(text);
    let in_variable = regex!(
        r#"(?im)^[^#\n]*\bnomad_version"?\s*(?:[:?]?=|:|\{[^}]*?default\s*=)\s*["']?(?:\$\{\w+:-)?v?(\d+\.\d+(?:\.\d+)?)"#
    );
    if let Some(found) = in_variable.captures(text).and_then(|found| found.get(1)) {
        reader.found.release =
            Some(Located { value: found.as_str().to_owned(), at: document.at(document.line_of(found.start())) });
    }
}

/// The error is what the identity depends on.
fn identity(block: &Block) -> Result<Identity, String> {
    let aud: Vec<_> = values::items(block.get("aud|Audience")).iter().map(values::text).collect();
    // Nomad's JSON counts nanoseconds.
    let ttl = block
        .text("ttl")
        .filter(|ttl| ttl != "0")
        .map(|ttl| if block.get("ttl").is_number() { ttl + "ns" } else { ttl });
    let ttl = ttl.map(|ttl| match unknown::within(&ttl) {
        // Only its presence decides anything.
        Some(_) => Ok(understudy_scenario::Duration::from_secs(3600)),
        None => ttl.parse().map_err(|_| "a ttl that is no duration in h, m or s".to_owned()),
    });
    match aud.iter().find_map(|audience| unknown::within(audience)) {
        Some(what) => Err(what.to_owned()),
        None => Ok(Identity { name: block.text("name"), aud, ttl: ttl.transpose()?.filter(|ttl| !ttl.0.is_zero()) }),
    }
}
