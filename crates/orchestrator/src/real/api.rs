//! Real Nomad's HTTP API. Consul's client serves, since Nomad differs only in the header that carries the token.

use serde::de::DeserializeOwned;
use understudy_consul::{Answer, Consul, Method, Request, Token};

use crate::Error;

#[derive(Clone)]
pub(super) struct Api {
    client: Consul,
    pub management: Token,
}

impl Api {
    pub fn new(http: &reqwest::Client, url: &str, management: &Token) -> Self {
        Self { client: Consul::with_http(http.clone(), url), management: management.clone() }
    }

    pub fn url(&self) -> &str {
        self.client.url()
    }

    pub fn request(&self, method: Method, path: &str) -> Request {
        self.client.request(method, path).header("X-Nomad-Token", self.management.expose())
    }

    pub fn get(&self, endpoint: &str) -> Request {
        self.request(Method::GET, &format!("/v1/{endpoint}"))
    }

    pub fn put(&self, endpoint: &str) -> Request {
        self.request(Method::PUT, &format!("/v1/{endpoint}"))
    }

    pub fn delete(&self, endpoint: &str) -> Request {
        self.request(Method::DELETE, &format!("/v1/{endpoint}"))
    }
}

/// Sends what an operator asked for. Nomad may refuse it, and a scenario may expect that.
pub(super) async fn order<T: DeserializeOwned>(request: Request) -> Result<T, Error> {
    let answer = request.send().await;
    if answer.status >= 400 {
        return Err(Error::Rejected(answer.text().trim().to_owned()));
    }
    answer.json().map_err(|_| unanswered(&request, &answer))
}

/// Sends what the harness needs to know.
pub(super) async fn ask<T: DeserializeOwned>(request: Request) -> Result<T, Error> {
    request.send().await.json().map_err(|refused| unanswered(&request, &refused.0))
}

fn unanswered(request: &Request, answer: &Answer) -> Error {
    Error::Unanswered(format!("{} {}: {answer}", request.method, request.path))
}
