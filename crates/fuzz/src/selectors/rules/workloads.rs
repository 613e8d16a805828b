//! Workloads that Nomad could produce, named with the words that a set of rules cares about.

use std::{collections::BTreeSet, fmt};

use proptest::{
    option, prelude::*, sample::select, strategy::ValueTree, string::string_regex, test_runner::TestRunner,
};
use serde::Serialize;
use understudy_binding::{Acl, Mappings};
use understudy_nomad::{Workload, WorkloadKind};
use understudy_selector::{Dialect, Operator, Selector};

use crate::selectors::draft::grow;

const PLAIN_WORDS: &[&str] = &["default", "a", "b", "A", "aa", "a-a", "a_a", "a.a", "a-", "a/a", "Default"];
/// A role's name is split into at most this many parts, any run of which may have come from a claim.
const MOST_PARTS: usize = 6;
const LONGEST_WORD: usize = 300;
const JOB_NAME: &str = "${NOMAD_JOB_NAME}";

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Sample {
    pub kind: Kind,
    pub namespace: String,
    pub job: String,
    pub group: String,
    /// A service may be declared as `${NOMAD_JOB_NAME}`.
    pub name: String,
    /// Empty unless the job has a `consul` block with a namespace.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub consul_namespace: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Service,
    Task,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Field {
    Namespace,
    Job,
    Group,
    Name,
    ConsulNamespace,
}

pub(super) const FIELDS: [Field; 5] = [Field::Namespace, Field::Job, Field::Group, Field::Name, Field::ConsulNamespace];

impl Field {
    /// What Nomad accepts when a namespace or a job is submitted.
    pub fn allows(self, kind: Kind, word: &str) -> bool {
        let is_label =
            |limit| (1..=limit).contains(&word.len()) && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        let is_free_of =
            |banned: &[char]| !word.is_empty() && !word.contains(banned) && !word.contains(char::is_control);
        match (self, kind) {
            (Self::Namespace, _) => is_label(128),
            (Self::ConsulNamespace, _) => word.is_empty() || is_label(64),
            (Self::Name, Kind::Service) => word == JOB_NAME || (is_label(63) && word.trim_matches('-') == word),
            (Self::Name, Kind::Task) => is_free_of(&['/', '\\', '$']),
            (Self::Job | Self::Group, _) => is_free_of(&[' ', '$']),
        }
    }

    fn feeds(self, claim: &str) -> bool {
        match claim.trim_start_matches('/') {
            "nomad_namespace" => self == Self::Namespace,
            "nomad_job_id" => self == Self::Job,
            "nomad_service" | "nomad_task" => self == Self::Name,
            "consul_namespace" => self == Self::ConsulNamespace,
            other => other == "sub",
        }
    }
}

impl Sample {
    pub(super) fn field(&mut self, field: Field) -> &mut String {
        match field {
            Field::Namespace => &mut self.namespace,
            Field::Job => &mut self.job,
            Field::Group => &mut self.group,
            Field::Name => &mut self.name,
            Field::ConsulNamespace => &mut self.consul_namespace,
        }
    }

    pub(super) fn size(&self) -> usize {
        let namespace = if self.namespace == "default" { "" } else { &self.namespace };
        [namespace, &self.job, &self.group, &self.name, &self.consul_namespace].into_iter().map(size).sum()
    }

    pub(super) fn workload(&self) -> Workload {
        let mut workload = match self.kind {
            Kind::Service => Workload::service(&self.job, &self.name),
            Kind::Task => Workload::task(&self.job, &self.name),
        };
        if let WorkloadKind::Service { name, .. } = &mut workload.kind {
            *name = name.replace(JOB_NAME, &self.job);
        }
        let consul_namespace = Some(self.consul_namespace.clone()).filter(|name| !name.is_empty());
        Workload { namespace: self.namespace.clone(), group: self.group.clone(), consul_namespace, ..workload }
    }
}

/// Shorter is smaller, and `a` is the smallest letter.
pub(super) fn size(word: &str) -> usize {
    word.chars().map(|c| 10 + usize::from(c != 'a') + usize::from(!c.is_ascii_lowercase())).sum()
}

impl fmt::Display for Sample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kind, namespace, job, group, name, consul_namespace } = self;
        let kind = if *kind == Kind::Service { "service" } else { "task" };
        write!(f, "{kind} {name:?} of job {job:?}")?;
        if group != "a" {
            write!(f, ", group {group:?},")?;
        }
        write!(f, " in namespace {namespace:?}")?;
        if consul_namespace.is_empty() { Ok(()) } else { write!(f, " and Consul namespace {consul_namespace:?}") }
    }
}

