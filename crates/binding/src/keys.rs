//! Checks a signature against static keys or a key set.

use aws_lc_rs::{
    encoding::AsDer,
    signature::{self, RsaPublicKeyComponents, UnparsedPublicKey, VerificationAlgorithm},
};
use base64::Engine;
use rustls_pki_types::{CertificateDer, SubjectPublicKeyInfoDer, pem::PemObject};
use serde_json::Value;

use crate::{
    Refusal, Refused,
    checks::Finding,
    jwt::{BASE64, Jwt},
    settings::KeySource,
};

/// A key in a form that aws-lc reads, or `None` for one that we cannot use though Consul might.
type Key = Option<Vec<u8>>;

pub(crate) fn check_signature(jwt: &Jwt, source: &KeySource, jwks: Option<&Value>) -> Finding {
    let name = jwt.header.alg.as_deref().unwrap_or_default();
    let kid = jwt.header.kid.as_deref().filter(|kid| !kid.is_empty());
    let bad = |reason: String, remedy: &str| Finding::Failed(Refused::new(Refusal::BadSignature, reason, remedy));
    let Some(algorithm) = algorithm(name).filter(|_| jwt.header.crit.is_none()) else {
        let reason = format!("Consul cannot verify algorithm {name:?}, or a header with `crit`");
        return bad(reason, "sign the JWT with an RSA, ECDSA or Ed25519 key");
    };
    let (keys, remedy): (Vec<Key>, _) = match (source, jwks) {
        (KeySource::Static(pems), _) => {
            (pems.iter().map(|pem| from_pem(pem)).collect(), "add the issuer's current key to JWTValidationPubKeys")
        }
        (_, None) => return Finding::NotChecked("the keys that Consul holds were not given".to_owned()),
        (_, Some(jwks)) => {
            let Some(listed) = listed_keys(jwks) else {
                let reason = "the key set is not a JWKS, or has a key of unknown `kty`";
                return Finding::Failed(Refused::new(Refusal::KeysUnavailable, reason, "serve a well-formed JWKS"));
            };
            let named = listed.iter().filter(|jwk| kid.is_none_or(|kid| jwk["kid"] == kid));
            (named.map(from_jwk).collect(), "publish the key, then save the auth method again to drop Consul's cache")
        }
    };
    let verifies = |key| UnparsedPublicKey::new(algorithm, key).verify(jwt.signed.as_bytes(), &jwt.signature).is_ok();
    if keys.iter().flatten().any(verifies) {
        Finding::Passed(format!("a key verifies this {name} signature"))
    } else if keys.contains(&None) {
        Finding::NotChecked("one of the keys could not be read, and no other verifies the signature".to_owned())
    } else if let Some(kid) = kid.filter(|_| keys.is_empty()) {
        bad(format!("Consul holds no key with id {kid:?}"), remedy)
    } else {
        bad("no key that Consul holds verifies the signature".to_owned(), remedy)
    }
}

fn algorithm(name: &str) -> Option<&'static dyn VerificationAlgorithm> {
    Some(match name {
        // Go accepts short RSA keys.
        "RS256" => &signature::RSA_PKCS1_1024_8192_SHA256_FOR_LEGACY_USE_ONLY,
        "RS384" => &signature::RSA_PKCS1_2048_8192_SHA384,
        "RS512" => &signature::RSA_PKCS1_1024_8192_SHA512_FOR_LEGACY_USE_ONLY,
        "PS256" => &signature::RSA_PSS_2048_8192_SHA256,
        "PS384" => &signature::RSA_PSS_2048_8192_SHA384,
        "PS512" => &signature::RSA_PSS_2048_8192_SHA512,
        "ES256" => &signature::ECDSA_P256_SHA256_FIXED,
        "ES384" => &signature::ECDSA_P384_SHA384_FIXED,
        "ES512" => &signature::ECDSA_P521_SHA512_FIXED,
        "EdDSA" => &signature::ED25519,
        _ => return None,
    })
}

fn from_pem(pem: &str) -> Key {
    if let Ok(key) = SubjectPublicKeyInfoDer::from_pem_slice(pem.as_bytes()) {
        return Some(key.to_vec());
    }
    let certificate = CertificateDer::from_pem_slice(pem.as_bytes()).ok()?;
    Some(webpki::EndEntityCert::try_from(&certificate).ok()?.subject_public_key_info().to_vec())
}

/// One key of unknown type spoils the whole set for Consul.
fn listed_keys(jwks: &Value) -> Option<&[Value]> {
    let keys = match jwks.as_object()?.get("keys") {
        None | Some(Value::Null) => &[],
        Some(keys) => keys.as_array()?.as_slice(),
    };
    keys.iter().all(|jwk| matches!(jwk["kty"].as_str(), Some("RSA" | "EC" | "OKP" | "oct"))).then_some(keys)
}

fn from_jwk(jwk: &Value) -> Key {
    let field = |name| BASE64.decode(jwk[name].as_str()?).ok();
    let integer = |name| Some(field(name)?.into_iter().skip_while(|&byte| byte == 0).collect::<Vec<_>>());
    match jwk["kty"].as_str()? {
        "RSA" => Some(RsaPublicKeyComponents { n: integer("n")?, e: integer("e")? }.as_der().ok()?.as_ref().to_vec()),
        "EC" => Some([vec![4], field("x")?, field("y")?].concat()),
        "OKP" => field("x"),
        _ => None,
    }
}
