use std::{error::Error, time::Duration};

use futures::future::join_all;
use url::Url;

use crate::{Key, parse_jwks};

const LARGEST_JWKS: usize = 1 << 20;

/// The Nomad agents whose keys are wanted.
#[derive(Clone, Debug)]
pub struct Sources {
    pub agents: Vec<Source>,
    /// For each fetch, from connecting to the last byte.
    pub timeout: Duration,
}

/// One agent's JWKS.
#[derive(Clone, Debug)]
pub struct Source {
    pub(crate) http: reqwest::Client,
    pub(crate) url: Url,
    /// What the log calls it: its origin, which leaves out any password.
    pub(crate) label: String,
}

impl Source {
    pub fn new(http: reqwest::Client, url: Url) -> Self {
        Self { label: url.origin().ascii_serialization(), http, url }
    }
}

/// The union of what the sources listed, and why some listed nothing.
#[derive(Clone, Debug, Default)]
pub struct Fetched {
    pub keys: Vec<Key>,
    pub failures: Vec<String>,
}

impl Sources {
    pub async fn fetch(&self) -> Fetched {
        let mut fetched = Fetched::default();
        let answers = join_all(self.agents.iter().map(|source| self.fetch_one(source))).await;
        for (source, keys) in self.agents.iter().zip(answers) {
            match keys {
                Ok(keys) => fetched.keys = union(fetched.keys, keys),
                Err(cause) => fetched.failures.push(format!("{}: {cause}", source.label)),
            }
        }
        fetched
    }

    async fn fetch_one(&self, Source { http, url, .. }: &Source) -> Result<Vec<Key>, String> {
        let cause = |error: reqwest::Error| match error.is_timeout() {
            true => format!("no answer within {:?}", self.timeout),
            false => {
                let error = error.without_url();
                std::iter::successors(Some(&error as &dyn Error), |&error| error.source())
                    .last()
                    .unwrap_or(&error)
                    .to_string()
            }
        };
        let mut response = http.get(url.clone()).timeout(self.timeout).send().await.map_err(cause)?;
        if !response.status().is_success() {
            return Err(format!("status {}", response.status()));
        }
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(cause)? {
            body.extend_from_slice(&chunk);
            if body.len() > LARGEST_JWKS {
                return Err("the answer is larger than 1 MiB".to_owned());
            }
        }
        parse_jwks(&body)
    }
}

impl Fetched {
    /// What a target that holds `held` should hold next. A source that failed may be the one that still lists a key.
    pub(crate) fn merged_with<T: PartialEq + Clone>(&self, held: &[T], form: impl Fn(&Key) -> T) -> Vec<T> {
        let listed: Vec<_> = self.keys.iter().map(form).collect();
        let kept = held.iter().filter(|key| !self.failures.is_empty() || listed.contains(key));
        union(kept.cloned().collect(), listed)
    }
}

fn union<T: PartialEq>(mut all: Vec<T>, more: Vec<T>) -> Vec<T> {
    for item in more {
        if !all.contains(&item) {
            all.push(item);
        }
    }
    all
}
