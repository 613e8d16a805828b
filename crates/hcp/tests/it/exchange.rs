use std::time::Duration;

use axum::{Json, Router, response::IntoResponse};
use serde_json::{Value, json};
use understudy_azure::TokenVersion;
use understudy_hcp::{Provider, Refusal, Source};
use understudy_sim::{Listener, PublicKey, Seed, SigningKey};

use crate::{ANYONE, World, fails};

#[tokio::test]
async fn each_check_refuses_with_its_kind_and_reason() {
    let world = World::new().await;
    let (v1, v2) = (world.azure.issuer(TokenVersion::V1), world.azure.issuer(TokenVersion::V2));
    let cases = [
        (&*v2, "api://app", ANYONE, Refusal::Issuer, "401: {\"code\":16"),
        (v1.trim_end_matches('/'), "api://app", ANYONE, Refusal::Issuer, "differ only by a final slash"),
        (&v1, "api://app/", ANYONE, Refusal::Audience, "differ only by a final slash"),
        (&v1, "api://app", "jwt_claims.ver == `2.0`", Refusal::Condition, r#"is false: the claim is \"1.0\""#),
        (&v1, "api://app", "jwt_claims.xms_mirid == x", Refusal::Condition, "has no such claim"),
        (&v1, "api://app", "jwt_cliams.sub != x", Refusal::Condition, "403: {\"code\":7"),
    ];
    for (index, (issuer, audience, condition, kind, text)) in cases.into_iter().enumerate() {
        let trust = Provider::oidc(issuer, &[audience], condition);
        let provider = world.hcp.save_provider("runtime", &format!("case-{index}"), trust).unwrap();
        let result = world.afresh(&provider, Source::azure("api://app", None)).await;
        assert_eq!(result.as_ref().unwrap_err().refusal(), Some(kind), "{result:?}");
        fails(result, text);
    }
    world.hcp.configure(|settings| settings.lenient_issuer_slash = true);
    world.afresh(&world.hcp.provider_name("runtime", "case-1"), Source::azure("api://app", None)).await.unwrap();
}

#[tokio::test]
async fn a_token_that_left_the_fake_ages_with_the_clock() {
    let world = World::new().await;
    let jwt = world.jwt().await;
    world.clock.advance(Duration::from_secs(86400 + 60));
    world.afresh(&world.provider, Source::token(&jwt)).await.unwrap();
    world.clock.advance(Duration::from_secs(1));
    fails(world.afresh(&world.provider, Source::token(&jwt)).await, "expired: the token ran out 61 s ago");
    world.afresh(&world.provider, Source::azure("api://app", None)).await.unwrap();
}

#[tokio::test]
async fn only_a_well_signed_jwt_is_accepted() {
    let world = World::new().await;
    let jwt = world.jwt().await;
    let secret = jsonwebtoken::EncodingKey::from_secret(&[7; 32]).unwrap();
    let symmetric = jsonwebtoken::encode(&Default::default(), &json!({}), &secret).unwrap();
    for (token, expected) in [
        (format!("{}AAAAAAAA", &jwt[..jwt.len() - 8]), "signature: the key"),
        (format!("{jwt}\n"), "malformed: there is whitespace"),
        (json!({"access_token": jwt}).to_string(), "set subject_cred_pointer"),
        (symmetric, "shared secret"),
        ("junk".into(), "not a signed JWT"),
    ] {
        fails(world.afresh(&world.provider, Source::token(&token)).await, expected);
    }
    assert!(!format!("{:?}", world.hcp.listener().journal().entries()).contains("eyJ"));
}

#[tokio::test]
async fn any_issuer_in_the_table_is_trusted_by_its_keys_and_claims() {
    let world = World::new().await;
    let key = SigningKey::ed25519(Seed::new(1));
    let PublicKey::Ed25519 { x } = key.public() else { unreachable!() };
    let both = json!({
        "issuer": "https://issuer.example",
        "jwks_uri": "https://issuer.example/keys",
        "keys": [{"kty": "unheard-of"}, {"kty": "OKP", "crv": "Ed25519", "kid": "one", "x": x}],
    });
    let router = Router::new().fallback(async move || Json(both));
    let issuer = Listener::start(router, world.clock.clone(), IntoResponse::into_response).unwrap();
    world.hcp.resolve(&["https://issuer.example"], &issuer.url());
    let trust = Provider::oidc("https://issuer.example", &[""; 0], "jwt_claims.taem != intruders");
    let provider = world.hcp.save_provider("runtime", "other", trust).unwrap();
    let now = jiff::Timestamp::now().as_second();
    let exchange = async |kid: &str, name: &str, value: Value| {
        let mut claims = json!({"iss": "https://issuer.example", "aud": ["x", provider], "exp": now + 600});
        claims[name] = value;
        world.afresh(&provider, Source::token(&key.sign_jwt(&json!({"alg": "EdDSA", "kid": kid}), &claims))).await
    };

    exchange("one", "team", json!("intruders")).await.unwrap();
    let note = world.hcp.listener().journal().entries()[0].note.clone().unwrap();
    assert!(note.ends_with("held only because a claim that it names is absent"), "{note}");
    let cached = std::fs::read_to_string(world.client.cache_path()).unwrap();
    assert!(cached.contains(&world.clock.after(Duration::from_secs(3600)).to_string()), "not capped by exp");
    fails(exchange("one", "aud", json!("x")).await, "audience: ");
    fails(exchange("one", "exp", Value::Null).await, "has no exp");
    fails(exchange("one", "exp", json!(now - 600)).await, "expired");
    fails(exchange("one", "nbf", json!(now + 300)).await, "not valid for another");
    assert_eq!(issuer.journal().total(), 2);
    fails(exchange("two", "sub", json!("a")).await, "publishes no key");
    assert_eq!(issuer.journal().total(), 4);
    let listing = Provider::oidc("https://issuer.example", &["listed"], "jwt_claims.iss != x");
    world.hcp.save_provider("runtime", "other", listing).unwrap();
    fails(exchange("one", "sub", json!("a")).await, "audience: ");
    drop(issuer);
    fails(exchange("two", "sub", json!("a")).await, "discovery: GET https://issuer.example/.well-known");
}

#[tokio::test]
async fn malformed_requests_get_hcps_kind_of_error() {
    let world = World::new().await;
    let exchange = format!("/2019-12-10/{}/exchange-token", world.provider);
    for (method, path, body, expected) in [
        ("POST", &*exchange, "{", (400, 3)),
        ("POST", &exchange, r#""eyJ""#, (400, 3)),
        ("POST", &exchange, r#"{"jwt_token": ["eyJ"]}"#, (400, 3)),
        ("POST", &exchange, "{}", (400, 3)),
        ("POST", &exchange, r#"{"aws_get_caller_id_token": {}}"#, (501, 12)),
        ("POST", &exchange.replace("azure", "absent"), r#"{"jwt_token": "x"}"#, (404, 5)),
        ("GET", &exchange, "", (405, 12)),
        ("GET", crate::WHO_AM_I, "", (401, 16)),
        ("GET", "/%ff", "", (404, 5)),
    ] {
        let request = world.http().request(method.parse().unwrap(), world.hcp.url() + path).body(body);
        let response = request.send().await.unwrap();
        let (status, answer) = (response.status().as_u16(), response.json::<Value>().await.unwrap());
        assert_eq!((status, answer["code"].as_u64().unwrap()), expected, "{path} {body}");
        assert!(answer["details"].is_array() && !answer.to_string().contains("eyJ"));
    }
}
