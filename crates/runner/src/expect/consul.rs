//! Expectations that are settled by reading Consul.

use std::time::Duration;

use hickory_proto::{
    op::{Message, Query, ResponseCode},
    rr::{Name, RecordType},
};
use serde_json::Value;
use tokio::net::UdpSocket;
use understudy_binding::Refusal;
use understudy_consul::AclToken;
use understudy_scenario::{
    Step,
    action::{Count, ExpectCatalog, ExpectDns, ExpectLog, ExpectToken, Grants, Holding},
};

use super::summarise;
use crate::{Session, Stop, stop::ensure};

impl Session {
    pub(super) async fn expect_token(&self, expect: &ExpectToken, step: &Step) -> Result<String, Stop> {
        let mut seen = Vec::new();
        for (workload, token) in self.tokens_of(&expect.actor())? {
            let mut observed = workload.as_ref().map(|workload| self.describe_holding(workload, &token));
            if let Some((wanted, workload)) = expect.holds.zip(workload) {
                let expected = match wanted {
                    Holding::Own => "its own token",
                    Holding::Agent => "the client's token",
                    Holding::Other => "another workload's token",
                    Holding::None => "no token",
                    Holding::Invalid => "the invalid token",
                };
                let holds = self.holding(&token, Some(&workload)) == wanted;
                ensure(holds, format!("{workload} to hold {expected}"), observed.as_deref().unwrap_or_default())?;
            }
            if expect.valid.is_some() || expect.with.is_some() {
                let answer = self.operator(step)?.with_token(&token).get("acl/token/self").send().await;
                observed = Some(match expect.valid {
                    Some(false) => {
                        let outcome = if answer.is_ok() { "a valid token".to_owned() } else { answer.to_string() };
                        ensure(answer.is(Refusal::TokenNotFound), "a token that Consul no longer knows", outcome)?
                    }
                    _ => check_grants(&answer.json()?, &expect.with.clone().unwrap_or_default())?,
                });
            }
            seen.extend(observed);
        }
        Ok(summarise(seen))
    }

    pub(super) async fn expect_catalog(&self, expect: &ExpectCatalog, step: &Step) -> Result<String, Stop> {
        let listed: Vec<Value> =
            self.operator(step)?.get("health/service").named(&expect.service).send().await.json()?;
        let has_status = |instance: &&Value| {
            let checks = instance["Checks"].as_array().into_iter().flatten();
            let mut own = checks.filter(|check| check["ServiceID"] != "").peekable();
            expect
                .status
                .as_ref()
                .is_none_or(|status| own.peek().is_some() && own.all(|check| check["Status"] == **status))
        };
        let status = expect.status.as_ref().map(|status| format!(" {status}")).unwrap_or_default();
        let describe = |count: usize| format!("{count}{status} of {} in the catalog", expect.service);
        let found = listed.iter().filter(has_status).count();
        let holds = found == expect.instances;
        let reason = if holds { String::new() } else { self.refused_registration(&expect.service) };
        ensure(holds, describe(expect.instances), describe(found) + &reason)
    }

    /// The reason why a service is missing, if Consul gave one.
    fn refused_registration(&self, service: &str) -> String {
        let calls = self.record.calls.iter().filter(|call| call.is_refused());
        let mut about_it = calls.filter(|call| call.workload.as_ref().is_some_and(|it| it.name() == service));
        let describe = |call: &std::sync::Arc<understudy_orchestrator::Call>| {
            format!(" ({} with {} got {})", call.path, self.label(&call.token), call.answer)
        };
        about_it.next_back().map(describe).unwrap_or_default()
    }

    pub(super) async fn expect_login_tokens(&self, expect: &Count) -> Result<String, Stop> {
        let found = self.login_tokens().await?.len();
        ensure(found == expect.count, format!("{} login tokens", expect.count), format!("{found} login tokens"))
    }

    pub(super) async fn expect_dns(&self, expect: &ExpectDns, step: &Step) -> Result<String, Stop> {
        let server = self.cluster().dns_address(self.agent(step.agent.as_deref())?);
        let server =
            server.ok_or_else(|| Stop::unmet("a DNS port", "none; only a scenario with `expect_dns` opens one"))?;
        let ask = async {
            let mut query = Message::query();
            query.add_query(Query::query(Name::from_ascii(&expect.name)?, RecordType::A));
            let socket = UdpSocket::bind("127.0.0.1:0").await?;
            socket.connect(server).await?;
            socket.send(&query.to_vec()?).await?;
            let mut packet = [0; 4096];
            let length = tokio::time::timeout(Duration::from_secs(5), socket.recv(&mut packet)).await??;
            Ok::<_, Box<dyn std::error::Error>>(Message::from_vec(&packet[..length])?)
        };
        let expected = format!("{} records for {}", expect.answers, expect.name);
        let reply = ask.await.map_err(|error| Stop::unmet(&expected, error))?;
        let observed = format!("{} records ({})", reply.answers.len(), reply.metadata.response_code);
        let has_failed = ![ResponseCode::NoError, ResponseCode::NXDomain].contains(&reply.metadata.response_code);
        ensure(reply.answers.len() == expect.answers && has_failed == expect.fails, expected, observed)
    }

    pub(super) async fn expect_log(&self, expect: &ExpectLog, step: &Step) -> Result<String, Stop> {
        let log = self.cluster().log(self.agent(step.agent.as_deref())?).await;
        ensure(!log.is_empty(), "the log of a running agent", "a stopped agent")?;
        let line = log.lines().rfind(|line| line.contains(&expect.says));
        let said = line.map(|line| line.split_once("] ").map_or(line, |(_, said)| said).trim());
        let expected = format!("{} log line that says {:?}", if expect.absent { "no" } else { "a" }, expect.says);
        ensure(said.is_none() == expect.absent, expected, said.unwrap_or("no such line"))
    }
}

pub(crate) fn check_grants(token: &AclToken, wanted: &Grants) -> Result<String, Stop> {
    let observed = format!("a {} token with {}", if token.local { "local" } else { "global" }, token.grants());
    for (kind, wanted, found) in [
        ("service identities", &wanted.service_identities, token.service_identities()),
        ("roles", &wanted.roles, token.roles()),
        ("policies", &wanted.policies, token.policies()),
        ("node identities", &wanted.node_identities, token.node_identities()),
    ] {
        let Some(mut wanted) = wanted.clone() else { continue };
        wanted.sort();
        ensure(wanted == found, format!("a token with {kind} {wanted:?}"), &observed)?;
    }
    ensure(wanted.local.is_none_or(|local| local == token.local), "a token of the other locality", observed)
}
