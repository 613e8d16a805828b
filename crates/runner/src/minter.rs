use std::{collections::BTreeMap, time::Duration};

use understudy_nomad::{Issuer, Jwt, KeyName, Workload};
use understudy_scenario::action::Mint;

use crate::Stop;

/// The `mint` step by itself. It can be shared between threads, so that `serve` signs on every core.
#[derive(Clone)]
pub struct Minter {
    pub(crate) main: Issuer,
    pub(crate) others: BTreeMap<String, Issuer>,
}

impl Minter {
    pub(crate) fn issuer(&self, name: Option<&str>) -> Result<&Issuer, Stop> {
        let Some(name) = name else { return Ok(&self.main) };
        self.others.get(name).ok_or_else(|| Stop::unmet("one of `nomad.issuers`", format!("`{name}`")))
    }

    /// A new signed JWT.
    pub async fn mint(&self, mint: &Mint) -> Result<String, Stop> {
        let (issuer, jwt) = self.issue(mint)?;
        Ok(issuer.present(&jwt).await)
    }

    pub(crate) fn issue(&self, mint: &Mint) -> Result<(&Issuer, Jwt), Stop> {
        let issuer = self.issuer(mint.issuer.as_deref())?;
        let ttl = Some(mint.ttl.map_or(Duration::from_hours(1), |ttl| ttl.0)).filter(|ttl| !ttl.is_zero());
        let aud = mint.aud.clone().unwrap_or_else(|| vec!["consul.io".to_owned()]);
        let job = mint.job.as_ref().or(mint.service.as_ref()).or(mint.task.as_ref());
        let mut jwt = match job {
            None => issuer
                .issue_claims(Workload::audience(&aud).map(|aud| ("aud".to_owned(), aud)).into_iter().collect(), ttl),
            Some(job) => {
                let mut workload = match &mint.service {
                    Some(service) => Workload::service(job, service),
                    None => Workload::task(job, mint.task.as_deref().unwrap_or("main")),
                };
                if let understudy_nomad::WorkloadKind::Service { task, .. } = &mut workload.kind {
                    task.clone_from(&mint.task);
                }
                workload.namespace = mint.namespace.clone().unwrap_or(workload.namespace);
                workload.group = mint.group.clone().unwrap_or(workload.group);
                issuer.issue(&Workload { aud, ttl, ..workload })
            }
        };
        jwt.claims.extend(mint.claims.clone());
        jwt.without.clone_from(&mint.without);
        if let Some(key) = &mint.key {
            let made = key.parse().ok().filter(|key: &KeyName| *key < issuer.keyring(|keyring| keyring.next_name()));
            jwt.key = made.ok_or_else(|| Stop::unmet("a key that has been made", key))?;
        }
        Ok((issuer, jwt))
    }
}
