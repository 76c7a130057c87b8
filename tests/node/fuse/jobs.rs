//! The mount is there before a Job's first container, and does not hold up its end.

use serde_json::{Value, json};

use crate::pods::{Fixture, IMAGE, TestPod, pod, volume};
use crate::support;

pub fn job(name: &str, pod: &Value) -> Value {
    let mut template = json!({"spec": pod["spec"]});
    template["spec"]["restartPolicy"] = json!("Never");
    let spec = json!({"backoffLimit": 0, "template": template});
    json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": spec})
}

/// Jobs that succeed are tested in `profiles.rs`.
#[test]
fn an_init_container_waits_for_a_slow_daemon_and_a_job_that_fails_ends() {
    let _lock = support::lock_shared();
    let fixture = Fixture::new("job");
    let mut pod = pod(&[volume("data", "slow")], "cat /data/copy; exit 1");
    let mounts = pod["spec"]["containers"][0]["volumeMounts"].clone();
    let command = ["cp", "/data/hello", "/data/copy"];
    pod["spec"]["initContainers"] =
        json!([{"name": "copy", "image": IMAGE, "command": command, "volumeMounts": mounts}]);
    fixture.create(&job("bad", &pod));

    let app = TestPod::of_job(&fixture.namespace, "bad");
    app.wait_for_phase("Failed");
    assert_eq!(app.log("app"), "hello\n");
    support::patiently("the Job has ended", || fixture.namespace.get("Job", "bad")["status"]["failed"] == 1);
    app.wait_until_unmounted();
    assert_eq!(fixture.shell("cat hello copy"), "hello\nhello\n");
}
