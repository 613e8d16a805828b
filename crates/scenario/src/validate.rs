//! Mistakes that the types alone cannot catch.

use crate::{
    Action, Actor, ClientSettings, Diagnostic, Duration, Job, Located, Position, Scenario, ServerSettings, Step,
    action::{Access, ExpectKeys, FaultKind, Request},
    check_action,
    names::{Names, check_word},
    topology,
};

pub(crate) const MOST_STEPS: u64 = 100_000;
const MOST_WORKLOADS: u64 = 100_000;
const MOST_CASES: u64 = 100_000;
const MOST_CLIENTS: u32 = 1000;
const MOST_SERVERS: u32 = 9;
const LONGEST_REAL_TIME: Duration = Duration::from_secs(600);

pub(crate) type Checked = Result<(), Diagnostic>;

pub(crate) fn too_long(at: &Position) -> Diagnostic {
    at.error("this scenario is too long").help(format!("play at most {MOST_STEPS} steps"))
}

impl Scenario {
    pub fn validate(&self) -> Checked {
        topology::check(&self.consul)?;
        let (nomad, at) = (&self.nomad, &self.nomad.at);
        nomad.servers.iter().try_for_each(|servers| check_servers(servers, at))?;
        nomad.clients.iter().try_for_each(|clients| check_clients(clients, at))?;
        nomad.issuers.iter().try_for_each(|issuer| check_word("issuer", issuer, at))?;
        let few = nomad.issuers.len() <= MOST_SERVERS as usize;
        require(few, at, "there are too many issuers", &format!("use at most {MOST_SERVERS}"))?;
        let mut workloads = 0;
        for job in self.jobs.values() {
            check_job(job, &mut workloads, &job.at)?;
        }
        self.validate_steps()?;
        Names::check(self)
    }

    /// Checks the steps against the set-up, leaving out the names that they use.
    pub fn validate_steps(&self) -> Checked {
        if steps_played(&self.steps) > MOST_STEPS {
            return Err(too_long(&self.at));
        }
        self.all_steps().into_iter().try_for_each(|step| self.validate_step(step))
    }

    fn validate_step(&self, step: &Located<Step>) -> Checked {
        let at = &step.at;
        check_modifiers(step)?;
        check_action(&step.action, at)?;
        check_members(&step.action, at)?;
        let agents = self.consul.all_agents();
        let agent = |name: &Option<String>| agents.iter().find(|(it, _)| name.as_ref().is_none_or(|name| name == it));
        match &step.action {
            Action::StartAgent(target) | Action::RestartAgent(target) => require(
                agent(&target.name.clone().or(step.agent.clone()))
                    .is_none_or(|(_, it)| !it.is_server() || self.consul.keeps_data(it.datacenter())),
                at,
                "a server without a data folder forgets everything when it stops",
                "add `consul: { data_folder: true }`",
            ),
            Action::NewLeader(_) | Action::LagFollower(_) => require(
                agent(&step.agent).is_none_or(|(_, it)| self.consul.servers_in(it.datacenter()) >= 3),
                at,
                "this step takes at least three servers",
                "add servers under `consul.agents`",
            ),
            _ => Ok(()),
        }
    }
}

pub(crate) fn require(holds: bool, at: &Position, message: &str, help: &str) -> Checked {
    if holds { Ok(()) } else { Err(at.error(message).help(help)) }
}

pub(crate) fn exactly_one(given: &[bool], at: &Position, members: &str) -> Checked {
    let one = given.iter().filter(|given| **given).count() == 1;
    require(one, at, &format!("this step takes exactly one of {members}"), "see `understudy schema --steps`")
}

fn steps_played(steps: &[Located<Step>]) -> u64 {
    let played = |step: &Located<Step>| match &step.action {
        Action::Repeat(repeat) => steps_played(&repeat.steps).max(1).saturating_mul(repeat.times.into()),
        _ => 1,
    };
    steps.iter().map(played).fold(0, u64::saturating_add)
}

