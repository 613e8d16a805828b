//! How to reach a user's own Nomad and Consul, under the names that their command lines have in the environment.
//!
//! As there, a variable that is set but empty counts as unset, so every member is plain text.

use std::{path::Path, sync::Arc, time::Duration};

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use understudy_consul::{Consul, Token};
use url::Url;

use crate::{Error, Relay, Source, Sources, tls};

#[derive(clap::Args)]
#[command(about = None, long_about = None, next_help_heading = "Nomad")]
pub(crate) struct NomadAccess {
    /// A Nomad agent, or a JWKS address; repeat it, or separate several with commas [default: http://127.0.0.1:4646]
    #[arg(long, env = "NOMAD_ADDR", hide_env_values = true, value_name = "URL", value_delimiter = ',')]
    nomad: Vec<String>,
    #[arg(long, env = "NOMAD_CACERT", value_name = "FILE")]
    nomad_ca_cert: Option<String>,
    #[arg(long, env = "NOMAD_CAPATH", value_name = "FOLDER")]
    nomad_ca_path: Option<String>,
    #[arg(long, env = "NOMAD_CLIENT_CERT", value_name = "FILE")]
    nomad_client_cert: Option<String>,
    #[arg(long, env = "NOMAD_CLIENT_KEY", value_name = "FILE")]
    nomad_client_key: Option<String>,
    /// The name that the agents' certificates must have, such as server.global.nomad
    #[arg(long, env = "NOMAD_TLS_SERVER_NAME", value_name = "NAME")]
    nomad_tls_server_name: Option<String>,
}

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct ConsulAccess {
    /// Without it the token comes from CONSUL_HTTP_TOKEN, never from a flag that `ps` would show
    #[arg(long, env = "CONSUL_HTTP_TOKEN_FILE", value_name = "FILE", help_heading = "Consul")]
    consul_token_file: Option<String>,
    #[arg(long, env = "CONSUL_HTTP_SSL", value_name = "true|false", help_heading = "Consul")]
    consul_ssl: Option<String>,
    #[arg(long, env = "CONSUL_CACERT", value_name = "FILE", help_heading = "Consul")]
    consul_ca_cert: Option<String>,
    #[arg(long, env = "CONSUL_CAPATH", value_name = "FOLDER", help_heading = "Consul")]
    consul_ca_path: Option<String>,
    #[arg(long, env = "CONSUL_CLIENT_CERT", value_name = "FILE", help_heading = "Consul")]
    consul_client_cert: Option<String>,
    #[arg(long, env = "CONSUL_CLIENT_KEY", value_name = "FILE", help_heading = "Consul")]
    consul_client_key: Option<String>,
    #[arg(long, env = "CONSUL_TLS_SERVER_NAME", value_name = "NAME", help_heading = "Consul")]
    consul_tls_server_name: Option<String>,
}

/// One program's TLS settings.
struct Trust<'a> {
    cas: [&'a Option<String>; 2],
    certificate: &'a Option<String>,
    key: &'a Option<String>,
    server_name: &'a Option<String>,
}

fn given(setting: &Option<String>) -> Option<&str> {
    setting.as_deref().map(str::trim).filter(|text| !text.is_empty())
}

/// The error leaves the text out, because an address may hold a password.
fn web_address(text: &str, program: &str) -> Result<Url, Error> {
    let url = Url::parse(text).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    url.ok_or_else(|| Error::Setup(format!("give {program} an address that starts with http:// or https://")))
}

impl NomadAccess {
    pub fn addresses(&self) -> Vec<&str> {
        let given: Vec<_> = self.nomad.iter().map(|text| text.trim()).filter(|text| !text.is_empty()).collect();
        if given.is_empty() { vec!["http://127.0.0.1:4646"] } else { given }
    }

