//! Policies, roles, auth methods, binding rules and keys.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use understudy_binding::{AuthMethod, BindingRule, Policy, Refusal, Role, RuleError, check_rule};
use understudy_consul::{Consul, Identified};
use understudy_orchestrator::DEFAULT_AUTH_METHOD;
use understudy_scenario::{
    Step,
    action::{Delete, UpdateAuthMethod},
};

use crate::{Session, Stop};

pub(super) async fn save_policy(consul: &Consul, policy: &Policy) -> Result<(), Stop> {
    save_by_name(consul, "acl/policy", &policy.name, json!(policy)).await
}

pub(super) async fn save_role(consul: &Consul, role: &Role) -> Result<(), Stop> {
    save_by_name(consul, "acl/role", &role.name, json!(role)).await
}

/// An object that exists keeps its id, so that tokens stay linked to it.
async fn save_by_name(consul: &Consul, endpoint: &str, name: &str, body: Value) -> Result<(), Stop> {
    let mut answer = consul.put(endpoint).json(&body).send().await;
    if !answer.is_ok() && answer.text().contains("already exists") {
        answer = consul.put(endpoint).named(&id_by_name(consul, endpoint, name).await?).json(&body).send().await;
    }
    Ok(answer.ok().map(drop)?)
}

async fn id_by_name(consul: &Consul, endpoint: &str, name: &str) -> Result<String, Stop> {
    Ok(consul.get(&format!("{endpoint}/name")).named(name).send().await.json::<Identified>()?.id)
}

async fn rules_described_as(consul: &Consul, description: &str) -> Result<Vec<Identified>, Stop> {
    let rules: Vec<Identified> = consul.get("acl/binding-rules").send().await.json()?;
    Ok(rules.into_iter().filter(|rule| rule.description == description).collect())
}

impl Session {
    pub(super) async fn save_binding_rule(&mut self, consul: &Consul, rule: &BindingRule) -> Result<(), Stop> {
        let mut request = consul.put("acl/binding-rule");
        if !rule.description.is_empty() {
            let rules = rules_described_as(consul, &rule.description).await?;
            if let Some(old) = rules.iter().find(|old| old.auth_method == rule.auth_method) {
                request = request.named(&old.id);
            }
        }
        let answer = request.json(rule).send().await;
        // Consul's own text lists what its grammar expected, which seldom points at the mistake.
        if answer.is(Refusal::InvalidSelector)
            && let Err(error @ RuleError::Selector(_)) = check_rule(&AuthMethod::default(), rule, self.release())
        {
            self.record.explanation = Some(self.redact(&error.to_string()));
        }
        Ok(answer.ok().map(drop)?)
    }

    pub(super) async fn save_auth_method(&mut self, consul: &Consul, method: &Value) -> Result<(), Stop> {
        consul.save_auth_method(method).await.ok()?;
        self.empty_key_cache();
        Ok(())
    }

    pub(super) async fn fuzz_selectors(&mut self, cases: u64) -> Result<String, Stop> {
        let fuzzer = self.harness.fuzzer.ok_or_else(|| Stop::Skipped("this harness has no fuzzer".to_owned()))?;
        // The fuzzer saves an auth method of its own.
        self.empty_key_cache();
        fuzzer(self, self.seed.number(), cases).await
    }

    pub(super) async fn update_auth_method(&mut self, consul: &Consul, update: &UpdateAuthMethod) -> Result<(), Stop> {
        let stored = consul.auth_method(update.name.as_deref().unwrap_or(DEFAULT_AUTH_METHOD)).await?;
        let mut method = AuthMethod::from_api(&stored).map_err(|error| Stop::Broken(error.to_string()))?;
        for (key, value) in &update.config {
            method.remove_setting(key);
            method.config.extend((!value.is_null()).then(|| (key.clone(), value.clone())));
        }
        method.max_token_ttl = update.max_token_ttl.map_or(method.max_token_ttl, |ttl| ttl.to_string());
        method.token_locality = update.token_locality.clone().unwrap_or(method.token_locality);
        self.save_auth_method(consul, &json!(method)).await
    }

    pub(super) async fn delete(&mut self, consul: &Consul, delete: &Delete) -> Result<(), Stop> {
        let (endpoint, ids) = match delete {
            Delete { token: Some(name), .. } => ("acl/token", vec![self.accessor(name).await?]),
            Delete { policy: Some(name), .. } => ("acl/policy", vec![id_by_name(consul, "acl/policy", name).await?]),
            Delete { role: Some(name), .. } => ("acl/role", vec![id_by_name(consul, "acl/role", name).await?]),
            Delete { auth_method: Some(name), .. } => ("acl/auth-method", vec![name.clone()]),
            Delete { binding_rule, .. } => {
                let description = binding_rule.as_deref().unwrap_or_default();
                let rules = rules_described_as(consul, description).await?;
                crate::stop::ensure(!rules.is_empty(), format!("a rule with the Description {description:?}"), "none")?;
                ("acl/binding-rule", rules.into_iter().map(|rule| rule.id).collect())
            }
        };
        for id in ids {
            consul.delete(endpoint).named(&id).send().await.ok()?;
        }
        delete.token.iter().for_each(|name| drop(self.tokens.created.take(name)));
        delete.auth_method.iter().for_each(|_| self.empty_key_cache());
        Ok(())
    }

    /// Gives the keys as Consul names them.
    pub(super) async fn put_keys(&self, keys: &BTreeMap<String, String>, step: &Step) -> Result<Vec<String>, Stop> {
        let consul = self.operator(step)?;
        let names: Vec<_> = keys.keys().map(|key| key.trim_start_matches('/').to_owned()).collect();
        for (name, value) in names.iter().zip(keys.values()) {
            consul.put("kv").named(name).body(value.clone()).send().await.ok()?;
        }
        Ok(names)
    }
}
