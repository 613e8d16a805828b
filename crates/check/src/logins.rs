//! Each login as Consul answered it, with the model's reasons.

use std::collections::HashMap;

use serde_json::Value;
use understudy_binding::{Acl, Explanation, Model, Outcome, Presented, Refusal, Release, explain};
use understudy_import::{Configuration, Object, Subject};
use understudy_orchestrator::Call;
use understudy_scenario::Position;

use crate::{
    Id, Login, Workload,
    collisions::Binding,
    objects::{STAND_IN, stand_in},
    rehearsal::Rehearsal,
    seen::Seen,
};

/// A set of objects, with each method compiled once.
struct Models {
    acl: Acl,
    /// Where the rules stand, by method.
    places: HashMap<String, Vec<Position>>,
    compiled: HashMap<String, Option<Model>>,
    release: Release,
}

impl Models {
    fn new(objects: &Configuration, release: Release) -> Self {
        let mut places = HashMap::<_, Vec<_>>::new();
        for object in &objects.objects {
            if let Object::Rule(rule) = &object.value {
                places.entry(rule.auth_method.to_lowercase()).or_default().push(object.at.clone());
            }
        }
        Self { acl: objects.acl(), places, compiled: HashMap::new(), release }
    }

    fn explain(&mut self, method: &str, claims: &Value) -> Explanation {
        let compile = || Model::new(&self.acl, method, self.release).ok();
        match self.compiled.entry(method.to_owned()).or_insert_with(compile) {
            Some(model) => model.explain(&Presented::Claims(claims)),
            None => explain(&self.acl, method, &Presented::Claims(claims), self.release),
        }
    }
}

pub(crate) struct Judge {
    accepted: Models,
    intended: Models,
    /// The names that rules computed, for the search for collisions.
    pub bindings: Vec<Binding>,
}

impl Judge {
    pub fn new(rehearsal: &Rehearsal) -> Self {
        let [accepted, intended] =
            [&rehearsal.accepted, &rehearsal.intended].map(|it| Models::new(it, rehearsal.session.release()));
        Self { accepted, intended, bindings: Vec::new() }
    }

    pub fn workload(&mut self, rehearsal: &mut Rehearsal, seen: &Seen) -> Workload {
        let mut row = seen.row();
        let Some((call, login)) = seen.history.login.as_ref().and_then(|call| Some((call, call.login()?))) else {
            return row;
        };
        let mut claims = login.claims();
        // The model skips a claim that is left out, whereas Consul misses it.
        for (claim, absent) in [("iss", Value::from("")), ("aud", Value::Array(Vec::new()))] {
            claims[claim] = claims.get(claim).cloned().unwrap_or(absent);
        }
        let explanation = self.accepted.explain(&login.auth_method, &claims);
        let places = self.accepted.places.get(&login.auth_method.to_lowercase()).cloned().unwrap_or_default();
        let Some(token) = &login.granted else {
            let intended = self.intended.explain(&login.auth_method, &claims);
            refused(rehearsal, seen, call, &explanation, &intended);
            return Workload { login: Login::Refused, ..row };
        };
        for (rule, at) in explanation.rules.iter().zip(&places).filter(|(rule, _)| rule.binds) {
            row.rules.push(at.to_string());
            let kind = understudy_binding::BindingRule { bind_type: rule.bind_type.clone(), ..Default::default() };
            row.predicted |= stand_in(&kind, &rehearsal.consul).is_some();
            self.bindings.extend(Binding::new(seen, rule, at, &explanation.mapped));
            if rule.only_because_absent {
                let (kind, name) = (&rule.bind_type, rule.name.as_deref().unwrap_or_default());
                let message =
                    format!("{seen} gets {kind} `{name}` only because it lacks a claim that the selector tests");
                let fix = "require the claim first, as in `\"nomad_task\" in value and …`";
                rehearsal.findings.add(Id::AbsentClaimGrant.observed(at, message).fix(fix));
            }
        }
        let owned =
            |names: Vec<&str>| names.into_iter().filter(|it| !it.starts_with(STAND_IN)).map(str::to_owned).collect();
        (row.service_identities, row.roles, row.policies) =
            (owned(token.service_identities()), owned(token.roles()), owned(token.policies()));
        if let Some(grant) = explanation.outcome.grant().filter(|grant| row.predicted || grant.namespace.is_some()) {
            let templated =
                grant.templated_policies.iter().map(|it| format!("{} {}", it.template, it.name).trim_end().to_owned());
            row.policies = grant.policies.iter().cloned().chain(templated).collect();
            (row.service_identities, row.predicted) = (grant.service_identities.iter().cloned().collect(), true);
        }
        Workload { login: Login::Ok, ..row }
    }
}

fn refused(rehearsal: &mut Rehearsal, seen: &Seen, call: &Call, actual: &Explanation, intended: &Explanation) {
    let configuration = rehearsal.plan.configuration;
    let doubts_acl = rehearsal.doubts_acl();
    let finding = |refused: &understudy_binding::Refused, lead: &str| {
        let needs_objects = matches!(refused.kind, Refusal::NoBinding | Refusal::UnknownMethod);
        let is_doubted = configuration.doubts(Subject::Agents) || needs_objects && doubts_acl;
        Id::LoginRefused
            .observed(&seen.at, format!("{lead}: {}", refused.reason))
            .fix(&refused.remedy)
            .doubted_if(is_doubted)
    };
    let lead = format!("{seen} cannot log in, which fails its whole allocation");
    let mut first = match &actual.outcome {
        // What is unread says it all.
        _ if doubts_acl && call.answer.is(Refusal::UnknownMethod) => return,
        _ if doubts_acl && call.answer.is(Refusal::NoBinding) && intended.rules.is_empty() => return,
        Outcome::Refused(refused) if call.answer.is(refused.kind) => finding(refused, &lead),
        _ => Id::LoginRefused.observed(&seen.at, &lead).fix("`understudy explain` shows each step of a login"),
    };
    if intended.outcome != actual.outcome {
        first = first.fix("correct the object that Consul refuses");
        // That object would otherwise hide this.
        if let Outcome::Refused(next) = &intended.outcome {
            let lead = format!("{seen} still cannot log in once Consul accepts every object");
            rehearsal.findings.add(finding(next, &lead).predicted_if(true));
        }
    } else if let Some(next) = behind_failed_check(actual) {
        rehearsal.findings.add(finding(&next, &format!("{seen} has a second obstacle")).predicted_if(true));
    }
    rehearsal.findings.add(first.answer(&call.answer));
}

/// A JWT that fails a check never reaches the rules, which may not bind it either.
fn behind_failed_check(explanation: &Explanation) -> Option<understudy_binding::Refused> {
    let is_stopped = matches!(explanation.outcome.refusal(), Some(Refusal::WrongAudience | Refusal::WrongIssuer));
    (is_stopped && !explanation.rules.iter().any(|rule| rule.binds)).then(|| understudy_binding::Refused {
        kind: Refusal::NoBinding,
        reason: "no rule grants it anything".to_owned(),
        remedy: "add a rule for it, or create the role that its rule names".to_owned(),
    })
}
