//! Where `check`, `explain` and `fuzz selectors` find a user's auth methods and rules.

use std::path::{Path, PathBuf};

use understudy_binding::Acl;
use understudy_check::list_consul;
use understudy_fuzz::selectors::rules::Kind;
use understudy_import::{Configuration, Input, Listing, Subject, unknown};
use understudy_jwks_sync::command::ConsulAccess;
use understudy_orchestrator::DEFAULT_AUTH_METHOD;
use understudy_scenario::{Action, Scenario, placeholders, suggest};

use crate::{catalog::Catalog, exit::Exit, output};

#[derive(clap::Args)]
#[group(skip)]
pub struct RuleSource {
    /// Your configuration as a folder or file, or a scenario; repeat it for several
    #[arg(long, value_name = "PATH|NAME", group = "source")]
    rules: Vec<PathBuf>,
    /// The auth method; by default the one that Nomad's clients use, or the only one
    #[arg(long, value_name = "NAME", requires = "source")]
    method: Option<String>,
    /// Take the rules from this running Consul, by read requests only, with CONSUL_HTTP_TOKEN
    #[arg(long, value_name = "ADDRESS", group = "source", help_heading = "Consul")]
    pub from_consul: Option<String>,
    #[command(flatten)]
    access: ConsulAccess,
}

#[derive(Default)]
pub struct UserRules {
    pub acl: Acl,
    /// Something that may decide a binding could not be read.
    pub is_incomplete: bool,
    chosen_method: Option<String>,
    service_method: Option<String>,
    task_method: Option<String>,
}

impl RuleSource {
    pub fn is_given(&self) -> bool {
        !self.rules.is_empty() || self.from_consul.is_some()
    }

    pub async fn read(&self) -> Result<UserRules, Exit> {
        let mut found = UserRules { chosen_method: self.method.clone(), ..UserRules::default() };
        if let Some(address) = &self.from_consul {
            let listing = Some(listing(address, &self.access).await?);
            found.add_configuration(&understudy_import::read_input(&Input { listing, ..Input::default() })?);
        }
        self.rules.iter().try_for_each(|path| found.add(path))?;
        Ok(found)
    }
}

/// The ACL objects of the user's own Consul.
pub async fn listing(address: &str, access: &ConsulAccess) -> Result<Listing, Exit> {
    let consul = access.client(address).map_err(Exit::bad_input)?;
    list_consul(&consul).await.map_err(|refused| {
        let remedy = "check the address, and put a token with `acl = \"read\"` into CONSUL_HTTP_TOKEN";
        Exit::bad_input(format!("cannot read the ACL objects of that Consul: {refused}; {remedy}"))
    })
}

impl UserRules {
    /// The name of the auth method that this kind of workload logs in to.
    pub fn method(&self, kind: Kind) -> Result<String, Exit> {
        let names: Vec<_> = self.acl.methods.iter().filter(|it| it.kind == "jwt").map(|it| it.name.as_str()).collect();
        let configured = if kind == Kind::Service { &self.service_method } else { &self.task_method };
        let only = names.first().copied().filter(|first| names.iter().all(|name| name == first));
        let wanted = self.chosen_method.as_deref().or(configured.as_deref()).or(only).unwrap_or(DEFAULT_AUTH_METHOD);
        if names.iter().any(|name| name.eq_ignore_ascii_case(wanted)) {
            return Ok(wanted.to_owned());
        }
        Err(Exit::bad_input(if names.is_empty() {
            "no JWT auth method was found; add its file with another --rules, or name the whole folder".to_owned()
        } else {
            format!("no JWT auth method is called {wanted:?}; choose one with --method: {}", suggest(wanted, names))
        }))
    }

    /// A YAML file may be a scenario, or a playbook or API body.
    fn add(&mut self, path: &Path) -> Result<(), Exit> {
        let is_yaml = crate::catalog::is_yaml(path) && path.is_file();
        let is_name = !path.exists() && path.extension().is_none() && path.iter().count() == 1;
        let as_scenario = (is_yaml || is_name).then(|| Catalog::new().find(&path.to_string_lossy())?[0].load_setup());
        match as_scenario {
            Some(Ok(scenario)) => self.add_scenario(&scenario),
            Some(Err(mistake)) => {
                let configuration = understudy_import::read(path).ok().filter(|it| !it.objects.is_empty());
                self.add_configuration(&configuration.ok_or(mistake)?);
            }
            None => self.add_configuration(&understudy_import::read(path)?),
        }
        Ok(())
    }

    fn add_configuration(&mut self, configuration: &Configuration) {
        let doubts = configuration.unread.iter().filter(|it| matches!(it.subject, Subject::Acl | Subject::Anything));
        doubts.for_each(|unread| output::progress(&format!("warning: not read: {unread}")));
        self.is_incomplete |= configuration.doubts(Subject::Acl);
        let Acl { methods, rules, roles, policies } = configuration.acl();
        self.acl.methods.extend(methods);
        let is_known = |text: &String| unknown::within(text).is_none();
        self.acl.rules.extend(rules.into_iter().filter(|rule| is_known(&rule.selector) && is_known(&rule.bind_name)));
        self.acl.roles.extend(roles.into_iter().filter(|role| is_known(&role.name)));
        self.acl.policies.extend(policies);
        if let Some(clients) = &configuration.clients {
            self.service_method = clients.service_auth_method.clone().map(|name| name.value).filter(is_known);
            self.task_method = clients.task_auth_method.clone().map(|name| name.value).filter(is_known);
        }
    }

    /// Its set-up; or, if that has no auth method, whatever its steps save.
    fn add_scenario(&mut self, scenario: &Scenario) {
        let steps = scenario.all_steps();
        let has_setup = steps.iter().any(|step| step.is_setup && matches!(step.action, Action::SaveAuthMethod(_)));
        for step in steps.into_iter().filter(|step| step.refused.is_none() && (step.is_setup || !has_setup)) {
            match step.action.clone() {
                Action::SaveAuthMethod(mut method) => {
                    method.config.retain(|_, setting| placeholders(setting).is_empty());
                    self.acl.methods.push(method);
                }
                Action::SaveBindingRule(rule) => {
                    let key = (&rule.auth_method, &rule.description);
                    self.acl
                        .rules
                        .retain(|old| old.description.is_empty() || (&old.auth_method, &old.description) != key);
                    self.acl.rules.push(rule);
                }
                Action::SaveRole(role) => self.acl.roles.push(role),
                Action::SavePolicy(policy) => self.acl.policies.push(policy),
                _ => {}
            }
        }
        if let Some(clients) = scenario.nomad.clients.clone() {
            (self.service_method, self.task_method) = (clients.service_auth_method, clients.task_auth_method);
        }
    }
}
