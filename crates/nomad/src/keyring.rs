//! Nomad's keyring as a state machine. It holds no key material and reads no clock.

use std::{collections::BTreeMap, fmt, str::FromStr, time::Duration};

use jiff::Timestamp;

use crate::Profile;

/// A key is stamped a moment after the tick that asked for it, so it just misses a later tick at a round distance.
const GENERATION: Duration = Duration::from_nanos(1);
/// A node identity lives 24 h and is renewed with a third of that left.
const NODE_IDENTITY_RENEWAL: Duration = Duration::from_secs(16 * 3600);
/// The Raft index at which a fresh server stores its first key.
const FIRST_INDEX: u64 = 7;
pub(crate) const MOST_KEYS: usize = 200;

/// A key by age: `K1` is the first that there ever was.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct KeyName(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyState {
    Prepublished,
    Active,
    Inactive,
    Rekeying,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Key {
    pub name: KeyName,
    pub state: KeyState,
    pub created: Timestamp,
    pub publish: Option<Timestamp>,
    pub create_index: u64,
    pub modify_index: u64,
}

/// `root_key_rotation_threshold`, `root_key_gc_threshold` and `root_key_gc_interval`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Schedule {
    pub rotation: Duration,
    pub collection: Duration,
    pub tick: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rotation {
    Now,
    Full,
    Prepublish(Timestamp),
}

/// A key entered a state, or with `None` was removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Change {
    pub at: Timestamp,
    pub key: KeyName,
    pub state: Option<KeyState>,
}

/// In Nomad's own words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum KeyringError {
    #[error("active root key cannot be deleted - call rotate first")]
    Active,
    #[error("root key in use, cannot delete")]
    InUse,
    #[error("root key not found")]
    NotFound,
    #[error("keyring cannot be prepublished and full rotated at the same time")]
    PrepublishedAndFull,
    /// The fake's own limit: each key takes 40 ms to generate, and a real keyring holds a handful.
    #[error("this fake holds at most {MOST_KEYS} keys; remove some first")]
    TooManyKeys,
}

/// Exactly one key is active at any time.
#[derive(Clone, Debug)]
pub struct Keyring {
    profile: Profile,
    schedule: Schedule,
    now: Timestamp,
    /// When the servers last started, which is what their ticks count from.
    started: Timestamp,
    keys: Vec<Key>,
    made: u32,
    index: u64,
    /// How many unfinished allocations have a default identity signed by each key.
    holds: BTreeMap<KeyName, usize>,
    /// The key behind the clients' node identities, and when it signed them.
    node_identity: Option<(KeyName, Timestamp)>,
    changes: Vec<Change>,
    signers: Vec<(Timestamp, KeyName)>,
}

impl Keyring {
    pub fn new(profile: Profile, schedule: Schedule, now: Timestamp) -> Self {
        let (keys, holds, changes, signers) = Default::default();
        let (made, index, node_identity) = (0, FIRST_INDEX - 1, None);
        let mut keyring =
            Self { profile, schedule, now, started: now, keys, made, index, holds, node_identity, changes, signers };
        keyring.rotate(Rotation::Now);
        keyring
    }

    /// The servers restart, perhaps on another release or schedule.
    pub fn restart(&mut self, profile: Profile, schedule: Schedule) {
        (self.profile, self.schedule, self.started) = (profile, schedule, self.now);
    }

    /// Every key that the JWKS lists, oldest first.
    pub fn keys(&self) -> &[Key] {
        &self.keys
    }

    pub fn active(&self) -> &Key {
        self.keys.iter().find(|key| key.state == KeyState::Active).expect("one key is always active")
    }

    /// The key that signed at `time`, even if it is gone by now.
    pub fn signer_at(&self, time: Timestamp) -> KeyName {
        self.signers[self.signers.partition_point(|(since, _)| *since <= time).saturating_sub(1)].1
    }

    /// The Raft index of the last change.
    pub fn index(&self) -> u64 {
        self.index
    }

    /// Every change so far, in order.
    pub fn changes(&self) -> &[Change] {
        &self.changes
    }

