//! Warnings on a workload whose pods would be refused or would not work.

use podsmith_testbed::{Namespace, eventually};
use serde_json::json;

use crate::support::{assert_refused, cluster, new_namespace, pod, workload};

fn warnings(namespace: &Namespace, edits: &str) -> Vec<String> {
    namespace.try_dry_run(&workload("Deployment", &pod(edits))).expect("the workload is admitted").warnings
}

#[test]
fn each_problem_gives_one_warning() {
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
    let namespace = new_namespace();
    for (edits, words) in rows {
        let warnings = warnings(&namespace, edits);
        assert!(matches!(&warnings[..], [only] if only.contains(words)), "{words:?}: {warnings:?}");
    }
}

#[test]
fn valid_workloads_get_no_warning() {
    let rows = [
        "",
        "shareProcessNamespace: true",
        "initContainers: [{name: istio-proxy, image: proxy, restartPolicy: Always}]",
        "'@mount/subPath': in, '@app/volumeMounts/-': {name: data, mountPath: /data-2, subPath: input}",
        "'@mount/subPath': in, initContainers: [{name: a, image: a, volumeMounts: [{name: data, mountPath: /data}]}]",
    ];
    let namespace = new_namespace();
    for edits in rows {
        assert_eq!(warnings(&namespace, edits), [""; 0], "{edits}");
    }
}

#[test]
fn a_profile_volume_that_pod_security_forbids_gives_a_warning() {
    let special = "'@attributes': {profile: special}";
    for level in ["baseline", "restricted"] {
        let namespace = cluster().namespace_with_labels("team", &[("pod-security.kubernetes.io/enforce", level)]);
        let words = format!("the hostPath volume tools, and namespace {} enforces {level}", namespace.name());
        eventually(&words, || warnings(&namespace, special).iter().any(|warning| warning.contains(&words)));
        assert_refused(&namespace, &pod(special), "violates PodSecurity … hostPath");
    }
}
