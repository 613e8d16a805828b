use std::{
    error::Error,
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{ClientBuilder, Method, redirect::Policy};
use serde::Serialize;

use crate::{Answer, Token, answer::TIMED_OUT};

/// Slashes too: Consul decodes them again, and a name holding `/../` cannot climb to another endpoint.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// Hears of each request once it is answered, with the moment at which it was sent. It sees secrets.
pub type Tap = fn(Instant, &Request, &Answer);

/// One agent, as seen with one token. Clones share their connections.
#[derive(Clone, Debug)]
pub struct Consul {
    http: reqwest::Client,
    url: Arc<str>,
    token: Token,
    timeout: Duration,
    tap: Option<Tap>,
}

/// A request that has not been sent.
#[derive(Clone, Debug)]
#[must_use]
pub struct Request {
    consul: Consul,
    pub method: Method,
    /// Escaped, and with its query.
    pub path: String,
    pub body: Option<Bytes>,
    headers: Vec<(String, String)>,
}

impl Consul {
    /// Consul sets no deadline on its own JWKS fetch, so every request needs one.
    pub const TIMEOUT: Duration = Duration::from_secs(30);

    /// A client for plain HTTP that ignores the environment.
    pub fn new(url: &str) -> Self {
        Self::with_http(Self::http().tls_certs_only([]).build().expect("no setting can fail"), url)
    }

    /// The base for a client with TLS settings of its own. It uses no proxy, and a redirect cannot lead a token away.
    pub fn http() -> ClientBuilder {
        reqwest::Client::builder().no_proxy().redirect(Policy::none())
    }

    pub fn with_http(http: reqwest::Client, url: &str) -> Self {
        Self { http, url: url.trim_end_matches('/').into(), token: Token::default(), timeout: Self::TIMEOUT, tap: None }
    }

    pub fn with_token(&self, token: &Token) -> Self {
        Self { token: token.clone(), ..self.clone() }
    }

    pub fn with_timeout(&self, timeout: Duration) -> Self {
        Self { timeout, ..self.clone() }
    }

    pub fn with_tap(self, tap: Option<Tap>) -> Self {
        Self { tap, ..self }
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn token(&self) -> &Token {
        &self.token
    }

    /// A request for a path that is sent as it is written.
    pub fn request(&self, method: Method, path: impl Into<String>) -> Request {
        Request { consul: self.clone(), method, path: path.into(), body: None, headers: Vec::new() }
    }

    /// Here and below, `endpoint` is the path after `/v1/`.
    pub fn get(&self, endpoint: &str) -> Request {
        self.request(Method::GET, format!("/v1/{endpoint}"))
    }

    pub fn put(&self, endpoint: &str) -> Request {
        self.request(Method::PUT, format!("/v1/{endpoint}"))
    }

    pub fn post(&self, endpoint: &str) -> Request {
        self.request(Method::POST, format!("/v1/{endpoint}"))
    }

    pub fn delete(&self, endpoint: &str) -> Request {
        self.request(Method::DELETE, format!("/v1/{endpoint}"))
    }
}

impl Request {
    /// Adds a user's text to the path.
    pub fn named(mut self, name: &str) -> Self {
        self.path.push('/');
        self.path.extend(utf8_percent_encode(name, ESCAPED));
        self
    }

    pub fn query(mut self, key: &str, value: &str) -> Self {
        let separator = if self.path.contains('?') { '&' } else { '?' };
        self.path = format!("{}{separator}{key}={}", self.path, utf8_percent_encode(value, ESCAPED));
        self
    }

    pub fn in_datacenter(self, datacenter: Option<&str>) -> Self {
        match datacenter {
            Some(datacenter) => self.query("dc", datacenter),
            None => self,
        }
    }

    pub fn json(self, body: &impl Serialize) -> Self {
        self.body(serde_json::to_vec(body).expect("a request body is JSON"))
    }

    pub fn body(self, body: impl Into<Bytes>) -> Self {
        Self { body: Some(body.into()), ..self }
    }

    pub fn within(mut self, timeout: Duration) -> Self {
        self.consul.timeout = timeout;
        self
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn token(&self) -> &Token {
        &self.consul.token
    }

    pub async fn send(&self) -> Answer {
        let sent = Instant::now();
        let answer = self.exchange().await.unwrap_or_else(|error| {
            if error.is_timeout() {
                return Answer::new(0, TIMED_OUT);
            }
            let error = error.without_url();
            let cause = std::iter::successors(Some(&error as &dyn Error), |&error| error.source()).last();
            // The origin leaves out any password in the address.
            let origin = reqwest::Url::parse(&self.consul.url).map(|url| url.origin().ascii_serialization());
            Answer::new(0, format!("no answer from {}: {}", origin.unwrap_or_default(), cause.unwrap_or(&error)))
        });
        self.consul.tap.inspect(|tap| tap(sent, self, &answer));
        answer
    }

    async fn exchange(&self) -> reqwest::Result<Answer> {
        let Consul { http, url, token, timeout, .. } = &self.consul;
        let mut request = http.request(self.method.clone(), format!("{url}{}", self.path)).timeout(*timeout);
        if !token.is_none() {
            request = request.header("X-Consul-Token", token.expose());
        }
        for (name, value) in &self.headers {
            request = request.header(name, value);
        }
        if let Some(body) = &self.body {
            request = request.body(body.clone());
        }
        let mut response = request.send().await?;
        let (status, headers) = (response.status().as_u16(), std::mem::take(response.headers_mut()));
        Ok(Answer { status, headers, body: response.bytes().await?, kind: None })
    }
}
