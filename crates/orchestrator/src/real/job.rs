//! A scenario's job as the JSON that real Nomad takes.
//!
//! What runs is always the same idle script, and templates are written anew from their reads: a scenario's own
//! template text could run programs.

use std::{collections::BTreeSet, time::Duration};

use serde_json::{Value, json};
use understudy_scenario::{ConsulBlock, Group, Identity, Job, JobType, Read, Service, Task};

/// The signal on which a task exits as though its work were done.
pub(super) const FINISH: &str = "SIGUSR1";
/// Like most programs it takes a moment to exit. One that took none could be logged out before it is deregistered.
const IDLE: &str = "trap 'kill $!; sleep 0.3; exit 0' USR1 INT TERM; sleep 86400 & wait";

pub(super) fn render(id: &str, job: &Job) -> Value {
    let groups: Vec<_> = job.all_groups().iter().map(|(name, it)| group(name, it, is_batch(job))).collect();
    let is = |kind| job.kind == Some(kind);
    json!({
        "ID": id,
        "Namespace": job.namespace(),
        "Type": if is_batch(job) { "batch" } else { "service" },
        "Periodic": is(JobType::Periodic).then(|| json!({ "Spec": "0 0 29 2 *", "SpecType": "cron" })),
        "ParameterizedJob": is(JobType::Dispatched).then(|| json!({})),
        "TaskGroups": groups,
    })
}

fn is_batch(job: &Job) -> bool {
    job.kind.is_some_and(|kind| kind != JobType::Service)
}

fn group(name: &str, group: &Group, is_batch: bool) -> Value {
    let labels: BTreeSet<_> = group.all_services().filter_map(|(_, service)| service.port.as_ref()).collect();
    let ports: Vec<_> = labels.iter().map(|label| json!({ "Label": label })).collect();
    json!({
        "Name": name,
        "Count": group.count.unwrap_or(1),
        "Consul": group.consul.as_ref().map(consul),
        "Networks": (!ports.is_empty()).then(|| json!([{ "DynamicPorts": ports }])),
        "Services": group.services.iter().map(service).collect::<Value>(),
        "Tasks": group.tasks.iter().map(|(name, it)| task(name, it)).collect::<Value>(),
        "EphemeralDisk": { "SizeMB": 10 },
        // One attempt, until a step asks for another; and no rolling update.
        "RestartPolicy": { "Attempts": 0, "Mode": "fail" },
        "ReschedulePolicy": {
            "Unlimited": true, "Attempts": 0, "DelayFunction": "constant", "Delay": nanoseconds(Duration::from_hours(1)),
        },
        "Update": (!is_batch).then(|| json!({ "MaxParallel": 0 })),
    })
}

fn task(name: &str, task: &Task) -> Value {
    let text: String = task.reads().iter().map(Read::to_string).collect();
    // Even a template that reads nothing decides, before 1.10, whether the task gets an identity.
    let templates = (!task.templates.is_empty())
        .then(|| json!([{ "EmbeddedTmpl": format!("{text}\n"), "DestPath": "local/rendered", "ChangeMode": "noop" }]));
    json!({
        "Name": name,
        "Driver": "raw_exec",
        "Config": { "command": "/bin/sh", "args": ["-c", IDLE] },
        "Resources": { "CPU": 1, "MemoryMB": 10 },
        "LogConfig": { "MaxFiles": 1, "MaxFileSizeMB": 1, "Disabled": true },
        "Consul": task.consul.as_ref().map(consul),
        "Identities": task.identities.iter().map(identity).collect::<Value>(),
        "Services": task.services.iter().map(service).collect::<Value>(),
        "Templates": templates,
    })
}

fn service(service: &Service) -> Value {
    json!({
        "Name": service.name,
        "PortLabel": service.port,
        "Provider": service.provider,
        "Tags": service.tags,
        "Identity": service.identity.as_ref().map(identity),
    })
}

fn identity(identity: &Identity) -> Value {
    json!({ "Name": identity.name, "Audience": identity.aud, "TTL": nanoseconds(identity.ttl.unwrap_or_default().0) })
}

fn consul(block: &ConsulBlock) -> Value {
    json!({ "Namespace": block.namespace })
}

fn nanoseconds(duration: Duration) -> i64 {
    duration.as_nanos().try_into().unwrap_or(i64::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_reads_of_a_template_reach_nomad() {
        let text = r#"{{ plugin "/bin/touch" "x" }}{{ key `a" }}{{ env "HOME` }}{{ key `b" | env "\` }}"#;
        let job: Job = serde_json::from_value(json!({ "tasks": { "t": { "templates": [text] } } })).unwrap();
        let rendered = &render("j", &job)["TaskGroups"][0]["Tasks"][0]["Templates"][0]["EmbeddedTmpl"];
        assert_eq!(rendered.as_str().unwrap().trim(), r#"{{ key "b\" | env \"\\" }}"#);
    }
}
