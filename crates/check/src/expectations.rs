//! What was observed, as the expectations of a saved scenario.

use std::collections::HashMap;

use understudy_orchestrator::Purpose;
use understudy_runner::{Session, Stop};
use understudy_scenario::{
    Action, Located, Refused, Step,
    action::{
        Access, AllocationStatus, ExpectAccess, ExpectLeaks, ExpectLogin, ExpectTemplate, ExpectToken, Grants, Holding,
    },
};

use crate::seen::Seen;

pub(crate) fn of_workloads(seen: &[Seen]) -> Vec<Located<Step>> {
    // A step cannot tell two workloads of one job and name apart.
    let mut uses = HashMap::<_, usize>::new();
    let key = |seen: &Seen| seen.workload.to_string();
    seen.iter().for_each(|seen| *uses.entry(key(seen)).or_default() += 1);
    seen.iter().filter(|seen| uses[&key(seen)] == 1).flat_map(of_workload).map(Located::from).collect()
}

fn of_workload(seen: &Seen) -> Vec<Action> {
    let (workload, history, mut actions) = (&seen.workload, &seen.history, Vec::new());
    let name = Some(workload.name().to_owned());
    let (service, task) = if workload.is_service() { (name, None) } else { (None, name) };
    let job = Some(workload.job.clone());
    if let Some(login) = &history.login {
        let refused = login.answer.login_refusal().map(|kind| Refused { kind: Some(kind), ..Refused::default() });
        let (service, task, job) = (service.clone(), task.clone(), job.clone());
        actions.push(Action::ExpectLogin(ExpectLogin { service, task, job, refused, ..ExpectLogin::default() }));
    }
    if seen.status == AllocationStatus::Failed {
        return actions;
    }
    if seen.token != "none" {
        let owned = |names: Vec<&str>| Some(names.into_iter().map(str::to_owned).collect());
        let own = history
            .login
            .as_ref()
            .and_then(|login| login.granted())
            .filter(|token| history.token.as_ref() == Some(&token.secret));
        let with = own.map(|it| Grants {
            service_identities: owned(it.service_identities()),
            roles: owned(it.roles()),
            ..Grants::default()
        });
        let holds = Some(if own.is_some() {
            Holding::Own
        } else if seen.token == "agent" {
            Holding::Agent
        } else {
            Holding::Other
        });
        let (service, task, job) = (service.clone(), task.clone(), job.clone());
        actions.push(Action::ExpectToken(ExpectToken { service, task, job, holds, with, ..ExpectToken::default() }));
    }
    if let Some(call) = &history.registration {
        let access = Some(Access { register: service.clone(), ..Access::default() });
        let (can, cannot) = if call.is_refused() { (None, access) } else { (access, None) };
        actions.push(Action::ExpectAccess(ExpectAccess {
            service,
            job: job.clone(),
            can,
            cannot,
            ..ExpectAccess::default()
        }));
    }
    let reads = || history.reads.values().map(|(call, _)| call);
    if reads().next().is_some() {
        let refused = reads()
            .find(|call| call.is_refused())
            .map(|it| Refused { status: Some(it.answer.status), ..Refused::default() });
        let empty = refused.is_none()
            && reads().any(|call| matches!(&call.purpose, Purpose::Read { found } if found.is_empty()));
        actions.push(Action::ExpectTemplate(ExpectTemplate { task, job, refused, empty, shows: None }));
    }
    actions
}

/// After the jobs have stopped, and with the services that could not be deregistered.
pub(crate) async fn of_leaks(session: &Session, services: Vec<String>) -> Result<Action, Stop> {
    let tokens = Some(session.leaks().await?.tokens.len());
    Ok(Action::ExpectLeaks(ExpectLeaks { tokens, services, on_agent_token: Vec::new() }))
}
