//! Compiles one rule, with the checks that Consul makes when the rule is written.

use understudy_selector::{Dialect, Go, Selector};

use crate::{
    AuthMethod, BindingRule, Mappings, NamespaceRule,
    names::Naming,
    template::{Template, TemplateError},
};

/// Which Consul is modelled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Release {
    /// Consul 1.8.7, against which the model is tested.
    #[default]
    V1_8,
    /// Consul 1.18 and later, as its source reads: two more bind types, and a newer Go.
    Current,
}

impl Release {
    /// The Go that built this release, for parsing a selector on its own.
    pub fn go(self) -> Go {
        match self {
            Self::V1_8 => Go::V1_15,
            Self::Current => Go::Current,
        }
    }
}

/// Why Consul would not store a rule, or why the model cannot tell.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RuleError {
    #[error("the selector fails {0}")]
    Selector(understudy_selector::Error),
    #[error("unknown BindType {0:?}; use service, role or node, or from Consul 1.18 policy or templated-policy")]
    BindType(String),
    #[error("invalid bind name: {0}")]
    BindName(String),
    #[error("the bind name uses `value.{0}`, but ClaimMappings maps no claim to that name")]
    UnmappedVariable(String),
    #[error("the bind name is beyond the model: {0}")]
    Unsupported(String),
}

impl RuleError {
    /// Whether Consul refuses the rule. If not, the model cannot tell what Consul does.
    pub fn is_rejection(&self) -> bool {
        match self {
            Self::Selector(error) => error.is_rejection(),
            Self::Unsupported(_) => false,
            _ => true,
        }
    }
}

/// Whether Consul accepts `rule` for `method` when it is written.
pub fn check_rule(method: &AuthMethod, rule: &BindingRule, release: Release) -> Result<(), RuleError> {
    if release == Release::V1_8 && is_predicted(&rule.bind_type) {
        return Err(RuleError::BindType(rule.bind_type.clone()));
    }
    let compiled = Rule::binding(rule, &Mappings::of(method), release)?;
    compiled.unmapped.map_or(Ok(()), |name| Err(RuleError::UnmappedVariable(name)))
}

/// Consul 1.8.7 lacks these bind types, so their model rests on later source alone.
pub(crate) fn is_predicted(bind_type: &str) -> bool {
    matches!(bind_type, "policy" | "templated-policy")
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Target {
    Service,
    Node,
    Role,
    Policy,
    Templated(String),
    Namespace,
}

#[derive(Clone, Debug)]
pub(crate) struct Rule {
    pub selector: Selector,
    pub target: Target,
    pub template: Template,
    /// `None` for a templated policy that takes no name.
    pub naming: Option<Naming>,
    /// Consul refuses to write such a rule, but keeps one whose mapping is removed afterwards.
    pub unmapped: Option<String>,
}

const NAMED_TEMPLATES: [&str; 3] = ["builtin/service", "builtin/node", "builtin/api-gateway"];
const PLAIN_TEMPLATES: [&str; 3] = ["builtin/dns", "builtin/nomad-server", "builtin/nomad-client"];

impl Rule {
    pub fn binding(rule: &BindingRule, mappings: &Mappings, release: Release) -> Result<Self, RuleError> {
        let name = rule.bind_name.as_str();
        let variable = rule.bind_vars.as_ref().map_or("", |vars| &vars.name);
        let templated = || Target::Templated(name.to_owned());
        let (target, text, naming) = match rule.bind_type.as_str() {
            "templated-policy" if NAMED_TEMPLATES.contains(&name) => (templated(), variable, Some(Naming::Identity)),
            "templated-policy" if PLAIN_TEMPLATES.contains(&name) => (templated(), "", None),
            "templated-policy" => {
                let known = [NAMED_TEMPLATES, PLAIN_TEMPLATES].concat().join(", ");
                let fault = if name.starts_with("builtin/") { RuleError::Unsupported } else { RuleError::BindName };
                return Err(fault(format!("{name:?} is none of the templates {known}")));
            }
            _ if rule.bind_vars.is_some() => {
                return Err(RuleError::BindName("BindVars belong to templated-policy rules only".to_owned()));
            }
            "service" => (Target::Service, name, Some(Naming::Identity)),
            "node" => (Target::Node, name, Some(Naming::Identity)),
            "role" => (Target::Role, name, Some(Naming::Role)),
            "policy" => (Target::Policy, name, Some(Naming::Policy)),
            other => return Err(RuleError::BindType(other.to_owned())),
        };
        let mut compiled = Self::new(&rule.selector, target, text, naming, mappings, release)?;
        if compiled.target == Target::Policy {
            // agent/consul/auth/binder.go checks a policy's name as a role's at login.
            compiled.naming = Some(Naming::Role);
        }
        Ok(compiled)
    }

    pub fn namespace(rule: &NamespaceRule, mappings: &Mappings, release: Release) -> Result<Self, RuleError> {
        Self::new(&rule.selector, Target::Namespace, &rule.bind_namespace, Some(Naming::Namespace), mappings, release)
    }

    fn new(
        selector: &str,
        target: Target,
        text: &str,
        naming: Option<Naming>,
        mappings: &Mappings,
        release: Release,
    ) -> Result<Self, RuleError> {
        let selector = Selector::parse_for(selector, Dialect::Consul, release.go()).map_err(RuleError::Selector)?;
        // The HIL in Consul 1.8.7 loses a final `$` that follows an interpolation.
        let text =
            text.strip_suffix('$').filter(|kept| release == Release::V1_8 && kept.ends_with('}')).unwrap_or(text);
        let template = Template::parse(text).map_err(|error| match error {
            TemplateError::Invalid => RuleError::BindName(error.to_string()),
            TemplateError::Unsupported => RuleError::Unsupported(error.to_string()),
        })?;
        if let Some(naming) = naming.filter(|naming| !naming.allows(&template.render_sample())) {
            return Err(RuleError::BindName(format!("{text:?} does not give {}", naming.requirement())));
        }
        let unmapped = template.variables().find(|name| !mappings.defines("value", name)).map(str::to_owned);
        Ok(Self { selector, target, template, naming, unmapped })
    }
}
