//! The shipped profiles, unchanged, against real servers.

use std::sync::LazyLock;
use std::time::Duration;

use podsmith_api::json::text;
use podsmith_testbed::{Namespace, Output, patiently, yaml};
use serde_json::{Value, json};

use crate::jobs::job;
use crate::pods::{IDLE, IMAGE, TestPod, pod, restricted};
use crate::servers::{Server, rclone};
use crate::support::{self, NODE};

/// The namespace that the shipped profiles name. It enforces Pod Security's `restricted` level.
pub fn demo_namespace() -> Namespace {
    static DEMO: LazyLock<Namespace> = LazyLock::new(|| {
        let demo = NODE.namespace_named("demo");
        let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
        NODE.patch("Namespace", "demo", &json!({"metadata": {"labels": labels}}));
        patiently("a pod that runs as root is refused", || demo.try_dry_run(&pod(&[], IDLE)).is_err());
        demo
    });
    DEMO.clone()
}

fn secret(name: &str, keys: &Value) {
    demo_namespace()
        .create(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": keys}));
}

fn volume(name: &str, secret: &str, attributes: &Value) -> Value {
    let csi = json!({"driver": "fuse.podsmith.dev", "volumeAttributes": attributes, "nodePublishSecretRef": {"name": secret}});
    json!({"name": name, "csi": csi})
}

fn webdav(volume_name: &str, server: &Server, password: &str) -> Value {
    let obscured = Output::of(rclone().args(["obscure", password]), "").success();
    let name = format!("webdav-{password}");
    secret(&name, &json!({"RCLONE_WEBDAV_USER": "ada", "RCLONE_WEBDAV_PASS": obscured.trim()}));
    volume(volume_name, &name, &json!({"profile": "webdav", "url": server.url(), "path": "reports"}))
}

/// Runs a Job that is not root, and that reads, writes and reads back in each volume.
fn round_trip(name: &str, volumes: &[(Value, &Server)]) {
    let (volumes, servers): (Vec<_>, Vec<&Server>) = volumes.iter().cloned().unzip();
    let names: Vec<_> = volumes.iter().map(|volume| text(&volume["name"])).collect();
    let script = format!("set -e; for v in {}; do cat /$v/hello; echo $v >/$v/$v; cat /$v/$v; done", names.join(" "));
    demo_namespace().create(&job(name, &restricted(pod(&volumes, &script))));
    let app = TestPod::of_job(&demo_namespace(), name);
    app.wait_for_phase("Succeeded");
    support::patiently("the Job is complete", || {
        demo_namespace().get("Job", name)["status"]["completionTime"].is_string()
    });
    assert_eq!(app.log("app"), names.iter().map(|name| format!("hello\n{name}\n")).collect::<String>());
    app.wait_until_unmounted();
    for (name, server) in names.iter().zip(servers) {
        assert_eq!([server.read_file("hello"), server.read_file(name)], ["hello\n".to_owned(), format!("{name}\n")]);
    }
}

#[test]
fn a_job_writes_and_reads_through_webdav_sftp_and_sshfs() {
    let _lock = support::lock_shared();
    let web = Server::rclone("webdav", &["--user=ada", "--pass=right"]);
    let (ssh, credentials) = Server::openssh();
    secret("ssh", &credentials);
    let path = ssh.data_dir();
    let over_ssh = |profile| {
        let (host, port) = (NODE.host_ip(), ssh.port.to_string());
        volume(profile, "ssh", &json!({"profile": profile, "host": host, "port": port, "user": "nobody", "path": path}))
    };
    round_trip(
        "remote",
        &[
            (webdav("webdav", &web, "right"), &web),
            (over_ssh("sftp"), &ssh),
            (over_ssh("sshfs"), &ssh),
            (over_ssh("sshfs-fd"), &ssh),
        ],
    );
}

#[test]
#[ignore = "needs an rclone that can serve S3, which `make test-node` takes from conda-forge"]
fn the_example_job_and_s3fs_write_and_read_in_s3() {
    let _lock = support::lock_shared();
    let server = Server::rclone("s3", &["--auth-key=ada,right"]);
    secret("s3-keys", &json!({"AWS_ACCESS_KEY_ID": "ada", "AWS_SECRET_ACCESS_KEY": "right"}));
    let example = support::read("manifests/examples/fuse/job.yaml");
    let mut job = yaml(&example.replace("https://s3.example", &server.url()).replace("busybox:1.37", IMAGE));
    let attributes = json!({"profile": "s3fs", "bucket": "reports", "endpoint": server.url()});
    let script = "cat /s3fs/hello && echo one >/s3fs/log && echo two >>/s3fs/log && cat /s3fs/log";
    let second = restricted(pod(&[volume("s3fs", "s3-keys", &attributes)], script));
    for list in ["volumes", "containers"] {
        job["spec"]["template"]["spec"][list].as_array_mut().unwrap().push(second["spec"][list][0].clone());
    }
    demo_namespace().create(&job);

    let app = TestPod::of_job(&demo_namespace(), "report");
    app.wait_for_phase("Succeeded");
    assert_eq!([app.log("report"), server.read_file("status")], ["done\n", "done\n"]);
    assert_eq!([app.log("app"), server.read_file("log")], ["hello\none\ntwo\n", "one\ntwo\n"]);
    app.wait_until_unmounted();
}

/// rclone uploads an empty file only on FUSE's RELEASE request, which `close()` does not wait for.
#[test]
#[ignore = "needs an rclone that can serve S3, which `make test-node` takes from conda-forge"]
fn an_empty_file_that_a_job_creates_last_reaches_a_slow_server() {
    let _lock = support::lock_shared();
    let server = Server::rclone("s3", &["--auth-key=ada,right"]);
    secret("slow-keys", &json!({"AWS_ACCESS_KEY_ID": "ada", "AWS_SECRET_ACCESS_KEY": "right"}));
    let endpoint = server.url_with_slow_uploads(Duration::from_secs(12));
    let data = volume("data", "slow-keys", &json!({"profile": "s3", "bucket": "reports", "endpoint": endpoint}));
    demo_namespace().create(&job("marker", &restricted(pod(&[data], "touch /data/_SUCCESS"))));

    let app = TestPod::of_job(&demo_namespace(), "marker");
    app.wait_for_phase("Succeeded");
    assert_eq!(server.read_file("_SUCCESS"), "");
}

/// gocryptfs is written with go-fuse, and has the kernel check each file's owner and mode.
#[test]
fn the_app_and_the_fs_group_own_the_files_of_a_daemon_that_checks_permissions() {
    let _lock = support::lock_shared();
    let csi = json!({"driver": "fuse.podsmith.dev", "volumeAttributes": {"profile": "gocryptfs"}});
    let script = "echo two >>/data/file && cat /data/file && stat -c %u:%g /data/file";
    let mut pod = pod(&[json!({"name": "data", "csi": csi})], script);
    let mut first = pod["spec"]["containers"][0].clone();
    (first["name"], first["command"][2]) = (json!("first"), json!("umask 002; echo one >/data/file"));
    pod["spec"]["initContainers"] = json!([first]);
    let mut pod = restricted(pod);
    pod["spec"]["containers"][0]["securityContext"]["runAsUser"] = json!(1001);
    demo_namespace().create(&job("owners", &pod));
    let app = TestPod::of_job(&demo_namespace(), "owners");
    app.wait_for_phase("Succeeded");
    assert_eq!(app.log("app"), "one\ntwo\n1000:2000\n");
}

#[test]
fn wrong_credentials_hold_the_app_back_and_show_in_describe() {
    let _lock = support::lock_shared();
    let server = Server::rclone("webdav", &["--user=ada", "--pass=right"]);
    let app = TestPod::of(
        &demo_namespace(),
        &demo_namespace().create(&restricted(pod(&[webdav("data", &server, "wrong")], IDLE))),
    );
    app.wait_until_described(&["401 Unauthorized", "volume data is not mounted"]);
    assert!(app.status("app")["containerID"].is_null());
    app.delete(&[]);
}
