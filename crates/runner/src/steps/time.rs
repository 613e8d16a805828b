//! `advance` and `wait`. Consul's clock cannot move, so `advance` does in its place what the time would have done.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;
use understudy_consul::AclToken;
use understudy_events::Kind;
use understudy_nomad::{Change, KeyState};
use understudy_orchestrator::Stimulus;
use understudy_scenario::action::{Advance, KeyEvent};

use crate::{Observed, Session, Stop, stop::ensure};

/// Far more than a century holds at Nomad's defaults.
const MOST_KEY_EVENTS: usize = 30_000;

pub(crate) struct ExpiringToken {
    accessor: String,
    /// An agent of the datacenter that knows the token.
    agent: usize,
    /// In virtual time.
    expires: Timestamp,
    /// The virtual clock has jumped since the token was made, so Consul would let it live too long.
    has_jumped: bool,
}

impl Session {
    pub(crate) fn track_expiry(&mut self, token: &AclToken, agent: usize) {
        let times = token.expiration_time.as_ref().and_then(|end| end.parse().ok()).zip(token.create_time.parse().ok());
        if let Some((end, start)) = times {
            let expires = self.clock.after(Timestamp::duration_since(end, start).unsigned_abs());
            self.expiring.push(ExpiringToken { accessor: token.accessor.clone(), agent, expires, has_jumped: false });
        }
    }

    /// Finds the expiring tokens that a raw request or command has just made.
    pub(super) async fn track_new_tokens(&mut self, agent: usize) {
        for token in self.managing(agent).get("acl/tokens").send().await.json::<Vec<AclToken>>().unwrap_or_default() {
            if !self.expiring.iter().any(|known| known.accessor == token.accessor) {
                self.track_expiry(&token, agent);
            }
        }
    }

    /// A clone expires at the same instant as its original.
    pub(super) fn share_expiry(&mut self, original: &str, clone: &str) {
        let found = self.expiring.iter().find(|token| token.accessor == original);
        self.expiring.extend(found.map(|token| ExpiringToken { accessor: clone.to_owned(), ..*token }));
    }

    pub(crate) async fn advance(&mut self, advance: &Advance) -> Result<Observed, Stop> {
        let start = self.clock.now();
        let end = self.destination(advance)?;
        self.key_cache.clock_jumped();
        self.expiring.iter_mut().for_each(|token| token.has_jumped = true);
        let until = |session: &Self, time: Timestamp| {
            Duration::try_from(time.duration_since(session.clock.now())).unwrap_or_default()
        };
        while let Some(poll) = self.next_sync_poll().filter(|poll| *poll <= end) {
            self.clock.advance(until(self, poll));
            self.sync_pass().await;
            self.observe(false).await;
        }
        self.clock.advance(until(self, end));
        let passed = end.duration_since(start).unsigned_abs();
        self.let_time_tell(passed).await?;
        Ok(Observed { text: String::new(), value: json!({ "elapsed": self.clock.elapsed().as_secs() }) })
    }

    pub(super) async fn wait(&mut self, duration: Duration) -> Result<(), Stop> {
        let end = self.clock.after(duration);
        let flow = self.clock.flow();
        while let Some(poll) = self.next_sync_poll().filter(|poll| *poll <= end) {
            self.clock.reached(poll).await;
            self.sync_pass().await;
        }
        self.clock.reached(end).await;
        drop(flow);
        self.let_time_tell(duration).await
    }

    /// Tries the way on a copy of the keyring first, to find its end and to refuse one with too many events.
    fn destination(&self, advance: &Advance) -> Result<Timestamp, Stop> {
        let limit = advance.by.map_or(Timestamp::MAX, |by| self.clock.after(by.0));
        let is_wanted = |change: &Change| match advance.until {
            Some(KeyEvent::Prepublication) => change.state == Some(KeyState::Prepublished),
            Some(KeyEvent::Promotion) => change.state == Some(KeyState::Active),
            Some(KeyEvent::Collection) => change.state.is_none(),
            None => false,
        };
        let mut keyring = self.issuer().keyring(|keyring| keyring.clone());
        for _ in 0..MOST_KEY_EVENTS {
            let Some(next) = keyring.next_event().filter(|next| *next <= limit) else {
                let observed = "none to come; Nomad rotates keys by itself from 1.8.3";
                return ensure(advance.by.is_some(), "such an event in the keyring", observed).map(|_| limit);
            };
            let seen = keyring.changes().len();
            keyring.advance_to(next);
            if keyring.changes()[seen..].iter().any(is_wanted) {
                return Ok(next);
            }
        }
        Err(Stop::unmet(format!("at most {MOST_KEY_EVENTS} keyring events in one step"), "more; advance less"))
    }

    pub(crate) async fn let_time_tell(&mut self, passed: Duration) -> Result<(), Stop> {
        self.observe(false).await;
        self.age_key_cache().await?;
        let now = self.clock.now();
        let expired: Vec<_> =
            self.expiring.extract_if(.., |token| token.expires <= now).filter(|it| it.has_jumped).collect();
        for token in &expired {
            let answer = self.managing(token.agent).delete("acl/token").named(&token.accessor).send().await;
            // One that was logged out meanwhile is 404 from Consul 1.15.
            if !answer.is_ok() && answer.status != 404 {
                return Err(Stop::Broken(format!("cannot expire a token in Consul's place: {answer}")));
            }
        }
        if !expired.is_empty() {
            self.emit(Kind::OnBehalf { text: format!("deleted {} tokens whose time had passed", expired.len()) });
        }
        self.stimulate(Stimulus::TimePassed(passed)).await
    }
}
