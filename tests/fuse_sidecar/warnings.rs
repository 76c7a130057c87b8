//! What will refuse or break the pods is said on the workload.

use podsmith_testbed::{Namespace, eventually};
use serde_json::json;

use crate::bed::{assert_refused, cluster, pod, team, workload};

fn warnings(namespace: &Namespace, edits: &str) -> Vec<String> {
    namespace.try_dry_run(&workload("Deployment", &pod(edits))).expect("the workload is admitted").warnings
}

#[test]
fn each_doubt_is_one_warning() {
    let class = json!({"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "safe"}, "handler": "runsc"});
    cluster().create(&class);
    let rows = [
        ("runtimeClassName: safe", "runtime class safe is sandboxed"),
        ("hostUsers: false", "with hostUsers: false"),
        ("containers/-: {name: istio-proxy, image: proxy}", "istio-proxy is a regular container"),
        ("'@attributes': {profile: plain}, '@csi/nodePublishSecretRef': {name: keys}", "profile plain reads none"),
        ("'@app/volumeMounts/-': {name: data, mountPath: /logs, subPath: logs}", "may not recover"),
        ("volumes/-: {name: tmp, emptyDir: {}}, '@app/volumeMounts/-': {name: tmp, mountPath: /data/tmp}", "hidden"),
    ];
    let team = team();
    for (edits, words) in rows {
        let warnings = warnings(&team, edits);
        assert!(matches!(&warnings[..], [only] if only.contains(words)), "{words:?}: {warnings:?}");
    }
}

#[test]
fn sound_workloads_get_none() {
    let rows = [
        "",
        "shareProcessNamespace: true",
        "initContainers: [{name: istio-proxy, image: proxy, restartPolicy: Always}]",
        "'@mount/subPath': in, '@app/volumeMounts/-': {name: data, mountPath: /data-2, subPath: input}",
        "'@mount/subPath': in, initContainers: [{name: a, image: a, volumeMounts: [{name: data, mountPath: /data}]}]",
    ];
    let team = team();
    for edits in rows {
        assert_eq!(warnings(&team, edits), [""; 0], "{edits}");
    }
}

#[test]
fn a_profiles_volume_that_pod_security_forbids_is_announced() {
    let special = "'@attributes': {profile: special}";
    for level in ["baseline", "restricted"] {
        let team = cluster().namespace_with_labels("team", &[("pod-security.kubernetes.io/enforce", level)]);
        let words = format!("the hostPath volume tools, and namespace {} enforces {level}", team.name());
        eventually(&words, || warnings(&team, special).iter().any(|warning| warning.contains(&words)));
        assert_refused(&team, &pod(special), "violates PodSecurity … hostPath");
    }
}
