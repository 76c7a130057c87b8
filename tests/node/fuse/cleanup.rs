//! A pod can always be deleted, leaves no mount, and deletes no file.

use serde_json::json;

use crate::pods::{Fixture, IDLE, SIDECAR, pod, volume};
use crate::{node_plugin, support};

#[test]
fn the_node_plugin_cleans_up_after_a_killed_sidecar_even_if_a_sub_path_was_lost() {
    let _lock = support::lock_shared();
    let fixture = Fixture::new("killed");
    let mut pod = pod(&[volume("data", "folder")], IDLE);
    pod["spec"]["containers"][0]["volumeMounts"] =
        json!([{"name": "data", "mountPath": "/data"}, {"name": "data", "mountPath": "/sub", "subPath": "sub"}]);
    let app = fixture.start(&pod);

    // A failed lookup through the wider mount makes the kernel drop the folder, which is what podsmith warns of.
    fixture.shell("rmdir sub");
    support::patiently("the lookup fails", || app.try_shell("ls -d /data/sub").is_err());
    app.kill_daemon();
    let plugin = node_plugin::pod();
    support::patiently("the loss is reported", || {
        plugin.log("node-plugin").contains("the kernel has dropped the sub-path")
    });
    app.wait_until_prints("cat /data/hello", "hello\n");

    app.kill_container(SIDECAR);
    app.delete(&["--force", "--grace-period=0"]);
    assert_eq!(fixture.shell("ls"), "hello\nsub\n");
}

#[test]
fn a_daemon_that_never_mounts_is_reported_and_its_app_never_starts() {
    let _lock = support::lock_shared();
    let app = Fixture::new("silent").create_pod(&pod(&[volume("data", "silent")], IDLE));
    app.wait_until_described(&["did not mount on $(MOUNT_PATH) within 2 s"]);
    assert!(app.status("app")["containerID"].is_null());
    app.delete(&[]);
}
