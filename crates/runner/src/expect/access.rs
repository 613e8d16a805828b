//! What a token can do, found out by doing it.

use serde_json::{Value, json};
use understudy_binding::Refusal;
use understudy_consul::{Answer, Consul};
use understudy_scenario::{
    Step,
    action::{Access, ExpectAccess},
};

use super::summarise;
use crate::{Session, Stop, stop::ensure};

const PROBE_ID: &str = "understudy-probe";

#[derive(Clone, Copy)]
enum Probe {
    ReadKey,
    WriteKey,
    Register,
    Discover,
    GetCertificate,
}

impl Session {
    pub(super) async fn expect_access(&self, expect: &ExpectAccess, step: &Step) -> Result<String, Stop> {
        let agent = self.operator(step)?;
        let management = agent.with_token(&self.tokens.secret("management"));
        let mut tokens: Vec<_> = self.tokens_of(&expect.actor())?.into_iter().map(|(_, token)| token).collect();
        tokens.dedup();
        let mut seen = Vec::new();
        for token in tokens {
            for (access, wanted) in [(&expect.can, true), (&expect.cannot, false)] {
                for (probe, name) in access.iter().flat_map(probes) {
                    let datacenter = expect.datacenter.as_deref();
                    let (allowed, answer) =
                        probe.make(name, datacenter, &agent.with_token(&token), &management).await?;
                    let verb = if wanted { "can" } else { "cannot" };
                    let expected = format!("that {} {verb} {} {name}", self.label(&token), probe.verb());
                    seen.push(ensure(allowed == wanted, expected, format!("{} {name}: {answer}", probe.verb()))?);
                }
            }
        }
        Ok(summarise(seen))
    }
}

fn probes(access: &Access) -> impl Iterator<Item = (Probe, &str)> {
    [
        (Probe::ReadKey, &access.read_key),
        (Probe::WriteKey, &access.write_key),
        (Probe::Register, &access.register),
        (Probe::Discover, &access.discover),
        (Probe::GetCertificate, &access.get_certificate),
    ]
    .into_iter()
    .filter_map(|(probe, name)| Some((probe, name.as_deref()?)))
}

impl Probe {
    fn verb(self) -> &'static str {
        match self {
            Self::ReadKey => "read",
            Self::WriteKey => "write",
            Self::Register => "register",
            Self::Discover => "discover",
            Self::GetCertificate => "get the certificate of",
        }
    }

    /// Whether it was allowed, and Consul's answer. Any other failure than a denial settles nothing.
    async fn make(
        self,
        name: &str,
        datacenter: Option<&str>,
        consul: &Consul,
        management: &Consul,
    ) -> Result<(bool, String), Stop> {
        let request = match self {
            Self::ReadKey => consul.get("kv").named(name),
            // An index that cannot match: Consul checks the permission, and then writes nothing.
            Self::WriteKey => consul.put("kv").named(name).query("cas", &i64::MAX.to_string()),
            Self::Register => consul.put("agent/service/register").json(&json!({ "ID": PROBE_ID, "Name": name })),
            Self::Discover => consul.get("health/service").named(name),
            Self::GetCertificate => consul.get("agent/connect/ca/leaf").named(name),
        };
        let answer = request.in_datacenter(datacenter).send().await;
        if answer.is(Refusal::PermissionDenied) || answer.is(Refusal::TokenNotFound) {
            return Ok((false, answer.to_string()));
        }
        let instances = |answer: &Answer| answer.json::<Vec<Value>>().map(|found| found.len());
        match self {
            Self::ReadKey if answer.status == 404 => return Ok((true, "404, allowed but absent".to_owned())),
            // Consul hides what a token may not see, so an empty list proves a denial only if there is something to hide.
            Self::Discover if instances(&answer)? == 0 => {
                let all = management.get("health/service").named(name).in_datacenter(datacenter).send().await;
                ensure(instances(&all)? > 0, format!("an instance of {name} to look for"), "none in the catalog")?;
                return Ok((false, "200 with an empty list".to_owned()));
            }
            Self::Register if answer.is_ok() => {
                management.put("agent/service/deregister").named(PROBE_ID).send().await.ok()?;
            }
            _ => {}
        }
        Ok((true, answer.ok()?.status.to_string()))
    }
}
