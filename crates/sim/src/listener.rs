use std::{
    io,
    net::{Ipv4Addr, SocketAddr},
    sync::{Arc, Weak},
    time::Duration,
};

use axum::{Router, http::StatusCode, response::Response};
use parking_lot::Mutex;
use tokio::{
    net::{TcpListener, TcpSocket},
    runtime::Handle,
};
use tokio_util::sync::CancellationToken;

use crate::{
    Clock, Fault, Journal, Tls,
    clock::Watcher,
    connection::{self, Reception},
    fault::Faults,
};

/// An HTTP server that can misbehave on request and remembers what it was asked. It stops when dropped.
pub struct Listener(Arc<Shared>);

pub(crate) struct Shared {
    address: SocketAddr,
    runtime: Handle,
    pub clock: Clock,
    pub journal: Journal,
    pub error: fn(StatusCode) -> Response,
    pub state: Mutex<State>,
    /// Bound but never listening: it keeps the port ours while a fault closes it.
    _reservation: TcpSocket,
}

pub(crate) struct State {
    pub faults: Faults,
    usual: Reception,
    stand_in: Option<Reception>,
    port: Option<OpenPort>,
    /// Ends the connections accepted so far.
    connections: CancellationToken,
    stopped: bool,
}

struct OpenPort {
    socket: Arc<TcpListener>,
    accepting: tokio::task::AbortHandle,
}

/// While this lives, another router answers in the fake's place.
#[must_use = "the fake is back as soon as this value is dropped"]
pub struct StandIn(Arc<Shared>);

impl Listener {
    /// Serves `router` on a free loopback port. `error` builds the fake's own kind of error, for status faults.
    pub fn start(router: Router, clock: Clock, error: fn(StatusCode) -> Response) -> io::Result<Self> {
        let reservation = bind((Ipv4Addr::LOCALHOST, 0).into())?;
        let state = State {
            faults: Faults::default(),
            usual: Reception { router, tls: None, standing_in: false },
            stand_in: None,
            port: None,
            connections: CancellationToken::new(),
            stopped: false,
        };
        let shared = Arc::new(Shared {
            address: reservation.local_addr()?,
            runtime: Handle::current(),
            clock,
            journal: Journal::default(),
            error,
            state: Mutex::new(state),
            _reservation: reservation,
        });
        shared.open(&mut shared.state.lock())?;
        shared.clock.watch(Arc::downgrade(&shared) as Weak<Shared>);
        Ok(Self(shared))
    }

    pub fn address(&self) -> SocketAddr {
        self.0.address
    }

    /// The address with its present scheme, and no final slash.
    pub fn url(&self) -> String {
        let scheme = if self.0.state.lock().usual.tls.is_some() { "https" } else { "http" };
        format!("{scheme}://{}", self.0.address)
    }

    pub fn journal(&self) -> &Journal {
        &self.0.journal
    }

    /// Switches TLS on, off or over. Like the restart that this takes in a real program, it drops connections.
    pub fn set_tls(&self, tls: Option<Tls>) {
        self.0.change(|state| {
            state.usual.tls = tls;
            state.drop_connections();
        });
    }

    pub fn inject(&self, fault: Fault) {
        let mut until = None;
        self.0.change(|state| until = state.faults.add(fault, &self.0.clock));
        let Some(until) = until else { return };
        let (clock, shared) = (self.0.clock.clone(), Arc::downgrade(&self.0));
        self.0.runtime.spawn(async move {
            clock.reached(until).await;
            shared.upgrade().into_iter().for_each(Watcher::clock_moved);
        });
    }

    /// Whether a fault may be holding requests.
    pub fn is_hanging(&self) -> bool {
        self.0.state.lock().faults.would_hang()
    }

    /// Ends the faults on one route, or all of them.
    pub fn lift(&self, route: Option<&str>) {
        self.0.change(|state| state.faults.lift(route));
    }

    /// Lets `router` answer, with or without TLS as each client wishes, past faults and journal.
    pub fn stand_in(&self, router: Router, tls: Tls) -> StandIn {
        self.0.change(|state| {
            state.stand_in = Some(Reception { router, tls: Some(tls), standing_in: true });
            state.drop_connections();
        });
        StandIn(self.0.clone())
    }
}

impl Shared {
    fn change(self: &Arc<Self>, change: impl FnOnce(&mut State)) {
        let mut state = self.state.lock();
        change(&mut state);
        state.faults.expire(&self.clock);
        if state.stopped || (state.stand_in.is_none() && state.faults.close_the_port()) {
            state.port = None;
            state.drop_connections();
        } else if state.port.is_none() {
            // The port is reserved, so this fails only when descriptors run out; the next change tries again.
            let _ = self.open(&mut state);
        }
    }

    fn open(self: &Arc<Self>, state: &mut State) -> io::Result<()> {
        let _runtime = self.runtime.enter();
        let socket = Arc::new(bind(self.address)?.listen(1024)?);
        let accepting = tokio::spawn(self.clone().accept(socket.clone())).abort_handle();
        state.port = Some(OpenPort { socket, accepting });
        Ok(())
    }

    async fn accept(self: Arc<Self>, socket: Arc<TcpListener>) {
        loop {
            let Ok((stream, _)) = socket.accept().await else {
                tokio::time::sleep(Duration::from_millis(20)).await;
                continue;
            };
            let state = self.state.lock();
            let reception = state.stand_in.as_ref().unwrap_or(&state.usual).clone();
            tokio::spawn(connection::serve(stream, reception, self.clone(), state.connections.clone()));
        }
    }
}

impl State {
    fn drop_connections(&mut self) {
        std::mem::take(&mut self.connections).cancel();
    }
}

impl Watcher for Shared {
    fn clock_moved(self: Arc<Self>) {
        self.change(|_| {});
    }
}

impl Drop for OpenPort {
    fn drop(&mut self) {
        self.accepting.abort();
        // Closing is not enough: the accept task, or a child between fork and exec, may still hold the socket.
        let _ = rustix::net::shutdown(&*self.socket, rustix::net::Shutdown::Both);
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.0.change(|state| {
            state.stopped = true;
            state.faults.lift(None);
        });
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        self.0.change(|state| {
            state.stand_in = None;
            state.drop_connections();
        });
    }
}

fn bind(address: SocketAddr) -> io::Result<TcpSocket> {
    let socket = TcpSocket::new_v4()?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    Ok(socket)
}
