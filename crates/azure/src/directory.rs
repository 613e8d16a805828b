//! Who exists: the VM's identities and the tenant's apps.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use understudy_sim::Seed;

use crate::{Settings, Vm, refusal::Refusal};

/// Resources that every tenant has.
static MICROSOFT_APPS: LazyLock<[App; 4]> = LazyLock::new(|| {
    [
        ("797f4846-ba00-4fd7-ba43-dac1f8f63013", "https://management.azure.com"),
        ("00000003-0000-0000-c000-000000000000", "https://graph.microsoft.com"),
        ("cfa8b339-82a2-471a-a3c9-0fc0be7a4093", "https://vault.azure.net"),
        ("e406a681-f3d4-42a8-90b6-c2b029497af1", "https://storage.azure.com"),
    ]
    .map(|(id, uri)| App { idtyp: true, xms_mirid: true, ..App::new(uri, id.into(), uri.into()) })
});

/// A managed identity.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    pub name: String,
    pub assignment: Assignment,
    /// `appid` in a v1 token, `azp` in a v2 token.
    pub client_id: String,
    /// `sub` and `oid`. Azure also calls it the principal id.
    pub object_id: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Assignment {
    System,
    User,
}

/// An app registration: something that a token can be asked for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct App {
    pub name: String,
    pub app_id: String,
    /// Application ID URIs.
    pub uris: Vec<String>,
    /// The app decides the version, not the caller.
    pub token_version: TokenVersion,
    /// Whether only identities listed in `assignments` get tokens.
    pub assignment_required: bool,
    /// App roles, by identity name.
    pub assignments: BTreeMap<String, Vec<String>>,
    /// Whether tokens carry this claim, as those for Microsoft's own resources do.
    pub idtyp: bool,
    /// Whether tokens carry this claim, as those for Microsoft's own resources do.
    pub xms_mirid: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenVersion {
    V1,
    V2,
}

/// How a request names the identity that it wants.
pub(crate) enum Choice<'a> {
    Default,
    ClientId(&'a str),
    ObjectId(&'a str),
    ResourceId(&'a str),
}

pub(crate) struct Directory {
    pub tenant_id: String,
    pub tenants: BTreeSet<String>,
    pub identities: Vec<Identity>,
    pub apps: Vec<App>,
    pub settings: Settings,
}

impl Identity {
    /// What `msi_res_id` names.
    pub fn resource_id(&self, vm: &Vm) -> String {
        match self.assignment {
            Assignment::System => vm.resource_id(),
            Assignment::User => vm.in_group("Microsoft.ManagedIdentity/userAssignedIdentities", &self.name),
        }
    }
}

impl App {
    pub(crate) fn new(name: &str, app_id: String, uri: String) -> Self {
        Self {
            name: name.to_owned(),
            app_id,
            uris: vec![uri],
            token_version: TokenVersion::V1,
            assignment_required: false,
            assignments: BTreeMap::new(),
            idtyp: false,
            xms_mirid: false,
        }
    }

    /// Entra overlooks a final slash when it finds the app, but keeps it in a v1 audience.
    fn answers_to(&self, resource: &str) -> bool {
        let resource = resource.trim_end_matches('/');
        let named = |name: &String| name.trim_end_matches('/').eq_ignore_ascii_case(resource);
        named(&self.app_id)
            || self.uris.iter().any(named)
            || resource.strip_prefix("api://").is_some_and(|id| id.eq_ignore_ascii_case(&self.app_id))
    }
}

impl Directory {
    pub fn new(seed: Seed) -> Self {
        let tenant_id = seed.derive("tenant").uuid();
        let tenants = BTreeSet::from([tenant_id.clone()]);
        Self { tenant_id, tenants, identities: Vec::new(), apps: Vec::new(), settings: Settings::new(seed) }
    }

    pub fn identity(&self, choice: &Choice) -> Result<&Identity, Refusal> {
        let mut attached = self.identities.iter();
        let found = match choice {
            Choice::ClientId(id) => attached.find(|identity| identity.client_id.eq_ignore_ascii_case(id)),
            Choice::ObjectId(id) => attached.find(|identity| identity.object_id.eq_ignore_ascii_case(id)),
            Choice::ResourceId(id) => {
                attached.find(|identity| identity.resource_id(&self.settings.vm).eq_ignore_ascii_case(id))
            }
            Choice::Default => match attached.find(|identity| identity.assignment == Assignment::System) {
                None if self.identities.len() > 1 => return Err(Refusal::SeveralIdentities),
                system => system.or(self.identities.first()),
            },
        };
        found.ok_or(Refusal::IdentityNotFound)
    }

    /// The app behind `resource`, if it lets `identity` have a token.
    pub fn app(&self, resource: &str, identity: &Identity) -> Result<&App, Refusal> {
        let Some(app) = self.apps.iter().chain(&*MICROSOFT_APPS).find(|app| app.answers_to(resource)) else {
            return Err(Refusal::UnknownResource { resource: resource.into(), tenant_id: self.tenant_id.clone() });
        };
        if app.assignment_required && !app.assignments.contains_key(&identity.name) {
            return Err(Refusal::NotAssigned { client_id: identity.client_id.clone(), app_id: app.app_id.clone() });
        }
        Ok(app)
    }
}
