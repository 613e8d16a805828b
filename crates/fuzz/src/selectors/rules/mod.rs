//! Searches a user's own rules for workloads that they treat badly. The model searches; real Consul confirms.

mod gate;
mod search;
mod workloads;

use std::{collections::BTreeMap, ops::ControlFlow, time::Instant};

use proptest::strategy::ValueTree;
use serde::Serialize;
use understudy_binding::{Acl, BindingRule, Outcome};
use understudy_runner::{Session, Stop};
pub use workloads::{Kind, Sample};

use self::{
    gate::Gate,
    search::{Cause, Search, Trap},
    workloads::Vocabulary,
};
use super::{
    Disagreement,
    draft::grow,
    judge::judge,
    trial::{Answers, Trial, answer_of, describe},
};
use crate::{Budget, Totals};

/// This many workloads of each kind go to Consul whatever the model says of them.
const SPOT_CHECKS: usize = 50;
const CASES_BETWEEN_PROGRESS: u64 = 256;

/// Rules that are safe to send to Consul and within the model.
pub struct Rules {
    acl: Acl,
    gates: BTreeMap<Kind, Gate>,
}

/// A case is one generated workload.
#[derive(Debug, Default, Serialize)]
pub struct Report {
    #[serde(flatten)]
    pub totals: Totals,
    pub findings: Vec<Finding>,
    pub disagreement: Option<Disagreement>,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    /// `rejected-rule`, `no-binding`, `invalid-name`, `absent-claim`, `collision` or `beyond-the-model`.
    pub id: &'static str,
    pub workloads: Vec<Sample>,
    pub message: String,
    pub remedy: String,
    /// If not, it is only predicted: this Consul lacks a feature that it rests on.
    pub confirmed: bool,
    /// A scenario file that shows a confirmed finding.
    #[serde(skip)]
    pub scenario: Option<String>,
}

impl Rules {
    /// Takes the auth method of each kind of workload. The error says why the rules cannot be fuzzed.
    pub fn new(acl: &Acl, methods: &BTreeMap<Kind, String>) -> Result<Self, String> {
        let gates = methods.iter().map(|(kind, name)| Ok((*kind, Gate::new(acl, name)?)));
        Ok(Self { acl: acl.clone(), gates: gates.collect::<Result<_, String>>()? })
    }

    /// Consul must have started.
    pub async fn fuzz(
        &self,
        session: &Session,
        budget: Budget,
        mut progress: impl FnMut(&Totals) -> ControlFlow<()>,
    ) -> Result<Report, Stop> {
        let (started, mut runner) = (Instant::now(), crate::generator(budget.seed));
        let mut report = Report { totals: Totals { seed: budget.seed, ..Totals::default() }, ..Report::default() };
        let vocabulary = Vocabulary::of(&self.acl, &mut runner);
        let strategies: Vec<_> = self.gates.keys().map(|kind| vocabulary.samples(*kind)).collect();
        let (mut search, mut spot_checks) = (Search::new(&self.gates), Vec::new());
        for strategy in strategies.iter().cycle() {
            report.totals.seconds = started.elapsed().as_secs_f64();
            let is_due = report.totals.cases.is_multiple_of(CASES_BETWEEN_PROGRESS);
            if budget.left(started, report.totals.cases) == 0 || (is_due && progress(&report.totals).is_break()) {
                break;
            }
            let sample = grow(strategy, &mut runner).current();
            search.visit(&sample);
            spot_checks.extend((spot_checks.len() < SPOT_CHECKS * strategies.len()).then_some(sample));
            report.totals.cases += 1;
        }
        for (kind, gate) in &self.gates {
            let samples: Vec<_> = spot_checks.iter().filter(|sample| sample.kind == *kind).cloned().collect();
            report.ask(session, &gate.trial(&gate.rules, &samples)).await?;
            report.confirm_rejections(session, gate).await?;
        }
        for (trap, samples) in &search.found {
            let mut samples = search.shrink(*trap, samples.clone(), &vocabulary.words);
            samples.sort_by_key(Sample::size);
            let finding = self.finding(*trap, samples);
            let finding = self.confirm(session, &mut report, *trap, finding).await?;
            report.findings.push(finding);
        }
        report.totals.seconds = started.elapsed().as_secs_f64();
        Ok(report)
    }

