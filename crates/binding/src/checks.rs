//! What Consul checks in a JWT before it looks at any rule, in Consul's order.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::{
    CheckName, Refusal, Refused,
    jwt::Jwt,
    keys,
    mappings::truncate,
    settings::{KeySource, Settings},
};

pub(crate) enum Finding {
    Passed(String),
    Failed(Refused),
    NotChecked(String),
}

fn failed(kind: Refusal, reason: impl Into<String>, remedy: &str) -> Finding {
    Finding::Failed(Refused::new(kind, reason, remedy))
}

impl Settings {
    fn discovers(&self) -> bool {
        matches!(self.keys, KeySource::Discovery)
    }

    /// Bare claims are often an excerpt, so a missing issuer or audience is not held against them.
    pub fn check_claims(&self, claims: &Value) -> Vec<(CheckName, Finding)> {
        let skipped = |what| Finding::NotChecked(format!("no {what} was given"));
        vec![
            (CheckName::Signature, skipped("JWT")),
            (CheckName::Issuer, claims.get("iss").map_or_else(|| skipped("`iss`"), |_| self.issuer(claims))),
            (CheckName::Times, skipped("JWT")),
            (CheckName::Audience, claims.get("aud").map_or_else(|| skipped("`aud`"), |_| self.audience(claims))),
        ]
    }

    pub fn check_jwt(&self, jwt: &Jwt, now: Timestamp, jwks: Option<&Value>) -> Vec<(CheckName, Finding)> {
        let signature = (CheckName::Signature, keys::check_signature(jwt, &self.keys, jwks));
        let types = (CheckName::ClaimTypes, self.claim_types(&jwt.claims));
        let issuer = (CheckName::Issuer, self.issuer(&jwt.claims));
        let times = (CheckName::Times, self.times(&jwt.claims, now));
        let audience = (CheckName::Audience, self.audience(&jwt.claims));
        if self.discovers() {
            vec![types, issuer, times, (CheckName::Algorithm, self.algorithm(jwt)), signature, audience]
        } else if self.window(&jwt.claims).is_none() {
            vec![signature, types, times, issuer, audience]
        } else {
            vec![signature, types, issuer, times, audience]
        }
    }

    fn algorithm(&self, jwt: &Jwt) -> Finding {
        let name = jwt.header.alg.clone().unwrap_or_default();
        if self.algorithms.contains(&name) {
            return Finding::Passed(format!("{name} is supported"));
        }
        let reason = format!("{name:?} is not among {:?}", self.algorithms);
        failed(Refusal::UnsupportedAlgorithm, reason, "add the algorithm to JWTSupportedAlgs")
    }

    fn claim_types(&self, claims: &Value) -> Finding {
        let fits = |name: &str, claim: &Value| match name {
            "iss" | "sub" => claim.is_string() || claim.is_null(),
            "jti" if !self.discovers() => claim.is_string() || claim.is_null(),
            "exp" | "nbf" | "iat" => claim.is_null() || self.seconds(claim).is_some(),
            "aud" => claim.as_array().map_or(claim.is_string(), |items| items.iter().all(Value::is_string)),
            _ => true,
        };
        let misfit = claims.as_object().into_iter().flatten().find(|(name, claim)| !fits(name, claim));
        let reason = match misfit {
            Some((name, _)) => format!("`{name}` has the wrong JSON type"),
            None if !claims.is_object() && !claims.is_null() => "the payload is not a JSON object".to_owned(),
            None => return Finding::Passed("the standard claims have their standard types".to_owned()),
        };
        let remedy = "have the issuer write times as numbers, and `iss`, `sub`, `jti` and `aud` as strings";
        match self.keys {
            KeySource::Static(_) => failed(Refusal::BadSignature, reason + ", which Consul blames on the keys", remedy),
            _ => failed(Refusal::BadClaim, reason, remedy),
        }
    }

