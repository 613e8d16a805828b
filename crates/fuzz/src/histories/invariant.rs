//! What must hold whatever was done. Each check is an ordinary step, so the one that fails can end a saved scenario.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde::Serialize;
use understudy_binding::{Acl, Model, Outcome};
use understudy_orchestrator::Workload;
use understudy_runner::{Session, Stop};
use understudy_scenario::{
    Action,
    action::{AllocationStatus, ExpectLogin, ExpectTemplate, ExpectToken, Grants, Holding},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Invariant {
    Operation,
    Login,
    Grants,
    Template,
    Leak,
}

impl Invariant {
    pub fn breach(self) -> &'static str {
        match self {
            Self::Operation => "An operation is refused",
            Self::Login => "A workload cannot log in",
            Self::Grants => "A workload does not hold what its rules give",
            Self::Template => "A template has lost its token or its access",
            Self::Leak => "Something is left in Consul once all is stopped",
        }
    }
}

/// What the rules give, by the model. No operation changes them.
pub(super) struct Rules {
    acl: Acl,
    models: HashMap<String, Option<Model>>,
    /// The accessors of tokens that Consul was asked about since time last passed.
    examined: HashSet<String>,
}

impl Rules {
    pub async fn read(session: &mut Session) -> Result<Self, Stop> {
        session.start_consul().await?;
        let acl = session.management().login_objects().await;
        let acl = acl.map_err(|refused| Stop::Broken(format!("cannot read the binding rules: {refused}")))?;
        Ok(Self { acl, models: HashMap::new(), examined: HashSet::new() })
    }

    /// Tokens may have expired, so each is examined again.
    pub fn time_passed(&mut self) {
        self.examined.clear();
    }

    /// The checks on every workload that should be running.
    pub fn checks(&mut self, session: &Session) -> Vec<(Invariant, Action)> {
        let allocations = session.allocations(None).into_iter().filter(|it| it.status != AllocationStatus::Complete);
        // One step covers all of a job's workloads of one name.
        let mut named = HashSet::new();
        let workloads = allocations.flat_map(|it| &it.workloads).filter(|it| named.insert(it.to_string()));
        let mut checks = Vec::new();
        for workload in workloads {
            let (job, name) = (Some(workload.job.clone()), Some(workload.name().to_owned()));
            let (service, task) = if workload.is_service() { (name, None) } else { (None, name) };
            if !workload.reads.is_empty() {
                let expect = ExpectTemplate { task: task.clone(), job: job.clone(), ..Default::default() };
                checks.push((Invariant::Template, Action::ExpectTemplate(expect)));
            }
            // With no token, a query for services is not refused. It just finds nothing.
            if !workload.reads.is_empty() && workload.identity.is_none() {
                let (task, job, holds) = (task.clone(), job.clone(), Some(wanted_holding(session, workload)));
                let token = ExpectToken { task, job, holds, ..Default::default() };
                checks.push((Invariant::Template, Action::ExpectToken(token)));
            }
            if workload.identity.is_some() {
                let login = ExpectLogin { service, task, job, ..Default::default() };
                let (ExpectLogin { service, task, job, .. }, with) = (login.clone(), self.grants(session, workload));
                let token = ExpectToken { service, task, job, holds: Some(Holding::Own), with, ..Default::default() };
                checks.push((Invariant::Login, Action::ExpectLogin(login)));
                checks.push((Invariant::Grants, Action::ExpectToken(token)));
            }
        }
        // One refused login takes its whole allocation down, so the cause is looked for before its effects.
        checks.sort_by_key(|(invariant, _)| *invariant as u8);
        checks
    }

    /// `None` for a token that was examined already, and where the model cannot tell.
    fn grants(&mut self, session: &Session, workload: &Workload) -> Option<Grants> {
        let call = session.calls().history(workload).login?;
        let login =
            call.login().filter(|_| call.granted().is_some_and(|it| self.examined.insert(it.accessor.clone())))?;
        let model = self.models.entry(login.auth_method.clone());
        let model = model.or_insert_with(|| Model::new(&self.acl, &login.auth_method, session.release()).ok());
        let grant = match model.as_ref()?.judge(&login.claims()).outcome {
            Outcome::Granted(grant) => grant,
            Outcome::Refused(_) => Default::default(),
            Outcome::Unknown(_) => return None,
        };
        let exactly = |names: BTreeSet<String>| Some(names.into_iter().collect());
        Some(Grants {
            service_identities: exactly(grant.service_identities),
            roles: exactly(grant.roles),
            policies: exactly(grant.policies),
            node_identities: exactly(grant.node_identities),
            local: None,
        })
    }
}

/// For a task without an identity. The client's token will do; if it lacks that too, the step asks for what the remedy
/// gives, so that the saved scenario passes once the job is mended.
fn wanted_holding(session: &Session, task: &Workload) -> Holding {
    let configuration = session.configuration();
    let borrows = session.calls().history(task).token.as_ref() == Some(&configuration.client_token);
    let can_be_lent = !configuration.withholds_client_token();
    if borrows || (can_be_lent && configuration.servers.task_identity.is_none()) {
        Holding::Agent
    } else {
        Holding::Own
    }
}
