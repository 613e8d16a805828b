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
    _bound: Vec<TcpSocket>,
}

impl Port {
    pub fn reserve() -> Result<Self, Error> {
        Self::reserve_on(&[])
    }

    /// The same number on other loopback addresses too.
    pub(crate) fn reserve_on(others: &[Ipv4Addr]) -> Result<Self, Error> {
        let is_taken = |port: &io::Result<Self>| port.as_ref().is_err_and(|it| it.kind() == io::ErrorKind::AddrInUse);
        let free = (0..100).map(|_| Self::try_one(others)).find(|port| !is_taken(port));
        free.unwrap_or(Err(io::ErrorKind::AddrInUse.into())).map_err(|error| Error::Port(error.to_string()))
    }

    fn try_one(others: &[Ipv4Addr]) -> io::Result<Self> {
        let (mut number, mut bound) = (0, Vec::new());
        for address in std::iter::once(&Ipv4Addr::LOCALHOST).chain(others) {
            let socket = TcpSocket::new_v4()?;
            socket.bind((*address, number).into())?;
            socket.set_reuseaddr(true)?;
            number = socket.local_addr()?.port();
            bound.push(socket);
        }
        // Gossip and DNS need the same number for UDP.
        UdpSocket::bind((Ipv4Addr::LOCALHOST, number))?;
        Ok(Self { number, _bound: bound })
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.number)
    }
}