    /// The name that the next key will have.
    pub fn next_name(&self) -> KeyName {
        KeyName(self.made + 1)
    }

    pub fn rotate(&mut self, rotation: Rotation) -> KeyName {
        self.index += 1;
        let publish = match rotation {
            Rotation::Prepublish(time) if self.profile.prepublishes => Some(time),
            _ => None,
        };
        let name = self.add(self.now, publish);
        if publish.is_none() {
            // Later releases finish rekeying at once when no variable exists.
            let stays_rekeying = rotation == Rotation::Full && !self.profile.prepublishes;
            self.promote(name, if stays_rekeying { KeyState::Rekeying } else { KeyState::Inactive });
        }
        name
    }

    pub fn remove(&mut self, name: KeyName) -> Result<(), KeyringError> {
        if self.profile.protects_keys_in_use && self.is_in_use(name) && self.active().name != name {
            return Err(KeyringError::InUse);
        }
        self.force_remove(name)
    }

    pub fn force_remove(&mut self, name: KeyName) -> Result<(), KeyringError> {
        let position = self.keys.iter().position(|key| key.name == name).ok_or(KeyringError::NotFound)?;
        if self.keys[position].state == KeyState::Active {
            return Err(KeyringError::Active);
        }
        self.index += 1;
        self.keys.remove(position);
        self.changes.push(Change { at: self.now, key: name, state: None });
        Ok(())
    }

    /// An allocation starts. The key that signs its default identity is in use until [`Keyring::release`].
    pub fn hold(&mut self) -> KeyName {
        let name = self.active().name;
        *self.holds.entry(name).or_default() += 1;
        name
    }

    pub fn release(&mut self, name: KeyName) {
        self.holds.entry(name).and_modify(|holds| *holds = holds.saturating_sub(1));
    }

    /// The clients register, and get node identities if their release has them.
    pub fn sign_node_identities(&mut self) {
        self.node_identity = self.profile.has_node_identity.then(|| (self.active().name, self.now));
    }

    pub fn node_identity_key(&self) -> Option<KeyName> {
        self.node_identity.map(|(key, _)| key)
    }

    pub fn is_in_use(&self, name: KeyName) -> bool {
        self.holds.get(&name).is_some_and(|holds| *holds > 0) || self.node_identity_key() == Some(name)
    }

    /// Plays every event up to `time`, jumping from one to the next.
    pub fn advance_to(&mut self, time: Timestamp) {
        while let Some(due) = self.next_event().filter(|due| *due <= time) {
            let (renews, ticks) = (self.next_renewal() == Some(due), self.next_useful_tick() == Some(due));
            self.now = due;
            if renews {
                self.sign_node_identities();
            }
            if ticks {
                self.tick();
            }
        }
        self.now = self.now.max(time);
    }

    /// When the keyring next changes by itself.
    pub fn next_event(&self) -> Option<Timestamp> {
        self.next_useful_tick().into_iter().chain(self.next_renewal()).min()
    }

    /// The middle of Nomad's `max-age`, before its jitter: half the time until the newest key is due for rotation.
    pub fn cache_time(&self) -> Duration {
        let newest = self.keys.iter().map(|key| key.created).max().unwrap_or(self.now);
        let left = later(newest, self.schedule.rotation).duration_since(self.now);
        (Duration::try_from(left).unwrap_or_default() / 2).max(Duration::from_secs(900))
    }

    /// Each tick does one of three things, the first that applies.
    fn tick(&mut self) {
        if self.rotation_due() <= self.now {
            self.index += 1;
            match self.next_to_publish().map(|key| key.name) {
                Some(name) => self.promote(name, KeyState::Inactive),
                None => {
                    let publish = later(self.active().created, self.schedule.rotation);
                    self.add(later(self.now, GENERATION), Some(publish));
                }
            }
            return;
        }
        let old: Vec<_> = self.collectable().filter(|(_, due)| *due <= self.now).map(|(name, _)| name).collect();
        old.into_iter().for_each(|name| self.force_remove(name).expect("the key is inactive"));
    }

