//! Nomad's keys, and JWTs that the scenario presents itself.

use serde_json::json;
use understudy_nomad::{KeyName, Rotation, Skew};
use understudy_orchestrator::{Caller, DEFAULT_AUTH_METHOD, Stimulus};
use understudy_scenario::{
    Step,
    action::{self, Login, Mint, RemoveKey, RotateKey, SkewServer},
};

use crate::{Observed, Session, Stop, expect::check_grants, stop::ensure};

/// Named JWTs are kept until the session ends.
const MOST_NAMED_JWTS: usize = 10_000;

impl Session {
    pub(super) async fn rotate_key(&self, rotate: &RotateKey) -> Result<Observed, Stop> {
        let made =
            |key: KeyName, id| Observed { text: key.to_string(), value: json!({ "key": key.to_string(), "kid": id }) };
        if let Some(keyring) = self.real_keyring(rotate.issuer.as_deref()) {
            let (key, id) = keyring.rotate(rotate.prepublish.map(|wait| wait.0), rotate.full).await?;
            return Ok(made(key, id));
        }
        let issuer = self.fakes.issuers.issuer(rotate.issuer.as_deref())?;
        let publish = rotate.prepublish.map(|wait| self.clock.after(wait.0));
        let key = issuer.rotate(Rotation::new(publish, rotate.full).map_err(Stop::refused_by_nomad)?);
        let key = key.map_err(Stop::refused_by_nomad)?.name;
        Ok(made(key, issuer.key_id(key)))
    }

    pub(super) async fn remove_key(&mut self, remove: &RemoveKey) -> Result<(), Stop> {
        let name: KeyName = remove.key.parse().map_err(Stop::refused_by_nomad)?;
        if let Some(keyring) = self.real_keyring(remove.issuer.as_deref()) {
            return Ok(keyring.remove(name, remove.force).await?);
        }
        let issuer = self.fakes.issuers.issuer(remove.issuer.as_deref())?;
        let removed =
            issuer.keyring(|keyring| if remove.force { keyring.force_remove(name) } else { keyring.remove(name) });
        removed.map_err(Stop::refused_by_nomad)?;
        self.stimulate(Stimulus::RootKeyRemoved).await
    }

    /// From a scenario's number for a Nomad server to the issuer's.
    pub(super) fn server(&self, number: u32) -> Result<usize, Stop> {
        let count = self.issuer().servers().len();
        ensure((1..=count).contains(&(number as usize)), format!("a server from 1 to {count}"), number)?;
        Ok(number as usize - 1)
    }

    pub(super) fn skew_server(&self, skew: &SkewServer) -> Result<(), Stop> {
        let keys = skew.keys.map(|keys| if keys == action::Skew::Frozen { Skew::Frozen } else { Skew::Ed25519 });
        self.issuer().skew(self.server(skew.server)?, keys);
        Ok(())
    }

    pub(super) async fn copy_jwks(&self) -> Result<(), Stop> {
        let jwks = self.jwks(None).await?;
        *self.fakes.copied.lock() = Some(jwks);
        Ok(())
    }

    pub(super) async fn mint(&mut self, mint: &Mint) -> Result<Observed, Stop> {
        Ok(Observed { text: String::new(), value: json!({ "token": self.sign(mint).await? }) })
    }

    async fn sign(&mut self, mint: &Mint) -> Result<String, Stop> {
        let (issuer, jwt) = self.fakes.issuers.issue(mint)?;
        if let Some(name) = &mint.name {
            ensure(self.jwts.len() < MOST_NAMED_JWTS, format!("at most {MOST_NAMED_JWTS} named JWTs"), "more")?;
            self.jwts.insert(name.clone(), (issuer.clone(), jwt.clone()));
        }
        Ok(issuer.present(&jwt).await)
    }

    /// A named JWT, as old as the virtual clock has made it.
    pub(super) async fn present(&self, name: &str) -> Result<String, Stop> {
        if let Some(jwt) = self.fakes.cloud.jwts.get(name).filter(|_| !self.jwts.contains_key(name)) {
            return Ok(jwt.clone());
        }
        let (issuer, jwt) = self.jwts.get(name).ok_or_else(|| Stop::unmet("the name of a JWT", name))?;
        Ok(issuer.present(jwt).await)
    }

    pub(super) async fn login(&mut self, login: &Login, step: &Step) -> Result<String, Stop> {
        let jwt = match &login.jwt {
            Some(name) => self.present(name).await?,
            None => self.sign(&login.with.clone().unwrap_or_default()).await?,
        };
        let (agent, cluster) = (self.agent(step.agent.as_deref())?, self.cluster());
        let judge = cluster.specs().iter().position(|it| Some(&it.datacenter) == login.datacenter.as_ref());
        self.key_cache.login_agent = judge.unwrap_or(agent);
        let consul = self.operator(step)?.with_token(&Default::default());
        let request = consul.login(login.method.as_deref().unwrap_or(DEFAULT_AUTH_METHOD), &jwt, json!({}));
        let (_, answer) =
            self.log.send(Caller::Scenario, None, request.in_datacenter(login.datacenter.as_deref())).await;
        let token = answer.json()?;
        login.name.iter().for_each(|name| self.tokens.keep(name, &token));
        check_grants(&token, &login.gets.clone().unwrap_or_default())
    }
}
