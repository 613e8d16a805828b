//! Follows the names that steps define and use, so that a slip shows before anything starts.

use std::collections::{BTreeMap, BTreeSet};

use crate::{Action, Actor, Diagnostic, Job, Located, Position, Scenario, Step, action::Mint, placeholders};

/// Tokens that every scenario has. `none` sends no token, and `unknown` one that Consul never issued.
const BUILT_IN_TOKENS: [&str; 7] =
    ["management", "recovery", "anonymous", "none", "unknown", "nomad-client", "nomad-server"];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    Agent,
    App,
    Capture,
    Datacenter,
    Fake,
    Identity,
    Issuer,
    Job,
    Jwt,
    Principal,
    Provider,
    Service,
    Snapshot,
    Task,
    Token,
}

/// The names that are known at some point of a scenario.
#[derive(Default)]
pub(crate) struct Names(BTreeMap<Kind, BTreeSet<String>>);

impl Names {
    pub fn check(scenario: &Scenario) -> Result<(), Diagnostic> {
        let mut names = Self::from_setup(scenario);
        scenario.all_steps().into_iter().try_for_each(|step| names.follow(step))?;

        // An agent's configuration may name a token that a later step creates.
        for agent in scenario.consul.agents.values() {
            let of_services = agent.services.iter().filter_map(|service| service.token.as_ref());
            names.uses(Kind::Token, agent.tokens.values().chain(of_services), &scenario.consul.at)?;
        }
        let (nomad, at) = (&scenario.nomad, &scenario.nomad.at);
        names.uses(Kind::Token, nomad.servers.iter().flat_map(|servers| &servers.token), at)?;
        names.uses(Kind::Token, nomad.clients.iter().flat_map(|clients| &clients.token), at)?;
        names.uses(Kind::Agent, nomad.clients.iter().flat_map(|clients| &clients.consul_agent), at)
    }

    fn from_setup(scenario: &Scenario) -> Self {
        let mut names = Self::default();
        names.define(Kind::Token, BUILT_IN_TOKENS);
        for (name, agent) in scenario.consul.all_agents() {
            names.define(Kind::Agent, [name]);
            names.define(Kind::Datacenter, [agent.datacenter()]);
        }
        let servers = scenario.nomad.servers.as_ref().and_then(|servers| servers.count).unwrap_or(1);
        names.define(Kind::Fake, (1..=servers).map(|server| format!("nomad-{server}")));
        names.define(Kind::Fake, ["nomad", "copy", "relay", "azure", "hcp"]);
        names.define(Kind::Fake, &scenario.nomad.issuers);
        names.define(Kind::Issuer, &scenario.nomad.issuers);
        scenario.jobs.iter().for_each(|(name, job)| names.define_job(name, job));
        names
    }

    pub fn define(&mut self, kind: Kind, names: impl IntoIterator<Item = impl Into<String>>) {
        self.0.entry(kind).or_default().extend(names.into_iter().map(Into::into));
    }

    fn define_job(&mut self, name: &str, job: &Job) {
        self.define(Kind::Job, [name]);
        for group in job.all_groups().values() {
            self.define(Kind::Task, group.tasks.keys());
            self.define(Kind::Service, group.all_services().map(|(_, service)| &service.name));
        }
    }

    pub fn known(&self, kind: Kind) -> impl Iterator<Item = &str> {
        self.0.get(&kind).into_iter().flatten().map(String::as_str)
    }

    fn has(&self, kind: Kind, name: &str) -> bool {
        self.0.get(&kind).is_some_and(|known| known.contains(name))
    }

