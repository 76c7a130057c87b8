//! Messages with descriptors, over a Unix socket that keeps their boundaries.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::time::Duration;

use rustix::net::sockopt::{Timeout, set_socket_timeout};
use rustix::net::{
    AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags, SocketFlags, SocketType, recvmsg, sendmsg, socket_with,
};

use super::MAX_MESSAGE;

const DESCRIPTOR_SPACE: usize = rustix::cmsg_space!(ScmRights(2));

pub fn new() -> io::Result<OwnedFd> {
    Ok(socket_with(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None)?)
}

pub fn set_timeout(socket: &OwnedFd, timeout: Duration) -> io::Result<()> {
    set_socket_timeout(socket, Timeout::Recv, Some(timeout))?;
    Ok(set_socket_timeout(socket, Timeout::Send, Some(timeout))?)
}

pub fn send(socket: &OwnedFd, message: &impl serde::Serialize, descriptors: &[BorrowedFd<'_>]) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); DESCRIPTOR_SPACE];
    let mut control = SendAncillaryBuffer::new(&mut space);
    if !descriptors.is_empty() {
        control.push(SendAncillaryMessage::ScmRights(descriptors));
    }
    sendmsg(socket, &[IoSlice::new(&serde_json::to_vec(message)?)], &mut control, SendFlags::NOSIGNAL)?;
    Ok(())
}

/// Receives one message. The kernel truncates a longer one to `MAX_MESSAGE + 1` bytes, so the parser can reject it.
pub fn receive(socket: &OwnedFd) -> io::Result<(Vec<u8>, Vec<OwnedFd>)> {
    let (mut bytes, mut space) = (vec![0; MAX_MESSAGE + 1], [MaybeUninit::uninit(); DESCRIPTOR_SPACE]);
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let received = rustix::io::retry_on_intr(|| {
        recvmsg(socket, &mut [IoSliceMut::new(&mut bytes)], &mut control, RecvFlags::CMSG_CLOEXEC)
    })?;
    bytes.truncate(received.bytes);
    let descriptors = control.drain().filter_map(|message| match message {
        RecvAncillaryMessage::ScmRights(descriptors) => Some(descriptors),
        _ => None,
    });
    Ok((bytes, descriptors.flatten().collect()))
}
