//! No mount depends on the node plugin or the kubelet, and no pod on another's daemon.

use serde_json::json;

use crate::node_plugin;
use crate::pods::{Fixture, IDLE, SIDECAR, pod, volume};
use crate::support::{self, NODE};

/// Logs a line for each read that fails or gives something else.
const READER: &str = "trap exit TERM; while :; do read -r word </data/hello && [ $word = hello ] || echo missed; \
                      sleep 1 & wait; done";

/// Kills the node plugin's container, runs `meanwhile`, and waits for the kubelet to restart the container.
fn kill_node_plugin(meanwhile: impl FnOnce()) {
    let plugin = node_plugin::pod();
    let restarts = plugin.status("node-plugin")["restartCount"].as_u64().expect("a count");
    plugin.kill_container("node-plugin");
    meanwhile();
    plugin.wait_until_running("node-plugin", restarts + 1);
}

#[test]
fn a_reading_app_survives_restarts_of_the_daemon_the_node_plugin_and_the_kubelet() {
    let _lock = support::lock_exclusive();
    let fixture = Fixture::new("restarts");
    let app = fixture.start(&pod(&[volume("data", "folder")], READER));
    let daemon = || NODE.shell(&app.find_daemon()).success();
    let first_daemon = daemon();

    (0..3).for_each(|_| kill_node_plugin(|| ()));
    node_plugin::set_scheduled(false);
    let waiting = fixture.create_pod(&pod(&[volume("data", "folder")], IDLE));
    waiting.wait_for_event("fuse.podsmith.dev not found in the list of registered CSI drivers");
    assert!(waiting.status("app")["containerID"].is_null());
    node_plugin::set_scheduled(true);
    waiting.wait_until_running("app", 0);

    NODE.shell(
        "old=$(cat /run/kubelet.pid); kill -9 $old; while [ -e /proc/$old/fd/1 ]; do sleep 1; done; start-kubelet",
    )
    .success();
    // Only the new kubelet can finish this, from the volumes that it finds on disk.
    waiting.delete(&[]);
    assert_eq!((app.log("app"), daemon()), (String::new(), first_daemon), "a running mount was disturbed");

    app.crash_and_recover();
    let counts = app.mount_counts();
    // Kill the daemon while the node plugin is down, so that its replacement has to wait to mount.
    for _ in 0..2 {
        kill_node_plugin(|| app.kill_daemon());
        app.wait_until_prints("cat /data/hello", "hello\n");
    }
    (3..20).for_each(|_| _ = app.crash_and_recover());
    assert_eq!(app.mount_counts(), counts);
    assert_eq!(app.log(SIDECAR).matches("was killed").count(), 20);
    assert_eq!([&app.status("app")["restartCount"], &app.status(SIDECAR)["restartCount"]], [0, 0]);
    app.delete(&[]);
    assert_eq!(fixture.shell("cat hello"), "hello\n");
}

#[test]
fn a_hung_daemon_blocks_no_other_pod_nor_the_node_plugin_nor_its_own_deletion() {
    let _lock = support::lock_exclusive();
    let fixture = Fixture::new("hung");
    let mut stuck = pod(&[volume("data", "folder")], IDLE);
    stuck["spec"]["terminationGracePeriodSeconds"] = json!(1);
    let hung = fixture.start(&stuck);
    NODE.shell(&format!("kill -STOP $({})", hung.find_daemon())).success();
    let listing = format!("{}; timeout -s KILL 2 ls /proc/$app/root/data", hung.find_app());
    assert!(!NODE.shell(&listing).status.success(), "the daemon still answers");
    NODE.shell(&format!("{}; nsenter -t $app -m -p ls /data </dev/null >/dev/null 2>&1 &", hung.find_app())).success();

    kill_node_plugin(|| ());
    let other = fixture.start(&pod(&[volume("data", "folder")], IDLE));
    other.crash_and_recover();
    other.delete(&[]);
    hung.delete(&[]);
}
