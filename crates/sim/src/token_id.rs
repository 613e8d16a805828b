use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use jiff::Timestamp;

use crate::seed::{Seed, hyphenated};

/// A JWT's id, which hides the virtual time at which the JWT was issued.
///
/// A JWT that left the harness cannot be signed again when the clock jumps. A fake that verifies one reads the issue
/// time back from its id, and so ages it with nothing stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TokenId([u8; 16]);

impl TokenId {
    pub fn new(unique: Seed, issued: Timestamp) -> Self {
        let mut id = [0; 16];
        id[..8].copy_from_slice(&unique.bytes()[..8]);
        id[11..].copy_from_slice(&issued.as_second().to_be_bytes()[3..]);
        Self(mask(id))
    }

    /// The virtual issue time in a `jti` or `uti`; `None` for an id made elsewhere.
    pub fn issued_at(id: &str) -> Option<Timestamp> {
        let bytes = hex::decode(id.replace('-', "")).ok().or_else(|| BASE64_URL_SAFE_NO_PAD.decode(id).ok())?;
        let id = mask(bytes.try_into().ok()?);
        if id[8..11] != [0; 3] {
            return None;
        }
        Timestamp::from_second(i64::from_be_bytes(id[8..].try_into().ok()?)).ok()
    }

    /// The form of Nomad's `jti`.
    pub fn uuid(&self) -> String {
        hyphenated(&self.0)
    }

    /// The form of Entra's `uti`.
    pub fn base64(&self) -> String {
        BASE64_URL_SAFE_NO_PAD.encode(self.0)
    }
}

/// Makes the second half look random. It is its own inverse.
fn mask(mut id: [u8; 16]) -> [u8; 16] {
    let pad = Seed::new(u64::from_be_bytes(id[..8].try_into().expect("eight bytes"))).bytes();
    id[8..].iter_mut().zip(pad).for_each(|(byte, pad)| *byte ^= pad);
    id
}
