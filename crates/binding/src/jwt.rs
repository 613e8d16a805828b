//! Takes a compact JWT apart as go-jose does. No error repeats any of the token.

use base64::{
    Engine, alphabet,
    engine::{GeneralPurpose, general_purpose::NO_PAD},
};
use serde::Deserialize;
use serde_json::Value;

/// The longest JWT that is decoded, in bytes.
pub(crate) const MAX_JWT_LENGTH: usize = 1 << 20;

pub(crate) const BASE64: GeneralPurpose =
    GeneralPurpose::new(&alphabet::URL_SAFE, NO_PAD.with_decode_allow_trailing_bits(true));

#[derive(Deserialize)]
pub(crate) struct Header {
    pub alg: Option<String>,
    pub kid: Option<String>,
    pub crit: Option<Value>,
}

pub(crate) struct Jwt {
    pub header: Header,
    /// An empty string if the payload is not JSON, which Consul finds out only after the signature.
    pub claims: Value,
    pub signed: String,
    pub signature: Vec<u8>,
}

/// What a token claims, whether or not anybody signed it.
pub fn unverified_claims(token: &str) -> Option<Value> {
    Jwt::decode(token).ok().map(|jwt| jwt.claims)
}

/// The key that a token says it was signed with.
pub fn unverified_key_id(token: &str) -> Option<String> {
    Jwt::decode(token).ok()?.header.kid
}

impl Jwt {
    pub fn decode(token: &str) -> Result<Self, &'static str> {
        let token: String = token.split_whitespace().collect();
        let [header, payload, signature] = token.splitn(4, '.').collect::<Vec<_>>()[..] else {
            return Err("the token does not have three parts separated by dots");
        };
        let decode = |part| BASE64.decode(part).map_err(|_| "a part of the token is not unpadded base64url");
        let (header, payload, signature) = (decode(header)?, decode(payload)?, decode(signature)?);
        Ok(Self {
            signed: format!("{}.{}", BASE64.encode(&header), BASE64.encode(&payload)),
            header: serde_json::from_slice(&header).map_err(|_| "the token's first part is not a JWT header")?,
            claims: serde_json::from_str(&String::from_utf8_lossy(&payload)).unwrap_or_else(|_| "".into()),
            signature,
        })
    }
}
