//! The sidecar fits its namespace's LimitRange and keeps its pod's QoS class, or `kubectl apply` says why not.

use podsmith_testbed::{Namespace, eventually, yaml};
use serde_json::{Value, json};

use crate::support::{SIDECAR, init_container, new_namespace, pod, workload};

const GUARANTEED: &str = "'@app/resources': {limits: {cpu: '2', memory: 1Gi}}";
const BURSTABLE: &str = "'@app/resources': {limits: {cpu: 500m}}";
const SMALL: &str = "'@app/resources': {requests: {cpu: 200m, memory: 128Mi}, limits: {cpu: 210m, memory: 128Mi}}";

fn namespace_with_limit_range(items: &str) -> Namespace {
    let namespace = new_namespace();
    if !items.is_empty() {
        namespace.create(&yaml(&format!(
            "{{apiVersion: v1, kind: LimitRange, metadata: {{name: lr}}, spec: {{limits: [{items}]}}}}"
        )));
    }
    namespace
}

/// `request/limit` of CPU and of memory.
fn amounts(pod: &Value) -> String {
    let amount = |side, name| init_container(pod, SIDECAR)["resources"][side][name].as_str().unwrap_or("-");
    ["cpu", "memory"].map(|name| format!("{}/{}", amount("requests", name), amount("limits", name))).join(" ")
}

#[test]
fn the_sidecar_fits_the_limit_range_and_keeps_the_qos_class() {
    let rows = [
        ("", "", "-/- -/-"),
        ("", BURSTABLE, "50m/2 64Mi/512Mi"),
        ("", GUARANTEED, "500m/500m 512Mi/512Mi"),
        ("", &format!("{GUARANTEED}, '@attributes/limits.memory': 1Gi"), "500m/500m 1Gi/1Gi"),
        ("", &format!("{GUARANTEED}, '@attributes/requests.cpu': 100m"), "100m/100m 512Mi/512Mi"),
        ("", &format!("{GUARANTEED}, '@attributes': {{profile: sized}}"), "1/1 1Gi/1Gi"),
        ("{type: Container, maxLimitRequestRatio: {cpu: '10'}}", BURSTABLE, "50m/500m 64Mi/512Mi"),
        ("{type: Container, maxLimitRequestRatio: {cpu: '2', memory: '3'}}", SMALL, "250m/500m 171Mi/512Mi"),
        (
            "{type: Container, maxLimitRequestRatio: {cpu: '2.015'}}",
            &format!("{SMALL}, '@attributes/limits.cpu': 403m"),
            "201m/403m 64Mi/512Mi",
        ),
        ("{type: Container, max: {cpu: '1', memory: 256Mi}}", SMALL, "50m/1 64Mi/256Mi"),
        ("{type: Container, max: {cpu: 300m, memory: 256Mi}}", "", "300m/300m 256Mi/256Mi"),
        ("{type: Container, min: {cpu: 100m, memory: 100Mi}}", SMALL, "100m/2 100Mi/512Mi"),
        ("{type: Container, min: {memory: 1Gi}}", "", "50m/2 1Gi/1Gi"),
        ("{type: Pod, max: {cpu: '1', memory: 384Mi}}", SMALL, "50m/790m 64Mi/256Mi"),
        ("{type: Pod, maxLimitRequestRatio: {cpu: '2'}}", SMALL, "250m/500m 64Mi/512Mi"),
    ];
    for (limits, edits, expected) in rows {
        let (namespace, fuse_pod) = (namespace_with_limit_range(limits), pod(edits));
        let admitted = eventually(&format!("{limits} {edits} gives {expected}"), || {
            let admitted = namespace.try_dry_run(&fuse_pod).map_err(|refusal| refusal.message)?.object;
            if amounts(&admitted) == expected { Ok(admitted) } else { Err(amounts(&admitted)) }
        });
        let mut plain = fuse_pod.clone();
        plain["spec"]["volumes"] = json!([{"name": "data", "emptyDir": {}}]);
        assert_eq!(admitted["status"]["qosClass"], namespace.dry_run(&plain)["status"]["qosClass"], "{limits} {edits}");
        assert_eq!(
            namespace.try_dry_run(&workload("Deployment", &fuse_pod)).unwrap().warnings,
            [""; 0],
            "{limits} {edits}"
        );
    }
}

