//! An explanation as plain text.

use std::{
    collections::BTreeSet,
    fmt::{Display, Formatter, Result},
};

use serde::Serialize;

use crate::{CheckName, Deciding, Explanation, Grant, Outcome, RuleReport, Status, Verdict};

const MAX_LINE: usize = 300;
const MAX_TESTS: usize = 8;

/// Claims and selectors are other people's text: keep them to one line, with no terminal escapes.
pub(crate) fn one_line(text: &str) -> String {
    let mut line: String = text.chars().take(MAX_LINE).map(|c| if c.is_control() { ' ' } else { c }).collect();
    if text.chars().nth(MAX_LINE).is_some() {
        line.push_str("...");
    }
    line
}

fn line(f: &mut Formatter<'_>, indent: usize, text: impl Display) -> Result {
    write!(f, "\n{:indent$}{}", "", one_line(&text.to_string()))
}

macro_rules! display_as_serialized {
    ($($name:ty),*) => {$(
        impl Display for $name {
            fn fmt(&self, f: &mut Formatter<'_>) -> Result {
                self.serialize(f)
            }
        }
    )*};
}

display_as_serialized!(CheckName, Status, Verdict);

impl Display for Explanation {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write!(f, "login to {:?}: {}", self.method, one_line(&self.outcome.to_string()))?;
        if let Outcome::Refused(refused) = &self.outcome {
            line(f, 2, format_args!("remedy: {}", refused.remedy))?;
        }
        for check in &self.checks {
            line(f, 2, format_args!("{} {}: {}", check.name, check.status, check.detail))?;
        }
        for (label, rules) in [("namespace rule", &self.namespace_rules), ("rule", &self.rules)] {
            rules.iter().zip(1..).try_for_each(|(rule, number)| write_rule(f, label, number, rule))?;
        }
        if !self.predicted.is_empty() {
            line(f, 2, format_args!("predicted, since Consul 1.8.7 cannot judge it: {}", joined(&self.predicted)))?;
        }
        Ok(())
    }
}

fn write_rule(f: &mut Formatter<'_>, label: &str, number: usize, rule: &RuleReport) -> Result {
    let name = rule.name.as_ref().map(|name| format!(", computes {name:?}")).unwrap_or_default();
    line(f, 2, format_args!("{label} {number} ({} {}): {}{name}", rule.bind_type, rule.bind_name, rule.verdict))?;
    line(f, 4, format_args!("selector: {}", if rule.selector.is_empty() { "none" } else { &rule.selector }))?;
    for test in rule.deciding.iter().take(MAX_TESTS) {
        line(f, 4, test)?;
    }
    if rule.deciding.len() > MAX_TESTS {
        line(f, 4, format_args!("and {} more tests", rule.deciding.len() - MAX_TESTS))?;
    }
    rule.advice.iter().try_for_each(|advice| line(f, 4, format_args!("note: {advice}")))
}

impl Display for Deciding {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let seen = self.seen.as_ref().map_or("the name is absent".to_owned(), |seen| format!("saw {seen}"));
        write!(f, "{}: {} ({seen})", self.holds, one_line(&self.text))
    }
}

impl Display for Outcome {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::Granted(grant) => write!(f, "granted {grant}"),
            Self::Refused(refused) => write!(f, "refused ({}): {}", refused.kind, refused.reason),
            Self::Unknown(reason) => write!(f, "cannot be predicted: {reason}"),
        }
    }
}

impl Display for Grant {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let templated = self.templated_policies.iter().map(|policy| format!("{} {}", policy.template, policy.name));
        let kinds = [
            ("service identity", &self.service_identities),
            ("node identity", &self.node_identities),
            ("role", &self.roles),
            ("policy", &self.policies),
            ("templated policy", &templated.map(|policy| policy.trim_end().to_owned()).collect()),
            ("in namespace", &self.namespace.iter().cloned().collect()),
        ];
        let granted = kinds.iter().filter(|(_, names)| !names.is_empty());
        f.write_str(&granted.map(|(kind, names)| format!("{kind} {}", joined(names))).collect::<Vec<_>>().join("; "))
    }
}

fn joined(names: &BTreeSet<String>) -> String {
    Vec::from_iter(names.iter().map(String::as_str)).join(", ")
}
