//! The sidecar has no privilege, and nothing that a pod writes or sends gets it any.

use podsmith_testbed::PODSMITH_NAMESPACE;
use serde_json::json;

use crate::node_plugin;
use crate::pods::{Fixture, IDLE, SIDECAR, TestPod, pod, volume};
use crate::support::{self, NODE};

#[test]
fn the_daemon_has_no_privilege_and_serves_the_app_until_it_has_stopped() {
    let _lock = support::lock_shared();
    let fixture = Fixture::new("trust");
    let keys = json!({"PASSWORD": "hunter2", "LD_PRELOAD": "/unlisted.so"});
    fixture.create(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "keys"}, "stringData": keys}));
    let ports = json!({"ports": [{"port": 22}]});
    fixture.create(&json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "rclone-sftp"}, "spec": ports}));
    let note = "$(PASSWORD) $(MOUNT_PATH) $$ a;id";
    let mut data = volume("data", "folder");
    data["csi"]["volumeAttributes"]["note"] = json!(note);
    data["csi"]["nodePublishSecretRef"] = json!({"name": "keys"});
    let script = "trap 'sleep 3; echo goodbye >/data/last; exit' TERM; id -u; cat /data/hello; sleep 86400 & wait";
    let mut pod = pod(&[data], script);
    pod["spec"]["securityContext"] = json!({"runAsUser": 1000, "runAsNonRoot": true, "fsGroup": 2000});
    pod["metadata"]["labels"] = json!({"drained": "true"});
    pod["spec"]["shareProcessNamespace"] = json!(true);
    let app = fixture.start(&pod);
    support::patiently("the app has read", || app.log("app") == "1000\nhello\n");

    let daemon = NODE.shell(&app.find_daemon()).success();
    let daemon = format!("/proc/{}", daemon.trim());
    let list = |file: &str| NODE.shell(&format!(r"tr '\0' '\n' <{file}")).success();
    assert!(list(&format!("{daemon}/cmdline")).lines().any(|word| word == format!("fsname=note:{note}")));
    let environment = list(&format!("{daemon}/environ"));
    assert!(environment.contains(&format!("PARAM_NOTE={note}\n")) && environment.contains("PASSWORD=hunter2\n"));
    assert!(!environment.contains("LD_PRELOAD") && !environment.contains("RCLONE_SFTP"), "{environment}");
    assert!(list(&format!("/proc/$(head -n 1 {}/cgroup.procs)/environ", app.cgroup(SIDECAR))).contains("RCLONE_SFTP"));

    let status = list(&format!("{daemon}/status"));
    for line in [
        "Uid:\t1000\t1000",
        "Gid:\t2000",
        "CapEff:\t0000000000000000",
        "CapBnd:\t0000000000000000",
        "NoNewPrivs:\t1",
        "Seccomp:\t2",
    ] {
        assert!(status.contains(line), "{line:?} is not in {status}");
    }
    let mounts = NODE.shell(&format!("{}; grep ' /data ' /proc/$app/mounts", app.find_app())).success();
    assert!(mounts.starts_with("podsmith-fuse /data fuse") && mounts.contains(" rw,nosuid,nodev,"), "{mounts}");
    let drain = ["drain", "--selector=kubernetes.io/os=linux", "--ignore-daemonsets", "--force", "--dry-run=client"];
    NODE.kubectl(&[&drain[..], &["--pod-selector=drained=true"]].concat(), "").success();

    let token = "var/run/secrets/kubernetes.io/serviceaccount/token";
    app.try_shell(&format!("test -e /{token}")).expect("the app has its token");
    let absent = [token, "bin/sh", "lib64/ld-linux-x86-64.so.2", "lib/x86_64-linux-gnu/libc.so.6"];
    let absent = absent.map(|file| format!("test ! -e {daemon}/root/{file}")).join(" && ");
    NODE.shell(&format!("test -e {daemon}/root/opt/bindfs && {absent}")).success();

    app.delete(&[]);
    assert_eq!(fixture.shell("cat last; stat -c %g hello"), "goodbye\n0\n");
}

