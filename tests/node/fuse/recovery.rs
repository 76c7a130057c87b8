//! The app reads again after a crash, without a restart.

use serde_json::json;

use crate::pods::{Fixture, IDLE, SIDECAR, pod, volume};
use crate::support::{self, NODE};

#[test]
fn the_app_survives_a_sidecar_oom_kill_and_the_pod_is_deleted_in_a_crash_loop() {
    let _lock = support::lock_shared();
    let mut data = volume("data", "folder");
    data["csi"]["volumeAttributes"]["limits.memory"] = json!("48Mi");
    let fixture = Fixture::new("memory");
    let app = fixture.start(&pod(&[data], IDLE));
    let cgroup = app.cgroup(SIDECAR);
    NODE.shell(&format!("echo $$ >{cgroup}/cgroup.procs && exec tail /dev/zero"));
    app.wait_until_running(SIDECAR, 1);
    assert_eq!(app.status(SIDECAR)["lastState"]["terminated"]["reason"], "OOMKilled");
    app.wait_until_prints("cat /data/hello", "hello\n");
    assert_eq!(app.status("app")["restartCount"], 0);

    // Without its folder the daemon cannot start again, so the sidecar goes into a crash loop.
    fixture.shell("mv $PWD $PWD.away");
    app.kill_daemon();
    app.wait_until_described(&["volume data is not mounted", "the daemon exited with status"]);
    let listing = app.try_shell("ls /data").expect_err("the volume must not look like an empty folder");
    assert!(listing.contains("not connected"), "{listing}");
    app.delete(&[]);
}

#[test]
fn sub_paths_and_read_only_keep_their_meaning_through_every_kind_of_restart() {
    let _lock = support::lock_shared();
    let fixture = Fixture::new("views");
    fixture.shell("mkdir -p sub tenants/blue; echo sub >sub/name; echo blue >tenants/blue/name; echo note >note");
    let team = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "team"}, "data": {"TEAM": "blue"}});
    fixture.create(&team);
    let mut read_only = volume("sealed", "folder");
    read_only["csi"]["readOnly"] = json!(true);
    let mut pod = pod(&[volume("data", "folder"), read_only, volume("unused", "folder")], IDLE);
    let container = &mut pod["spec"]["containers"][0];
    container["envFrom"] = json!([{"configMapRef": {"name": "team"}}]);
    container["env"] = json!([{"name": "SITE", "valueFrom": {"fieldRef": {"fieldPath": "metadata.namespace"}}}]);
    container["volumeMounts"] = json!([
        {"name": "data", "mountPath": "/data"},
        {"name": "data", "mountPath": "/sub", "subPath": "sub", "readOnly": true},
        {"name": "data", "mountPath": "/note", "subPath": "note"},
        {"name": "data", "mountPath": "/team", "subPathExpr": "tenants/$(TEAM)"},
        {"name": "data", "mountPath": "/made", "subPathExpr": "made/$(SITE)"},
        {"name": "sealed", "mountPath": "/sealed"},
    ]);
    let app = fixture.start(&pod);
    let check = |step: &str| {
        let script = format!(
            "cat /data/hello /sub/name /note /team/name /sealed/hello; echo {step} >/made/step
            touch /sub/new /sealed/new 2>&1 | grep -c Read-only"
        );
        app.wait_until_prints(&script, "hello\nsub\nnote\nblue\nhello\n2\n");
        assert_eq!(fixture.shell(&format!("cat made/{}/step", fixture.namespace.name())), format!("{step}\n"));
    };
    check("start");
    app.kill_daemon();
    check("daemon");

    // A container that starts now binds the second mount, and has not seen the first.
    app.kill_container("app");
    app.wait_until_running("app", 1);
    check("app");
    app.kill_daemon();
    check("daemon-again");
    let counts = app.mount_counts();
    for restarts in 1..=2 {
        app.kill_container(SIDECAR);
        app.wait_until_running(SIDECAR, restarts);
        check(&format!("sidecar-{restarts}"));
        assert_eq!(app.mount_counts(), counts);
    }
    assert_eq!(app.status("app")["restartCount"], 1);

    // The sandbox goes too, so the init containers run again, beside the dead mounts.
    NODE.shell(&format!("echo 1 >{}/cgroup.kill", app.pod_cgroup())).success();
    app.wait_until_running("app", 2);
    check("sandbox");

    app.delete(&[]);
    assert_eq!(fixture.shell("cat hello sub/name note tenants/blue/name; ls sub"), "hello\nsub\nnote\nblue\nname\n");
}
