//! Every call to Consul, indexed by the workload that it was made for.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use understudy_consul::{Answer, Consul, Request, Token};

use crate::{Call, Caller, Purpose, Workload};

#[derive(Clone, Default)]
pub struct CallLog(Arc<Mutex<Pages>>);

#[derive(Default)]
struct Pages {
    timeout: Option<Duration>,
    unread: Vec<Arc<Call>>,
    histories: HashMap<Arc<Workload>, History>,
    logins: HashMap<Token, Arc<Call>>,
}

/// The latest calls made for one workload.
#[derive(Clone, Debug, Default)]
pub struct History {
    pub login: Option<Arc<Call>>,
    pub registration: Option<Arc<Call>>,
    /// By path: the latest read, and the latest that was not refused.
    pub reads: BTreeMap<String, (Arc<Call>, Option<Arc<Call>>)>,
    /// The token that it last obtained or used.
    pub token: Option<Token>,
}

impl CallLog {
    /// How long each call from now on may take. Real Nomad would wait for good, which a run must not.
    pub fn set_timeout(&self, timeout: Duration) {
        self.0.lock().timeout = Some(timeout);
    }

    /// Sends a request and records it.
    pub async fn send(
        &self,
        caller: Caller,
        workload: Option<&Arc<Workload>>,
        request: Request,
    ) -> (Arc<Call>, Answer) {
        let request = request.within(self.0.lock().timeout.unwrap_or(Consul::TIMEOUT));
        let sent = Instant::now();
        let answer = request.send().await;
        (self.record(Call::new(sent, caller, workload, &request, &answer)), answer)
    }

    pub fn record(&self, call: Call) -> Arc<Call> {
        let call = Arc::new(call);
        let mut pages = self.0.lock();
        if let Some(granted) = call.granted() {
            pages.logins.insert(granted.secret.clone(), call.clone());
        }
        if let Some(workload) = &call.workload {
            pages.histories.entry(workload.clone()).or_default().add(&call);
        }
        pages.unread.push(call.clone());
        call
    }

    /// The calls since this was last asked.
    pub fn take_unread(&self) -> Vec<Arc<Call>> {
        std::mem::take(&mut self.0.lock().unread)
    }

    pub fn history(&self, workload: &Workload) -> History {
        self.0.lock().histories.get(workload).cloned().unwrap_or_default()
    }

    /// The login that made a token.
    pub fn login_of(&self, token: &Token) -> Option<Arc<Call>> {
        self.0.lock().logins.get(token).cloned()
    }
}

impl History {
    fn add(&mut self, call: &Arc<Call>) {
        match &call.purpose {
            Purpose::Login(login) => {
                self.login = Some(call.clone());
                self.token = login.granted.as_ref().map(|granted| granted.secret.clone());
            }
            Purpose::Register { .. } => {
                self.registration = Some(call.clone());
                self.token = Some(call.token.clone());
            }
            Purpose::Read { .. } => {
                let path = call.path.split('?').next().unwrap_or_default().to_owned();
                let earlier = self.reads.remove(&path).and_then(|(_, answered)| answered);
                self.reads.insert(path, (call.clone(), if call.is_refused() { earlier } else { Some(call.clone()) }));
                self.token = Some(call.token.clone());
            }
            Purpose::Other => {}
        }
    }
}
