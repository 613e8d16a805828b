//! One call to Consul, reduced to what expectations and reports need.

use std::{fmt, sync::Arc, time::Instant};

use base64::{Engine, prelude::BASE64_STANDARD};
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::Value;
use understudy_binding::{unverified_claims, unverified_key_id};
use understudy_consul::{AclToken, Answer, Request, Token};

use crate::Workload;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Caller {
    Server,
    /// Counted from 1.
    Client(usize),
    /// A step of the scenario itself.
    Scenario,
}

#[derive(Debug)]
pub struct Call {
    pub sent: Instant,
    pub caller: Caller,
    pub workload: Option<Arc<Workload>>,
    pub method: String,
    /// Unescaped, and with its query.
    pub path: String,
    pub token: Token,
    pub purpose: Purpose,
    /// The body is kept only for a refusal.
    pub answer: Answer,
}

#[derive(Debug)]
pub enum Purpose {
    Login(Box<Login>),
    Register {
        service: String,
    },
    /// A template's query. `found` is the values or names that came back.
    Read {
        found: Vec<String>,
    },
    Other,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Login {
    pub auth_method: String,
    #[serde(rename = "BearerToken")]
    pub jwt: Token,
    #[serde(skip)]
    pub granted: Option<AclToken>,
}

impl Call {
    pub fn new(
        sent: Instant,
        caller: Caller,
        workload: Option<&Arc<Workload>>,
        request: &Request,
        answer: &Answer,
    ) -> Self {
        let path = percent_decode_str(&request.path).decode_utf8_lossy().into_owned();
        let purpose = Purpose::of(&path, request.body.as_deref().unwrap_or_default(), answer);
        Self {
            sent,
            caller,
            workload: workload.cloned(),
            method: request.method.to_string(),
            path,
            token: request.token().clone(),
            purpose,
            answer: Answer::new(answer.status, if answer.is_ok() { Vec::new() } else { answer.body.to_vec() }),
        }
    }

    pub fn login(&self) -> Option<&Login> {
        if let Purpose::Login(login) = &self.purpose { Some(login) } else { None }
    }

    /// The token that this call obtained.
    pub fn granted(&self) -> Option<&AclToken> {
        self.login()?.granted.as_ref()
    }

    /// To a template, a key that does not exist is an answer like any other.
    pub fn is_refused(&self) -> bool {
        let is_absent_key = self.answer.status == 404 && matches!(self.purpose, Purpose::Read { .. });
        !(self.answer.is_ok() || is_absent_key)
    }
}

impl Purpose {
    fn of(path: &str, body: &[u8], answer: &Answer) -> Self {
        let read = |found: fn(&Value) -> Option<String>| Self::Read {
            found: answer.json::<Vec<Value>>().unwrap_or_default().iter().filter_map(found).collect(),
        };
        match path.split('?').next().unwrap_or_default() {
            "/v1/acl/login" => match serde_json::from_slice(body) {
                Ok(login) => Self::Login(Box::new(Login { granted: answer.json().ok(), ..login })),
                Err(_) => Self::Other,
            },
            "/v1/agent/service/register" => {
                let body: Value = serde_json::from_slice(body).unwrap_or_default();
                Self::Register { service: body["Name"].as_str().unwrap_or_default().to_owned() }
            }
            "/v1/catalog/services" => {
                let services: serde_json::Map<_, _> = answer.json().unwrap_or_default();
                Self::Read { found: services.into_iter().map(|(name, _)| name).collect() }
            }
            path if path.starts_with("/v1/health/service/") => {
                read(|instance| instance["Service"]["Service"].as_str().map(str::to_owned))
            }
            path if path.starts_with("/v1/kv/") => read(|entry| {
                let value = BASE64_STANDARD.decode(entry["Value"].as_str().unwrap_or_default()).ok()?;
                Some(String::from_utf8_lossy(&value).into_owned())
            }),
            _ => Self::Other,
        }
    }
}

impl Login {
    pub fn key_id(&self) -> Option<String> {
        unverified_key_id(self.jwt.expose())
    }

    pub fn claims(&self) -> Value {
        unverified_claims(self.jwt.expose()).unwrap_or_default()
    }
}

impl fmt::Display for Caller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Server => f.write_str("nomad-server"),
            Self::Client(number) => write!(f, "nomad-client-{number}"),
            Self::Scenario => f.write_str("scenario"),
        }
    }
}
