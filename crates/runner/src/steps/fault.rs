use understudy_scenario::action::{Fault, FaultKind};
use understudy_sim::Effect;

use crate::{Session, Stop};

impl Session {
    pub(super) fn inject(&mut self, fault: &Fault) -> Result<(), Stop> {
        let effect = match fault.effective_kind().unwrap_or(FaultKind::Refuse) {
            FaultKind::Refuse => Effect::Refuse,
            FaultKind::Hang => Effect::Hang,
            FaultKind::Reset => Effect::Reset,
            FaultKind::Malformed => Effect::Malformed,
            FaultKind::Empty => Effect::Empty,
            FaultKind::Delay => Effect::Delay(fault.delay.unwrap_or_default().0),
            FaultKind::Redirect => Effect::Redirect(fault.to.clone().unwrap_or_default()),
            FaultKind::Status => Effect::Status {
                status: fault.status.unwrap_or(500),
                body: fault.body.clone(),
                retry_after: fault.retry_after.map(|wait| wait.0),
            },
        };
        let duration = fault.duration.map(|duration| duration.0);
        let listener = self.fakes.listener(fault.fake.as_deref())?;
        listener.inject(understudy_sim::Fault { effect, route: fault.route.clone(), count: fault.count, duration });
        self.record.fault_ends.extend(duration.map(|duration| self.clock.after(duration)));
        Ok(())
    }
}
