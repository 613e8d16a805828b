//! Loads the ACL objects. Only the key source is swapped, and what this Consul lacks gets a stand-in.

use std::collections::HashSet;

use semver::Version;
use serde_json::Value;
use understudy_binding::{Acl, AuthMethod, BindingRule, Link, Release, Role, check_rule, hazard};
use understudy_consul::Answer;
use understudy_import::{Object, Subject, unknown};
use understudy_runner::Stop;
use understudy_scenario::{Action, Located, Position, check_action, placeholders};

use crate::{Id, rehearsal::Rehearsal};

/// Starts the names of roles that stand in for a bind type.
pub(crate) const STAND_IN: &str = "understudy-";
/// Bound in place of a templated policy whose rights are not known.
pub(crate) const OPAQUE_ROLE: &str = "understudy-templated";

/// The setting's text, unless it is absent or empty.
pub(crate) fn setting(method: &AuthMethod, key: &str) -> Option<String> {
    let value =
        method.setting(key).filter(|value| !value.is_null() && value.as_array().is_none_or(|list| !list.is_empty()))?;
    Some(value.as_str().map_or_else(|| value.to_string(), str::to_owned)).filter(|text| !text.is_empty())
}

impl Rehearsal<'_> {
    pub async fn load_objects(&mut self) -> Result<(), Stop> {
        let configuration = self.plan.configuration;
        // Without this, one unread object would show as a refusal of all that name it.
        let names = configuration.objects.iter().map(|object| object.to_string().to_lowercase());
        let defined: HashSet<_> = names.chain(["policy `global-management`".to_owned()]).collect();
        let is_unread = |kind: &str, name: &str| {
            configuration.doubts(Subject::Acl) && !defined.contains(&format!("{kind} `{}`", name.to_lowercase()))
        };
        let mut methods = Acl::default();
        for Located { value, at } in &configuration.objects {
            let mut object = value.clone();
            match &mut object {
                Object::Policy(policy) => policy.description.clear(),
                Object::Role(role) => role.policies.retain(|link| !is_unread("policy", &link.name)),
                Object::Token(token) if token.grants.name == "anonymous" => {}
                Object::Token(token)
                    if [&self.plan.servers, &self.plan.clients]
                        .iter()
                        .any(|it| it.token.as_ref() == Some(&token.grants.name)) =>
                {
                    let unread = |kind, names: &[String]| names.iter().any(|name| is_unread(kind, name));
                    if unread("policy", &token.grants.policies) || unread("role", &token.grants.roles) {
                        continue;
                    }
                }
                // No workload depends on any other token, or on a method for people or for Kubernetes.
                Object::Token(_) => continue,
                Object::Method(method) if ["oidc", "kubernetes", "aws-iam"].contains(&&*method.kind) => {
                    self.other_methods.insert(method.name.to_lowercase());
                    continue;
                }
                Object::Method(method) => self.swap_key_source(method),
                Object::Rule(rule) if self.other_methods.contains(&rule.auth_method.to_lowercase()) => continue,
                Object::Rule(rule) if is_unread("auth method", &rule.auth_method) => continue,
                Object::Rule(rule) => rule.description.clear(),
            }
            let is_accepted = self.load(&object, at, &methods).await?;
            if is_accepted && let Object::Method(method) = &object {
                methods.methods.push(method.clone());
            }
            let object = Located { value: object, at: at.clone() };
            self.accepted.objects.extend(is_accepted.then(|| object.clone()));
            self.intended.objects.push(object);
        }
        self.load_stand_in_roles().await
    }

    /// Each source that is set is replaced in its place, so that Consul still refuses none or two.
    fn swap_key_source(&self, method: &mut AuthMethod) {
        let is_set = |key| setting(method, key).is_some();
        let is_discovery_alone = is_set("OIDCDiscoveryURL") && !is_set("JWKSURL") && !is_set("JWTValidationPubKeys");
        let issuers =
            [setting(method, "BoundIssuer"), self.plan.servers.oidc_issuer.as_ref().map(|it| it.value.clone())];
        if issuers.iter().all(Option::is_some) && issuers.iter().flatten().any(|it| unknown::within(it).is_some()) {
            method.remove_setting("BoundIssuer");
        }
        method.remove_setting("OIDCClientSecret");
        // A CA that is plainly wrong, such as a path, stays for Consul to refuse.
        for (ca, url) in [("JWKSCACert", "JWKSURL"), ("OIDCDiscoveryCACert", "OIDCDiscoveryURL")] {
            let may_be_pem = |text: String| text.contains("BEGIN CERTIFICATE") || unknown::within(&text).is_some();
            if setting(method, ca).is_none_or(may_be_pem) && setting(method, url).is_some() {
                method.remove_setting(ca);
            }
        }
        if is_discovery_alone {
            method.remove_setting("OIDCDiscoveryURL");
            method.remove_setting("JWKSURL");
            method.config.insert("JWKSURL".to_owned(), "its own".into());
        }
        for (key, value) in
            method.config.iter_mut().filter(|(_, it)| !it.is_null() && *it != "" && **it != Value::Array(Vec::new()))
        {
            match key.to_lowercase().replace('_', "").as_str() {
                "jwksurl" | "jwksuri" | "oidcdiscoveryurl" => *value = "$(nomad.jwks_url)".into(),
                "jwtvalidationpubkeys" => *value = "$(nomad.public_keys)".into(),
                _ => {}
            }
        }
    }

    /// Whether Consul has the object afterwards, or would have if it were recent enough. It has `methods` already.
    async fn load(&mut self, object: &Object, at: &Position, methods: &Acl) -> Result<bool, Stop> {
        let mut beyond = |feature: &str| {
            let message = format!(
                "{object} is not checkable on this Consul, which lacks {feature}; the model predicts its effect"
            );
            self.findings.add(Id::NotCheckable.inferred(at, message));
        };
        let action = match object.clone() {
            Object::Policy(policy) => Action::SavePolicy(policy),
            Object::Role(role) => Action::SaveRole(Role { namespace: String::new(), ..role }),
            Object::Token(token) => Action::CreateToken(token.grants),
            Object::Method(mut method) => {
                if !std::mem::take(&mut method.namespace_rules).is_empty() {
                    beyond("namespace rules");
                }
                Action::SaveAuthMethod(method)
            }
            Object::Rule(rule) => match (hazard(&rule), stand_in(&rule, &self.consul)) {
                (Some(hazard), _) => {
                    self.findings.add(
                        Id::RuleHazard.inferred(at, format!("{object} was not sent to Consul")).fix(hazard.to_string()),
                    );
                    return Ok(false);
                }
                (_, Some(stand_in)) => {
                    beyond(&format!("the bind type `{}`", rule.bind_type));
                    if let Some(error) = methods
                        .method(&rule.auth_method)
                        .and_then(|it| check_rule(it, &rule, Release::Current).err())
                        .filter(|it| it.is_rejection())
                    {
                        self.findings.add(
                            Id::ObjectRefused
                                .observed(at, format!("Consul refuses {object}: {error}"))
                                .predicted_if(true),
                        );
                        return Ok(false);
                    }
                    self.needs_stand_ins = true;
                    Action::SaveBindingRule(stand_in)
                }
                _ => Action::SaveBindingRule(rule),
            },
        };
        if let Some(name) = placeholders(&action).iter().find(|name| !name.starts_with("nomad.")) {
            self.unread.push(format!("{at}: {object} holds $({name}), which the files do not settle"));
            return Ok(false);
        }
        if let Err(overstep) = check_action(&action, at) {
            let finding =
                Id::ObjectRefused.inferred(at, format!("{object} was not sent to Consul: {}", overstep.message));
            self.findings.add(finding.fix("use `Type: jwt`, and only the settings of a JWT method"));
            return Ok(false);
        }
        let Some(answer) = self.attempt(action).await? else { return Ok(true) };
        let finding = Id::ObjectRefused.observed(at, format!("Consul refuses {object}"));
        self.findings.add(finding.answer(&answer).fix(remedy(object, &answer)));
        Ok(false)
    }

    async fn load_stand_in_roles(&mut self) -> Result<(), Stop> {
        if !self.needs_stand_ins {
            return Ok(());
        }
        let policies =
            self.accepted.acl().policies.into_iter().map(|policy| policy.name).chain(["global-management".to_owned()]);
        let roles = policies.map(|name| Role {
            name: format!("{STAND_IN}policy-{name}"),
            policies: vec![Link { name }],
            ..Role::default()
        });
        for role in roles.chain([Role { name: OPAQUE_ROLE.to_owned(), ..Role::default() }]) {
            self.attempt(Action::SaveRole(role)).await?;
        }
        Ok(())
    }
}

