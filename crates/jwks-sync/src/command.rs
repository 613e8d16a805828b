//! The command line, shared by the binary `jwks-sync` and by `understudy jwks-sync`.

use std::{
    io::Write,
    net::SocketAddr,
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
    time::Duration,
};

use clap::{ArgAction::Set, ArgGroup, builder::BoolishValueParser};
use jiff::{SignedDuration, Timestamp};
use tokio::signal::unix::{SignalKind, signal};
use understudy_consul::{Consul, Token};
use url::Url;

use crate::{Error, Outcome, Relay, Sources, Target, pass, tls};

const EXAMPLES: &str = "Examples:
  jwks-sync --print
  jwks-sync --nomad https://10.0.0.1:4646,https://10.0.0.2:4646 --auth-method nomad-workloads
  jwks-sync --relay 127.0.0.1:8443 --relay-cert relay.pem --relay-key relay-key.pem";

/// Keep Consul supplied with Nomad's signing keys
#[derive(clap::Parser)]
#[command(name = "jwks-sync", version, after_help = EXAMPLES, group(ArgGroup::new("target").required(true)))]
pub struct Args {
    /// Keep this auth method's JWTValidationPubKeys current
    #[arg(long, alias = "method", group = "target", value_name = "NAME")]
    auth_method: Option<String>,
    /// Serve the keys over TLS at this address, for a JWKSURL
    #[arg(long, alias = "listen", group = "target", value_name = "IP:PORT", requires_all = ["relay_cert", "relay_key"])]
    relay: Option<SocketAddr>,
    /// Keep this JWKS file current, for a web server to host
    #[arg(long, group = "target", value_name = "FILE")]
    write: Option<PathBuf>,
    /// Print the keys once, as the JSON list that JWTValidationPubKeys takes
    #[arg(long, group = "target")]
    print: bool,
    /// Make one pass and exit, for cron
    #[arg(long, conflicts_with = "relay")]
    once: bool,
    /// The time between passes
    #[arg(long, default_value = "1m", value_parser = duration)]
    interval: Duration,
    /// The time that one request may take
    #[arg(long, default_value = "10s", value_parser = duration)]
    timeout: Duration,
    #[arg(long, value_name = "FILE", requires = "relay")]
    relay_cert: Option<PathBuf>,
    #[arg(long, value_name = "FILE", requires = "relay")]
    relay_key: Option<PathBuf>,

    /// A Nomad agent, or a JWKS address; repeat it, or separate several with commas
    #[arg(long, env = "NOMAD_ADDR", hide_env_values = true, default_value = "http://127.0.0.1:4646")]
    #[arg(value_name = "URL", value_delimiter = ',', value_parser = jwks_url, help_heading = "Nomad")]
    nomad: Vec<Url>,
    #[arg(long, env = "NOMAD_CACERT", value_name = "FILE", help_heading = "Nomad")]
    nomad_ca_cert: Option<PathBuf>,
    #[arg(long, env = "NOMAD_CAPATH", value_name = "FOLDER", help_heading = "Nomad")]
    nomad_ca_path: Option<PathBuf>,
    #[arg(long, env = "NOMAD_CLIENT_CERT", value_name = "FILE", requires = "nomad_client_key", help_heading = "Nomad")]
    nomad_client_cert: Option<PathBuf>,
    #[arg(long, env = "NOMAD_CLIENT_KEY", value_name = "FILE", requires = "nomad_client_cert", help_heading = "Nomad")]
    nomad_client_key: Option<PathBuf>,
    /// The name that the agents' certificates must have, such as server.global.nomad
    #[arg(long, env = "NOMAD_TLS_SERVER_NAME", value_name = "NAME", help_heading = "Nomad")]
    nomad_tls_server_name: Option<String>,

    /// The token comes from CONSUL_HTTP_TOKEN or a file, never from a flag that `ps` would show
    #[arg(
        long,
        env = "CONSUL_HTTP_ADDR",
        default_value = "127.0.0.1:8500",
        value_name = "ADDRESS",
        help_heading = "Consul"
    )]
    consul: String,
    #[command(flatten)]
    access: ConsulAccess,
}

