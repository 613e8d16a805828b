//! The tokens of Nomad's own agents.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use understudy_binding::Refusal;
use understudy_import::{Agents, Object};
use understudy_orchestrator::{Call, Caller, Purpose, SERVICE_ID_PREFIX};
use understudy_runner::{CLIENT_RULES, Stop};
use understudy_scenario::{
    Action, Actor, ClientSettings, Position, ServerSettings, Step,
    action::{CreateToken, Request},
};

use crate::{Id, rehearsal::Rehearsal};

const FIX: &str = "give it `agent_prefix \"\"` read, and `node_prefix \"\"` and `service_prefix \"\"` write";
const ASSUMED: &str = "understudy-agents";

fn agents<'a>(rehearsal: &'a Rehearsal, caller: Caller) -> &'a Agents {
    if caller == Caller::Server { &rehearsal.plan.servers } else { &rehearsal.plan.clients }
}

/// Where the token of that kind of agent is created, if Consul has it.
fn token_place(rehearsal: &Rehearsal, caller: Caller) -> Option<Position> {
    let name = agents(rehearsal, caller).token.as_ref()?;
    let is_theirs = |object: &Object| matches!(object, Object::Token(token) if token.grants.name == *name);
    rehearsal.accepted.objects.iter().find(|object| is_theirs(object)).map(|token| token.at.clone())
}

/// Gives the agents the files' own tokens where those let them work at all, and otherwise the documented one.
pub(crate) async fn choose(rehearsal: &mut Rehearsal<'_>) -> Result<(), Stop> {
    let of_servers = own_token(rehearsal, Caller::Server).await?;
    let of_clients = own_token(rehearsal, Caller::Client(1)).await?;
    if of_servers.is_err() || of_clients.is_err() {
        let token =
            CreateToken { name: ASSUMED.to_owned(), rules: Some(CLIENT_RULES.to_owned()), ..CreateToken::default() };
        rehearsal.attempt(Action::CreateToken(token)).await?;
    }
    if let Err(why) = of_clients {
        let message = format!("Nomad's clients are given the least token that Nomad documents, since {why}");
        rehearsal.findings.add(Id::Assumed.inferred(&rehearsal.plan.clients.at, message));
        rehearsal.assumes_token = true;
    }
    let [servers, clients] = [of_servers, of_clients].map(|own| Some(own.unwrap_or_else(|_| ASSUMED.to_owned())));
    rehearsal.attempt(Action::ConfigureServers(ServerSettings { token: servers, ..ServerSettings::default() })).await?;
    rehearsal.attempt(Action::ConfigureClients(ClientSettings { token: clients, ..ClientSettings::default() })).await?;
    Ok(())
}

/// The name of their token, or why they cannot have it.
async fn own_token(rehearsal: &mut Rehearsal<'_>, caller: Caller) -> Result<Result<String, &'static str>, Stop> {
    let Some((at, name)) = token_place(rehearsal, caller).zip(agents(rehearsal, caller).token.clone()) else {
        return Ok(Err("the files create no token for them"));
    };
    let request = Action::Request(Request { path: "/v1/agent/self".to_owned(), ..Request::default() });
    let actor = Some(Actor { token: Some(name.clone()), ..Actor::default() });
    let probe = Step { actor, ..Step::new(request) };
    let Some(answer) = rehearsal.try_out(&probe.into()).await? else { return Ok(Ok(name)) };
    // A grant on named agents may well cover the real ones.
    if rehearsal.plan.named_in_policies("agent").is_empty() {
        let message = "Nomad's agents cannot read their Consul agent with this token, so they never detect Consul";
        rehearsal.findings.add(Id::AgentTokenDenied.observed(&at, message).answer(&answer).fix(FIX));
    }
    Ok(Err("theirs cannot read the rehearsal's Consul agent"))
}

/// The agents' own registrations in the last step.
pub(crate) fn check_start(rehearsal: &mut Rehearsal) {
    for call in rehearsal.session.recent_calls().iter().filter(|call| call.workload.is_none() && call.is_refused()) {
        if let Purpose::Register { service } = &call.purpose {
            let message = format!("Nomad's agents cannot register themselves as `{service}`");
            let finding =
                Id::AgentTokenDenied.observed(&token_place(rehearsal, call.caller).unwrap_or_default(), message);
            rehearsal.findings.add(finding.answer(&call.answer).fix(FIX));
        }
    }
}

/// The deregistrations in the last step. The result is the services that stay.
pub(crate) async fn check_stop(rehearsal: &mut Rehearsal<'_>) -> Result<Vec<String>, Stop> {
    let is_stuck =
        |call: &&std::sync::Arc<Call>| call.path.contains("/deregister/") && call.answer.is(Refusal::PermissionDenied);
    let refusal = rehearsal.session.recent_calls().iter().find(is_stuck).map(|call| call.answer.clone());
    // A token that cannot even list the services sends no deregistration, so the agent is asked what it still has.
    let listed: BTreeMap<String, Value> = rehearsal.session.management().get("agent/services").send().await.json()?;
    let left = listed.iter().filter(|(id, _)| id.starts_with(SERVICE_ID_PREFIX));
    let names: BTreeSet<_> = left.filter_map(|(_, service)| service["Service"].as_str().map(str::to_owned)).collect();
    let names = Vec::from_iter(names);
    if !names.is_empty() {
        let verb = if refusal.is_some() { "deregister" } else { "list, and so never deregisters," };
        let message =
            format!("the clients' token cannot {verb} services, so they stay in the catalog: {}", names.join(", "));
        let at = token_place(rehearsal, Caller::Client(1)).unwrap_or_default();
        let finding = Id::DeregistrationDenied.observed(&at, message).fix(FIX);
        rehearsal.findings.add(refusal.iter().fold(finding, |finding, answer| finding.answer(answer)));
    }
    Ok(names)
}