pub(super) struct Vocabulary {
    /// Every word, smallest first.
    pub words: Vec<String>,
    /// The words that selectors compare a claim with, each after its claim.
    compared: Vec<(String, String)>,
}

impl Vocabulary {
    pub fn of(acl: &Acl, runner: &mut TestRunner) -> Self {
        let mut compared = Vec::new();
        let mut words: BTreeSet<_> = PLAIN_WORDS.iter().chain(&[JOB_NAME, ""]).map(|word| (*word).to_owned()).collect();
        for rule in &acl.rules {
            let methods = acl.methods.iter().filter(|method| method.name.eq_ignore_ascii_case(&rule.auth_method));
            let mappings: Vec<_> =
                methods.map(Mappings::of).flat_map(|it| it.values.into_iter().chain(it.lists)).collect();
            let selector = Selector::parse(&rule.selector, Dialect::Consul);
            for test in selector.iter().flat_map(|selector| selector.expr().tests()) {
                let claims = mappings.iter().filter(|(_, name)| test.path.0.get(1) == Some(&name.as_str().into()));
                for (claim, _) in claims {
                    let texts = satisfying(&test.operator, runner);
                    compared.extend(texts.iter().flat_map(|it| it.split(':')).map(|it| (claim.clone(), it.to_owned())));
                }
            }
            // The text between two claims can stand inside either of them as well.
            let texts = rule.bind_name.split("${").map(|part| part.split_once('}').map_or(part, |(_, text)| text));
            words.extend(
                texts.flat_map(|text| [text.to_owned(), format!("a{text}a"), format!("a{text}"), format!("{text}a")]),
            );
        }
        for name in acl.roles.iter().map(|role| &role.name).chain(acl.policies.iter().map(|policy| &policy.name)) {
            let parts: Vec<_> = name.splitn(MOST_PARTS, '-').collect();
            words.extend((1..=parts.len()).flat_map(|width| parts.windows(width).map(|run| run.join("-"))));
        }
        words.extend(compared.iter().map(|(_, word)| word.clone()));
        let capitalised = |word: &String| Some(word.get(..1)?.to_uppercase() + &word[1..]);
        words.extend(words.iter().filter_map(capitalised).collect::<Vec<_>>());
        let mut words: Vec<_> = words.into_iter().filter(|word| word.len() <= LONGEST_WORD).collect();
        words.sort_by_key(|word| size(word));
        Self { words, compared }
    }

    pub fn samples(&self, kind: Kind) -> BoxedStrategy<Sample> {
        let word = |field: Field| {
            let among = |words: Vec<&str>| {
                let allowed = words.into_iter().filter(|word| field.allows(kind, word)).chain(["a"]);
                select(allowed.map(str::to_owned).collect::<Vec<_>>())
            };
            let compared = self.compared.iter().filter(|(claim, _)| field.feeds(claim)).map(|(_, word)| word.as_str());
            prop_oneof![
                among([PLAIN_WORDS, &[JOB_NAME]].concat()),
                among(compared.collect()),
                among(self.words.iter().map(String::as_str).collect()),
            ]
        };
        let [namespace, job, group, name, consul_namespace] = FIELDS.map(word);
        let sample = move |(namespace, job, group, name, consul): (_, _, _, _, Option<String>)| Sample {
            kind,
            namespace,
            job,
            group,
            name,
            consul_namespace: consul.unwrap_or_default(),
        };
        (namespace, job, group, name, option::of(consul_namespace)).prop_map(sample).boxed()
    }
}

/// Texts for which a test holds.
fn satisfying(operator: &Operator, runner: &mut TestRunner) -> Vec<String> {
    match operator {
        Operator::Equals(text) => text.as_str().into_iter().map(str::to_owned).collect(),
        Operator::In(text) | Operator::Contains(text) => text.as_str().into_iter().flat_map(padded).collect(),
        Operator::Matches(pattern) => {
            let pattern = pattern.as_str().unwrap_or_default().trim_start_matches('^').trim_end_matches('$');
            let Ok(texts) = string_regex(&pattern.replace(".*", "a?").replace(".+", "a")) else { return Vec::new() };
            let mut shortest = grow(&texts, runner);
            while shortest.simplify() {}
            let others: Vec<_> = (0..4).map(|_| grow(&texts, runner).current()).collect();
            padded(&shortest.current()).into_iter().chain(others).collect()
        }
        Operator::IsEmpty | Operator::IsNil => Vec::new(),
    }
}

fn padded(text: &str) -> [String; 3] {
    [text.to_owned(), format!("{text}a"), format!("a{text}")]
}
