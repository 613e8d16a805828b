//! The paths under `/metadata`.

use std::{borrow::Cow, collections::BTreeMap};

use axum::{
    http::{StatusCode, request::Parts},
    response::Response,
};
use jiff::civil::{Date, date};
use serde::Serialize;

use crate::{Cloud, directory::Choice, instance, refusal::Refusal, routes::reply, throttle::Category};

/// Query variables, each given once. An empty one counts as absent.
pub(crate) struct Query<'a>(BTreeMap<Cow<'a, str>, Cow<'a, str>>);

/// Every value is a string, which the Rust SDK insists on.
#[derive(Serialize)]
struct TokenAnswer<'a> {
    access_token: &'a str,
    client_id: &'a str,
    expires_in: String,
    expires_on: String,
    ext_expires_in: &'a str,
    not_before: String,
    resource: &'a str,
    token_type: &'a str,
}

pub(crate) async fn answer(cloud: &Cloud, request: &Parts, path: &[&str]) -> Result<Response, Refusal> {
    // First of all, because the SDKs' availability probe expects this refusal.
    if !request.headers.get("metadata").is_some_and(|value| value.as_bytes().eq_ignore_ascii_case(b"true")) {
        return Err(Refusal::NoMetadataHeader);
    }
    if request.headers.contains_key("x-forwarded-for") {
        return Err(Refusal::Forwarded);
    }
    let category = if path.first() == Some(&"identity") { Category::Identity } else { Category::Other };
    if cloud.directory.read().settings.rate_limits && !cloud.throttle.admits(category, cloud.clock.now()) {
        return Err(Refusal::Status(StatusCode::TOO_MANY_REQUESTS));
    }
    let query = Query::parse(request.uri.query().unwrap_or_default())?;
    match path {
        ["identity", "oauth2", "token"] => token(cloud, &query).await,
        ["instance", keys @ ..] => Ok(instance::describe(&cloud.directory.read().settings.vm, keys, &query)),
        ["versions"] => Ok(instance::versions()),
        _ => Err(Refusal::Status(StatusCode::NOT_FOUND)),
    }
}

async fn token(cloud: &Cloud, query: &Query<'_>) -> Result<Response, Refusal> {
    query.get("api-version").ok_or(Refusal::Missing("api-version"))?;
    if !query.has_version_since(date(2018, 2, 1)) {
        return Err(Refusal::BadVersion);
    }
    let resource = query.get("resource").ok_or(Refusal::Missing("resource"))?;
    let (token, note) = {
        let directory = cloud.directory.read();
        let identity = directory.identity(&query.choice()?)?;
        let (token, cached) = cloud.issuer.token(&directory, identity, resource)?;
        (token, format!("{} token of identity {} for {resource}", if cached { "cached" } else { "new" }, identity.name))
    };
    let signed = token.signed(cloud.issuer.keys.signer().await, &cloud.clock);
    let answer = TokenAnswer {
        access_token: &signed.jwt,
        client_id: &token.client_id,
        expires_in: token.expires_in(&cloud.clock).to_string(),
        expires_on: signed.expires_on.to_string(),
        ext_expires_in: "86399",
        not_before: signed.not_before.as_second().to_string(),
        resource,
        token_type: "Bearer",
    };
    Ok(reply(StatusCode::OK, &answer, note))
}

impl<'a> Query<'a> {
    fn parse(query: &'a str) -> Result<Self, Refusal> {
        let mut variables = BTreeMap::new();
        for (name, value) in url::form_urlencoded::parse(query.as_bytes()) {
            if variables.insert(name.clone(), value).is_some() {
                return Err(Refusal::Repeated(name.into_owned()));
            }
        }
        Ok(Self(variables))
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|value| &**value).filter(|value| !value.is_empty())
    }

    pub fn has_version_since(&self, first: Date) -> bool {
        let version = self.get("api-version").filter(|version| version.len() == "2018-02-01".len());
        version.and_then(|version| version.parse::<Date>().ok()).is_some_and(|version| version >= first)
    }

    fn choice(&self) -> Result<Choice<'_>, Refusal> {
        let selectors = [
            self.get("client_id").map(Choice::ClientId),
            self.get("object_id").map(Choice::ObjectId),
            self.get("msi_res_id").map(Choice::ResourceId),
            // Undocumented, but honoured on VMs.
            self.get("mi_res_id").map(Choice::ResourceId),
        ];
        let mut given = selectors.into_iter().flatten();
        match (given.next(), given.next()) {
            (choice, None) => Ok(choice.unwrap_or(Choice::Default)),
            _ => Err(Refusal::SeveralSelectors),
        }
    }
}
