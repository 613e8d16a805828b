//! The auth method through which one kind of workload logs in.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use understudy_binding::{
    Acl, AuthMethod, BindingRule, Explanation, Mappings, Model, Presented, Release, RuleError, check_rule, hazard,
};
use understudy_sim::Seed;

use super::Sample;
use crate::selectors::trial::{Trial, USUAL_AUDIENCE, describe};

pub(super) struct Gate {
    method: AuthMethod,
    model: Model,
    roles: Vec<String>,
    /// The rules that Consul would store.
    pub rules: Vec<BindingRule>,
    pub rejected: Vec<(BindingRule, RuleError)>,
}

impl Gate {
    /// The error says why the rules cannot be fuzzed.
    pub fn new(acl: &Acl, name: &str) -> Result<Self, String> {
        let mut method = acl.method(name).cloned().ok_or_else(|| format!("there is no auth method called {name:?}"))?;
        // The rules are on trial here, not the audience.
        let audience = method.first_text("BoundAudiences").unwrap_or(USUAL_AUDIENCE).to_owned();
        method.remove_setting("BoundAudiences");
        method.config.insert("BoundAudiences".to_owned(), audience.into());
        let (mut rules, mut rejected) = (Vec::new(), Vec::new());
        for rule in acl.rules.iter().filter(|rule| rule.auth_method.eq_ignore_ascii_case(name)) {
            let unfit = |reason: String| format!("the rule {} cannot be fuzzed: {reason}", describe(rule));
            hazard(rule).map_or(Ok(()), |hazard| Err(unfit(hazard.to_string())))?;
            match check_rule(&method, rule, Release::Current) {
                Ok(()) => rules.push(rule.clone()),
                Err(error) if error.is_rejection() => rejected.push((rule.clone(), error)),
                Err(error) => return Err(unfit(error.to_string())),
            }
        }
        let stored = Acl { methods: vec![method.clone()], rules: rules.clone(), ..acl.clone() };
        let model = Model::new(&stored, name, Release::Current).map_err(|error| error.to_string())?;
        let roles = acl.roles.iter().filter(|role| ["", "default"].contains(&role.namespace.as_str()));
        let roles: BTreeMap<_, _> = roles.map(|role| (role.name.to_lowercase(), role.name.clone())).collect();
        Ok(Self { method, model, roles: roles.into_values().collect(), rules, rejected })
    }

    pub fn explain(&self, sample: &Sample) -> Explanation {
        self.model.explain(&Presented::Claims(&self.claims(sample)))
    }

    pub fn trial(&self, rules: &[BindingRule], samples: &[Sample]) -> Trial {
        let logins = samples.iter().map(|sample| self.claims(sample)).collect();
        Trial { mappings: Mappings::of(&self.method), roles: self.roles.clone(), rules: rules.to_vec(), logins }
    }

    /// Nomad's claims, with the audience and issuer that the method asks for.
    fn claims(&self, sample: &Sample) -> Value {
        let text = |key| self.method.first_text(key);
        let mut claims = sample.workload().claims(Seed::new(0).derive(&sample.to_string()));
        claims.insert("aud".to_owned(), text("BoundAudiences").into());
        claims.extend(text("OIDCDiscoveryURL").or(text("BoundIssuer")).map(|issuer| ("iss".to_owned(), issuer.into())));
        json!(claims)
    }
}
