//! The checks of `iss`, `aud` and the times.

use std::time::Duration;

use serde_json::Value;
use understudy_sim::{Clock, TokenId};

use super::Refusal;
use crate::{Settings, Status};

const SLASH_HINT: &str = "; they differ only by a final slash";

pub(super) fn check_issuer(holder: &str, found: &Value, trusted: &str, settings: &Settings) -> Result<(), Status> {
    let nearly = found.as_str().is_some_and(|found| same_but_for_slash(found, trusted));
    if found == trusted || (nearly && settings.lenient_issuer_slash) {
        return Ok(());
    }
    let hint = if nearly { SLASH_HINT } else { "" };
    Err(Refusal::Issuer.because(format!("{holder} names {found}, and the provider trusts {trusted:?}{hint}")))
}

pub(super) fn check_audience(claims: &Value, listed: &[String], provider: &str) -> Result<(), Status> {
    let allowed: Vec<_> = if listed.is_empty() { vec![provider] } else { listed.iter().map(String::as_str).collect() };
    let audience = &claims["aud"];
    let found = audience.as_array().map_or(std::slice::from_ref(audience), Vec::as_slice);
    let any_pair = |alike: fn(&str, &str) -> bool| {
        found.iter().filter_map(Value::as_str).any(|found| allowed.iter().any(|allowed| alike(found, allowed)))
    };
    if any_pair(|found, allowed| found == allowed) {
        return Ok(());
    }
    let hint = if any_pair(same_but_for_slash) { SLASH_HINT } else { "" };
    Err(Refusal::Audience.because(format!("the token is for {audience}, and the provider allows {allowed:?}{hint}")))
}

pub(super) fn check_times(claims: &Value, clock: &Clock, leeway: Duration) -> Result<(), Status> {
    let time = |name: &str| claims[name].as_f64();
    let expires =
        time("exp").ok_or_else(|| Refusal::Malformed.because("the token has no exp; give the identity a ttl"))?;
    // A token from one of our fakes has aged by every jump of the clock since it was issued.
    let issued = ["jti", "uti"].iter().find_map(|name| TokenId::issued_at(claims[name].as_str()?));
    let now = match issued.zip(time("iat")) {
        Some((issued, iat)) => iat + clock.now().duration_since(issued).as_secs() as f64,
        None => clock.to_real(clock.now()).as_second() as f64,
    };
    match (now - expires, time("nbf").map(|not_before| not_before - now)) {
        (late, _) if late > leeway.as_secs_f64() => {
            Err(Refusal::Expired.because(format!("the token ran out {late} s ago")))
        }
        (_, Some(early)) if early > leeway.as_secs_f64() => {
            Err(Refusal::Early.because(format!("the token is not valid for another {early} s")))
        }
        _ => Ok(()),
    }
}

fn same_but_for_slash(one: &str, other: &str) -> bool {
    one.trim_end_matches('/') == other.trim_end_matches('/')
}
