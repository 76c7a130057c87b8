//! The scripts, run by bash on a mount table of the test's own. The node tests run them on real mounts.

use std::fs;
use std::process::Command;

use podsmith_testbed::{Output, Scratch};

pub const APP_SCRIPT: &str = include_str!("../../plugins/fluid/scripts/check-fluid-mount-ready.sh");
pub const SIDECAR_SCRIPT: &str = include_str!("../../plugins/fluid/scripts/check-mount.sh");
pub const PREFETCH_SCRIPT: &str = include_str!("../../plugins/fluid/scripts/wait-for-prefetch.sh");

/// Replaces `sleep`: counts the seconds, and makes the mounts and the prefetcher's status appear in the third.
const CLOCK: &str = "sleep() { echo >>slept; if ((++seconds == 3)); then cat later >>mounts; $THEN; fi; }";

/// The exit status and the seconds slept. `@` stands for a scratch folder, which has `s3 fs/fuse/train`.
fn run(script: &str, arguments: &[&str], mounts: &str, then: &str) -> (i32, usize) {
    let scratch = Scratch::create();
    let placed = |text: &str| text.replace('@', scratch.path().to_str().expect("a UTF-8 path"));
    fs::create_dir_all(scratch.path().join("s3 fs/fuse/train")).expect("make folders");
    scratch.write("mounts", placed("/dev/sda1 @/s3\\040fs ext4 rw 0 0\n"));
    scratch.write("later", placed(mounts));
    let [slept, log] = ["slept", "log"].map(|name| scratch.write(name, ""));
    let confined = script.replace("/proc/self/mounts", "mounts").replace("/proc/1/fd/1", "log");
    let confined = confined.replace("/tmp/fluid-file-prefetcher/status/", "");

    let mut bash = Command::new("bash");
    bash.args(["-c", &format!("seconds=0; {CLOCK}\n{confined}"), "script"]).args(arguments.iter().map(|it| placed(it)));
    bash.env("THEN", then).env("FILE_PREFETCHER_TIMEOUT_SECONDS", "5");
    let output = Output::of(bash.current_dir(scratch.path()), "");
    assert_eq!(output.stderr, "");
    let [slept, log] = [slept, log].map(|file| fs::read_to_string(file).expect("read a file"));
    assert!(script == PREFETCH_SCRIPT || (log == output.stdout && !log.is_empty()), "the log has {log:?}");
    (output.status.code().expect("an exit status"), slept.len())
}

#[test]
fn the_sidecars_script_waits_for_the_mount_and_then_for_the_sub_path() {
    let s3fs = "s3fs @/s3\\040fs/fuse fuse.s3fs rw 0 0\n";
    for (case, arguments, mounts, expected) in [
        ("it appears", &["@/s3 fs", "s3fs"][..], s3fs, (0, 3)),
        ("with its sub path", &["@/s3 fs/", "s3fs", "train"], s3fs, (0, 3)),
        ("the type is in the source", &["@/s3 fs", "JuiceFS"], "JuiceFS:a @/s3\\040fs/fuse fuse rw 0 0\n", (0, 3)),
        ("jindo", &["@/s3 fs", "jindo"], "/dev/fuse @/s3\\040fs/fuse fuse rw 0 0\n", (0, 3)),
        ("another type", &["@/s3 fs", "alluxio"], s3fs, (1, 30)),
        ("the type is only in the folder's name", &["@/s3 fs", "s3"], "", (1, 30)),
        ("a neighbour is mounted", &["@/s3", "s3fs"], s3fs, (1, 30)),
        ("the sub path is missing, and no pattern", &["@/s3 fs", "s3fs", "t*"], s3fs, (2, 33)),
        ("no type", &["@/s3 fs"], s3fs, (1, 0)),
    ] {
        assert_eq!(run(SIDECAR_SCRIPT, arguments, mounts, "true"), expected, "{case}");
    }
}

#[test]
fn the_apps_script_waits_for_each_path() {
    let mounts = "a /data/a\\040b fuse.alluxio-fuse rw 0 0\nb /data/juicefs fuse rw 0 0\n";
    for (case, arguments, expected) in [
        ("both appear", &["/data/a b:/data/juicefs/", "alluxio:jindo"][..], (0, 3)),
        ("a Thin runtime's", &["/data/a b", "thin"], (0, 3)),
        ("the type is only in the path", &["/data/a b:/data/juicefs", "alluxio:juicefs"], (1, 13)),
        ("a neighbour is mounted", &["/data/a", "alluxio"], (1, 10)),
        ("lists of different lengths", &["/a:/b", "alluxio"], (1, 0)),
        ("no arguments", &[], (1, 0)),
    ] {
        assert_eq!(run(APP_SCRIPT, arguments, mounts, "true"), expected, "{case}");
    }
}

#[test]
fn the_prefetchers_hook_waits_for_its_status_until_the_timeout() {
    assert_eq!(run(PREFETCH_SCRIPT, &[], "", "touch prefetcher.status"), (0, 3));
    assert_eq!(run(PREFETCH_SCRIPT, &[], "", "true"), (1, 5));
}
