//! An edit touches only the instances concerned, and in place where the API server allows it.

use podsmith_api::json::items;
use podsmith_testbed::{PodState, eventually};
use serde_json::{Value, json};

use crate::support::*;

#[test]
fn a_running_stateful_set_gains_and_loses_an_override_and_the_others_are_untouched() {
    let web = Web::running(&with(web("StatefulSet", 5, ""), "spec: {podManagementPolicy: OrderedReady}"));
    let (before, _kubelet) = (web.all(), web.kubelet(|_| true));

    web.edit("[{name: primary, ordinals: [0], nodeSelector: {disk: nvme}}]");
    web.pod_where(0, |pod| pod["spec"]["nodeSelector"]["disk"] == "nvme");
    web.wait_for_status("Current");
    web.wait_for_event("InstanceReplaced", "evicted pod web-0, to change nodeSelector");
    assert_eq!(web.all()[1..], before[1..]);

    web.edit("");
    web.pod_where(0, |pod| pod["spec"]["nodeSelector"].is_null() && template(pod) == "base");
    web.wait_for_status("");
    assert_eq!(web.all()[1..], before[1..]);
    assert_eq!(web.list("ControllerRevision", "").len(), 1);
}

#[test]
fn what_the_api_server_allows_changes_in_place_and_is_undone_in_place() {
    let web = Web::running(&web("StatefulSet", 2, ""));
    let (before, _kubelet) = (web.all(), web.kubelet(|_| true));
    let lasting = "tolerations: [{key: spot, operator: Exists}], activeDeadlineSeconds: 9000";
    web.edit(&format!(
        "[{{name: a, labels: {{tier: gold, role: x}}, annotations: {{note: x}}, image: 'app:2', {lasting}}}]"
    ));
    let pod = web.pod_where(0, |pod| image(pod) == "app:2");
    assert_eq!(
        (&pod["metadata"]["labels"]["tier"], &pod["metadata"]["annotations"]["note"]),
        (&json!("gold"), &json!("x"))
    );
    assert_eq!(pod["spec"]["activeDeadlineSeconds"], 9000);
    assert!(items(&pod["spec"]["tolerations"]).iter().any(|toleration| toleration["key"] == "spot"));

    // What others have written stays.
    web.patch("Pod", "web-0", &json!({"metadata": {"labels": {"others": "x"}}}));
    web.edit(&format!("[{{name: renamed, {lasting}}}]"));
    let pod = web.pod_where(0, |pod| template(pod) == "renamed");
    web.wait_for_status("Current");
    assert_eq!(pod["spec"]["containers"], before[0]["spec"]["containers"]);
    let labels = &pod["metadata"]["labels"];
    assert_eq!([&labels["tier"], &labels["role"], &labels["others"]], [&json!("base"), &Value::Null, &json!("x")]);
    assert_eq!(pod["metadata"]["annotations"]["note"], Value::Null);
    assert_eq!(uids(&web.all()), uids(&before));
    assert_eq!(web.pod(1), before[1]);
}

#[test]
fn cpu_and_memory_change_in_place_if_the_api_server_has_resize() {
    let has_resize = cluster().kubectl(&["get", "--raw=/api/v1"], "").success().contains("pods/resize");
    let web = Web::running(&web("StatefulSet", 1, ""));
    let (before, _kubelet) = (web.pod(0), web.kubelet(|_| true));
    for (limits, cpu) in [("{cpu: 2, memory: 2Gi}", "2"), ("{memory: 2Gi}", "1")] {
        web.edit(&format!("[{{name: a, resources: {{limits: {limits}}}}}]"));
        let size = json!({"cpu": cpu, "memory": "2Gi"});
        let resources = json!({"limits": size, "requests": size});
        let pod = web.pod_where(0, |pod| pod["spec"]["containers"][0]["resources"] == resources);
        assert_eq!(uid(&pod) == uid(&before), has_resize, "{limits}");
        web.wait_for_status("Current");
    }
}

#[test]
fn what_the_api_server_refuses_replaces_the_pod() {
    let rows = [
        ("another QoS class", "", "resources: {requests: {cpu: 100m}}"),
        ("a limit removed", "containers: {bare: {resources: {limits: {cpu: 1}}}}", ""),
        ("a deadline raised", "activeDeadlineSeconds: 9000", "activeDeadlineSeconds: 9001"),
        ("a deadline removed", "activeDeadlineSeconds: 9000", ""),
        ("a toleration removed", "tolerations: [{key: spot, operator: Exists}]", ""),
        ("a GPU", "", "resources: {limits: {nvidia.com/gpu: 1}}"),
        ("an init container's image", "", "containers: {setup: {image: 'setup:2'}}"),
    ];
    let list = |fields: Vec<&str>| {
        let entry = |(index, fields): (usize, &&str)| format!("- {{name: t{index}, {fields}}}\n");
        fields.iter().enumerate().map(entry).collect::<String>()
    };
    // A pod with the container `bare` is Burstable, so that row has a StatefulSet of its own.
    let bare = "spec: {template: {spec: {containers: [{name: app, image: x, resources: {requests: {cpu: 1}}}, {name: bare, image: x}]}}}";
    let setup = "spec: {template: {spec: {initContainers: [{name: setup, image: x, resources: {limits: {cpu: 1, memory: 1Gi}}}]}}}";
    for base in [bare, setup] {
        let rows: Vec<_> = rows.iter().filter(|(_, before, _)| before.contains("bare") == (base == bare)).collect();
        let workload = web("StatefulSet", rows.len() as u32, &list(rows.iter().map(|row| row.1).collect()));
        let web = Web::running(&with(workload, base));
        let (before, _kubelet) = (web.all(), web.kubelet(|_| true));
        web.edit(&list(rows.iter().map(|row| row.2).collect()));
        web.pod_where(0, |pod| uid(pod) != uid(&before[0]));
        web.wait_for_status("Current");
        for ((old, new), (name, ..)) in before.iter().zip(web.all()).zip(rows) {
            assert_ne!(uid(old), uid(&new), "{name}");
        }
    }
}

