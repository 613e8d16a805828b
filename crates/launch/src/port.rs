use std::{
    io,
    net::{Ipv4Addr, UdpSocket},
};

use tokio::net::TcpSocket;

use crate::Error;

/// A loopback port for a program that cannot pick its own.
///
/// It stays bound without listening. That keeps the kernel from giving it to anyone else, even while the program
/// restarts, yet lets a Go program listen on it.
#[derive(Debug)]
pub struct Port {
    pub number: u16,
    _bound: TcpSocket,
}

impl Port {
    pub fn reserve() -> Result<Self, Error> {
        // Gossip and DNS need the same number for UDP.
        let mut tries = std::iter::repeat_with(Self::reserve_tcp).take(100);
        let free = tries
            .find(|port| port.as_ref().map_or(true, |it| UdpSocket::bind((Ipv4Addr::LOCALHOST, it.number)).is_ok()));
        free.unwrap_or(Err(io::ErrorKind::AddrInUse.into())).map_err(|error| Error::Port(error.to_string()))
    }

    fn reserve_tcp() -> io::Result<Self> {
        let socket = TcpSocket::new_v4()?;
        socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
        socket.set_reuseaddr(true)?;
        Ok(Self { number: socket.local_addr()?.port(), _bound: socket })
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.number)
    }
}
