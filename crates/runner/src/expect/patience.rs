use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use crate::Session;

/// Paces a poll, and ends it at a deadline.
pub(crate) struct Patience {
    started: Instant,
    limit: Duration,
    interrupt: CancellationToken,
}

impl Patience {
    pub fn new(limit: Duration, interrupt: &CancellationToken) -> Self {
        Self { started: Instant::now(), limit, interrupt: interrupt.clone() }
    }

    /// Pauses, longer the longer it has been, unless the time is up.
    pub async fn allows_another(&mut self) -> bool {
        let waited = self.started.elapsed();
        let allows = waited < self.limit && !self.interrupt.is_cancelled();
        if allows {
            tokio::time::sleep((waited / 5).clamp(Duration::from_millis(2), Duration::from_millis(100))).await;
        }
        allows
    }
}

impl Session {
    pub(crate) fn patience(&self, timeout: Option<understudy_scenario::Duration>) -> Patience {
        // One agent has applied a write by the time that it answers; several have to catch up.
        let is_alone = self.cluster.as_ref().is_none_or(|cluster| cluster.specs().len() == 1);
        let usual = Duration::from_secs(match self.fakes.real {
            // Real Nomad retries with a back-off, and syncs every 30 s.
            Some(_) => 35,
            None if is_alone => 1,
            None => 15,
        });
        Patience::new(timeout.map_or(usual, |timeout| timeout.0), &self.harness.interrupt)
    }
}
