//! What became of each workload, joined with where it stands in the files.

use std::{collections::BTreeMap, fmt, sync::Arc};

use understudy_import::{JobFile, Place};
use understudy_nomad::WorkloadKind;
use understudy_orchestrator::{History, Workload};
use understudy_runner::Session;
use understudy_scenario::{Group, Job, Located, Position, Service, Task, action::AllocationStatus};

use crate::report;

pub(crate) struct Seen {
    pub workload: Arc<Workload>,
    pub job_id: String,
    pub namespace: String,
    pub place: Place,
    pub at: Position,
    pub status: AllocationStatus,
    pub history: History,
    /// Whose token it last used: `own`, `agent` or `none`.
    pub token: &'static str,
}

impl Seen {
    pub fn is_refused(&self) -> bool {
        self.history.login.as_ref().is_some_and(|login| login.is_refused())
    }

    pub fn row(&self) -> report::Workload {
        report::Workload {
            job: self.job_id.clone(),
            namespace: self.namespace.clone(),
            group: self.place.group.clone(),
            name: self.workload.name().to_owned(),
            kind: self.workload.noun(),
            token: self.token,
            ..report::Workload::default()
        }
    }
}

impl fmt::Display for Seen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} `{}/{}`", self.workload.noun(), self.job_id, self.workload.name())
    }
}

/// In the order of an allocation's workloads.
fn places(name: &str, group: &Group) -> Vec<Place> {
    let place = |task: Option<&String>, service| Place { group: name.to_owned(), task: task.cloned(), service };
    let of_tasks = group.tasks.iter().flat_map(|(name, task)| {
        (0..task.services.len()).map(Some).chain([None]).map(move |service| place(Some(name), service))
    });
    (0..group.services.len()).map(|index| place(None, Some(index))).chain(of_tasks).collect()
}

pub(crate) fn all(session: &Session, jobs: &BTreeMap<String, JobFile>) -> Vec<Seen> {
    let mut all = Vec::new();
    for (name, file) in jobs {
        for allocation in session.allocations(Some(name)) {
            let places = places(&allocation.group, &file.job.groups[&allocation.group]);
            all.extend(allocation.workloads.iter().zip(places).map(|(workload, place)| {
                let history = session.calls().history(workload);
                let token = match &history.token {
                    Some(token) if *token == session.configuration().client_token => "agent",
                    Some(token) if session.calls().login_of(token).is_some() => "own",
                    _ => "none",
                };
                Seen {
                    workload: workload.clone(),
                    job_id: file.id.clone(),
                    namespace: file.job.namespace().to_owned(),
                    at: file.places.get(&place).unwrap_or(&file.job.at).clone(),
                    place,
                    status: allocation.status,
                    history,
                    token,
                }
            }));
        }
    }
    all
}

/// The workloads of a job that was never deployed.
pub(crate) fn unplaced(file: &JobFile) -> Vec<report::Workload> {
    let rows = file.job.groups.iter().flat_map(|(group_name, group)| {
        let services = group.all_services().map(|(_, service)| ("service", &service.name));
        services.chain(group.tasks.keys().map(|name| ("task", name))).map(|(kind, name)| report::Workload {
            job: file.id.clone(),
            namespace: file.job.namespace().to_owned(),
            group: group_name.clone(),
            name: name.clone(),
            kind,
            token: "none",
            ..report::Workload::default()
        })
    });
    rows.collect()
}

/// Jobs of only those workloads that were not refused and yet never used a token.
pub(crate) fn held_back(seen: &[Seen], jobs: &BTreeMap<String, JobFile>) -> BTreeMap<String, JobFile> {
    let mut held = BTreeMap::<_, JobFile>::new();
    for seen in seen.iter().filter(|seen| !seen.is_refused()) {
        let (workload, history) = (&seen.workload, &seen.history);
        if (workload.service_id.is_none() || history.registration.is_some())
            && (workload.reads.is_empty() || !history.reads.is_empty())
        {
            continue;
        }
        let original = &jobs[&workload.job];
        let file = held.entry(workload.job.clone()).or_insert_with(|| JobFile {
            job: Located {
                value: Job { groups: BTreeMap::new(), ..original.job.value.clone() },
                at: original.job.at.clone(),
            },
            id: original.id.clone(),
            places: BTreeMap::new(),
        });
        let (group, was) = (
            file.job.value.groups.entry(seen.place.group.clone()).or_default(),
            &original.job.groups[&seen.place.group],
        );
        let mut place = seen.place.clone();
        match &workload.kind {
            WorkloadKind::Service { declared_name, port, .. } => {
                (place.task, place.service) = (None, Some(group.services.len()));
                let (port, identity) = (Some(port.clone()), workload.identity.clone());
                group.services.push(Service { port, identity, ..Service::named(declared_name) });
            }
            WorkloadKind::Task { name, .. } => {
                let task = was.tasks[name].clone();
                let task = Task { consul: task.consul.clone().or(was.consul.clone()), services: Vec::new(), ..task };
                group.tasks.insert(name.clone(), task);
            }
        }
        file.places.insert(place, seen.at.clone());
    }
    held
}
