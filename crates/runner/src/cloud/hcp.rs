//! Steps on the HCP project, and the workload's SDK.

use std::path::Path;

use understudy_binding::Refusal as Kind;
use understudy_consul::Answer;
use understudy_hcp::{Client, ClientError, CredentialFile, Hcp, Provider, Refusal, Role, Source, Status};
use understudy_scenario::action::{
    CallHcp, ConfigureHcp, ConfigureSdk, IdentityProvider, ProjectRole, ServicePrincipal, WriteCredentialFile,
    WriteFile,
};

use super::{CREDENTIAL_FILE, WORKLOAD, check_values, found};
use crate::{Observed, Session, Stop, stop::ensure};

pub(super) fn configure(hcp: &Hcp, change: &ConfigureHcp) {
    hcp.configure(|settings| {
        change.organization_id.iter().for_each(|id| settings.organization_id.clone_from(id));
        change.project_id.iter().for_each(|id| settings.project_id.clone_from(id));
        settings.token_lifetime = change.token_lifetime.map_or(settings.token_lifetime, |it| it.0);
        settings.leeway = change.leeway.map_or(settings.leeway, |it| it.0);
        settings.lenient_issuer_slash = change.lenient_issuer_slash.unwrap_or(settings.lenient_issuer_slash);
    });
}

pub(super) fn save_principal(hcp: &Hcp, principal: &ServicePrincipal) -> Result<(), Status> {
    let role = principal.role.map(|role| match role {
        ProjectRole::Viewer => Role::Viewer,
        ProjectRole::Contributor => Role::Contributor,
        ProjectRole::Admin => Role::Admin,
    });
    hcp.save_principal(&principal.name, role)
}

impl Session {
    pub(super) fn save_provider(&mut self, given: &IdentityProvider) -> Result<(), Stop> {
        let provider = Provider::oidc(&given.issuer, &given.audiences, &given.condition);
        self.fakes.hcp()?.save_provider(&given.principal, &given.name, provider)?;
        self.fakes.cloud.providers.insert(given.name.clone(), given.principal.clone());
        Ok(())
    }

    pub(super) fn provider_name(&self, name: &str) -> Result<String, Stop> {
        Ok(self.fakes.hcp()?.provider_name(found("a provider", name, self.fakes.cloud.providers.get(name))?, name))
    }

    pub(super) fn write_credential_file(&mut self, flags: &WriteCredentialFile) -> Result<(), Stop> {
        let file = match &flags.key_of {
            Some(principal) => {
                if !self.fakes.cloud.keys.contains_key(principal) {
                    let key = self.fakes.hcp()?.create_key(principal)?;
                    self.fakes.cloud.keys.insert(principal.clone(), key);
                }
                let (key, wrong) = (&self.fakes.cloud.keys[principal], &"wrong".into());
                CredentialFile::key(&key.client_id, if flags.wrong_secret { wrong } else { &key.client_secret })
            }
            None => CredentialFile::workload(
                &self.provider_name(flags.provider.as_deref().unwrap_or_default())?,
                source(flags),
            )?,
        };
        Ok(file.write(&self.fakes.cloud.folder()?.join(CREDENTIAL_FILE))?)
    }

    pub(super) fn write_file(&self, file: &WriteFile) -> Result<(), Stop> {
        let written = self.fakes.cloud.scratch()?.write(Path::new(WORKLOAD).join(&file.path), &file.text);
        written.map(drop).map_err(|error| Stop::unmet("a path that can be written", error))
    }

    pub(super) fn sdk(&mut self) -> Result<&mut Client, Stop> {
        let sdk = match self.fakes.cloud.sdk.take() {
            Some(sdk) => sdk,
            None => {
                let mut sdk = self.fakes.hcp()?.client(&self.fakes.cloud.folder()?);
                sdk.confined = true;
                sdk.env.insert("HCP_CRED_FILE".to_owned(), CREDENTIAL_FILE.to_owned());
                sdk
            }
        };
        Ok(self.fakes.cloud.sdk.insert(sdk))
    }

    pub(super) fn configure_sdk(&mut self, change: &ConfigureSdk) -> Result<(), Stop> {
        let sdk = self.sdk()?;
        sdk.cache_knows_geography = change.cache_knows_geography.unwrap_or(sdk.cache_knows_geography);
        sdk.env.retain(|name, _| !change.env.contains_key(name));
        sdk.env.extend(change.env.clone().into_iter().filter_map(|(name, value)| Some((name, value?))));
        Ok(())
    }

    pub(super) async fn call_hcp(&mut self, call: &CallHcp) -> Result<Observed, Stop> {
        let method = call.method.as_deref().unwrap_or("GET").to_ascii_uppercase();
        let method = method.parse().map_err(|error| Stop::unmet("an HTTP method", error))?;
        let path = call.path.as_deref().unwrap_or("/iam/2019-12-10/caller-identity");
        if let Some(azure) = self.fakes.cloud.azure.get() {
            azure.ready().await;
        }
        let answer = self.sdk()?.call(method, path, call.body.as_ref()).await?;
        let mut seen = check_values(&call.json, |pointer| answer.pointer(pointer))?;
        if let Some(wanted) = &call.principal {
            let name = answer["principal"]["service"]["name"].as_str().unwrap_or("nobody");
            seen.push(ensure(name == wanted, format!("to be signed in as {wanted}"), format!("signed in as {name}"))?);
        }
        Ok(Observed { text: seen.join(", "), value: answer })
    }
}

fn source(flags: &WriteCredentialFile) -> Source {
    let pointer = flags.source_json_pointer.as_deref();
    match flags {
        WriteCredentialFile { azure_resource: Some(resource), .. } => {
            Source::azure(resource, flags.azure_client_id.as_deref())
        }
        WriteCredentialFile { source_url: Some(url), .. } => Source::url(url, flags.source_headers.clone(), pointer),
        WriteCredentialFile { source_file: Some(path), .. } => Source::file(path, pointer),
        _ => Source::env(flags.source_env.as_deref().unwrap_or_default(), pointer),
    }
}

impl From<Status> for Stop {
    fn from(status: Status) -> Self {
        Self::Refused(Answer::new(status.http, status.message).into())
    }
}

impl From<ClientError> for Stop {
    fn from(error: ClientError) -> Self {
        let kind = match (error.refusal(), &error) {
            (Some(Refusal::Malformed), _) => Some(Kind::MalformedJwt),
            (Some(Refusal::Issuer), _) => Some(Kind::WrongIssuer),
            (Some(Refusal::Discovery), _) => Some(Kind::KeysUnavailable),
            (Some(Refusal::Signature), _) => Some(Kind::BadSignature),
            (Some(Refusal::Audience), _) => Some(Kind::WrongAudience),
            (Some(Refusal::Expired), _) => Some(Kind::Expired),
            (Some(Refusal::Early), _) => Some(Kind::NotYetValid),
            (Some(Refusal::Condition), _) | (_, ClientError::Api { status: 403, .. }) => Some(Kind::PermissionDenied),
            (_, ClientError::Api { status: 401, .. }) => Some(Kind::TokenNotFound),
            _ => error.is_timeout().then_some(Kind::Timeout),
        };
        Self::Refused(Answer { kind, ..Answer::new(error.status().unwrap_or(0), error.to_string()) }.into())
    }
}
