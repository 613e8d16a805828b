//! The result of a check, as JSON and as text.

use std::fmt;

use serde::Serialize;
use understudy_report::console::counted;

use crate::{Finding, Severity, secrets::redact};

#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    /// The release of Consul that judged.
    pub consul: String,
    /// The release of Nomad that was simulated.
    pub nomad: String,
    pub findings: Vec<Finding>,
    /// Each as `file:line: reason`.
    pub unread: Vec<String>,
    pub workloads: Vec<Workload>,
    /// The workloads after an upgrade, and after the resubmission that follows.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub upgrade: Vec<Stage>,
    /// The rehearsal as the text of a scenario file, which expects what was observed.
    #[serde(skip)]
    pub scenario: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Stage {
    pub when: String,
    pub workloads: Vec<Workload>,
}

/// A task or service.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Workload {
    pub job: String,
    pub namespace: String,
    pub group: String,
    /// After interpolation.
    pub name: String,
    /// `service` or `task`.
    pub kind: &'static str,
    pub login: Login,
    /// Whose token it uses: `own`, `agent` or `none`.
    pub token: &'static str,
    /// Where the rules that bound it stand.
    pub rules: Vec<String>,
    pub service_identities: Vec<String>,
    pub roles: Vec<String>,
    pub policies: Vec<String>,
    /// This Consul lacks a feature in play, so the model gave these.
    pub predicted: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Login {
    Ok,
    Refused,
    /// None is attempted.
    #[default]
    None,
}

impl Report {
    pub fn count(&self, severity: Severity) -> usize {
        self.findings.iter().filter(|finding| finding.severity == severity).count()
    }
}

impl Workload {
    fn grants(&self) -> String {
        let kinds = [("service", &self.service_identities), ("role", &self.roles), ("policy", &self.policies)];
        let all: Vec<_> =
            kinds.iter().flat_map(|(kind, names)| names.iter().map(move |it| format!("{kind} {it}"))).collect();
        all.join(", ") + if self.predicted { " (predicted)" } else { "" }
    }

    /// What it has, in words.
    pub(crate) fn holding(&self) -> String {
        match (self.login, self.token) {
            (Login::Refused, _) => "a refused login".to_owned(),
            (_, "own") => format!("its own token ({})", self.grants()),
            (_, "agent") => "the agent's token".to_owned(),
            _ => "no token".to_owned(),
        }
    }

    fn row(&self) -> [String; 6] {
        let job =
            if self.namespace == "default" { self.job.clone() } else { format!("{} ({})", self.job, self.namespace) };
        let login = serde_json::json!(self.login).as_str().unwrap_or_default().to_owned();
        let rules: Vec<_> = self.rules.iter().filter_map(|place| place.rsplit('/').next()).collect();
        [job, format!("{} {}", self.kind, self.name), login, self.token.to_owned(), self.grants(), rules.join(", ")]
    }
}

fn table(f: &mut fmt::Formatter<'_>, workloads: &[Workload]) -> fmt::Result {
    let header = ["JOB", "WORKLOAD", "LOGIN", "TOKEN", "GRANTS", "RULE"].map(str::to_owned);
    let rows: Vec<_> = std::iter::once(header).chain(workloads.iter().map(Workload::row)).collect();
    let widths =
        [0, 1, 2, 3, 4, 5].map(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(60));
    for row in &rows {
        let line: String = row.iter().zip(widths).map(|(cell, width)| format!("{:width$}  ", redact(cell))).collect();
        writeln!(f, "{}", line.trim_end())?;
    }
    writeln!(f)
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.workloads.is_empty() {
            table(f, &self.workloads)?;
        }
        let mut before = &self.workloads;
        for Stage { when, workloads } in &self.upgrade {
            let changed: Vec<_> =
                workloads.iter().zip(before).filter(|(a, b)| a != b).map(|(a, _)| a.clone()).collect();
            if changed.is_empty() {
                writeln!(f, "No workload's token changes {when}.\n")?;
            } else {
                writeln!(f, "What changes {when}:")?;
                table(f, &changed)?;
            }
            before = workloads;
        }
        self.findings.iter().try_for_each(|finding| writeln!(f, "{finding}"))?;
        self.unread.iter().try_for_each(|unread| writeln!(f, "unread: {unread}\n"))?;
        let (errors, warnings) = (self.count(Severity::Error), self.count(Severity::Warning));
        write!(
            f,
            "{}: {}, {}",
            counted(self.workloads.len(), "workload"),
            counted(errors, "error"),
            counted(warnings, "warning")
        )?;
        if !self.unread.is_empty() {
            write!(f, ", {} unread, so the check is incomplete", self.unread.len())?;
        }
        writeln!(f, ". Judged by Consul {}, with Nomad {} simulated.", self.consul, self.nomad)
    }
}
