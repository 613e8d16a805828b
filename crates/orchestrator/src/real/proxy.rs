//! Stands between a real agent and Consul, changes nothing, and keeps each exchange.

use std::{
    io,
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    Router,
    body::Bytes,
    http::{HeaderMap, Method, StatusCode, Uri, header},
    response::{IntoResponse, Response},
};
use parking_lot::Mutex;
use understudy_consul::{Answer, Consul, Request, Token};
use understudy_sim::{Clock, Listener};

use crate::Caller;

/// Longer than Consul holds any blocking query.
const LONGEST_QUERY: Duration = Duration::from_mins(11);

pub(super) struct Exchange {
    pub sent: Instant,
    pub caller: Caller,
    pub request: Request,
    pub answer: Answer,
}

/// The answered exchanges of all agents, in the order of their answers.
#[derive(Clone, Default)]
pub(super) struct Tape {
    exchanges: Arc<Mutex<Vec<Exchange>>>,
    /// Each call under way holds a clone, unless it is a blocking query.
    under_way: Arc<()>,
}

impl Tape {
    pub fn take(&self) -> Vec<Exchange> {
        std::mem::take(&mut self.exchanges.lock())
    }

    pub fn awaits_answer(&self) -> bool {
        Arc::strong_count(&self.under_way) > Arc::strong_count(&self.exchanges)
    }

    /// A proxy for one agent, so that its calls are known by where they arrive.
    pub fn proxy(&self, caller: Caller, consul: &Consul) -> io::Result<Listener> {
        let shared = Arc::new((self.clone(), consul.with_timeout(LONGEST_QUERY)));
        let forward = move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| async move {
            let (tape, consul) = &*shared;
            let is_blocking = uri.query().is_some_and(|query| query.contains("index="));
            let _under_way = (!is_blocking).then(|| tape.under_way.clone());
            let token = headers.get("X-Consul-Token").and_then(|value| value.to_str().ok());
            let consul = consul.with_token(&token.map(Token::new).unwrap_or_default());
            let (sent, request) = (Instant::now(), consul.request(method, uri.to_string()).body(body));
            let answer = request.send().await;
            let response = pass_on(&answer);
            let sent = if is_blocking { Instant::now() } else { sent };
            tape.exchanges.lock().push(Exchange { sent, caller, request, answer });
            response
        };
        Listener::start(Router::new().fallback(forward), Clock::frozen(), StatusCode::into_response)
    }
}

/// An answer as the response of a proxy. Silence becomes 502.
pub(super) fn pass_on(answer: &Answer) -> Response {
    let mut headers = answer.headers.clone();
    headers.remove(header::TRANSFER_ENCODING);
    (StatusCode::from_u16(answer.status).unwrap_or(StatusCode::BAD_GATEWAY), headers, answer.body.clone())
        .into_response()
}
