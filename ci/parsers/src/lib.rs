//! What must hold for each parser of ours, whatever its input. Seeded property tests and `cargo fuzz` both feed these.

use std::fs;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde_json::{Value, json};
use understudy_binding::{Acl, AuthMethod, BindingRule, Presented, Release, explain, hazard};
use understudy_hcp::CredentialFile;
use understudy_scenario::{Folder, Scenario, Template};
use understudy_selector::{Dialect, Selector};

pub struct Parser {
    pub name: &'static str,
    /// Panics if the parser mishandles the text.
    pub check: fn(&str),
    /// A folder of inputs to start from, below the repository.
    pub samples: &'static str,
}

const SETS: &str = "crates/import/tests/sets";

pub const PARSERS: [Parser; 7] = [
    Parser { name: "selector", check: selector, samples: "ci/parsers/samples/selector" },
    Parser { name: "login", check: login, samples: "ci/parsers/samples/login" },
    Parser { name: "scenario", check: scenario, samples: "scenarios" },
    Parser { name: "shell", check: |text| import(text, &["a.sh", "Makefile"]), samples: SETS },
    Parser { name: "hcl", check: |text| import(text, &["a.tf", "a.nomad", "a.hcl", "a.json"]), samples: SETS },
    Parser { name: "ansible", check: |text| import(text, &["a.yml", "a.hcl.j2"]), samples: SETS },
    Parser { name: "credentials", check: credentials, samples: "crates/hcp/tests/data" },
];

/// An error points into the text, and what parses means the same once printed.
fn selector(text: &str) {
    let data = json!({ "value": { "a": "é", "n": 1 }, "list": { "a": ["é", "b"] } });
    for dialect in [Dialect::Consul, Dialect::Later] {
        match Selector::parse(text, dialect) {
            Err(error) => assert!(text.get(error.span).is_some(), "the span lies outside the text"),
            Ok(parsed) => {
                let again = Selector::parse(&parsed.to_string(), dialect).expect("a printed selector parses");
                assert_eq!(again.evaluate(&data).ok(), parsed.evaluate(&data).ok(), "printed as {parsed}");
            }
        }
    }
}

/// The lines are a bind name, a method's configuration, a JWT's header and claims, and a key set. There is always an
/// explanation, and it never holds the JWT.
fn login(text: &str) {
    let mut lines = text.lines();
    let [bind_name, config, header, claims, jwks] = std::array::from_fn(|_| lines.next().unwrap_or_default());
    let value = |text| serde_json::from_str::<Value>(text).unwrap_or_default();
    let rule = json!({ "AuthMethod": "m", "BindType": "service", "BindName": bind_name });
    let method = AuthMethod::from_api(&json!({ "Name": "m", "Type": "jwt", "Config": value(config) }));
    let (Ok(method), Ok(rule)) = (method, BindingRule::from_api(&rule)) else { return };
    hazard(&rule);
    let acl = Acl { methods: vec![method], rules: vec![rule], ..Acl::default() };
    let token = &[header, claims, "signature"].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part)).join(".");
    let unsigned = Presented::Jwt { token, now: jiff::Timestamp::UNIX_EPOCH, jwks: Some(&value(jwks)) };
    for presented in [Presented::Claims(&value(claims)), unsigned] {
        let told = explain(&acl, "m", &presented, Release::V1_8).to_string();
        assert!(!told.is_empty() && !told.contains(token), "the explanation is empty, or repeats the JWT");
    }
}

/// An error names the file, and what loads is the same once saved.
fn scenario(text: &str) {
    let load = |text: &str| Scenario::load_setup(&Folder::of_files([("a.yaml", text)]), "a.yaml".as_ref());
    match load(text) {
        Err(error) => assert!(error.to_string().contains("a.yaml"), "{error}"),
        Ok(loaded) => {
            // Sections of set-up may be saved as the steps that they stand for.
            let as_played = |mut scenario: Scenario| {
                scenario.steps.iter_mut().for_each(|step| step.value.is_setup = false);
                scenario
            };
            assert_eq!(as_played(load(&loaded.to_yaml()).expect("a saved scenario loads")), as_played(loaded));
        }
    }
    for read in Template(text.to_owned()).reads() {
        assert!(!read.to_string().is_empty());
    }
}

/// Whatever is not read is laid at the file's door.
fn import(text: &str, names: &[&str]) {
    let folder = tempfile::tempdir().expect("a scratch folder");
    for name in names {
        let file = folder.path().join(name);
        fs::write(&file, text).expect("a scratch file");
        let unread = understudy_import::read(&file).expect("the file is there").unread;
        assert!(unread.iter().all(|unread| !unread.at.file().is_empty() && !unread.reason.is_empty()));
        fs::remove_file(file).expect("a scratch file");
    }
}

/// A refusal has a reason, and only JSON is accepted.
fn credentials(text: &str) {
    match CredentialFile::check(text) {
        Err(reason) => assert!(!reason.is_empty()),
        Ok(()) => assert!(text.trim_start().starts_with('{')),
    }
}
