//! When a namespace or a plugin leaves, podsmith's gates, finalizers and status annotations go, and nothing else does.

use podsmith_api::json::items;
use podsmith_testbed::manifest::pod;
use podsmith_testbed::{Broker, Namespace, Options, PODSMITH_NAMESPACE, Podsmith, eventually};
use serde_json::{Value, json};

use crate::bed::*;

const NAMESPACES: [&str; 3] = ["unlabelled", "unlisted", "disabled"];

/// A bound claim whose deletion would deprovision it, a gated pod, and a workload with a status.
fn populate(namespace: &Namespace) {
    let data = json!({
        "claim-id": "db", "action": "create", "service-name": "postgres", "plan-name": "small",
        "target-name": "db", "deletion-policy": "delete",
    });
    let metadata = json!({"name": "db", "labels": {"type": "service-plan-claim"}});
    namespace.create(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}));
    let waiting = "{metadata: {annotations: {podsmith.dev/claims: absent}}, spec: {schedulingGates: [{name: example.com/quota}]}}";
    namespace.create(&pod("waiting", waiting));
    namespace.create(&replicated("Deployment", "api", 1, "[{name: a, image: 'app:2'}]", "", ""));
    eventually("the claim is bound", || namespace.get("ConfigMap", "db")["data"]["status"] == "bound");
    wait_for_status(namespace, "Deployment", "api", "Current");
    assert_eq!(held(namespace), [true, true]);
}

/// Whether the pod has podsmith's gate, and the claim its finalizer.
fn held(namespace: &Namespace) -> [bool; 2] {
    let gates = namespace.get("Pod", "waiting")["spec"]["schedulingGates"].take();
    assert_eq!(gates[0]["name"], "example.com/quota", "another program's gate stays");
    [items(&gates).len() > 1, !items(&namespace.get("ConfigMap", "db")["metadata"]["finalizers"]).is_empty()]
}

#[track_caller]
fn wait_until_released(namespace: &Namespace) {
    eventually(&format!("{} is released", namespace.name()), || held(namespace) == [false, false]);
}

#[test]
fn gates_finalizers_and_status_annotations_are_released_and_instances_and_records_stay() {
    let (cluster, broker) = (new_cluster(), Broker::start());
    let home = cluster.namespace_named(PODSMITH_NAMESPACE);
    home.create(&broker.secret("broker-auth"));
    let all = NAMESPACES.map(|name| cluster.namespace_named(name));
    let [unlabelled, unlisted, disabled] = &all;
    let config =
        |plugins: Value| json!({"namespaceSelector": {"matchLabels": {LABEL: "true"}}, "plugins": plugins}).to_string();
    let serving = |namespaces: &[&str]| {
        let brokers = json!({"main": {"url": broker.url(), "credentialsSecret": "broker-auth"}});
        config(json!({"claims": {"enabled": true, "namespaces": namespaces, "brokers": brokers}}))
    };
    let podsmith = Podsmith::start(PODSMITH, &cluster, Options::new().config(serving(&NAMESPACES)).without_probe());
    for namespace in &all {
        adopt(namespace);
        populate(namespace);
    }
    let records = || home.list("ConfigMap", "podsmith.dev/record").len();

    set_adopted(unlabelled, false);
    wait_until_released(unlabelled);
    wait_for_status(unlabelled, "Deployment", "api", "");
    assert_eq!([held(unlisted), held(disabled)], [[true, true]; 2]);
    adopt(unlabelled);
    eventually("the claim is held again", || held(unlabelled)[1]);
    wait_for_status(unlabelled, "Deployment", "api", "Current");
    set_adopted(unlabelled, false);
    wait_until_released(unlabelled);
    unlabelled.delete("Namespace", unlabelled.name());

    // As with Helm, podsmith loses its Role there with the same edit.
    podsmith.set_config(&serving(&["disabled"]));
    wait_until_released(unlisted);
    unlisted.delete("ConfigMap", "db");
    assert!(unlisted.try_get("ConfigMap", "db").is_none());

    // The last plugins go while no replica runs, and status says what is stranded.
    podsmith.kill();
    let off = json!({"enabled": false});
    let nothing =
        config(json!({"instances": {"mode": "audit"}, "runtime-class": off, "fuse-sidecar": off, "pod-group": off}));
    podsmith.set_config(&nothing);
    home.patch("ConfigMap", "podsmith-last-good", &json!({"data": {"config.yaml": nothing}}));
    let stranded = [
        "the gate of the pod disabled/waiting",
        "the finalizer of the claim disabled/db",
        "of the Deployment disabled/api",
    ];
    assert_says(&findings(&cluster, "problems").concat(), &stranded);
    assert_says(&command(&cluster, &["sync", "--dry-run"]).success(), &stranded);
    assert_eq!(held(disabled), [true, true]);

    podsmith.restart();
    wait_until_released(disabled);
    wait_for_status(disabled, "Deployment", "api", "");
    wait_until_all_is_well(&cluster);

    // What the leader may not release, `sync` can with the user's permissions.
    disabled.delete("RoleBinding", "podsmith-release");
    disabled.patch("ConfigMap", "db", &json!({"metadata": {"finalizers": ["podsmith.dev/claims"]}}));
    command(&cluster, &["sync", "-n", "disabled"]).success();
    assert_eq!(held(disabled), [false, false]);

    disabled.delete("Namespace", disabled.name());
    for namespace in [unlabelled, disabled] {
        eventually("the namespace is gone", || cluster.try_get("Namespace", namespace.name()).is_none());
    }
    eventually("podsmith's own Role is gone", || unlisted.try_get("RoleBinding", "podsmith-release").is_none());
    assert!(unlisted.try_get("Role", "podsmith-release").is_none());
    let state = broker.state();
    assert_eq!([items(&state["instances"]).len(), items(&state["provisioned"]).len(), records()], [3; 3], "{state}");
}
