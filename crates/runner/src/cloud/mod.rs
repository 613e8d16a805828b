//! The fake Azure VM, the fake HCP project, and the one workload that uses them. Each starts when it is first needed.

mod azure;
mod exec;
mod hcp;
#[cfg(target_os = "linux")]
mod namespace;
mod program;
mod relay;

use std::{cell::OnceCell, collections::HashMap, path::PathBuf};

pub use program::{Network, Running, StartError};
use serde_json::Value;
use understudy_azure::{Azure, PUBLIC_ORIGINS, TokenVersion};
use understudy_hcp::{Client, Hcp, Key};
use understudy_launch::Scratch;
use understudy_scenario::{Action, Step};
use understudy_sim::{Clock, Listener, Seed};

use crate::{
    Observed, Session, Stop,
    fakes::{Fakes, cannot_listen},
    stop::ensure,
};

pub(crate) struct Cloud {
    seed: Seed,
    clock: Clock,
    azure: OnceCell<Azure>,
    hcp: OnceCell<Hcp>,
    scratch: OnceCell<Scratch>,
    sdk: Option<Client>,
    /// Each provider's principal.
    providers: HashMap<String, String>,
    /// By principal.
    keys: HashMap<String, Key>,
    /// The tokens that `ask_imds` kept, by name.
    pub jwts: HashMap<String, String>,
}

impl Cloud {
    pub fn new(seed: Seed, clock: &Clock) -> Self {
        let (azure, hcp, scratch, sdk, providers, keys, jwts) = Default::default();
        Self { seed, clock: clock.clone(), azure, hcp, scratch, sdk, providers, keys, jwts }
    }

    pub fn listeners(&self) -> impl Iterator<Item = (String, &Listener)> {
        let both = [("azure", self.azure.get().map(Azure::listener)), ("hcp", self.hcp.get().map(Hcp::listener))];
        both.into_iter().filter_map(|(name, listener)| Some((name.to_owned(), listener?)))
    }

    fn scratch(&self) -> Result<&Scratch, Stop> {
        get_or_start(&self.scratch, || Ok(Scratch::create()?))
    }

    /// Where the workload keeps its files. It is its home too.
    fn folder(&self) -> Result<PathBuf, Stop> {
        let folder = self.scratch()?.path().join(WORKLOAD);
        std::fs::create_dir_all(&folder).map_err(understudy_launch::Error::scratch(&folder))?;
        Ok(folder)
    }
}

const WORKLOAD: &str = "workload";
const CREDENTIAL_FILE: &str = "credentials.json";

impl Fakes {
    pub fn azure(&self) -> Result<&Azure, Stop> {
        let Cloud { azure, seed, clock, .. } = &self.cloud;
        get_or_start(azure, || Azure::start(*seed, clock.clone()).map_err(cannot_listen))
    }

    pub fn hcp(&self) -> Result<&Hcp, Stop> {
        let Cloud { hcp, seed, clock, .. } = &self.cloud;
        get_or_start(hcp, || Hcp::start(*seed, clock.clone(), self.ca()).map_err(cannot_listen))
    }
}

fn get_or_start<T>(cell: &OnceCell<T>, start: impl FnOnce() -> Result<T, Stop>) -> Result<&T, Stop> {
    match cell.get() {
        Some(started) => Ok(started),
        None => start().map(|started| cell.get_or_init(|| started)),
    }
}

