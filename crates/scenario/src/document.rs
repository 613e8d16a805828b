//! One file as it is written.

use std::collections::BTreeMap;

use macro_rules_attribute::apply;
use understudy_binding::{AuthMethod, BindingRule, Policy, Role};

use crate::{
    Action, AzureSetup, ConsulSetup, HcpSetup, Job, Located, NomadSetup, Requires, Scenario, Step, action::CreateToken,
    yaml,
};

/// The newest format that this release reads. A file without `format` is in format 1.
pub(crate) const FORMAT: u32 = 1;

/// An Understudy scenario, or shared set-up that scenarios include.
#[apply(record)]
pub struct Document {
    /// The version of the file format; by default 1.
    pub format: Option<u32>,
    /// The story, in a sentence or two.
    pub about: Option<String>,
    /// Where the behaviour was reported. They are never fetched.
    pub links: Vec<String>,
    /// For `--tag`. `--all` leaves out scenarios tagged `slow`.
    pub tags: Vec<String>,
    /// Files whose set-up and steps come first, relative to this one. This file's settings and jobs override theirs.
    pub include: Vec<Located<String>>,
    /// The releases that it needs. On any other it is skipped.
    pub requires: Option<Requires>,
    /// Consul's agents; by default one `-dev` server.
    pub consul: Option<Located<ConsulSetup>>,
    /// Nomad's release, servers and clients.
    pub nomad: Option<Located<NomadSetup>>,
    /// The fake VM, its identities and the apps that it may ask tokens for.
    pub azure: Option<AzureSetup>,
    /// The fake HCP's principals, providers and credential file.
    pub hcp: Option<HcpSetup>,
    /// Saved in Consul before the first step, like the lists below.
    pub policies: Vec<Located<Policy>>,
    /// Roles, which may name those policies.
    pub roles: Vec<Located<Role>>,
    /// Tokens, which steps and settings call by name.
    pub tokens: Vec<Located<CreateToken>>,
    /// Values for Consul's key-value store.
    pub keys: Option<Located<BTreeMap<String, String>>>,
    /// Auth methods. `$(nomad.jwks_url)` stands for the URL of the JWKS.
    pub auth_methods: Vec<Located<AuthMethod>>,
    /// Binding rules of those methods.
    pub binding_rules: Vec<Located<BindingRule>>,
    /// Nomad jobs by name. None runs until a `deploy` step.
    pub jobs: BTreeMap<String, Located<Job>>,
    /// What happens and what is expected, in order.
    pub steps: Vec<Located<Step>>,
}

impl Scenario {
    /// The scenario as one file that includes nothing.
    pub fn to_yaml(&self) -> String {
        fn unless_default<T: Default + PartialEq + Clone>(value: &T) -> Option<T> {
            (*value != T::default()).then(|| value.clone())
        }
        let mut document = Document {
            format: Some(FORMAT),
            about: unless_default(&self.about),
            links: self.links.clone(),
            tags: self.tags.clone(),
            requires: unless_default(&self.requires),
            consul: unless_default(&self.consul),
            nomad: unless_default(&self.nomad),
            jobs: self.jobs.clone(),
            ..Document::default()
        };
        let steps = self.steps.iter().skip_while(|step| step.is_setup && document.take_as_setup(step));
        document.steps = steps.cloned().collect();
        yaml::print(&document)
    }
}

impl Document {
    /// How many steps its lists come to, leaving out those within `repeat`.
    pub(crate) fn most_steps(&self) -> usize {
        let Self { policies, roles, tokens, auth_methods, binding_rules, steps, .. } = self;
        policies.len() + roles.len() + tokens.len() + auth_methods.len() + binding_rules.len() + steps.len()
    }

    /// Puts a step into the section that it could have come from, if there is one.
    fn take_as_setup(&mut self, step: &Step) -> bool {
        if *step != (Step { is_setup: true, ..Step::new(step.action.clone()) }) {
            return false;
        }
        match step.action.clone() {
            Action::SavePolicy(policy) => self.policies.push(policy.into()),
            Action::SaveRole(role) => self.roles.push(role.into()),
            Action::CreateToken(token) => self.tokens.push(token.into()),
            Action::PutKeys(keys) => self.keys.get_or_insert_default().value.extend(keys),
            Action::SaveAuthMethod(method) => self.auth_methods.push(method.into()),
            Action::SaveBindingRule(rule) => self.binding_rules.push(rule.into()),
            _ => return false,
        }
        true
    }
}