/// A rule that grants the same as one whose bind type came after this Consul.
pub(crate) fn stand_in(rule: &BindingRule, consul: &Version) -> Option<BindingRule> {
    let variable = rule.bind_vars.clone().unwrap_or_default().name;
    let (bind_type, bind_name) = match (rule.bind_type.as_str(), rule.bind_name.as_str()) {
        ("policy", name) if *consul < Version::new(1, 18, 0) => ("role", format!("{STAND_IN}policy-{name}")),
        ("templated-policy", _) if *consul >= Version::new(1, 17, 0) => return None,
        ("templated-policy", "builtin/service") => ("service", variable),
        ("templated-policy", "builtin/node") => ("node", variable),
        ("templated-policy", _) => ("role", OPAQUE_ROLE.to_owned()),
        _ => return None,
    };
    Some(BindingRule { bind_type: bind_type.to_owned(), bind_name, bind_vars: None, ..rule.clone() })
}

fn remedy(object: &Object, answer: &Answer) -> &'static str {
    let remedies = [
        ("cannot find auth method", "create the auth method first, under the name that the rule gives"),
        ("No such ACL policy", "create the policy first, under this name"),
        ("Rule{", "correct the rules; `policy` is read, list, write or deny"),
        ("No such ACL role", "create the role first, under this name"),
        ("Failed to parse ACL rules", "correct the rules; `policy` is read, list, write or deny"),
        ("Selector is invalid", "correct the selector; `understudy selector` shows where it fails"),
        ("unknown variable accessed", "use only `${value.NAME}`, with a NAME that ClaimMappings maps a claim to"),
        ("invalid BindName", "use lower-case letters, digits, `-`, `_` and `${value.NAME}`"),
        ("unknown BindType", "use service, role or node, or on a current Consul policy or templated-policy"),
        (
            "invalid keys",
            "use Consul's names for the settings, such as JWKSURL; case is free, but there are no underscores",
        ),
        ("could not parse CA PEM", "put the certificate's text there, not its path"),
        ("exactly one of", "set one of JWKSURL, OIDCDiscoveryURL and JWTValidationPubKeys"),
        ("MaxTokenTTL", "remove MaxTokenTTL, since Nomad never replaces an expired token"),
    ];
    let general =
        if matches!(object, Object::Rule(_)) { "correct the rule" } else { "correct what Consul's answer names" };
    remedies.into_iter().find(|(mark, _)| answer.text().contains(mark)).map_or(general, |(_, remedy)| remedy)
}
