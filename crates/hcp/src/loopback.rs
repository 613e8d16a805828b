//! The crate's only way onto the network. Every hop is either in the table of fakes or on loopback already.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use parking_lot::RwLock;
use reqwest::{Method, RequestBuilder, StatusCode, header, redirect::Policy};
use understudy_sim::TestCa;
use url::{Host, Position, Url};

const LONGEST_BODY: usize = 1 << 20;
const MOST_REDIRECTS: usize = 10;

#[derive(Clone)]
pub(crate) struct Loopback {
    http: reqwest::Client,
    /// Public prefix to local prefix, both without a final slash.
    table: Arc<RwLock<BTreeMap<String, String>>>,
}

pub(crate) struct Answer {
    pub status: StatusCode,
    /// Cut off at 1 MiB, as the SDK does.
    pub body: String,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum FetchError {
    #[error("{0} is neither on loopback nor one of the fakes, so it was not contacted")]
    Outside(String),
    #[error("not a URL: {0}")]
    Url(#[from] url::ParseError),
    #[error("context deadline exceeded")]
    Deadline,
    #[error("stopped after {MOST_REDIRECTS} redirects")]
    Redirects,
    #[error("{}", root_cause(.0))]
    Transport(#[from] reqwest::Error),
}

impl Loopback {
    pub fn new(ca: &TestCa) -> reqwest::Result<Self> {
        let http = reqwest::Client::builder()
            .no_proxy()
            .redirect(Policy::none())
            .pool_max_idle_per_host(0)
            .tls_certs_only([reqwest::Certificate::from_pem(ca.pem().as_bytes())?])
            .build()?;
        Ok(Self { http, table: Arc::default() })
    }

    pub fn resolve(&self, public: &str, local: &str) {
        let public = Url::parse(public).map_or(public.to_owned(), String::from);
        self.table.write().insert(public.trim_end_matches('/').into(), local.trim_end_matches('/').into());
    }

    /// Follows redirects itself, so that each one is located anew. `dress` adds headers and a body.
    pub async fn fetch(
        &self,
        method: Method,
        url: &str,
        deadline: Duration,
        dress: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Answer, FetchError> {
        let started = std::time::Instant::now();
        let timed = |error: reqwest::Error| if error.is_timeout() { FetchError::Deadline } else { error.into() };
        let mut url = Url::parse(url)?;
        for _ in 0..MOST_REDIRECTS {
            let request = (self.http.request(method.clone(), self.locate(&url)?))
                .header(header::HOST, &url[Position::BeforeHost..Position::AfterPort])
                .timeout(deadline.saturating_sub(started.elapsed()));
            let mut response = dress(request).send().await.map_err(timed)?;
            let location = response.headers().get(header::LOCATION).and_then(|location| location.to_str().ok());
            if let Some(location) = location.filter(|_| response.status().is_redirection()) {
                url = url.join(location)?;
                continue;
            }
            let mut body = Vec::new();
            while body.len() < LONGEST_BODY
                && let Some(chunk) = response.chunk().await.map_err(timed)?
            {
                body.extend(chunk);
            }
            body.truncate(LONGEST_BODY);
            return Ok(Answer { status: response.status(), body: String::from_utf8_lossy(&body).into_owned() });
        }
        Err(FetchError::Redirects)
    }

    /// Where a request for `url` goes. The host is always a loopback address, so no name is ever looked up.
    fn locate(&self, url: &Url) -> Result<Url, FetchError> {
        // In reverse order, a longer prefix comes before a shorter one.
        let mapped = self.table.read().iter().rev().find_map(|(public, local)| {
            let rest = url.as_str().strip_prefix(public).filter(|rest| rest.is_empty() || rest.starts_with('/'))?;
            Some(Url::parse(&format!("{local}{rest}")))
        });
        let mut local = mapped.transpose()?.unwrap_or_else(|| url.clone());
        match local.host() {
            Some(Host::Domain("localhost")) => local.set_host(Some("127.0.0.1"))?,
            Some(Host::Ipv4(address)) if address.is_loopback() => {}
            Some(Host::Ipv6(address)) if address.is_loopback() => {}
            _ => return Err(FetchError::Outside(local[..Position::BeforePath].to_owned())),
        }
        Ok(local)
    }
}

fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Sends nothing: it only asks where a request would go.
    #[test]
    fn only_fakes_and_loopback_are_located() {
        let loopback = Loopback::new(&TestCa::generate()).unwrap();
        loopback.resolve("https://Issuer.example/", "http://127.0.0.1:1");
        loopback.resolve("https://issuer.example/nomad", "http://127.0.0.1:2");
        loopback.resolve("https://misrouted.example", "http://192.0.2.1");
        for (url, expected) in [
            ("https://issuer.example:443/a?b", Some("http://127.0.0.1:1/a?b")),
            ("https://issuer.example/nomad/keys", Some("http://127.0.0.1:2/keys")),
            ("http://localhost:3/", Some("http://127.0.0.1:3/")),
            ("https://issuer.example.invalid/", None),
            ("https://issuer.example@other.invalid/", None),
            ("https://misrouted.example/", None),
            ("http://169.254.169.254/", None),
            ("file:///token", None),
        ] {
            assert_eq!(loopback.locate(&url.parse().unwrap()).ok().as_ref().map(Url::as_str), expected, "{url}");
        }
    }
}
