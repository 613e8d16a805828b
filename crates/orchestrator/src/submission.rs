//! What Nomad's servers do to a job when it is submitted.

use std::{collections::BTreeMap, sync::LazyLock};

use regex::Regex;
use understudy_scenario::{Group, Identity, Job, Service, Task};

use crate::{Configuration, Error, allocation::declared_name};

/// A DNS label, in which a run-time variable counts as letters.
static SERVICE_NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:[A-Za-z0-9]|\$\{[^}]+\})(?:(?:[A-Za-z0-9-]|\$\{[^}]+\})*(?:[A-Za-z0-9]|\$\{[^}]+\}))?$")
        .expect("valid")
});

/// The job's groups with the servers' default identities written in.
pub(crate) fn admit(job_id: &str, job: &Job, configuration: &Configuration) -> Result<BTreeMap<String, Group>, Error> {
    validate_job(job_id, job).map_err(Error::Rejected)?;
    let mut groups = job.all_groups();
    groups.values_mut().for_each(|group| add_identities(group, configuration));
    Ok(groups)
}

/// Why Nomad would refuse the job at submission, if it would.
pub fn validate_job(job_id: &str, job: &Job) -> Result<(), String> {
    let checked = job.all_groups().iter().try_for_each(|(name, group)| validate(job_id, name, group));
    checked.map_err(|reason| format!("job {job_id}: {reason}"))
}

fn validate(job_id: &str, group_name: &str, group: &Group) -> Result<(), String> {
    let in_consul = group.all_services().filter(|(_, service)| service.uses_consul()).count();
    if in_consul != 0 && in_consul != group.all_services().count() {
        return Err(format!("group {group_name} mixes service providers; all its services must use the same one"));
    }
    for (task, service) in group.all_services() {
        let name = declared_name(service, job_id, group_name, task);
        if !SERVICE_NAME.is_match(&name) || (name.len() > 63 && !name.contains("${")) {
            return Err(format!("service name {name:?} is not a DNS label: use up to 63 letters, digits and dashes"));
        }
    }
    let is_valid = |name: &str| {
        (1..=128).contains(&name.len()) && name.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_".contains(&it))
    };
    let mut names = group.tasks.values().flat_map(|task| &task.identities).filter_map(|it| it.name.as_deref());
    names.find(|name| !is_valid(name)).map_or(Ok(()), |name| Err(format!("identity name {name:?} is not valid")))
}

fn add_identities(group: &mut Group, Configuration { profile, servers, .. }: &Configuration) {
    let add_to_service = |service: &mut Service| {
        let identity = service.identity.take().or_else(|| servers.service_identity.clone());
        service.identity = identity.filter(|_| profile.has_identities && service.uses_consul());
    };
    group.services.iter_mut().for_each(add_to_service);
    for task in group.tasks.values_mut() {
        task.services.iter_mut().for_each(add_to_service);
        let qualifies = match profile.identity_needs_consul_block {
            true => task.consul.is_some() || group.consul.is_some(),
            false => !task.templates.is_empty(),
        };
        if let Some(default) = servers.task_identity.as_ref().filter(|_| qualifies && task.consul_identity().is_none())
        {
            task.identities.push(Identity { name: Some(Task::CONSUL_IDENTITY.to_owned()), ..default.clone() });
        }
        task.identities.retain(|_| profile.has_identities);
    }
}

/// Whether going from one version of a group to the next replaces its allocations. A change to services alone, even
/// a new identity, is made in place, and nobody logs in.
pub(crate) fn needs_new_allocations(old: &Group, new: &Group) -> bool {
    let essence = |group: &Group| {
        let mut ports: Vec<_> = group.all_services().filter_map(|(_, service)| service.port.clone()).collect();
        ports.sort();
        ports.dedup();
        let tasks =
            group.tasks.iter().map(|(name, task)| (name.clone(), Task { services: Vec::new(), ..task.clone() }));
        (ports, group.consul.clone(), tasks.collect::<Vec<_>>())
    };
    essence(old) != essence(new)
}
