//! Follows real Nomad's allocations, and tells when it has nothing left to do.

use std::{
    collections::{HashMap, HashSet},
    time::{Duration, Instant},
};

use serde::Deserialize;
use understudy_scenario::action::AllocationStatus;
use understudy_sim::Seed;

use super::{
    Real, Submitted,
    api::ask,
    ledger::{Placed, endpoint},
};
use crate::{Allocation, Call, Caller, Error, allocation::Placement};

/// For the scheduler and the clients to carry out one step.
const PATIENCE: Duration = Duration::from_secs(90);
/// For calls that usually follow.
const GRACE: Duration = Duration::from_secs(5);
/// Longer than a template's pause between two queries.
const QUIET: Duration = Duration::from_millis(250);

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Listed {
    #[serde(rename = "ID")]
    id: String,
    /// `<job>.<group>[<index>]`.
    name: String,
    namespace: String,
    #[serde(rename = "JobID")]
    job_id: String,
    task_group: String,
    node_name: String,
    desired_status: String,
    client_status: String,
    create_index: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Evaluation {
    status: String,
    triggered_by: String,
    wait_until: Option<String>,
}

impl Evaluation {
    /// One that waits for a later attempt, or for a node that fits, is not.
    fn is_due(&self) -> bool {
        let waits = self.wait_until.as_ref().is_some_and(|time| !time.starts_with("0001"));
        self.status == "pending" && !waits && self.triggered_by != "scheduled"
    }
}

impl Real {
    pub(super) async fn settle(&mut self) -> Result<(), Error> {
        self.settle_after(&[]).await
    }

    /// Waits until the allocations in `ending` have ended, the others have gone as far as they can, and Consul hears
    /// nothing new. A retry is nothing new.
    pub(super) async fn settle_after(&mut self, ending: &[String]) -> Result<(), Error> {
        let (started, mut last_news, mut heard) = (Instant::now(), Instant::now(), HashSet::new());
        loop {
            let evaluations: Vec<Evaluation> = ask(self.api().get("evaluations").query("namespace", "*")).await?;
            let mut has_news = self.tape.awaits_answer();
            for call in self.look().await? {
                let gist = (call.caller, endpoint(&call.path).to_owned(), call.token.clone(), call.workload.clone());
                has_news |= heard.insert((gist, call.answer.status));
            }
            let unsettled = self.ledger.allocations.iter().find(|placed| {
                let Placed { view, is_wanted, .. } = placed;
                let is_starting = view.status == AllocationStatus::Pending
                    && !view.workloads.iter().all(|it| it.is_service() || self.ledger.is_blocked(it));
                is_starting || (view.is_live() && (!is_wanted || ending.contains(&view.id)))
            });
            let busy = unsettled.map(|placed| format!("an allocation of {}", placed.view.job));
            match busy.or_else(|| evaluations.iter().any(Evaluation::is_due).then(|| "an evaluation".to_owned())) {
                Some(what) if started.elapsed() > PATIENCE => {
                    let agent = self.clients.first().filter(|_| unsettled.is_some()).unwrap_or(&self.server);
                    return Err(agent.process.failure(&format!("did not finish {what} within {PATIENCE:?}")).into());
                }
                Some(_) => last_news = Instant::now(),
                None if has_news && started.elapsed() < PATIENCE => last_news = Instant::now(),
                None if last_news.elapsed() > if self.ledger.expects_calls() { GRACE } else { QUIET } => {
                    self.ledger.give_up_on_ended();
                    return Ok(());
                }
                None => {}
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }

    /// Reads Nomad's state, and enters the calls made since the last look into the log.
    pub(super) async fn look(&mut self) -> Result<Vec<std::sync::Arc<Call>>, Error> {
        self.clients.iter_mut().chain([&mut self.server]).try_for_each(|agent| agent.process.check())?;
        // Taken first, so that every allocation that made one of these calls is in the list.
        let exchanges = self.tape.take();
        let request = self.api().get("allocations").query("namespace", "*").query("task_states", "false");
        let mut listed: Vec<Listed> = ask(request).await?;
        listed.sort_by_key(|it| (it.create_index, it.name.clone()));
        self.follow(&listed);
        self.keyring.refresh().await?;
        Ok(exchanges.into_iter().map(|exchange| self.ledger.record(exchange)).collect())
    }

    fn follow(&mut self, listed: &[Listed]) {
        let mut known: HashMap<_, _> =
            self.ledger.allocations.drain(..).map(|placed| (placed.view.id.clone(), placed.view)).collect();
        let mut slots = HashMap::new();
        for it in listed {
            let Some(job) = self.definitions.get(&(it.namespace.clone(), it.job_id.clone())) else { continue };
            let index = it.name.trim_end_matches(']').rsplit('[').next().and_then(|index| index.parse().ok());
            let (index, is_wanted) = (index.unwrap_or(0), it.desired_status == "run");
            // A wanted allocation may have been updated in place; one that is on its way out keeps its definition.
            let (earlier, current) = (known.remove(&it.id), view(job, &it.task_group, index, &it.id));
            let Some(mut view) = (if is_wanted { current.or(earlier) } else { earlier.or(current) }) else { continue };
            view.status = match it.client_status.as_str() {
                "pending" => AllocationStatus::Pending,
                "running" => AllocationStatus::Running,
                "complete" => AllocationStatus::Complete,
                _ => AllocationStatus::Failed,
            };
            slots.insert((&it.namespace, &it.job_id, &it.task_group, index), self.ledger.allocations.len());
            let client = (1..=self.clients.len()).map(Caller::Client).find(|client| client.to_string() == it.node_name);
            self.ledger.allocations.push(Placed { view, client, is_wanted, is_latest: false });
        }
        for job in self.jobs.values() {
            for (name, group) in &job.groups {
                for index in 0..group.count.unwrap_or(1) {
                    let latest = slots.get(&(&job.namespace, &job.running_id, name, index));
                    if let Some(position) =
                        latest.filter(|at| job.is_stopped || self.ledger.allocations[**at].is_wanted)
                    {
                        self.ledger.allocations[*position].is_latest = true;
                        continue;
                    }
                    let id = Seed::new(index.into()).derive(&job.name).derive(name).uuid();
                    let status = if job.is_stopped { AllocationStatus::Complete } else { AllocationStatus::Unplaced };
                    let unplaced = view(job, name, index, &id).map(|view| Allocation { status, ..view });
                    let placed = unplaced.map(|view| Placed { view, client: None, is_wanted: true, is_latest: true });
                    self.ledger.allocations.extend(placed);
                }
            }
        }
    }
}

fn view(job: &Submitted, group: &str, index: u32, allocation: &str) -> Option<Allocation> {
    let place = Placement { allocation, index, job: &job.name, job_id: &job.id, namespace: &job.namespace, group };
    Some(Allocation::new(place, job.groups.get(group)?))
}
