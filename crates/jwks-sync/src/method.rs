//! An auth method's static keys.

use serde_json::Value;
use understudy_consul::{Answer, Consul};

use crate::{Error, Fetched};

const STATIC_KEYS: &str = "JWTValidationPubKeys";

/// Returns how many keys the method holds, and whether it had to be written. Every write empties Consul's key caches.
pub(crate) async fn update(consul: &Consul, name: &str, fetched: &Fetched) -> Result<(usize, bool), Error> {
    let mut method = consul.auth_method(name).await.map_err(|refused| failure("read", name, &refused.0))?;
    let is_jwt = method["Type"] == "jwt";
    let Some(config) = method["Config"].as_object_mut().filter(|_| is_jwt) else {
        return Err(Error::Setup(format!("auth method `{name}` is not of type jwt; name one that is")));
    };
    // Consul reads these keys in any letter case.
    let spelling = |wanted: &str| config.keys().find(|key| key.eq_ignore_ascii_case(wanted)).cloned();
    for source in ["JWKSURL", "OIDCDiscoveryURL"] {
        if spelling(source).is_some_and(|key| config[&key].as_str().is_some_and(|url| !url.is_empty())) {
            return Err(Error::Setup(format!(
                "auth method `{name}` takes its keys from {source}, and Consul allows one source. Replace {source} \
                 with {STATIC_KEYS}, set to the output of --print; or keep it and point it at a relay (--relay)"
            )));
        }
    }
    let member = spelling(STATIC_KEYS).unwrap_or_else(|| STATIC_KEYS.to_owned());
    let held: Vec<_> = match config.get(&member) {
        Some(Value::Array(keys)) => keys.iter().filter_map(Value::as_str).map(Pem::from).collect(),
        other => other.and_then(Value::as_str).map(Pem::from).into_iter().collect(),
    };
    let wanted = fetched.merged_with(&held, |key| Pem::from(&*key.pem));
    if wanted == held {
        return Ok((held.len(), false));
    }
    config.insert(member, wanted.iter().map(|key| key.0.clone()).collect());
    consul.save_auth_method(&method).await.ok().map_err(|refused| failure("write", name, &refused.0))?;
    Ok((wanted.len(), true))
}

fn failure(verb: &str, name: &str, answer: &Answer) -> Error {
    match answer.status {
        404 => Error::Setup(format!("Consul has no auth method `{name}`; create it with the keys that --print gives")),
        403 => Error::Setup(format!(
            "cannot {verb} auth method `{name}`: {answer}. Set CONSUL_HTTP_TOKEN to a token with acl = \"write\""
        )),
        _ => Error::Passing(format!("cannot {verb} auth method `{name}`: {answer}")),
    }
}

/// Equal when the keys are, however their lines are broken.
#[derive(Clone)]
struct Pem(String);

impl From<&str> for Pem {
    fn from(text: &str) -> Self {
        Self(text.to_owned())
    }
}

impl PartialEq for Pem {
    fn eq(&self, other: &Self) -> bool {
        self.0.split_whitespace().flat_map(str::bytes).eq(other.0.split_whitespace().flat_map(str::bytes))
    }
}
