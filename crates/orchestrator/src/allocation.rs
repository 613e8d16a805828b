//! Allocations and their workloads: the names, ids and identities that follow from a job.

use std::{
    fmt,
    hash::{Hash, Hasher},
    sync::Arc,
};

use understudy_nomad::WorkloadKind;
use understudy_scenario::{ConsulBlock, Group, Identity, Read, Service, Task, action::AllocationStatus};

use crate::SERVICE_ID_PREFIX;

#[derive(Clone, Debug)]
pub struct Allocation {
    pub id: String,
    /// The job's name in the scenario.
    pub job: String,
    pub group: String,
    pub status: AllocationStatus,
    /// In the order in which Nomad logs them in: the group's services, then each task after its own.
    pub workloads: Vec<Arc<Workload>>,
}

/// A service or task of one allocation.
#[derive(Debug)]
pub struct Workload {
    pub allocation: String,
    pub job: String,
    pub kind: WorkloadKind,
    /// The end of the JWT's `sub`. With `allocation` it tells workloads apart.
    pub subject: String,
    /// The identity with which it logs in to Consul.
    pub identity: Option<Identity>,
    pub consul_namespace: Option<String>,
    /// Set for a service that is registered in Consul.
    pub service_id: Option<String>,
    pub tags: Vec<String>,
    /// What a task's templates read.
    pub reads: Vec<Read>,
}

/// Where a group runs, which is what its services' names may refer to.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Placement<'a> {
    pub allocation: &'a str,
    pub index: u32,
    pub job: &'a str,
    pub job_id: &'a str,
    pub namespace: &'a str,
    pub group: &'a str,
}

impl Allocation {
    pub(crate) fn new(place: Placement<'_>, group: &Group) -> Self {
        let services = |services: &[Service], task: Option<&str>, consul: Option<&ConsulBlock>| {
            services.iter().map(|service| place.service(service, task, consul)).collect::<Vec<_>>()
        };
        let mut workloads = services(&group.services, None, group.consul.as_ref());
        for (name, task) in &group.tasks {
            let consul = task.consul.as_ref().or(group.consul.as_ref());
            workloads.extend(services(&task.services, Some(name), consul));
            workloads.push(place.task(name, task, consul));
        }
        Self {
            id: place.allocation.to_owned(),
            job: place.job.to_owned(),
            group: place.group.to_owned(),
            status: AllocationStatus::Pending,
            workloads: workloads.into_iter().map(Arc::new).collect(),
        }
    }

    pub fn is_live(&self) -> bool {
        self.status.is_live()
    }
}

impl Placement<'_> {
    fn task(&self, name: &str, task: &Task, consul: Option<&ConsulBlock>) -> Workload {
        let kind = WorkloadKind::Task { name: name.to_owned(), identity: Task::CONSUL_IDENTITY.to_owned() };
        Workload { identity: task.consul_identity().cloned(), reads: task.reads(), ..self.workload(kind, consul) }
    }

    fn service(&self, service: &Service, task: Option<&str>, consul: Option<&ConsulBlock>) -> Workload {
        let declared_name = declared_name(service, self.job_id, self.group, task);
        let variables = [
            ("NOMAD_JOB_NAME", self.job_id),
            ("NOMAD_JOB_ID", self.job_id),
            ("NOMAD_GROUP_NAME", self.group),
            ("NOMAD_TASK_NAME", task.unwrap_or_default()),
            ("NOMAD_NAMESPACE", self.namespace),
            ("NOMAD_ALLOC_ID", self.allocation),
            ("NOMAD_SHORT_ALLOC_ID", &self.allocation[..8]),
            ("NOMAD_ALLOC_INDEX", &self.index.to_string()),
            ("NOMAD_DC", "dc1"),
            ("NOMAD_REGION", "global"),
        ];
        let name = interpolate(&declared_name, &variables);
        let port = service.port.clone().unwrap_or_default();
        let owner = task.map_or_else(|| format!("group-{}", self.group), str::to_owned);
        let id = format!("{SERVICE_ID_PREFIX}{}-{owner}-{name}-{port}", self.allocation);
        let kind = WorkloadKind::Service { name, declared_name, port, task: task.map(str::to_owned) };
        Workload {
            identity: service.identity.clone().filter(|_| service.uses_consul()),
            service_id: service.uses_consul().then_some(id),
            tags: service.tags.clone(),
            ..self.workload(kind, consul)
        }
    }

    fn workload(&self, kind: WorkloadKind, consul: Option<&ConsulBlock>) -> Workload {
        Workload {
            allocation: self.allocation.to_owned(),
            job: self.job.to_owned(),
            subject: kind.subject(),
            kind,
            identity: None,
            consul_namespace: consul.and_then(|consul| consul.namespace.clone()),
            service_id: None,
            tags: Vec::new(),
            reads: Vec::new(),
        }
    }
}

/// A service's name after submission, which fills in these four variables and leaves the rest to the client.
pub(crate) fn declared_name(service: &Service, job_id: &str, group: &str, task: Option<&str>) -> String {
    let base = [job_id, group].into_iter().chain(task).collect::<Vec<_>>().join("-");
    let name = if service.name.is_empty() { &base } else { &service.name };
    interpolate(name, &[("JOB", job_id), ("TASKGROUP", group), ("TASK", task.unwrap_or_default()), ("BASE", &base)])
}

fn interpolate(text: &str, variables: &[(&str, &str)]) -> String {
    let used = variables.iter().filter(|_| text.contains("${"));
    used.fold(text.to_owned(), |text, (name, value)| text.replace(&format!("${{{name}}}"), value))
}

impl Workload {
    /// After interpolation.
    pub fn name(&self) -> &str {
        match &self.kind {
            WorkloadKind::Service { name, .. } | WorkloadKind::Task { name, .. } => name,
        }
    }

    pub fn is_service(&self) -> bool {
        matches!(self.kind, WorkloadKind::Service { .. })
    }

    /// `service` or `task`.
    pub fn noun(&self) -> &'static str {
        if self.is_service() { "service" } else { "task" }
    }

    /// The task that it is, or that it is declared in.
    pub(crate) fn task(&self) -> Option<&str> {
        match &self.kind {
            WorkloadKind::Service { task, .. } => task.as_deref(),
            WorkloadKind::Task { name, .. } => Some(name),
        }
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}/{}", self.noun(), self.job, self.name())
    }
}

impl PartialEq for Workload {
    fn eq(&self, other: &Self) -> bool {
        (&self.allocation, &self.subject) == (&other.allocation, &other.subject)
    }
}

impl Eq for Workload {}

impl Hash for Workload {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.allocation, &self.subject).hash(state);
    }
}
