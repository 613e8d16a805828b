//! A generated trial whose parts can still shrink.

use std::time::{Duration, Instant};

use proptest::{prelude::*, strategy::ValueTree, test_runner::TestRunner};
use serde_json::Value;
use understudy_binding::{BindingRule, Mappings, Release};
use understudy_runner::{Session, Stop};

use super::{
    Mix, claims, grammar,
    judge::judge,
    trial::{Answers, Disagreement, Trial, can_be_tried},
};

/// Writing a rule costs Consul as much as six verdicts on it.
const LOGINS_FOR_SELECTORS: usize = 40;
const LOGINS_FOR_NAMES: usize = 8;
const LONGEST_SHRINK: Duration = Duration::from_secs(20);

type Tree<T> = Box<dyn ValueTree<Value = T>>;

pub(super) struct Drafts {
    runner: TestRunner,
    release: Release,
    selector: BoxedStrategy<String>,
    naming_rule: BoxedStrategy<BindingRule>,
    mappings: BoxedStrategy<Mappings>,
    claims: BoxedStrategy<Value>,
    /// Rules that were generated but not sent, because the model cannot tell.
    pub unsupported: u64,
}

pub(super) struct Draft {
    pub trial: Trial,
    mappings: Tree<Mappings>,
    rules: Vec<Tree<BindingRule>>,
    logins: Vec<Tree<Value>>,
}

impl Drafts {
    pub fn new(seed: u64, mix: Mix, release: Release) -> Self {
        Self {
            runner: crate::generator(seed),
            release,
            selector: if mix == Mix::TwoTerms { grammar::two_terms() } else { grammar::selector() },
            naming_rule: claims::naming_rule().boxed(),
            mappings: claims::mappings().boxed(),
            claims: claims::claims(),
            unsupported: 0,
        }
    }

    /// Each rule grants an identity of its own, so one login gives a verdict on them all.
    pub fn selectors(&mut self, count: usize) -> Draft {
        let selector = self.selector.clone();
        let rule = |index: usize| {
            let probe = move |selector| BindingRule {
                selector,
                bind_type: "service".to_owned(),
                bind_name: format!("s{index}"),
                ..BindingRule::default()
            };
            selector.clone().prop_map(probe).boxed()
        };
        self.draft((0..count).map(rule).collect(), LOGINS_FOR_SELECTORS, &[])
    }

    /// One invalid name fails a whole login, so these trials are small.
    pub fn names(&mut self, count: usize) -> Draft {
        self.draft(vec![self.naming_rule.clone(); count], LOGINS_FOR_NAMES, claims::ROLES)
    }

    fn draft(&mut self, rules: Vec<BoxedStrategy<BindingRule>>, logins: usize, roles: &[&str]) -> Draft {
        let mappings = grow(&self.mappings, &mut self.runner);
        let logins: Vec<_> = (0..logins).map(|_| grow(&self.claims, &mut self.runner)).collect();
        let rules: Vec<_> = rules.iter().map(|rule| self.rule_to_try(rule)).collect();
        let trial = Trial {
            mappings: mappings.current(),
            roles: roles.iter().map(|role| (*role).to_owned()).collect(),
            rules: rules.iter().map(ValueTree::current).collect(),
            logins: logins.iter().map(ValueTree::current).collect(),
        };
        Draft { trial, mappings, rules, logins }
    }

    fn rule_to_try(&mut self, rule: &BoxedStrategy<BindingRule>) -> Tree<BindingRule> {
        loop {
            let tree = grow(rule, &mut self.runner);
            if can_be_tried(&tree.current(), self.release) {
                return tree;
            }
            self.unsupported += 1;
        }
    }
}

pub(super) fn grow<S: Strategy>(strategy: &S, runner: &mut TestRunner) -> S::Tree {
    strategy.new_tree(runner).expect("no strategy here filters")
}

impl Draft {
    /// The smallest trial that is still answered otherwise than the model expects.
    pub async fn shrink(mut self, session: &Session, answers: Answers) -> Result<Disagreement, Stop> {
        let predicted = self.trial.predict(session.release());
        let login = predicted.logins.iter().zip(&answers.logins).position(|(model, consul)| model != consul);
        let login = login.unwrap_or_default();
        let one_login = Trial { logins: vec![self.trial.logins[login].clone()], ..self.trial.clone() };
        let mut smallest = Smallest { session, started: Instant::now(), trial: self.trial, answers };
        let login =
            if smallest.offer(one_login).await? { self.logins.swap_remove(login) } else { self.logins.remove(0) };

        let mut width = self.rules.len() / 2;
        while width > 0 {
            for start in (0..self.rules.len()).step_by(width).rev() {
                let span = start..self.rules.len().min(start + width);
                let mut fewer = smallest.trial.clone();
                fewer.rules.drain(span.clone());
                if smallest.offer(fewer).await? {
                    self.rules.drain(span);
                }
            }
            width /= 2;
        }
        for (index, rule) in self.rules.into_iter().enumerate() {
            smallest.simplify(rule, |trial, rule| trial.rules[index] = rule).await?;
        }
        smallest.simplify(login, |trial, claims| trial.logins[0] = claims).await?;
        smallest.simplify(self.mappings, |trial, mappings| trial.mappings = mappings).await?;
        smallest.offer(Trial { roles: Vec::new(), ..smallest.trial.clone() }).await?;
        Ok(Disagreement::new(&smallest.trial, &smallest.answers, session.release()))
    }
}

struct Smallest<'a> {
    session: &'a Session,
    started: Instant,
    trial: Trial,
    answers: Answers,
}

impl Smallest<'_> {
    /// Keeps `trial` if Consul and the model disagree on it too.
    async fn offer(&mut self, trial: Trial) -> Result<bool, Stop> {
        let release = self.session.release();
        if trial == self.trial {
            return Ok(true);
        }
        if self.started.elapsed() > LONGEST_SHRINK || !trial.rules.iter().all(|rule| can_be_tried(rule, release)) {
            return Ok(false);
        }
        let answers = judge(self.session, &trial).await?;
        let disagrees = answers != trial.predict(release);
        if disagrees {
            (self.trial, self.answers) = (trial, answers);
        }
        Ok(disagrees)
    }

    async fn simplify<T: std::fmt::Debug>(
        &mut self,
        mut part: Tree<T>,
        put: impl Fn(&mut Trial, T),
    ) -> Result<(), Stop> {
        let mut has_more = part.simplify();
        while has_more {
            let mut trial = self.trial.clone();
            put(&mut trial, part.current());
            has_more = if self.offer(trial).await? { part.simplify() } else { part.complicate() || part.simplify() };
        }
        Ok(())
    }
}
