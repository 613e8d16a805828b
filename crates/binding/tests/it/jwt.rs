use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD as BASE64};
use jiff::Timestamp;
use serde_json::{Value, json};
use understudy_binding::{
    Explanation, Outcome, Presented,
    Refusal::{self, *},
    Release, explain, unverified_claims, unverified_key_id,
};

pub(crate) const NOW: i64 = 1_800_000_000;

pub(crate) fn token(header: Value, claims: &Value, sign: impl Fn(&[u8]) -> Vec<u8>) -> String {
    let signed = [&header, claims].map(|part| BASE64.encode(part.to_string())).join(".");
    format!("{signed}.{}", BASE64.encode(sign(signed.as_bytes())))
}

pub(crate) fn login(config: &Value, token: &str, jwks: Option<&Value>) -> Explanation {
    let acl = crate::acl(config.clone(), vec![crate::rule("", "service", "s")]);
    explain(&acl, "m", &Presented::Jwt { token, now: Timestamp::from_second(NOW).unwrap(), jwks }, Release::V1_8)
}

fn unsigned(claims: &Value) -> String {
    token(json!({ "alg": "RS256" }), claims, |_| Vec::new())
}

fn refusal(config: &Value, claims: &Value) -> Option<Refusal> {
    login(config, &unsigned(claims), None).outcome.refusal()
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
        (&bound, json!({ "iat": NOW, "iss": "i", "aud": "b" }), Some(WrongAudience)),
        (&bound, json!({ "iat": NOW, "iss": "i", "aud": ["b", "a"] }), None),
        (&discovery, json!({ "iss": "i", "exp": NOW - 1 }), Some(Expired)),
        (&discovery, json!({ "iss": "i", "exp": NOW + 999 }), Some(UnsupportedAlgorithm)),
        (&json!({ "OIDCDiscoveryURL": "i" }), json!({ "iss": "i", "exp": NOW + 999, "aud": "a" }), None),
    ] {
        assert_eq!(refusal(config, &claims), expected, "{config} {claims}");
    }
}

#[test]
fn times_are_judged_to_the_second() {
    let (plain, discovery) = (json!({}), json!({ "OIDCDiscoveryURL": "i" }));
    let leeways = json!({ "ExpirationLeeway": 10e9, "NotBeforeLeeway": 20e9, "ClockSkewLeeway": 0 });
    for (config, claims, expected) in [
        (&plain, json!({ "nbf": NOW + 60, "iat": NOW + 60 }), None),
        (&plain, json!({ "nbf": NOW + 61, "iat": NOW }), Some(NotYetValid)),
        (&plain, json!({ "exp": NOW + 210 }), None),
        (&plain, json!({ "nbf": NOW + 61, "exp": NOW - 61 }), Some(NotYetValid)),
        (&leeways, json!({ "iat": NOW - 70 }), None),
        (&leeways, json!({ "iat": NOW - 71 }), Some(Expired)),
        (&leeways, json!({ "exp": NOW + 80 }), None),
        (&leeways, json!({ "exp": NOW + 81 }), Some(NotYetValid)),
        (&discovery, json!({ "iss": "i", "exp": NOW, "nbf": NOW + 60 }), None),
        (&discovery, json!({ "iss": "i", "exp": NOW, "nbf": NOW + 61 }), Some(NotYetValid)),
        (&discovery, json!({ "iss": "i", "exp": NOW - 1, "nbf": NOW + 61 }), Some(Expired)),
        (&discovery, json!({ "iss": "i", "iat": NOW }), Some(Expired)),
    ] {
        assert_eq!(refusal(config, &claims), expected, "{config} {claims}");
    }
}

/// As `encoding/json` fills the structs of go-jose and, with discovery, of go-oidc, which has no `jti`.
#[test]
fn standard_claims_must_have_their_types_or_be_null() {
    let (plain, discovery) = (json!({}), json!({ "OIDCDiscoveryURL": "i" }));
    for (config, claims, expected) in [
        (&plain, json!({ "iat": NOW, "sub": null, "jti": null, "exp": null }), None),
        (&plain, json!({ "iat": NOW, "sub": "s", "jti": "j" }), None),
        (&plain, json!({ "iat": NOW, "jti": 1 }), Some(BadClaim)),
        (&plain, json!({ "iat": NOW, "exp": NOW.to_string() }), Some(BadClaim)),
        (&plain, json!({ "iat": NOW, "aud": [1] }), Some(BadClaim)),
        (&plain, json!([]), Some(BadClaim)),
        (&plain, json!(null), Some(NoTimeClaim)),
        (&discovery, json!({ "iss": "i", "exp": NOW.to_string(), "jti": 1 }), None),
        (&json!({ "JWTValidationPubKeys": ["unreadable"] }), json!({ "iat": NOW, "sub": 1 }), Some(BadSignature)),
    ] {
        assert_eq!(refusal(config, &claims), expected, "{config} {claims}");
    }
}

#[test]
fn a_token_can_be_read_without_its_key() {
    let token = token(json!({ "kid": "k" }), &json!({ "a": 1 }), |_| Vec::new());
    assert_eq!((unverified_key_id(&token), unverified_claims(&token)), (Some("k".into()), Some(json!({ "a": 1 }))));
    assert_eq!((unverified_key_id("a.b"), unverified_claims("a.b")), (None, None));
}

#[test]
fn a_token_past_the_size_limit_leaves_the_outcome_open() {
    let is_open = |length| matches!(login(&json!({}), &"a".repeat(length), None).outcome, Outcome::Unknown(_));
    assert_eq!([1 << 20, (1 << 20) + 1].map(is_open), [false, true]);
}

#[test]
fn text_that_is_no_jwt_is_malformed() {
    for token in ["", "a.b", "e30.e30.e30.e30", "e30.e30.e30=", "AAAA.e30.e30"] {
        assert_eq!(login(&json!({}), token, None).outcome.refusal(), Some(MalformedJwt), "{token}");
    }
}
