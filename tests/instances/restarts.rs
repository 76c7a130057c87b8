//! Whatever restarts a container goes one pod at a time, and only when it may.

use podsmith_api::json::text;
use podsmith_testbed::{PodState, eventually, name, yaml};
use serde_json::{Value, json};

use crate::support::*;

fn has_args(pod: &Value) -> bool {
    !pod["spec"]["containers"][0]["args"].is_null()
}

#[test]
fn an_image_changes_highest_first_and_each_waits_for_the_restart_before() {
    let web = Web::running(&web("StatefulSet", 3, "[{name: a, replicas: 3}]"));
    let before = web.all();
    web.edit("[{name: a, replicas: 3, image: 'app:2', labels: {version: '2'}}]");
    web.pod_where(2, |pod| image(pod) == "app:2");
    web.wait_for_status("Updating");
    // The pod is still ready, but with the old image.
    web.assert_still();
    web.mark(2, PodState::NotReady);
    web.assert_still();
    assert_eq!(images(&web.all()), ["app:1", "app:1", "app:2"]);
    assert_eq!(names(&web.pods("version=2")), ["web-2"]);

    for ordinal in [2, 1, 0] {
        web.pod_where(ordinal, |pod| image(pod) == "app:2");
        assert_eq!(web.pods("version=2").len(), 3 - ordinal as usize);
        web.mark(ordinal, PodState::Ready);
    }
    web.wait_for_status("Current");
    web.wait_for_event("InstanceRestarted", "changed containers/app/image of pod web-0 in place");
    assert_eq!(uids(&web.all()), uids(&before));
}

#[test]
fn the_next_restart_waits_for_min_ready_seconds() {
    let web = Web::running(&web("StatefulSet", 2, ""));
    web.change(&json!({"spec": {"minReadySeconds": 3600}}));
    web.edit("[{name: a, image: 'app:2'}]");
    web.wait_for_status("Updating");
    assert_eq!(images(&web.all()), ["app:1"; 2]);
    web.change(&json!({"spec": {"minReadySeconds": 1}}));
    web.pod_where(0, |pod| image(pod) == "app:2");
}

#[test]
fn a_resize_that_restarts_a_container_goes_one_pod_at_a_time() {
    let mut workload = web("StatefulSet", 2, "");
    workload["spec"]["template"]["spec"]["containers"][0]["resizePolicy"] =
        json!([{"resourceName": "memory", "restartPolicy": "RestartContainer"}]);
    let web = Web::running(&workload);
    let is_resized = |pod: &Value| pod["spec"]["containers"][0]["resources"]["limits"]["memory"] == "2Gi";
    web.edit("[{name: a, replicas: 2, resources: {limits: {memory: 2Gi}}}]");
    web.pod_where(1, |pod| is_resized(pod) && template(pod) == "a");
    web.assert_still();
    assert!(!is_resized(&web.pod(0)));
    web.mark(1, PodState::Ready);
    web.pod_where(0, is_resized);
}

#[test]
fn a_broken_override_stops_after_one_pod_and_correcting_it_recovers() {
    let web = Web::running(&with(web("StatefulSet", 3, ""), "spec: {podManagementPolicy: OrderedReady}"));
    let before = web.all();
    let disk = |pod: &Value| text(&pod["spec"]["nodeSelector"]["disk"]).to_owned();
    let _kubelet = web.kubelet(move |pod| disk(pod) != "typo");

    web.edit("[{name: a, replicas: 3, nodeSelector: {disk: typo}}]");
    web.pod_where(2, |pod| disk(pod) == "typo");
    let unschedulable = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable"});
    web.patch("Pod", "web-2/status", &json!({"status": {"conditions": [unschedulable]}}));
    web.wait_for_event("InstanceBlocked", "waiting for pod web-2 to be ready, but no node can take it");
    web.wait_for_status("Blocked");
    web.assert_still();
    assert_eq!(web.all()[..2], before[..2]);

    web.edit("[{name: a, replicas: 3, nodeSelector: {disk: ssd}}]");
    web.wait_for_status("Current");
    assert_eq!(web.all().iter().map(disk).collect::<Vec<_>>(), ["ssd"; 3]);
}

#[test]
fn a_stateful_set_that_was_broken_from_the_start_recovers() {
    let workload = web("StatefulSet", 3, "[{name: a, image: 'app:typo'}]");
    let web = Web::create(&with(workload, "spec: {podManagementPolicy: OrderedReady}"));
    let _kubelet = web.kubelet(|pod| image(pod) != "app:typo");
    web.pod(0);
    web.edit("[{name: a, image: 'app:2'}]");
    assert_eq!(images(&web.wait_for_pods("app=web", 3)), ["app:2", "app:1", "app:1"]);
}

#[test]
fn a_pod_that_waits_for_its_pod_group_is_not_restarted_as_broken() {
    let gated = "spec: {template: {spec: {schedulingGates: [{name: podsmith.dev/pod-group}]}}}";
    let web = Web::create(&with(web("StatefulSet", 1, "[{name: a}]"), gated));
    let before = web.pod(0);
    web.edit("[{name: a, args: [x]}]");
    web.wait_for_status("Updating");
    web.assert_still();
    assert_eq!(uid(&web.pod(0)), uid(&before));
}

