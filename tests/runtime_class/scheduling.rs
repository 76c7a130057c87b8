//! A class's scheduling and overhead, against the pod's.

use serde_json::{Value, json};

use crate::bed::*;

fn deployment(executor: &str, spec: Value) -> Value {
    workload("Deployment", "web", Some(executor), 1, spec)
}

fn in_pool(pool: &str) -> Value {
    let term = json!({"matchExpressions": [{"key": "pool", "operator": "In", "values": [pool]}]});
    let required = json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}});
    json!({"affinity": {"nodeAffinity": required}})
}

#[test]
fn a_conflict_with_any_possible_class_is_refused_on_the_workload() {
    let namespace = namespace(&[]);
    for (pool, node, other) in [("gvisor-v1", "old-node", "gvisor-v2"), ("gvisor-v2", "new-node", "gvisor-v1")] {
        let rows = [
            (json!({"nodeSelector": {"pool": pool}}), "spec.template.spec.nodeSelector.pool"),
            (json!({"nodeName": node}), "spec.template.spec.nodeName"),
            (in_pool(pool), "spec.template.spec.affinity.nodeAffinity"),
        ];
        for (spec, field) in rows {
            let message = refusal(&namespace, &deployment("sandbox", spec));
            assert_says(&message, &[field, &format!("RuntimeClass {other:?} runs only on nodes with pool={other}")]);
            assert!(!message.contains(&format!("RuntimeClass {pool:?}")), "{message}");
        }
    }
}

#[test]
fn constraints_that_every_class_can_meet_are_admitted() {
    let namespace = namespace(&[]);
    let rows = [
        ("sandbox", json!({"nodeSelector": {"disk": "nvme"}})),
        ("sandbox", json!({"runtimeClassName": "gvisor-v2", "nodeName": "new-node"})),
        ("drained", json!({"nodeSelector": {"pool": "gvisor-v1"}})),
        ("drained", json!({"nodeName": "old-node"})),
        ("drained", in_pool("gvisor-v1")),
        ("plain", json!({"nodeName": "no-such-node"})),
    ];
    for (executor, spec) in rows {
        assert_eq!(warnings(&namespace, &deployment(executor, spec.clone())), "", "{executor} with {spec}");
    }
}

#[test]
fn a_conflict_is_refused_in_a_selected_namespace_and_on_a_bare_pod() {
    let on_new_node = json!({"nodeName": "new-node"});
    let unlabelled = workload("Deployment", "web", None, 1, on_new_node.clone());
    assert_says(&refusal(&namespace(&[("trust", "low")]), &unlabelled), &["spec.template.spec.nodeName"]);
    let bare = with(pod(Some("drained")), json!({"spec": on_new_node}));
    assert_says(&refusal(&namespace(&[]), &bare), &["spec.nodeName", "pool=gvisor-v1"]);
}

#[test]
fn an_instance_templates_conflict_is_refused_on_the_workload() {
    let namespace = namespace(&[]);
    for kind in ["StatefulSet", "Deployment"] {
        for (instance, field) in [("nodeSelector: {pool: gpu}", "nodeSelector"), ("nodeName: new-node", "nodeName")] {
            let list = format!("[{{name: first, labels: {{a: b}}}}, {{name: special, {instance}}}]");
            let annotated = json!({"metadata": {"annotations": {"podsmith.dev/instances": list}}});
            let workload = with(workload(kind, "db", Some("drained"), 3, json!({})), annotated);
            assert_says(&refusal(&namespace, &workload), &[field, "pool=gvisor-v1"]);
        }
    }
}

#[test]
fn a_missing_class_or_node_is_a_warning() {
    let namespace = namespace(&[]);
    let missing_class = warnings(&namespace, &deployment("half-missing", json!({})));
    assert_says(&missing_class, &[r#"RuntimeClass "absent" does not exist"#]);
    let missing_node = warnings(&namespace, &deployment("drained", json!({"nodeName": "later"})));
    assert_says(&missing_node, &[r#"nodeName "later" is not a node yet"#, "pool=gvisor-v1"]);
}

#[test]
fn overhead_follows_the_class() {
    let namespace = namespace(&[]);
    let kata = json!({"cpu": "250m", "memory": "160Mi"});
    let rows = [("vm", Value::Null, &kata), ("vm", json!({"cpu": "1"}), &kata), ("plain", kata.clone(), &Value::Null)];
    for (executor, written, expected) in rows {
        let pod = namespace.create(&with(pod(Some(executor)), json!({"spec": {"overhead": written}})));
        assert_eq!(&pod["spec"]["overhead"], expected, "{executor} with {written}");
    }
}
