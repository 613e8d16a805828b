//! The claims that Nomad gives a workload.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use serde_json::Value;
use understudy_sim::{Clock, Seed, TokenId};

use crate::KeyName;

/// A service or task of one allocation, and the identity that it asks for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Workload {
    pub namespace: String,
    /// For a periodic or dispatched job, the parent's id.
    pub job: String,
    /// Releases before 1.8.4 put a child job's own id into `sub`.
    pub child_job: Option<String>,
    pub group: String,
    /// By default a new id for each JWT.
    pub allocation: Option<String>,
    pub kind: WorkloadKind,
    /// The `namespace` of the `consul` block.
    pub consul_namespace: Option<String>,
    pub aud: Vec<String>,
    /// Without it the JWT has no `exp`.
    pub ttl: Option<Duration>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum WorkloadKind {
    Service {
        /// After interpolation.
        name: String,
        /// Before interpolation.
        declared_name: String,
        port: String,
        /// The task in which the service is declared, if not in the group.
        task: Option<String>,
    },
    Task {
        name: String,
        identity: String,
    },
}

/// A JWT that is not signed yet. It is signed when it is presented, so that it ages with the virtual clock.
#[derive(Clone, Debug)]
pub struct Jwt {
    pub key: KeyName,
    /// In virtual time.
    pub issued: Timestamp,
    pub ttl: Option<Duration>,
    /// They replace the time claims and `jti`, should they hold any.
    pub claims: BTreeMap<String, Value>,
    /// Names of claims to leave out.
    pub without: Vec<String>,
    pub(crate) unique: Seed,
}

impl Workload {
    /// A group service with the usual Consul identity: audience `consul.io`, one hour.
    pub fn service(job: &str, name: &str) -> Self {
        let (name, declared_name) = (name.to_owned(), name.to_owned());
        Self::new(job, WorkloadKind::Service { name, declared_name, port: String::new(), task: None })
    }

    /// A task with the usual Consul identity.
    pub fn task(job: &str, name: &str) -> Self {
        Self::new(job, WorkloadKind::Task { name: name.to_owned(), identity: "consul_default".to_owned() })
    }

    pub fn new(job: &str, kind: WorkloadKind) -> Self {
        Self {
            namespace: "default".to_owned(),
            job: job.to_owned(),
            child_job: None,
            group: "app".to_owned(),
            allocation: None,
            kind,
            consul_namespace: None,
            aud: vec!["consul.io".to_owned()],
            ttl: Some(Duration::from_hours(1)),
        }
    }

    /// Every claim but `iss`, `jti` and the times.
    pub fn claims(&self, unique: Seed) -> BTreeMap<String, Value> {
        let (claim, name) = match &self.kind {
            WorkloadKind::Service { name, .. } => ("nomad_service", name),
            WorkloadKind::Task { name, .. } => ("nomad_task", name),
        };
        let job = self.child_job.as_ref().unwrap_or(&self.job);
        let subject = format!("global:{}:{job}:{}:{}", self.namespace, self.group, self.kind.subject());
        let allocation = self.allocation.clone().unwrap_or_else(|| unique.derive("allocation").uuid());
        [
            ("aud", Self::audience(&self.aud)),
            ("consul_namespace", self.consul_namespace.clone().map(Value::from)),
            ("nomad_allocation_id", Some(allocation.into())),
            ("nomad_job_id", Some(self.job.clone().into())),
            ("nomad_namespace", Some(self.namespace.clone().into())),
            (claim, Some(name.clone().into())),
            ("sub", Some(subject.into())),
        ]
        .into_iter()
        .filter_map(|(name, value)| Some((name.to_owned(), value?)))
        .collect()
    }

    /// Nomad writes one audience as a string, several as a list, and none not at all.
    pub fn audience(aud: &[String]) -> Option<Value> {
        match aud {
            [] => None,
            [one] => Some(one.clone().into()),
            several => Some(several.into()),
        }
    }
}

impl WorkloadKind {
    /// The end of `sub`: the workload's and the identity's name. It is unique within a group.
    pub fn subject(&self) -> String {
        match self {
            Self::Service { declared_name: name, port, task, .. } => {
                let task = task.as_ref().map(|task| format!("{task}-")).unwrap_or_default();
                format!("{name}:consul-service_{task}{name}-{port}")
            }
            Self::Task { name, identity } => format!("{name}:{identity}"),
        }
    }
}

impl Jwt {
    /// The claims in alphabetical order, with the times shifted so that virtual now is real now.
    pub(crate) fn payload(&self, clock: &Clock) -> BTreeMap<String, Value> {
        let issued = clock.to_real(self.issued).as_second();
        let mut payload = BTreeMap::from([
            ("iat".to_owned(), issued.into()),
            ("jti".to_owned(), TokenId::new(self.unique, self.issued).uuid().into()),
            ("nbf".to_owned(), issued.into()),
        ]);
        payload.extend(self.ttl.map(|ttl| ("exp".to_owned(), issued.saturating_add_unsigned(ttl.as_secs()).into())));
        payload.extend(self.claims.clone());
        payload.retain(|name, _| !self.without.contains(name));
        payload
    }

    /// When a client last had this JWT signed again by `now`: after each half of its life, plus up to a tenth.
    pub(crate) fn last_renewal(&self, now: Timestamp) -> Timestamp {
        let Some(ttl) = self.ttl else { return self.issued };
        let period = (ttl / 2).max(Duration::from_secs(10)).mul_f64(1.0 + self.unique.fraction() / 10.0);
        let age = now.duration_since(self.issued).unsigned_abs().as_nanos();
        now - Duration::from_nanos_u128(age % period.as_nanos())
    }
}