    pub fn sources(&self, timeout: Duration) -> Result<Sources, Error> {
        let trust = Trust {
            cas: [&self.nomad_ca_cert, &self.nomad_ca_path],
            certificate: &self.nomad_client_cert,
            key: &self.nomad_client_key,
            server_name: &self.nomad_tls_server_name,
        };
        let source = |text| {
            let mut address = web_address(text, "Nomad")?;
            if address.path() == "/" {
                address.set_path(Relay::PATH);
            }
            let (http, url) = trust.connect(&address)?;
            Ok(Source { url, ..Source::new(http, address) })
        };
        Ok(Sources { agents: self.addresses().into_iter().map(source).collect::<Result<_, Error>>()?, timeout })
    }
}

impl ConsulAccess {
    pub fn client(&self, address: &str) -> Result<Consul, Error> {
        let address = Some(address.trim()).filter(|text| !text.is_empty()).unwrap_or("127.0.0.1:8500");
        let (scheme, rest) = address.split_once("://").unwrap_or(("http", address));
        // As with `consul` itself, the switch beats `http://`. Otherwise the token would travel in the clear.
        let scheme = if self.wants_tls()? && scheme.eq_ignore_ascii_case("http") { "https" } else { scheme };
        let trust = Trust {
            cas: [&self.consul_ca_cert, &self.consul_ca_path],
            certificate: &self.consul_client_cert,
            key: &self.consul_client_key,
            server_name: &self.consul_tls_server_name,
        };
        let (http, url) = trust.connect(&web_address(&format!("{scheme}://{rest}"), "Consul")?)?;
        Ok(Consul::with_http(http, url.as_str()).with_token(&self.token()?))
    }

    fn wants_tls(&self) -> Result<bool, Error> {
        match given(&self.consul_ssl).map(str::to_lowercase).as_deref() {
            None | Some("false" | "f" | "0") => Ok(false),
            Some("true" | "t" | "1") => Ok(true),
            Some(other) => Err(Error::Setup(format!("CONSUL_HTTP_SSL is `{other}`; set it to true or false"))),
        }
    }

    fn token(&self) -> Result<Token, Error> {
        let (origin, text) = match given(&self.consul_token_file) {
            Some(file) => (file, tls::read(Path::new(file))?),
            None => ("CONSUL_HTTP_TOKEN", std::env::var("CONSUL_HTTP_TOKEN").unwrap_or_default()),
        };
        match text.trim() {
            secret if secret.contains(char::is_control) => {
                Err(Error::Setup(format!("{origin} holds more than one line; leave only the token's secret")))
            }
            secret => Ok(Token::new(secret)),
        }
    }
}

impl Trust<'_> {
    /// A client for one agent, and the URL to ask it for. With a server name, the URL has that name in it.
    fn connect(&self, address: &Url) -> Result<(reqwest::Client, Url), Error> {
        let (mut builder, mut url) = (Consul::http(), address.clone());
        if url.scheme() == "http" {
            builder = builder.tls_certs_only([]);
        } else if let Some(name) = given(self.server_name) {
            url.set_host(Some(name)).map_err(|error| Error::Setup(format!("server name `{name}`: {error}")))?;
            let port = address.port_or_known_default().unwrap_or_default();
            builder =
                builder.dns_resolver(Arc::new(Instead(format!("{}:{port}", address.host_str().unwrap_or_default()))));
        }
        let pair = match (given(self.certificate), given(self.key)) {
            (Some(only), None) | (None, Some(only)) => {
                return Err(Error::Setup(format!("{only}: a client certificate and its key go together; give both")));
            }
            (certificate, key) => certificate.map(Path::new).zip(key.map(Path::new)),
        };
        let cas: Vec<_> = self.cas.into_iter().filter_map(given).map(Path::new).collect();
        let client = tls::client(builder, &cas, pair)?.build();
        Ok((client.map_err(|error| Error::Setup(format!("cannot set up TLS: {error}")))?, url))
    }
}

/// Resolves any name to this `host:port`. It does so within each request, so a dead name fails only its own source.
struct Instead(String);

impl Resolve for Instead {
    fn resolve(&self, _: Name) -> Resolving {
        let host = self.0.clone();
        Box::pin(async move { Ok(Box::new(tokio::net::lookup_host(host).await?) as Addrs) })
    }
}
