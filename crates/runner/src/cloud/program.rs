//! Starts an unmodified program so that it meets the fakes where it looks for Azure and HCP.

use std::{
    collections::BTreeMap,
    io,
    net::{Ipv4Addr, SocketAddr, SocketAddrV4, TcpListener},
};

use tokio::{process::Command, task::JoinSet};
use understudy_launch::Scratch;

use super::{CREDENTIAL_FILE, relay};
use crate::{Session, Stop, fakes::cannot_listen};

pub(super) const IMDS: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::new(169, 254, 169, 254), 80);
const CA_VARIABLES: [&str; 4] = ["SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"];

/// How a program is kept from a real IMDS.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Network {
    /// A namespace of its own, with nothing in it but the fakes.
    Private,
    /// The host's, with proxy variables that lead to the fakes.
    Host,
}

/// A started program's home and its connections to the fakes. Both end when this is dropped.
#[must_use]
pub struct Running {
    _home: Scratch,
    _relays: JoinSet<()>,
}

#[derive(Debug)]
pub enum StartError {
    NoNamespace(io::Error),
    /// The program does not exist, or cannot be executed.
    NotRun(io::Error),
    Harness(Stop),
}

impl<E: Into<Stop>> From<E> for StartError {
    fn from(error: E) -> Self {
        Self::Harness(error.into())
    }
}

impl Session {
    /// The variables for a program that must be told where the fakes are, because it runs in no namespace.
    pub fn loopback_variables(&self) -> Result<BTreeMap<String, String>, Stop> {
        let (mut variables, azure) = (self.cloud_variables()?, self.fakes.azure()?.url());
        // The file as written would send the program to a real metadata service.
        if let Some(path) = variables.get_mut("HCP_CRED_FILE") {
            let text = std::fs::read_to_string(&path).map_err(understudy_launch::Error::scratch(path.as_ref()))?;
            let text = text.replace(&format!("http://{}", IMDS.ip()), &azure);
            *path = self.fakes.cloud.scratch()?.write(CREDENTIAL_FILE, text)?.display().to_string();
        }
        variables.insert("AZURE_POD_IDENTITY_AUTHORITY_HOST".to_owned(), azure);
        Ok(variables)
    }

    fn cloud_variables(&self) -> Result<BTreeMap<String, String>, Stop> {
        let (azure, cloud) = (self.fakes.azure()?, &self.fakes.cloud);
        let resource = azure.apps().into_iter().next().map(|app| app.uris.into_iter().next().unwrap_or(app.app_id));
        let mut variables = Vec::from_iter(resource.map(|resource| ("UNDERSTUDY_AZURE_RESOURCE", resource)));
        if let Some(hcp) = cloud.hcp.get() {
            let ca = cloud.scratch()?.write("ca.pem", hcp.ca().pem())?;
            variables.extend(CA_VARIABLES.map(|name| (name, ca.display().to_string())));
            variables.extend(hcp.variables());
            let file = Some(cloud.folder()?.join(CREDENTIAL_FILE)).filter(|file| file.exists());
            variables.extend(file.map(|file| ("HCP_CRED_FILE", file.display().to_string())));
        }
        Ok(variables.into_iter().map(|(name, value)| (name.to_owned(), value)).collect())
    }

    /// Adds a fresh `HOME` and the fakes' variables to those that `command` sets, and has `spawn` start it.
    pub async fn start_program<T>(
        &self,
        mut command: Command,
        network: Network,
        spawn: impl FnOnce(Command) -> io::Result<T>,
    ) -> Result<(T, Running), StartError> {
        self.fakes.azure()?.ready().await;
        let (imds, hcp) = (self.fakes.azure()?.listener().address(), self.fakes.hcp()?.listener().address());
        let (home, mut variables, mut relays) = (Scratch::create()?, self.cloud_variables()?, JoinSet::new());
        let empty = home.path().join("home");
        std::fs::create_dir(&empty).map_err(understudy_launch::Error::scratch(&empty))?;
        variables.insert("HOME".to_owned(), empty.display().to_string());
        // Or HashiCorp's programs would ask whether they are up to date.
        variables.insert("CHECKPOINT_DISABLE".to_owned(), "1".to_owned());
        variables.retain(|name, _| !command.as_std().get_envs().any(|(set, value)| set == &**name && value.is_some()));
        command.envs(variables);

        let child = match network {
            Network::Host => {
                let proxy = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).map_err(cannot_listen)?;
                let url = format!("http://{}", proxy.local_addr().map_err(cannot_listen)?);
                for name in ["http_proxy", "https_proxy", "all_proxy"] {
                    command.env(name, &url).env(name.to_uppercase(), &url);
                }
                command.env_remove("no_proxy").env_remove("NO_PROXY");
                relays.spawn(relay::proxy(adopt(proxy)?, imds, hcp));
                spawn(command).map_err(StartError::NotRun)?
            }
            Network::Private => {
                let fakes = self.fakes.listeners().into_iter().map(|(_, listener)| listener.address());
                let mut routes: BTreeMap<_, SocketAddr> =
                    fakes.map(|fake| (SocketAddrV4::new(Ipv4Addr::LOCALHOST, fake.port()), fake)).collect();
                routes.insert(IMDS, imds);
                let (child, listeners) = in_namespace(command, &Vec::from_iter(routes.keys().copied()), spawn)?;
                for (listener, fake) in listeners.into_iter().zip(routes.into_values()) {
                    relays.spawn(relay::forward(adopt(listener)?, fake));
                }
                child
            }
        };
        Ok((child, Running { _home: home, _relays: relays }))
    }
}

#[cfg(target_os = "linux")]
use super::namespace::spawn as in_namespace;

#[cfg(not(target_os = "linux"))]
fn in_namespace<T>(
    _: Command,
    _: &[SocketAddrV4],
    _: impl FnOnce(Command) -> io::Result<T>,
) -> Result<(T, Vec<TcpListener>), StartError> {
    Err(StartError::NoNamespace(io::Error::other("only Linux has them")))
}

fn adopt(listener: TcpListener) -> Result<tokio::net::TcpListener, Stop> {
    listener.set_nonblocking(true).and_then(|()| listener.try_into()).map_err(cannot_listen)
}
