//! Child processes and folders that never outlive this process.
//!
//! `Drop` does not run for a `static`, or after a signal. So each has a watchdog: a shell that blocks on a pipe from
//! this process, and cleans up when the kernel closes that pipe.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::logs;
use crate::wait::eventually;

struct Watchdog(Child);

impl Watchdog {
    fn start(cleanup: &str, argument: &Path) -> Self {
        let shell = Command::new("/bin/sh")
            .args(["-c", &format!("trap '' HUP INT TERM; read -r _; {cleanup}"), "podsmith-watchdog"])
            .arg(argument)
            // Ctrl-C goes to the terminal's process group, and must not reach the one that cleans up after it.
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn();
        Self(shell.expect("start /bin/sh"))
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        // Waiting closes the pipe first.
        let _ = self.0.wait();
    }
}

/// A temporary folder, removed on drop or when this process ends in any way.
pub struct Scratch {
    folder: TempDir,
    _watchdog: Watchdog,
}

impl Scratch {
    /// Makes an empty folder that only this user can read.
    pub fn create() -> Self {
        use std::os::unix::fs::PermissionsExt;
        let private = fs::Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix("podsmith-").permissions(private).tempdir();
        let folder = folder.expect("make a temporary folder");
        // The second `rm` removes what a process wrote while it was being killed.
        let remove = r#"[ -d "$1" ] || exit; rm -rf "$1"; sleep 1; rm -rf "$1""#;
        Self { _watchdog: Watchdog::start(remove, folder.path()), folder }
    }

    /// The folder.
    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Writes a file in the folder and returns its path.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path().join(name);
        fs::write(&path, content).unwrap_or_else(|error| panic!("write {}: {error}", path.display()));
        path
    }
}

/// A child process, killed with its descendants on drop or when this process ends in any way.
pub struct Process {
    program: String,
    log: PathBuf,
    child: Mutex<Child>,
    _watchdog: Watchdog,
}

impl Process {
    /// Starts `command`, appending its output to the file `log`.
    pub fn spawn(command: &mut Command, log: &Path) -> Self {
        let program = command.get_program().to_string_lossy().into_owned();
        let output = || File::options().create(true).append(true).open(log).expect("open the log file");
        // The child joins the watchdog's own process group: it is covered from its first instruction, and a recycled
        // process id is never killed.
        let watchdog = Watchdog::start("kill -s KILL 0", Path::new(&program));
        let group = i32::try_from(watchdog.0.id()).expect("a process id");
        let child = command.process_group(group).stdin(Stdio::null()).stdout(output()).stderr(output()).spawn();
        let child = child.unwrap_or_else(|error| panic!("start {program}: {error}"));
        Self { program, log: log.into(), child: Mutex::new(child), _watchdog: watchdog }
    }

    /// The process id.
    pub fn pid(&self) -> u32 {
        self.child.lock().id()
    }

    /// How it ended, if it has.
    pub fn exit_status(&self) -> Option<ExitStatus> {
        self.child.lock().try_wait().expect("check on a child process")
    }

    /// Waits for it to end.
    #[track_caller]
    pub fn wait_for_exit(&self) -> ExitStatus {
        eventually(&format!("{} exits", self.program), || self.exit_status())
    }

    /// Sends SIGTERM, and does not wait.
    pub fn send_sigterm(&self) {
        self.signal(Signal::TERM);
    }

    pub(crate) fn signal(&self, signal: Signal) {
        let mut child = self.child.lock();
        if matches!(child.try_wait(), Ok(None)) {
            kill_process(Pid::from_child(&child), signal).expect("signal a child process");
        }
    }

    /// Sends SIGKILL, and waits.
    pub fn kill(&self) {
        let mut child = self.child.lock();
        let _ = child.kill();
        let _ = child.wait();
    }

    /// Fails with the end of the log if the process has ended.
    pub(crate) fn check_running(&self) -> Result<(), String> {
        match self.exit_status() {
            None => Ok(()),
            Some(status) => Err(format!("{} ended ({status}):\n{}", self.program, logs::tail(&self.log))),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Waits until `ready` succeeds, and gives up at once if one of the processes ends.
pub(crate) fn wait_until_up(
    what: &str,
    processes: &[&Process],
    mut ready: impl FnMut() -> Result<(), String>,
) -> Result<(), String> {
    eventually(what, || {
        let readiness = ready();
        match processes.iter().try_for_each(|process| process.check_running()) {
            Ok(()) => readiness.map(Ok),
            ended => Ok(ended),
        }
    })
}

/// One field of a process's memory use in MiB, such as `VmRSS` or its peak `VmHWM`. `None` once the process has ended.
/// Linux only.
pub fn memory_mib(pid: u32, field: &str) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let kib = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':')?.strip_suffix("kB"))?;
    Some(kib.trim().parse::<f64>().ok()? / 1024.0)
}