fn check_modifiers(step: &Located<Step>) -> Checked {
    let at = &step.at;
    step.actor.iter().try_for_each(|actor| check_actor(actor, at))?;
    check_real_time(step.timeout, at)?;
    let (answers, uses_token) = match &step.action {
        Action::RotateKey(_) | Action::RemoveKey(_) | Action::Login(_) | Action::Bootstrap(_) => (true, false),
        Action::Deploy(_) | Action::AskImds(_) | Action::CallHcp(_) => (true, false),
        Action::SavePrincipal(_) | Action::SaveProvider(_) => (true, false),
        Action::ExpectCatalog(_) => (false, true),
        Action::SavePolicy(_)
        | Action::SaveRole(_)
        | Action::SaveAuthMethod(_)
        | Action::UpdateAuthMethod(_)
        | Action::SaveBindingRule(_)
        | Action::Delete(_)
        | Action::PutKeys(_)
        | Action::CreateToken(_)
        | Action::CloneToken(_)
        | Action::Logout(_)
        | Action::Revoke(_)
        | Action::SetAgentToken(_)
        | Action::RegisterService(_)
        | Action::DeregisterService(_)
        | Action::UpdateCheck(_)
        | Action::SaveSnapshot(_)
        | Action::RestoreSnapshot(_)
        | Action::ReloadAgent(_)
        | Action::StartJwksSync(_)
        | Action::Consul(_)
        | Action::Request(_) => (true, true),
        _ => (false, false),
    };
    if step.refused.is_some() && !answers {
        let help = "`expect_login`, `expect_template` and `expect_calls` take `refused` inside their braces";
        return Err(at.at_word("refused").error(format!("`{}` cannot be refused", step.action.name())).help(help));
    }
    if step.refused.is_some() && step.action.expects() && matches!(step.action, Action::Request(_)) {
        let help = "keep `refused`, which takes `status` and `says`, or keep the step's own expectation";
        return Err(at.at_word("refused").error("this step expects both an answer and a refusal").help(help));
    }
    if step.actor.is_some() && !uses_token {
        return Err(at.at_word("as:").error(format!("`{}` takes no `as`", step.action.name())).help("remove it"));
    }
    Ok(())
}

fn check_real_time(duration: Option<Duration>, at: &Position) -> Checked {
    let help = format!("real time is limited to {LONGEST_REAL_TIME}; `advance` takes none");
    require(duration.is_none_or(|duration| duration <= LONGEST_REAL_TIME), at, "this is too long to wait", &help)
}

fn check_actor(actor: &Actor, at: &Position) -> Checked {
    let given = [actor.token.is_some(), actor.service.is_some(), actor.task.is_some()];
    exactly_one(&given, at, "`token`, `service` and `task`")
}

pub(crate) fn check_method(method: &str, at: &Position) -> Checked {
    let known = ["GET", "HEAD", "PUT", "POST", "PATCH", "DELETE"];
    if known.contains(&method) { Ok(()) } else { Err(at.unknown("method", method, known)) }
}

