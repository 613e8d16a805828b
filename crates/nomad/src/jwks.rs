//! The JWKS document, byte for byte as Nomad writes it.

use std::io::Write;

use axum::body::Bytes;
use flate2::{Compression, write::GzEncoder};
use understudy_sim::{PublicKey, SigningKey};

pub const JWKS_PATH: &str = "/.well-known/jwks.json";

#[derive(Clone)]
pub(crate) struct Jwks {
    pub plain: Bytes,
    pub gzip: Bytes,
}

impl Jwks {
    /// Keys stand in the order of their ids, so the one that signs may be anywhere.
    pub fn new(mut keys: Vec<(String, SigningKey)>) -> Self {
        keys.sort_by(|a, b| a.0.cmp(&b.0));
        let jwk = |(kid, key): &(String, SigningKey)| match key.public() {
            PublicKey::Rsa { n, e } => {
                format!(r#"{{"use":"sig","kty":"RSA","kid":"{kid}","alg":"RS256","n":"{n}","e":"{e}"}}"#)
            }
            PublicKey::Ed25519 { x } => {
                format!(r#"{{"use":"sig","kty":"OKP","kid":"{kid}","crv":"Ed25519","alg":"EdDSA","x":"{x}"}}"#)
            }
        };
        let plain = format!(r#"{{"keys":[{}]}}"#, keys.iter().map(jwk).collect::<Vec<_>>().join(","));
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        let gzip = encoder.write_all(plain.as_bytes()).and_then(|()| encoder.finish()).expect("memory takes writes");
        Self { plain: plain.into(), gzip: gzip.into() }
    }
}
