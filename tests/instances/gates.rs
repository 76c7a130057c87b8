//! A counted pod starts only once the leader has confirmed its template.

use podsmith_api::json::items;
use podsmith_testbed::{PodState, eventually, name, yaml};
use serde_json::{Value, json};

use crate::support::*;

#[test]
fn a_pod_with_a_node_name_is_bound_to_that_node_unless_a_policy_forbids_it() {
    let namespace = cluster().namespace("node-name");
    let policy = |kind: &str, spec: Value| {
        let version = "admissionregistration.k8s.io/v1";
        cluster().create(&json!({"apiVersion": version, "kind": kind, "metadata": {"name": "node-name"}, "spec": spec}))
    };
    let rules = json!([{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]}]);
    let check =
        json!({"expression": "object.spec.?nodeName.orValue('') != 'reserved'", "message": "that node is reserved"});
    policy("ValidatingAdmissionPolicy", json!({"matchConstraints": {"resourceRules": rules}, "validations": [check]}));
    policy("ValidatingAdmissionPolicyBinding", json!({"policyName": "node-name", "validationActions": ["Deny"]}));
    let on_reserved = yaml(
        "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {nodeName: reserved, containers: [{name: c, image: c}]}}",
    );
    eventually("the policy is in force", || namespace.try_dry_run(&on_reserved).is_err());

    let list = "[{name: a, nodeName: first}, {name: b, nodeName: reserved}]";
    let web =
        Web::create_in(namespace, &with(web("Deployment", 3, list), "spec: {template: {spec: {nodeName: other}}}"));
    web.wait_for_event("InstanceBlocked", "that node is reserved");
    for pod in web.wait_for_split("a=1 base=1") {
        assert_eq!(pod["spec"]["nodeName"], if template(&pod) == "a" { "first" } else { "other" });
    }
    let [held] = web.pods(GATED).try_into().unwrap();
    assert_eq!((template(&held), &held["spec"]["nodeName"]), ("b", &Value::Null));
}

#[test]
fn a_base_pod_stands_in_while_a_pod_that_failed_behind_the_gate_has_the_instance_name() {
    let web = Web::create(&with(web("ReplicaSet", 0, ""), MANUAL));
    let mut holder = with(web.stored()["spec"]["template"].take(), "{apiVersion: v1, kind: Pod}");
    // With no label on it, the leader does not see this gate.
    holder["metadata"]["name"] = "leader".into();
    holder["metadata"]["labels"]["app"] = "other".into();
    holder["spec"]["schedulingGates"] = json!([{"name": LIST}]);
    web.namespace.create(&holder);
    web.mark_pod("leader", PodState::Failed);
    let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "uid": uid(&web.stored()), "controller": true});
    web.patch("Pod", "leader", &json!({"metadata": {"ownerReferences": [owner], "labels": {"app": "web"}}}));

    web.change(
        &json!({"metadata": {"annotations": {LIST: "[{name: a, instanceName: leader}]"}}, "spec": {"replicas": 1}}),
    );
    eventually("a base pod may start", || web.released().iter().any(|pod| name(pod) != "leader"));
}

#[test]
fn other_gates_stay_and_a_base_pod_keeps_no_trace() {
    let own_gate = "spec: {template: {spec: {schedulingGates: [{name: example.com/quota}]}}}";
    let web = Web::create(&with(web("Deployment", 2, "[{name: a}]"), own_gate));
    for pod in web.wait_for_split("a=1 base=1") {
        assert_eq!(pod["spec"]["schedulingGates"], json!([{"name": "example.com/quota"}]));
        assert_eq!(pod["metadata"]["annotations"].is_null(), template(&pod) == "base");
    }
}

#[test]
fn a_cron_jobs_counted_pods_are_released() {
    let web = Web::create(&json!({
        "apiVersion": "batch/v1",
        "kind": "CronJob",
        "metadata": {"name": "web", "annotations": {LIST: "[{name: a, replicas: 50%}]"}},
        "spec": {"schedule": "@yearly", "suspend": true, "jobTemplate": {"spec": web("Job", 4, "")["spec"]}},
    }));
    web.kubectl(&["create", "job", "now", "--from=cronjob/web"], "").success();
    web.wait_for_split("a=2 base=2");
}

#[test]
fn a_pod_that_has_no_owner_is_released() {
    let namespace = cluster().namespace("orphan");
    let mut pod = with(web("Deployment", 1, "")["spec"]["template"].take(), "{apiVersion: v1, kind: Pod}");
    pod["metadata"] = json!({"name": "orphan", "labels": {GATED: "true"}});
    pod["spec"]["schedulingGates"] = json!([{"name": LIST}]);
    namespace.create(&pod);
    let [released] = namespace.wait_for_pods(&format!("!{GATED}"), 1).try_into().unwrap();
    assert_eq!((name(&released), items(&released["spec"]["schedulingGates"])), ("orphan", &[][..]));
}
