//! What a Nomad operator does.

use understudy_binding::Policy;
use understudy_consul::Token;
use understudy_nomad::Profile;
use understudy_orchestrator::{Nomad, Simulated};
use understudy_scenario::{
    Action, ClientSettings, ConsulBlock, ServerSettings,
    action::{CreateToken, Deploy, Upgrade},
    overlay,
};

use super::acl::save_policy;
use crate::{Session, Stop, stop::ensure};

/// What an agent gets when the scenario names no token for it: the least that Nomad's documentation asks for.
pub const CLIENT_RULES: &str = r#"agent_prefix "" { policy = "read" }
node_prefix "" { policy = "write" }
service_prefix "" { policy = "write" }
"#;
const SERVER_ONLY_RULES: &str = "acl = \"write\"\nmesh = \"write\"\n";

impl Session {
    async fn started_nomad(&mut self) -> Result<&mut Box<dyn Nomad>, Stop> {
        if self.nomad.is_none() {
            self.resolve_agent_tokens().await?;
            let agent = self.agent(self.configuration.clients.consul_agent.as_deref())?;
            let (configuration, issuer) = (self.configuration.clone(), self.issuer().clone());
            let (cluster, seed) = (self.cluster(), self.seed.derive("cluster"));
            self.nomad =
                Some(Box::new(Simulated::start(configuration, issuer, cluster.client(agent), &self.log, seed).await));
        }
        Ok(self.nomad.as_mut().expect("it has just started"))
    }

    pub(crate) async fn resolve_agent_tokens(&mut self) -> Result<(), Stop> {
        let (server, client) = (self.configuration.servers.token.clone(), self.configuration.clients.token.clone());
        let server_rules = format!("{CLIENT_RULES}{SERVER_ONLY_RULES}");
        self.configuration.server_token = self.agent_token(server, "nomad-server", &server_rules).await?;
        self.configuration.client_token = self.agent_token(client, "nomad-client", CLIENT_RULES).await?;
        Ok(())
    }

    async fn agent_token(&mut self, named: Option<String>, default: &str, rules: &str) -> Result<Token, Stop> {
        let name = named.unwrap_or_else(|| default.to_owned());
        if name == default && !self.tokens.ever_created(default) {
            // Users often have a policy named `nomad-client` of their own.
            let policy = Policy { name: format!("least-for-{name}"), rules: rules.to_owned(), ..Policy::default() };
            save_policy(&self.management(), &policy).await?;
            let token = CreateToken { name: name.clone(), policies: vec![policy.name], ..CreateToken::default() };
            self.create_token(&self.management(), &token, 0).await?;
        }
        Ok(self.tokens.secret(&name))
    }

    pub(super) async fn deploy(&mut self, deploy: &Deploy) -> Result<(), Stop> {
        self.jobs.extend(deploy.job.clone().zip(deploy.spec.as_deref().cloned()));
        let names = deploy.job.clone().map_or_else(|| self.jobs.keys().cloned().collect(), |name| vec![name]);
        let mut jobs = Vec::new();
        for name in names {
            let job = self.jobs.get_mut(&name).ok_or_else(|| Stop::unmet("the name of a job", &name))?;
            if deploy.add_consul_block {
                let inline = job.groups.is_empty().then_some(&mut job.consul);
                for block in job.groups.values_mut().map(|group| &mut group.consul).chain(inline) {
                    block.get_or_insert_with(ConsulBlock::default);
                }
            }
            jobs.push((name, job.clone()));
        }
        Ok(self.started_nomad().await?.submit(&jobs).await?)
    }

    /// `replace`, `stop` and `finish`.
    pub(super) async fn act_on_jobs(&mut self, action: &Action) -> Result<(), Stop> {
        let (Action::Replace(jobs) | Action::Stop(jobs) | Action::Finish(jobs)) = action else { return Ok(()) };
        let names = jobs.job.clone().map_or_else(|| self.jobs.keys().cloned().collect(), |name| vec![name]);
        let nomad = self.started_nomad().await?;
        Ok(match action {
            Action::Replace(_) => nomad.replace(&names).await,
            Action::Stop(_) => nomad.stop(&names).await,
            _ => nomad.finish(&names).await,
        }?)
    }

    pub(super) async fn configure_servers(&mut self, settings: &ServerSettings) -> Result<(), Stop> {
        self.configuration.servers = self.configuration.servers.changed_by(settings);
        self.fakes.restart_nomad(&self.configuration.servers, &self.configuration.profile);
        if self.nomad.is_some() {
            self.resolve_agent_tokens().await?;
        }
        match &mut self.nomad {
            Some(nomad) => Ok(nomad.restart_servers(&self.configuration).await?),
            None => Ok(()),
        }
    }

    pub(super) async fn configure_clients(&mut self, settings: &ClientSettings) -> Result<(), Stop> {
        self.configuration.clients = overlay(&self.configuration.clients, settings);
        if self.nomad.is_some() {
            self.resolve_agent_tokens().await?;
        }
        match &mut self.nomad {
            Some(nomad) => Ok(nomad.restart_clients(&self.configuration).await?),
            None => Ok(()),
        }
    }

    /// Servers first, then clients, as Nomad's guide has it.
    pub(super) async fn upgrade(&mut self, upgrade: &Upgrade) -> Result<(), Stop> {
        let next: Profile = upgrade.to.parse().map_err(|error| Stop::unmet("a known release", error))?;
        let current = &self.configuration.profile.release;
        ensure(
            next.release >= *current,
            format!("a release from {current} on; set `nomad.release` to start earlier"),
            &next.release,
        )?;
        self.configuration.profile = next;
        self.configure_servers(&ServerSettings::default()).await?;
        self.configure_clients(&ClientSettings::default()).await
    }
}
