//! Plays a trial on the session's Consul, and removes it again.

use futures::{StreamExt, TryStreamExt, stream};
use serde_json::json;
use understudy_binding::{BindingRule, Grant, Refusal};
use understudy_consul::{AclToken, Answer, Consul, Identified};
use understudy_runner::{Session, Stop};
use understudy_scenario::action::Mint;

use super::trial::{Answers, METHOD, Trial};

/// Enough to keep Consul busy while answers travel.
const IN_FLIGHT: usize = 4;

/// Consul must have started.
pub(super) async fn judge(session: &Session, trial: &Trial) -> Result<Answers, Stop> {
    let consul = &session.management();
    let mut roles = Vec::new();
    for role in trial.written_roles() {
        let answer = consul.put("acl/role").json(&role).send().await;
        roles.push(answer.json::<Identified>().map_err(|_| unexpected("a role", &answer))?.id);
    }
    let method = trial.method(&session.issuer().jwks_url());
    succeeded("the auth method", &consul.save_auth_method(&method).await)?;

    let writes = stream::iter(trial.written_rules()).map(|rule| store(consul, rule));
    let stored = writes.buffered(IN_FLIGHT).try_collect().await?;
    let logins = stream::iter(trial.mints()).map(|mint| log_in(session, mint));
    let logins = logins.buffered(IN_FLIGHT).try_collect().await?;

    // The rules and the tokens go with their method.
    succeeded("a deletion", &consul.delete("acl/auth-method").named(METHOD).send().await)?;
    for role in roles {
        succeeded("a deletion", &consul.delete("acl/role").named(&role).send().await)?;
    }
    Ok(Answers { stored, logins })
}

async fn store(consul: &Consul, rule: BindingRule) -> Result<bool, Stop> {
    let answer = consul.put("acl/binding-rule").json(&rule).send().await;
    if answer.status != 0 && answer.text().to_lowercase().contains("invalid binding rule") {
        return Ok(false);
    }
    succeeded("a binding rule", &answer).map(|()| true)
}

async fn log_in(session: &Session, mint: Mint) -> Result<Result<Grant, Refusal>, Stop> {
    let jwt = session.minter().mint(&mint).await?;
    let answer = session.management().login(METHOD, &jwt, json!({})).send().await;
    match answer.login_refusal() {
        Some(kind @ (Refusal::NoBinding | Refusal::InvalidBindName | Refusal::BadClaim)) => Ok(Err(kind)),
        _ => {
            let token: AclToken = answer.json().map_err(|_| unexpected("a login", &answer))?;
            let owned = |names: Vec<&str>| names.into_iter().map(str::to_owned).collect();
            Ok(Ok(Grant {
                service_identities: owned(token.service_identities()),
                node_identities: owned(token.node_identities()),
                roles: owned(token.roles()),
                policies: owned(token.policies()),
                ..Grant::default()
            }))
        }
    }
}

fn succeeded(request: &str, answer: &Answer) -> Result<(), Stop> {
    if answer.is_ok() { Ok(()) } else { Err(unexpected(request, answer)) }
}

/// Silence, or a refusal that no rule or claim accounts for, is never a verdict.
fn unexpected(request: &str, answer: &Answer) -> Stop {
    Stop::Broken(format!("Consul gave the fuzzer no verdict on {request}: {answer}"))
}
