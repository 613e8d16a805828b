//! Entra's signing keys, which all tenants share.

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD},
};
use rcgen::{CertificateParams, DnType, KeyPair};
use serde_json::{Value, json};
use std::sync::OnceLock;
use understudy_sim::{KeySource, PublicKey, Seed, SigningKey};

pub(crate) struct Keys {
    signer: Slot,
    /// Entra publishes several keys at once, which catches a verifier that takes the first.
    spare: Slot,
}

struct Slot {
    source: KeySource,
    key: OnceLock<Key>,
}

pub(crate) struct Key {
    pub signing: SigningKey,
    /// The certificate's SHA-1, which is both `kid` and `x5t`.
    pub thumbprint: String,
    certificate: String,
}

impl Keys {
    pub fn new(seed: Seed) -> Self {
        let sources = [0, 1].map(|index| KeySource::new(seed.derive("key").nth(index)));
        KeySource::prefetch(sources.clone());
        let [signer, spare] = sources.map(|source| Slot { source, key: OnceLock::new() });
        Self { signer, spare }
    }

    pub async fn signer(&self) -> &Key {
        self.signer.key().await
    }

    pub async fn published(&self) -> [&Key; 2] {
        [self.spare.key().await, self.signer().await]
    }
}

impl Slot {
    async fn key(&self) -> &Key {
        let signing = self.source.get().await;
        self.key.get_or_init(|| Key::certified(signing))
    }
}

impl Key {
    fn certified(signing: SigningKey) -> Self {
        let pair = KeyPair::try_from(signing.pkcs8_der()).expect("rcgen reads PKCS#8");
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, "Understudy fake Entra");
        let certificate = params.self_signed(&pair).expect("fixed parameters make a valid certificate");
        let thumbprint = BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, certificate.der()));
        Self { signing, thumbprint, certificate: BASE64_STANDARD.encode(certificate.der()) }
    }

    /// Like Entra's, it has no `alg`.
    pub fn jwk(&self) -> Value {
        let PublicKey::Rsa { n, e } = self.signing.public() else { unreachable!("a key source gives RSA keys") };
        let id = &self.thumbprint;
        json!({"kty": "RSA", "use": "sig", "kid": id, "x5t": id, "n": n, "e": e, "x5c": [self.certificate]})
    }
}