/// How to reach a user's own Consul, under the names that its command line has in the environment.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct ConsulAccess {
    #[arg(long, env = "CONSUL_HTTP_TOKEN_FILE", value_name = "FILE", help_heading = "Consul")]
    consul_token_file: Option<PathBuf>,
    #[arg(long, env = "CONSUL_HTTP_SSL", action = Set, default_value = "false", value_parser = BoolishValueParser::new(), help_heading = "Consul")]
    consul_ssl: bool,
    #[arg(long, env = "CONSUL_CACERT", value_name = "FILE", help_heading = "Consul")]
    consul_ca_cert: Option<PathBuf>,
    #[arg(long, env = "CONSUL_CAPATH", value_name = "FOLDER", help_heading = "Consul")]
    consul_ca_path: Option<PathBuf>,
    #[arg(
        long,
        env = "CONSUL_CLIENT_CERT",
        value_name = "FILE",
        requires = "consul_client_key",
        help_heading = "Consul"
    )]
    consul_client_cert: Option<PathBuf>,
    #[arg(
        long,
        env = "CONSUL_CLIENT_KEY",
        value_name = "FILE",
        requires = "consul_client_cert",
        help_heading = "Consul"
    )]
    consul_client_key: Option<PathBuf>,
    #[arg(long, env = "CONSUL_TLS_SERVER_NAME", value_name = "NAME", help_heading = "Consul")]
    consul_tls_server_name: Option<String>,
}

fn duration(text: &str) -> Result<Duration, String> {
    let duration = text.parse::<SignedDuration>().ok().filter(|it| it.is_positive() && it.as_hours() <= 8760);
    duration.map(|it| it.unsigned_abs()).ok_or("give a duration above zero in h, m or s, such as 90s or 5m".to_owned())
}

fn web_address(text: &str) -> Result<Url, String> {
    let url = Url::parse(text.trim()).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    url.ok_or_else(|| "give an address that starts with http:// or https://".to_owned())
}

fn jwks_url(text: &str) -> Result<Url, String> {
    let mut url = web_address(text)?;
    if url.path() == "/" {
        url.set_path(Relay::PATH);
    }
    Ok(url)
}

/// Exits 0 when all is current, 1 when a source or Consul failed, and 2 for a mistake in the set-up.
pub async fn run(args: Args) -> ExitCode {
    let stopped = async {
        let mut terminate = signal(SignalKind::terminate()).expect("SIGTERM can be handled");
        tokio::select! { _ = terminate.recv() => {}, _ = tokio::signal::ctrl_c() => {} }
    };
    let ended = tokio::select! { ended = args.sync() => ended, () = stopped => Ok(()) };
    let Err(error) = ended else { return ExitCode::SUCCESS };
    let _ = writeln!(std::io::stderr(), "error: {error}");
    ExitCode::from(if matches!(error, Error::Setup(_)) { 2 } else { 1 })
}

fn log(line: &str) {
    let _ = writeln!(std::io::stderr(), "{:.0} {line}", Timestamp::now());
}

fn pair<'a>(certificate: &'a Option<PathBuf>, key: &'a Option<PathBuf>) -> Option<(&'a Path, &'a Path)> {
    certificate.as_deref().zip(key.as_deref())
}

fn all_answered(failures: &[String]) -> Result<(), Error> {
    if failures.is_empty() { Ok(()) } else { Err(Error::Passing(format!("no keys from {}", failures.join("; ")))) }
}

impl Args {
    async fn sync(&self) -> Result<(), Error> {
        if self.print {
            let fetched = self.sources()?.fetch().await;
            all_answered(&fetched.failures)?;
            let keys: serde_json::Value = fetched.keys.into_iter().map(|key| key.pem).collect();
            return writeln!(std::io::stdout(), "{keys:#}").map_err(|error| Error::Passing(error.to_string()));
        }
        let relay = Relay::default();
        // Files are read again for each pass, so renewed certificates and tokens take effect.
        let one_pass = async || pass(&self.sources()?, &self.target(&relay)?).await;
        let first = match one_pass().await {
            Err(Error::Setup(cause)) => return Err(Error::Setup(cause)),
            other => other,
        };
        if self.once {
            return first.and_then(|outcome| report(&outcome, true));
        }
        let certificate = match self.relay.zip(pair(&self.relay_cert, &self.relay_key)) {
            Some((address, pair)) => Some((listen(address, pair, &relay).await?, pair)),
            None => None,
        };
        let (mut latest, mut was_well) = (first, false);
        loop {
            // A quiet log while all is well, and one line when it is well again.
            was_well =
                latest.and_then(|it| report(&it, !was_well)).map_err(|it| log(&format!("warning: {it}"))).is_ok();
            tokio::time::sleep(self.interval).await;
            if let Some((served, pair)) = &certificate {
                match tls::server_config(*pair) {
                    Ok(config) => *served.lock() = config.into(),
                    Err(error) => log(&format!("warning: keeping the relay's certificate: {error}")),
                }
            }
            latest = one_pass().await;
        }
    }

