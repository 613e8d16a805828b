//! Hands each step to its owner.

mod acl;
mod agents;
mod fault;
mod issuer;
mod jwks_sync;
mod nomad;
mod placeholder;
mod request;
mod services;
mod time;
mod tokens;

use std::time::Duration;

pub(crate) use jwks_sync::JwksSync;
pub use nomad::CLIENT_RULES;
pub(crate) use time::ExpiringToken;
use understudy_consul::Consul;
use understudy_orchestrator::Stimulus;
use understudy_scenario::{Action, Located, Step, action::KeyEvent};

use crate::{Observed, Session, Stop};

/// Consul waits for a hanging JWKS for good, so the usual deadline would be spent in full on every login.
const BESIDE_A_HANG: Duration = Duration::from_secs(5);

impl Session {
    pub(crate) async fn dispatch(&mut self, step: &Located<Step>) -> Result<Observed, Stop> {
        if let Some(program) = self.real_nomad_for(&step.action) {
            self.start_real_nomad(&program).await?;
        }
        let filled = self.fill_placeholders(step).await?;
        let step = filled.as_ref().unwrap_or(step);
        self.log.set_timeout(self.timeout(step));
        if step.action.is_expectation() {
            return self.expect(step).await.map(Observed::from);
        }
        self.sync.iter_mut().for_each(JwksSync::look_again);
        match &step.action {
            Action::Deploy(deploy) => self.deploy(deploy).await?,
            Action::Replace(_) | Action::Stop(_) | Action::Finish(_) => self.act_on_jobs(&step.action).await?,
            Action::ConfigureServers(settings) => self.configure_servers(settings).await?,
            Action::ConfigureClients(settings) => self.configure_clients(settings).await?,
            Action::RestartClients(_) => self.configure_clients(&Default::default()).await?,
            Action::Upgrade(upgrade) => self.upgrade(upgrade).await?,

            Action::RotateKey(rotate) => return self.rotate_key(rotate).await,
            Action::RemoveKey(remove) => self.remove_key(remove).await?,
            Action::SkewServer(skew) => self.skew_server(skew)?,
            Action::RouteJwks(route) => self.issuer().route(route.server.map(|it| self.server(it)).transpose()?),
            Action::CopyJwks(_) => self.copy_jwks().await?,
            Action::StartJwksSync(sync) => self.start_jwks_sync(sync, step).await?,
            Action::StopJwksSync(_) => self.sync = None,
            Action::Mint(mint) => return self.mint(mint).await,
            Action::FuzzSelectors(fuzz) => return self.fuzz_selectors(fuzz.cases).await.map(Observed::from),
            Action::Login(login) => return self.login(login, step).await.map(Observed::from),

            Action::Advance(advance) if self.is_real() => self.wait(advance.by.unwrap_or_default().0).await?,
            Action::Advance(advance) => return self.advance(advance).await,
            Action::Wait(wait) => self.wait(wait.duration.0).await?,
            Action::Fault(fault) => self.inject(fault)?,
            Action::Lift(lift) => self.fakes.listener(lift.fake.as_deref())?.lift(lift.route.as_deref()),
            Action::Request(request) if !request.goes_to_consul() => return self.request(request, step).await,
            action if action.is_cloud() => return self.act_in_cloud(step).await,
            Action::PutKeys(keys) => {
                let written = self.put_keys(keys, step).await?;
                self.stimulate(Stimulus::KeysWritten(written)).await?;
            }
            _ => {
                let observed = self.change_consul(step).await?;
                self.stimulate(Stimulus::ConsulChanged).await?;
                return Ok(observed);
            }
        }
        Ok(Observed::default())
    }

    async fn change_consul(&mut self, step: &Step) -> Result<Observed, Stop> {
        let consul = &self.operator(step)?;
        match &step.action {
            Action::Request(request) => return self.request(request, step).await,
            Action::Consul(command) => return self.run_consul(command, step).await.map(Observed::from),

            Action::SavePolicy(policy) => acl::save_policy(consul, policy).await?,
            Action::SaveRole(role) => acl::save_role(consul, role).await?,
            Action::SaveBindingRule(rule) => self.save_binding_rule(consul, rule).await?,
            Action::SaveAuthMethod(method) => self.save_auth_method(consul, &serde_json::json!(method)).await?,
            Action::UpdateAuthMethod(update) => self.update_auth_method(consul, update).await?,
            Action::Delete(delete) => self.delete(consul, delete).await?,

            Action::CreateToken(token) => self.create_token(consul, token, self.agent(step.agent.as_deref())?).await?,
            Action::CloneToken(clone) => self.clone_token(consul, clone).await?,
            Action::Logout(_) => drop(consul.post("acl/logout").send().await.ok()?),
            Action::Revoke(actor) => self.revoke(consul, actor).await?,
            Action::Bootstrap(_) => self.bootstrap(consul).await?,
            Action::SetAgentToken(set) => self.set_agent_token(consul, set).await?,

            Action::RegisterService(service) => self.register_service(service, step).await?,
            Action::DeregisterService(service) => self.deregister_service(&service.name, step).await?,
            Action::UpdateCheck(update) => services::update_check(consul, update).await?,
            Action::SaveSnapshot(snapshot) => self.save_snapshot(consul, &snapshot.name).await?,
            Action::RestoreSnapshot(snapshot) => self.restore_snapshot(consul, &snapshot.name).await?,
            _ => self.act_on_agent(step).await?,
        }
        Ok(Observed::default())
    }

