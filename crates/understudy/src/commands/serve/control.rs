//! `POST <control>/<step>` plays one step.

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::{DefaultBodyLimit, Path, State, rejection::StringRejection},
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::post,
};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use understudy_runner::{Minter, Session, Stop};
use understudy_scenario::{Action, Located, Scenario, Step};
use understudy_sim::{Clock, Listener, Seed};

use crate::exit::Exit;

/// A step for the session, which stays on its own thread, and the way back.
pub type Order = (Located<Step>, oneshot::Sender<Result<Value, Stop>>);

pub struct Control {
    listener: Listener,
    /// Any local process, or a web page, can reach the port.
    secret: String,
}

struct Desk {
    scenario: Scenario,
    minter: Minter,
    orders: mpsc::Sender<Order>,
}

impl Control {
    pub fn start(session: &Session, scenario: Scenario) -> Result<(Self, mpsc::Receiver<Order>), Exit> {
        let (secret, (orders, received)) = (Seed::random().uuid().replace('-', ""), mpsc::channel(64));
        let router = Router::new()
            .route(&format!("/{secret}/{{step}}"), post(answer))
            .method_not_allowed_fallback(async || error(StatusCode::METHOD_NOT_ALLOWED, "steps are played with POST"))
            .fallback(async || error(StatusCode::NOT_FOUND, "POST to the control URL, followed by /<step>"))
            .layer(DefaultBodyLimit::max(256 << 10))
            .with_state(Arc::new(Desk { scenario, minter: session.minter(), orders }));
        let listener = Listener::start(router, Clock::frozen(), StatusCode::into_response);
        let listener = listener.map_err(|error| Exit::harness(format!("cannot listen on loopback: {error}")))?;
        Ok((Self { listener, secret }, received))
    }

    pub fn url(&self) -> String {
        format!("{}/{}", self.listener.url(), self.secret)
    }
}

fn error(status: StatusCode, message: impl ToString) -> Response {
    (status, Json(json!({ "error": message.to_string() }))).into_response()
}

async fn answer(
    State(desk): State<Arc<Desk>>,
    Path(name): Path<String>,
    body: Result<String, StringRejection>,
) -> Response {
    let action = match body.map(|body| Action::from_json(&name, &body)) {
        Ok(Ok(action)) => action,
        Ok(Err(reason)) if reason.starts_with("unknown step") => return error(StatusCode::NOT_FOUND, reason),
        Ok(Err(reason)) => return error(StatusCode::BAD_REQUEST, reason),
        Err(rejection) => return error(rejection.status(), "a step's body must be whole UTF-8 text of up to 256 KiB"),
    };
    let result = match action {
        // Signing needs no session, and so runs on every core.
        Action::Mint(mint) if mint.name.is_none() => desk.minter.mint(&mint).await.map(|jwt| json!({ "token": jwt })),
        action => {
            let scenario = Scenario { steps: vec![action.into()], ..desk.scenario.clone() };
            if let Err(mistake) = scenario.validate_steps() {
                return error(
                    StatusCode::BAD_REQUEST,
                    [Some(mistake.message), mistake.help].into_iter().flatten().collect::<Vec<_>>().join("; "),
                );
            }
            let (reply, replied) = oneshot::channel();
            let _ = desk.orders.send((scenario.steps[0].clone(), reply)).await;
            replied.await.unwrap_or_else(|_| Err(Stop::Broken("the fakes are stopping".to_owned())))
        }
    };
    match result {
        Ok(Value::Null) => Json(json!({})).into_response(),
        Ok(value) => Json(value).into_response(),
        Err(stop @ Stop::Skipped(_)) => error(StatusCode::FORBIDDEN, stop),
        Err(stop @ Stop::Broken(_)) => error(StatusCode::INTERNAL_SERVER_ERROR, stop),
        Err(stop) => error(StatusCode::CONFLICT, stop),
    }
}
