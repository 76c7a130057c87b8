//! The chart's DaemonSet, on the node.

use std::path::PathBuf;
use std::{env, fs};

use podsmith_api::json::items;
use podsmith_testbed::{patiently, render_chart};
use serde_json::{Value, json};

use crate::pods::TestPod;
use crate::support::NODE;

const SELECTOR: &str = "app.kubernetes.io/component=fuse-node";

/// Installs the node plugin from an image that holds only the static program.
pub fn install() {
    let root = NODE.dir().join("node-plugin-image");
    fs::create_dir_all(root.join("run")).expect("make a folder");
    let program = PathBuf::from(env::var_os("PODSMITH_FUSE").expect("PODSMITH_FUSE is set by `make test-node`"));
    fs::copy(program, root.join("podsmith-fuse")).expect("copy the program");
    // Unique, so that a node that is kept for many runs takes each new build.
    let tag = std::process::id().to_string();
    NODE.load_image(&[&format!("localhost/node-plugin:{tag}")], &root, None);

    let image = json!({"registry": "localhost", "repository": "node-plugin", "tag": tag});
    let values = json!({"image": image, "nodePlugin": {"enabled": true}});
    for object in render_chart(&values, &["--show-only=templates/node-plugin.yaml"]).expect("the chart renders") {
        NODE.within("kube-system").apply(&object.to_string());
    }
    wait_until_registered();
}

/// Waits for the node plugin's pod to run, and returns it.
pub fn pod() -> TestPod {
    let namespace = NODE.namespace_named("kube-system");
    let pod = patiently("the node plugin runs", || {
        namespace.pods(SELECTOR).pop().filter(|pod| pod["status"]["containerStatuses"][0]["started"] == true)
    });
    TestPod::of(&namespace, &pod).keep_on_failure()
}

/// Makes the DaemonSet leave the node or come back, as in an upgrade.
pub fn set_scheduled(is_scheduled: bool) {
    let namespace = NODE.namespace_named("kube-system");
    let selector = json!({"example.com/nowhere": if is_scheduled { Value::Null } else { json!("true") }});
    namespace.patch("DaemonSet", "podsmith-fuse", &json!({"spec": {"template": {"spec": {"nodeSelector": selector}}}}));
    if is_scheduled {
        wait_until_registered();
    } else {
        patiently("the node plugin has gone", || namespace.pods(SELECTOR).is_empty() && !is_registered());
    }
}

pub fn wait_until_registered() {
    pod();
    patiently("the kubelet has registered the node plugin", is_registered);
}

fn is_registered() -> bool {
    let nodes = NODE.list("CSINode", "");
    nodes.iter().flat_map(|node| items(&node["spec"]["drivers"])).any(|driver| driver["name"] == "fuse.podsmith.dev")
}
