//! Trades a subject token for an access token: first the token is validated, then the condition.

mod claims;
mod condition;
mod keys;

use axum::response::Response;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;

pub(crate) use self::keys::KeyCache;
use crate::{Platform, Status, api::Call, bearer, status::reply};

/// Why an exchange was refused. The fake starts its message with the kind's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// The subject token is not a JWT of an accepted kind.
    Malformed,
    Issuer,
    /// The issuer's discovery document or keys could not be had.
    Discovery,
    Signature,
    Audience,
    Expired,
    /// Not valid yet.
    Early,
    /// The condition is false, or cannot be evaluated.
    Condition,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Request {
    jwt_token: String,
    aws_get_caller_id_token: Option<IgnoredAny>,
}

impl Refusal {
    const ALL: [Self; 8] = [
        Self::Malformed,
        Self::Issuer,
        Self::Discovery,
        Self::Signature,
        Self::Audience,
        Self::Expired,
        Self::Early,
        Self::Condition,
    ];

    fn prefix(self) -> String {
        format!("{self:?}: ").to_lowercase()
    }

    pub(crate) fn of(message: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| message.starts_with(&kind.prefix()))
    }

    fn because(self, why: impl AsRef<str>) -> Status {
        Status::new(if self == Self::Condition { 403 } else { 401 }, self.prefix() + why.as_ref())
    }
}

pub(crate) async fn answer(platform: &Platform, call: &Call, path: &[&str]) -> Result<Response, Status> {
    let request: Request = call.json()?;
    let aws = || Status::new(501, "AWS is not simulated; use an OIDC provider and a JWT");
    if request.aws_get_caller_id_token.is_some() {
        return Err(aws());
    }
    if request.jwt_token.is_empty() {
        return Err(Status::new(400, "jwt_token must be set"));
    }
    let ["iam", "project", project, "service-principal", principal, "workload-identity-provider", name] = path else {
        return Err(Status::new(404, "the path does not name a workload identity provider"));
    };
    let (registered, settings) = {
        let mut directory = platform.directory.lock();
        directory.check_parent("project", project)?;
        (directory.provider(principal, name)?, directory.settings.clone())
    };
    let oidc = registered.provider.oidc_config.as_ref().ok_or_else(aws)?;

    let (header, claims) = decode(&request.jwt_token)?;
    // The issuer comes before the signature, so that a wrong one is called that rather than an unknown key.
    claims::check_issuer("the token", &claims["iss"], &oidc.issuer_uri, &settings)?;
    platform.keys.verify(&platform.loopback, &oidc.issuer_uri, &settings, &header, &request.jwt_token).await?;
    claims::check_audience(&claims, &oidc.allowed_audiences, &path.join("/"))?;
    claims::check_times(&claims, &platform.clock, settings.leeway)?;
    let note = format!("exchanged the token of {} for one of {principal}", claims["sub"]);
    let warning = condition::check(&registered, claims)?;

    let answer = bearer::issue(&mut platform.directory.lock(), principal, call.geography)?;
    Ok(reply(200, answer, note + warning))
}

fn decode(jwt: &str) -> Result<(jsonwebtoken::Header, Value), Status> {
    if jwt.trim() != jwt {
        return Err(Refusal::Malformed.because("there is whitespace around the JWT; only a file source trims it"));
    }
    match jsonwebtoken::dangerous::insecure_decode::<Value>(jwt) {
        Ok(token) if token.header.alg.family() == jsonwebtoken::AlgorithmFamily::Hmac => {
            Err(Refusal::Malformed.because("the JWT is signed with a shared secret, not a public key"))
        }
        Ok(token) if token.claims.is_object() => Ok((token.header, token.claims)),
        _ if jwt.starts_with('{') => {
            Err(Refusal::Malformed.because("this is JSON, not a JWT; set subject_cred_pointer"))
        }
        _ => Err(Refusal::Malformed.because("the subject token is not a signed JWT")),
    }
}