fn check_members(action: &Action, at: &Position) -> Checked {
    let something =
        |given: bool, members: &str| require(given, at, "this step checks nothing", &format!("add {members}"));
    let fixed = |given: bool| require(!given, at, "a step cannot change this setting", "put it under `nomad:`");
    match action {
        Action::Deploy(deploy) => deploy.spec.iter().try_for_each(|spec| {
            require(deploy.job.is_some(), at, "`spec` belongs to one job", "add `job`")?;
            check_job(spec, &mut 0, at)
        }),
        Action::SaveRole(role) => require(
            role.policies.iter().all(|policy| !policy.name.is_empty()),
            at,
            "ids differ from run to run",
            "give each policy by its `Name`",
        ),
        Action::ConfigureServers(servers) => fixed(servers.count.is_some()).and(check_servers(servers, at)),
        Action::ConfigureClients(clients) => fixed(clients.count.is_some() || clients.consul_agent.is_some()),
        Action::Advance(advance) => {
            exactly_one(&[advance.by.is_some(), advance.until.is_some()], at, "`by` and `until`")
        }
        Action::Wait(wait) => check_real_time(Some(wait.duration), at),
        Action::Repeat(repeat) => require(repeat.times > 0, at, "these steps would never run", "raise `times`"),
        Action::StartJwksSync(sync) => {
            require(sync.every != Some(Duration::default()), at, "`every` cannot be zero", "try 1m")
        }
        Action::Login(login) => exactly_one(&[login.jwt.is_some(), login.with.is_some()], at, "`jwt` and `with`"),
        Action::FuzzSelectors(fuzz) => {
            let help = format!("choose 1 to {MOST_CASES}, or run `understudy fuzz selectors`");
            require((1..=MOST_CASES).contains(&fuzz.cases), at, "a step cannot try this many cases", &help)
        }
        Action::Fault(fault) => {
            check_real_time(fault.delay, at)?;
            let given = [fault.status.is_some(), fault.delay.is_some(), fault.to.is_some()];
            let wanted = [FaultKind::Status, FaultKind::Delay, FaultKind::Redirect];
            let fits = fault.effective_kind().is_some_and(|kind| wanted.map(|wanted| wanted == kind) == given);
            let help = "give one of `status`, `delay` and `to`, or a `kind` that needs none of them";
            require(fits, at, "this fault does not say what it does", help)?;
            let known = fault.status.is_none_or(|status| (200..600).contains(&status));
            require(known, at, "no server answers with this status", "choose one from 200 to 599")
        }
        Action::Request(request) => check_request(request, at),
        Action::ExpectLog(expect) => something(!expect.says.trim().is_empty(), "a text to `says`"),
        Action::Delete(it) => exactly_one(
            &[&it.token, &it.policy, &it.role, &it.auth_method, &it.binding_rule].map(Option::is_some),
            at,
            "`token`, `policy`, `role`, `auth_method` and `binding_rule`",
        ),
        Action::RegisterService(service) => {
            require(service.token.is_none(), at, "a step names its token beside it", "write `as: <token>` below")
        }
        Action::Revoke(actor) => check_actor(actor, at),
        Action::ExpectLogin(expect) => something(expect.actor() != Actor::default(), "`service`, `task` or `job`"),
        Action::ExpectTemplate(expect) => something(expect.actor() != Actor::default(), "`task` or `job`"),
        Action::ExpectToken(expect) => {
            check_actor(&expect.actor(), at)?;
            let of_workload = expect.holds.is_none() || expect.token.is_none();
            require(of_workload, at, "only a workload holds a token", "use `valid` or `with`")?;
            something(expect.holds.is_some() || expect.valid.is_some() || expect.with.is_some(), "`holds` or `with`")
        }
        Action::ExpectAccess(expect) => {
            check_actor(&expect.actor(), at)?;
            let mut probes = expect.can.iter().chain(&expect.cannot);
            let forwards =
                expect.datacenter.is_none() || probes.all(|it| it.register.is_none() && it.get_certificate.is_none());
            require(forwards, at, "an agent does this only in its own datacenter", "choose one there with `agent`")?;
            something(expect.can.iter().chain(&expect.cannot).any(|it| *it != Access::default()), "`can` or `cannot`")
        }
        Action::ExpectKeys(expect) => something(*expect != ExpectKeys::default(), "`active` or `served`"),
        _ => Ok(()),
    }
}

fn check_request(request: &Request, at: &Position) -> Checked {
    let expected = request.expect.iter().flat_map(|expect| expect.json.keys().chain(expect.length.keys()));
    if let Some(bare) = expected.chain(request.capture.values()).find(|it| !it.is_empty() && !it.starts_with('/')) {
        let help = format!("write `/{}`", bare.replace('.', "/"));
        return Err(at.at_word(bare).error(format!("`{bare}` is not a JSON pointer")).help(help));
    }
    check_method(&request.method(), at)
}

fn check_servers(servers: &ServerSettings, at: &Position) -> Checked {
    let some = servers.count.is_none_or(|count| (1..=MOST_SERVERS).contains(&count));
    require(some, at, "this many Nomad servers cannot run", &format!("choose 1 to {MOST_SERVERS}"))?;
    let periods = [servers.root_key_rotation_threshold, servers.root_key_gc_interval];
    let positive = periods.into_iter().flatten().all(|period| period >= Duration::from_secs(1));
    require(positive, &at.at_word("root_key"), "this keyring period is too short", "use at least 1s")
}

fn check_clients(clients: &ClientSettings, at: &Position) -> Checked {
    let some = clients.count.is_none_or(|count| (1..=MOST_CLIENTS).contains(&count));
    require(some, at, "this many Nomad clients cannot run", &format!("choose 1 to {MOST_CLIENTS}"))
}

fn check_job(job: &Job, workloads: &mut u64, at: &Position) -> Checked {
    let mixed = job.has_inline_group() && !job.groups.is_empty();
    require(!mixed, at, "this job has both `groups` and a group's own keys", "move those keys into a group")?;
    for group in job.all_groups().values() {
        let each = (group.tasks.len() + group.all_services().count()) as u64;
        *workloads += each * u64::from(group.count.unwrap_or(1));
    }
    let help = format!("the limit is {MOST_WORKLOADS} services and tasks, counting each allocation");
    require(*workloads <= MOST_WORKLOADS, at, "these jobs are too large", &help)
}
