//! An auth method and its rules, compiled once to judge many sets of claims.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use crate::{
    Acl, AuthMethod, BadClaim, BindingRule, Grant, Mappings, Outcome, Refusal, Refused, Release, RuleError,
    TemplatedPolicy, Verdict,
    rule::{Rule, Target},
    settings::Settings,
};

const DEFAULT_NAMESPACE: &str = "default";

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ModelError {
    #[error("there is no auth method called {0:?}")]
    UnknownMethod(String),
    #[error("auth method {method:?} cannot be modelled: {reason}")]
    Unusable { method: String, reason: String },
}

/// One auth method with its rules, and the roles and policies that they may name.
///
/// The rules are taken as stored. One that Consul could never have stored is [`Verdict::Rejected`] and ignored. One
/// whose bind name uses an unmapped name may have outlived its mapping, and fails the logins that it matches; use
/// [`check_rule`](crate::check_rule) for a rule that is still to be written.
#[derive(Clone, Debug)]
pub struct Model {
    pub(crate) method: String,
    pub(crate) settings: Settings,
    pub(crate) mappings: Mappings,
    pub(crate) namespace_rules: Vec<Entry>,
    pub(crate) rules: Vec<Entry>,
    /// Stored names, by lower-case namespace and name.
    roles: HashMap<(String, String), String>,
    policies: HashMap<String, String>,
}

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub source: BindingRule,
    pub compiled: Result<Rule, RuleError>,
}

/// The result of [`Model::judge`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Judgement {
    /// One for each of the method's binding rules, in order. Empty if the claims could not be mapped.
    pub verdicts: Vec<Verdict>,
    pub outcome: Outcome,
}

/// What one rule does to one login.
pub(crate) enum Effect<'a> {
    Broken(&'a RuleError),
    NoMatch,
    /// The rule matched and computed this name.
    Named(String, Binding),
}

pub(crate) enum Binding {
    Bound,
    /// No such role or policy. Consul skips the rule in silence.
    Dangling,
    Fails(Refused),
}

pub(crate) struct Effects<'a> {
    /// Up to the first that matches.
    pub namespace_rules: Vec<Effect<'a>>,
    pub rules: Vec<Effect<'a>>,
    pub outcome: Outcome,
}

impl Effect<'_> {
    pub fn verdict(&self) -> Verdict {
        match self {
            Self::Broken(error) if error.is_rejection() => Verdict::Rejected,
            Self::Broken(_) => Verdict::Unsupported,
            Self::NoMatch => Verdict::NoMatch,
            Self::Named(..) => Verdict::Match,
        }
    }
}

impl From<BadClaim> for Refused {
    fn from(bad: BadClaim) -> Self {
        let remedy = "map a list with ListClaimMappings, and a field of an object with a JSON pointer such as /a/b";
        Self::new(Refusal::BadClaim, bad.to_string(), remedy)
    }
}

impl Model {
    pub fn new(acl: &Acl, method: &str, release: Release) -> Result<Self, ModelError> {
        let method = acl.method(method).ok_or_else(|| ModelError::UnknownMethod(method.to_owned()))?;
        let mappings = Mappings::of(method);
        let settings = usable_settings(method, &mappings)
            .map_err(|reason| ModelError::Unusable { method: method.name.clone(), reason })?;
        let rules = acl.rules.iter().filter(|rule| rule.auth_method.eq_ignore_ascii_case(&method.name));
        let rules = rules.map(|rule| Entry { source: rule.clone(), compiled: Rule::binding(rule, &mappings, release) });
        let namespace_rules = method.namespace_rules.iter().map(|rule| Entry {
            source: BindingRule {
                selector: rule.selector.clone(),
                bind_type: "namespace".to_owned(),
                bind_name: rule.bind_namespace.clone(),
                ..BindingRule::default()
            },
            compiled: Rule::namespace(rule, &mappings, release),
        });
        let policies = acl.policies.iter().map(|policy| policy.name.as_str()).chain(["global-management"]);
        Ok(Self {
            method: method.name.clone(),
            settings,
            namespace_rules: namespace_rules.collect(),
            rules: rules.collect(),
            mappings,
            roles: acl.roles.iter().map(|role| (role_key(&role.namespace, &role.name), role.name.clone())).collect(),
            policies: policies.map(|name| (name.to_ascii_lowercase(), name.to_owned())).collect(),
        })
    }

    /// The login of a JWT with these claims, supposing that its signature, times, issuer and audience are good.
    pub fn judge(&self, claims: &Value) -> Judgement {
        match self.mappings.apply(claims).map(|mapped| self.effects(&mapped)) {
            Ok(Effects { rules, outcome, .. }) => {
                Judgement { verdicts: rules.iter().map(Effect::verdict).collect(), outcome }
            }
            Err(bad) => Judgement { verdicts: Vec::new(), outcome: Outcome::Refused(bad.into()) },
        }
    }

