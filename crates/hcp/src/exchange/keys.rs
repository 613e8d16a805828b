//! Issuers' keys: fetched at the first exchange, and again when a token names a key that is not among them.

use std::{collections::HashMap, sync::Arc, time::Duration};

use jsonwebtoken::{DecodingKey, Header, jwk::Jwk};
use parking_lot::Mutex;
use reqwest::Method;
use serde_json::Value;

use super::{Refusal, claims::check_issuer};
use crate::{Settings, Status, loopback::Loopback};

/// For each of two fetches, and so within the 10 s that the SDK allows the whole exchange.
const DEADLINE: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(crate) struct KeyCache(Mutex<HashMap<String, Arc<Vec<Jwk>>>>);

impl KeyCache {
    pub(super) async fn verify(
        &self,
        loopback: &Loopback,
        issuer: &str,
        settings: &Settings,
        header: &Header,
        jwt: &str,
    ) -> Result<(), Status> {
        let named = |key: &Jwk| header.kid.is_none() || key.common.key_id == header.kid;
        let cached = self.0.lock().get(issuer).filter(|keys| keys.iter().any(named)).cloned();
        let keys = match cached {
            Some(keys) => keys,
            None => {
                let keys = Arc::new(discover(loopback, issuer, settings).await?);
                self.0.lock().insert(issuer.to_owned(), keys.clone());
                keys
            }
        };
        let kid = header.kid.as_deref().unwrap_or_default();
        if !keys.iter().any(named) {
            return Err(Refusal::Signature.because(format!("{issuer} publishes no key {kid:?}")));
        }
        let (message, signature) = jwt.rsplit_once('.').unwrap_or_default();
        let verifies = |key: DecodingKey| {
            jsonwebtoken::crypto::verify(signature, message.as_bytes(), &key, header.alg).unwrap_or(false)
        };
        match keys.iter().filter(|key| named(key)).filter_map(|key| DecodingKey::from_jwk(key).ok()).any(verifies) {
            true => Ok(()),
            false => Err(Refusal::Signature.because(format!("the key {kid:?} of {issuer} did not sign this token"))),
        }
    }
}

async fn discover(loopback: &Loopback, issuer: &str, settings: &Settings) -> Result<Vec<Jwk>, Status> {
    let document = get(loopback, &format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/'))).await?;
    check_issuer("the discovery document", &document["issuer"], issuer, settings)?;
    let lacks = |what| Refusal::Discovery.because(format!("{issuer} publishes no {what}"));
    let set = get(loopback, document["jwks_uri"].as_str().ok_or_else(|| lacks("jwks_uri"))?).await?;
    // One key of an unknown kind must not hide the others.
    let keys = set["keys"].as_array().ok_or_else(|| lacks("key set"))?;
    Ok(keys.iter().filter_map(|key| serde_json::from_value(key.clone()).ok()).collect())
}

async fn get(loopback: &Loopback, url: &str) -> Result<Value, Status> {
    let failed = |why: String| Refusal::Discovery.because(format!("GET {url}: {why}"));
    let answer = loopback.fetch(Method::GET, url, DEADLINE, |request| request).await;
    match answer.map_err(|error| failed(error.to_string()))? {
        answer if !answer.status.is_success() => Err(failed(format!("status {}", answer.status))),
        answer => serde_json::from_str(&answer.body).map_err(|error| failed(format!("not JSON: {error}"))),
    }
}
