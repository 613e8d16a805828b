//! Expectations on what Nomad did for a workload.

use std::sync::Arc;

use understudy_consul::Token;
use understudy_orchestrator::{Call, Configuration, INVALID_TOKEN, Purpose, Workload};
use understudy_scenario::{
    Actor,
    action::{AllocationStatus, ExpectAllocation, ExpectLogin, ExpectTemplate, Holding},
};

use super::summarise;
use crate::{Session, Stop, session::is_refused_as, stop::ensure};

/// A token, and the workload that holds it if one does.
type HeldToken = (Option<Arc<Workload>>, Token);

impl Session {
    /// The workloads that an actor stands for, in the latest allocations. There is at least one.
    pub(crate) fn workloads(&self, actor: &Actor) -> Result<Vec<Arc<Workload>>, Stop> {
        let fits = |workload: &&Arc<Workload>| match (&actor.service, &actor.task) {
            (Some(name), _) => workload.is_service() && workload.name() == name,
            (_, Some(name)) => !workload.is_service() && workload.name() == name,
            _ => true,
        };
        let allocations = self.allocations(actor.job.as_deref());
        let found: Vec<_> = allocations.iter().flat_map(|it| &it.workloads).filter(fits).cloned().collect();
        let name = actor.service.iter().chain(&actor.task).chain(&actor.job).next().cloned().unwrap_or_default();
        match found.iter().find(|workload| workload.job != found[0].job) {
            Some(other) => Err(Stop::unmet(
                "`job`, to say which is meant",
                format!("`{name}` in both {} and {}", found[0].job, other.job),
            )),
            None if found.is_empty() => {
                Err(Stop::unmet(format!("an allocation with `{name}`"), "none; deploy its job first"))
            }
            None => Ok(found),
        }
    }

    /// Each token that an actor stands for, with the workload that holds it.
    pub(crate) fn tokens_of(&self, actor: &Actor) -> Result<Vec<HeldToken>, Stop> {
        if let Some(name) = &actor.token {
            return Ok(vec![(None, self.tokens.secret(name))]);
        }
        let held = |workload: Arc<Workload>| {
            let history = self.log.history(&workload);
            let observed = match history.login {
                Some(login) => format!("its login refused: {}", login.answer),
                None => "no login and no call to Consul for it".to_owned(),
            };
            let token = history.token.ok_or_else(|| {
                self.explained(Stop::unmet(format!("{workload} to hold a token"), observed), &workload)
            })?;
            Ok((Some(workload), token))
        };
        self.workloads(actor)?.into_iter().map(held).collect()
    }

    pub(crate) fn holding(&self, token: &Token, workload: Option<&Workload>) -> Holding {
        let Configuration { client_token, server_token, .. } = &self.configuration;
        match self.log.login_of(token) {
            Some(login) if login.workload.as_deref() == workload => Holding::Own,
            _ if token.is_none() => Holding::None,
            _ if token.expose() == INVALID_TOKEN => Holding::Invalid,
            _ if token == client_token || token == server_token => Holding::Agent,
            _ => Holding::Other,
        }
    }

    fn explained(&self, stop: Stop, workload: &Workload) -> Stop {
        let Stop::Failed(mut failure) = stop else { return stop };
        let is_refused = self.log.history(workload).login.is_some_and(|login| login.is_refused());
        failure.explanation = self.record.explanations.get(workload).filter(|_| is_refused).cloned();
        Stop::Failed(failure)
    }

