//! Different workloads that end up with one name.

use std::collections::BTreeMap;

use serde_json::Value;
use understudy_binding::RuleReport;
use understudy_scenario::Position;

use crate::{Finding, Id, Severity, finding::Findings, seen::Seen};

/// A name that a rule computed from a workload's claims.
pub(crate) struct Binding {
    kind: String,
    name: String,
    /// The workload's namespace and the claims that went into the name, as they were spelt.
    inputs: Vec<String>,
    job: String,
    owner: String,
    rule: Position,
    at: Position,
}

impl Binding {
    /// `None` for a fixed name, which is shared on purpose.
    pub fn new(seen: &Seen, rule: &RuleReport, at: &Position, mapped: &Value) -> Option<Self> {
        let values = rule.variables.iter().filter_map(|name| mapped["value"].get(name));
        let mut inputs: Vec<_> = values.map(Value::to_string).collect();
        inputs.first()?;
        inputs.push(seen.namespace.clone());
        let (kind, name, job) = (rule.bind_type.clone(), rule.name.clone()?, seen.job_id.clone());
        let owner = format!("{seen} in namespace `{}`", seen.namespace);
        Some(Self { kind, name, inputs, job, owner, rule: at.clone(), at: seen.at.clone() })
    }
}

pub(crate) fn check(bindings: &[Binding], findings: &mut Findings) {
    let mut first = BTreeMap::<_, &Binding>::new();
    for binding in bindings {
        let Binding { kind, name, owner, .. } = binding;
        let earlier = *first.entry((kind.as_str(), name.as_str())).or_insert(binding);
        let shared = Id::NameCollision.observed(
            &binding.at,
            format!("{owner} and {} both get {kind} `{name}`, so each has the other's rights", earlier.owner),
        );
        let is_same_rule = earlier.rule.to_string() == binding.rule.to_string();
        if earlier.inputs != binding.inputs && (is_same_rule || kind == "service") {
            findings.add(shared.fix(format!("rename one of them, or narrow the rule at {}", binding.rule)));
        } else if kind == "service" && earlier.job != binding.job {
            // Two jobs of one namespace often serve one name on purpose.
            findings.add(Finding { severity: Severity::Note, ..shared });
        }
    }
    for ((_, name), binding) in first.iter().filter(|((kind, _), _)| *kind == "service") {
        let parent = name.strip_suffix("-sidecar-proxy").and_then(|parent| first.get(&("service", parent)));
        if let Some(other) =
            parent.map(|parent| parent.owner.as_str()).or((*name == "consul").then_some("Consul itself"))
        {
            let message = format!("{} shares the right to service `{name}` with {other}", binding.owner);
            findings.add(Id::NameCollision.observed(&binding.at, message).fix("rename the service"));
        }
    }
}
