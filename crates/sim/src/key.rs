use std::{
    collections::HashMap,
    sync::{Arc, LazyLock, OnceLock},
};

use aws_lc_rs::{
    rand::SystemRandom,
    signature::{Ed25519KeyPair, KeyPair, RSA_PKCS1_SHA256, RsaKeyPair},
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use parking_lot::Mutex;
use rand_chacha::{ChaCha20Rng, rand_core::SeedableRng};
use rsa::pkcs8::EncodePrivateKey;
use serde::Serialize;

use crate::Seed;

/// Scenarios that share a seed share their keys, so a process generates each once.
static GENERATED: LazyLock<Mutex<HashMap<Seed, Slot>>> = LazyLock::new(Mutex::default);
const MOST_KEYS_KEPT: usize = 512;

type Slot = Arc<OnceLock<SigningKey>>;

/// An RSA-2048 key that follows from a seed. Generating one takes about 40 ms, so that waits until it is asked for.
#[derive(Clone)]
pub struct KeySource {
    seed: Seed,
    slot: Slot,
}

impl KeySource {
    pub fn new(seed: Seed) -> Self {
        let mut generated = GENERATED.lock();
        if generated.len() >= MOST_KEYS_KEPT {
            generated.clear();
        }
        Self { seed, slot: generated.entry(seed).or_default().clone() }
    }

    /// Generates these keys in order, in the background, on all cores.
    pub fn prefetch(sources: impl IntoIterator<Item = KeySource>) {
        let missing: Vec<_> = sources.into_iter().filter(|source| source.slot.get().is_none()).collect();
        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(missing.len());
        let queue = Arc::new(Mutex::new(missing.into_iter()));
        for _ in 0..threads {
            let queue = queue.clone();
            std::thread::spawn(move || {
                for key in std::iter::from_fn(|| queue.lock().next()) {
                    // A first signature takes long: aws-lc gathers entropy for 20 ms, and sets up its blinding.
                    key.generate().sign_jwt(&(), &());
                }
            });
        }
    }

    pub async fn get(&self) -> SigningKey {
        if let Some(key) = self.slot.get() {
            return key.clone();
        }
        let source = self.clone();
        match tokio::task::spawn_blocking(move || source.generate()).await {
            Ok(key) => key,
            // The runtime is shutting down.
            Err(_) => self.generate(),
        }
    }

    fn generate(&self) -> SigningKey {
        self.slot.get_or_init(|| SigningKey::rsa(self.seed)).clone()
    }
}

/// A private key that signs JWTs.
#[derive(Clone)]
pub struct SigningKey(Arc<Material>);

struct Material {
    pair: Pair,
    public: PublicKey,
    pkcs8: Vec<u8>,
}

enum Pair {
    Rsa(RsaKeyPair),
    Ed25519(Ed25519KeyPair),
}

/// A public key's members as a JWK holds them: unpadded base64url.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PublicKey {
    Rsa { n: String, e: String },
    Ed25519 { x: String },
}

impl SigningKey {
    /// `rsa` generates because it takes a seeded generator; aws-lc signs because it is seven times faster.
    fn rsa(seed: Seed) -> Self {
        let key = rsa::PrivateKey::new(&mut ChaCha20Rng::from_seed(seed.bytes()), 2048).expect("2048 is a valid size");
        let pkcs8 = key.to_pkcs8_der().expect("a new key encodes").as_bytes().to_vec();
        let pair = RsaKeyPair::from_pkcs8(&pkcs8).expect("aws-lc reads PKCS#8");
        let public = PublicKey::Rsa {
            n: BASE64.encode(pair.public_key().modulus().big_endian_without_leading_zero()),
            e: BASE64.encode(pair.public_key().exponent().big_endian_without_leading_zero()),
        };
        Self(Arc::new(Material { pair: Pair::Rsa(pair), public, pkcs8 }))
    }

    pub fn ed25519(seed: Seed) -> Self {
        let pair = Ed25519KeyPair::from_seed_unchecked(&seed.bytes()).expect("any 32 bytes are a key");
        let public = PublicKey::Ed25519 { x: BASE64.encode(pair.public_key()) };
        let pkcs8 = pair.to_pkcs8v1().expect("a new key encodes").as_ref().to_vec();
        Self(Arc::new(Material { pair: Pair::Ed25519(pair), public, pkcs8 }))
    }

    /// The JOSE name of the algorithm.
    pub fn algorithm(&self) -> &'static str {
        match self.0.pair {
            Pair::Rsa(_) => "RS256",
            Pair::Ed25519(_) => "EdDSA",
        }
    }

    pub fn public(&self) -> &PublicKey {
        &self.0.public
    }

    /// The private key, for an issuer that also publishes it in a certificate.
    pub fn pkcs8_der(&self) -> &[u8] {
        &self.0.pkcs8
    }

    /// A compact JWT. The caller chooses the members and their order, so it can be as odd as a test needs.
    pub fn sign_jwt(&self, header: &impl Serialize, claims: &impl Serialize) -> String {
        let mut jwt = BASE64.encode(serde_json::to_vec(header).expect("a header is JSON"));
        jwt.push('.');
        BASE64.encode_string(serde_json::to_vec(claims).expect("claims are JSON"), &mut jwt);
        let signature = match &self.0.pair {
            Pair::Rsa(pair) => {
                let mut signature = vec![0; pair.public_modulus_len()];
                pair.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), jwt.as_bytes(), &mut signature)
                    .expect("the buffer has the key's length");
                signature
            }
            Pair::Ed25519(pair) => pair.sign(jwt.as_bytes()).as_ref().to_vec(),
        };
        jwt.push('.');
        BASE64.encode_string(signature, &mut jwt);
        jwt
    }
}
