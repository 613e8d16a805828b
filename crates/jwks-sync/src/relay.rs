use std::sync::Arc;

use axum::{
    Router,
    body::Bytes,
    extract::State,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
    routing::get,
};
use parking_lot::Mutex;

use crate::{Fetched, Key, key::to_jwks};

/// The key set that a relay serves.
#[derive(Clone, Debug, Default)]
pub struct Relay(Arc<Mutex<(Vec<Key>, Bytes)>>);

impl Relay {
    pub const PATH: &str = "/.well-known/jwks.json";

    /// Sends no caching header, because any of them keeps Consul from fetching a key that it has not seen.
    pub fn router(&self) -> Router {
        async fn serve(State(relay): State<Relay>) -> Response {
            match relay.jwks() {
                Some(jwks) => ([(header::CONTENT_TYPE, "application/json")], jwks).into_response(),
                // An empty set would empty Consul's cache; an error leaves it alone.
                None => (StatusCode::SERVICE_UNAVAILABLE, "no Nomad agent has answered yet").into_response(),
            }
        }
        Router::new().route(Self::PATH, get(serve)).with_state(self.clone())
    }

    pub fn jwks(&self) -> Option<Bytes> {
        Some(self.0.lock().1.clone()).filter(|jwks| !jwks.is_empty())
    }

    pub(crate) fn update(&self, fetched: &Fetched) -> (usize, bool) {
        let mut held = self.0.lock();
        let wanted = fetched.merged_with(&held.0, Key::clone);
        let changed = wanted != held.0;
        if changed {
            *held = (wanted.clone(), to_jwks(&wanted).into());
        }
        (wanted.len(), changed)
    }
}
