//! Any request to Consul or a fake.

use serde_json::{Value, json};
use understudy_consul::{Answer, Consul, Method, Token};
use understudy_orchestrator::{Caller, Stimulus};
use understudy_scenario::{
    Step,
    action::{ExpectAnswer, Request},
};

use crate::{Observed, Session, Stop, stop::ensure};

impl Session {
    pub(super) async fn request(&mut self, request: &Request, step: &Step) -> Result<Observed, Stop> {
        let method: Method = request.method().parse().map_err(|error| Stop::unmet("an HTTP method", error))?;
        let mut patience = self.patience(step.timeout);
        let (answer, text) = loop {
            let answer = self.send(request, &method, step).await?;
            let verdict = match &request.expect {
                Some(expect) => check_answer(&answer, expect),
                None => answer.clone().ok().map(|answer| answer.status.to_string()).map_err(Stop::from),
            };
            // A fake answers the same each time, and a second request would show in its journal.
            let may_change = method == Method::GET && request.goes_to_consul();
            let is_settled = match (&verdict, &step.refused) {
                (Err(Stop::Refused(answer)), Some(refused)) => crate::session::is_refused_as(answer, refused),
                (verdict, refused) => verdict.is_ok() && refused.is_none(),
            };
            if is_settled || !may_change || !patience.allows_another().await {
                break (answer, verdict?);
            }
        };
        let body: Value = serde_json::from_slice(&answer.body).unwrap_or_else(|_| answer.text().into());
        for (name, pointer) in &request.capture {
            let value = body.pointer(pointer).ok_or_else(|| Stop::unmet(format!("a value at {pointer}"), &answer))?;
            // It may be a secret, so it is treated as one.
            let is_secret = !pointer.ends_with("ID") || pointer.ends_with("SecretID");
            value
                .as_str()
                .filter(|_| is_secret)
                .iter()
                .for_each(|text| self.tokens.keep_secret(name, "", Token::new(*text)));
            self.captured.insert(name.clone(), value.clone());
        }
        if request.goes_to_consul() && method != Method::GET {
            if request.path.starts_with("/v1/acl/auth-method") && answer.is_ok() {
                self.empty_key_cache();
            }
            let agent = self.agent(step.agent.as_deref())?;
            if request.path.starts_with("/v1/acl/token") {
                self.track_new_tokens(agent).await;
            }
            if answer.is_ok() {
                self.track_registration(request, agent);
            }
            self.stimulate(Stimulus::TimePassed(std::time::Duration::ZERO)).await?;
        }
        Ok(Observed { text, value: json!({ "status": answer.status, "body": body }) })
    }

    async fn send(&mut self, request: &Request, method: &Method, step: &Step) -> Result<Answer, Stop> {
        let client = match request.goes_to_consul() {
            true => self.operator(step)?,
            false => Consul::with_http(self.fakes.http(false), &self.fakes.url(request.to.as_deref())?)
                .with_timeout(self.timeout(step)),
        };
        // A header that carries a token takes the place of the step's own.
        let has_token =
            request.headers.keys().any(|name| ["x-consul-token", "authorization"].contains(&&*name.to_lowercase()));
        let client = if has_token { client.with_token(&Token::default()) } else { client };
        let bare = client.request(method.clone(), &request.path);
        let mut outgoing = request.headers.iter().fold(bare, |outgoing, (name, value)| outgoing.header(name, value));
        outgoing = match &request.body {
            None => outgoing,
            Some(Value::String(text)) => outgoing.body(text.clone()),
            Some(json) => outgoing.header("Content-Type", "application/json").json(json),
        };
        if !request.goes_to_consul() {
            return Ok(outgoing.send().await);
        }
        self.key_cache.login_agent = self.agent(step.agent.as_deref())?;
        Ok(self.log.send(Caller::Scenario, None, outgoing).await.1)
    }
}

fn check_answer(answer: &Answer, expect: &ExpectAnswer) -> Result<String, Stop> {
    match expect.status {
        Some(status) => ensure(answer.status == status, format!("status {status}"), answer)?,
        None => answer.clone().ok()?.status.to_string(),
    };
    let mut seen = vec![answer.status.to_string()];
    if let Some(text) = &expect.says {
        ensure(answer.text().contains(text), format!("an answer that says {text:?}"), answer)?;
        seen.push(format!("{text:?}"));
    }
    let body: Value = serde_json::from_slice(&answer.body).unwrap_or_default();
    let at = |pointer: &str| body.pointer(pointer).unwrap_or(&Value::Null);
    for (pointer, wanted) in &expect.json {
        seen.push(ensure(
            at(pointer) == wanted,
            format!("{pointer} to be {wanted}"),
            format!("{pointer} is {}", at(pointer)),
        )?);
    }
    for (pointer, wanted) in &expect.length {
        let length = at(pointer).as_array().map(Vec::len).or(at(pointer).as_object().map(|members| members.len()));
        let observed = length.map_or_else(|| format!("{} there", at(pointer)), |length| format!("{length} entries"));
        seen.push(ensure(length == Some(*wanted), format!("{wanted} entries at {pointer:?}"), observed)?);
    }
    for (name, wanted) in &expect.headers {
        let value = answer.headers.get(name).and_then(|value| value.to_str().ok());
        let holds = value.map_or(wanted.is_empty(), |value| !wanted.is_empty() && value.contains(wanted));
        seen.push(ensure(holds, format!("{name}: {wanted:?}"), format!("{name}: {}", value.unwrap_or("absent")))?);
    }
    Ok(seen.join(", "))
}
