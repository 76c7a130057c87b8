//! The socket in a control volume. Each has a thread, so a slow or flooding sidecar delays only its own volume.

use std::fs::{self, File, Permissions};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use nix::sys::socket::{getsockopt, sockopt::PeerCredentials};
use parking_lot::RwLock;
use podsmith_fuse_layout::SOCKET;
use rustix::io::Errno;
use rustix::net::{Shutdown, SocketAddrUnix, SocketFlags};

use super::control::{ControlVolume, close_received};
use crate::log::log;
use crate::protocol::{Request, Response, socket};

const TIMEOUT: Duration = Duration::from_secs(10);
/// Mounting takes a kernel lock that the whole node shares, so each volume is rate-limited: after `BURST` requests, it
/// gets one for each `INTERVAL`.
const INTERVAL: Duration = Duration::from_millis(100);
const BURST: u32 = 64;

/// Held while a request changes mounts.
static IN_FLIGHT: RwLock<()> = RwLock::new(());

/// Waits for the requests that are under way, and lets no other start. For a process that is about to exit.
pub fn finish_requests() {
    std::mem::forget(IN_FLIGHT.try_write_for(Duration::from_secs(5)));
}

/// Serves a control volume until it is dropped.
pub struct Listener(Arc<OwnedFd>);

impl Listener {
    pub fn start(control: ControlVolume) -> Result<Self> {
        // The kubelet's path is longer than a socket's address may be.
        let dir = File::open(control.target.path())?;
        let path = format!("/proc/self/fd/{}/{SOCKET}", dir.as_raw_fd());
        let _ = fs::remove_file(&path);
        let socket = Arc::new(socket::new()?);
        rustix::net::bind(&socket, &SocketAddrUnix::new(&path)?).context("cannot bind the sidecar's socket")?;
        rustix::net::listen(&socket, 8)?;
        // Only this pod has the folder, and its sidecar may be any user.
        fs::set_permissions(&path, Permissions::from_mode(0o666))?;
        let listener = Self(socket.clone());
        thread::Builder::new().stack_size(256 << 10).spawn(move || accept_until_shutdown(&socket, &control))?;
        Ok(listener)
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let _ = rustix::net::shutdown(&self.0, Shutdown::Both);
    }
}

fn accept_until_shutdown(socket: &OwnedFd, control: &ControlVolume) {
    // The rate limiter's clock. Each request advances it by one interval, and it may run `BURST` intervals ahead.
    let mut next_allowed = Instant::now();
    loop {
        match rustix::net::accept_with(socket, SocketFlags::CLOEXEC) {
            // A sidecar that has gone needs no answer.
            Ok(connection) => drop(respond(&connection, control)),
            Err(Errno::INVAL) => return,
            Err(error) => log!("{}: cannot accept a connection: {error}", control.target),
        }
        next_allowed = next_allowed.max(Instant::now()) + INTERVAL;
        thread::sleep(next_allowed.saturating_duration_since(Instant::now()).saturating_sub(INTERVAL * BURST));
    }
}

fn respond(connection: &OwnedFd, control: &ControlVolume) -> Result<()> {
    socket::set_timeout(connection, TIMEOUT)?;
    // rustix's form of this call fails for a peer in another PID namespace.
    let peer = getsockopt(connection, PeerCredentials)?;
    let (bytes, descriptors) = socket::receive(connection)?;
    let handled = Request::parse(&bytes).and_then(|request| {
        let _in_flight = IN_FLIGHT.read();
        control.handle(&request, &descriptors, (peer.uid(), peer.gid()))
    });
    for error in descriptors.into_iter().filter_map(|descriptor| close_received(descriptor).err()) {
        log!("{}: {error:#}", control.target);
    }
    let sent = match handled {
        Ok(device) => socket::send(connection, &Response::Ok(()), device.as_ref().map(AsFd::as_fd).as_slice()),
        // The cause may quote the request, so it goes to the sidecar's log and not to the node's.
        Err(error) => socket::send(connection, &Response::Err(format!("{error:#}").chars().take(1000).collect()), &[]),
    };
    Ok(sent?)
}
