use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use axum::{
    body::Bytes,
    http::{Method, Uri},
    response::Response,
};
use parking_lot::Mutex;

/// Keeps memory flat however long a fake serves.
const MOST_ENTRIES_KEPT: usize = 4096;
const LONGEST_TEXT_KEPT: usize = 512;

/// A handler puts this in its response's extensions to tell the journal why it answered so. It must hold no secret.
#[derive(Clone, Debug)]
pub struct Note(pub String);

/// A handler that serves a JWKS puts this in its response's extensions, so that a run knows what verifiers now hold.
#[derive(Clone, Debug)]
pub struct ServedKeys {
    pub jwks: Bytes,
    pub max_age: Option<Duration>,
}

/// One request that a fake received. Headers and bodies are left out, because they carry tokens.
#[derive(Clone, Debug)]
pub struct Entry {
    /// Orders entries across journals, which a frozen clock cannot.
    pub arrived: Instant,
    pub method: Method,
    pub path: String,
    pub query: String,
    /// `None` when a fault kept the answer back.
    pub status: Option<u16>,
    pub fault: Option<&'static str>,
    pub note: Option<String>,
    pub keys: Option<ServedKeys>,
}

/// The latest requests to one listener.
#[derive(Default)]
pub struct Journal(Mutex<Pages>);

#[derive(Default)]
struct Pages {
    entries: VecDeque<Entry>,
    dropped: u64,
}

impl Entry {
    pub(crate) fn new(method: Method, uri: &Uri) -> Self {
        let (path, query) = (uri.path().to_owned(), uri.query().unwrap_or_default().to_owned());
        let (status, fault, note, keys) = Default::default();
        Self { arrived: Instant::now(), method, path, query, status, fault, note, keys }
    }

    pub(crate) fn answer_with(&mut self, response: &mut Response) {
        self.status = Some(response.status().as_u16());
        self.note = response.extensions_mut().remove().map(|Note(note)| note);
        self.keys = response.extensions_mut().remove();
    }
}

impl Journal {
    /// Returns the entry's position.
    pub(crate) fn record(&self, mut entry: Entry) -> u64 {
        for text in [&mut entry.path, &mut entry.query].into_iter().filter(|text| text.len() > LONGEST_TEXT_KEPT) {
            *text = text.chars().take(LONGEST_TEXT_KEPT).collect();
        }
        let mut pages = self.0.lock();
        if pages.entries.len() == MOST_ENTRIES_KEPT {
            pages.entries.pop_front();
            pages.dropped += 1;
        }
        pages.entries.push_back(entry);
        pages.dropped + pages.entries.len() as u64 - 1
    }

    /// Adds the answer to a request that was held.
    pub(crate) fn complete(&self, position: u64, response: &mut Response) {
        let mut pages = self.0.lock();
        if let Some(index) = position.checked_sub(pages.dropped) {
            pages.entries[index as usize].answer_with(response);
        }
    }

    /// How many requests have ever arrived.
    pub fn total(&self) -> u64 {
        let pages = self.0.lock();
        pages.dropped + pages.entries.len() as u64
    }

    pub fn entries(&self) -> Vec<Entry> {
        self.read_from(&mut 0)
    }

    /// The entries still kept from position `cursor` on. Moves the cursor past them.
    pub fn read_from(&self, cursor: &mut u64) -> Vec<Entry> {
        let pages = self.0.lock();
        let skip = cursor.saturating_sub(pages.dropped) as usize;
        *cursor = pages.dropped + pages.entries.len() as u64;
        pages.entries.iter().skip(skip).cloned().collect()
    }
}
