//! Steps on the VM and its tenant.

use serde_json::{Value, json};
use understudy_azure::{App, Assignment, Azure, Identity, TokenVersion};
use understudy_binding::unverified_claims;
use understudy_consul::{Consul, Method};
use understudy_scenario::{
    Step,
    action::{self, Advance, AppRegistration, AskImds, ConfigureAzure, ManagedIdentity},
};

use super::check_values;
use crate::{Observed, Session, Stop};

pub(super) fn configure(azure: &Azure, change: &ConfigureAzure) {
    change.tenant_id.iter().for_each(|tenant_id| azure.move_to_tenant(tenant_id));
    azure.configure(|settings| {
        settings.token_lifetime = change.token_lifetime.map_or(settings.token_lifetime, |it| it.0);
        settings.token_cache = change.token_cache.unwrap_or(settings.token_cache);
        settings.rate_limits = change.rate_limits.unwrap_or(settings.rate_limits);
        settings.documented_errors = change.documented_errors.unwrap_or(settings.documented_errors);
    });
}

pub(super) fn attach(azure: &Azure, given: &ManagedIdentity) {
    let drawn = azure.new_identity(&given.name, if given.system { Assignment::System } else { Assignment::User });
    let client_id = given.client_id.clone().unwrap_or(drawn.client_id);
    azure.attach(Identity { client_id, object_id: given.object_id.clone().unwrap_or(drawn.object_id), ..drawn });
}

pub(super) fn register(azure: &Azure, given: &AppRegistration) {
    let (drawn, given) = (azure.new_app(&given.name), given.clone());
    azure.register(App {
        name: given.name,
        app_id: given.id.unwrap_or(drawn.app_id),
        uris: if given.uris.is_empty() { drawn.uris } else { given.uris },
        token_version: if given.token_version == Some(action::TokenVersion::V2) {
            TokenVersion::V2
        } else {
            TokenVersion::V1
        },
        assignment_required: given.assignment_required,
        assignments: given.assignments,
        idtyp: given.idtyp,
        xms_mirid: given.xms_mirid,
    });
}

impl Session {
    pub(super) async fn ask_imds(&mut self, ask: &AskImds, step: &Step) -> Result<Observed, Stop> {
        let azure = self.fakes.azure()?;
        let mut url = reqwest::Url::parse(&azure.token_url(&ask.resource)).expect("the fake's URL is valid");
        let selectors = [("client_id", &ask.client_id), ("object_id", &ask.object_id)];
        url.query_pairs_mut().extend_pairs(selectors.into_iter().filter_map(|(name, id)| Some((name, id.as_ref()?))));
        let path = format!("{}?{}", url.path(), url.query().unwrap_or_default());
        let imds = Consul::with_http(self.fakes.http(false), &azure.url())
            .with_timeout(step.timeout.map_or(Consul::TIMEOUT, |timeout| timeout.0));

        let mut waits = ask.retry_waits.iter();
        let answer: Value = loop {
            let answer = imds.request(Method::GET, &path).header("Metadata", "true").send().await;
            match waits.next().filter(|_| matches!(answer.status, 0 | 404 | 410 | 429 | 500..)) {
                Some(wait) => drop(self.advance(&Advance { by: Some(*wait), until: None }).await?),
                None => break answer.json()?,
            }
        };
        let jwt = answer["access_token"].as_str().unwrap_or_default();
        let claims = unverified_claims(jwt).ok_or_else(|| Stop::unmet("a JWT", "another kind of token"))?;
        if let Some(name) = &ask.name {
            self.jwts.remove(name);
            self.fakes.cloud.jwts.insert(name.clone(), jwt.to_owned());
        }
        Ok(Observed {
            text: check_values(&ask.claims, |name| claims.get(name))?.join(", "),
            value: json!({ "token": jwt }),
        })
    }
}
