//! The real `jwks-sync`, polled on the virtual clock.

use std::time::Duration;

use jiff::Timestamp;
use understudy_consul::Answer;
use understudy_events::Kind;
use understudy_jwks_sync::{Error, Source, Sources, Target, pass};
use understudy_nomad::JWKS_PATH;
use understudy_scenario::{Step, action::StartJwksSync};

use crate::{Session, Stop};

/// A fault with a count ends by being hit, so a failing pass is tried this often before it waits for a change.
const RETRIES: u32 = 16;

pub(crate) struct JwksSync {
    http: reqwest::Client,
    target: Target,
    timeout: Duration,
    every: Duration,
    last_poll: Timestamp,
    /// Passes still worth making although the keyring has not changed.
    passes_left: u32,
}

impl JwksSync {
    pub fn look_again(&mut self) {
        self.passes_left = RETRIES;
    }
}

impl Session {
    pub(super) async fn start_jwks_sync(&mut self, sync: &StartJwksSync, step: &Step) -> Result<(), Stop> {
        let target = match &sync.auth_method {
            Some(name) => Target::AuthMethod(self.operator(step)?.with_timeout(Duration::from_secs(30)), name.clone()),
            None => Target::Relay(self.fakes.relayed.clone()),
        };
        self.sync = Some(JwksSync {
            http: self.fakes.http(sync.client_certificate),
            target,
            timeout: step.timeout.map_or(super::BESIDE_A_HANG, |timeout| timeout.0),
            every: sync.every.map_or(Duration::from_mins(1), |every| every.0),
            last_poll: self.clock.now(),
            passes_left: RETRIES,
        });
        match self.sync_pass().await {
            Some(Error::Setup(reason)) => {
                self.sync = None;
                Err(Stop::Refused(Answer::new(0, reason).into()))
            }
            _ => Ok(()),
        }
    }

    /// The first poll that could find anything new. Those between would change nothing, and are left out.
    pub(super) fn next_sync_poll(&self) -> Option<Timestamp> {
        let (sync, now) = (self.sync.as_ref()?, self.clock.now());
        let fault_ends = self.record.fault_ends.iter().copied().filter(|end| *end > sync.last_poll);
        let key_event = self.issuer().keyring(|keyring| keyring.next_event());
        let change = (sync.passes_left > 0 || self.is_real())
            .then_some(now)
            .into_iter()
            .chain(key_event)
            .chain(fault_ends)
            .min()?;
        let wait = change.max(now).duration_since(sync.last_poll).unsigned_abs().as_nanos().max(1);
        sync.last_poll.checked_add(Duration::from_nanos_u128(wait.next_multiple_of(sync.every.as_nanos()))).ok()
    }

    pub(super) async fn sync_pass(&mut self) -> Option<Error> {
        let sync = self.sync.as_mut()?;
        let agents = match self.fakes.nomad().servers() {
            [_] => vec![self.fakes.url(None).ok()?],
            several => several.iter().map(|server| server.url()).collect(),
        };
        let urls = agents.into_iter().filter_map(|url| (url + JWKS_PATH).parse().ok());
        let sources =
            Sources { agents: urls.map(|url| Source::new(sync.http.clone(), url)).collect(), timeout: sync.timeout };
        let result = pass(&sources, &sync.target).await;
        let is_whole = result.as_ref().is_ok_and(|outcome| outcome.failures.is_empty());
        let timed_out =
            result.as_ref().is_ok_and(|it| it.failures.iter().any(|cause| cause.contains("no answer within")));
        let is_first_failure = !is_whole && sync.passes_left % RETRIES == 0;
        sync.passes_left =
            if is_whole || timed_out { 0 } else { sync.passes_left.checked_sub(1).unwrap_or(RETRIES - 1) };
        sync.last_poll = self.clock.now();
        let wrote_to_consul = matches!(sync.target, Target::AuthMethod(..));
        if let Some(outcome) = result.as_ref().ok().filter(|outcome| outcome.changed) {
            self.emit(Kind::Note { text: format!("jwks-sync now supplies {} keys", outcome.keys) });
            if wrote_to_consul {
                self.empty_key_cache();
            }
        }
        if is_first_failure {
            let cause = result.as_ref().map_or_else(ToString::to_string, |outcome| outcome.failures.join("; "));
            self.emit(Kind::Note { text: self.redact(&format!("jwks-sync keeps its keys: {cause}")) });
        }
        result.err()
    }
}