#[test]
fn a_default_for_ephemeral_storage_is_lowered_to_what_the_pod_has_left() {
    let limits = "{type: Container, default: {ephemeral-storage: 1Gi}}, {type: Pod, max: {ephemeral-storage: 1500Mi}}";
    let namespace = namespace_with_limit_range(limits);
    let limit = |pod: Value| init_container(&pod, SIDECAR)["resources"]["limits"]["ephemeral-storage"].clone();
    eventually("the sidecar fits", || namespace.try_dry_run(&pod(SMALL)).is_ok_and(|it| limit(it.object) == "476Mi"));
}

#[test]
fn a_pod_level_limit_bounds_the_sidecar_since_1_34() {
    let edits = "resources: {limits: {cpu: '1', memory: 256Mi}, requests: {cpu: '1', memory: 256Mi}},
        '@app/resources': {requests: {cpu: 980m, memory: 128Mi}}";
    let admitted = new_namespace().try_dry_run(&pod(edits)).expect("the pod is admitted");
    assert_eq!((amounts(&admitted.object).as_str(), admitted.warnings), ("20m/1 64Mi/256Mi", Vec::new()));
    assert_eq!(admitted.object["status"]["qosClass"], "Guaranteed");
}

#[test]
fn what_cannot_be_fitted_is_a_warning_on_the_workload() {
    let attributes = |base: &str, more: &str| format!("{base}, '@attributes': {{profile: plain, {more}}}");
    let rows = [
        (
            "{type: Container, max: {memory: 256Mi}}",
            attributes(SMALL, "limits.memory: 512Mi"),
            "LimitRange lr will refuse the pods: the sidecar of volume data has a memory limit of 512Mi, and there is \
             room for 256Mi; lower the volume's limits.memory",
        ),
        (
            "{type: Container, min: {cpu: 100m}}",
            attributes(SMALL, "requests.cpu: 50m"),
            "raise the volume's requests.cpu",
        ),
        (
            "{type: Container, maxLimitRequestRatio: {cpu: '2'}}",
            attributes(SMALL, "requests.cpu: 100m, limits.cpu: '1'"),
            "will refuse the pods: the sidecar of volume data has a cpu limit of 1, over 2 times its request of 100m",
        ),
        ("{type: Pod, max: {memory: 130Mi}}", SMALL.into(), "room for 2Mi; lower the app's limits"),
        ("", attributes(GUARANTEED, "requests.cpu: 100m, limits.cpu: '1'"), "Burstable and not Guaranteed"),
        ("", "'@attributes/limits.memory': 1Gi".into(), "Burstable and not BestEffort"),
        (
            "{type: Container, max: {memory: 256Mi}}",
            format!("{SMALL}, '@attributes': {{profile: sized}}"),
            "lowers the memory limit of volume data's sidecar from its profile's 1Gi to 256Mi",
        ),
        (
            "",
            format!("{GUARANTEED}, '@attributes': {{profile: sized, requests.memory: 32Mi}}"),
            "the volume's requests.memory lowers the memory limit of volume data's sidecar from its profile's 1Gi to 32Mi",
        ),
        (
            "{type: Pod, max: {memory: 148Mi}}",
            SMALL.into(),
            "LimitRange lr lowers the memory limit of volume data's sidecar from the default 512Mi to 20Mi",
        ),
    ];
    for (limits, edits, words) in rows {
        let (namespace, fuse_pod) = (namespace_with_limit_range(limits), pod(&edits));
        eventually(words, || {
            let warnings = namespace.try_dry_run(&workload("Deployment", &fuse_pod)).expect("it is admitted").warnings;
            let is_said = matches!(&warnings[..], [only] if only.contains(words));
            if is_said { Ok(()) } else { Err(warnings.join("\n")) }
        });
        let is_refused = words.contains("will refuse") || words.contains("raise") || words.contains("room");
        eventually("the warning comes true", || namespace.try_dry_run(&fuse_pod).is_err() == is_refused);
    }
}