impl Session {
    pub(crate) async fn act_in_cloud(&mut self, step: &Step) -> Result<Observed, Stop> {
        match &step.action {
            Action::ConfigureAzure(settings) => azure::configure(self.fakes.azure()?, settings),
            Action::AttachIdentity(identity) => azure::attach(self.fakes.azure()?, identity),
            Action::DetachIdentity(it) => {
                drop(found("an attached identity", &it.name, self.fakes.azure()?.detach(&it.name))?)
            }
            Action::RegisterApp(app) => azure::register(self.fakes.azure()?, app),
            Action::UnregisterApp(it) => {
                drop(found("a registered app", &it.name, self.fakes.azure()?.unregister(&it.name))?)
            }
            Action::AskImds(ask) => return self.ask_imds(ask, step).await,

            Action::ConfigureHcp(settings) => hcp::configure(self.fakes.hcp()?, settings),
            Action::SavePrincipal(principal) => hcp::save_principal(self.fakes.hcp()?, principal)?,
            Action::SaveProvider(provider) => self.save_provider(provider)?,
            Action::CreateChannel(it) => self.fakes.hcp()?.create_channel(&it.bucket, &it.channel),
            Action::RevokeHcpTokens(_) => self.fakes.hcp()?.revoke_tokens(),

            Action::WriteCredentialFile(file) => self.write_credential_file(file)?,
            Action::WriteFile(file) => self.write_file(file)?,
            Action::ConfigureSdk(settings) => self.configure_sdk(settings)?,
            Action::DeleteTokenCache(_) => drop(std::fs::remove_file(self.sdk()?.cache_path())),
            Action::CallHcp(call) => return self.call_hcp(call).await,
            Action::Exec(exec) => return self.exec(exec, step).await.map(Observed::from),
            other => unreachable!("`{}` is no cloud step", other.name()),
        }
        Ok(Observed::default())
    }

    /// Tells HCP where the public names of the other fakes lead now.
    pub(crate) fn resolve_public_names(&self) {
        let Cloud { azure, hcp, .. } = &self.fakes.cloud;
        let Some(hcp) = hcp.get() else { return };
        azure.get().iter().for_each(|azure| hcp.resolve(&PUBLIC_ORIGINS, &azure.url()));
        let issuer = self.configuration.servers.oidc_issuer.as_deref().filter(|issuer| !issuer.is_empty());
        hcp.resolve(issuer.as_slice(), &self.issuer().url());
    }

    /// The value of a placeholder, if it is one of the cloud's.
    pub(crate) fn cloud_placeholder(&self, placeholder: &str) -> Result<Option<String>, Stop> {
        let (azure, hcp) = (|| self.fakes.azure(), || self.fakes.hcp());
        let (kind, rest) = placeholder.split_once('.').unwrap_or_default();
        let (name, member) = rest.rsplit_once('.').unwrap_or(("", rest));
        let identity =
            || found("an attached identity", name, azure()?.identities().into_iter().find(|it| it.name == name));
        Ok(Some(match (kind, member) {
            ("azure", "tenant_id") => azure()?.tenant_id(),
            ("azure", "issuer") => azure()?.issuer(TokenVersion::V1),
            ("azure", "issuer_v2") => azure()?.issuer(TokenVersion::V2),
            ("azure", "jwks_url") => azure()?.jwks_url(),
            ("identity", "client_id") => identity()?.client_id,
            ("identity", "object_id") => identity()?.object_id,
            ("app", "id") => {
                found("a registered app", name, azure()?.apps().into_iter().find(|it| it.name == name))?.app_id
            }
            ("hcp", "organization_id") => hcp()?.settings().organization_id,
            ("hcp", "project_id") => hcp()?.settings().project_id,
            ("principal", _) => hcp()?.principal_name(rest),
            ("provider", _) if self.fakes.cloud.providers.contains_key(rest) => self.provider_name(rest)?,
            _ => return Ok(None),
        }))
    }
}

fn found<T>(what: &str, name: &str, thing: Option<T>) -> Result<T, Stop> {
    thing.ok_or_else(|| Stop::unmet(format!("the name of {what}"), format!("`{name}`")))
}

/// Compares each wanted value with the one that `find` gives for its name.
fn check_values<'a>(
    wanted: impl IntoIterator<Item = (&'a String, &'a Value)>,
    find: impl Fn(&str) -> Option<&'a Value>,
) -> Result<Vec<String>, Stop> {
    let check = |(name, wanted): (&String, &Value)| {
        let value = find(name).unwrap_or(&Value::Null);
        ensure(value == wanted, format!("{name} to be {wanted}"), format!("{name} is {value}"))
    };
    wanted.into_iter().map(check).collect()
}
