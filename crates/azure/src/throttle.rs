use std::collections::VecDeque;

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;

/// IMDS limits these apart.
pub(crate) enum Category {
    Identity,
    Other,
}

/// When the requests of the last virtual second were admitted.
#[derive(Default)]
pub(crate) struct Throttle {
    identity: Mutex<VecDeque<Timestamp>>,
    other: Mutex<VecDeque<Timestamp>>,
}

impl Throttle {
    pub fn admits(&self, category: Category, now: Timestamp) -> bool {
        let (mut admitted, limit) = match category {
            Category::Identity => (self.identity.lock(), 20),
            Category::Other => (self.other.lock(), 5),
        };
        admitted.retain(|at| now.duration_since(*at) < SignedDuration::from_secs(1));
        let admits = admitted.len() < limit;
        admitted.extend(admits.then_some(now));
        admits
    }
}
