//! The floor under a scenario: the calls that it makes, sent to a bare Consul by a program that does nothing else.

use std::{
    cell::RefCell,
    collections::HashMap,
    fs, io,
    path::Path,
    sync::{Arc, Mutex},
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use serde_json::Value;
use understudy_consul::{Answer, Consul, Method, Request, Token};
use understudy_launch::{Launcher, Options, Runtime};
use understudy_runner::{Harness, Session};
use understudy_scenario::{Folder, Scenario};
use understudy_sim::Clock;

use super::{Bench, baseline::BareConsul};
use crate::build::repository;

static HEARD: Mutex<Vec<Exchange>> = Mutex::new(Vec::new());

struct Exchange {
    sent: Instant,
    answered: Instant,
    request: Request,
    status: u16,
    made: Vec<String>,
    /// `None` for the calls of a step itself.
    agent: Option<String>,
}

pub struct Recording {
    steps: Vec<Vec<Exchange>>,
    /// Its fake Nomad goes on serving the keys that signed the recorded JWTs.
    session: Session,
}

impl Recording {
    /// Plays the scenario once in this process, and keeps every call after Consul's start.
    pub fn of(bench: &Bench, file: &Path) -> Result<Self> {
        let tap = |sent, request: &Request, answer: &Answer| {
            let (request, status, made) = (request.clone(), answer.status, ids_made(request, answer));
            HEARD.lock().expect("no holder panics").push(Exchange {
                sent,
                answered: Instant::now(),
                request,
                status,
                made,
                agent: None,
            });
        };
        let options = Options { tap: Some(tap), ..crate::tools::consul(Runtime::Process) };
        let harness = Arc::new(Harness::new(options, Default::default(), Default::default()));
        let (folder, path) = shared_setup()?.around(file);
        let scenario = Scenario::load(&folder, &path)?;
        bench.runtime.block_on(async {
            let mut session = Session::start(&harness, &scenario, 1, Clock::frozen()).await?;
            let cluster = session.start_consul().await?;
            take_heard(&session);
            let mut steps = Vec::new();
            for step in &scenario.steps {
                session.play(step).await?;
                let heard = take_heard(&session);
                // A call of no agent holds up all of them, which would raise the floor.
                let unmatched = session.recent_calls().len() - heard.iter().filter(|it| it.agent.is_some()).count();
                ensure!(step.action.is_expectation() || unmatched == 0, "{unmatched} calls of Nomad were not heard");
                steps.push(heard);
            }
            session.audit().await?;
            cluster.shut_down().await?;
            steps.push(take_heard(&session));
            Ok(Self { steps, session })
        })
    }

    pub fn name(&self) -> String {
        format!("bare replay of its {} calls", self.steps.iter().flatten().count())
    }

    /// Milliseconds from starting a Consul that is set up as the harness's is, through every call, to its end.
    pub fn replay(&self, bench: &Bench, launcher: &Launcher) -> Result<f64> {
        // One thread, as for a scenario that plays alone.
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let started = Instant::now();
        let bare = BareConsul::like_ours(bench, launcher, self.session.management().token())?;
        runtime.block_on(self.send_all(&Consul::new(bare.consul.url())))?;
        drop(bare);
        Ok(started.elapsed().as_secs_f64() * 1e3)
    }

    /// Nomad's agents call side by side, and the steps follow one another.
    async fn send_all(&self, consul: &Consul) -> Result<()> {
        let renamed = RefCell::default();
        let phases = self.steps.iter().flat_map(|step| step.chunk_by(|a, b| a.agent.is_some() == b.agent.is_some()));
        for phase in phases {
            let mut lanes = HashMap::<_, Vec<_>>::new();
            phase.iter().for_each(|exchange| lanes.entry(&exchange.agent).or_default().push(exchange));
            try_join_all(lanes.values().map(|lane| send_lane(lane, consul, &renamed))).await?;
        }
        Ok(())
    }
}

/// A call waits only for those that had been answered when it was first sent, and must get the same status.
async fn send_lane(lane: &[&Exchange], consul: &Consul, renamed: &RefCell<HashMap<String, String>>) -> Result<()> {
    let mut moments: Vec<_> = lane.iter().zip(0..).flat_map(|(it, n)| [(it.sent, n), (it.answered, n)]).collect();
    moments.sort();
    let mut under_way = HashMap::new();
    for (_, index) in moments {
        let Exchange { request, status, made, .. } = lane[index];
        let Some(sending) = under_way.remove(&index) else {
            let request = redirected(request, consul, &renamed.borrow());
            under_way.insert(index, tokio::spawn(async move { request.send().await }));
            continue;
        };
        let answer = sending.await.context("a replayed call panicked")?;
        ensure!(answer.status == *status, "replayed, {} got {answer} and not {status}", request.path);
        renamed.borrow_mut().extend(made.iter().cloned().zip(ids_made(request, &answer)));
    }
    Ok(())
}

/// The calls since this was last asked, in the order in which they were sent.
fn take_heard(session: &Session) -> Vec<Exchange> {
    let mut heard = std::mem::take(&mut *HEARD.lock().expect("no holder panics"));
    // The harness's own pulse-taking is no call of the scenario.
    heard.retain(|it| it.request.path != "/v1/");
    heard.sort_by_key(|it| it.sent);
    // The log stamps a call just before the client does.
    for call in session.recent_calls().iter().rev() {
        let next = heard.partition_point(|it| it.sent < call.sent);
        if let Some(exchange) = heard.get_mut(next).filter(|it| it.request.token() == &call.token) {
            exchange.agent.get_or_insert_with(|| call.caller.to_string());
        }
    }
    heard
}

fn shared_setup() -> Result<Folder> {
    let read = |entry: io::Result<fs::DirEntry>| {
        let entry = entry?;
        io::Result::Ok((Path::new("setup").join(entry.file_name()), fs::read_to_string(entry.path())?))
    };
    let files = fs::read_dir(repository().join("scenarios/setup"))?.map(read);
    Ok(Folder::of_files(files.collect::<Result<Vec<_>, _>>()?))
}

/// The ids and secrets that Consul drew for this call. Another Consul draws others.
fn ids_made(request: &Request, answer: &Answer) -> Vec<String> {
    let writes_acl = request.method != Method::GET && request.path.starts_with("/v1/acl/");
    let made: Value = writes_acl.then(|| answer.json().ok()).flatten().unwrap_or_default();
    ["ID", "AccessorID", "SecretID"].iter().filter_map(|key| made[key].as_str().map(str::to_owned)).collect()
}

fn redirected(request: &Request, consul: &Consul, renamed: &HashMap<String, String>) -> Request {
    let rename = |old: &str| renamed.get(old).map_or(old, String::as_str).to_owned();
    let path = request.path.split('/').map(rename).collect::<Vec<_>>().join("/");
    let mut again =
        consul.with_token(&Token::new(rename(request.token().expose()))).request(request.method.clone(), path);
    again.body = request.body.clone();
    again
}