    fn issuer(&self, claims: &Value) -> Finding {
        let (found, expected) = (&claims["iss"], &self.issuer);
        if expected.is_empty() {
            Finding::Passed("no issuer is bound".to_owned())
        } else if found == expected {
            Finding::Passed(format!("`iss` is {found}"))
        } else {
            let setting = if self.discovers() { "OIDCDiscoveryURL" } else { "BoundIssuer" };
            let reason = format!("`iss` is {found}, but {setting} is {expected:?}");
            failed(Refusal::WrongIssuer, reason, "make the two equal, down to a final slash")
        }
    }

    fn audience(&self, claims: &Value) -> Finding {
        let (claim, bound) = (&claims["aud"], &self.audiences);
        let items = claim.as_array().map_or(std::slice::from_ref(claim), Vec::as_slice);
        let mut found = items.iter().filter_map(Value::as_str);
        if bound.is_empty() && (self.discovers() || found.clone().next().is_none()) {
            Finding::Passed("no audience is bound".to_owned())
        } else if let Some(shared) = found.find(|audience| bound.iter().any(|wanted| wanted == audience)) {
            Finding::Passed(format!("{shared:?} is bound"))
        } else {
            let reason = format!("`aud` is {claim}, but BoundAudiences is {bound:?}");
            failed(Refusal::WrongAudience, reason, "list one of the JWT's audiences in BoundAudiences")
        }
    }

    /// go-oidc also takes a number in quotes.
    fn seconds(&self, claim: &Value) -> Option<i64> {
        claim.as_f64().or_else(|| claim.as_str().filter(|_| self.discovers())?.parse().ok()).map(truncate)
    }

    /// The instants, in seconds, that bound the JWT's life: `nbf`, `exp` and `iat`, with Consul's stand-ins.
    fn window(&self, claims: &Value) -> Option<[i64; 3]> {
        let [nbf, exp, iat] = ["nbf", "exp", "iat"].map(|name| self.seconds(&claims[name]).unwrap_or(0));
        if self.discovers() {
            return Some([nbf, exp, 0]);
        }
        let end = if exp == 0 { iat.max(nbf).saturating_add(self.expiration_leeway.as_secs()) } else { exp };
        let start = [nbf, iat].into_iter().find(|&time| time != 0);
        let start = start.unwrap_or(end.saturating_sub(self.not_before_leeway.as_secs()));
        ([nbf, exp, iat] != [0; 3]).then_some([start, end, iat])
    }

    fn times(&self, claims: &Value, now: Timestamp) -> Finding {
        let Some(window) = self.window(claims) else {
            return failed(Refusal::NoTimeClaim, "none of `iat`, `nbf` and `exp` is set", "give the identity a TTL");
        };
        let [start, end, issued] = window.map(|time| SignedDuration::from_secs(time).saturating_sub(now.as_duration()));
        let (early_grace, late_grace) = match self.keys {
            KeySource::Discovery => (SignedDuration::from_secs(60), SignedDuration::ZERO),
            _ => (self.clock_skew, self.clock_skew),
        };
        let (is_early, is_late) = (start > early_grace, end < -late_grace);
        let clocks = "compare the issuer's clock with Consul's, or raise ClockSkewLeeway";
        if is_late && (!is_early || self.discovers()) {
            let ago = end.as_secs().unsigned_abs();
            let (reason, remedy) = match claims.get("exp") {
                Some(_) => (format!("the JWT expired {ago} s ago"), "present a fresh JWT"),
                None => (format!("with no `exp`, the JWT counts as expired {ago} s ago"), "give the identity a TTL"),
            };
            failed(Refusal::Expired, reason, remedy)
        } else if is_early {
            failed(Refusal::NotYetValid, format!("the JWT becomes valid in {} s", start.as_secs()), clocks)
        } else if issued > early_grace {
            failed(Refusal::IssuedInFuture, format!("`iat` is {} s from now", issued.as_secs()), clocks)
        } else {
            Finding::Passed(format!("accepted for another {} s", end.saturating_add(late_grace).as_secs()))
        }
    }
}
