//! Settings that break nothing today, and something later.

use understudy_import::{Agents, Object};
use understudy_scenario::{Duration, Identity, Located, Position};

use crate::{Id, finding::Findings, objects::setting, plan::Plan};

pub(crate) fn check(plan: &Plan, findings: &mut Findings) {
    let mut has_leeway = false;
    for Located { value, at } in &plan.configuration.objects {
        let Object::Method(method) = value else { continue };
        if !plan.logs_in_to(&method.name) {
            continue;
        }
        has_leeway |= setting(method, "ExpirationLeeway")
            .is_some_and(|leeway| leeway.parse::<f64>().is_ok_and(|nanoseconds| nanoseconds > 150e9));
        if let Some(ttl) = method.max_token_ttl.parse::<Duration>().ok().filter(|ttl| !ttl.0.is_zero()) {
            let at = nearest(at, &["max_token_ttl", "max-token-ttl", "MaxTokenTTL"]);
            let message =
                format!("MaxTokenTTL expires each token of {value} after {ttl}, and Nomad never logs in again");
            findings.add(
                Id::MaxTokenTtl
                    .inferred(&at, message)
                    .fix("remove it; Nomad logs each token out when its allocation stops"),
            );
        }
        if let Some(keys) = setting(method, "JWTValidationPubKeys") {
            let at = nearest(at, &["JWTValidationPubKeys"]);
            let message = format!(
                "{value} has static keys, so every login fails once Nomad rotates its key, as it does by itself"
            );
            findings.add(
                Id::StaticKeys
                    .inferred(&at, message)
                    .fix("use JWKSURL, or keep the keys current with `understudy jwks-sync`"),
            );
            if keys.contains("BEGIN RSA PUBLIC KEY") {
                let finding =
                    Id::ObjectRefused.inferred(&at, format!("Consul refuses {value}, since a key is in PKCS#1 form"));
                findings.add(finding.fix("convert it to a `PUBLIC KEY` block"));
            }
        }
    }
    if !has_leeway {
        lifetimes(plan, findings);
    }
    agent_kinds(plan, findings);
}

fn nearest(at: &Position, words: &[&str]) -> Position {
    let holds = |word: &&&str| at.at_word(word).line_text().is_some_and(|line| line.contains(**word));
    words.iter().find(holds).map_or_else(|| at.clone(), |word| at.at_word(word))
}

fn lifetimes(plan: &Plan, findings: &mut Findings) {
    let mut check = |what: &str, identity: &Identity, at: &Position| {
        if identity.ttl.is_none() {
            let message = format!(
                "{what} has no `ttl`, so its JWT has no `exp` and is never renewed; Consul refuses it 3.5 minutes after signing, on a late start or a client restart"
            );
            findings.add(Id::IdentityWithoutTtl.inferred(at, message).fix("add `ttl = \"1h\"`"));
        }
    };
    for (what, identity) in
        [("`service_identity`", &plan.servers.service_identity), ("`task_identity`", &plan.servers.task_identity)]
    {
        identity.iter().for_each(|identity| check(what, identity, &identity.at));
    }
    for file in plan.jobs.values() {
        for (place, at) in &file.places {
            let group = &file.job.groups[&place.group];
            let task = place.task.as_ref().map(|name| (name, &group.tasks[name]));
            let service = place.service.map(|index| &task.map_or(&group.services, |(_, task)| &task.services)[index]);
            let own = match service {
                Some(service) => {
                    service.identity.as_ref().filter(|_| service.uses_consul()).map(|it| (&service.name, it))
                }
                None => task.and_then(|(name, task)| Some((name, task.consul_identity()?))),
            };
            own.inspect(|(name, identity)| {
                check(&format!("the identity of `{}/{name}`", file.id), identity, &at.at_word("identity"))
            });
        }
    }
}

/// A setting on both kinds does no harm. On only the kind that ignores it, it does nothing.
fn agent_kinds(plan: &Plan, findings: &mut Findings) {
    fn stray<'a, T: PartialEq>(here: &'a Option<Located<T>>, there: &Option<Located<T>>) -> Option<&'a Position> {
        here.as_ref().filter(|_| here != there).map(|setting| &setting.at)
    }
    let none = Agents::default();
    let (servers, clients) = (plan.configuration.servers.as_ref().unwrap_or(&none), &plan.clients);
    let on_clients = plan.configuration.clients.as_ref().unwrap_or(&none);
    let is_default = |name: &Option<Located<String>>| {
        name.as_ref().is_none_or(|name| name.value == understudy_orchestrator::DEFAULT_AUTH_METHOD)
    };
    let method = |here, there| stray(here, there).filter(|_| !(is_default(here) && is_default(there)));
    for (name, at, reader) in [
        ("service_identity", stray(&on_clients.service_identity, &servers.service_identity), "servers"),
        ("task_identity", stray(&on_clients.task_identity, &servers.task_identity), "servers"),
        ("service_auth_method", method(&servers.service_auth_method, &clients.service_auth_method), "clients"),
        ("task_auth_method", method(&servers.task_auth_method, &clients.task_auth_method), "clients"),
        (
            "use_client_consul_token",
            stray(&servers.use_client_consul_token, &clients.use_client_consul_token),
            "clients",
        ),
    ] {
        if let Some(at) = at {
            let finding = Id::WrongAgentKind
                .inferred(at, format!("`{name}` has no effect here, since only Nomad's {reader} read it"));
            findings.add(finding.fix(format!("move it to the {reader}' configuration")));
        }
    }
}
