//! Runs a command and collects its output.

use std::io::Write;
use std::process::{Command, ExitStatus, Stdio};
use std::thread;

/// How a command ended, and what it printed.
#[derive(Clone, Debug)]
pub struct Output {
    /// The exit status.
    pub status: ExitStatus,
    /// Standard output.
    pub stdout: String,
    /// Standard error.
    pub stderr: String,
}

impl Output {
    /// Runs any command to its end, with `stdin` as its input.
    pub fn of(command: &mut Command, stdin: &str) -> Self {
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child = child.unwrap_or_else(|error| panic!("start {command:?}: {error}"));
        let mut input = child.stdin.take().expect("a pipe");
        let output = thread::scope(|scope| {
            // A command may end without reading; its status then tells why.
            scope.spawn(move || input.write_all(stdin.as_bytes()));
            child.wait_with_output().expect("wait for a command")
        });
        let lossy = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self { status: output.status, stdout: lossy(&output.stdout), stderr: lossy(&output.stderr) }
    }

    /// Standard output, of a command that has to have succeeded.
    #[track_caller]
    pub fn success(self) -> String {
        assert!(self.status.success(), "the command failed ({}):\n{}{}", self.status, self.stdout, self.stderr);
        self.stdout
    }
}