    /// The position of a Consul agent; by default the first server's.
    pub(crate) fn agent(&self, name: Option<&str>) -> Result<usize, Stop> {
        self.cluster().index(name).ok_or_else(|| Stop::unmet("the name of an agent", name.unwrap_or_default()))
    }

    /// Consul as the step sees it: through its agent, with its token, under its deadline.
    pub(crate) fn operator(&self, step: &Step) -> Result<Consul, Stop> {
        let mut consul = self.managing(self.agent(step.agent.as_deref())?);
        if let Some(actor) = &step.actor {
            consul = consul.with_token(&self.tokens_of(actor)?[0].1);
        }
        Ok(consul.with_timeout(self.timeout(step)))
    }

    /// How long one request of this step may take.
    fn timeout(&self, step: &Step) -> Duration {
        let is_hanging = || self.fakes.listeners().iter().any(|(_, listener)| listener.is_hanging());
        step.timeout.map_or_else(|| if is_hanging() { BESIDE_A_HANG } else { Consul::TIMEOUT }, |timeout| timeout.0)
    }

    pub(crate) async fn stimulate(&mut self, stimulus: Stimulus) -> Result<(), Stop> {
        match &mut self.nomad {
            Some(nomad) => Ok(nomad.notice(&stimulus).await?),
            None => Ok(()),
        }
    }
}

pub(crate) fn needs_consul(action: &Action) -> bool {
    match action {
        Action::Request(request) => request.goes_to_consul(),
        Action::StartJwksSync(sync) => sync.auth_method.is_some(),
        Action::ConfigureServers(_)
        | Action::ConfigureClients(_)
        | Action::RestartClients(_)
        | Action::Upgrade(_)
        | Action::RotateKey(_)
        | Action::RemoveKey(_)
        | Action::SkewServer(_)
        | Action::RouteJwks(_)
        | Action::CopyJwks(_)
        | Action::StopJwksSync(_)
        | Action::Mint(_)
        | Action::Advance(_)
        | Action::Wait(_)
        | Action::Fault(_)
        | Action::Lift(_)
        | Action::ExpectRequests(_)
        | Action::ExpectKeys(_) => false,
        _ => !action.is_cloud(),
    }
}

/// Such a step must not be dropped halfway, or a container could be left behind. It heeds an interrupt by itself.
pub(crate) fn starts_programs(action: &Action) -> bool {
    matches!(
        action,
        Action::StartAgent(_)
            | Action::RestartAgent(_)
            | Action::StopAgent(_)
            | Action::NewLeader(_)
            | Action::Consul(_)
    )
}

/// How many of Nomad's keys these steps will surely show to somebody, so that they can be generated while Consul starts.
pub(crate) fn keys_seen(steps: &[Located<Step>]) -> u32 {
    fn count(steps: &[Located<Step>]) -> (bool, u32) {
        let of_step = |step: &Located<Step>| match &step.action {
            Action::SaveAuthMethod(_) | Action::Mint(_) | Action::Login(_) => (true, 0),
            Action::RotateKey(rotate) => (false, u32::from(rotate.issuer.is_none())),
            Action::Advance(advance) => (false, u32::from(advance.until == Some(KeyEvent::Promotion))),
            Action::Repeat(repeat) => {
                let (signs, keys) = count(&repeat.steps);
                (signs, keys.saturating_mul(repeat.times))
            }
            _ => (false, 0),
        };
        steps.iter().map(of_step).fold((false, 0), |all, one| (all.0 || one.0, all.1.saturating_add(one.1)))
    }
    let (signs, later_keys) = count(steps);
    if signs { 1 + later_keys.min(64) } else { 0 }
}
