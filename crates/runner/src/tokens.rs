//! Tokens by name. A scenario never holds a secret, and no text leaves the runner with one in it.

use std::{
    cell::RefCell,
    collections::{HashMap, HashSet},
    sync::LazyLock,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use regex::{Captures, Regex};
use understudy_binding::ANONYMOUS_ACCESSOR;
use understudy_consul::{AclToken, Token};
use understudy_orchestrator::{CallLog, INVALID_TOKEN};
use understudy_sim::Seed;

const LONGEST_TEXT: usize = 2000;

/// A JWT, or a UUID with the label that may mark it as a secret.
static SECRET: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?-u)(eyJ[\w-]*\.[\w-]*\.[\w-]*)|((?:SecretID|Token)\\?"?:\s*\\?"?)?([0-9a-f-]{36})"#).expect("valid")
});

static ENCODED: LazyLock<Regex> = LazyLock::new(|| Regex::new("[A-Za-z0-9+/]{48,}=*").expect("valid"));

pub(crate) struct Tokens {
    /// Random for each run, so that a seed in a bug report opens no door.
    root: Seed,
    /// Those whose secrets Consul chose. Any other name has a secret before its token exists, for agents' files.
    issued: HashMap<String, (String, Token)>,
    names: RefCell<HashMap<Token, String>>,
    pub created: HashSet<String>,
}

impl Tokens {
    pub fn new() -> Self {
        let anonymous = ("anonymous".to_owned(), (ANONYMOUS_ACCESSOR.to_owned(), Token::new("anonymous")));
        let issued = HashMap::from([anonymous, ("none".to_owned(), Default::default())]);
        Self {
            root: Seed::random(),
            issued,
            names: RefCell::default(),
            created: HashSet::from(["anonymous".to_owned()]),
        }
    }

    pub fn secret(&self, name: &str) -> Token {
        let issued = self.issued.get(name).map(|(_, secret)| secret.clone());
        let secret = issued.unwrap_or_else(|| Token::new(self.root.derive(name).uuid()));
        self.names.borrow_mut().entry(secret.clone()).or_insert_with(|| name.to_owned());
        secret
    }

    pub fn accessor(&self, name: &str) -> String {
        let issued = self.issued.get(name).map(|(accessor, _)| accessor.clone());
        issued.unwrap_or_else(|| self.root.derive(name).derive("accessor").uuid())
    }

    pub fn ever_created(&self, name: &str) -> bool {
        self.issued.contains_key(name)
    }

    pub fn keep(&mut self, name: &str, token: &AclToken) {
        self.keep_secret(name, &token.accessor, token.secret.clone());
        self.created.insert(name.to_owned());
    }

    pub fn keep_secret(&mut self, name: &str, accessor: &str, secret: Token) {
        self.issued.insert(name.to_owned(), (accessor.to_owned(), secret));
        self.secret(name);
    }

    /// What reports call a token.
    pub fn label(&self, token: &Token, log: &CallLog) -> String {
        if let Some(login) = log.login_of(token).filter(|login| login.workload.is_some()) {
            return login.workload.iter().map(|workload| format!("login of {workload}")).collect();
        }
        match token.expose() {
            "" => "no token".to_owned(),
            INVALID_TOKEN => INVALID_TOKEN.to_owned(),
            _ => self.names.borrow().get(token).cloned().unwrap_or_else(|| "an unnamed token".to_owned()),
        }
    }

    /// The text without secrets, JWTs or terminal controls, and cut to a readable length.
    pub fn redact(&self, text: &str, log: &CallLog) -> String {
        let clean = SECRET.replace_all(text, |found: &Captures| {
            let Some(id) = found.get(3).map(|id| Token::new(id.as_str())) else { return "<JWT>".to_owned() };
            let label = found.get(2).map(|label| label.as_str());
            match label.is_some() || self.names.borrow().contains_key(&id) || log.login_of(&id).is_some() {
                true => format!("{}<secret>", label.unwrap_or_default()),
                false => found[0].to_owned(),
            }
        });
        // Consul hands stored values back in base64, and a scenario may have stored a secret.
        let clean = ENCODED.replace_all(&clean, |found: &Captures| {
            let value = BASE64_STANDARD.decode(&found[0]).unwrap_or_default();
            let holds_secret = SECRET.is_match(&String::from_utf8_lossy(&value));
            if holds_secret { "<secret>" } else { &found[0] }.to_owned()
        });
        let mut printable = clean.chars().filter(|c| *c == '\n' || !c.is_control());
        let kept: String = printable.by_ref().take(LONGEST_TEXT).collect();
        if printable.next().is_some() { kept + "…" } else { kept }
    }
}