    pub(super) fn expect_login(&self, expect: &ExpectLogin) -> Result<String, Stop> {
        let mut workloads = self.workloads(&expect.actor())?;
        let tried = |workload: &Arc<Workload>| self.log.history(workload).login.is_some();
        if expect.service.is_none() && expect.task.is_none() && workloads.iter().any(tried) {
            workloads.retain(tried);
        }
        let check = |workload: &Arc<Workload>| {
            let expected = expect.refused.as_ref().map_or_else(|| "a token".to_owned(), ToString::to_string);
            let expected = format!("{expected} at the login of {workload}");
            let cause = match workload.identity {
                Some(_) => "no login at all",
                None => "no login at all, since neither its job nor `nomad.servers` gave it an identity",
            };
            let call = self.log.history(workload).login.ok_or_else(|| Stop::unmet(&expected, cause))?;
            let login = call.login().expect("a history's login is one");
            let key = self.key_name(&login.key_id().unwrap_or_default());
            let outcome = call
                .granted()
                .map_or_else(|| call.answer.to_string(), |token| format!("a token with {}", token.grants()));
            if let Some(method) = &expect.method {
                ensure(
                    *method == login.auth_method,
                    format!("a login to {method}"),
                    format!("one to {}", login.auth_method),
                )?;
            }
            if let Some(wanted) = &expect.key {
                ensure(
                    wanted.eq_ignore_ascii_case(&key),
                    format!("a JWT signed by {wanted}"),
                    format!("one signed by {key}"),
                )?;
            }
            let holds = expect.refused.as_ref().map_or(call.granted().is_some(), |it| is_refused_as(&call.answer, it));
            ensure(holds, expected, outcome).map_err(|stop| self.explained(stop, workload))
        };
        workloads.iter().map(check).collect::<Result<_, _>>().map(summarise)
    }

    pub(super) fn expect_template(&self, expect: &ExpectTemplate) -> Result<String, Stop> {
        let mut tasks = self.workloads(&expect.actor())?;
        tasks.retain(|task| !task.reads.is_empty());
        ensure(!tasks.is_empty(), "a task whose template reads Consul", "none")?;
        let found = |call: &Arc<Call>| match &call.purpose {
            Purpose::Read { found } => found.clone(),
            _ => Vec::new(),
        };
        let check = |task: &Arc<Workload>| {
            let reads = self.log.history(task).reads;
            ensure(!reads.is_empty(), format!("{task} to read Consul"), "no read at all")
                .map_err(|stop| self.explained(stop, task))?;
            let describe = |(path, (latest, _)): (&String, &(Arc<Call>, _))| {
                let outcome =
                    if latest.is_refused() { latest.answer.to_string() } else { format!("{:?}", found(latest)) };
                format!("{path} with {}: {outcome}", self.label(&latest.token))
            };
            let observed = reads.iter().map(describe).collect::<Vec<_>>().join(", ");
            let mut refusals = reads.values().map(|(latest, _)| latest).filter(|call| call.is_refused());
            match &expect.refused {
                Some(refused) => ensure(refusals.any(|call| is_refused_as(&call.answer, refused)), refused, &observed)?,
                None => ensure(refusals.next().is_none(), "every read to succeed", &observed)?,
            };
            let answers: Vec<_> = reads.values().filter_map(|(_, answered)| answered.as_ref()).map(found).collect();
            if let Some(text) = &expect.shows {
                ensure(
                    answers.iter().flatten().any(|it| it.contains(text)),
                    format!("the template to show {text:?}"),
                    &observed,
                )?;
            }
            ensure(!expect.empty || answers.iter().any(Vec::is_empty), "a query that finds nothing", observed)
        };
        tasks.iter().map(check).collect::<Result<_, _>>().map(summarise)
    }

    pub(super) fn expect_allocation(&self, expect: &ExpectAllocation) -> Result<String, Stop> {
        let wanted = expect.status.unwrap_or(AllocationStatus::Running);
        let allocations = self.allocations(Some(&expect.job));
        ensure(!allocations.is_empty(), format!("an allocation of {}", expect.job), "none; deploy it first")?;
        let describe = |status: AllocationStatus, new: Option<bool>| {
            let age = new.map_or("an", |new| if new { "a new" } else { "the same" });
            format!("{age} allocation, {status:?}").to_lowercase()
        };
        let check = |allocation: &&understudy_orchestrator::Allocation| {
            let is_new = self.record.new_allocations.contains(&allocation.id);
            let holds = allocation.status == wanted && expect.new.is_none_or(|new| new == is_new);
            ensure(holds, describe(wanted, expect.new), describe(allocation.status, expect.new.map(|_| is_new)))
        };
        allocations.iter().map(check).collect::<Result<_, _>>().map(summarise)
    }
}
