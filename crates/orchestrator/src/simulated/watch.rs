//! A template's query. Real Nomad holds it open; here it is asked again whenever its answer may have changed.

use std::sync::Arc;

use understudy_consul::{Consul, Request};
use understudy_scenario::Read;

use crate::{Call, Stimulus, Workload};

pub(super) struct Watch {
    pub task: Arc<Workload>,
    pub read: Read,
    /// It has had a usable answer, so the task could start.
    pub has_rendered: bool,
    pub is_failing: bool,
    pub is_due: bool,
}

impl Watch {
    pub fn all_of(task: &Arc<Workload>) -> impl Iterator<Item = Self> {
        let watch = |read: &Read| Self {
            task: task.clone(),
            read: read.clone(),
            has_rendered: false,
            is_failing: false,
            is_due: true,
        };
        task.reads.iter().map(watch)
    }

    pub fn notice(&mut self, stimulus: &Stimulus) {
        self.is_due |= match (stimulus, &self.read) {
            (Stimulus::TimePassed(_), _) => true,
            (Stimulus::KeysWritten(keys), Read::Key(key) | Read::OptionalKey(key)) => {
                keys.iter().any(|written| written == place(key).0)
            }
            (Stimulus::KeysWritten(keys), Read::Prefix(prefix)) => {
                keys.iter().any(|it| it.starts_with(place(prefix).0))
            }
            (Stimulus::ConsulChanged, Read::Service(_) | Read::Services) => true,
            (Stimulus::ConsulChanged, _) => self.is_failing || !self.has_rendered,
            _ => false,
        };
    }

    /// Whether a change to the instances of a service with this name would wake it.
    pub fn watches_service(&self, changed: impl Fn(&str) -> bool) -> bool {
        match &self.read {
            Read::Service(query) => changed(tagged(place(query).0).1),
            other => *other == Read::Services,
        }
    }

    pub fn request(&self, consul: &Consul) -> Request {
        let at = |endpoint, name, datacenter| consul.get(endpoint).named(name).in_datacenter(datacenter);
        let request = match &self.read {
            Read::Key(key) | Read::OptionalKey(key) => at("kv", place(key).0, place(key).1),
            Read::Prefix(prefix) => at("kv", place(prefix).0, place(prefix).1).query("recurse", ""),
            Read::Service(query) => {
                let (name, datacenter) = place(query);
                let (tag, name) = tagged(name);
                let request = at("health/service", name, datacenter).query("passing", "1");
                tag.into_iter().fold(request, |request, tag| request.query("tag", tag))
            }
            Read::Services => consul.get("catalog/services"),
        };
        request.query("stale", "")
    }

    pub fn take_answer(&mut self, call: &Call) {
        let is_awaited = matches!(self.read, Read::Key(_)) && !call.answer.is_ok();
        self.is_failing = call.is_refused();
        self.has_rendered |= !self.is_failing && !is_awaited;
        self.is_due = false;
    }
}

/// Splits `name@datacenter`, and drops what may follow either: `?query`, `~near` and `|filter`.
fn place(query: &str) -> (&str, Option<&str>) {
    fn bare(text: &str) -> &str {
        text.split(['?', '~', '|']).next().unwrap_or_default()
    }
    query.split_once('@').map_or((bare(query), None), |(name, datacenter)| (bare(name), Some(bare(datacenter))))
}

fn tagged(name: &str) -> (Option<&str>, &str) {
    name.rsplit_once('.').map_or((None, name), |(tag, name)| (Some(tag), name))
}
