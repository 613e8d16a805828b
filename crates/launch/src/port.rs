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
        // Gossip and DNS need the same number for UDP.
        let tries = std::iter::repeat_with(|| Self::reserve_tcp(others)).take(100);
        let mut tries = tries.filter(|port| !port.as_ref().is_err_and(|it| it.kind() == io::ErrorKind::AddrInUse));
        let free = tries
            .find(|port| port.as_ref().map_or(true, |it| UdpSocket::bind((Ipv4Addr::LOCALHOST, it.number)).is_ok()));
        free.unwrap_or(Err(io::ErrorKind::AddrInUse.into())).map_err(|error| Error::Port(error.to_string()))
    }

    fn reserve_tcp(others: &[Ipv4Addr]) -> io::Result<Self> {
        let (mut number, mut bound) = (0, Vec::new());
        for address in std::iter::once(&Ipv4Addr::LOCALHOST).chain(others) {
            let socket = TcpSocket::new_v4()?;
            socket.bind((*address, number).into())?;
            socket.set_reuseaddr(true)?;
            number = socket.local_addr()?.port();
            bound.push(socket);
        }
        Ok(Self { number, _bound: bound })
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.number)
    }
}
