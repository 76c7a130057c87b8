//! A proxy that a mesh put first never gets what is meant for the app.

use podsmith_testbed::manifest::{pod, workload};
use serde_json::{Value, json};

use crate::support::{CONFIG, read};

fn behind_a_proxy(mut pod: Value) -> Value {
    pod["spec"]["containers"].as_array_mut().expect("containers").insert(0, json!({"name": "proxy", "image": "proxy"}));
    pod
}

#[test]
fn a_daemon_sets_first_container_is_found_from_its_template() {
    let offline = podsmith::offline(&read(CONFIG), vec![workload("DaemonSet", "agent", "", "")]).unwrap();
    let metadata = r#"metadata:
        labels: {podsmith.dev/executor: spin}
        annotations: {podsmith.dev/instances: '[{name: a, image: "app:2"}]'}
        ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: agent, controller: true}]"#;
    let containers = offline.admit(&behind_a_proxy(pod("agent-x", metadata))).object["spec"]["containers"].take();
    assert_eq!(
        containers,
        json!([{"name": "proxy", "image": "proxy"}, {"name": "app", "image": "app:2", "command": ["/"]}])
    );
}

#[test]
fn a_bare_pods_claim_stays_with_the_container_that_got_it() {
    let offline = podsmith::offline(&read("manifests/examples/claims/config.yaml"), Vec::new()).unwrap();
    let first = offline.admit(&pod("p", "metadata: {namespace: shop, annotations: {podsmith.dev/claims: db}}"));
    assert!(first.object["spec"]["containers"][0]["volumeMounts"].is_array(), "{:?}", first.refusals);
    assert_eq!(offline.admit(&behind_a_proxy(first.object)).patch, Vec::<Value>::new());
}
