//! Real Nomad's keys, under the names that scenarios give them.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use axum::{
    Router,
    body::Bytes,
    http::{Method, StatusCode, Uri, header},
    response::IntoResponse,
};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;
use understudy_nomad::{JWKS_PATH, KeyName, KeyState};
use understudy_sim::ServedKeys;

use super::{
    api::{Api, ask, order},
    proxy::pass_on,
};
use crate::Error;

const STATES: [KeyState; 4] = [KeyState::Prepublished, KeyState::Active, KeyState::Inactive, KeyState::Rekeying];

/// The keyring of a real cluster, as its API last told it.
#[derive(Clone)]
pub struct RealKeyring(Arc<Mutex<Known>>);

struct Known {
    api: Api,
    max_age: Option<Duration>,
    /// Every key that was ever listed, oldest first. One that is gone has no state.
    keys: Vec<(String, Option<KeyState>)>,
    unread: Vec<(KeyName, Option<KeyState>)>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Listed {
    #[serde(rename = "KeyID")]
    id: String,
    create_time: i64,
    state: String,
}

impl RealKeyring {
    pub(super) fn new(api: Api, max_age: Option<Duration>) -> Self {
        Self(Arc::new(Mutex::new(Known { api, max_age, keys: Vec::new(), unread: Vec::new() })))
    }

    pub(super) fn follow_restart(&self, api: Api, max_age: Option<Duration>) {
        let mut known = self.0.lock();
        (known.api, known.max_age) = (api, max_age);
    }

    pub(super) fn api(&self) -> Api {
        self.0.lock().api.clone()
    }

    /// The server's own address.
    pub fn url(&self) -> String {
        self.api().url().to_owned()
    }

    pub fn name_of(&self, id: &str) -> Option<KeyName> {
        self.0.lock().keys.iter().zip(1..).find_map(|((known, _), number)| (known == id).then_some(KeyName(number)))
    }

    pub fn keys(&self) -> Vec<(KeyName, KeyState)> {
        self.0
            .lock()
            .keys
            .iter()
            .zip(1..)
            .filter_map(|((_, state), number)| Some((KeyName(number), (*state)?)))
            .collect()
    }

    /// The changes since this was last asked. `None` is a removal.
    pub fn take_changes(&self) -> Vec<(KeyName, Option<KeyState>)> {
        std::mem::take(&mut self.0.lock().unread)
    }

    pub async fn jwks(&self) -> Bytes {
        self.api().request(Method::GET, JWKS_PATH).send().await.body
    }

    /// Returns the new key's name and id.
    pub async fn rotate(&self, prepublish: Option<Duration>, is_full: bool) -> Result<(KeyName, String), Error> {
        let mut request = self.api().put("operator/keyring/rotate");
        if let Some(wait) = prepublish {
            let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default() + wait;
            request = request.query("publish_time", &time.as_nanos().to_string());
        }
        let made: Value = order(if is_full { request.query("full", "true") } else { request }).await?;
        let id = made["Key"]["KeyID"].as_str().unwrap_or_default().to_owned();
        self.refresh().await?;
        Ok((self.name_of(&id).ok_or_else(|| Error::Unanswered(format!("the new key {id} is not listed")))?, id))
    }

    pub async fn remove(&self, name: KeyName, force: bool) -> Result<(), Error> {
        let known = self.0.lock().keys.get(name.0 as usize - 1).map(|(id, _)| id.clone());
        let id = known.unwrap_or_else(|| "00000000-0000-0000-0000-000000000000".to_owned());
        order::<Value>(self.api().delete("operator/keyring/key").named(&id).query("force", &force.to_string())).await?;
        self.refresh().await
    }

    pub(super) async fn refresh(&self) -> Result<(), Error> {
        let mut listed: Vec<Listed> = ask(self.api().get("operator/keyring/keys")).await?;
        listed.sort_by_key(|key| key.create_time);
        let Known { keys, unread, .. } = &mut *self.0.lock();
        for key in &listed {
            if keys.iter().all(|(id, _)| *id != key.id) {
                keys.push((key.id.clone(), None));
            }
        }
        for ((id, state), number) in keys.iter_mut().zip(1..) {
            let now = listed.iter().find(|key| key.id == *id);
            let now = now.and_then(|key| STATES.into_iter().find(|state| state.name() == key.state));
            if std::mem::replace(state, now) != now {
                unread.push((KeyName(number), now));
            }
        }
        Ok(())
    }

    /// Routes that relay what the fake issuer also serves, and nothing else: the rest of the API runs programs.
    pub fn router(&self) -> Router {
        let keyring = self.clone();
        Router::new().fallback(move |method: Method, uri: Uri| async move {
            let path = uri.path();
            let is_plain = |rest: &str| rest.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/-".contains(&byte));
            let is_served = [JWKS_PATH, "/.well-known/openid-configuration"].contains(&path)
                || path.strip_prefix("/v1/operator/keyring/").is_some_and(is_plain);
            if !is_served {
                return StatusCode::NOT_FOUND.into_response();
            }
            let mut answer = keyring.api().request(method, &uri.to_string()).send().await;
            if path != JWKS_PATH || !answer.is_ok() {
                return pass_on(&answer);
            }
            let own = answer.headers.remove(header::CACHE_CONTROL);
            let own = own.and_then(|value| value.to_str().ok()?.strip_prefix("max-age=")?.parse().ok());
            let max_age = keyring.0.lock().max_age.or(own.map(Duration::from_secs)).filter(|age| !age.is_zero());
            let caching = max_age.map(|age| [(header::CACHE_CONTROL, format!("max-age={}", age.as_secs()))]);
            let served = axum::Extension(ServedKeys { jwks: answer.body.clone(), max_age });
            (caching, served, pass_on(&answer)).into_response()
        })
    }
}