    fn next_to_publish(&self) -> Option<&Key> {
        self.keys.iter().filter(|key| key.state == KeyState::Prepublished).min_by_key(|key| key.publish)
    }

    /// When a key is next promoted or, with none waiting, prepublished.
    fn rotation_due(&self) -> Timestamp {
        let promotion = self.next_to_publish().and_then(|key| key.publish);
        promotion.unwrap_or_else(|| later(self.active().created, self.schedule.rotation / 2))
    }

    fn collectable(&self) -> impl Iterator<Item = (KeyName, Timestamp)> {
        let idle = self.keys.iter().filter(|key| key.state == KeyState::Inactive && !self.is_in_use(key.name));
        idle.map(|key| (key.name, later(key.created, self.schedule.rotation + self.schedule.collection)))
    }

    fn next_useful_tick(&self) -> Option<Timestamp> {
        let due = self.collectable().map(|(_, due)| due).fold(self.rotation_due(), Timestamp::min);
        self.next_beat(self.started, self.schedule.tick, due).filter(|_| self.profile.prepublishes)
    }

    /// Only a renewal that changes the key matters.
    fn next_renewal(&self) -> Option<Timestamp> {
        let (_, signed) = self.node_identity.filter(|(key, _)| *key != self.active().name)?;
        self.next_beat(signed, NODE_IDENTITY_RENEWAL, self.now)
    }

    /// The first multiple of `period` from `start` that is still to come and not before `due`.
    fn next_beat(&self, start: Timestamp, period: Duration, due: Timestamp) -> Option<Timestamp> {
        let period = period.as_nanos().max(1);
        let wait = due.max(later(self.now, GENERATION)).duration_since(start).unsigned_abs().as_nanos();
        let beat = start.checked_add(Duration::from_nanos_u128(wait.next_multiple_of(period))).ok();
        beat.filter(|beat| *beat > self.now)
    }

    fn add(&mut self, created: Timestamp, publish: Option<Timestamp>) -> KeyName {
        let (name, state) = (self.next_name(), KeyState::Prepublished);
        self.made += 1;
        self.keys.push(Key { name, state, created, publish, create_index: self.index, modify_index: self.index });
        self.changes.extend(publish.map(|_| Change { at: self.now, key: name, state: Some(state) }));
        name
    }

    fn promote(&mut self, name: KeyName, retired: KeyState) {
        for key in &mut self.keys {
            let state = match key.state {
                _ if key.name == name => KeyState::Active,
                KeyState::Active | KeyState::Inactive => retired,
                other => other,
            };
            if state != key.state {
                (key.state, key.modify_index) = (state, self.index);
                self.changes.push(Change { at: self.now, key: key.name, state: Some(state) });
            }
        }
        self.signers.push((self.now, name));
    }
}

fn later(time: Timestamp, by: Duration) -> Timestamp {
    time.checked_add(by).unwrap_or(Timestamp::MAX)
}

impl Rotation {
    pub fn new(publish: Option<Timestamp>, full: bool) -> Result<Self, KeyringError> {
        match (publish, full) {
            (Some(_), true) => Err(KeyringError::PrepublishedAndFull),
            (Some(time), false) => Ok(Self::Prepublish(time)),
            (None, true) => Ok(Self::Full),
            (None, false) => Ok(Self::Now),
        }
    }
}

impl Default for Schedule {
    fn default() -> Self {
        Self { rotation: Duration::from_hours(720), collection: Duration::from_hours(1), tick: Duration::from_mins(10) }
    }
}

impl KeyState {
    pub fn name(self) -> &'static str {
        match self {
            Self::Prepublished => "prepublished",
            Self::Active => "active",
            Self::Inactive => "inactive",
            Self::Rekeying => "rekeying",
        }
    }
}

impl fmt::Display for KeyName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "K{}", self.0)
    }
}

impl FromStr for KeyName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = text.strip_prefix(['K', 'k']).and_then(|number| number.parse().ok()).filter(|number| *number > 0);
        number.map(Self).ok_or_else(|| format!("`{text}` names no key; keys are K1, K2 and so on, by age"))
    }
}
