//! The course of a rehearsal: load, deploy, look, upgrade, stop.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use semver::Version;
use understudy_consul::Answer;
use understudy_import::{Configuration, JobFile, Object, Subject};
use understudy_nomad::Profile;
use understudy_runner::{Harness, Session, Stop};
use understudy_scenario::{
    Action, Located, Position, Refused, Step,
    action::{Deploy, Jobs, Upgrade},
};
use understudy_sim::Clock;

use crate::{
    Id, Report, Stage, Workload, access, agent_tokens, collisions, expectations,
    finding::Findings,
    logins::Judge,
    plan::Plan,
    reading,
    secrets::{disguise, redact},
    seen::{self, Seen},
    settings, tls,
};

/// Any seed would do. A fixed one makes two checks of the same files agree to the letter.
const SEED: u64 = 1;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The release of Nomad to simulate; by default the newest.
    pub nomad: Option<Profile>,
    /// A later one, to which the running jobs are upgraded and then submitted again.
    pub upgrade_to: Option<Profile>,
    /// Whether the report is to hold the rehearsal as a scenario.
    pub saves: bool,
}

pub(crate) struct Rehearsal<'a> {
    pub plan: Plan<'a>,
    pub findings: Findings,
    pub unread: Vec<String>,
    pub consul: Version,
    /// The objects that Consul took, and all that it was meant to take.
    pub accepted: Configuration,
    pub intended: Configuration,
    pub other_methods: HashSet<String>,
    pub needs_stand_ins: bool,
    /// The clients' token is not the files' own.
    pub assumes_token: bool,
    pub session: Session,
    /// What was played, and what a replay should expect.
    steps: Vec<Located<Step>>,
}

/// Rehearses the configuration on a Consul of its own. The error is the harness's, never a verdict.
pub async fn check(harness: &Arc<Harness>, configuration: &Configuration, options: &Options) -> Result<Report, Stop> {
    let mut findings = Findings::default();
    reading::check(configuration, &mut findings);
    let nomad = options.nomad.clone().unwrap_or_default().release.to_string();
    if options.nomad.is_none() && !configuration.jobs.is_empty() {
        let finding = Id::Assumed
            .inferred(&Position::default(), format!("no file names Nomad's release; it is taken to be {nomad}"));
        findings.add(finding.fix("pass --nomad"));
    }
    let plan = Plan::new(configuration, nomad.clone(), &mut findings);
    settings::check(&plan, &mut findings);
    tls::check(&plan, &mut findings);
    let session = Session::start(harness, &plan.scenario, SEED, Clock::frozen()).await?;
    let consul = harness.launcher().await?.version().clone();
    let unread = configuration.unread.iter().map(ToString::to_string).collect();
    let (accepted, intended, other_methods, needs_stand_ins, assumes_token, steps) = Default::default();
    let mut rehearsal = Rehearsal {
        plan,
        findings,
        unread,
        consul,
        accepted,
        intended,
        other_methods,
        needs_stand_ins,
        assumes_token,
        session,
        steps,
    };
    let played = rehearsal.play(options).await;
    let Rehearsal { mut plan, findings, unread, consul, session, steps, .. } = rehearsal;
    let finished = session.finish().await;
    let (workloads, upgrade) = played?;
    finished?;
    plan.scenario.steps = steps;
    Ok(Report {
        consul: consul.to_string(),
        nomad,
        findings: findings.into_sorted(),
        unread: unread.iter().map(|line| redact(line)).collect(),
        workloads,
        upgrade,
        scenario: options.saves.then(|| disguise(&plan.scenario.to_yaml())),
    })
}

