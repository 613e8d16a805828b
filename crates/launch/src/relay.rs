//! Relays in front of the servers' RPC ports, through which one follower can be made to answer while it is behind.
//!
//! Freezing a follower would silence it, and cutting it off would start an election. So its heartbeats pass and only
//! its log entries are held back, while client agents are turned away by every other server.

use std::{
    io,
    net::{Ipv4Addr, SocketAddr},
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinSet,
};

use crate::Error;

/// Where relayed servers bind. It is also where their connections come from, which tells them from client agents.
pub(crate) const BEHIND: Ipv4Addr = Ipv4Addr::new(127, 0, 0, 2);
/// The first byte of a connection that carries Raft.
const RAFT: u8 = 1;
/// A heartbeat takes about half of this, and a message with a token in it about twice.
const LARGEST_HEARTBEAT: usize = 300;

/// The position of the server that lags.
type Lagging = Option<usize>;

#[derive(Debug, Default)]
pub(crate) struct Relays {
    pub lagging: watch::Sender<Lagging>,
    accepting: JoinSet<()>,
}

impl Relays {
    pub async fn add(&mut self, server: usize, port: u16) -> Result<(), Error> {
        let listener =
            TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(|it| Error::Port(it.to_string()))?;
        let lagging = self.lagging.subscribe();
        self.accepting.spawn(async move {
            while let Ok((stream, peer)) = listener.accept().await {
                tokio::spawn(relay(stream, peer, server, port, lagging.clone()));
            }
        });
        Ok(())
    }
}

async fn relay(
    mut near: TcpStream,
    peer: SocketAddr,
    server: usize,
    port: u16,
    mut lagging: watch::Receiver<Lagging>,
) -> io::Result<()> {
    let mut far = TcpStream::connect((BEHIND, port)).await?;
    near.set_nodelay(true).and(far.set_nodelay(true))?;
    let mut first = [0];
    near.peek(&mut first).await?;
    if first[0] != RAFT {
        let is_turned_away = |lagging: &Lagging| peer.ip() != BEHIND && lagging.is_some_and(|other| other != server);
        return tokio::select! {
            biased;
            _ = lagging.wait_for(is_turned_away) => Ok(()),
            copied = tokio::io::copy_bidirectional(&mut near, &mut far) => copied.map(drop),
        };
    }
    let ((mut from_leader, mut to_leader), (mut from_server, mut to_server)) = (near.split(), far.split());
    let forward = async {
        let mut message = vec![0; 1 << 16];
        while let length @ 1.. = from_leader.read(&mut message).await? {
            if length > LARGEST_HEARTBEAT {
                let _ = lagging.wait_for(|lagging| *lagging != Some(server)).await;
            }
            to_server.write_all(&message[..length]).await?;
        }
        Ok(())
    };
    tokio::select! { ended = forward => ended, ended = tokio::io::copy(&mut from_server, &mut to_leader) => ended.map(drop) }
}
