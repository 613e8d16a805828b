//! A template's query. Real Nomad holds it open; here it is asked again whenever its answer may have changed.

use std::sync::Arc;

use understudy_scenario::Read;

use crate::{
    Call, Stimulus, Workload,
    query::{place, tagged},
};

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

    pub fn take_answer(&mut self, call: &Call) {
        let is_awaited = matches!(self.read, Read::Key(_)) && !call.answer.is_ok();
        self.is_failing = call.is_refused();
        self.has_rendered |= !self.is_failing && !is_awaited;
        self.is_due = false;
    }
}