impl Rehearsal<'_> {
    /// Plays a step and keeps it. The result is Consul's refusal, which a replay then expects.
    pub async fn attempt(&mut self, action: Action) -> Result<Option<Answer>, Stop> {
        let mut step: Located<Step> = action.into();
        let refusal = self.try_out(&step).await?;
        step.value.refused =
            refusal.as_ref().map(|answer| Refused { status: Some(answer.status), ..Refused::default() });
        self.steps.push(step);
        Ok(refusal)
    }

    /// Plays a step without keeping it.
    pub async fn try_out(&mut self, step: &Located<Step>) -> Result<Option<Answer>, Stop> {
        let result = self.session.attempt(step).await;
        self.session.take_events();
        match result {
            Ok(_) => Ok(None),
            Err(Stop::Refused(answer)) if answer.status != 0 => Ok(Some(*answer)),
            Err(stop) => Err(Stop::Broken(stop.to_string())),
        }
    }

    async fn play(&mut self, options: &Options) -> Result<(Vec<Workload>, Vec<Stage>), Stop> {
        self.load_objects().await?;
        if self.plan.configuration.jobs.is_empty() {
            // What is unread says why, and the folder may be the right one.
            if !self.plan.configuration.doubts(Subject::Job) {
                let finding = Id::NoJob.inferred(&Position::default(), "there is no job, so no login was tried");
                self.findings.add(finding.fix("name a folder that also holds the jobs"));
            }
            self.steps.push(Action::ExpectLoginTokens(Default::default()).into());
            return Ok(Default::default());
        }
        agent_tokens::choose(self).await?;
        for planting in self.plan.plantings() {
            self.attempt(planting).await?;
        }
        let (workloads, seen) = self.stage(Action::Deploy(Deploy::default())).await?;
        let mut stages = Vec::<Stage>::new();
        if let Some(to) = options.upgrade_to.as_ref().map(|profile| profile.release.to_string()) {
            for (when, action) in [
                (format!("after the upgrade to {to}"), Action::Upgrade(Upgrade { to: to.clone() })),
                (format!("after resubmission on {to}"), Action::Deploy(Deploy::default())),
            ] {
                self.findings.when = Some(when.clone());
                let (now, seen) = self.stage(action).await?;
                let before = stages.last().map_or(&workloads, |stage| &stage.workloads);
                for ((old, new), seen) in
                    before.iter().zip(&now).zip(&seen).filter(|((a, b), _)| a.holding() != b.holding())
                {
                    let message = format!("{seen} has {}, where it had {}", new.holding(), old.holding());
                    self.findings.add(Id::UpgradeChange.observed(&seen.at, message));
                }
                stages.push(Stage { when, workloads: now });
            }
            self.findings.when = None;
        }
        self.attempt(Action::Stop(Jobs::default())).await?;
        let stuck = agent_tokens::check_stop(self).await?;
        if options.saves {
            self.steps.push(expectations::of_leaks(&self.session, stuck).await?.into());
        }
        self.uncover(&seen).await?;
        Ok((workloads, stages))
    }

    /// Plays a step that moves the workloads, and judges how they stand then.
    async fn stage(&mut self, action: Action) -> Result<(Vec<Workload>, Vec<Seen>), Stop> {
        if let Some(answer) = self.attempt(action).await? {
            return Err(Stop::Broken(format!("the simulated Nomad refused a job: {answer}")));
        }
        agent_tokens::check_start(self);
        let seen = seen::all(&self.session, &self.plan.jobs);
        let is_for_logins = |object: &Located<Object>| matches!(object.value, Object::Method(_) | Object::Rule(_));
        let lacks_acl = !self.plan.configuration.objects.iter().any(is_for_logins);
        if lacks_acl && !self.doubts_acl() && seen.iter().any(|it| it.history.login.is_some()) {
            self.unread
                .push("no file defines an auth method or a binding rule; add them, or use --from-consul".to_owned());
        }
        let mut judge = Judge::new(self);
        let mut workloads: Vec<_> = seen.iter().map(|seen| judge.workload(self, seen)).collect();
        collisions::check(&judge.bindings, &mut self.findings);
        seen.iter().for_each(|seen| access::check(self, seen));
        workloads.extend(self.plan.refused_jobs.iter().flat_map(|file| seen::unplaced(file)));
        self.steps.extend(expectations::of_workloads(&seen));
        Ok((workloads, seen))
    }

    /// Whether Consul may hold objects that the rehearsal has not seen.
    pub fn doubts_acl(&self) -> bool {
        self.plan.configuration.doubts(Subject::Acl) || self.unread.len() > self.plan.configuration.unread.len()
    }

    /// One refused login fails its whole allocation, and one blocked template holds its task's services back. So the
    /// workloads that never got to use their tokens are deployed again, without those in their way.
    async fn uncover(&mut self, seen: &[Seen]) -> Result<(), Stop> {
        let jobs: BTreeMap<String, JobFile> = seen::held_back(seen, &self.plan.jobs);
        if !jobs.is_empty() {
            self.session.define_jobs(jobs.iter().map(|(name, file)| (name.clone(), file.job.value.clone())).collect());
            self.try_out(&Action::Deploy(Deploy::default()).into()).await?;
            seen::all(&self.session, &jobs).iter().for_each(|seen| access::check(self, seen));
        }
        Ok(())
    }
}
