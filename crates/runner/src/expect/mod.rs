//! Expectations. They read Consul and the logs of calls and requests, never the simulation's own state of mind.

mod access;
mod consul;
mod logs;
mod patience;
mod workload;

pub(crate) use consul::check_grants;
use understudy_scenario::{Action, Step};

use crate::{Session, Stop};

impl Session {
    /// Polls until the expectation holds or the time is up.
    pub(crate) async fn expect(&mut self, step: &Step) -> Result<String, Stop> {
        let mut patience = self.patience(step.timeout);
        loop {
            let result = self.check(step).await;
            let may_change = matches!(result, Err(Stop::Failed(_) | Stop::Refused(_))) && self.may_change(&step.action);
            if !may_change || !patience.allows_another().await {
                return result;
            }
            self.catch_up().await?;
            self.observe(false).await;
        }
    }

    /// The simulation has done all that it will do before the next step; Consul and real Nomad may not have.
    fn may_change(&self, action: &Action) -> bool {
        self.is_real()
            || !matches!(
                action,
                Action::ExpectLogin(_)
                    | Action::ExpectTemplate(_)
                    | Action::ExpectAllocation(_)
                    | Action::ExpectCalls(_)
                    | Action::ExpectKeys(_)
            )
    }

    async fn check(&mut self, step: &Step) -> Result<String, Stop> {
        match &step.action {
            Action::ExpectLogin(expect) => self.expect_login(expect),
            Action::ExpectTemplate(expect) => self.expect_template(expect),
            Action::ExpectAllocation(expect) => self.expect_allocation(expect),
            Action::ExpectToken(expect) => self.expect_token(expect, step).await,
            Action::ExpectAccess(expect) => self.expect_access(expect, step).await,
            Action::ExpectCatalog(expect) => self.expect_catalog(expect, step).await,
            Action::ExpectLoginTokens(expect) => self.expect_login_tokens(expect).await,
            Action::ExpectDns(expect) => self.expect_dns(expect, step).await,
            Action::ExpectLog(expect) => self.expect_log(expect, step).await,
            Action::ExpectLeaks(expect) => self.expect_leaks(expect).await,
            Action::ExpectCalls(expect) => self.expect_calls(expect),
            Action::ExpectRequests(expect) => self.expect_requests(expect),
            Action::ExpectKeys(expect) => self.expect_keys(expect).await,
            other => unreachable!("`{}` has no owner", other.name()),
        }
    }
}

/// Of many workloads that all passed, the first few speak for the rest.
fn summarise(mut seen: Vec<String>) -> String {
    seen.dedup();
    let more = seen.len().checked_sub(3).filter(|more| *more > 0).map(|more| format!("and {more} more"));
    seen.into_iter().take(3).chain(more).collect::<Vec<_>>().join("; ")
}
