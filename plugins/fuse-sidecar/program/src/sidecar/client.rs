//! Calls the node plugin.

use std::os::fd::{BorrowedFd, OwnedFd};
use std::path::Path;
use std::time::{Duration, Instant};
use std::{io, thread};

use anyhow::{Context, Result, anyhow};
use podsmith_fuse_layout::{CONTROL, SOCKET};
use rustix::net::SocketAddrUnix;

use super::poll_interval;
use crate::log::log;
use crate::protocol::{Request, Response, socket};

const TIMEOUT: Duration = Duration::from_secs(20);

/// Sends the request once. The outer error means that the plugin did not answer, as while it restarts. Every request is
/// safe to retry.
pub fn call(request: &Request<&str>, descriptors: &[BorrowedFd<'_>]) -> io::Result<Result<Option<OwnedFd>>> {
    let connection = socket::new()?;
    socket::set_timeout(&connection, TIMEOUT)?;
    rustix::net::connect(&connection, &SocketAddrUnix::new(Path::new(CONTROL).join(SOCKET))?)?;
    socket::send(&connection, request, descriptors)?;
    let (bytes, mut received) = socket::receive(&connection)?;
    let response: Response = serde_json::from_slice(&bytes)?;
    Ok(response.map(|()| received.pop()).map_err(|cause| anyhow!("the node plugin refused: {cause}")))
}

/// Retries until the plugin answers. `wait` sleeps between attempts, and can end them by returning an error.
pub fn call_until_answered<E: From<anyhow::Error>>(
    request: &Request<&str>,
    descriptors: &[BorrowedFd<'_>],
    wait: impl Fn(Duration) -> Result<(), E>,
) -> Result<Option<OwnedFd>, E> {
    let (since, mut has_logged) = (Instant::now(), false);
    loop {
        match call(request, descriptors) {
            Ok(response) => return Ok(response?),
            Err(error) if !std::mem::replace(&mut has_logged, true) => log!("waiting for the node plugin: {error}"),
            Err(_) => {}
        }
        wait(poll_interval(since))?;
    }
}

/// A `wait` that never gives up, for child processes: the supervisor ends them at the mount timeout.
pub fn sleep(duration: Duration) -> Result<()> {
    thread::sleep(duration);
    Ok(())
}

/// The `/dev/fuse` in the response to a mount request.
pub fn device(descriptor: Option<OwnedFd>) -> Result<OwnedFd> {
    descriptor.context("the node plugin sent no descriptor")
}
