use std::time::Duration;

use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use serde_json::{Value, json};
use understudy_sim::{Clock, KeySource, PublicKey, Seed, TokenId};

async fn public(seed: u64) -> (String, String) {
    match KeySource::new(Seed::new(seed)).get().await.public().clone() {
        PublicKey::Rsa { n, e } => (n, e),
        other => panic!("{other:?}"),
    }
}

/// Saved failures replay by seed, so an upgrade of `rsa` must not change the keys unnoticed.
#[tokio::test]
async fn a_seed_always_gives_the_same_key() {
    assert_eq!(&public(1).await.0[..24], "0RKQvatPFdgJ7EfbRF-hLABP");
}

#[tokio::test]
async fn a_jwt_verifies_under_its_own_key_only() {
    let key = KeySource::new(Seed::new(1)).get().await;
    let jwt = key.sign_jwt(&json!({"alg": "RS256"}), &json!({"exp": 9_999_999_999_u64}));
    for (seed, verifies) in [(1, true), (2, false)] {
        let (n, e) = public(seed).await;
        let key = DecodingKey::from_rsa_components(&n, &e).unwrap();
        assert_eq!(jsonwebtoken::decode::<Value>(&jwt, &key, &Validation::new(Algorithm::RS256)).is_ok(), verifies);
    }
}

#[test]
fn a_token_id_gives_back_its_issue_time() {
    let issued = "2031-05-06T07:08:09Z".parse().unwrap();
    let id = TokenId::new(Seed::new(3), issued);
    assert_eq!(TokenId::issued_at(&id.uuid()), Some(issued));
    assert_eq!(TokenId::issued_at(&id.base64()), Some(issued));
    assert_eq!(TokenId::issued_at(&Seed::new(3).uuid()), None);
}

#[test]
fn advancing_ages_the_past() {
    let clock = Clock::frozen();
    let start = clock.now();
    clock.advance(Duration::from_secs(30 * 86_400));
    assert_eq!(clock.elapsed(), Duration::from_secs(30 * 86_400));
    assert_eq!(clock.to_real(start).duration_until(jiff::Timestamp::now()).as_hours(), 720);
}
