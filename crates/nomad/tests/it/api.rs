use std::time::Duration;

use reqwest::{Method, Response};
use serde_json::Value;
use understudy_nomad::{Clock, Issuer, JWKS_PATH, Rotation, Seed, Settings};

fn start(settings: Settings) -> Issuer {
    Issuer::start_with(Seed::new(1), Clock::frozen(), settings, 1).unwrap()
}

async fn send(issuer: &Issuer, method: Method, path: &str) -> Response {
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    client.request(method, issuer.url() + path).send().await.unwrap()
}

async fn answer(issuer: &Issuer, method: Method, path: &str) -> String {
    let response = send(issuer, method, path).await;
    format!("{} {}", response.status().as_u16(), response.text().await.unwrap())
}

async fn max_age(issuer: &Issuer) -> u64 {
    let response = send(issuer, Method::GET, JWKS_PATH).await;
    response.headers()["cache-control"].to_str().unwrap().strip_prefix("max-age=").unwrap().parse().unwrap()
}

#[tokio::test]
async fn the_jwks_differs_from_the_recorded_one_only_in_its_key() {
    let blank = |jwks: &str| {
        let key = &serde_json::from_str::<Value>(jwks).unwrap()["keys"][0];
        (jwks.len(), jwks.replace(key["kid"].as_str().unwrap(), "").replace(key["n"].as_str().unwrap(), ""))
    };
    let issuer = start(Settings::default());
    let response = send(&issuer, Method::GET, JWKS_PATH).await;
    let mut headers: Vec<_> = response.headers().keys().map(|name| name.to_string()).collect();
    headers.sort();
    let expected =
        "cache-control content-length content-type date vary x-nomad-index x-nomad-knownleader x-nomad-lastcontact";
    assert_eq!(headers.join(" "), expected);
    assert_eq!(blank(&response.text().await.unwrap()), blank(include_str!("../recordings/jwks-1.11.3.json")));
}

#[tokio::test]
async fn keys_are_listed_in_the_order_of_their_ids() {
    let issuer = start(Settings::default());
    (0..4).for_each(|_| drop(issuer.rotate(Rotation::Now)));
    let jwks: Value = send(&issuer, Method::GET, JWKS_PATH).await.json().await.unwrap();
    let ids: Vec<_> = jwks["keys"].as_array().unwrap().iter().map(|key| key["kid"].as_str().unwrap()).collect();
    assert!(ids.len() == 5 && ids.is_sorted(), "{ids:?}");
}

#[tokio::test]
async fn max_age_is_half_the_time_to_rotation_drawn_anew_and_never_below_15_minutes() {
    let issuer = start(Settings { profile: "1.7.7".parse().unwrap(), ..Settings::default() });
    let (first, second) = (max_age(&issuer).await, max_age(&issuer).await);
    assert!(first != second && [first, second].iter().all(|age| (1_296_000..=1_425_600).contains(age)));
    issuer.clock().advance(Duration::from_hours(1000));
    assert!((900..=990).contains(&max_age(&issuer).await));
}

#[tokio::test]
async fn discovery_is_off_until_an_issuer_is_set() {
    let (issuer, path) = (start(Settings::default()), "/.well-known/openid-configuration");
    assert_eq!(answer(&issuer, Method::GET, path).await, "404 OIDC Discovery endpoint disabled");
    issuer.restart(Settings { oidc_issuer: Some("https://nomad.example.com/base".into()), ..Settings::default() });
    let recorded = include_str!("../recordings/openid-configuration-1.11.3.json");
    assert_eq!(answer(&issuer, Method::GET, path).await, format!("200 {recorded}"));
}

#[tokio::test]
async fn mistakes_get_nomads_own_answers() {
    let issuer = start(Settings::default());
    let old = issuer.key_id(issuer.keyring(|keyring| keyring.hold()));
    let active = issuer.key_id(issuer.rotate(Rotation::Now).unwrap().name);
    assert_eq!(answer(&issuer, Method::POST, JWKS_PATH).await, "405 Invalid method");
    assert_eq!(answer(&issuer, Method::HEAD, JWKS_PATH).await, "405 ");
    assert_eq!(answer(&issuer, Method::GET, &format!("{JWKS_PATH}/")).await, "404 ");
    for (method, path, expected) in [
        (Method::GET, "rotate", "405 Invalid method"),
        (
            Method::PUT,
            "rotate?publish_time=x",
            r#"500 invalid publish_time: strconv.ParseInt: parsing "x": invalid syntax"#,
        ),
        (
            Method::PUT,
            "rotate?full&publish_time=5",
            "500 keyring cannot be prepublished and full rotated at the same time",
        ),
        (Method::DELETE, "key/", "500 root key ID is required"),
        (Method::DELETE, "key/abc", "500 root key not found"),
        (
            Method::DELETE,
            &format!("key/{active}?force=true"),
            "500 active root key cannot be deleted - call rotate first",
        ),
        (Method::DELETE, &format!("key/{old}?force=x"), "422 invalid force parameter"),
        (Method::DELETE, &format!("key/{old}"), "500 root key in use, cannot delete"),
        (Method::DELETE, &format!("key/{old}?force=true"), r#"200 {"Index":9}"#),
    ] {
        assert_eq!(answer(&issuer, method, &format!("/v1/operator/keyring/{path}")).await, expected);
    }
}

#[tokio::test]
async fn a_publish_time_counts_from_virtual_now() {
    let issuer = start(Settings::default());
    issuer.clock().advance(Duration::from_hours(100));
    let in_a_day = (jiff::Timestamp::now() + Duration::from_hours(24)).as_nanosecond();
    let rotated = send(&issuer, Method::PUT, &format!("/v1/operator/keyring/rotate?publish_time={in_a_day}")).await;
    assert_eq!(rotated.json::<Value>().await.unwrap()["Key"]["State"], "prepublished");
    for (hours, signer) in [(23, 1), (2, 2)] {
        issuer.clock().advance(Duration::from_hours(hours));
        assert_eq!(issuer.keyring(|keyring| keyring.active().name.0), signer);
    }
}

#[tokio::test]
async fn a_blocking_query_returns_when_the_keyring_changes() {
    let (issuer, path) = (start(Settings::default()), "/v1/operator/keyring/keys?index=7");
    let unchanged = async { send(&issuer, Method::GET, &format!("{path}&wait=50ms")).await };
    let rotate = async {
        assert_eq!(unchanged.await.headers()["x-nomad-index"], "7");
        issuer.rotate(Rotation::Now).unwrap();
    };
    let (held, ()) = tokio::join!(send(&issuer, Method::GET, path), rotate);
    assert_eq!(held.headers()["x-nomad-index"], "8");
}
