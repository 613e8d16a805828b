use aws_lc_rs::{
    rand::SystemRandom,
    rsa::KeySize,
    signature::{self, EcdsaKeyPair, Ed25519KeyPair, KeyPair, RsaEncoding, RsaKeyPair},
};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD as BASE64};
use rcgen::PublicKeyData;
use serde_json::{Value, json};
use understudy_binding::{
    Refusal::{BadSignature, KeysUnavailable},
    Status,
};

use crate::jwt::{NOW, login, token};

fn rsa_key() -> (RsaKeyPair, Value) {
    let key = RsaKeyPair::generate(KeySize::Rsa2048).unwrap();
    let modulus = BASE64.encode(key.public_key().modulus().big_endian_without_leading_zero());
    (key, json!({ "kty": "RSA", "kid": "k", "n": modulus, "e": "AQAB" }))
}

fn rsa_sign(key: &RsaKeyPair, encoding: &'static dyn RsaEncoding, message: &[u8]) -> Vec<u8> {
    let mut signature = vec![0; key.public_modulus_len()];
    key.sign(encoding, &SystemRandom::new(), message, &mut signature).unwrap();
    signature
}

#[test]
fn a_key_set_is_searched_by_key_id() {
    let (key, jwk) = rsa_key();
    let sign = |message: &[u8]| rsa_sign(&key, &signature::RSA_PKCS1_SHA256, message);
    for (header, keys, expected) in [
        (json!({ "alg": "RS256", "kid": "k" }), json!([jwk]), None),
        (json!({ "alg": "RS256" }), json!([jwk]), None),
        (json!({ "alg": "RS256", "kid": "other" }), json!([jwk]), Some(BadSignature)),
        (json!({ "alg": "RS512" }), json!([jwk]), Some(BadSignature)),
        (json!({ "alg": "none" }), json!([jwk]), Some(BadSignature)),
        (json!({ "alg": "RS256" }), json!([jwk, { "kty": "new" }]), Some(KeysUnavailable)),
    ] {
        let token = token(header.clone(), &json!({ "iat": NOW }), sign);
        let explanation = login(&json!({}), &token, Some(&json!({ "keys": keys })));
        assert_eq!(explanation.outcome.refusal(), expected, "{header}");
        assert_ne!(explanation.checks[0].status, Status::NotChecked);
        let shown = format!("{explanation} {explanation:?} {}", json!(explanation));
        assert!(token.split('.').all(|part| !shown.contains(part)));
    }
}

#[test]
fn every_asymmetric_algorithm_is_verified_whatever_the_method_lists() {
    let check = |algorithm: &str, jwk: &Value, sign: &dyn Fn(&[u8]) -> Vec<u8>| {
        let token = token(json!({ "alg": algorithm }), &json!({ "iat": NOW }), sign);
        let explanation = login(&json!({ "JWTSupportedAlgs": ["RS256"] }), &token, Some(&json!({ "keys": [jwk] })));
        assert_eq!(explanation.checks[0].status, Status::Passed, "{algorithm}");
    };
    let (key, jwk) = rsa_key();
    for (algorithm, encoding) in [
        ("RS384", &signature::RSA_PKCS1_SHA384),
        ("RS512", &signature::RSA_PKCS1_SHA512),
        ("PS256", &signature::RSA_PSS_SHA256),
        ("PS384", &signature::RSA_PSS_SHA384),
        ("PS512", &signature::RSA_PSS_SHA512),
    ] {
        check(algorithm, &jwk, &|message| rsa_sign(&key, encoding, message));
    }
    for (algorithm, curve, signing) in [
        ("ES256", "P-256", &signature::ECDSA_P256_SHA256_FIXED_SIGNING),
        ("ES384", "P-384", &signature::ECDSA_P384_SHA384_FIXED_SIGNING),
        ("ES512", "P-521", &signature::ECDSA_P521_SHA512_FIXED_SIGNING),
    ] {
        let key = EcdsaKeyPair::generate(signing).unwrap();
        let point = &key.public_key().as_ref()[1..];
        let (x, y) = point.split_at(point.len() / 2);
        let jwk = json!({ "kty": "EC", "crv": curve, "x": BASE64.encode(x), "y": BASE64.encode(y) });
        check(algorithm, &jwk, &|message| key.sign(&SystemRandom::new(), message).unwrap().as_ref().to_vec());
    }
    let key = Ed25519KeyPair::generate().unwrap();
    let jwk = json!({ "kty": "OKP", "crv": "Ed25519", "x": BASE64.encode(key.public_key()) });
    check("EdDSA", &jwk, &|message| key.sign(message).as_ref().to_vec());
}

#[test]
fn a_missing_key_is_told_from_a_wrong_one() {
    let token = token(json!({ "alg": "EdDSA", "kid": "k" }), &json!({ "iat": NOW }), |_| Vec::new());
    let wrong = json!({ "kty": "OKP", "kid": "k", "x": BASE64.encode([1; 32]) });
    for (jwks, expected) in [
        (json!({}), r#"Consul holds no key with id "k""#),
        (json!({ "keys": [wrong] }), "no key that Consul holds verifies the signature"),
    ] {
        let outcome = login(&json!({}), &token, Some(&jwks)).outcome;
        assert_eq!(outcome.to_string(), format!("refused (bad-signature): {expected}"));
    }
}

#[test]
fn a_static_key_may_be_a_public_key_or_a_certificate() {
    let [ours, theirs] = [(); 2].map(|()| rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap());
    let certificate = |key| rcgen::CertificateParams::default().self_signed(key).unwrap().pem();
    let der = ours.serialize_der();
    let key = EcdsaKeyPair::from_pkcs8(&signature::ECDSA_P256_SHA256_FIXED_SIGNING, &der).unwrap();
    let sign = |message: &[u8]| key.sign(&SystemRandom::new(), message).unwrap().as_ref().to_vec();
    let token = token(json!({ "alg": "ES256" }), &json!({ "iat": NOW }), sign) + "\n";
    let spki = base64::engine::general_purpose::STANDARD.encode(ours.subject_public_key_info());
    for (pem, expected) in [
        (format!("-----BEGIN PUBLIC KEY-----\n{spki}\n-----END PUBLIC KEY-----"), Status::Passed),
        (certificate(&ours), Status::Passed),
        (certificate(&theirs), Status::Failed),
        ("unreadable".to_owned(), Status::NotChecked),
    ] {
        assert_eq!(login(&json!({ "JWTValidationPubKeys": [pem] }), &token, None).checks[0].status, expected, "{pem}");
    }
}
