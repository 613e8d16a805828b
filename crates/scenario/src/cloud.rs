//! The `azure` and `hcp` sections, and what can be known of cloud steps before they run.

use std::path::{Component, Path};

use macro_rules_attribute::apply;

use crate::{
    Action, Diagnostic, Located, Position, Step,
    action::{
        AppRegistration, ConfigureAzure, ConfigureHcp, IdentityProvider, ManagedIdentity, PackerChannel,
        ServicePrincipal, WriteCredentialFile,
    },
    load::setup_steps,
    names::{Kind, Names},
    validate::{Checked, check_method, exactly_one, require},
};

const MOST_RETRIES: usize = 100;

/// A fake Azure VM and its tenant. It starts at the first step that needs it.
#[apply(record)]
pub struct AzureSetup {
    pub settings: Option<Located<ConfigureAzure>>,
    pub identities: Vec<Located<ManagedIdentity>>,
    pub apps: Vec<Located<AppRegistration>>,
}

/// A fake HCP project. It starts at the first step that needs it.
#[apply(record)]
pub struct HcpSetup {
    pub settings: Option<Located<ConfigureHcp>>,
    pub principals: Vec<Located<ServicePrincipal>>,
    pub providers: Vec<Located<IdentityProvider>>,
    pub channels: Vec<Located<PackerChannel>>,
    pub credential_file: Option<Located<WriteCredentialFile>>,
}

/// Both sections as steps, in groups of which each may refer to those before it.
pub(crate) fn sections(azure: AzureSetup, hcp: HcpSetup) -> [Vec<Located<Step>>; 8] {
    [
        setup_steps(azure.settings, Action::ConfigureAzure),
        setup_steps(azure.identities, Action::AttachIdentity),
        setup_steps(azure.apps, Action::RegisterApp),
        setup_steps(hcp.settings, Action::ConfigureHcp),
        setup_steps(hcp.principals, Action::SavePrincipal),
        setup_steps(hcp.providers, Action::SaveProvider),
        setup_steps(hcp.channels, Action::CreateChannel),
        setup_steps(hcp.credential_file, Action::WriteCredentialFile),
    ]
}

pub(crate) fn check_members(action: &Action, at: &Position) -> Checked {
    match action {
        Action::ConfigureAzure(azure) => check_ids([&azure.tenant_id], at),
        Action::AttachIdentity(identity) => check_ids([&identity.client_id, &identity.object_id], at),
        Action::RegisterApp(app) => check_ids([&app.id], at),
        Action::ConfigureHcp(hcp) => check_ids([&hcp.organization_id, &hcp.project_id], at),
        Action::AskImds(ask) => {
            let help = format!("list at most {MOST_RETRIES} waits");
            require(ask.retry_waits.len() <= MOST_RETRIES, at, "these are too many retries", &help)
        }
        Action::WriteCredentialFile(file) => check_credential_file(file, at),
        Action::WriteFile(file) => check_path(&file.path, at),
        Action::CallHcp(call) => {
            let fits = call.principal.is_none() || call.path.is_none();
            require(fits, at, "only the caller's identity names a `principal`", "remove `path`, or check `json`")?;
            call.method.iter().try_for_each(|method| check_method(&method.to_ascii_uppercase(), at))
        }
        Action::Exec(exec) => require(!exec.command.is_empty(), at, "there is nothing to run", "add `command`"),
        _ => Ok(()),
    }
}

fn check_credential_file(file: &WriteCredentialFile, at: &Position) -> Checked {
    let sources = [&file.azure_resource, &file.source_url, &file.source_file, &file.source_env, &file.key_of];
    let sources = sources.map(Option::is_some);
    exactly_one(&sources, at, "`azure_resource`, `source_url`, `source_file`, `source_env` and `key_of`")?;
    exactly_one(&[file.provider.is_some(), file.key_of.is_some()], at, "`provider` and `key_of`")?;
    let [azure, url, .., key] = sources;
    for (member, given, belongs) in [
        ("azure_client_id", file.azure_client_id.is_some(), azure),
        ("source_headers", !file.source_headers.is_empty(), url),
        ("source_json_pointer", file.source_json_pointer.is_some(), !azure && !key),
        ("wrong_secret", file.wrong_secret, key),
    ] {
        require(belongs || !given, &at.at_word(member), &format!("this source takes no `{member}`"), "remove it")?;
    }
    file.source_file.iter().try_for_each(|path| check_path(path, at))
}

fn check_path(path: &str, at: &Position) -> Checked {
    let inside = !path.is_empty() && Path::new(path).components().all(|part| matches!(part, Component::Normal(_)));
    require(inside, at, &format!("`{path}` is outside the workload's folder"), "write a relative path without `..`")
}

/// Ids become parts of URLs. One with a placeholder is checked when it has been filled in.
fn check_ids<const N: usize>(ids: [&Option<String>; N], at: &Position) -> Checked {
    ids.into_iter().flatten().filter(|id| !id.starts_with("$(")).try_for_each(|id| {
        let is_guid = id.split('-').map(str::len).eq([8, 4, 4, 4, 12])
            && id.bytes().all(|byte| byte == b'-' || byte.is_ascii_hexdigit());
        require(
            is_guid,
            &at.at_word(id),
            &format!("`{id}` is not a GUID"),
            "write 8-4-4-4-12 hex digits, or leave it out",
        )
    })
}

impl Names {
    pub(crate) fn follow_cloud(&mut self, action: &Action, at: &Position) -> Result<(), Diagnostic> {
        match action {
            Action::AttachIdentity(identity) => self.define(Kind::Identity, [&identity.name]),
            Action::DetachIdentity(identity) => self.uses(Kind::Identity, [&identity.name], at)?,
            Action::RegisterApp(app) => {
                self.uses(Kind::Identity, app.assignments.keys(), at)?;
                self.define(Kind::App, [&app.name]);
            }
            Action::UnregisterApp(app) => self.uses(Kind::App, [&app.name], at)?,
            Action::AskImds(ask) => self.define(Kind::Jwt, &ask.name),
            Action::SavePrincipal(principal) => self.define(Kind::Principal, [&principal.name]),
            Action::SaveProvider(provider) => {
                self.uses(Kind::Principal, [&provider.principal], at)?;
                self.define(Kind::Provider, [&provider.name]);
            }
            Action::WriteCredentialFile(file) => {
                self.uses(Kind::Provider, &file.provider, at)?;
                self.uses(Kind::Principal, &file.key_of, at)?;
            }
            _ => {}
        }
        Ok(())
    }

    pub(crate) fn cloud_placeholders(&self) -> impl Iterator<Item = String> {
        let fixed = ["azure.tenant_id", "azure.issuer", "azure.issuer_v2", "hcp.organization_id", "hcp.project_id"];
        let named = [
            (Kind::Identity, "identity.*.client_id"),
            (Kind::Identity, "identity.*.object_id"),
            (Kind::App, "app.*.id"),
            (Kind::Principal, "principal.*"),
            (Kind::Provider, "provider.*"),
        ];
        let named = named.into_iter().flat_map(|(kind, form)| self.known(kind).map(|name| form.replace('*', name)));
        fixed.into_iter().map(str::to_owned).chain(named)
    }
}
