use std::time::Duration;

use serde_json::json;
use understudy_hcp::{CredentialFile, Source};
use understudy_sim::{Effect, Fault};

use crate::{WHO_AM_I, World, fails};

#[tokio::test]
async fn only_the_file_source_trims() {
    let mut world = World::new().await;
    let jwt = world.jwt().await;
    std::fs::write(world.home.path().join("token"), format!("{jwt}\r\n")).unwrap();
    let variables =
        [("LINE", format!("{jwt}\n")), ("JSON", json!({"a": {"b": jwt}}).to_string()), ("EMPTY", "".into())];
    world.client.env = variables.map(|(name, value)| (name.to_owned(), value)).into();
    for source in [Source::file("token", None), Source::env("JSON", Some("/a/b"))] {
        world.afresh(&world.provider, source).await.unwrap();
    }
    for (source, expected) in [
        (Source::env("LINE", None), "whitespace around the JWT"),
        (Source::env("EMPTY", None), "environment variable value is empty"),
        (Source::env("PATH", None), "environment variable not found"),
        (Source::env("JSON", Some("/nope")), "failed to get new token: Object has no key 'nope'"),
        (Source::env("JSON", Some("/a")), "credential must be a string; got map[string]interface {}"),
        (Source::env("LINE", Some("/a")), "failed to unmarshal json value"),
        (Source::file("nope.jwt", None), r#"failed to open credential file "nope.jwt""#),
    ] {
        fails(world.afresh(&world.provider, source).await, expected);
    }
    world.client.confined = true;
    let absolute = Source::file(world.home.path().join("token").to_str().unwrap(), None);
    fails(world.afresh(&world.provider, absolute).await, "outside the workload's folder");
}

#[tokio::test]
async fn the_url_source_makes_one_attempt_of_one_second() {
    let world = World::new().await;
    // Not a loopback address, though a connection to it would reach only this test's own fake.
    let outside = format!("http://0.0.0.0:{}/metadata/versions", world.azure.listener().address().port());
    let cases = [
        (Effect::status(410), "failed to get new token: subject token response failed with status code 410: {"),
        (Effect::Hang, "context deadline exceeded"),
        (Effect::Empty, "response body is empty"),
        (Effect::Redirect(outside), "is neither on loopback nor one of the fakes"),
    ];
    for (index, (effect, expected)) in cases.into_iter().enumerate() {
        world.azure.listener().inject(Fault::new(effect).times(1));
        fails(world.client.access_token().await, expected);
        assert_eq!(world.azure.listener().journal().total(), index as u64 + 1);
    }
    world.azure.listener().inject(Fault::new(Effect::Redirect(world.azure.token_url("api://app"))).times(1));
    world.client.get(WHO_AM_I).await.unwrap();
}

#[tokio::test]
async fn the_exchange_is_not_retried() {
    let world = World::new().await;
    let answer = |body: &str| Effect::Status { status: 200, body: Some(body.into()), retry_after: None };
    for (effect, expected) in [
        (Effect::status(503), r#"exchange token status code 503: {"code":14"#),
        (Effect::status(429), r#"exchange token status code 429: {"code":8"#),
        (answer(r#"{"expires_in": "3600"}"#), "failed to unmarshal response body from exchange token endpoint"),
        (answer(r#"{"accessToken": "t"}"#), "[401]"),
    ] {
        world.hcp.listener().inject(Fault::new(effect).times(1));
        fails(world.client.get(WHO_AM_I).await, expected);
    }
    assert_eq!(world.sign_ins(), 4);
}

#[tokio::test]
async fn a_warm_cache_hides_a_broken_source_and_survives_a_401() {
    let world = World::new().await;
    world.client.get(WHO_AM_I).await.unwrap();
    world.write(&world.provider, Source::token("junk"));
    world.client.get(WHO_AM_I).await.unwrap();
    world.hcp.revoke_tokens();
    world.clock.advance(Duration::from_secs(3600 - 16));
    fails(world.client.get(WHO_AM_I).await, "[401]");
    assert_eq!(world.sign_ins(), 1);
    world.clock.advance(Duration::from_secs(1));
    fails(world.client.get(WHO_AM_I).await, "not a signed JWT");
}

#[tokio::test]
async fn another_geography_or_a_corrupt_cache_causes_an_exchange() {
    let mut world = World::new().await;
    world.client.get(WHO_AM_I).await.unwrap();
    world.client.env.insert("HCP_GEOGRAPHY".into(), "eu".into());
    world.client.cache_knows_geography = false;
    fails(world.client.get(WHO_AM_I).await, "issued in another geography");
    world.client.cache_knows_geography = true;
    world.client.get(WHO_AM_I).await.unwrap();
    std::fs::write(world.client.cache_path(), "{").unwrap();
    world.client.get(WHO_AM_I).await.unwrap();
    assert_eq!(world.sign_ins(), 3);
}

#[tokio::test]
async fn a_wrong_secret_costs_two_requests_unless_its_id_is_cached() {
    let world = World::new().await;
    let key = world.hcp.create_key("runtime").unwrap();
    let write = |secret| CredentialFile::key(&key.client_id, &secret).write(&world.client.credential_path()).unwrap();
    write("wrong".into());
    fails(world.client.get(WHO_AM_I).await, r#"oauth2: "invalid_client""#);
    assert_eq!(world.sign_ins(), 2);
    for secret in [key.client_secret.clone(), "wrong".into()] {
        write(secret);
        world.client.get(WHO_AM_I).await.unwrap();
    }
    assert_eq!(world.sign_ins(), 3);
}
