//! The model's account of each refused login, and whether Consul bears it out.

use std::{collections::HashMap, sync::Arc, time::Duration};

use jiff::Timestamp;
use semver::Version;
use understudy_binding::{Acl, Model, Outcome, Presented, Refusal, Release, explain};
use understudy_events::Kind;
use understudy_orchestrator::{Call, Caller, Login};

use crate::Session;

impl Session {
    pub(crate) async fn explain_refusals(&mut self, calls: &[Arc<Call>]) {
        // Consul's ACL objects are read once for each agent, and each method is compiled once.
        let mut objects: HashMap<usize, Option<Acl>> = HashMap::new();
        let mut models = HashMap::new();
        for call in calls.iter().filter(|call| call.is_refused()) {
            let Some((login, refusal)) = call.login().zip(call.answer.login_refusal()) else { continue };
            let agent = self.agent_of(call.caller);
            let (summary, explanation, agrees) = match beyond_the_model(refusal) {
                Some(reason) => (reason.to_owned(), reason.to_owned(), true),
                None => {
                    if let std::collections::hash_map::Entry::Vacant(entry) = objects.entry(agent) {
                        entry.insert(
                            self.managing(agent).with_timeout(Duration::from_secs(5)).login_objects().await.ok(),
                        );
                    }
                    let Some(acl) = &objects[&agent] else { continue };
                    let model = models.entry((agent, login.auth_method.clone()));
                    let model = model.or_insert_with(|| Model::new(acl, &login.auth_method, self.release()).ok());
                    self.account(login, refusal, acl, model.as_ref())
                }
            };
            let explanation = explanation.lines().map(|line| self.redact(line)).collect::<Vec<_>>().join("\n");
            self.record.explanation = Some(explanation.clone());
            self.record.explanations.extend(call.workload.clone().map(|workload| (workload, explanation.clone())));
            let workload = call.workload.as_ref().map_or_else(|| "this JWT".to_owned(), ToString::to_string);
            let (answer, summary) = (self.redact(&call.answer.to_string()), self.redact(&summary));
            self.emit(Kind::Explained { workload, answer, summary, explanation, agrees });
        }
    }

    /// The Consul agent that a call went to.
    pub(crate) fn agent_of(&self, caller: Caller) -> usize {
        match caller {
            Caller::Scenario => self.key_cache.login_agent,
            _ => self.cluster().index(self.configuration.clients.consul_agent.as_deref()).unwrap_or(0),
        }
    }

    /// Which Consul the model should play.
    pub fn release(&self) -> Release {
        if *self.cluster().version() >= Version::new(1, 18, 0) { Release::Current } else { Release::V1_8 }
    }

    fn account(&self, login: &Login, refusal: Refusal, acl: &Acl, model: Option<&Model>) -> (String, String, bool) {
        let jwks = self.key_cache.jwks(&login.auth_method);
        let presented = Presented::Jwt { token: login.jwt.expose(), now: Timestamp::now(), jwks: jwks.as_ref() };
        let explanation = match model {
            Some(model) => model.explain(&presented),
            None => explain(acl, &login.auth_method, &presented, self.release()),
        };
        let mut text = explanation.to_string().trim_end().to_owned();
        let (mut summary, agrees) = match &explanation.outcome {
            Outcome::Refused(refused) if refused.kind == refusal => (refused.reason.clone(), true),
            Outcome::Unknown(reason) => (format!("the model cannot tell why: {reason}"), true),
            _ => (format!("THE MODEL DISAGREES with Consul, which refused the login as {refusal}"), false),
        };
        if !agrees {
            text = format!("{summary}. Consul is right; the model says:\n{text}");
        } else if let Some(stale) = self.stale_cache(login).filter(|_| refusal == Refusal::BadSignature) {
            text = format!("{text}\n{stale}. Saving the auth method again empties that cache.");
            summary = stale;
        }
        (summary, text, agrees)
    }
}

/// Refusals that no ACL object or claim explains.
fn beyond_the_model(refusal: Refusal) -> Option<&'static str> {
    Some(match refusal {
        Refusal::KeysUnavailable => "Consul had to fetch the issuer's keys and could not",
        Refusal::CertificateRequired => "the JWKS is served only to clients with a certificate, and Consul shows none",
        Refusal::UnknownCa => "Consul does not trust the JWKS's certificate; put its CA into JWKSCACert",
        Refusal::Timeout => "Consul did not answer in time; it waits for a JWKS without any deadline",
        Refusal::NoServers | Refusal::ConnectionRefused => "the Consul agent or its servers could not be reached",
        Refusal::ReplicationRequired => "a secondary datacenter serves logins only with token replication",
        _ => return None,
    })
}
