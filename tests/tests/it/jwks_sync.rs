//! `jwks-sync` as an operator runs it, between the fake Nomad and a real Consul.

use std::process::Command;

use rustix::process::Signal;
use serde_json::{Value, json};
use understudy_consul::{Consul, Token};
use understudy_launch::{Cluster, Launcher, Options, Runtime, Topology};
use understudy_sim::TestCa;

use crate::{
    control::Nomad,
    program::{Ended, Running, Sandbox, eventually},
};

const MANAGEMENT: &str = "the-management-secret";

struct RealConsul {
    cluster: Cluster,
    runtime: tokio::runtime::Runtime,
}

impl RealConsul {
    fn start() -> Self {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let options = Options {
            consul: Some(understudy_launch::Choice::Path(crate::program::consul())),
            runtime: Some(Runtime::Process),
            ..Options::default()
        };
        let launcher = runtime.block_on(Launcher::prepare(&options)).unwrap();
        let started = Cluster::start(&launcher, Topology::single(Token::new(MANAGEMENT)), Default::default());
        Self { cluster: runtime.block_on(started).unwrap(), runtime }
    }

    fn client(&self) -> Consul {
        self.cluster.client(0).with_token(&Token::new(MANAGEMENT))
    }

    fn save(&self, config: Value) {
        let method =
            json!({ "Name": "nomad", "Type": "jwt", "Description": "kept", "MaxTokenTTL": "5m", "Config": config });
        self.runtime.block_on(self.client().save_auth_method(&method)).ok().unwrap();
    }

    fn method(&self) -> Value {
        self.runtime.block_on(self.client().auth_method("nomad")).unwrap()
    }
}

/// With the variables that `serve` printed for Nomad's clients.
fn sync(sandbox: &Sandbox, nomad: &Nomad, args: &[&str]) -> Command {
    let mut command = sandbox.command(&[&["jwks-sync"], args].concat());
    command.envs(nomad.ready["env"].as_object().unwrap().iter().map(|(name, value)| (name, value.as_str().unwrap())));
    command.env("STATE_DIRECTORY", sandbox.home.path()).envs([("NOMAD_CAPATH", ""), ("CONSUL_HTTP_SSL", "")]);
    command
}

