//! The command line, shared by the binary `jwks-sync` and by `understudy jwks-sync`.

use std::{
    io::{ErrorKind, Write},
    net::SocketAddr,
    path::PathBuf,
    process::ExitCode,
    sync::Arc,
    time::Duration,
};

use aws_lc_rs::digest::{SHA256, digest};
use clap::ArgGroup;
use etcetera::BaseStrategy;
use jiff::{SignedDuration, Timestamp};
use tokio::signal::unix::{SignalKind, signal};

pub use crate::access::ConsulAccess;
use crate::{Error, Outcome, Relay, Sources, Target, access::NomadAccess, pass, tls};

const EXAMPLES: &str = "Examples:
  jwks-sync --print
  jwks-sync --nomad https://10.0.0.1:4646,https://10.0.0.2:4646 --auth-method nomad-workloads
  jwks-sync --relay 127.0.0.1:8443 --relay-cert relay.pem --relay-key relay-key.pem

`understudy jwks-sync` and the separate binary `jwks-sync` are the same program.";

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

    #[arg(long, env = "CONSUL_HTTP_ADDR", hide_env_values = true, default_value = "127.0.0.1:8500")]
    #[arg(value_name = "ADDRESS", help_heading = "Consul")]
    consul: String,
    #[command(flatten)]
    access: ConsulAccess,
    #[command(flatten)]
    nomad: NomadAccess,
}

fn duration(text: &str) -> Result<Duration, String> {
    let duration = text.parse::<SignedDuration>().ok().filter(|it| it.is_positive() && it.as_hours() <= 8760);
    duration.map(|it| it.unsigned_abs()).ok_or("give a duration above zero in h, m or s, such as 90s or 5m".to_owned())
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

fn all_answered(failures: &[String]) -> Result<(), Error> {
    if failures.is_empty() { Ok(()) } else { Err(Error::Passing(format!("no keys from {}", failures.join("; ")))) }
}

impl Args {
    async fn sync(&self) -> Result<(), Error> {
        if self.print {
            let fetched = self.sources()?.fetch().await;
            all_answered(&fetched.failures)?;
            let keys: serde_json::Value = fetched.keys.into_iter().map(|key| key.pem).collect();
            return match writeln!(std::io::stdout(), "{keys:#}") {
                // Nothing is left to clean up, and this is what a shell reports for SIGPIPE.
                Err(error) if error.kind() == ErrorKind::BrokenPipe => std::process::exit(141),
                written => written.map_err(|error| Error::Passing(format!("cannot print the keys: {error}"))),
            };
        }
        let relay = self.relay.and_then(|_| self.relay_state()).map(Relay::remembering).unwrap_or_default();
        // Files are read again for each pass, so renewed certificates and tokens take effect.
        let one_pass = async || pass(&self.sources()?, &self.target(&relay)?).await;
        let first = match one_pass().await {
            Err(Error::Setup(cause)) => return Err(Error::Setup(cause)),
            other => other,
        };
        if self.once {
            return first.and_then(|outcome| report(&outcome, true));
        }
        let certificate = match self.relay.zip(self.relay_cert.as_deref().zip(self.relay_key.as_deref())) {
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
        self.nomad.sources(self.timeout)
    }

    /// Where a relay keeps its keys between runs: systemd's `StateDirectory`, or else the user's state folder.
    fn relay_state(&self) -> Option<PathBuf> {
        let own = || Some(etcetera::choose_base_strategy().ok()?.state_dir()?.join("jwks-sync"));
        let folder = std::env::var_os("STATE_DIRECTORY").map(PathBuf::from).or_else(own)?;
        // Another cluster's keys must never be taken for this one's.
        let sources = digest(&SHA256, self.nomad.addresses().join(",").as_bytes());
        Some(folder.join(format!("relay-{}.json", hex::encode(&sources.as_ref()[..8]))))
    }

    fn target(&self, relay: &Relay) -> Result<Target, Error> {
        let Some(name) = &self.auth_method else {
            return Ok(self.write.clone().map_or_else(|| Target::Relay(relay.clone()), Target::File));
        };
        let consul = self.access.client(&self.consul)?.with_timeout(self.timeout);
        Ok(Target::AuthMethod(consul, name.clone()))
    }
}

fn report(outcome: &Outcome, even_if_unchanged: bool) -> Result<(), Error> {
    if outcome.changed || (even_if_unchanged && outcome.failures.is_empty()) {
        log(&format!("{}: {} keys", if outcome.changed { "updated" } else { "up to date" }, outcome.keys));
    }
    all_answered(&outcome.failures)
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
