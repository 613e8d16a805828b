//! Plays a login through the model and keeps the reasons.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::Value;
use understudy_selector::{Operator, Seen, Test, Trace};

use crate::{
    Acl, Check, CheckName, Deciding, Explanation, Model, ModelError, Outcome, Refusal, Refused, Release, RuleReport,
    Status,
    checks::Finding,
    display::one_line,
    jwt::{Jwt, MAX_JWT_LENGTH},
    model::{Binding, Effect, Entry},
    rule::{Rule, Target, is_predicted},
};

/// What a workload presents. It has no `Debug`, since a JWT is a secret.
#[derive(Clone, Copy)]
pub enum Presented<'a> {
    /// A JSON object of claims. Signature and times go unchecked, as do `iss` and `aud` if they are left out.
    Claims(&'a Value),
    Jwt {
        token: &'a str,
        /// The time on Consul's clock.
        now: Timestamp,
        /// The key set that Consul holds or would fetch. A method's static keys are used without it.
        jwks: Option<&'a Value>,
    },
}

/// Predicts a login to the auth method called `method`, with reasons. To explain many, keep a [`Model`].
pub fn explain(acl: &Acl, method: &str, presented: &Presented<'_>, release: Release) -> Explanation {
    let outcome = match Model::new(acl, method, release) {
        Ok(model) => return model.explain(presented),
        Err(error @ ModelError::UnknownMethod(_)) => {
            let known: Vec<_> = acl.methods.iter().map(|method| &method.name).collect();
            let remedy = format!("create it in the datacenter of the login, or use one of {known:?}");
            Outcome::Refused(Refused::new(Refusal::UnknownMethod, error.to_string(), remedy))
        }
        Err(error) => Outcome::Unknown(error.to_string()),
    };
    Explanation::bare(method, outcome)
}

impl Explanation {
    fn bare(method: &str, outcome: Outcome) -> Self {
        Self {
            method: method.to_owned(),
            checks: Vec::new(),
            mapped: Value::Null,
            namespace_rules: Vec::new(),
            rules: Vec::new(),
            outcome,
            predicted: BTreeSet::new(),
        }
    }

    /// Puts checks before those already made. The first that fails decides the outcome.
    fn after(mut self, findings: Vec<(CheckName, Finding)>) -> Self {
        for (name, finding) in findings.into_iter().rev() {
            let (status, detail) = match finding {
                Finding::Passed(detail) => (Status::Passed, detail),
                Finding::NotChecked(detail) => (Status::NotChecked, detail),
                Finding::Failed(refused) => {
                    self.outcome = Outcome::Refused(refused.clone());
                    (Status::Failed, refused.reason)
                }
            };
            self.checks.insert(0, Check { name, status, detail });
        }
        self
    }

    fn stopped(method: &str, name: CheckName, refused: Refused) -> Self {
        Self::bare(method, Outcome::Refused(refused.clone())).after(vec![(name, Finding::Failed(refused))])
    }
}

impl Model {
    pub fn explain(&self, presented: &Presented<'_>) -> Explanation {
        match *presented {
            Presented::Claims(claims) if !claims.is_object() => {
                Explanation::bare(&self.method, Outcome::Unknown("the claims are not a JSON object".to_owned()))
            }
            Presented::Claims(claims) => self.explain_rules(claims).after(self.settings.check_claims(claims)),
            Presented::Jwt { token, .. } if token.len() > MAX_JWT_LENGTH => {
                let reason = format!("the JWT is longer than the limit of {MAX_JWT_LENGTH} bytes");
                Explanation::bare(&self.method, Outcome::Unknown(reason))
            }
            Presented::Jwt { token, now, jwks } => match Jwt::decode(token) {
                Ok(jwt) => self.explain_rules(&jwt.claims).after(self.settings.check_jwt(&jwt, now, jwks)),
                Err(reason) => {
                    let remedy =
                        "send the JWT alone, with no `Bearer` and no JSON around it; of a mint's answer, only `token`";
                    let refused = Refused::new(Refusal::MalformedJwt, reason, remedy);
                    Explanation::stopped(&self.method, CheckName::Format, refused)
                }
            },
        }
    }

