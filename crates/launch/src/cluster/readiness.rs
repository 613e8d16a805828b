//! Telling when an agent can be relied on.

use std::time::{Duration, Instant};

use semver::Version;
use serde_json::Value;
use understudy_consul::Token;

use super::{AgentState, Cluster};
use crate::Error;

const READY_WITHIN: Duration = Duration::from_secs(60);
const GLOBAL_MANAGEMENT: &str = "acl/policy/00000000-0000-0000-0000-000000000001";
const START_REMEDY: &str = "Check the scenario's `consul` settings, or choose another Consul with --consul.";

impl Cluster {
    /// On a busy machine a server before 1.11 can win its election before it has seen itself join. It then sets its
    /// ACLs up the legacy way and migrates them, which leaves other objects behind and may allow a second bootstrap.
    /// Only then is the management token older than the policy that it carries.
    pub(super) async fn began_with_legacy_acls(&self) -> bool {
        if *self.version() >= Version::new(1, 11, 0) || self.topology.bootstraps_by_api {
            return false;
        }
        let consul = self.client(0).with_token(&self.topology.management);
        let created = async |endpoint| consul.get(endpoint).send().await.json::<Value>().ok()?["CreateIndex"].as_u64();
        let (token, policy) = futures::join!(created("acl/token/self"), created(GLOBAL_MANAGEMENT));
        token.is_some_and(|token| policy.is_none_or(|policy| token < policy))
    }

    pub(super) async fn await_ready(&self, index: usize) -> Result<(), Error> {
        self.await_until(index, || self.probe(index)).await?;
        *self.agents[index].state.lock() = AgentState::Running;
        Ok(())
    }

    /// `/v1/status/leader` answers before the ACL system does, so ask the ACL system.
    async fn probe(&self, index: usize) -> Result<(), String> {
        let (spec, topology) = (&self.specs()[index], &self.topology);
        let anonymous = self.client(index).with_timeout(Duration::from_secs(2));
        let has_quorum = |index| 2 * self.running_servers(index).count() > self.servers(index).count();
        if !has_quorum(index) || !has_quorum(0) {
            let answer = anonymous.request(understudy_consul::Method::GET, "/v1/").send().await;
            return if answer.status == 0 { Err(answer.to_string()) } else { Ok(()) };
        }
        let token = if topology.bootstraps_by_api { &Token::new("anonymous") } else { &topology.management };
        let consul = anonymous.with_token(token);
        let read = async |endpoint| consul.get(endpoint).send().await.json::<Value>().map_err(|it| it.to_string());
        read("acl/token/self").await?;
        if self.agents.len() == 1 || topology.bootstraps_by_api {
            return Ok(());
        }
        // Before 1.11 an agent resolves tokens the legacy way for a moment, and then forgets what it cached.
        if read("agent/self").await?["Stats"]["consul"]["acl"] == "legacy" {
            return Err("it still uses legacy ACLs".to_owned());
        }
        let is_replica = spec.is_server && spec.datacenter != topology.primary() && topology.replicates_tokens;
        if is_replica && read("acl/replication").await?["ReplicatedTokenIndex"] == 0 {
            return Err("it has not replicated tokens yet".to_owned());
        }
        Ok(())
    }

    pub(super) async fn await_until<T, F>(&self, index: usize, probe: impl Fn() -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, String>>,
    {
        let started = Instant::now();
        let mut next_exit_check = started + Duration::from_millis(250);
        loop {
            let last_seen = match probe().await {
                Ok(ready) => return Ok(ready),
                Err(last_seen) => last_seen,
            };
            if self.interrupt.is_cancelled() {
                return Err(Error::Interrupted);
            }
            if Instant::now() > next_exit_check {
                next_exit_check = Instant::now() + Duration::from_millis(250);
                self.check_exit(index, "exited before it was ready", START_REMEDY).await?;
            }
            if started.elapsed() > READY_WITHIN {
                let what = format!("was not ready after {READY_WITHIN:?}: {last_seen}");
                return Err(self.failure(index, what, START_REMEDY).await);
            }
            // The pause grows with the wait, so it adds at most a hundredth.
            tokio::time::sleep(started.elapsed() / 100).await;
        }
    }
}
