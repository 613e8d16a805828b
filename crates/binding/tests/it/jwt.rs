use aws_lc_rs::{
    rsa::KeySize,
    signature::{self, EcdsaKeyPair, KeyPair, RsaKeyPair},
};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD as BASE64};
use jiff::Timestamp;
use rcgen::PublicKeyData;
use serde_json::{Value, json};
use understudy_binding::{
    Explanation, Presented,
    Refusal::{self, *},
    Release, Status, explain,
};

const NOW: i64 = 1_800_000_000;

fn token(header: Value, claims: &Value, sign: impl Fn(&[u8]) -> Vec<u8>) -> String {
    let signed = [&header, claims].map(|part| BASE64.encode(part.to_string())).join(".");
    format!("{signed}.{}", BASE64.encode(sign(signed.as_bytes())))
}

fn login(config: &Value, token: &str, jwks: Option<&Value>) -> Explanation {
    let acl = crate::acl(config.clone(), vec![crate::rule("", "service", "s")]);
    explain(&acl, "m", &Presented::Jwt { token, now: Timestamp::from_second(NOW).unwrap(), jwks }, Release::V1_8)
}

fn refusal(config: &Value, claims: &Value) -> Option<Refusal> {
    login(config, &token(json!({ "alg": "RS256" }), claims, |_| Vec::new()), None).outcome.refusal()
}

#[test]
fn claims_are_checked_in_consuls_order_with_its_leeways() {
    let (plain, bound) = (json!({}), json!({ "BoundIssuer": "i", "boundaudiences": "a" }));
    let discovery = json!({ "OIDCDiscoveryURL": "i", "JWTSupportedAlgs": ["ES256"] });
    for (config, claims, expected) in [
        (&plain, json!({ "exp": NOW - 60 }), None),
        (&plain, json!({ "exp": NOW - 61 }), Some(Expired)),
        (&json!({ "ClockSkewLeeway": -1 }), json!({ "exp": NOW - 1 }), Some(Expired)),
        (&json!({ "ClockSkewLeeway": 300 }), json!({ "exp": NOW - 1 }), Some(Expired)),
        (&plain, json!({ "iat": NOW - 210 }), None),
        (&plain, json!({ "iat": NOW - 211 }), Some(Expired)),
        (&plain, json!({ "exp": NOW + 211 }), Some(NotYetValid)),
        (&plain, json!({ "iat": NOW + 61 }), Some(NotYetValid)),
        (&plain, json!({ "iat": NOW + 61, "nbf": NOW }), Some(IssuedInFuture)),
        (&plain, json!({ "iat": NOW, "exp": 1e30 }), Some(Expired)),
        (&plain, json!({ "iat": NOW, "aud": "a" }), Some(WrongAudience)),
        (&plain, json!({ "iat": NOW, "sub": 1 }), Some(BadClaim)),
        (&bound, json!({ "iss": "x" }), Some(NoTimeClaim)),
        (&bound, json!({ "iat": 1, "iss": "x" }), Some(WrongIssuer)),
        (&bound, json!({ "iat": NOW, "iss": "i" }), Some(WrongAudience)),
        (&bound, json!({ "iat": NOW, "iss": "i", "aud": ["b", "a"] }), None),
        (&discovery, json!({ "iss": "i", "exp": NOW - 1 }), Some(Expired)),
        (&discovery, json!({ "iss": "i", "exp": NOW + 999 }), Some(UnsupportedAlgorithm)),
        (&json!({ "OIDCDiscoveryURL": "i" }), json!({ "iss": "i", "exp": NOW + 999, "aud": "a" }), None),
    ] {
        assert_eq!(refusal(config, &claims), expected, "{config} {claims}");
    }
}

#[test]
fn a_key_set_is_searched_by_key_id() {
    let key = RsaKeyPair::generate(KeySize::Rsa2048).unwrap();
    let sign = |message: &[u8]| {
        let mut signature = vec![0; key.public_modulus_len()];
        key.sign(&signature::RSA_PKCS1_SHA256, &aws_lc_rs::rand::SystemRandom::new(), message, &mut signature).unwrap();
        signature
    };
    let modulus = BASE64.encode(key.public_key().modulus().big_endian_without_leading_zero());
    let jwk = json!({ "kty": "RSA", "kid": "k", "n": modulus, "e": "AQAB" });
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
fn a_static_key_may_be_a_public_key_or_a_certificate() {
    let [ours, theirs] = [(); 2].map(|()| rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap());
    let certificate = |key| rcgen::CertificateParams::default().self_signed(key).unwrap().pem();
    let der = ours.serialize_der();
    let key = EcdsaKeyPair::from_pkcs8(&signature::ECDSA_P256_SHA256_FIXED_SIGNING, &der).unwrap();
    let sign = |message: &[u8]| key.sign(&aws_lc_rs::rand::SystemRandom::new(), message).unwrap().as_ref().to_vec();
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

#[test]
fn text_that_is_no_jwt_is_malformed() {
    for token in ["", "a.b", "e30.e30.e30.e30", "e30.e30.e30=", "AAAA.e30.e30"] {
        assert_eq!(login(&json!({}), token, None).outcome.refusal(), Some(MalformedJwt), "{token}");
    }
}
