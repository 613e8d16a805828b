use std::{path::PathBuf, sync::Arc};

use axum::{
    Router,
    body::Bytes,
    extract::State,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
    routing::get,
};
use parking_lot::Mutex;

use crate::{Error, Fetched, Key, file, key::to_jwks};

/// The key set that a relay serves.
#[derive(Clone, Debug, Default)]
pub struct Relay {
    held: Arc<Mutex<Held>>,
    state: Option<PathBuf>,
}

#[derive(Debug, Default)]
struct Held {
    keys: Vec<Key>,
    jwks: Bytes,
    is_saved: bool,
}

impl Relay {
    pub const PATH: &str = "/.well-known/jwks.json";

    /// A relay that keeps its keys in a file, so that a restart while some source is down drops none.
    pub fn remembering(state: PathBuf) -> Self {
        // A damaged file is replaced at the first pass.
        let keys = file::read(&state).unwrap_or_default();
        let jwks = if keys.is_empty() { Bytes::new() } else { to_jwks(&keys).into() };
        Self { held: Arc::new(Mutex::new(Held { keys, jwks, is_saved: true })), state: Some(state) }
    }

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
        Some(self.held.lock().jwks.clone()).filter(|jwks| !jwks.is_empty())
    }

    pub(crate) fn update(&self, fetched: &Fetched) -> Result<(usize, bool), Error> {
        let mut held = self.held.lock();
        let wanted = fetched.merged_with(&held.keys, Key::clone);
        let changed = wanted != held.keys;
        if changed {
            *held = Held { keys: wanted.clone(), jwks: to_jwks(&wanted).into(), is_saved: false };
        }
        if let Some(state) = self.state.as_ref().filter(|_| !held.is_saved) {
            let saved = std::fs::create_dir_all(state.with_file_name("")).and_then(|()| file::write(state, &wanted));
            let remedy = "set STATE_DIRECTORY to a writable folder";
            saved.map_err(|error| Error::Setup(format!("cannot write {}: {error}; {remedy}", state.display())))?;
            held.is_saved = true;
        }
        Ok((wanted.len(), changed))
    }
}
