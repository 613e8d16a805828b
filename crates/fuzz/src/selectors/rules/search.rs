//! Finds, with the model alone, the smallest workloads that fall into each trap.

use std::collections::{BTreeMap, HashMap};

use understudy_binding::{Explanation, Outcome, Refusal, RuleReport};

use super::{
    Gate,
    workloads::{FIELDS, Kind, Sample, size},
};

/// Past this, names are no longer remembered, so memory stays flat.
const MOST_NAMES: usize = 200_000;

/// A rule is known by the kind of workload that meets it, and its place in that kind's auth method.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Trap {
    NoBinding(Kind),
    InvalidName(Kind),
    Unknown(Kind),
    AbsentClaim(Kind, usize),
    Collision(Cause, Kind, usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Cause {
    Namespaces,
    LetterCase,
    Ambiguity,
}

/// A name that a rule gave to a workload.
#[derive(Clone)]
struct Holder {
    sample: Sample,
    rule: usize,
    bind_type: String,
    name: String,
    bind_name: String,
    /// The claims that went into the name.
    ingredients: Vec<String>,
}

pub(super) struct Search<'a> {
    gates: &'a BTreeMap<Kind, Gate>,
    holders: HashMap<(String, String), Holder>,
    /// One workload for each trap, or two for a collision.
    pub found: BTreeMap<Trap, Vec<Sample>>,
}

impl<'a> Search<'a> {
    pub fn new(gates: &'a BTreeMap<Kind, Gate>) -> Self {
        Self { gates, holders: HashMap::new(), found: BTreeMap::new() }
    }

    pub fn visit(&mut self, sample: &Sample) {
        let explanation = self.gates[&sample.kind].explain(sample);
        traps(sample.kind, &explanation).into_iter().for_each(|trap| self.keep(trap, vec![sample.clone()]));
        for holder in holders(sample, &explanation) {
            let key = (holder.bind_type.clone(), holder.name.clone());
            let earlier = self.holders.get(&key);
            let is_smaller = earlier.map_or(self.holders.len() < MOST_NAMES, |it| sample.size() < it.sample.size());
            if let Some((trap, other)) = earlier.and_then(|it| Some((collision(it, &holder)?, it.sample.clone()))) {
                self.keep(trap, vec![other, sample.clone()]);
            }
            if is_smaller {
                self.holders.insert(key, holder);
            }
        }
    }

    fn keep(&mut self, trap: Trap, samples: Vec<Sample>) {
        if self.found.get(&trap).is_none_or(|known| total(&samples) < total(known)) {
            self.found.insert(trap, samples);
        }
    }

    /// Puts smaller words into one workload, or into both at once, for as long as the trap still shows.
    pub fn shrink(&self, trap: Trap, mut samples: Vec<Sample>, words: &[String]) -> Vec<Sample> {
        let before = total(&samples);
        for field in FIELDS {
            let longest = samples.iter_mut().map(|sample| size(sample.field(field))).max().unwrap_or_default();
            for word in words.iter().filter(|word| size(word) <= longest || *word == "default") {
                let (word, capitals) = (Some(word), Some(&word.to_uppercase()));
                for change in [[word, word], [word, None], [None, word], [word, capitals], [capitals, word]] {
                    let mut smaller = samples.clone();
                    for (sample, word) in smaller.iter_mut().zip(change) {
                        let allowed = word.filter(|word| field.allows(sample.kind, word));
                        allowed.into_iter().for_each(|word| sample.field(field).clone_from(word));
                    }
                    if total(&smaller) < total(&samples) && self.shows(trap, &smaller) {
                        samples = smaller;
                    }
                }
            }
        }
        if total(&samples) < before { self.shrink(trap, samples, words) } else { samples }
    }

    fn shows(&self, trap: Trap, samples: &[Sample]) -> bool {
        let explain = |sample: &Sample| self.gates[&sample.kind].explain(sample);
        let [first, second] = samples else { return traps(samples[0].kind, &explain(&samples[0])).contains(&trap) };
        let (first, second) = (holders(first, &explain(first)), holders(second, &explain(second)));
        first.iter().any(|one| second.iter().any(|other| collision(one, other) == Some(trap)))
    }
}

fn total(samples: &[Sample]) -> usize {
    samples.iter().map(Sample::size).sum()
}

fn traps(kind: Kind, explanation: &Explanation) -> Vec<Trap> {
    match &explanation.outcome {
        Outcome::Refused(refused) if refused.kind == Refusal::InvalidBindName => vec![Trap::InvalidName(kind)],
        Outcome::Refused(_) => vec![Trap::NoBinding(kind)],
        Outcome::Unknown(_) => vec![Trap::Unknown(kind)],
        Outcome::Granted(_) => {
            let absent = binding_rules(explanation).filter(|(_, rule)| rule.only_because_absent);
            absent.map(|(index, _)| Trap::AbsentClaim(kind, index)).collect()
        }
    }
}

/// The rules that added to the token, if there is one.
fn binding_rules(explanation: &Explanation) -> impl Iterator<Item = (usize, &RuleReport)> {
    let is_granted = matches!(explanation.outcome, Outcome::Granted(_));
    explanation.rules.iter().enumerate().filter(move |(_, rule)| is_granted && rule.binds)
}

fn holders(sample: &Sample, explanation: &Explanation) -> Vec<Holder> {
    // In Consul Enterprise the same name in two namespaces is two identities.
    let namespace = explanation.outcome.grant().and_then(|grant| grant.namespace.as_deref()).unwrap_or_default();
    let claim = |name: &String| explanation.mapped["value"][name].as_str().unwrap_or_default().to_owned();
    let holder = |(rule, report): (usize, &RuleReport)| Holder {
        sample: sample.clone(),
        rule,
        bind_type: report.bind_type.clone(),
        name: format!("{namespace}/{}", report.name.as_deref().unwrap_or_default().to_lowercase()),
        bind_name: report.bind_name.clone(),
        ingredients: report.variables.iter().map(claim).collect(),
    };
    binding_rules(explanation).map(holder).collect()
}

/// Sharing a role is what roles are for, so it counts only when different claims give the same name.
fn collision(one: &Holder, other: &Holder) -> Option<Trap> {
    if (&one.bind_type, &one.name) != (&other.bind_type, &other.name) || one.sample == other.sample {
        return None;
    }
    let is_identity = matches!(one.bind_type.as_str(), "service" | "node");
    let folded = |holder: &Holder| holder.ingredients.iter().map(|it| it.to_lowercase()).collect::<Vec<_>>();
    let cause = if one.bind_name != other.bind_name {
        is_identity.then_some(Cause::Ambiguity)?
    } else if one.ingredients == other.ingredients {
        // A name without any claim in it is shared on purpose.
        (is_identity && !one.ingredients.is_empty() && one.sample.namespace != other.sample.namespace)
            .then_some(Cause::Namespaces)?
    } else if folded(one) == folded(other) {
        Cause::LetterCase
    } else {
        Cause::Ambiguity
    };
    let (kind, rule) = (one.sample.kind, one.rule).min((other.sample.kind, other.rule));
    Some(Trap::Collision(cause, kind, rule))
}