#[test]
fn static_keys_follow_nomad_and_are_written_only_on_a_change() {
    let (sandbox, consul) = (Sandbox::new(), RealConsul::start());
    sandbox.write("mtls.yaml", "nomad: { servers: { verify_https_client: true } }");
    let nomad = Nomad::serve(&sandbox, &["--config", "mtls.yaml"]);
    let once = || {
        let mut command = sync(&sandbox, &nomad, &["--auth-method", "nomad", "--once", "--timeout", "3s"]);
        Ended::of(command.env("CONSUL_HTTP_ADDR", consul.client().url()).env("CONSUL_HTTP_TOKEN", MANAGEMENT))
    };
    let keys = || consul.method()["Config"]["jwtvalidationpubkeys"].as_array().unwrap().len();
    once().assert(2, &["no auth method `nomad`", "--print"]);
    let printed = Ended::of(&mut sync(&sandbox, &nomad, &["--print"])).json();
    consul.save(json!({ "jwtvalidationpubkeys": printed, "BoundAudiences": ["consul.io"] }));
    let before = consul.method();
    once().assert(0, &["up to date: 1 keys"]);
    assert_eq!(consul.method(), before);

    nomad.play("rotate_key", json!({}));
    assert!(!once().assert(0, &["updated: 2 keys"]).stderr.contains(MANAGEMENT));
    for member in ["/Description", "/MaxTokenTTL", "/Config/BoundAudiences"] {
        assert_eq!(consul.method().pointer(member), before.pointer(member));
    }

    nomad.play("remove_key", json!({ "key": "K1" }));
    for (fault, cause) in [
        (json!({ "kind": "refuse" }), "refused"),
        (json!({ "kind": "hang" }), "no answer within 3s"),
        (json!({ "kind": "empty" }), "not a JWKS"),
        (json!({ "kind": "malformed" }), "not a JWKS"),
        (json!({ "status": 500 }), "status 500"),
        (json!({ "status": 200, "body": r#"{"keys": []}"# }), "lists no key"),
        (json!({ "status": 200, "body": r#"{"keys": [{"kty": "RSA", "n": "AQAB", "e": "AQAB"}]}"# }), "not a whole"),
    ] {
        nomad.play("fault", fault);
        once().assert(1, &[cause]);
        assert_eq!(keys(), 2);
        nomad.play("lift", json!({}));
    }
    once().assert(0, &["updated: 1 keys"]);
    assert_eq!(keys(), 1);
}

#[test]
fn the_relay_serves_consul_over_tls_without_caching_headers() {
    let (sandbox, consul, ca) = (Sandbox::new(), RealConsul::start(), TestCa::generate());
    let (nomad, leaf) = (Nomad::serve(&sandbox, &[]), ca.issue(&[]));
    sandbox.write("relay.pem", format!("\u{feff}{}", leaf.certificate_pem.replace('\n', "\r\n")));
    sandbox.write("relay.key", &leaf.key_pem);
    let args =
        ["--relay", "127.0.0.1:0", "--relay-cert", "relay.pem", "--relay-key", "relay.key", "--interval", "20ms"];
    let mut relay = Running::of(&mut sync(&sandbox, &nomad, &args));
    let url = relay.error_line_with("serving").rsplit(' ').next().unwrap().to_owned();
    consul.save(json!({ "JWKSURL": url, "JWKSCACert": ca.pem() }));

    let trusting = [reqwest::Certificate::from_pem(ca.pem().as_bytes()).unwrap()];
    let client = reqwest::blocking::Client::builder().no_proxy().tls_certs_only(trusting).build().unwrap();
    let headers = client.get(&url).send().unwrap().headers().clone();
    assert!(["cache-control", "expires", "last-modified"].iter().all(|name| !headers.contains_key(*name)));
    nomad.play("rotate_key", json!({}));
    let served = || client.get(&url).send().unwrap().json::<Value>().unwrap()["keys"].as_array().unwrap().len();
    eventually("the relay has the new key", || served() == 2);
    relay.signal(Signal::TERM);
    relay.end().assert(0, &["updated: 2 keys"]);

    nomad.play("fault", json!({ "status": 500 }));
    let mut restarted = Running::of(&mut sync(&sandbox, &nomad, &args));
    let url = restarted.error_line_with("serving").rsplit(' ').next().unwrap().to_owned();
    assert_eq!(client.get(&url).send().unwrap().json::<Value>().unwrap()["keys"].as_array().unwrap().len(), 2);

    let mut other_source = sync(&sandbox, &nomad, &["--auth-method", "nomad", "--consul", consul.client().url()]);
    other_source.env("CONSUL_HTTP_TOKEN_FILE", sandbox.write("token", format!("{MANAGEMENT}\r\n")));
    Ended::of(&mut other_source).assert(2, &["takes its keys from JWKSURL", "--print"]);
}

#[test]
fn a_relay_tries_again_to_save_its_keys() {
    let (sandbox, leaf) = (Sandbox::new(), TestCa::generate().issue(&[]));
    let (nomad, state) = (Nomad::serve(&sandbox, &[]), sandbox.home.path().join("state"));
    sandbox.write("relay.pem", leaf.certificate_pem + &leaf.key_pem);
    let args =
        ["--relay", "127.0.0.1:0", "--relay-cert", "relay.pem", "--relay-key", "relay.pem", "--interval", "20ms"];
    let mut relay = Running::of(sync(&sandbox, &nomad, &args).env("STATE_DIRECTORY", &state));
    relay.error_line_with("serving");
    std::fs::remove_dir_all(&state).unwrap();
    sandbox.write("state", "a file in the folder's place");
    nomad.play("rotate_key", json!({}));
    relay.error_line_with("cannot write");
    std::fs::remove_file(&state).unwrap();
    relay.error_line_with("2 keys");
    let saved = std::fs::read_dir(&state).unwrap().next().unwrap().unwrap().path();
    assert_eq!(std::fs::read_to_string(saved).unwrap().matches("\"kid\"").count(), 2);
}

#[test]
fn a_hosted_file_holds_the_union_of_its_sources() {
    let sandbox = Sandbox::new();
    let (first, second) = (Nomad::serve(&sandbox, &[]), Nomad::serve(&sandbox, &[]));
    let both = ["--write", "jwks.json", "--once", "--nomad", first.url("nomad"), "--nomad", second.url("nomad")];
    Ended::of(&mut sync(&sandbox, &first, &both)).assert(0, &["updated: 2 keys"]);
    std::fs::rename(sandbox.home.path().join("jwks.json"), sandbox.home.path().join("hosted")).unwrap();
    std::os::unix::fs::symlink("hosted", sandbox.home.path().join("jwks.json")).unwrap();
    second.play("fault", json!({ "kind": "reset" }));
    first.play("rotate_key", json!({}));
    Ended::of(&mut sync(&sandbox, &first, &both)).assert(1, &["updated: 3 keys", "no keys from"]);
    assert_eq!(std::fs::read_to_string(sandbox.home.path().join("hosted")).unwrap().matches("kid").count(), 3);
}

#[test]
fn a_bad_certificate_key_or_duration_is_named() {
    let (sandbox, ca) = (Sandbox::new(), TestCa::generate());
    let nomad = Nomad::serve(&sandbox, &[]);
    sandbox.write("cert.pem", ca.issue(&[]).certificate_pem);
    sandbox.write("other.key", ca.issue(&[]).key_pem);
    sandbox.write("junk.pem", "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n");
    for (args, cause) in [
        ("--nomad-ca-cert junk.pem", "junk.pem: no whole certificate"),
        ("--nomad-ca-cert absent.pem", "absent.pem: No such file"),
        ("--nomad-client-cert cert.pem --nomad-client-key cert.pem", "cert.pem: no private key"),
        ("--nomad-client-cert cert.pem --nomad-client-key other.key", "other.key: not the key of cert.pem"),
        ("--interval 1d", "such as 90s"),
        ("--interval 0s", "above zero"),
        ("--nomad nomad.example:4646", "starts with http://"),
    ] {
        let args: Vec<_> = args.split(' ').chain(["--print"]).collect();
        Ended::of(&mut sync(&sandbox, &nomad, &args)).assert(2, &[cause]);
    }
}

#[test]
fn under_a_server_name_a_dead_source_is_named_and_holds_no_other_back() {
    let sandbox = Sandbox::new();
    sandbox.write("tls.yaml", "nomad: { servers: { tls: true } }");
    let nomad = Nomad::serve(&sandbox, &["--config", "tls.yaml"]);
    let mut command = sync(&sandbox, &nomad, &["--write", "jwks.json", "--once"]);
    command.env("NOMAD_ADDR", format!("https://me:hush@localhost:1,{},", nomad.url("nomad")));
    let ended = Ended::of(command.env("NOMAD_TLS_SERVER_NAME", "server.global.nomad"));
    assert!(!ended.assert(1, &["updated: 1 keys", "no keys from https://localhost:1:"]).stderr.contains("hush"));
}

#[test]
fn the_ssl_switch_beats_a_plain_address() {
    let sandbox = Sandbox::new();
    let nomad = Nomad::serve(&sandbox, &[]);
    let mut command =
        sync(&sandbox, &nomad, &["--auth-method", "m", "--once", "--consul", "http://me:hush@127.0.0.1:1"]);
    Ended::of(command.env("CONSUL_HTTP_SSL", "true")).assert(1, &["no answer from https://127.0.0.1:1:"]);
}