    fn finding(&self, trap: Trap, workloads: Vec<Sample>) -> Finding {
        let who = workloads.iter().map(Sample::to_string).collect::<Vec<_>>().join(" and ");
        let mut explanation = self.gates[&workloads[0].kind].explain(&workloads[0]);
        let (id, message, remedy) = match (trap, &mut explanation.outcome) {
            (Trap::AbsentClaim(kind, rule), _) => (
                "absent-claim",
                format!("{who} gets {}, only because a claim is absent", describe(&self.gates[&kind].rules[rule])),
                "require the claim with `\"NAME\" in value and`, and check that NAME is in ClaimMappings".to_owned(),
            ),
            (Trap::Collision(cause, kind, rule), _) => {
                let holder = workloads.iter().filter(|it| it.kind == kind).map(|it| self.gates[&kind].explain(it));
                let name = holder.filter_map(|it| it.rules[rule].name.clone()).next().unwrap_or_default();
                let BindingRule { bind_type, bind_name, .. } = &self.gates[&kind].rules[rule];
                let remedy = match cause {
                    Cause::Namespaces => "Consul does not keep Nomad's namespaces apart; limit the selector to one",
                    Cause::LetterCase => "claims are lower-cased; let the selector match lower case only",
                    Cause::Ambiguity => "different claims give one name; narrow the selectors or change the bind name",
                };
                ("collision", format!("{who} both get {bind_type} {name:?}, from {bind_name:?}"), remedy.to_owned())
            }
            (_, Outcome::Refused(refused)) => (
                if matches!(trap, Trap::NoBinding(_)) { "no-binding" } else { "invalid-name" },
                format!("{who} is refused: {}", refused.reason),
                std::mem::take(&mut refused.remedy),
            ),
            (_, outcome) => {
                ("beyond-the-model", format!("the login of {who} {outcome}"), "simplify the NamespaceRules".to_owned())
            }
        };
        Finding { id, workloads, message, remedy, confirmed: true, scenario: None }
    }

    async fn confirm(
        &self,
        session: &Session,
        report: &mut Report,
        trap: Trap,
        found: Finding,
    ) -> Result<Finding, Stop> {
        let (mut confirmed, mut shown) = (true, Vec::new());
        for samples in found.workloads.chunk_by(|one, other| self.same_method(one.kind, other.kind)) {
            let gate = &self.gates[&samples[0].kind];
            let mut trial = gate.trial(&gate.rules, samples);
            let mut answers = report.ask(session, &trial).await?;
            confirmed &= samples.iter().map(|it| answer_of(gate.explain(it).outcome)).eq(answers.logins.clone());
            if let Trap::AbsentClaim(_, rule) = trap {
                // Another rule may grant the same name, so this one must also bind alone.
                trial = gate.trial(&gate.rules[rule..=rule], samples);
                answers = report.ask(session, &trial).await?;
                confirmed &= answers.logins.iter().all(Result::is_ok);
            }
            shown.push(trial.scenario(&found.message, &answers));
        }
        // A scenario holds one trial, which is too few for a collision across two methods.
        Ok(Finding { confirmed, scenario: shown.pop().filter(|_| confirmed && shown.is_empty()), ..found })
    }

    fn same_method(&self, one: Kind, other: Kind) -> bool {
        self.gates[&one].rules == self.gates[&other].rules
    }
}

impl Report {
    /// Has Consul judge a trial, and keeps the first login or rule that the model gets wrong.
    async fn ask(&mut self, session: &Session, trial: &Trial) -> Result<Answers, Stop> {
        let (answers, release) = (judge(session, trial).await?, session.release());
        self.totals.verdicts += (answers.logins.len() + answers.stored.iter().filter(|it| !**it).count()) as u64;
        let predicted = trial.predict(release);
        if answers != predicted {
            let login = answers.logins.iter().zip(&predicted.logins).position(|(consul, model)| consul != model);
            let one = Trial { logins: Vec::from_iter(login.map(|it| trial.logins[it].clone())), ..trial.clone() };
            let logins = Vec::from_iter(login.map(|it| answers.logins[it].clone()));
            let seen = Answers { logins, ..answers.clone() };
            self.disagreement.get_or_insert_with(|| Disagreement::new(&one, &seen, release));
            self.totals.disagreements += 1;
        }
        Ok(answers)
    }

    async fn confirm_rejections(&mut self, session: &Session, gate: &Gate) -> Result<(), Stop> {
        for (rule, error) in &gate.rejected {
            let message = format!("Consul refuses to store the rule {}", describe(rule));
            if self.findings.iter().all(|known| known.message != message) {
                let trial = Trial { roles: Vec::new(), ..gate.trial(std::slice::from_ref(rule), &[]) };
                let answers = self.ask(session, &trial).await?;
                let confirmed = answers.stored == [false];
                let scenario = confirmed.then(|| trial.scenario(&message, &answers));
                let (id, workloads, remedy) = ("rejected-rule", Vec::new(), error.to_string());
                self.findings.push(Finding { id, workloads, message, remedy, confirmed, scenario });
            }
        }
        Ok(())
    }
}
