use std::time::Duration;

use jiff::Timestamp;

use crate::Clock;

/// What a fault does to a request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Closes the port. A closed port can neither see routes nor count, so with a route or a count the connection is
    /// closed, unanswered, once the request has been read.
    Refuse,
    /// Holds the request until the fault ends, then answers it.
    Hang,
    /// Cuts the connection with a TCP reset.
    Reset,
    /// Answers after this much real time.
    Delay(Duration),
    /// Answers with this status. With no body, the fake's own kind of error.
    Status { status: u16, body: Option<String>, retry_after: Option<Duration> },
    /// Answers 200 with a body that is not JSON.
    Malformed,
    /// Answers 200 with no body.
    Empty,
    /// Answers 307 with this location.
    Redirect(String),
}

/// An effect, the requests that it hits, and how long it lasts. Without a limit it lasts until lifted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub effect: Effect,
    /// A part of the path; `None` hits every request.
    pub route: Option<String>,
    pub count: Option<u32>,
    /// On the virtual clock.
    pub duration: Option<Duration>,
}

impl Fault {
    pub fn new(effect: Effect) -> Self {
        Self { effect, route: None, count: None, duration: None }
    }

    pub fn on(self, route: &str) -> Self {
        Self { route: Some(route.to_owned()), ..self }
    }

    pub fn times(self, count: u32) -> Self {
        Self { count: Some(count), ..self }
    }

    pub fn lasting(self, duration: Duration) -> Self {
        Self { duration: Some(duration), ..self }
    }
}

impl Effect {
    pub fn status(status: u16) -> Self {
        Self::Status { status, body: None, retry_after: None }
    }

    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Refuse => "refuse",
            Self::Hang => "hang",
            Self::Reset => "reset",
            Self::Delay(_) => "delay",
            Self::Status { .. } => "status",
            Self::Malformed => "malformed",
            Self::Empty => "empty",
            Self::Redirect(_) => "redirect",
        }
    }
}

/// A fault in force.
#[derive(Clone)]
pub(crate) struct Active {
    pub fault: Fault,
    until: Option<Timestamp>,
    pub lifted: tokio_util::sync::CancellationToken,
}

/// The faults of one listener, oldest first.
#[derive(Default)]
pub(crate) struct Faults(Vec<Active>);

impl Faults {
    pub fn add(&mut self, fault: Fault, clock: &Clock) -> Option<Timestamp> {
        let until = fault.duration.map(|duration| clock.after(duration));
        self.0.push(Active { fault, until, lifted: Default::default() });
        until
    }

    pub fn lift(&mut self, route: Option<&str>) {
        self.end_where(|active| route.is_none() || active.fault.route.as_deref() == route);
    }

    pub fn expire(&mut self, clock: &Clock) {
        self.end_where(|active| active.until.is_some_and(|until| until <= clock.now()));
    }

    fn end_where(&mut self, ended: impl Fn(&Active) -> bool) {
        self.0.extract_if(.., |active| ended(active)).for_each(|active| active.lifted.cancel());
    }

    pub fn would_hang(&self) -> bool {
        self.0.iter().any(|active| active.fault.effect == Effect::Hang)
    }

    pub fn close_the_port(&self) -> bool {
        self.0.iter().any(|active| {
            matches!(active.fault, Fault { effect: Effect::Refuse, route: None, count: None, duration: _ })
        })
    }

    /// The fault that hits a request for `path`, which uses up one of its count.
    pub fn hit(&mut self, path: &str, clock: &Clock) -> Option<Active> {
        self.expire(clock);
        let active = self.0.iter_mut().find(|Active { fault, .. }| {
            fault.count != Some(0) && fault.route.as_ref().is_none_or(|route| path.contains(route))
        })?;
        active.fault.count = active.fault.count.map(|count| count - 1);
        Some(active.clone())
    }
}
