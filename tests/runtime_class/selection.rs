//! Which executor a pod gets.

use podsmith_testbed::{eventually, name};
use serde_json::json;

use crate::bed::*;

#[test]
fn the_first_rule_that_applies_decides() {
    let rows: [(&str, &[(&str, &str)], _, _); 9] = [
        ("nothing", &[], None, ""),
        ("the pod's label", &[], Some("vm"), "kata"),
        ("the namespace's label", &[(EXECUTOR, "plain")], None, "plain"),
        ("the pod's label over the namespace's", &[(EXECUTOR, "plain")], Some("vm"), "kata"),
        ("a selector", &[("tier", "web")], None, "right"),
        ("the first selector by name", &[("tier", "batch")], None, "left"),
        ("the namespace's label over a selector", &[("tier", "batch"), (EXECUTOR, "plain")], None, "plain"),
        ("the pod's label over a selector", &[("tier", "batch")], Some("vm"), "kata"),
        ("an enforced label over the pod's", &[(EXECUTOR, "proxied")], Some("vm"), "plain"),
    ];
    for (what, labels, executor, expected) in rows {
        assert_eq!(class(&namespace(labels).create(&pod(executor))), expected, "{what}");
    }
}

#[test]
fn a_workloads_label_reaches_its_pods() {
    let namespace = namespace(&[]);
    for kind in ["Deployment", "ReplicaSet", "StatefulSet", "Job"] {
        let name = kind.to_lowercase();
        let stored = namespace.create(&workload(kind, &name, Some("vm"), 1, json!({})));
        assert!(stored["spec"]["template"]["spec"]["runtimeClassName"].is_null(), "{kind}");
        let pod = &namespace.wait_for_pods(&format!("app={name}"), 1)[0];
        assert_eq!(class(pod), "kata", "{kind}");
        assert_eq!(pod["metadata"]["annotations"]["podsmith.dev/mutated-by"], "runtime-class", "{kind}");
    }
}

#[test]
fn a_pods_own_class_is_kept_and_its_containers_are_left_alone() {
    let own = with(pod(Some("spin")), json!({"spec": {"runtimeClassName": "kata"}}));
    let admitted = namespace(&[]).try_create(&own).unwrap();
    assert_eq!(class(&admitted.object), "kata");
    let container = &admitted.object["spec"]["containers"][0];
    assert!(container["command"].is_null() && container["env"].is_null(), "{container}");
    assert_says(&admitted.warnings.join("\n"), &[r#"executor "spin" is not applied"#, r#""kata""#]);
}

#[test]
fn an_unknown_executor_lists_the_known_ones() {
    let known = ["unknown executor \"sandbx\"", "did you mean \"sandbox\"?", "plain, proxied, sandbox, spin"];
    let message = refusal(&namespace(&[]), &workload("Deployment", "web", Some("sandbx"), 1, json!({})));
    assert_says(&message, &known);
    assert_says(&message, &["metadata.labels[podsmith.dev/executor]"]);
    assert!(!message.contains("spec.template"), "{message}");

    let mislabelled = namespace(&[(EXECUTOR, "sandbx")]);
    let message = refusal(&mislabelled, &pod(None));
    assert_says(&message, &known);
    assert_says(&message, &[&format!("of namespace {}", mislabelled.name())]);

    assert_says(&refusal(&namespace(&[]), &pod(Some(""))), &["unknown executor \"\""]);
}

#[test]
fn a_long_class_name_still_gives_a_valid_label() {
    let pod = namespace(&[]).create(&pod(Some("long")));
    assert_says(pod["spec"]["runtimeClassName"].as_str().unwrap(), &["any-label.example"]);
    assert_says(pod["metadata"]["labels"][CLASS].as_str().unwrap(), &["a-class-whose-name-is-too-long"]);
}

#[test]
fn a_selector_may_not_use_the_class_label() {
    let labels = json!({CLASS: "left"});
    let selecting =
        json!({"spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}}}});
    let deployment = with(workload("Deployment", "web", Some("halves"), 1, json!({})), selecting);
    assert_says(&refusal(&namespace(&[]), &deployment), &[CLASS, "select by other labels"]);
}

#[test]
fn admitting_pods_makes_no_api_call() {
    let (quiet, selected) = (namespace(&[]), namespace(&[("tier", "batch")]));
    // Watch events arrive in order, so once podsmith has seen this later label, it has cached both namespaces.
    let last = namespace(&[(EXECUTOR, "vm")]);
    assert_eq!(class(&last.dry_run(&pod(None))), "kata");
    BED.cluster.patch("Namespace", last.name(), &json!({"metadata": {"labels": {EXECUTOR: "plain"}}}));
    eventually("the watch has caught up", || class(&last.dry_run(&pod(None))) == "plain");

    let two_containers = json!({"containers": [container("app"), container("logs")]});
    for (namespace, expected) in [(quiet, ""), (selected, "left")] {
        let owner = namespace.create(&workload("ReplicaSet", "web", None, 10, two_containers.clone()));
        assert!(namespace.wait_for_pods("app=web", 10).iter().all(|pod| class(pod) == expected));
        let reads: Vec<_> = (BED.cluster.podsmith_requests().into_iter())
            .filter(|request| {
                request.verb == "get" && [&*request.namespace, &*request.name].contains(&namespace.name())
            })
            .collect();
        assert_eq!(reads, [], "for the pods of {} with class {expected:?}", name(&owner));
    }
}
