//! No process or folder outlives its owner, however that ends.

use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::{env, thread};

use podsmith_testbed::{Process, Scratch, eventually};
use rustix::process::{Pid, Signal, kill_process_group};

const OWNER: &str = "PODSMITH_TESTBED_OWNER";

fn start_sleeper() -> (Process, Scratch) {
    let folder = Scratch::create();
    (Process::spawn(Command::new("sleep").arg("600"), &folder.path().join("log")), folder)
}

/// An orphan stays a zombie where process 1 does not reap, as in many containers.
fn is_alive(pid: &str) -> bool {
    if cfg!(target_os = "linux") {
        return std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "));
    }
    Command::new("ps").args(["-p", pid]).output().expect("run ps").status.success()
}

#[test]
fn dropping_cleans_up_and_the_end_of_the_starting_thread_does_not() {
    let (process, folder) = thread::spawn(start_sleeper).join().unwrap();
    let (pid, path) = (process.pid().to_string(), folder.path().to_owned());
    assert!(is_alive(&pid) && path.exists());
    drop((process, folder));
    assert!(!is_alive(&pid) && !path.exists());
}

#[test]
fn a_static_is_cleaned_up_however_its_owner_ends() {
    // The test runs itself again as the owner, which lives until its input ends.
    if env::var_os(OWNER).is_some() {
        static SLEEPER: LazyLock<(Process, Scratch)> = LazyLock::new(start_sleeper);
        eprintln!("{} {}", SLEEPER.0.pid(), SLEEPER.1.path().display());
        io::stdin().read_to_end(&mut Vec::new()).unwrap();
        return;
    }

    for (ending, signal) in [("exit", None), ("Ctrl-C", Some(Signal::INT)), ("SIGKILL", Some(Signal::KILL))] {
        let mut owner = Command::new(env::current_exe().unwrap())
            .args(["a_static_is_cleaned_up_however_its_owner_ends", "--nocapture"])
            .env(OWNER, "1")
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let line = BufReader::new(owner.stderr.take().unwrap()).lines().next().unwrap().unwrap();
        let (pid, path) = line.split_once(' ').map(|(pid, path)| (pid, PathBuf::from(path))).unwrap();
        assert!(is_alive(pid) && path.exists(), "{ending}");

        if let Some(signal) = signal {
            kill_process_group(Pid::from_child(&owner), signal).unwrap();
        }
        owner.wait().unwrap();
        eventually(&format!("all is gone after {ending}"), || !is_alive(pid) && !path.exists());
    }
}
