//! The sidecar's first process: runs the daemon, publishes its mount, and starts it again when it dies.

use std::convert::Infallible;
use std::ffi::OsString;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use podsmith_fuse_layout::{DESCRIPTOR, HELPER, MOUNT_PATH};
use rustix::fs::Mode;
use rustix::io::{FdFlags, fcntl_dupfd_cloexec, fcntl_setfd};
use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};

use super::processes::{SignalReceiver, reap, spawn};
use super::readiness::Readiness;
use super::{VolumeArgs, client, daemon, poll_interval};
use crate::log::log;
use crate::mount_table::MountTable;
use crate::protocol::Request;

/// The least time between two starts of the daemon.
const RESTART_INTERVAL: Duration = Duration::from_secs(1);
/// How long after SIGTERM the file system is unmounted. Some daemons exit only then.
const UNMOUNT_DELAY: Duration = Duration::from_secs(1);
/// How long a stopping sidecar waits for the daemon to answer its pending requests. It is below the default grace
/// period of 30 s, so that the daemon still gets its SIGTERM.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(clap::Args)]
pub struct SuperviseArgs {
    #[command(flatten)]
    volume: VolumeArgs,
    /// Seconds that the daemon may take to mount
    #[arg(long)]
    timeout: u32,
    /// Mount first, and let the daemon inherit /dev/fuse
    #[arg(long)]
    pass_descriptor: bool,
    /// The daemon's command
    #[arg(last = true, required = true)]
    daemon: Vec<OsString>,
}

struct Supervisor {
    args: SuperviseArgs,
    signals: SignalReceiver,
    readiness: Readiness,
}

/// Why a wait ended early.
enum Interruption {
    Stop,
    DaemonEnded(ExitStatus),
    Failed(anyhow::Error),
}

impl From<anyhow::Error> for Interruption {
    fn from(error: anyhow::Error) -> Self {
        Self::Failed(error)
    }
}

impl SuperviseArgs {
    pub fn run(self) -> Result<()> {
        // Daemons derive their files' modes from this, and the sidecar's group is the pod's `fsGroup`.
        rustix::process::umask(Mode::WOTH);
        let supervisor = Supervisor { args: self, signals: SignalReceiver::listen()?, readiness: Readiness::open()? };
        let Err(interruption) = supervisor.run();
        let error = match interruption {
            Interruption::Stop => return Ok(()),
            Interruption::Failed(error) => error,
            Interruption::DaemonEnded(status) if status.success() => {
                anyhow!("the daemon exited; its command has to stay in the foreground")
            }
            Interruption::DaemonEnded(status) => anyhow!("the daemon {}", describe(status)),
        };
        Err(error.context(format!("volume {} is not mounted", supervisor.args.volume.name)))
    }
}

impl Supervisor {
    /// A daemon that cannot mount ends the container, which is what `kubectl describe` shows.
    fn run(&self) -> Result<Infallible, Interruption> {
        self.call(&Request::Unmount)?;
        loop {
            let daemon = self.start()?;
            let started = Instant::now();
            let published = self.publish(daemon, started + Duration::from_secs(self.args.timeout.into()));
            let was_live = published.is_ok();
            let Err(interruption) = published.and_then(|()| {
                log!("volume {} is mounted", self.args.volume.name);
                self.wait(daemon, None, |_| Ok(None::<Infallible>))
            });
            let Interruption::DaemonEnded(status) = interruption else {
                if was_live {
                    drain_requests(|| Ok(client::call(&Request::CheckIdle, &[])?.map(drop)));
                }
                // After a failure, give the daemon a moment to exit, since its last log lines often explain why.
                self.stop(daemon, matches!(interruption, Interruption::Failed(_)).then_some(2 * UNMOUNT_DELAY));
                return Err(interruption);
            };
            let _ = kill_process_group(daemon, Signal::KILL);
            self.call(&Request::Unmount)?;
            if !was_live {
                return Err(interruption);
            }
            log!("the daemon {}; starting it again", describe(status));
            while let Some(rest) = RESTART_INTERVAL.checked_sub(started.elapsed()) {
                self.sleep(rest)?;
            }
        }
    }

    /// Calls the node plugin, and waits without a limit if it is down, since only it can mount again.
    fn call(&self, request: &Request<&str>) -> Result<Option<OwnedFd>, Interruption> {
        client::call_until_answered(request, &[], |interval| self.sleep(interval))
    }

    /// Sleeps until the time is up or any signal arrives.
    fn sleep(&self, duration: Duration) -> Result<(), Interruption> {
        if self.signals.wait(duration) { Err(Interruption::Stop) } else { Ok(()) }
    }

    fn start(&self) -> Result<Pid, Interruption> {
        let mut command = daemon::command(&self.args.daemon)?;
        let mut _inherited = None;
        if self.args.pass_descriptor {
            _inherited = Some(make_inheritable(client::device(self.call(&Request::Mount { options: "" })?)?)?);
        }
        Ok(spawn(&mut command)?)
    }

