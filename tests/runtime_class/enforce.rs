//! Nothing that a pod's author writes avoids an enforced executor.

use podsmith_api::json::items;
use podsmith_testbed::name;
use serde_json::{Value, json};

use crate::bed::*;

const LOW_TRUST: (&str, &str) = ("trust", "low");

#[track_caller]
fn assert_sandboxed(pod: &Value, what: &str) {
    assert!(["gvisor-v1", "gvisor-v2"].contains(&class(pod)), "{what}: {pod}");
    assert_eq!(pod["spec"]["nodeSelector"]["pool"], class(pod), "{what}");
    assert!(pod["spec"]["overhead"].is_null(), "{what}: {pod}");
}

#[test]
fn the_class_is_set_whatever_the_pod_says() {
    let namespace = namespace(&[LOW_TRUST, (EXECUTOR, "proxied")]);
    for name in ["sandbox", "mine"] {
        namespace.create(&spin_app_executor(name, json!({"createDeployment": false})));
    }
    let label = |key: &str, value: &str| json!({"metadata": {"labels": {key: value}}});
    let annotation = |key: &str, value: &str| json!({"metadata": {"annotations": {key: value}}});
    let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "gone", "uid": "1", "controller": true});
    let rows = [
        ("nothing", json!({})),
        ("another executor", label(EXECUTOR, "plain")),
        ("another enforced executor", label(EXECUTOR, "proxied")),
        ("an unknown executor", label(EXECUTOR, "none")),
        ("an empty executor", label(EXECUTOR, "")),
        ("a SpinAppExecutor", label(EXECUTOR, "mine")),
        ("a SpinAppExecutor of the same name", label(EXECUTOR, "sandbox")),
        ("the class label", label(CLASS, "kata")),
        ("required: false", label("podsmith.dev/required", "false")),
        ("mutated-by", annotation("podsmith.dev/mutated-by", "runtime-class")),
        ("copied", annotation("podsmith.dev/copied", EXECUTOR)),
        ("containers", annotation(CONTAINERS, "app")),
        ("an owner that does not exist", json!({"metadata": {"ownerReferences": [owner]}})),
        ("a deletion time", json!({"metadata": {"deletionTimestamp": "2020-01-01T00:00:00Z"}})),
        ("an allowed class's overhead", json!({"spec": {"overhead": {"cpu": "250m", "memory": "160Mi"}}})),
    ];
    for (what, changes) in rows {
        assert_sandboxed(&namespace.dry_run(&with(pod(None), changes)), what);
    }
    for list in ["", "other"] {
        assert_says(&refusal(&namespace, &with(pod(None), annotation(CONTAINERS, list))), &[CONTAINERS]);
    }
    assert_says(
        &warnings(&namespace, &pod(Some("plain"))),
        &[r#""plain" is ignored"#, r#"enforces executor "sandbox""#],
    );
}

#[test]
fn only_the_executors_classes_and_the_allowed_ones_are_admitted() {
    let own = |class: &str| json!({"runtimeClassName": class});
    for (labels, executor) in [(&[LOW_TRUST][..], None), (&[(EXECUTOR, "sandbox")], None), (&[], Some("sandbox"))] {
        let namespace = namespace(labels);
        for allowed in ["kata", "gvisor-v1", "gvisor-v2"] {
            assert_eq!(class(&namespace.dry_run(&with(pod(executor), json!({"spec": own(allowed)})))), allowed);
        }
        let marks = json!({"labels": {CLASS: "plain"}, "annotations": {"podsmith.dev/mutated-by": "runtime-class"}});
        let message = refusal(&namespace, &with(pod(executor), json!({"metadata": marks, "spec": own("plain")})));
        assert_says(
            &message,
            &["spec.runtimeClassName", r#"not allow the class "plain""#, "gvisor-v1, gvisor-v2, kata"],
        );
        let message = refusal(&namespace, &workload("Deployment", "web", executor, 1, own("plain")));
        assert_says(&message, &["spec.template.spec.runtimeClassName"]);
    }
}

#[test]
fn it_is_enforced_in_a_namespace_created_or_labelled_a_moment_ago() {
    let metadata = |labels| json!({"generateName": "fresh-", "labels": labels});
    let make = |labels| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata(labels)});
    let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "own"}});
    let earlier_labels = [None, Some(json!({})), Some(json!({EXECUTOR: "plain"})), Some(json!({"tier": "batch"}))];
    for executor in [None, Some("plain")] {
        let pod = with(pod(executor), json!({"spec": {"serviceAccountName": "own"}}));
        for earlier in &earlier_labels {
            let created = BED.cluster.create(&make(earlier.clone().unwrap_or(json!({"trust": "low"}))));
            let namespace = BED.cluster.within(name(&created));
            namespace.create(&account);
            if earlier.is_none() {
                assert_sandboxed(&namespace.create(&pod), "a new namespace");
                continue;
            }
            namespace.dry_run(&pod);
            BED.cluster.patch("Namespace", name(&created), &json!({"metadata": {"labels": {"trust": "low"}}}));
            assert_sandboxed(&namespace.create(&pod), &format!("{executor:?} after {earlier:?}"));
        }
    }
}

#[test]
fn its_variables_and_ca_reach_every_container() {
    let own = json!({
        "env": [{"name": "HTTPS_PROXY", "value": "a"}, {"name": "HTTPS_PROXY", "value": "b"}],
        "volumeMounts": [{"name": "spin-ca", "mountPath": CA_PATH}],
    });
    let changes = json!({
        "metadata": {"annotations": {CONTAINERS: "idle"}},
        "spec": {
            "containers": [container("idle"), with(container("app"), own)],
            "volumes": [{"name": "spin-ca", "emptyDir": {}}],
        },
    });
    let pod = namespace(&[]).create(&with(pod(Some("proxied")), changes));
    assert_eq!(pod["spec"]["volumes"][1]["secret"]["secretName"], "proxy-ca");
    for container in items(&pod["spec"]["containers"]) {
        let effective = items(&container["env"]).iter().rfind(|variable| variable["name"] == "HTTPS_PROXY");
        assert_eq!(effective.unwrap()["value"], "http://proxy.example:3128");
        assert_eq!(items(&container["volumeMounts"]).len(), 1);
        assert_eq!(container["volumeMounts"][0]["name"], pod["spec"]["volumes"][1]["name"]);
    }
    assert_eq!(offline(vec![]).admit(&pod).patch, [] as [Value; 0], "with the API server's defaults");
}
