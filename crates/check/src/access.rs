//! What each token could do when its workload used it.

use understudy_import::Subject;
use understudy_nomad::WorkloadKind;
use understudy_orchestrator::{Call, Purpose};

use crate::{Finding, Id, objects::OPAQUE_ROLE, rehearsal::Rehearsal, seen::Seen};

pub(crate) fn check(rehearsal: &mut Rehearsal, seen: &Seen) {
    let token = seen.history.login.as_ref().and_then(|login| login.granted());
    if token.is_some_and(|token| token.roles().contains(&OPAQUE_ROLE)) {
        return;
    }
    let configuration = rehearsal.plan.configuration;
    let has_other_token = configuration.doubts(Subject::Agents) || configuration.has_default_token;
    let is_doubted = rehearsal.doubts_acl() || token.is_none() && has_other_token;
    let mut findings = Vec::new();
    if seen.token == "agent" {
        let finding =
            Id::OnAgentToken.observed(&seen.at, format!("{seen} uses the Nomad client's token, not one of its own"));
        findings.push(finding.fix(identity_fix(rehearsal, seen)));
    }
    if let Some(call) = seen.history.registration.as_ref().filter(|call| call.is_refused()) {
        let (name, lower) = (seen.workload.name(), seen.workload.name().to_lowercase());
        let has = token.filter(|_| seen.token == "own").map_or("the client's token".to_owned(), |token| token.grants());
        let message = format!("{seen} cannot register with {has}, although its allocation runs and counts as healthy");
        let finding = Id::RegistrationDenied.observed(&seen.at, message).answer(&call.answer);
        findings.push(
            match name != lower && token.is_some_and(|token| token.service_identities().contains(&&*lower)) {
                true => finding.fix(format!("name the service `{lower}`: Consul lower-cases the name that it binds")),
                false => finding
                    .fix(format!("bind the service identity `{lower}`, or grant `service \"{name}\"` write"))
                    .doubted_if(is_doubted),
            },
        );
    }
    // What an assumed token cannot read says nothing about the real one.
    if seen.token != "agent" || !rehearsal.assumes_token {
        let mut failed: Vec<&Call> =
            seen.history.reads.values().map(|(call, _)| &**call).filter(|it| is_failed_read(it)).collect();
        // A refusal stops the task, so it leads. Without a token of its own, one fix cures every read.
        failed.sort_by_key(|call| !call.is_refused());
        let groups = failed.chunk_by(|_, _| seen.token != "own");
        let reads = groups.map(|calls| failed_read(rehearsal, seen, calls[0], &calls[1..]));
        findings.extend(reads.map(|finding| finding.doubted_if(is_doubted)));
    }
    findings.into_iter().for_each(|finding| rehearsal.findings.add(finding));
}

fn is_failed_read(call: &Call) -> bool {
    matches!(&call.purpose, Purpose::Read { found } if call.is_refused() || found.is_empty())
}

/// What a call reads: in words, by its name in the template, and as the grant that it needs.
fn target(call: &Call) -> (String, &str, String) {
    let (path, query) = call.path.split_once('?').unwrap_or((&call.path, ""));
    match (path.strip_prefix("/v1/kv/"), path.strip_prefix("/v1/health/service/")) {
        (Some(prefix), _) if query.contains("recurse") => {
            (format!("the keys under `{prefix}`"), prefix, format!("`key_prefix \"{prefix}\"` read"))
        }
        (Some(key), _) => (format!("key `{key}`"), key, format!("`key \"{key}\"` read")),
        (_, Some(name)) => {
            (format!("service `{name}`"), name, format!("both `service \"{name}\"` read and `node_prefix \"\"` read"))
        }
        _ => ("the list of services".to_owned(), "services", "`service_prefix \"\"` read".to_owned()),
    }
}

/// One finding for a failed read, and for the `others` that the same fix cures.
fn failed_read(rehearsal: &Rehearsal, seen: &Seen, call: &Call, others: &[&Call]) -> Finding {
    let (what, name, grant) = target(call);
    let at = seen.at.at_word(name);
    let (with, fix) = match seen.token {
        "none" if call.token.expose() == understudy_orchestrator::INVALID_TOKEN => (
            " with the invalid token that Nomad 2.0.4 and later give a task without a Consul identity",
            identity_fix(rehearsal, seen),
        ),
        "none" => (" without a token, since it has no Consul identity", identity_fix(rehearsal, seen)),
        "agent" => (" with the client's token", identity_fix(rehearsal, seen)),
        _ => ("", format!("grant {grant} in a policy of its role")),
    };
    let others: Vec<_> = others.iter().map(|other| target(other).0).collect();
    let also = if others.is_empty() { String::new() } else { format!("; nor does it get {}", others.join(", ")) };
    if call.is_refused() {
        let effect = if seen.history.reads.values().any(|(_, answered)| answered.is_none()) {
            "so the task does not start"
        } else {
            "so its data goes stale"
        };
        let message = format!("{seen} cannot read {what}{with}, {effect}{also}");
        return Id::ReadDenied.observed(&at, message).answer(&call.answer).fix(fix);
    }
    let finding = Id::ReadEmpty.observed(&at, format!("{seen} gets an empty list and no error for {what}{with}{also}"));
    Finding { consul: Some(format!("{} with everything filtered out", call.answer.status)), ..finding.fix(fix) }
}

/// How the workload comes to a token of its own.
fn identity_fix(rehearsal: &Rehearsal, seen: &Seen) -> String {
    let running = rehearsal.session.configuration();
    match &seen.workload.kind {
        _ if !running.profile.has_identities => "upgrade to Nomad 1.7 or later",
        WorkloadKind::Service { .. } if seen.workload.identity.is_some() => {
            "build its name from `${JOB}` and `${TASK}`: with a run-time variable Nomad does not find the token of its login"
        }
        WorkloadKind::Service { .. } => "set `service_identity` on the Nomad servers, and submit the job again",
        WorkloadKind::Task { .. } if running.servers.task_identity.is_none() => {
            "set `task_identity` on the Nomad servers, give the task a `consul {}` block, and submit the job again"
        }
        WorkloadKind::Task { .. } => "add `consul {}` to the task or its group: from Nomad 1.10 a template alone no longer brings an identity",
    }
    .to_owned()
}