    pub fn uses<'a>(
        &self,
        kind: Kind,
        names: impl IntoIterator<Item = &'a String>,
        at: &Position,
    ) -> Result<(), Diagnostic> {
        // What an interpolated service is called shows only when its job runs.
        let interpolated = || kind == Kind::Service && self.known(kind).any(|name| name.contains("${"));
        match names.into_iter().find(|name| !self.has(kind, name) && !interpolated()) {
            Some(name) => Err(at.unknown(kind.noun(), name, self.known(kind))),
            None => Ok(()),
        }
    }

    fn uses_actor(&self, actor: &Actor, at: &Position) -> Result<(), Diagnostic> {
        self.uses(Kind::Token, &actor.token, at)?;
        self.uses(Kind::Job, &actor.job, at)?;
        self.uses(Kind::Service, &actor.service, at)?;
        self.uses(Kind::Task, &actor.task, at)
    }

    fn uses_placeholders(&self, action: &Action, at: &Position) -> Result<(), Diagnostic> {
        let used = placeholders(action);
        if used.is_empty() || matches!(action, Action::Repeat(_)) {
            return Ok(());
        }
        let of = |kind, prefix: &'static str, members: &'static [&str]| {
            self.known(kind).flat_map(move |name| members.iter().map(move |it| format!("{prefix}{name}.{it}")))
        };
        let known: Vec<_> = of(Kind::Fake, "", &["url", "jwks_url"])
            .chain(of(Kind::Issuer, "", &["public_keys"]))
            .chain(of(Kind::Token, "token.", &["accessor", "secret"]))
            .chain(self.known(Kind::Jwt).map(|name| format!("jwt.{name}")))
            .chain(self.known(Kind::Capture).chain(["ca.pem", "nomad.public_keys"]).map(str::to_owned))
            .chain(self.cloud_placeholders())
            .collect();
        match used.iter().find(|name| !known.contains(name)) {
            Some(name) => Err(at.unknown("placeholder", name, known.iter().map(String::as_str))),
            None => Ok(()),
        }
    }

    fn follow(&mut self, step: &Located<Step>) -> Result<(), Diagnostic> {
        let at = &step.at;
        self.uses(Kind::Agent, &step.agent, at)?;
        step.actor.iter().try_for_each(|actor| self.uses_actor(actor, at))?;
        self.uses_placeholders(&step.action, at)?;
        match &step.action {
            Action::Deploy(deploy) => match deploy.job.as_ref().zip(deploy.spec.as_ref()) {
                Some((name, spec)) => self.define_job(name, spec),
                None => self.uses(Kind::Job, &deploy.job, at)?,
            },
            Action::Replace(jobs) | Action::Stop(jobs) | Action::Finish(jobs) => self.uses(Kind::Job, &jobs.job, at)?,
            Action::ConfigureServers(servers) => self.uses(Kind::Token, &servers.token, at)?,
            Action::ConfigureClients(clients) => self.uses(Kind::Token, &clients.token, at)?,
            Action::RotateKey(rotate) => self.uses(Kind::Issuer, &rotate.issuer, at)?,
            Action::RemoveKey(remove) => self.uses(Kind::Issuer, &remove.issuer, at)?,
            Action::SkewServer(skew) => self.uses(Kind::Fake, [&format!("nomad-{}", skew.server)], at)?,
            Action::RouteJwks(route) => self.uses(Kind::Fake, &route.server.map(|n| format!("nomad-{n}")), at)?,
            Action::Mint(mint) => self.mints(mint, at)?,
            Action::Login(login) => {
                self.uses(Kind::Jwt, &login.jwt, at)?;
                self.uses(Kind::Datacenter, &login.datacenter, at)?;
                login.with.iter().try_for_each(|mint| self.mints(mint, at))?;
                self.define(Kind::Token, &login.name);
            }
            Action::Fault(fault) => self.uses(Kind::Fake, &fault.fake, at)?,
            Action::Lift(lift) => self.uses(Kind::Fake, &lift.fake, at)?,
            Action::ExpectRequests(expect) => self.uses(Kind::Fake, &expect.fake, at)?,
            Action::Request(request) => {
                self.uses(Kind::Fake, request.to.iter().filter(|_| !request.goes_to_consul()), at)?;
                self.define(Kind::Capture, request.capture.keys());
                self.define(Kind::Token, request.capture.keys());
            }
            Action::Delete(delete) => self.uses(Kind::Token, &delete.token, at)?,
            Action::CreateToken(token) => self.define(Kind::Token, [&token.name]),
            Action::CloneToken(clone) => {
                self.uses(Kind::Token, [&clone.from], at)?;
                self.define(Kind::Token, [&clone.name]);
            }
            Action::SetAgentToken(set) => self.uses(Kind::Token, [&set.token], at)?,
            Action::SaveSnapshot(snapshot) => self.define(Kind::Snapshot, [&snapshot.name]),
            Action::RestoreSnapshot(snapshot) => self.uses(Kind::Snapshot, [&snapshot.name], at)?,
            Action::StopAgent(agent)
            | Action::StartAgent(agent)
            | Action::RestartAgent(agent)
            | Action::PauseAgent(agent)
            | Action::ResumeAgent(agent)
            | Action::ReloadAgent(agent) => self.uses(Kind::Agent, &agent.name, at)?,
            Action::Revoke(actor) => self.uses_actor(actor, at)?,
            Action::ExpectLogin(expect) => self.uses_actor(&expect.actor(), at)?,
            Action::ExpectToken(expect) => self.uses_actor(&expect.actor(), at)?,
            Action::ExpectTemplate(expect) => self.uses_actor(&expect.actor(), at)?,
            Action::ExpectAccess(expect) => {
                self.uses_actor(&expect.actor(), at)?;
                self.uses(Kind::Datacenter, &expect.datacenter, at)?;
            }
            Action::ExpectAllocation(expect) => self.uses(Kind::Job, [&expect.job], at)?,
            action => self.follow_cloud(action, at)?,
        }
        Ok(())
    }

    fn mints(&mut self, mint: &Mint, at: &Position) -> Result<(), Diagnostic> {
        self.define(Kind::Jwt, &mint.name);
        self.uses(Kind::Issuer, &mint.issuer, at)
    }
}

impl Kind {
    fn noun(self) -> &'static str {
        match self {
            Self::Agent => "agent",
            Self::App => "app",
            Self::Capture => "captured value",
            Self::Datacenter => "datacenter",
            Self::Fake => "fake",
            Self::Identity => "identity",
            Self::Issuer => "issuer",
            Self::Job => "job",
            Self::Jwt => "JWT",
            Self::Principal => "service principal",
            Self::Provider => "provider",
            Self::Service => "service",
            Self::Snapshot => "snapshot",
            Self::Task => "task",
            Self::Token => "token",
        }
    }
}

/// Such names become folder and node names.
pub(crate) fn check_word(kind: &str, name: &str, at: &Position) -> Result<(), Diagnostic> {
    if (1..=63).contains(&name.len()) && name.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit() || b == b'-')
    {
        return Ok(());
    }
    Err(at
        .error(format!("`{name}` cannot name this {kind}"))
        .help("use up to 63 lower-case letters, digits and dashes"))
}
