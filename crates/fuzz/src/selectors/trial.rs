//! One auth method with its rules and logins, and what becomes of them.

use std::fmt;

use serde_json::{Value, json};
use understudy_binding::{
    Acl, AuthMethod, BindingRule, Grant, Mappings, Model, Outcome, Refusal, Release, Role, check_rule, hazard,
};
use understudy_scenario::{
    Action, Refused, Scenario, Step,
    action::{Grants, Login, Mint},
};

pub(super) const METHOD: &str = "understudy-fuzz";
pub(super) const USUAL_AUDIENCE: &str = "consul.io";

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Trial {
    pub mappings: Mappings,
    pub roles: Vec<String>,
    pub rules: Vec<BindingRule>,
    /// The claims of each login, besides its times.
    pub logins: Vec<Value>,
}

/// What Consul answered, or what the model expects it to.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Answers {
    /// Whether each rule was accepted.
    pub stored: Vec<bool>,
    pub logins: Vec<Result<Grant, Refusal>>,
}

/// Whether a rule is harmless to Consul and within the model.
pub(super) fn can_be_tried(rule: &BindingRule, release: Release) -> bool {
    hazard(rule).is_none() && check_rule(&AuthMethod::default(), rule, release).err().is_none_or(|it| it.is_rejection())
}

pub(super) fn answer_of(outcome: Outcome) -> Result<Grant, Refusal> {
    match outcome {
        Outcome::Granted(grant) => Ok(grant),
        other => Err(other.refusal().unwrap_or(Refusal::Other)),
    }
}

impl Trial {
    pub fn method(&self, jwks_url: &str) -> AuthMethod {
        let audience = self.logins.first().and_then(|claims| claims["aud"].as_str()).unwrap_or(USUAL_AUDIENCE);
        let config = [
            ("JWKSURL", json!(jwks_url)),
            ("BoundAudiences", json!([audience])),
            ("ClaimMappings", json!(self.mappings.values)),
            ("ListClaimMappings", json!(self.mappings.lists)),
        ];
        let config = config.into_iter().map(|(key, value)| (key.to_owned(), value)).collect();
        AuthMethod { name: METHOD.to_owned(), config, ..AuthMethod::default() }
    }

    pub fn written_rules(&self) -> impl Iterator<Item = BindingRule> {
        let attach = |rule| BindingRule { auth_method: METHOD.to_owned(), description: String::new(), ..rule };
        self.rules.iter().cloned().map(attach)
    }

    pub fn written_roles(&self) -> impl Iterator<Item = Role> {
        self.roles.iter().map(|name| Role { name: name.clone(), ..Role::default() })
    }

    pub fn mints(&self) -> impl Iterator<Item = Mint> {
        let claims = self.logins.iter().filter_map(Value::as_object);
        claims.map(|claims| Mint { claims: claims.clone().into_iter().collect(), ..Mint::default() })
    }

    pub fn predict(&self, release: Release) -> Answers {
        let method = self.method("");
        let stored: Vec<_> = self.rules.iter().map(|rule| check_rule(&method, rule, release).is_ok()).collect();
        let rules = self.written_rules().zip(&stored).filter_map(|(rule, stored)| stored.then_some(rule)).collect();
        let acl = Acl { methods: vec![method], rules, roles: self.written_roles().collect(), policies: Vec::new() };
        let model = Model::new(&acl, METHOD, release).expect("a trial maps no two claims to one name");
        Answers { stored, logins: self.logins.iter().map(|claims| answer_of(model.judge(claims).outcome)).collect() }
    }

    /// A scenario file that plays the trial and expects `answers`.
    pub fn scenario(&self, about: &str, answers: &Answers) -> String {
        let mut steps: Vec<_> = self.written_roles().map(|role| Step::new(Action::SaveRole(role))).collect();
        steps.push(Step::new(Action::SaveAuthMethod(self.method("$(nomad.jwks_url)"))));
        for (rule, stored) in self.written_rules().zip(&answers.stored) {
            let refused =
                (!stored).then(|| Refused { says: Some("invalid Binding Rule".into()), ..Refused::default() });
            steps.push(Step { refused, ..Step::new(Action::SaveBindingRule(rule)) });
        }
        for (mint, answer) in self.mints().zip(&answers.logins) {
            let gets = answer.as_ref().ok().map(|grant| Grants {
                service_identities: Some(Vec::from_iter(grant.service_identities.clone())),
                node_identities: Some(Vec::from_iter(grant.node_identities.clone())),
                roles: Some(Vec::from_iter(grant.roles.clone())),
                ..Grants::default()
            });
            let login = Login { method: Some(METHOD.to_owned()), with: Some(mint), gets, ..Login::default() };
            let refused = answer.as_ref().err().map(|kind| Refused { kind: Some(*kind), ..Refused::default() });
            steps.push(Step { refused, ..Step::new(Action::Login(login)) });
        }
        let steps = steps.into_iter().map(Into::into).collect();
        Scenario { about: about.to_owned(), steps, ..Scenario::default() }.to_yaml()
    }
}

/// A trial that the model gets wrong.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Disagreement {
    /// The rules, mappings and claims.
    pub case: String,
    pub consul: String,
    pub model: String,
    /// A scenario file that expects what Consul did.
    #[serde(skip)]
    pub scenario: String,
}

impl Disagreement {
    pub(super) fn new(trial: &Trial, answers: &Answers, release: Release) -> Self {
        let Mappings { values, lists } = &trial.mappings;
        let mut parts: Vec<_> = trial.rules.iter().map(describe).collect();
        parts.push(format!("mappings {} and list mappings {}", json!(values), json!(lists)));
        parts.extend(trial.logins.iter().map(|claims| format!("claims {claims}")));
        let (case, consul, model) = (parts.join("; "), answers.to_string(), trial.predict(release).to_string());
        let about = format!("The model disagreed with Consul. Consul: {consul}. The model: {model}.");
        Self { scenario: trial.scenario(&about, answers), case, consul, model }
    }
}

pub(super) fn describe(rule: &BindingRule) -> String {
    let text = format!("{} `{}` when `{}`", rule.bind_type, rule.bind_name, rule.selector);
    text.chars().map(|c| if c.is_control() { c.escape_default().to_string() } else { c.into() }).collect()
}

impl fmt::Display for Answers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let refused = self.stored.iter().zip(1..).filter(|(stored, _)| !**stored);
        let rules = refused.map(|(_, number)| format!("rule {number} rejected"));
        let logins = self.logins.iter().map(|login| match login {
            Ok(grant) => format!("granted {grant}"),
            Err(kind) => format!("login refused ({kind})"),
        });
        f.write_str(&rules.chain(logins).collect::<Vec<_>>().join("; "))
    }
}
