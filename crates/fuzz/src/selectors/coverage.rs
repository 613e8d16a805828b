//! How often each kind of case was met. Verdicts are counted from Consul's answers, never from the model's.

use std::{
    collections::{BTreeMap, HashSet},
    hash::{BuildHasher, RandomState},
};

use serde::Serialize;
use serde_json::Value;
use understudy_binding::{Mappings, Refusal, Release};
use understudy_selector::{Dialect, Operator, Selector, Test, follow_pointer};

use super::trial::{Answers, Trial};

/// Past this, `distinct_selectors` stops growing, and so does memory.
const MOST_REMEMBERED: usize = 5_000_000;

type Tally = BTreeMap<String, u64>;

#[derive(Debug, Default, Serialize)]
pub struct Coverage {
    pub distinct_selectors: usize,
    /// Rules that were generated but not sent, because the model cannot tell.
    pub unsupported: u64,
    /// Each selector once, by its first verdict.
    pub selectors: Tally,
    pub verdicts: Tally,
    /// The tests in the selectors that Consul stored.
    pub operators: Tally,
    /// For each test of a name at each login, why the name had no value.
    pub missing_claims: Tally,
    /// The logins with computed names, and the rules for them that Consul refused.
    pub bind_names: Tally,
    #[serde(skip)]
    seen: HashSet<u64>,
    #[serde(skip)]
    hasher: RandomState,
}

fn count(tally: &mut Tally, kind: &str, times: u64) {
    *tally.entry(kind.to_owned()).or_default() += times;
}

impl Coverage {
    pub(super) fn total(&self) -> u64 {
        self.verdicts.values().chain(self.bind_names.values()).sum()
    }

    pub(super) fn add_names(&mut self, answers: &Answers) {
        count(&mut self.bind_names, "rejected", answers.stored.iter().filter(|stored| !**stored).count() as u64);
        for login in &answers.logins {
            count(&mut self.bind_names, &login.as_ref().map_or_else(Refusal::to_string, |_| "granted".to_owned()), 1);
        }
    }

    pub(super) fn add_selectors(&mut self, trial: &Trial, answers: &Answers, release: Release) {
        // A claim of the wrong type fails the login before any selector runs.
        let logins = trial.logins.iter().zip(&answers.logins).filter(|(_, login)| **login != Err(Refusal::BadClaim));
        let logins: Vec<_> = logins.collect();
        count(&mut self.verdicts, "bad-claim", (answers.logins.len() - logins.len()) as u64);
        let mut tested = BTreeMap::<_, u64>::new();
        for (rule, stored) in trial.rules.iter().zip(&answers.stored) {
            if self.seen.len() < MOST_REMEMBERED {
                self.seen.insert(self.hasher.hash_one(&rule.selector));
            }
            let verdict = |(_, login): &(_, &Result<understudy_binding::Grant, _>)| match login {
                Ok(grant) if grant.service_identities.contains(&rule.bind_name) => "match",
                _ => "no-match",
            };
            let verdicts = if *stored { logins.iter().map(verdict).collect() } else { vec!["rejected"] };
            verdicts.first().iter().for_each(|first| count(&mut self.selectors, first, 1));
            verdicts.iter().for_each(|verdict| count(&mut self.verdicts, verdict, 1));

            let Ok(selector) = Selector::parse_for(&rule.selector, Dialect::Consul, release.go()) else { continue };
            for test in selector.expr().tests() {
                count(&mut self.operators, operator(test), 1);
                if let [root, name] = test.path.0.as_slice() {
                    *tested.entry((root.0 == b"list", name.0.clone())).or_default() += 1;
                }
            }
        }
        for ((is_list, name), times) in tested {
            let kinds = logins.iter().filter_map(|(claims, _)| missing(&trial.mappings, is_list, &name, claims));
            kinds.for_each(|kind| count(&mut self.missing_claims, kind, times));
        }
        self.distinct_selectors = self.seen.len();
    }
}

fn operator(test: &Test) -> &'static str {
    let spellings = match test.operator {
        Operator::Equals(_) => ["==", "!="],
        Operator::In(_) => ["in", "not in"],
        Operator::Contains(_) => ["contains", "not contains"],
        Operator::Matches(_) => ["matches", "not matches"],
        Operator::IsEmpty => ["is empty", "is not empty"],
        Operator::IsNil => ["is nil", "is not nil"],
    };
    spellings[usize::from(test.negated)]
}

fn missing(mappings: &Mappings, is_list: bool, name: &[u8], claims: &Value) -> Option<&'static str> {
    let table = if is_list { &mappings.lists } else { &mappings.values };
    let Some((source, _)) = table.iter().find(|(_, target)| target.as_bytes() == name) else { return Some("unmapped") };
    let is_pointer = source.starts_with('/');
    match if is_pointer { follow_pointer(claims, source) } else { claims.get(source) } {
        None if is_pointer => Some("dead-pointer"),
        None => Some("absent"),
        Some(Value::Null) => Some("null"),
        Some(claim) => (claim == "" || claim.as_array().is_some_and(Vec::is_empty)).then_some("empty"),
    }
}