    /// Waits for a new daemon to mount, publishes every view, and marks the sidecar ready.
    fn publish(&self, daemon: Pid, deadline: Instant) -> Result<(), Interruption> {
        let seconds = self.args.timeout;
        self.wait(daemon, Some(Instant::now()), |_| {
            ensure!(Instant::now() < deadline, "the daemon did not mount on $(MOUNT_PATH) within {seconds} s");
            Ok(MountTable::read()?.is_mounted(Path::new(MOUNT_PATH)).then_some(()))
        })?;
        let publisher = spawn(Command::new(HELPER).arg("publish").args(self.args.volume.to_arguments()))?;
        self.wait(daemon, Some(Instant::now()), |ended| {
            ensure!(Instant::now() < deadline, "the mount did not answer within {seconds} s");
            let Some((_, status)) = ended.iter().find(|(pid, _)| *pid == publisher) else { return Ok(None) };
            ensure!(status.success(), "the daemon mounted it, but it does not work; see the lines above");
            Ok(Some(()))
        })?;
        Ok(self.readiness.set()?)
    }

    /// Calls `check` with the processes that have just exited, until it returns a value or the daemon exits. It is
    /// called after each signal, and also periodically if `polling_since` is set.
    fn wait<T>(
        &self,
        daemon: Pid,
        polling_since: Option<Instant>,
        check: impl Fn(&[(Pid, ExitStatus)]) -> Result<Option<T>>,
    ) -> Result<T, Interruption> {
        loop {
            let ended: Vec<_> = reap().collect();
            if let Some((_, status)) = ended.iter().find(|(pid, _)| *pid == daemon) {
                return Err(Interruption::DaemonEnded(*status));
            }
            if let Some(found) = check(&ended)? {
                return Ok(found);
            }
            self.sleep(polling_since.map_or(Duration::MAX, poll_interval))?;
        }
    }

    /// Without a `timeout`, a daemon that is still uploading has until the kubelet ends the container.
    fn stop(&self, daemon: Pid, timeout: Option<Duration>) {
        let _ = kill_process_group(daemon, Signal::TERM);
        let (asked, mut is_unmounted) = (Instant::now(), false);
        while test_kill_process_group(daemon).is_ok() && timeout.is_none_or(|timeout| asked.elapsed() < timeout) {
            if !is_unmounted && asked.elapsed() > UNMOUNT_DELAY {
                is_unmounted = client::call(&Request::Unmount, &[]).is_ok();
            }
            self.signals.wait(poll_interval(asked));
            reap().for_each(drop);
        }
    }
}

/// Waits until the daemon has answered every request. `close()` does not wait for FUSE's RELEASE request, so an app
/// can exit while the daemon is still storing a file, and most daemons abandon that work on SIGTERM.
fn drain_requests(mut check_idle: impl FnMut() -> std::io::Result<Result<()>>) {
    let since = Instant::now();
    // A node plugin that is restarting cannot tell, so the daemon counts as busy.
    while let Err(busy) = check_idle().unwrap_or_else(|error| Err(error).context("the node plugin does not answer")) {
        if since.elapsed() > DRAIN_TIMEOUT {
            return log!("stopping the daemon although it may not be idle: {busy:#}");
        }
        std::thread::sleep(poll_interval(since));
    }
}

/// The supervisor drops its copy once the daemon runs, so that the connection ends with the daemon.
fn make_inheritable(device: OwnedFd) -> Result<OwnedFd> {
    let copy = fcntl_dupfd_cloexec(&device, DESCRIPTOR).context("cannot copy the descriptor")?;
    ensure!(copy.as_raw_fd() == DESCRIPTOR, "descriptor {DESCRIPTOR} is in use");
    fcntl_setfd(&copy, FdFlags::empty())?;
    Ok(copy)
}

fn describe(status: ExitStatus) -> String {
    match (status.code(), status.signal()) {
        (Some(code), _) => format!("exited with status {code}"),
        (_, Some(9)) => "was killed (signal 9), as happens when it passes its memory limit".into(),
        (_, signal) => format!("was ended by signal {}", signal.unwrap_or_default()),
    }
}

#[cfg(test)]
mod tests {
    use std::io::ErrorKind;

    use super::*;

    #[test]
    fn draining_goes_on_while_the_daemon_is_busy_or_the_node_plugin_is_down() {
        let (busy, down, idle) =
            (Ok(Err(anyhow::anyhow!("busy"))), Err(ErrorKind::ConnectionRefused.into()), Ok(Ok(())));
        let mut answers = [busy, down, idle].into_iter();
        drain_requests(|| answers.next().expect("no call after the daemon is idle"));
        assert_eq!(answers.len(), 0);
    }
}
