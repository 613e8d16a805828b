use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use tokio::sync::Notify;

/// The time that the fakes live by. It starts at the real time, and can stand still, flow or jump ahead.
#[derive(Clone)]
pub struct Clock(Arc<Shared>);

struct Shared {
    started: Timestamp,
    hands: Mutex<Hands>,
    moved: Notify,
    watchers: Mutex<Vec<Weak<dyn Watcher>>>,
}

/// The clock read `virtual_at` when the real time was `real_at`.
struct Hands {
    virtual_at: Timestamp,
    real_at: Timestamp,
    flows: usize,
}

/// Something that must have caught up by the time `advance` returns.
pub(crate) trait Watcher: Send + Sync {
    fn clock_moved(self: Arc<Self>);
}

/// Keeps the clock flowing until it is dropped.
#[must_use = "the clock stops as soon as this value is dropped"]
pub struct Flow(Clock);

impl Clock {
    /// A clock that moves only through [`Clock::advance`] and [`Clock::flow`].
    pub fn frozen() -> Self {
        Self::with_flows(0)
    }

    /// A clock that also follows real time.
    pub fn flowing() -> Self {
        Self::with_flows(1)
    }

    fn with_flows(flows: usize) -> Self {
        let now = Timestamp::now();
        let hands = Mutex::new(Hands { virtual_at: now, real_at: now, flows });
        Self(Arc::new(Shared { started: now, hands, moved: Notify::new(), watchers: Mutex::default() }))
    }

    pub fn now(&self) -> Timestamp {
        self.0.hands.lock().read(Timestamp::now())
    }

    /// The virtual time `duration` from now, or the end of time.
    pub fn after(&self, duration: Duration) -> Timestamp {
        self.now().checked_add(duration).unwrap_or(Timestamp::MAX)
    }

    /// Virtual time since the clock was made.
    pub fn elapsed(&self) -> Duration {
        self.now().duration_since(self.0.started).unsigned_abs()
    }

    pub fn advance(&self, by: Duration) {
        self.change(|hands| hands.virtual_at = hands.virtual_at.checked_add(by).unwrap_or(Timestamp::MAX));
    }

    pub fn flow(&self) -> Flow {
        self.change(|hands| hands.flows += 1);
        Flow(self.clone())
    }

    /// Shifts a virtual time so that virtual now is real now: the form in which times leave a fake.
    pub fn to_real(&self, at: Timestamp) -> Timestamp {
        at.checked_sub(self.lead()).unwrap_or(at)
    }

    /// The inverse of [`Clock::to_real`], for times that outside programs send.
    pub fn to_virtual(&self, at: Timestamp) -> Timestamp {
        at.checked_add(self.lead()).unwrap_or(at)
    }

    /// Returns once the clock reads `deadline` or later.
    pub async fn reached(&self, deadline: Timestamp) {
        loop {
            let moved = self.0.moved.notified();
            let Ok(left) = Duration::try_from(deadline.duration_since(self.now())) else { return };
            if left.is_zero() {
                return;
            }
            if self.0.hands.lock().flows == 0 {
                moved.await;
            } else {
                let _ = tokio::time::timeout(left, moved).await;
            }
        }
    }

    pub(crate) fn watch(&self, watcher: Weak<dyn Watcher>) {
        self.0.watchers.lock().push(watcher);
    }

    fn lead(&self) -> SignedDuration {
        let real = Timestamp::now();
        self.0.hands.lock().read(real).duration_since(real)
    }

    fn change(&self, change: impl FnOnce(&mut Hands)) {
        {
            let mut hands = self.0.hands.lock();
            let real = Timestamp::now();
            (hands.virtual_at, hands.real_at) = (hands.read(real), real);
            change(&mut hands);
        }
        let watchers: Vec<_> = self.0.watchers.lock().iter().filter_map(Weak::upgrade).collect();
        watchers.into_iter().for_each(Watcher::clock_moved);
        self.0.moved.notify_waiters();
    }
}

impl Hands {
    fn read(&self, real: Timestamp) -> Timestamp {
        match self.flows {
            0 => self.virtual_at,
            _ => self.virtual_at.checked_add(real.duration_since(self.real_at)).unwrap_or(Timestamp::MAX),
        }
    }
}

impl Drop for Flow {
    fn drop(&mut self) {
        self.0.change(|hands| hands.flows -= 1);
    }
}
