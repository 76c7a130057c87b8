//! The duties of a container's first process: signals, children and orphans.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::sync::mpsc::{Receiver, channel};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::{Pid, WaitOptions};
use signal_hook::consts::{SIGCHLD, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

/// The signals that this process gets.
pub struct SignalReceiver(Receiver<i32>);

impl SignalReceiver {
    pub fn listen() -> Result<Self> {
        // With `shareProcessNamespace`, this is not the first process, and orphans would go to another.
        rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
        let mut signals = Signals::new([SIGTERM, SIGINT, SIGCHLD]).context("cannot handle signals")?;
        let (sender, receiver) = channel();
        thread::Builder::new().spawn(move || signals.forever().try_for_each(|signal| sender.send(signal)))?;
        Ok(Self(receiver))
    }

    /// Waits up to `timeout` for a signal. Returns true for SIGTERM and SIGINT.
    pub fn wait(&self, timeout: Duration) -> bool {
        self.0.recv_timeout(timeout).is_ok_and(|signal| signal != SIGCHLD)
    }
}

/// Starts a child in a process group of its own.
pub fn spawn(command: &mut Command) -> Result<Pid> {
    let child = command.process_group(0).spawn();
    Ok(Pid::from_child(&child.with_context(|| format!("cannot run {}", command.get_program().display()))?))
}

/// The children and orphans that have ended since the last call.
pub fn reap() -> impl Iterator<Item = (Pid, ExitStatus)> {
    let ended = std::iter::from_fn(|| rustix::process::wait(WaitOptions::NOHANG).ok().flatten());
    ended.map(|(pid, status)| (pid, ExitStatus::from_raw(status.as_raw())))
}
