//! What exists in the organization: service principals, their keys and providers, and Packer's channels.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use jiff::Timestamp;
use secrecy::SecretString;
use understudy_selector::Selector;
use understudy_sim::{Clock, Seed};

use crate::{Provider, Settings, Status, provider::check_name};

/// Of principals in all, and of keys and of providers for each principal.
const MOST_OF_A_KIND: usize = 1000;

/// Each role includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Viewer,
    Contributor,
    Admin,
}

/// A service principal's client credentials.
#[derive(Clone, Debug)]
pub struct Key {
    pub client_id: String,
    pub client_secret: SecretString,
    pub(crate) created_at: Timestamp,
}

pub(crate) struct Principal {
    pub id: String,
    pub created_at: Timestamp,
    /// In the project.
    pub role: Option<Role>,
    pub keys: Vec<Key>,
    pub providers: BTreeMap<String, Arc<Registered>>,
}

/// A provider that passed validation.
pub(crate) struct Registered {
    pub id: String,
    pub provider: Provider,
    pub condition: Selector,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

pub(crate) struct Directory {
    pub settings: Settings,
    pub principals: BTreeMap<String, Principal>,
    /// Bucket and channel.
    pub channels: BTreeSet<(String, String)>,
    pub token_secret: Seed,
    pub clock: Clock,
    ids: Seed,
}

impl Directory {
    pub fn new(seed: Seed, clock: Clock) -> Self {
        let settings = Settings {
            organization_id: seed.derive("organization").uuid(),
            project_id: seed.derive("project").uuid(),
            token_lifetime: Duration::from_secs(3600),
            leeway: Duration::from_secs(60),
            lenient_issuer_slash: false,
        };
        let (token_secret, ids) = (seed.derive("tokens"), seed.derive("ids"));
        Self { settings, principals: BTreeMap::new(), channels: BTreeSet::new(), token_secret, clock, ids }
    }

    pub fn next_id(&mut self) -> String {
        self.ids = self.ids.derive("next");
        self.ids.derive("id").uuid()
    }

    /// Refuses two path segments, such as `project/<id>`, unless they name the one project or organization.
    pub fn check_parent(&self, kind: &str, id: &str) -> Result<(), Status> {
        match kind {
            "project" if id == self.settings.project_id => Ok(()),
            "organization" if id == self.settings.organization_id => Ok(()),
            _ => Err(Status::new(404, format!("{kind} {id} not found"))),
        }
    }

    pub fn resource_name(&self, principal: &str) -> String {
        format!("iam/project/{}/service-principal/{principal}", self.settings.project_id)
    }

    pub fn principal(&mut self, name: &str) -> Result<&mut Principal, Status> {
        let missing = || Status::new(404, format!("service principal {name} not found"));
        self.principals.get_mut(name).ok_or_else(missing)
    }

    pub fn create_principal(&mut self, name: &str) -> Result<(), Status> {
        check_name(name)?;
        check_room("service principal", self.principals.len(), self.principals.contains_key(name))?;
        let id = format!("{name}@{}", self.next_id());
        let principal =
            Principal { id, created_at: self.clock.now(), role: None, keys: vec![], providers: BTreeMap::new() };
        self.principals.insert(name.to_owned(), principal);
        Ok(())
    }

    pub fn delete_principal(&mut self, name: &str) -> Result<(), Status> {
        if !self.principal(name)?.keys.is_empty() {
            return Err(Status::failed_precondition("the service principal still has keys; delete them first"));
        }
        self.principals.remove(name);
        Ok(())
    }

    pub fn create_key(&mut self, principal: &str) -> Result<Key, Status> {
        let [client_id, secret] = [(); 2].map(|()| self.next_id().replace('-', ""));
        let key = Key { client_id, client_secret: secret.into(), created_at: self.clock.now() };
        let keys = &mut self.principal(principal)?.keys;
        check_room("key", keys.len(), false)?;
        keys.push(key.clone());
        Ok(key)
    }

    pub fn provider(&mut self, principal: &str, name: &str) -> Result<Arc<Registered>, Status> {
        let missing = || Status::new(404, format!("workload identity provider {name} not found"));
        self.principal(principal)?.providers.get(name).cloned().ok_or_else(missing)
    }

    pub fn create_provider(&mut self, principal: &str, name: &str, provider: Provider) -> Result<(), Status> {
        let providers = &self.principal(principal)?.providers;
        check_room("workload identity provider", providers.len(), providers.contains_key(name))?;
        self.save_provider(principal, name, provider)
    }

    /// Creates or replaces.
    pub fn save_provider(&mut self, principal: &str, name: &str, provider: Provider) -> Result<(), Status> {
        check_name(name)?;
        let (condition, updated_at) = (provider.validate()?, self.clock.now());
        let (id, created_at) = match self.provider(principal, name) {
            Ok(old) => (old.id.clone(), old.created_at),
            Err(_) => (self.next_id(), updated_at),
        };
        let registered = Registered { id, provider, condition, created_at, updated_at };
        self.principal(principal)?.providers.insert(name.to_owned(), Arc::new(registered));
        Ok(())
    }
}

fn check_room(kind: &str, count: usize, name_taken: bool) -> Result<(), Status> {
    if name_taken {
        return Err(Status::new(409, format!("a {kind} of that name already exists")));
    }
    if count >= MOST_OF_A_KIND {
        return Err(Status::new(429, format!("the fake holds at most {MOST_OF_A_KIND} {kind}s")));
    }
    Ok(())
}
