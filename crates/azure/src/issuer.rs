//! Access tokens, and the cache that hands one out for a day.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use serde::Serialize;
use understudy_sim::{Clock, Seed, TokenId};

use crate::{
    App, Identity, TokenVersion,
    directory::Directory,
    entra,
    keys::{Key, Keys},
    refusal::Refusal,
};

const BACKDATING: SignedDuration = SignedDuration::from_secs(300);
/// Azure's SDKs ask again once this little is left. When IMDS itself renews is not published.
const RENEWAL_MARGIN: SignedDuration = SignedDuration::from_secs(300);
/// Smaller than any jump that changes a claim, and larger than the jitter of reading two clocks.
const SMALLEST_JUMP: SignedDuration = SignedDuration::from_millis(500);
const MOST_TOKENS_CACHED: usize = 4096;

pub(crate) struct Issuer {
    pub keys: Keys,
    seed: Seed,
    clock: Clock,
    issued: AtomicU64,
    /// By tenant, object id and the resource as it was spelled.
    cache: Mutex<HashMap<[String; 3], Arc<Token>>>,
}

/// Claims on the virtual clock. They get their real times when signed.
pub(crate) struct Token {
    pub client_id: String,
    claims: Claims,
    not_before: Timestamp,
    renewed: Timestamp,
    expires: Timestamp,
    signed: Mutex<Option<Arc<Signed>>>,
}

pub(crate) struct Signed {
    pub jwt: String,
    pub not_before: Timestamp,
    pub expires_on: i64,
}

#[derive(Serialize)]
struct Header<'a> {
    typ: &'a str,
    alg: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    x5t: Option<&'a str>,
    kid: &'a str,
}

#[derive(Serialize)]
struct Timed<'a> {
    iat: i64,
    nbf: i64,
    exp: i64,
    #[serde(flatten)]
    claims: &'a Claims,
}

#[derive(Serialize)]
struct Claims {
    aud: String,
    iss: String,
    aio: String,
    #[serde(flatten)]
    client: Client,
    #[serde(skip_serializing_if = "Option::is_none")]
    idtyp: Option<&'static str>,
    oid: String,
    rh: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    roles: Vec<String>,
    sub: String,
    tid: String,
    uti: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    xms_mirid: Option<String>,
}

#[derive(Serialize)]
#[serde(tag = "ver")]
enum Client {
    #[serde(rename = "1.0")]
    V1 { appid: String, appidacr: &'static str, idp: String },
    #[serde(rename = "2.0")]
    V2 { azp: String, azpacr: &'static str },
}

impl Issuer {
    pub fn new(seed: Seed, clock: Clock) -> Self {
        Self { keys: Keys::new(seed), seed: seed.derive("token"), clock, issued: 0.into(), cache: Mutex::default() }
    }

    /// The token for this request, and whether it came from the cache. A cached one is not checked against the app.
    pub fn token(
        &self,
        directory: &Directory,
        identity: &Identity,
        resource: &str,
    ) -> Result<(Arc<Token>, bool), Refusal> {
        let issue = || Ok(Arc::new(self.issue(directory, identity, directory.app(resource, identity)?, resource)));
        if !directory.settings.token_cache {
            return Ok((issue()?, false));
        }
        let key = [directory.tenant_id.clone(), identity.object_id.clone(), resource.to_owned()];
        let mut cache = self.cache.lock();
        if let Some(token) = cache.get(&key).filter(|token| self.clock.now() < token.renewed) {
            return Ok((token.clone(), true));
        }
        let token = issue()?;
        if cache.len() >= MOST_TOKENS_CACHED {
            cache.clear();
        }
        cache.insert(key, token.clone());
        Ok((token, false))
    }

    fn issue(&self, directory: &Directory, identity: &Identity, app: &App, resource: &str) -> Token {
        let now = self.clock.now();
        let not_before = now - BACKDATING;
        let expires = now.checked_add(directory.settings.token_lifetime).unwrap_or(Timestamp::MAX);
        let unique = self.seed.nth(self.issued.fetch_add(1, Ordering::Relaxed));
        let iss = entra::issuer(&directory.tenant_id, app.token_version);
        let client_id = identity.client_id.clone();
        let (aud, client) = match app.token_version {
            TokenVersion::V1 => (resource, Client::V1 { appid: client_id.clone(), appidacr: "2", idp: iss.clone() }),
            TokenVersion::V2 => (&*app.app_id, Client::V2 { azp: client_id.clone(), azpacr: "2" }),
        };
        let mirid = || identity.resource_id(&directory.settings.vm).replacen("resourceGroups", "resourcegroups", 1);
        let claims = Claims {
            aud: aud.to_owned(),
            iss,
            aio: TokenId::new(unique.nth(0), now).base64(),
            client,
            idtyp: app.idtyp.then_some("app"),
            oid: identity.object_id.clone(),
            rh: format!("1.{}.", TokenId::new(unique.nth(1), now).base64()),
            roles: app.assignments.get(&identity.name).cloned().unwrap_or_default(),
            sub: identity.object_id.clone(),
            tid: directory.tenant_id.clone(),
            // Verifiers age a token by comparing its id with `iat`, so the id is backdated too.
            uti: TokenId::new(unique, not_before).base64(),
            xms_mirid: app.xms_mirid.then(mirid),
        };
        let renewed = expires - RENEWAL_MARGIN.min(expires.duration_since(now) / 2);
        Token { client_id, claims, not_before, renewed, expires, signed: Mutex::default() }
    }
}

impl Token {
    /// Whole seconds, rounded up so that a fresh token shows its full lifetime.
    pub fn expires_in(&self, clock: &Clock) -> i64 {
        self.expires.duration_since(clock.now()).as_secs_f64().ceil() as i64
    }

    /// The same bytes until the clock jumps; then the same claims, that much older.
    pub fn signed(&self, key: &Key, clock: &Clock) -> Arc<Signed> {
        let mut signed = self.signed.lock();
        let not_before = clock.to_real(self.not_before);
        signed.take_if(|signed| signed.not_before.duration_since(not_before) > SMALLEST_JUMP);
        signed.get_or_insert_with(|| Arc::new(self.sign(key, not_before))).clone()
    }

    fn sign(&self, key: &Key, not_before: Timestamp) -> Signed {
        let x5t = matches!(self.claims.client, Client::V1 { .. }).then_some(&*key.thumbprint);
        let header = Header { typ: "JWT", alg: key.signing.algorithm(), x5t, kid: &key.thumbprint };
        let nbf = not_before.as_second();
        let exp = nbf + self.expires.duration_since(self.not_before).as_secs();
        let jwt = key.signing.sign_jwt(&header, &Timed { iat: nbf, nbf, exp, claims: &self.claims });
        Signed { jwt, not_before, expires_on: exp }
    }
}