#[test]
fn a_sub_path_does_not_follow_a_link_out_of_the_volume() {
    let _lock = support::lock_shared();
    let fixture = Fixture::new("link");
    fixture.shell("ln -s /etc out");
    let mut pod = pod(&[volume("data", "folder")], IDLE);
    pod["spec"]["containers"][0]["volumeMounts"][0]["subPath"] = json!("out");
    let app = fixture.create_pod(&pod);
    app.wait_until_described(&["a symbolic link leads out of the volume"]);
    assert!(app.status("app")["containerID"].is_null());
    app.delete(&[]);
}

#[test]
fn a_sidecar_reaches_only_its_own_volume_and_gets_only_allowed_options() {
    let _lock = support::lock_shared();
    let (fixture, other_fixture) = (Fixture::new("own"), Fixture::new("other"));
    other_fixture.shell("echo other >hello");
    let other = other_fixture.create_pod(&pod(&[volume("data", "folder"), volume("secret", "folder")], IDLE));
    let app = fixture.start(&pod(&[volume("data", "folder")], IDLE));
    other.wait_until_running("app", 0);
    // nsenter runs these commands as root, which must not help.
    let in_sidecar = |command: &str| {
        let enter = format!("read -r sidecar <{}/cgroup.procs; nsenter -t $sidecar -m -p", app.cgroup(SIDECAR));
        NODE.shell(&format!("{enter} -- {command}")).stdout
    };
    let mount = "/bin/fusermount3 --comm-fd=1 /podsmith-fuse/control/mount -o";
    let escape = format!("../../../{}/volumes/kubernetes.io~csi/data", other.uid());
    let rows = [
        (format!("{mount} rw,rootmode=20000"), r#"the mount option "rootmode" is not allowed"#),
        ("/bin/fusermount3 --comm-fd=1 /etc".into(), "can mount only on $(MOUNT_PATH)"),
        (format!("/podsmith-fuse/helper publish --volume={escape}"), "the view is not a volume's name"),
        ("/podsmith-fuse/helper publish --volume=podsmith-helper".into(), "is not a view of volume data"),
    ];
    for (command, words) in rows {
        let printed = in_sidecar(&command);
        assert!(printed.contains(words), "{command}: {printed}");
    }
    in_sidecar("/podsmith-fuse/helper publish --volume=secret");
    app.crash_and_recover();
    assert_eq!(other.try_shell("cat /data/hello /secret/hello").as_deref(), Ok("other\nother\n"));
    assert!(!other.log(SIDECAR).contains("starting it again"));

    let sidecar =
        format!("read -r sidecar <{}/cgroup.procs; cd /proc/$sidecar/root/podsmith-fuse", app.cgroup(SIDECAR));
    let writes = NODE.shell(&format!("{sidecar}; (touch helper; touch control/link) 2>&1 | grep -c Read-only"));
    assert_eq!(writes.success(), "2\n");
    let plugin = format!("read -r plugin <{}/cgroup.procs", node_plugin::pod().cgroup("node-plugin"));
    support::patiently("the node plugin holds no connection", || {
        !NODE.shell(&format!("{plugin}; ls -l /proc/$plugin/fd")).stdout.contains("/dev/fuse")
    });
    [app, other].iter().for_each(|pod| pod.delete(&[]));
}

/// The webhook never acts in podsmith's own namespace.
#[test]
fn a_pod_that_missed_the_webhook_does_not_start_and_is_told_why() {
    let _lock = support::lock_shared();
    let home = NODE.namespace_named(PODSMITH_NAMESPACE);
    let attributes = json!({"podsmith.dev/role": "helper"});
    let writable = json!({"name": "helper", "csi": {"driver": "fuse.podsmith.dev", "volumeAttributes": attributes}});
    let app = TestPod::of(&home, &home.create(&pod(&[volume("data", "folder"), writable], IDLE)));
    app.wait_for_event("this pod was created without podsmith's webhook");
    app.wait_for_event("needs csi.readOnly: true");
    assert!(app.status("app")["containerID"].is_null());
    app.delete(&[]);
}
