use aws_lc_rs::{
    encoding::AsDer,
    signature::{ED25519, ParsedPublicKey, RSA_PKCS1_2048_8192_SHA256, RsaPublicKeyComponents},
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde::Deserialize;
use serde_json::{Value, json};

const MOST_KEYS: usize = 1000;
const SHORTEST_MODULUS_BYTES: usize = 256;

/// One public key, as Nomad lists it and as Consul takes it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Key {
    pub jwk: Value,
    /// `PUBLIC KEY`, because Consul refuses `RSA PUBLIC KEY`.
    pub pem: String,
}

/// The keys of a JWKS. One key that cannot be read spoils the set, as it does for Consul.
pub fn parse_jwks(body: &[u8]) -> Result<Vec<Key>, String> {
    Some(parse_keys(body)?).filter(|keys| !keys.is_empty()).ok_or_else(|| "the JWKS lists no key".to_owned())
}

pub(crate) fn parse_keys(body: &[u8]) -> Result<Vec<Key>, String> {
    #[derive(Deserialize)]
    struct Jwks {
        keys: Vec<Value>,
    }
    let Jwks { keys } = serde_json::from_slice(body).map_err(|error| format!("not a JWKS: {error}"))?;
    if keys.len() > MOST_KEYS {
        return Err(format!("the JWKS lists more than {MOST_KEYS} keys"));
    }
    keys.into_iter().map(Key::from_jwk).collect()
}

pub(crate) fn to_jwks(keys: &[Key]) -> String {
    json!({ "keys": keys.iter().map(|key| &key.jwk).collect::<Vec<_>>() }).to_string()
}

impl Key {
    fn from_jwk(jwk: Value) -> Result<Self, String> {
        let member = |name: &str| BASE64_URL_SAFE_NO_PAD.decode(jwk[name].as_str()?).ok().filter(|it| !it.is_empty());
        let parse = || match (jwk["kty"].as_str()?, jwk["crv"].as_str()) {
            ("RSA", _) => {
                let n = member("n").filter(|n| n.len() >= SHORTEST_MODULUS_BYTES)?;
                RsaPublicKeyComponents { n, e: member("e")? }.to_parsed_public_key(&RSA_PKCS1_2048_8192_SHA256).ok()
            }
            ("OKP", Some("Ed25519")) => ParsedPublicKey::new(&ED25519, member("x")?).ok(),
            _ => None,
        };
        let der = parse().and_then(|key| key.as_der().ok());
        let der = der.ok_or_else(|| format!("key {} is not a whole RSA or Ed25519 public key", jwk["kid"]))?;
        let config = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
        Ok(Self { pem: pem::encode_config(&pem::Pem::new("PUBLIC KEY", der.as_ref()), config), jwk })
    }
}