    pub(crate) fn effects(&self, mapped: &Value) -> Effects<'_> {
        let mut grant = Grant::default();
        let mut namespace_rules = Vec::new();
        for entry in &self.namespace_rules {
            namespace_rules.push(self.effect(entry, mapped, &mut grant));
            if matches!(namespace_rules.last(), Some(Effect::Named(..))) {
                break;
            }
        }
        let rules: Vec<_> = self.rules.iter().map(|entry| self.effect(entry, mapped, &mut grant)).collect();
        let outcome = obstacle(namespace_rules.iter().chain(&rules)).unwrap_or_else(|| conclude(&rules, grant));
        Effects { namespace_rules, rules, outcome }
    }

    fn effect<'a>(&self, entry: &'a Entry, mapped: &Value, grant: &mut Grant) -> Effect<'a> {
        let rule = match &entry.compiled {
            Ok(rule) => rule,
            Err(error) => return Effect::Broken(error),
        };
        if rule.selector.evaluate(mapped) != Ok(true) {
            return Effect::NoMatch;
        }
        let name = rule.template.render(mapped);
        let binding = match invalid_name(&entry.source, rule, &name) {
            Some(refused) => Binding::Fails(refused),
            None => self.bind(&rule.target, &name, grant).map_or(Binding::Dangling, |_| Binding::Bound),
        };
        Effect::Named(name, binding)
    }

    /// `None` if the role or policy does not exist.
    fn bind(&self, target: &Target, name: &str, grant: &mut Grant) -> Option<()> {
        match target {
            Target::Service => grant.service_identities.insert(name.to_owned()),
            Target::Node => grant.node_identities.insert(name.to_owned()),
            Target::Role => {
                let key = role_key(grant.namespace.as_deref().unwrap_or_default(), name);
                grant.roles.insert(self.roles.get(&key)?.clone())
            }
            Target::Policy => grant.policies.insert(self.policies.get(&name.to_ascii_lowercase())?.clone()),
            Target::Templated(template) => {
                grant.templated_policies.insert(TemplatedPolicy { template: template.clone(), name: name.to_owned() })
            }
            Target::Namespace => grant.namespace.replace(name.to_owned()).is_none(),
        };
        Some(())
    }
}

fn usable_settings(method: &AuthMethod, mappings: &Mappings) -> Result<Settings, String> {
    if method.kind != "jwt" {
        return Err(format!("its Type is {:?}, not \"jwt\"", method.kind));
    }
    for table in [&mappings.values, &mappings.lists] {
        let mut names = BTreeSet::new();
        if let Some(name) = table.values().find(|name| !names.insert(*name)) {
            return Err(format!("two claims are mapped to {name:?}, which Consul refuses"));
        }
    }
    Settings::of(method)
}

fn role_key(namespace: &str, name: &str) -> (String, String) {
    let namespace = if namespace.is_empty() { DEFAULT_NAMESPACE } else { namespace };
    (namespace.to_ascii_lowercase(), name.to_ascii_lowercase())
}

fn invalid_name(source: &BindingRule, rule: &Rule, name: &str) -> Option<Refused> {
    if let Some(variable) = &rule.unmapped {
        let reason = RuleError::UnmappedVariable(variable.clone()).to_string();
        let remedy =
            "add the mapping: without it Consul refuses a new rule, and a stored one fails each login it matches";
        return Some(Refused::new(Refusal::InvalidBindName, reason, remedy));
    }
    let naming = rule.naming.filter(|naming| !naming.allows(name))?;
    let reason = format!("{} name {name:?} is invalid, which fails the whole login", source.bind_type);
    let remedy = format!("narrow the selector or change the name, which must be {}", naming.requirement());
    Some(Refused::new(Refusal::InvalidBindName, reason, remedy))
}

/// A failing rule settles the login whatever the others do; short of that, an unsupported one leaves it open.
fn obstacle<'a>(effects: impl Iterator<Item = &'a Effect<'a>>) -> Option<Outcome> {
    let mut unknown = None;
    for effect in effects {
        match effect {
            Effect::Named(_, Binding::Fails(refused)) => return Some(Outcome::Refused(refused.clone())),
            Effect::Broken(error) if !error.is_rejection() => unknown = Some(error),
            _ => {}
        }
    }
    unknown.map(|error| Outcome::Unknown(error.to_string()))
}

fn conclude(rules: &[Effect<'_>], grant: Grant) -> Outcome {
    let mut dangling = Vec::new();
    for effect in rules {
        match effect {
            Effect::Named(_, Binding::Bound) => return Outcome::Granted(grant),
            Effect::Named(name, _) => dangling.push(name.as_str()),
            _ => {}
        }
    }
    let (reason, remedy) = if !dangling.is_empty() {
        let reason =
            format!("the rules that match name only roles or policies that do not exist: {}", dangling.join(", "));
        (reason, "create one of them, or correct the bind name")
    } else if rules.is_empty() {
        ("the auth method has no binding rule".to_owned(), "add a binding rule")
    } else {
        ("no binding rule matches".to_owned(), "add a rule for this workload, or correct a selector or ClaimMappings")
    };
    Outcome::Refused(Refused::new(Refusal::NoBinding, reason, remedy))
}
