//! The values of `$(name)`.

use std::collections::HashMap;

use serde_json::Value;
use understudy_nomad::JWKS_PATH;
use understudy_scenario::{Located, Step, check_action, fill_placeholders, placeholders};

use crate::{Session, Stop};

impl Session {
    /// The step with its placeholders filled in, if it has any.
    pub(super) async fn fill_placeholders(&mut self, step: &Located<Step>) -> Result<Option<Located<Step>>, Stop> {
        let mut values = HashMap::new();
        for name in placeholders(&step.action) {
            let value = self.placeholder(&name).await?;
            values.insert(name, value);
        }
        if values.is_empty() {
            return Ok(None);
        }
        let action = fill_placeholders(&step.action, &|name| values.get(name).cloned());
        let action = action.map_err(|error| Stop::unmet("placeholders that fit their places", error))?;
        // A captured value could smuggle in what the file itself may not say.
        check_action(&action, &step.at).map_err(|error| Stop::unmet("a step within the allow-lists", error.message))?;
        Ok(Some(Located { value: Step { action, ..step.value.clone() }, at: step.at.clone() }))
    }

    async fn placeholder(&mut self, name: &str) -> Result<Value, Stop> {
        if let Some(value) = self.captured.get(name) {
            return Ok(value.clone());
        }
        if let Some(jwt) = name.strip_prefix("jwt.") {
            return Ok(self.present(jwt).await?.into());
        }
        if let Some(value) = self.cloud_placeholder(name)? {
            return Ok(value.into());
        }
        let (owner, member) = name.rsplit_once('.').unwrap_or_default();
        Ok(match (owner.strip_prefix("token."), member) {
            (Some(token), "secret") => self.tokens.secret(token).expose().into(),
            (Some(token), "accessor") => {
                self.start_consul().await?;
                self.accessor(token).await?.into()
            }
            _ if name == "ca.pem" => self.ca().pem().into(),
            (None, "url") => self.fakes.url(Some(owner))?.into(),
            (None, "jwks_url") => (self.fakes.url(Some(owner))? + JWKS_PATH).into(),
            (None, "public_keys") => {
                let jwks = self.jwks(Some(owner).filter(|owner| *owner != "nomad")).await?;
                let keys = understudy_jwks_sync::parse_jwks(&jwks).map_err(Stop::Broken)?;
                keys.into_iter().map(|key| key.pem).collect()
            }
            _ => return Err(Stop::unmet("a known placeholder", format!("$({name})"))),
        })
    }
}