    fn explain_rules(&self, claims: &Value) -> Explanation {
        let mapped = match self.mappings.apply(claims) {
            Ok(mapped) => mapped,
            Err(bad) => return Explanation::stopped(&self.method, CheckName::Mappings, bad.into()),
        };
        let effects = self.effects(&mapped);
        let reports = |entries: &[Entry], effects: &[Effect<'_>]| {
            entries.iter().zip(effects).map(|(entry, effect)| self.report(entry, effect, &mapped)).collect()
        };
        let bind_types = self.rules.iter().map(|entry| entry.source.bind_type.as_str()).filter(|t| is_predicted(t));
        let predicted = bind_types.chain(self.namespace_rules.first().map(|_| "NamespaceRules"));
        Explanation {
            namespace_rules: reports(&self.namespace_rules, &effects.namespace_rules),
            rules: reports(&self.rules, &effects.rules),
            predicted: predicted.map(str::to_owned).collect(),
            mapped,
            ..Explanation::bare(&self.method, effects.outcome)
        }
    }

    fn report(&self, Entry { source, compiled }: &Entry, effect: &Effect<'_>, mapped: &Value) -> RuleReport {
        let mut report = RuleReport {
            description: source.description.clone(),
            selector: source.selector.clone(),
            bind_type: source.bind_type.clone(),
            bind_name: source.bind_name.clone(),
            variables: compiled.iter().flat_map(|rule| rule.template.variables()).map(str::to_owned).collect(),
            verdict: effect.verdict(),
            deciding: Vec::new(),
            only_because_absent: false,
            name: None,
            binds: matches!(effect, Effect::Named(_, Binding::Bound)),
            advice: Vec::new(),
        };
        let rule = match compiled {
            Ok(rule) => rule,
            Err(error) => return RuleReport { advice: vec![error.to_string()], ..report },
        };
        if let Ok(trace) = rule.selector.trace(mapped) {
            report.deciding = Deciding::all(&trace, &source.selector);
        }
        report.only_because_absent = rule.selector.relies_on_absence(mapped);
        if report.only_because_absent {
            let advice = "it matches only because a claim is absent; to require one, add `\"NAME\" in value and`";
            report.advice.push(advice.to_owned());
        }
        let tests = rule.selector.expr().tests();
        report.advice.extend(tests.into_iter().filter_map(|test| self.never_set(test)).collect::<BTreeSet<_>>());
        if let Effect::Named(name, binding) = effect {
            report.name = Some(name.clone());
            report.advice.extend(name_advice(rule, name, mapped));
            report.advice.extend(match binding {
                Binding::Bound => None,
                Binding::Dangling => {
                    Some(format!("there is no {} {name:?}, so it is skipped; create it", source.bind_type))
                }
                Binding::Fails(refused) => Some(format!("{}; {}", refused.reason, refused.remedy)),
            });
        }
        report
    }

    /// Advice on a test of a name that no claim is mapped to, which Consul accepts in silence.
    fn never_set(&self, test: &Test) -> Option<String> {
        let (root, name) = match (test.path.0.as_slice(), &test.operator) {
            ([root, name], _) | ([root], Operator::In(name) | Operator::Contains(name)) => (root.as_str()?, name),
            _ => return None,
        };
        let setting = if root == "list" { "ListClaimMappings" } else { "ClaimMappings" };
        let is_mapped = name.as_str().is_some_and(|name| self.mappings.defines(root, name));
        (!is_mapped).then(|| format!("{name} is absent from every login; map a claim to it in {setting}"))
    }
}

impl Deciding {
    /// The tests that settled an evaluation of the text `selector`.
    pub fn all(trace: &Trace, selector: &str) -> Vec<Self> {
        trace.deciding().into_iter().filter_map(|test| deciding(test, selector)).collect()
    }
}

fn deciding(test: &Trace, selector: &str) -> Option<Deciding> {
    let seen = match test.seen.as_ref()? {
        Seen::Absent => None,
        Seen::Value(value) => Some(match value.as_object() {
            // Tests of `value` and `list` themselves look only at names.
            Some(names) => one_line(&Value::from_iter(names.keys().cloned()).to_string()),
            None => one_line(&value.to_string()),
        }),
    };
    Some(Deciding { text: selector[test.span.clone()].to_owned(), span: test.span.clone(), holds: test.holds, seen })
}

fn name_advice(rule: &Rule, name: &str, mapped: &Value) -> BTreeSet<String> {
    let advise = |variable| match mapped["value"][variable].as_str() {
        None => Some(format!("`value.{variable}` is absent and adds nothing to the name; require it in the selector")),
        Some(value) if rule.target == Target::Service && value.contains(char::is_uppercase) => Some(format!(
            "{value:?} is lower-cased, so the token can register only {name:?}; name the service in lower case"
        )),
        Some(_) => None,
    };
    rule.template.variables().filter_map(advise).collect()
}
