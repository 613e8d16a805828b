//! The cluster and the jobs that every history starts from.

use std::time::Duration;

use understudy_binding::AuthMethod;
use understudy_nomad::{Profile, Schedule, TemplateToken};
use understudy_scenario::{Action, Diagnostic, Group, Identity, Job, Located, Scenario, ServerSettings, Step};

#[derive(Debug)]
pub struct Setup {
    /// Its steps are those that prepare Consul.
    scenario: Scenario,
    pub(super) jobs: Vec<JobFacts>,
    /// What a migration gives the servers; `None` if the set-up has no migration ahead of it.
    pub(super) migration: Option<ServerSettings>,
    /// The simplest first.
    pub(super) starts: Vec<Start>,
}

#[derive(Debug)]
pub(super) struct JobFacts {
    pub name: String,
    pub has_templates: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Start {
    pub profile: Profile,
    /// The set-up's migration is already behind it.
    pub has_migrated: bool,
}

impl Setup {
    /// Takes a scenario up to its first `deploy`, less its expectations. Histories start on `release`, or else on the
    /// one that the file names, or else on any that has identities and that the file allows.
    pub fn new(mut scenario: Scenario, release: Option<Profile>) -> Result<Self, Diagnostic> {
        for step in std::mem::take(&mut scenario.steps).into_iter().take_while(|it| !is_deploy(&it.action)) {
            let value = Step { is_setup: true, ..step.value };
            scenario.steps.extend((!value.expects()).then_some(Located { value, at: step.at }));
        }
        if scenario.jobs.is_empty() {
            return Err(scenario.at.error("this set-up has no job to deploy").help("add one under `jobs`"));
        }
        let pinned = release.or_else(|| scenario.nomad.release.as_ref()?.parse().ok());
        let range = scenario.requires.nomad.take();
        let fits = |it: &Profile| it.has_identities && range.as_ref().is_none_or(|range| range.contains(&it.release));
        let profiles = pinned.map_or_else(|| Profile::latest_patches().rev().filter(fits).collect(), |it| vec![it]);
        if profiles.is_empty() {
            return Err(scenario.at.error("no usual Nomad release fits `requires`").help("name one with --nomad"));
        }
        let facts = |(name, job): (&String, &Located<Job>)| JobFacts {
            name: name.clone(),
            has_templates: job.all_groups().values().any(|it| it.tasks.values().any(|it| !it.reads().is_empty())),
        };
        let jobs = scenario.jobs.iter().map(facts).collect();
        let mut setup = Self { scenario, jobs, migration: None, starts: Vec::new() };
        if setup.methods().next().is_none() {
            let error = setup.scenario.at.error("this set-up has no auth method, so no login could be tried");
            return Err(error.help("add one under `auth_methods`"));
        }
        setup.migration = setup.migration();
        setup.starts = profiles.into_iter().flat_map(|profile| setup.starts_on(profile)).collect();
        Ok(setup)
    }

    /// There is one where Consul is ready for identities and nothing in Nomad has any yet.
    fn migration(&self) -> Option<ServerSettings> {
        let declares = |group: &Group| {
            group.all_services().any(|(_, service)| service.identity.is_some())
                || group.tasks.values().any(|task| task.consul_identity().is_some())
        };
        let servers = self.servers();
        let has_identities = servers.service_identity.is_some()
            || servers.task_identity.is_some()
            || self.scenario.jobs.values().any(|job| job.all_groups().values().any(declares));
        let method = self.methods().next().filter(|_| !has_identities)?;
        let audience = method.first_text("BoundAudiences").unwrap_or("consul.io");
        let ttl = Some(understudy_scenario::Duration::from_secs(3600));
        let identity = Some(Identity { name: None, aud: vec![audience.to_owned()], ttl });
        Some(ServerSettings { service_identity: identity.clone(), task_identity: identity, ..Default::default() })
    }

    fn starts_on(&self, profile: Profile) -> Vec<Start> {
        let can_migrate = self.migration.is_some() && profile.has_identities;
        // From 1.10, templates do not work on the client's token.
        let must_migrate = can_migrate && self.has_templates() && profile.template_token != TemplateToken::Agent;
        let choices = [can_migrate.then_some(true), (!must_migrate).then_some(false)];
        choices.into_iter().flatten().map(|has_migrated| Start { profile: profile.clone(), has_migrated }).collect()
    }

    /// The scenario to which a history adds its steps.
    pub(super) fn scenario(&self, start: &Start) -> Scenario {
        let mut scenario = self.scenario.clone();
        scenario.nomad.value.release = Some(start.profile.release.to_string());
        if let Some(migration) = self.migration.as_ref().filter(|_| start.has_migrated) {
            scenario.nomad.value.servers = Some(self.servers().changed_by(migration));
        }
        scenario
    }

    pub(super) fn methods(&self) -> impl Iterator<Item = &AuthMethod> {
        self.scenario.steps.iter().filter_map(|step| match &step.action {
            Action::SaveAuthMethod(method) => Some(method),
            _ => None,
        })
    }

    pub(super) fn has_templates(&self) -> bool {
        self.jobs.iter().any(|job| job.has_templates)
    }

    pub(super) fn rotation_threshold(&self) -> Duration {
        self.servers().root_key_rotation_threshold.map_or(Schedule::default().rotation, |threshold| threshold.0)
    }

    fn servers(&self) -> ServerSettings {
        self.scenario.nomad.servers.clone().unwrap_or_default()
    }
}

fn is_deploy(action: &Action) -> bool {
    matches!(action, Action::Deploy(_))
}
