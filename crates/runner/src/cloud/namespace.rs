//! Starts a program in a network namespace of its own, with loopback only.
//!
//! Between fork and exec the child makes the namespace, listens there on the addresses that the program will call,
//! and passes those sockets back. The parent serves them, so nothing else in this process has to move.

use std::{
    io::{self, IoSlice, IoSliceMut},
    mem::MaybeUninit,
    net::{Ipv4Addr, SocketAddrV4, TcpListener},
    os::{
        fd::{AsFd, OwnedFd},
        unix::net::UnixDatagram,
    },
};

use rustix::{
    fs::{Mode, OFlags},
    io::Errno,
    net::{
        self, AddressFamily, RecvAncillaryMessage, RecvFlags, SendAncillaryMessage, SendFlags, SocketFlags, SocketType,
    },
    thread::{UnshareFlags, unshare_unsafe},
};
use tokio::process::Command;

use super::program::{IMDS, StartError};

/// The index of `lo` in a new namespace.
const LOOPBACK: u32 = 1;

/// Everything that the child needs, made beforehand because it may not allocate.
struct Plan {
    id_maps: [(&'static std::ffi::CStr, String); 3],
    netlink: [Vec<u8>; 2],
    addresses: Vec<SocketAddrV4>,
    parent: UnixDatagram,
}

/// Returns the child, and a listener inside its namespace for each of `addresses`.
pub(super) fn spawn<T>(
    mut command: Command,
    addresses: &[SocketAddrV4],
    spawn: impl FnOnce(Command) -> io::Result<T>,
) -> Result<(T, Vec<TcpListener>), StartError> {
    let (from_child, parent) = UnixDatagram::pair().map_err(StartError::NoNamespace)?;
    let (user, group) = (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
    let plan = Plan {
        id_maps: [
            (c"/proc/self/setgroups", "deny".to_owned()),
            (c"/proc/self/uid_map", format!("{user} {user} 1")),
            (c"/proc/self/gid_map", format!("{group} {group} 1")),
        ],
        netlink: [link_up(), add_address(*IMDS.ip())],
        addresses: addresses.to_vec(),
        parent,
    };
    // SAFETY: `enter` only makes system calls on data that exists already; it neither allocates nor locks.
    #[allow(unsafe_code)]
    unsafe {
        command.pre_exec(move || Ok(plan.enter()?));
    }
    let child = spawn(command);
    let listeners: Vec<_> = std::iter::from_fn(|| receive(&from_child)).map(TcpListener::from).collect();
    match child {
        Ok(child) => Ok((child, listeners)),
        Err(error) if listeners.len() == addresses.len() => Err(StartError::NotRun(error)),
        Err(error) => Err(StartError::NoNamespace(error)),
    }
}

impl Plan {
    fn enter(&self) -> Result<(), Errno> {
        // SAFETY: neither flag touches the table of descriptors, and a forked child has one thread.
        #[allow(unsafe_code)]
        let unshare = |flags| unsafe { unshare_unsafe(flags) };
        // Without the privilege, a user namespace lends it. The program keeps its own user and group.
        if unshare(UnshareFlags::NEWNET).is_err() {
            unshare(UnshareFlags::NEWUSER | UnshareFlags::NEWNET)?;
            for (path, text) in &self.id_maps {
                let file = rustix::fs::open(*path, OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?;
                rustix::io::write(file, text.as_bytes())?;
            }
        }
        self.netlink.iter().try_for_each(|request| ask_kernel(request))?;
        self.addresses.iter().try_for_each(|address| {
            let socket = net::socket_with(AddressFamily::INET, SocketType::STREAM, SocketFlags::CLOEXEC, None)?;
            net::bind(&socket, address)?;
            net::listen(&socket, 1024)?;
            send(&self.parent, &socket)
        })
    }
}

/// `ip link set lo up`: RTM_NEWLINK with an `ifinfomsg`.
fn link_up() -> Vec<u8> {
    const UP: u32 = 1;
    netlink_request(16, [0, LOOPBACK, UP, UP].map(u32::to_ne_bytes).as_flattened())
}

/// `ip address add <address>/32 dev lo`: RTM_NEWADDR with an `ifaddrmsg` and the attribute IFA_LOCAL.
fn add_address(address: Ipv4Addr) -> Vec<u8> {
    let (family, prefix, flags, host_scope) = (2, 32, 0, 254);
    let attribute = [8_u16, 2].map(u16::to_ne_bytes);
    let parts =
        [&[family, prefix, flags, host_scope], &LOOPBACK.to_ne_bytes(), attribute.as_flattened(), &address.octets()];
    netlink_request(20, &parts.concat())
}

fn netlink_request(kind: u16, body: &[u8]) -> Vec<u8> {
    const REQUEST_WITH_ACK: u16 = 0x1 | 0x4;
    let length = 16 + body.len() as u32;
    [&length.to_ne_bytes()[..], &kind.to_ne_bytes(), &REQUEST_WITH_ACK.to_ne_bytes(), &[0; 8], body].concat()
}

fn ask_kernel(request: &[u8]) -> Result<(), Errno> {
    let socket = net::socket_with(AddressFamily::NETLINK, SocketType::RAW, SocketFlags::CLOEXEC, None)?;
    rustix::io::write(&socket, request)?;
    // A header, and then the negated error number.
    let mut answer = [0; 20];
    rustix::io::read(&socket, &mut answer)?;
    let [.., a, b, c, d] = answer;
    match i32::from_ne_bytes([a, b, c, d]) {
        0 => Ok(()),
        error => Err(Errno::from_raw_os_error(-error)),
    }
}

fn send(channel: &UnixDatagram, socket: &OwnedFd) -> Result<(), Errno> {
    let (sockets, mut space) = ([socket.as_fd()], [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))]);
    let mut control = net::SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&sockets));
    net::sendmsg(channel, &[IoSlice::new(&[0])], &mut control, SendFlags::DONTWAIT).map(drop)
}

fn receive(channel: &UnixDatagram) -> Option<OwnedFd> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = net::RecvAncillaryBuffer::new(&mut space);
    let flags = RecvFlags::DONTWAIT | RecvFlags::CMSG_CLOEXEC;
    net::recvmsg(channel, &mut [IoSliceMut::new(&mut [0])], &mut control, flags).ok()?;
    match control.drain().next()? {
        RecvAncillaryMessage::ScmRights(mut sockets) => sockets.next(),
        _ => None,
    }
}
