//! `serve nomad` and its control API.

use jsonwebtoken::{Algorithm, DecodingKey, Validation, jwk::JwkSet};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::program::{Running, Sandbox, http};

pub struct Nomad {
    pub running: Running,
    pub ready: Value,
}

impl Nomad {
    pub fn serve(sandbox: &Sandbox, flags: &[&str]) -> Self {
        let mut running = sandbox.spawn(&[&["serve", "nomad", "--format", "json"], flags].concat());
        Self { ready: serde_json::from_str(&running.line_with("control")).unwrap(), running }
    }

    pub fn url(&self, name: &str) -> &str {
        self.ready[name].as_str().unwrap()
    }

    fn post(&self, step: &str, body: String) -> (u16, Value) {
        let answer = http().post(format!("{}/{step}", self.url("control"))).body(body).send().unwrap();
        (answer.status().as_u16(), answer.json().unwrap())
    }

    #[track_caller]
    pub fn play(&self, step: &str, body: Value) -> Value {
        let (status, answer) = self.post(step, body.to_string());
        assert_eq!(status, 200, "{answer}");
        answer
    }

    fn jwks(&self) -> JwkSet {
        http().get(format!("{}/.well-known/jwks.json", self.url("nomad"))).send().unwrap().json().unwrap()
    }

    /// The claims of a new token, verified in real time against the served keys.
    fn mint(&self, body: Value, audience: &str) -> Value {
        let jwt = self.play("mint", body)["token"].as_str().unwrap().to_owned();
        let key = self.jwks().find(&jsonwebtoken::decode_header(&jwt).unwrap().kid.unwrap()).unwrap().clone();
        let mut validation = Validation::new(Algorithm::RS256);
        validation.set_audience(&[audience]);
        validation.validate_nbf = true;
        jsonwebtoken::decode(&jwt, &DecodingKey::from_jwk(&key).unwrap(), &validation).unwrap().claims
    }
}

#[test]
fn minted_tokens_verify_before_and_after_the_clock_jumps() {
    let sandbox = Sandbox::new();
    let mut nomad = Nomad::serve(&sandbox, &[]);
    let first = nomad.mint(json!({ "job": "shop", "service": "web" }), "consul.io");
    assert_eq!(first["sub"], "global:default:shop:app:web:consul-service_web-");
    assert_eq!(first["exp"].as_i64().unwrap() - first["iat"].as_i64().unwrap(), 3600);

    nomad.play("advance", json!({ "by": "360h" }));
    assert_eq!(nomad.jwks().keys.len(), 2);
    let second = nomad.mint(json!({ "aud": "vault", "claims": { "org": { "teams": ["a"] } } }), "vault");
    assert_eq!(second["org"], json!({ "teams": ["a"] }));
    assert_ne!(first["jti"], second["jti"]);

    nomad.running.signal(Signal::TERM);
    assert_eq!(nomad.running.end().assert(0, &[]).stdout, "");
    sandbox.assert_nothing_is_left();
}

#[test]
fn a_bad_request_gets_its_reason_as_json() {
    let nomad = Nomad::serve(&Sandbox::new(), &[]);
    for (step, body, status, reason) in [
        ("advanse", "{}", 404, "did you mean `advance`?"),
        ("advance", r#"{"by": "15d"}"#, 400, "not a duration"),
        ("advance", "{", 400, "not JSON"),
        ("mint", r#"{"jbo": "web"}"#, 400, "unknown field `jbo`"),
        ("fault", r#"{"to": "http://nomad.example"}"#, 400, "not a loopback address"),
        ("consul", r#"{"args": ["members"]}"#, 403, "only fakes run here"),
        ("remove_key", r#"{"key": "K1"}"#, 409, "active root key cannot be deleted"),
        ("expect_keys", r#"{"active": "K2"}"#, 409, "K1 active"),
    ] {
        let answer = nomad.post(step, body.to_owned());
        assert!(answer.0 == status && answer.1["error"].as_str().unwrap().contains(reason), "{step}: {answer:?}");
    }
    let without_secret = nomad.url("control").rsplit_once('/').unwrap().0;
    assert_eq!(http().post(format!("{without_secret}/guess/mint")).send().unwrap().status(), 404);
}

#[test]
fn a_seed_repeats_the_keys_but_not_the_control_secret() {
    let sandbox = Sandbox::new();
    let [a, b, c] = [&["--seed", "7"][..], &["--seed", "7"], &[]].map(|flags| Nomad::serve(&sandbox, flags));
    assert!(a.jwks() == b.jwks() && a.jwks() != c.jwks());
    assert_ne!(a.url("control").rsplit('/').next(), b.url("control").rsplit('/').next());
}

#[test]
fn the_bodies_in_the_manual_are_played() {
    let (sandbox, page) = (Sandbox::new(), include_str!("../../../docs/fake-nomad.md"));
    let nomad = Nomad::serve(&sandbox, &[]);
    nomad.jwks();
    let rows = page.lines().filter(|line| line.starts_with("| `")).map(|row| row.split('`').collect::<Vec<_>>());
    let answers: Vec<_> = rows.map(|row| nomad.play(row[1], serde_json::from_str(row[3]).unwrap())).collect();
    assert!(answers.len() > 6);
}
