//! Consul's agents, its snapshots and its command line.

use std::{sync::LazyLock, time::Duration};

use regex::Regex;
use understudy_consul::{Answer, Consul};
use understudy_events::Kind;
use understudy_launch::AgentState;
use understudy_orchestrator::Stimulus;
use understudy_scenario::{
    Action, Step,
    action::{ConsulCommand, TokenBy},
};

use crate::{Session, Stop, stop::ensure};

static STATUS: LazyLock<Regex> = LazyLock::new(|| Regex::new("response code: ([0-9]{3})").expect("valid"));

impl Session {
    pub(super) async fn act_on_agent(&mut self, step: &Step) -> Result<(), Stop> {
        let cluster = self.cluster();
        let agent = match &step.action {
            Action::StopAgent(it)
            | Action::StartAgent(it)
            | Action::RestartAgent(it)
            | Action::PauseAgent(it)
            | Action::ResumeAgent(it)
            | Action::ReloadAgent(it) => self.agent(it.name.as_deref().or(step.agent.as_deref()))?,
            _ => self.agent(step.agent.as_deref())?,
        };
        if matches!(step.action, Action::PauseAgent(_) | Action::ResumeAgent(_)) {
            ensure(cluster.state(agent) != AgentState::Stopped, "an agent that has started", "a stopped agent")?;
        }
        // Key caches live in the leader's memory.
        let takes_leader_away = matches!(step.action, Action::StopAgent(_) | Action::RestartAgent(_));
        if matches!(step.action, Action::NewLeader(_)) || (takes_leader_away && cluster.is_leader(agent).await) {
            self.empty_key_cache();
        }
        match &step.action {
            Action::StopAgent(_) => cluster.stop_agent(agent).await?,
            Action::StartAgent(_) => cluster.start_agent(agent).await?,
            Action::RestartAgent(_) => {
                cluster.stop_agent(agent).await?;
                cluster.start_agent(agent).await?;
            }
            Action::PauseAgent(_) => cluster.pause_agent(agent).await?,
            Action::ResumeAgent(_) => cluster.resume_agent(agent).await?,
            Action::ReloadAgent(_) => {
                let consul = cluster.client(agent).with_token(self.operator(step)?.token());
                consul.put("agent/reload").send().await.ok()?;
            }
            Action::LagFollower(lag) => {
                let follower = &cluster.specs()[cluster.lag_follower(agent, lag.duration.map(|it| it.0)).await?].name;
                self.emit(Kind::Note { text: format!("{follower} falls behind, and client agents ask it") });
            }
            Action::EndLag(_) => cluster.end_lag(),
            Action::NewLeader(_) => {
                let leader = &cluster.specs()[cluster.replace_leader(agent).await?].name;
                self.emit(Kind::Note { text: format!("{leader} is the leader now") });
            }
            other => unreachable!("`{}` has no owner", other.name()),
        }
        Ok(())
    }

    pub(super) async fn save_snapshot(&mut self, consul: &Consul, name: &str) -> Result<(), Stop> {
        self.snapshots.insert(name.to_owned(), consul.get("snapshot").send().await.ok()?.body);
        Ok(())
    }

    pub(super) async fn restore_snapshot(&mut self, consul: &Consul, name: &str) -> Result<(), Stop> {
        let snapshot = self.snapshots.get(name).ok_or_else(|| Stop::unmet("a saved snapshot", name))?;
        consul.put("snapshot").body(snapshot.clone()).send().await.ok()?;
        self.empty_key_cache();
        self.stimulate(Stimulus::TimePassed(Duration::ZERO)).await
    }

    pub(super) async fn run_consul(&mut self, command: &ConsulCommand, step: &Step) -> Result<String, Stop> {
        let consul = self.operator(step)?;
        let mut args = command.args.clone();
        let mut environment = vec![("CONSUL_HTTP_ADDR", consul.url())];
        match command.token_by {
            // Flags count only between the subcommand and its arguments.
            Some(TokenBy::Flag) => args.insert(subcommand_length(&args), format!("-token={}", consul.token().expose())),
            _ => environment.push(("CONSUL_HTTP_TOKEN", consul.token().expose())),
        }
        let limit = self.timeout(step);
        let output = self.cluster().launcher().run(&args, &environment, limit).await?;
        let text = output.text.trim().to_owned();
        if !output.succeeded {
            let status = STATUS.captures(&text).and_then(|found| found[1].parse().ok());
            return Err(Stop::Refused(Answer::new(status.unwrap_or(0), text).into()));
        }
        if command.args.starts_with(&["acl", "auth-method", "delete"].map(str::to_owned)) {
            self.empty_key_cache();
        }
        self.stimulate(Stimulus::TimePassed(Duration::ZERO)).await?;
        if command.args.starts_with(&["acl", "token"].map(str::to_owned)) {
            self.track_new_tokens(self.agent(step.agent.as_deref())?).await;
        }
        let Some(wanted) = &command.prints else { return Ok(String::new()) };
        let line = text.lines().find(|line| line.contains(wanted));
        ensure(text.contains(wanted), format!("output with {wanted:?}"), line.unwrap_or(&text).trim())
    }
}

fn subcommand_length(args: &[String]) -> usize {
    let words: Vec<_> = args.iter().map(String::as_str).collect();
    let length = match words[..] {
        ["acl", "set-agent-token", ..] => 2,
        ["acl" | "operator", ..] => 3,
        ["catalog" | "config" | "intention" | "kv", ..] => 2,
        _ => 1,
    };
    length.min(args.len())
}
