//! A command's own loopback, and the ways from it to the services that the policy names.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixDatagram;
use std::sync::mpsc;
use std::thread;

use super::checked;

const LOOPBACK: [IpAddr; 2] = [
    IpAddr::V4(Ipv4Addr::LOCALHOST),
    IpAddr::V6(Ipv6Addr::LOCALHOST),
];

/// Turns on the loopback interface, which is down in a new network namespace.
pub fn raise_loopback() -> io::Result<()> {
    let socket = UnixDatagram::unbound()?;
    let mut ifr_name = [0; libc::IFNAMSIZ];
    ifr_name[..2].copy_from_slice(&[b'l' as libc::c_char, b'o' as libc::c_char]);
    let request = libc::ifreq {
        ifr_name,
        ifr_ifru: libc::__c_anonymous_ifr_ifru {
            ifru_flags: libc::IFF_UP as libc::c_short,
        },
    };
    // SAFETY: this request only reads an `ifreq`, which outlives the call.
    checked(
        unsafe {
            libc::ioctl(
                socket.as_raw_fd(),
                libc::SIOCSIFFLAGS as _,
                &raw const request,
            )
        }
        .into(),
    )
}

/// A network namespace belongs to a thread. So one that starts before the others leave can accept on
/// their loopback, and connect to the machine's.
pub struct Relay {
    listeners: Vec<(TcpListener, u16)>,
    outside: mpsc::SyncSender<Vec<(TcpListener, u16)>>,
}

impl Relay {
    /// Starts the thread that will connect. It must be called in the machine's network.
    pub fn prepare() -> Self {
        let (outside, listeners) = mpsc::sync_channel::<Vec<(TcpListener, u16)>>(0);
        thread::spawn(move || {
            for (listener, port) in listeners.into_iter().flatten() {
                thread::spawn(move || {
                    for inner in listener.incoming().flatten() {
                        thread::spawn(move || carry(&inner, port));
                    }
                });
            }
        });
        // It is taken once the thread has started, and has nothing left to do but wait.
        let _ = outside.send(Vec::new());
        Self {
            listeners: Vec::new(),
            outside,
        }
    }

    /// Listens on `ports`. It must be called in the command's network.
    pub fn listen(&mut self, ports: &[u16]) -> io::Result<()> {
        for &port in ports {
            self.listeners
                .push((TcpListener::bind((LOOPBACK[0], port))?, port));
            // IPv6 may be turned off.
            self.listeners
                .extend(TcpListener::bind((LOOPBACK[1], port)).map(|listener| (listener, port)));
        }
        Ok(())
    }

    /// Hands the listeners to the outside thread, which then carries their connections.
    pub fn start(self) {
        let _ = self.outside.send(self.listeners);
    }
}

/// Copies one direction of a connection to its end.
fn pass(mut from: &TcpStream, mut to: &TcpStream) {
    let _ = to
        .set_nodelay(true)
        .and_then(|()| io::copy(&mut from, &mut to));
    // The end is passed on after an error too, or the peer would wait for more.
    let _ = to.shutdown(Shutdown::Write);
}

/// Joins a command's connection to the machine's service on the same port.
fn carry(inner: &TcpStream, port: u16) -> io::Result<()> {
    let outer = TcpStream::connect(&LOOPBACK.map(|address| SocketAddr::new(address, port))[..])?;
    thread::scope(|scope| {
        scope.spawn(|| pass(inner, &outer));
        pass(&outer, inner);
    });
    Ok(())
}