#[test]
fn an_override_that_the_pod_has_already_restarts_nothing() {
    let web = Web::running(&with(web("StatefulSet", 1, ""), "spec: {template: {spec: {nodeSelector: {disk: ssd}}}}"));
    let before = web.pod(0);
    web.edit("[{name: a, image: 'app:1', nodeSelector: {disk: ssd}, resources: {limits: {cpu: 1000m}}}]");
    web.pod_where(0, |pod| template(pod) == "a");
    web.edit("");
    let after = web.pod_where(0, |pod| template(pod) == "base");
    assert_eq!((uid(&after), &after["spec"]), (uid(&before), &before["spec"]));
    assert_eq!(after["metadata"]["annotations"], Value::Null);
}

#[test]
fn a_label_is_undone_to_the_pods_own_revision() {
    let web = Web::running(&web("StatefulSet", 2, "[{name: a, replicas: 2, labels: {tier: gold}}]"));
    let (old, _kubelet) = (web.pod(1), web.kubelet(|_| true));
    web.change(&json!({"spec": {
        "updateStrategy": {"rollingUpdate": {"partition": 1}},
        "template": {"metadata": {"labels": {"tier": "next"}}},
    }}));
    web.pod_where(1, |pod| uid(pod) != uid(&old));
    web.edit("");
    for (ordinal, tier) in [(0, "base"), (1, "next")] {
        assert_eq!(web.pod_where(ordinal, |pod| template(pod) == "base")["metadata"]["labels"]["tier"], tier);
    }
}

#[test]
fn a_size_that_the_node_cannot_give_is_reported() {
    let web = Web::running(&web("StatefulSet", 1, "[{name: a}]"));
    web.edit("[{name: a, resources: {limits: {cpu: 64}}}]");
    web.pod_where(0, |pod| pod["spec"]["containers"][0]["resources"]["limits"]["cpu"] == "64");
    let pending = json!({"type": "PodResizePending", "status": "True", "reason": "Infeasible"});
    web.patch("Pod", "web-0/status", &json!({"status": {"conditions": [pending]}}));
    web.wait_for_event("InstanceBlocked", "the node of pod web-0 cannot give it its new size");
    web.wait_for_status("Blocked");

    web.delete("Pod", "web-0");
    web.pod(0);
    web.mark(0, PodState::Ready);
    web.wait_for_status("Current");
}

#[test]
fn a_deferred_resize_is_not_current() {
    let web = Web::running(&web("StatefulSet", 1, "[{name: a}]"));
    web.edit("[{name: a, resources: {limits: {cpu: 8}}}]");
    web.pod_where(0, |pod| pod["spec"]["containers"][0]["resources"]["limits"]["cpu"] == "8");
    let report = |conditions: Value| web.patch("Pod", "web-0/status", &json!({"status": {"conditions": conditions}}));
    let ready = json!({"type": "Ready", "status": "True"});
    report(json!([ready, {"type": "PodResizePending", "status": "True", "reason": "Deferred"}]));
    web.wait_for_event("InstanceBlocked", "the node of pod web-0 has no room for its new size yet");
    web.wait_for_status("Blocked");
    report(json!([ready, {"type": "PodResizeInProgress", "status": "True"}]));
    web.wait_for_status("Updating");
    report(json!([ready]));
    web.wait_for_status("Current");
}

/// A webhook gives the answer that the API server itself gives from Kubernetes 1.36.
#[test]
fn a_resize_that_one_node_refuses_replaces_only_that_pod() {
    let has_resize = cluster().kubectl(&["get", "--raw=/api/v1"], "").success().contains("pods/resize");
    for cause in ["NodeCapacity", "UnsupportedPlatform"] {
        let web = Web::running(&web("StatefulSet", 3, "[{name: a, replicas: 3}]"));
        let (before, _kubelet) = (web.all(), web.kubelet(|_| true));
        let status = json!({"code": 403, "reason": "Forbidden", "details": {"causes": [{"reason": cause}]}});
        let (_server, client) = crate::webhook::start(json!({"allowed": false, "status": status}));
        cluster().create(&json!({
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": "ValidatingWebhookConfiguration",
            "metadata": {"name": web.name()},
            "webhooks": [{
                "name": "node.example.com",
                "admissionReviewVersions": ["v1"],
                "sideEffects": "None",
                "clientConfig": client,
                "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": web.name()}},
                "objectSelector": {"matchLabels": {"apps.kubernetes.io/pod-index": "2"}},
                "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods/resize"], "operations": ["UPDATE"]}],
            }],
        }));
        eventually("the webhook is called", || web.try_patch("Pod", "web-2/resize", &json!({})).is_err());

        web.edit("[{name: a, replicas: 3, resources: {limits: {cpu: 2}}}]");
        let is_resized = |pod: &Value| pod["spec"]["containers"][0]["resources"]["limits"]["cpu"] == "2";
        let is_same = [0, 1, 2].map(|at| uid(&web.pod_where(at, is_resized)) == uid(&before[at as usize]));
        assert_eq!(is_same, [has_resize, has_resize, false], "{cause}");
        web.wait_for_status("Current");
    }
}
