//! A serverless pod reads a Fluid dataset through its injected sidecar, on a real kubelet. `make test-node` runs this.

use std::path::PathBuf;

use podsmith_api::json::items;
use podsmith_testbed::{Namespace, Node, documents, eventually, patiently, read, yaml};
use serde_json::{Value, json};

const PODSMITH: &str = env!("CARGO_BIN_EXE_podsmith");
const SIDECAR: &str = "fluid-fuse-0";

#[test]
fn a_serverless_pod_reads_a_file_through_a_legacy_and_a_native_sidecar() {
    let node = Node::attach();
    let images = PathBuf::from(std::env::var_os("FUSE_IMAGES").expect("FUSE_IMAGES is set by `make test-node`"));
    node.load_image(&["registry.example/bindfs:1"], &images.join("thin"), None);
    node.install_crd(&podsmith_testbed::fluid::crds());

    for (mode, list) in [("legacy", "containers"), ("native-sidecar", "initContainers")] {
        let config = read("manifests/examples/fluid/config.yaml").replace("Mode: legacy", &format!("Mode: {mode}"));
        let podsmith = node.serve(PODSMITH, &config);
        let namespace = node.namespace(mode);
        create_dataset(&namespace);

        let mut pod = yaml(&example("pod", &namespace));
        pod["spec"]["restartPolicy"] = json!("Never");
        pod["spec"]["containers"][0]["image"] = json!("localhost/busybox:1");
        pod["spec"]["containers"][0]["command"] = json!(["sh", "-c", "cat /data/hello; grep ' /data ' /proc/mounts"]);
        eventually("the pod would get its sidecar", || {
            namespace.try_dry_run(&pod).is_ok_and(|admitted| admitted.object["spec"][list][0]["name"] == SIDECAR)
        });
        namespace.create(&pod);

        let exit_code = patiently("the app has ended", || app_exit_code(&namespace.get("Pod", "reader")));
        let log = namespace.kubectl(&["logs", "reader", "--container=app"], "").success();
        assert!(exit_code == 0 && log.starts_with("hello\n") && log.contains(" /data fuse"), "{mode}: {log}");
        if list == "initContainers" {
            patiently("the sidecar lets the pod end", || {
                namespace.get("Pod", "reader")["status"]["phase"] == "Succeeded"
            });
        }
        namespace.kubectl(&["delete", "pod", "reader", "--grace-period=2"], "").success();
        podsmith.send_sigterm();
        podsmith.wait_for_exit();
    }
}

fn example(file: &str, namespace: &Namespace) -> String {
    read(&format!("manifests/examples/fluid/{file}.yaml")).replace("studio", namespace.name())
}

/// No node has the DaemonSet's label, so only the sidecar can mount the dataset.
fn create_dataset(namespace: &Namespace) {
    for object in documents(&example("dataset", namespace)) {
        namespace.create(&object);
    }
}

fn app_exit_code(pod: &Value) -> Result<i64, String> {
    let app = items(&pod["status"]["containerStatuses"]).iter().find(|status| status["name"] == "app");
    app.and_then(|app| app["state"]["terminated"]["exitCode"].as_i64()).ok_or_else(|| pod["status"].to_string())
}
