use std::time::Duration;

use jsonwebtoken::{Algorithm, DecodingKey, Validation, jwk::JwkSet};
use serde_json::Value;
use understudy_nomad::{Clock, Issuer, KeyName, Rotation, Seed, Settings, Workload, WorkloadKind};

fn issuer(release: &str) -> Issuer {
    let oidc_issuer = Some("https://nomad.example.com".to_owned());
    let settings = Settings { profile: release.parse().unwrap(), oidc_issuer, ..Settings::default() };
    Issuer::start_with(Seed::new(1), Clock::frozen(), settings, 1).unwrap()
}

/// The claims, if the JWKS has the key that signed them.
async fn verify(issuer: &Issuer, jwt: &str) -> Value {
    let jwks: JwkSet = serde_json::from_slice(&issuer.jwks().await).unwrap();
    let header = jsonwebtoken::decode_header(jwt).unwrap();
    let key = DecodingKey::from_jwk(jwks.find(&header.kid.unwrap()).unwrap()).unwrap();
    let mut validation = Validation::new(header.alg);
    (validation.validate_aud, validation.validate_exp) = (false, false);
    validation.required_spec_claims.clear();
    jsonwebtoken::decode(jwt, &key, &validation).unwrap().claims
}

/// The claims with the ids blanked and the times counted from `iat`.
fn comparable(mut claims: Value) -> Value {
    let issued = claims["iat"].as_i64().unwrap();
    for (name, value) in claims.as_object_mut().unwrap() {
        match name.as_str() {
            "iat" | "nbf" | "exp" => *value = (value.as_i64().unwrap() - issued).into(),
            "jti" | "nomad_allocation_id" => *value = value.as_str().unwrap().len().into(),
            _ => {}
        }
    }
    claims
}

#[tokio::test]
async fn claims_equal_those_of_real_nomad() {
    let service = |job, name: &str, declared: &str, port: &str, task: Option<&str>| {
        let (name, declared_name, port, task) = (name.into(), declared.into(), port.into(), task.map(Into::into));
        Workload::new(job, WorkloadKind::Service { name, declared_name, port, task })
    };
    let custom = |identity: &str, aud: &[&str]| Workload {
        aud: aud.iter().map(|aud| aud.to_string()).collect(),
        ttl: None,
        ..Workload::new("web", WorkloadKind::Task { name: "t".into(), identity: identity.into() })
    };
    let recorded: Vec<_> = include_str!("../recordings/jwt-claims-1.11.3.jsonl").lines().collect();
    let issuer = issuer("1.11.3");
    for (line, workload) in [
        (0, service("web", "web", "web", "http", None)),
        (1, service("web", "web-admin", "web-admin", "http", Some("t"))),
        (2, Workload::task("web", "t")),
        (3, custom("default", &["nomadproject.io"])),
        (4, custom("multi", &["a.example", "b.example"])),
        (5, custom("noaud", &[])),
        (7, service("ip", "ip-svc", "${NOMAD_JOB_NAME}-svc", "http", None)),
        (9, Workload::service("up", "MyApp")),
        (12, Workload { consul_namespace: Some("prod".into()), ..Workload::task("cn", "t") }),
        (20, Workload { namespace: "team-a".into(), ..Workload::task("ns", "t") }),
    ] {
        let real: Value = serde_json::from_str(recorded[line]).unwrap();
        let jwt = issuer.mint(&Workload { group: "g".into(), ..workload }).await;
        assert_eq!(comparable(verify(&issuer, &jwt).await), comparable(real["claims"].clone()));
        assert!(jwt.starts_with("eyJhbGciOiJSUzI1NiIsImtpZCI6"), "the header does not open with alg RS256 and kid");
    }
}

#[tokio::test]
async fn each_mint_gives_a_new_token() {
    let (issuer, workload) = (issuer("2.0"), Workload::service("shop", "web"));
    assert_ne!(issuer.mint(&workload).await, issuer.mint(&workload).await);
}

#[tokio::test]
async fn a_jwt_ages_with_the_clock_and_a_renewed_one_does_not() {
    let issuer = issuer("1.9.7");
    let jwt = issuer.issue(&Workload::service("shop", "web"));
    issuer.rotate(Rotation::Now).unwrap();
    issuer.clock().advance(Duration::from_hours(10));
    let age = async |jwt| {
        let claims = verify(&issuer, &issuer.present(jwt).await).await;
        (jiff::Timestamp::now().as_second() - claims["iat"].as_i64().unwrap()) / 3600
    };
    let renewed = issuer.renewed(&jwt);
    assert_eq!((jwt.key, age(&jwt).await), (KeyName(1), 10));
    assert_eq!((renewed.key, age(&renewed).await), (KeyName(2), 0));
}

#[tokio::test]
async fn a_key_made_by_1_6_signs_with_eddsa_until_the_first_rotation() {
    let issuer = issuer("1.6.3");
    issuer.restart(Settings { profile: "1.7.7".parse().unwrap(), ..Settings::default() });
    for algorithm in [Algorithm::EdDSA, Algorithm::RS256] {
        let jwt = issuer.mint(&Workload::task("shop", "t")).await;
        assert_eq!(jsonwebtoken::decode_header(&jwt).unwrap().alg, algorithm);
        assert_eq!(verify(&issuer, &jwt).await["nomad_task"], "t");
        issuer.rotate(Rotation::Now).unwrap();
    }
}