#[test]
fn an_image_that_was_never_pulled_is_corrected_whatever_the_runtime_calls_the_new_one() {
    let web = Web::create(&web("StatefulSet", 1, "[{name: a, image: 'app:typo'}]"));
    web.pod(0);
    let report = |image: &str, state: Value, ready: &str| {
        let container = json!({"name": "app", "image": image, "imageID": "", "restartCount": 0, "ready": ready == "True", "state": state});
        let status = json!({"containerStatuses": [container], "conditions": [{"type": "Ready", "status": ready}]});
        web.patch("Pod", "web-0/status", &json!({"status": status}));
    };
    report("app:typo", json!({"waiting": {"reason": "ImagePullBackOff"}}), "False");
    web.edit("[{name: a, image: 'app:2'}]");
    web.pod_where(0, |pod| image(pod) == "app:2");
    web.wait_for_event("InstanceBlocked", "container app cannot start (ImagePullBackOff)");
    web.wait_for_status("Blocked");
    report("sha256:0123", json!({"running": {}}), "True");
    web.wait_for_status("Current");
}

#[test]
fn a_disruption_budget_holds_back_an_eviction_and_an_image_change() {
    let webs = ["image: 'app:2'", "args: [x]"].map(|change| {
        let web = Web::running(&web("StatefulSet", 2, ""));
        web.namespace.create(&yaml(
            "{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web},
              spec: {minAvailable: 2, selector: {matchLabels: {app: web}}}}",
        ));
        let before = web.all();
        web.edit(&format!("[{{name: a, {change}}}]"));
        web.wait_for_event("InstanceBlocked", "pod web-0 has to wait for its disruption budget");
        web.wait_for_status("Blocked");
        assert_eq!(web.all(), before);
        web.patch("PodDisruptionBudget", "web", &json!({"spec": {"minAvailable": 1}}));
        web
    });
    for web in webs {
        web.pod_where(0, |pod| template(pod) == "a");
    }
}

#[test]
fn a_pod_stays_if_its_replacement_would_be_refused_but_not_for_a_quota_that_it_fills_itself() {
    let web = Web::running(&web("StatefulSet", 2, ""));
    web.namespace.create(&yaml(
        "{apiVersion: v1, kind: ResourceQuota, metadata: {name: q}, spec: {hard: {pods: 2, limits.cpu: 3200m}}}",
    ));
    eventually("the quota counts", || web.get("ResourceQuota", "q")["status"]["used"]["pods"] == "2");
    let before = web.all();
    for (fields, reason) in [
        ("priorityClassName: absent", "no PriorityClass with name absent"),
        ("args: [x], resources: {limits: {cpu: 3}}", "exceeded quota"),
    ] {
        web.edit(&format!("[{{name: a, {fields}}}]"));
        let event = web.wait_for_event("InstanceBlocked", reason);
        assert!(text(&event["message"]).starts_with("pod web-0 stays, because its replacement would be refused"));
        web.wait_for_status("Blocked");
        assert_eq!(web.all(), before);
    }
    web.edit("[{name: a, args: [x], resources: {limits: {cpu: 2}}}]");
    web.pod_where(0, has_args);
}

#[test]
fn the_partition_holds_back_the_ordinals_below_it() {
    let partitioned = "spec: {ordinals: {start: 5}, updateStrategy: {rollingUpdate: {partition: 2}}}";
    let web = Web::running(&with(web("StatefulSet", 3, ""), partitioned));
    let _kubelet = web.kubelet(|_| true);
    web.edit("[{name: a, replicas: 3, image: 'app:2'}]");
    web.pod_where(7, |pod| image(pod) == "app:2");
    web.wait_for_event("InstancesHeld", "2 pods are out of date: the partition holds them back");
    web.assert_still();
    assert_eq!(images(&web.all()), ["app:1", "app:1", "app:2"]);

    web.change(&json!({"spec": {"updateStrategy": {"rollingUpdate": {"partition": 0}}}}));
    web.wait_for_status("Current");
    assert_eq!(images(&web.all()), ["app:2"; 3]);
}

#[test]
fn nothing_restarts_under_on_delete_or_manual_or_in_a_job() {
    let rows = [
        ("StatefulSet", "spec: {updateStrategy: {type: OnDelete}}", "OnDelete", "gold"),
        ("StatefulSet", "metadata: {annotations: {podsmith.dev/instances-update: manual}}", "manual", "base"),
        ("Job", "spec: {completionMode: Indexed}", "a Job's pods are never restarted", "gold"),
    ];
    for (kind, setting, reason, tier) in rows {
        let web = Web::running(&with(web(kind, 1, ""), setting));
        let before = web.all().remove(0);
        web.edit("[{name: a, image: 'app:2', args: [x], labels: {tier: gold}}]");
        web.wait_for_event("InstancesHeld", reason);
        web.wait_for_status("Blocked");
        let held = web.all().remove(0);
        assert_eq!((uid(&held), &held["spec"]), (uid(&before), &before["spec"]), "{reason}");
        assert_eq!(held["metadata"]["labels"]["tier"], tier, "{reason}");

        if kind == "StatefulSet" {
            web.delete("Pod", name(&held));
            assert_eq!(image(&web.pod_where(0, has_args)), "app:2");
            web.mark(0, PodState::Ready);
            web.wait_for_status("Current");
        }
    }
}

#[test]
fn nothing_restarts_during_the_owners_rollout() {
    let surge = "spec: {strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}}";
    for (kind, strategy) in [("StatefulSet", "{}"), ("Deployment", surge)] {
        let web = Web::running(&with(web(kind, 3, "[{name: a, replicas: 3}]"), strategy));
        web.change(&json!({"spec": {"template": {"metadata": {"labels": {"tier": "next"}}}}}));
        web.wait_for_pods("tier=next", 1);
        web.edit("[{name: a, replicas: 3, image: 'app:2'}]");
        web.wait_for_status("Updating");
        web.assert_still();
        assert!(images(&web.all()).iter().all(|image| *image == "app:1"), "{kind}");

        let _kubelet = web.kubelet(|_| true);
        eventually("the rollout and the update finish", || images(&web.pods("tier=next")) == ["app:2"; 3]);
        web.wait_for_status("Current");
    }
}
