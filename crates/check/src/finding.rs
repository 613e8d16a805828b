//! What a check finds.

use std::{collections::HashSet, fmt};

use serde::Serialize;
use understudy_consul::Answer;
use understudy_scenario::Position;

use crate::secrets::redact;

macro_rules! ids {
    ($($name:ident $severity:ident,)*) => {
        /// The kinds of finding. Their names are stable.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
        #[serde(rename_all = "kebab-case")]
        pub enum Id { $($name),* }

        impl Id {
            pub const ALL: &[Self] = &[$(Self::$name),*];

            /// A finding is milder than this where something that it rests on is not known.
            pub fn severity(self) -> Severity {
                match self { $(Self::$name => Severity::$severity),* }
            }
        }
    };
}

ids! {
    ObjectRefused Error,
    RuleHazard Error,
    JobRefused Error,
    LoginRefused Error,
    RegistrationDenied Error,
    DeregistrationDenied Error,
    ReadDenied Error,
    ReadEmpty Error,
    AgentTokenDenied Error,
    JwksMtls Error,
    JwksUntrustedCa Error,
    JwksWrongScheme Error,
    DiscoveryMismatch Error,
    OnAgentToken Warning,
    AbsentClaimGrant Warning,
    NameCollision Warning,
    MaxTokenTtl Warning,
    IdentityWithoutTtl Warning,
    WrongAgentKind Warning,
    StaticKeys Warning,
    FileEncoding Warning,
    UnusedVariable Warning,
    NoJob Warning,
    NotCheckable Note,
    UpgradeChange Note,
    Assumed Note,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
    Note,
}

/// How a finding is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Basis {
    /// In the rehearsal, on real Consul.
    Observed,
    /// By the model of Consul, where this Consul cannot judge.
    Predicted,
    /// From the files.
    Inferred,
}

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub id: Id,
    pub severity: Severity,
    pub file: String,
    /// 0 stands for the whole file.
    pub line: usize,
    pub message: String,
    pub basis: Basis,
    /// Consul's own answer.
    pub consul: Option<String>,
    pub fix: Option<String>,
}

impl Id {
    pub(crate) fn observed(self, at: &Position, message: impl AsRef<str>) -> Finding {
        let (file, line, message) = (at.file().to_owned(), at.line, redact(message.as_ref()));
        Finding {
            id: self,
            severity: self.severity(),
            file,
            line,
            message,
            basis: Basis::Observed,
            consul: None,
            fix: None,
        }
    }

    pub(crate) fn inferred(self, at: &Position, message: impl AsRef<str>) -> Finding {
        Finding { basis: Basis::Inferred, ..self.observed(at, message) }
    }
}

impl Finding {
    pub(crate) fn fix(self, fix: impl AsRef<str>) -> Self {
        Self { fix: Some(redact(fix.as_ref())), ..self }
    }

    pub(crate) fn answer(self, answer: &Answer) -> Self {
        let text = answer.to_string().split_whitespace().collect::<Vec<_>>().join(" ");
        Self { consul: Some(redact(&text)), ..self }
    }

    pub(crate) fn predicted_if(self, is_predicted: bool) -> Self {
        if is_predicted { Self { basis: Basis::Predicted, consul: None, ..self } } else { self }
    }

    /// What could not be read might cure it.
    pub(crate) fn doubted_if(self, is_doubted: bool) -> Self {
        if !is_doubted || self.severity != Severity::Error {
            return self;
        }
        Self {
            severity: Severity::Warning,
            message: self.message + "; what the files leave open may change this",
            ..self
        }
    }
}

/// Findings, each once.
#[derive(Default)]
pub(crate) struct Findings {
    list: Vec<Finding>,
    known: HashSet<(Id, String, usize, String)>,
    /// What new findings open with, once the rehearsal has moved on to another release.
    pub when: Option<String>,
}

impl Findings {
    pub fn add(&mut self, mut finding: Finding) {
        if self.known.insert((finding.id, finding.file.clone(), finding.line, finding.message.clone())) {
            self.when.iter().for_each(|when| finding.message.insert_str(0, &format!("{when}, ")));
            match finding.basis {
                Basis::Predicted => finding.message += " (predicted by the model)",
                Basis::Inferred if finding.severity != Severity::Note => {
                    finding.message += " (inferred from the files)"
                }
                _ => {}
            }
            self.list.push(finding);
        }
    }

    pub fn into_sorted(mut self) -> Vec<Finding> {
        self.list.sort_by(|a, b| (a.severity, &a.file, a.line).cmp(&(b.severity, &b.file, b.line)));
        self.list
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}[{}]: {}", self.severity, self.id, self.message)?;
        match (self.file.as_str(), self.line) {
            ("", _) => {}
            (file, 0) => writeln!(f, "      at: {}", redact(file))?,
            (file, line) => writeln!(f, "      at: {}:{line}", redact(file))?,
        }
        self.consul.iter().try_for_each(|answer| writeln!(f, "  Consul: {answer}"))?;
        self.fix.iter().try_for_each(|fix| writeln!(f, "     fix: {fix}"))
    }
}
