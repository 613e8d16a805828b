//! Leaders, followers, and how far each has got.

use std::time::Duration;

use futures::FutureExt;
use serde_json::Value;
use understudy_consul::Token;

use super::{AgentState, Cluster};
use crate::Error;

impl Cluster {
    pub async fn is_leader(&self, index: usize) -> bool {
        let is_alone = self.servers(index).eq([index]);
        is_alone || self.leader(index).await == Ok(index)
    }

    /// Kills the leader of an agent's datacenter, waits for its successor and starts it again. Returns the new one.
    pub async fn replace_leader(&self, index: usize) -> Result<usize, Error> {
        let old = self.await_leader(index, None).await?;
        self.stop_agent(old).await?;
        let witness = self.running_servers(old).next().unwrap_or(index);
        let new = self.await_leader(witness, Some(old)).await?;
        self.await_ready(new).await?;
        self.start_agent(old).await.map(|()| new)
    }

    /// Holds back a follower's log, and has the datacenter's client agents ask that follower. Returns it.
    pub async fn lag_follower(&self, index: usize, duration: Option<Duration>) -> Result<usize, Error> {
        let leader = self.await_leader(index, None).await?;
        let follower = self.running_servers(index).find(|server| *server != leader).unwrap_or(leader);
        // It must have what was written so far.
        let written = self.await_until(leader, || self.applied_index(leader)).await?;
        let caught_up = || async {
            (self.applied_index(follower).await? >= written).then_some(()).ok_or("it is behind".to_owned())
        };
        self.await_until(follower, caught_up).await?;
        self.relays.lagging.send_replace(Some(follower));

        // A client moves on to the next server each time that a request fails.
        let is_asking = |it: &usize| !self.specs()[*it].is_server && self.state(*it) == AgentState::Running;
        for client in (0..self.agents.len()).filter(is_asking) {
            self.await_leader(client, None).await?;
        }
        if let Some((duration, lagging)) = duration.map(|duration| (duration, self.relays.lagging.clone())) {
            tokio::spawn(tokio::time::sleep(duration).map(move |()| lagging.send_replace(None)));
        }
        Ok(follower)
    }

    pub fn end_lag(&self) {
        self.relays.lagging.send_replace(None);
    }

    /// Waits until the servers of an agent's datacenter know a token, except one that is meant to lag. An agent that
    /// asked one of them too soon would remember "not found" for `token_ttl`.
    pub async fn await_token(&self, index: usize, token: &Token) -> Result<(), Error> {
        let lagging = *self.relays.lagging.borrow();
        let is_replicated = self.servers(index).count() > 1;
        for server in self.running_servers(index).filter(|it| is_replicated && Some(*it) != lagging) {
            let consul = self.client(server).with_token(token);
            let known = || async { consul.get("acl/token/self?stale").send().await.json::<Value>() };
            self.await_until(server, || known().map(|it| it.map_err(|refused| refused.to_string()))).await?;
        }
        Ok(())
    }

    async fn applied_index(&self, server: usize) -> Result<u64, String> {
        let own = self.client(server).with_token(&self.topology.management).get("agent/self").send().await;
        let applied =
            own.json::<Value>().ok().and_then(|own| own["Stats"]["raft"]["applied_index"].as_str()?.parse().ok());
        applied.ok_or_else(|| "it does not say how far its log goes".to_owned())
    }

    async fn await_leader(&self, index: usize, other_than: Option<usize>) -> Result<usize, Error> {
        let successor = || async {
            let leader = Some(self.leader(index).await?).filter(|leader| Some(*leader) != other_than);
            leader.ok_or_else(|| "no new leader was elected".to_owned())
        };
        self.await_until(index, successor).await
    }

    /// The leader as one agent sees it.
    async fn leader(&self, index: usize) -> Result<usize, String> {
        let answer = self.client(index).with_timeout(Duration::from_secs(2)).get("status/leader").send().await;
        let address = answer.json::<String>().map_err(|refused| refused.to_string())?;
        self.ports.iter().position(|ports| ports.server.address() == address).ok_or("there is no leader".to_owned())
    }
}
