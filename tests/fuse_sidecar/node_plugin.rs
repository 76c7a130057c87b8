//! What `status` and `uninstall` say of the node plugin. Hand-made objects play the kubelet's part.

use std::process::Command;

use podsmith_testbed::{ControlPlane, Options, Output, Podsmith, checkout_dir, eventually, yaml};
use serde_json::json;

use crate::support::{PODSMITH, pod};

#[test]
fn status_reports_a_missing_node_plugin_and_uninstall_stops_for_fuse_pods() {
    let cluster = ControlPlane::start();
    let podsmith = Podsmith::start(PODSMITH, &cluster, Options::new().config(include_str!("config.yaml")));
    let run = |args: &[&str]| Output::of(Command::new(PODSMITH).args(args).env("KUBECONFIG", cluster.kubeconfig()), "");
    let expect_status = |code: i32, words: &str| {
        eventually(words, || {
            let status = run(&["status", "--all"]);
            let is_right = status.status.code() == Some(code) && status.stdout.contains(words);
            if is_right { Ok(()) } else { Err(status.stdout + &status.stderr) }
        });
    };
    expect_status(1, "the node plugin is not installed");

    let manifests = checkout_dir().join("manifests/install/node-plugin").display().to_string();
    cluster.within("kube-system").kubectl(&["apply", "-k", &manifests], "").success();
    cluster.create(&yaml("{apiVersion: storage.k8s.io/v1, kind: CSINode, metadata: {name: one}, spec: {drivers: []}}"));
    let namespace = cluster.namespace_named("ml");
    namespace.create(&pod("nodeName: one"));
    expect_status(1, "ml/app has a FUSE volume, and its node one has no node plugin");
    let drivers = json!({"spec": {"drivers": [{"name": "fuse.podsmith.dev", "nodeID": "one"}]}});
    cluster.patch("CSINode", "one", &drivers);
    expect_status(0, "the node plugin is registered on 1 of 1 nodes");

    let config = include_str!("config.yaml");
    podsmith.set_config(&config.replacen("prefix: {default: \"\"}", "prefix: {default: edited}", 1));
    expect_status(1, "ml/app lacks what fuse-sidecar would give it now");
    podsmith.set_config(config);

    let refused = run(&["uninstall"]);
    assert_eq!(refused.status.code(), Some(1), "{}", refused.stdout);
    assert!(refused.stderr.contains("ml/app") && refused.stderr.contains("--force"), "{}", refused.stderr);
    assert!(cluster.try_get("MutatingWebhookConfiguration", "podsmith").is_some());

    // What podsmith 0.1 made of a pod is left as it is, and needs no node plugin.
    let sidecar = "{name: podsmith-fuse-data, image: fuse, restartPolicy: Always, securityContext: {privileged: true}}";
    let mut old =
        pod(&format!("nodeName: two, volumes: [{{name: data, emptyDir: {{}}}}], initContainers: [{sidecar}]"));
    old["metadata"]["name"] = json!("old");
    namespace.create(&old);
    expect_status(1, "ml/old still has a privileged FUSE sidecar");
    namespace.kubectl(&["delete", "pod", "app", "--force", "--grace-period=0"], "").success();
    run(&["uninstall"]).success();

    cluster.create(&yaml("{apiVersion: v1, kind: Node, metadata: {name: one, labels: {kubernetes.io/os: linux}}}"));
    expect_status(1, "0 of the node plugin's 1 pods are ready");
}