    fn sources(&self) -> Result<Sources, Error> {
        let cas: Vec<_> = self.nomad_ca_cert.iter().chain(&self.nomad_ca_path).collect();
        let identity = pair(&self.nomad_client_cert, &self.nomad_client_key);
        let agents = self.nomad.iter().map(|url| connect(url, &self.nomad_tls_server_name, &cas, identity));
        Ok(Sources { agents: agents.collect::<Result<_, _>>()?, timeout: self.timeout })
    }

    fn target(&self, relay: &Relay) -> Result<Target, Error> {
        let Some(name) = &self.auth_method else {
            return Ok(self.write.clone().map_or_else(|| Target::Relay(relay.clone()), Target::File));
        };
        let consul = self.access.client(&self.consul)?.with_timeout(self.timeout);
        Ok(Target::AuthMethod(consul, name.clone()))
    }
}

impl ConsulAccess {
    /// The token comes from the file, or else from `CONSUL_HTTP_TOKEN`.
    pub fn client(&self, address: &str) -> Result<Consul, Error> {
        let scheme = if address.contains("://") {
            ""
        } else if self.consul_ssl {
            "https://"
        } else {
            "http://"
        };
        let url = web_address(&format!("{scheme}{}", address))
            .map_err(|it| Error::Setup(format!("Consul's address: {it}")))?;
        let cas: Vec<_> = self.consul_ca_cert.iter().chain(&self.consul_ca_path).collect();
        let identity = pair(&self.consul_client_cert, &self.consul_client_key);
        let (http, url) = connect(&url, &self.consul_tls_server_name, &cas, identity)?;
        let token = match &self.consul_token_file {
            Some(file) => {
                std::fs::read_to_string(file).map_err(|it| Error::Setup(format!("{}: {it}", file.display())))?
            }
            None => std::env::var("CONSUL_HTTP_TOKEN").unwrap_or_default(),
        };
        let token = Token::new(token.trim_start_matches('\u{feff}').trim());
        Ok(Consul::with_http(http, url.as_str()).with_token(&token))
    }
}

fn report(outcome: &Outcome, even_if_unchanged: bool) -> Result<(), Error> {
    if outcome.changed || (even_if_unchanged && outcome.failures.is_empty()) {
        log(&format!("{}: {} keys", if outcome.changed { "updated" } else { "up to date" }, outcome.keys));
    }
    all_answered(&outcome.failures)
}

/// A client for one agent. With a server name, the address gets that name and the client is told where it is.
fn connect(
    url: &Url,
    server_name: &Option<String>,
    cas: &[&PathBuf],
    identity: Option<tls::Pair<'_>>,
) -> Result<(reqwest::Client, Url), Error> {
    let (mut builder, mut url) = (Consul::http(), url.clone());
    if url.scheme() == "http" {
        builder = builder.tls_certs_only([]);
    } else if let Some(name) = server_name {
        let addresses = url.socket_addrs(|| None).map_err(|error| Error::Passing(format!("{url}: {error}")))?;
        url.set_host(Some(name)).map_err(|error| Error::Setup(format!("server name `{name}`: {error}")))?;
        builder = builder.resolve_to_addrs(name, &addresses);
    }
    let client = tls::client(builder, cas, identity)?.build();
    Ok((client.map_err(|error| Error::Setup(format!("cannot set up TLS: {error}")))?, url))
}

async fn listen(
    address: SocketAddr,
    pair: tls::Pair<'_>,
    relay: &Relay,
) -> Result<Arc<parking_lot::Mutex<Arc<rustls::ServerConfig>>>, Error> {
    let config = Arc::new(parking_lot::Mutex::new(Arc::new(tls::server_config(pair)?)));
    let cannot = |error| Error::Setup(format!("cannot listen on {address}: {error}"));
    let listener = tokio::net::TcpListener::bind(address).await.map_err(cannot)?;
    log(&format!("serving https://{}{}", listener.local_addr().map_err(cannot)?, Relay::PATH));
    tokio::spawn(tls::serve(listener, relay.router(), config.clone()));
    Ok(config)
}
