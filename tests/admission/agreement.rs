//! `podsmith mutate --pods` and the cluster agree on what podsmith changes.

use std::fs;

use podsmith_api::json::items;
use podsmith_testbed::manifest::merged;
use podsmith_testbed::{checkout_dir, documents, name};
use serde_json::Value;

use crate::bed::{MUTATED_BY, mutate, namespace};

/// What the API server and the controllers add to a pod, and podsmith never writes.
const ADDED_BY_KUBERNETES: [&str; 24] = [
    "hostname",
    "subdomain",
    "apps.kubernetes.io/pod-index",
    "batch.kubernetes.io/controller-uid",
    "batch.kubernetes.io/job-name",
    "controller-revision-hash",
    "controller-uid",
    "job-name",
    "pod-template-hash",
    "statefulset.kubernetes.io/pod-name",
    "dnsPolicy",
    "enableServiceLinks",
    "imagePullPolicy",
    "preemptionPolicy",
    "priority",
    "serviceAccount",
    "serviceAccountName",
    "terminationGracePeriodSeconds",
    "terminationMessagePath",
    "tolerations",
    "failureThreshold",
    "successThreshold",
    "timeoutSeconds",
    "defaultMode",
];

/// The paths at which `live` lacks or contradicts `offline`, or has more that is not Kubernetes' own.
fn differences(offline: &Value, live: &Value, path: &str, found: &mut Vec<String>) {
    match (offline, live) {
        (Value::Object(offline), Value::Object(live)) => {
            for (key, value) in offline {
                differences(value, live.get(key).unwrap_or(&Value::Null), &format!("{path}/{key}"), found);
            }
            let extra = live.iter().filter(|(key, value)| !offline.contains_key(*key) && !is_default(key, value));
            found.extend(extra.map(|(key, value)| format!("{path}/{key}: only live, {value}")));
        }
        (Value::Array(offline), Value::Array(live)) => {
            let is_token = |item: &&Value| item["name"].as_str().is_some_and(|it| it.starts_with("kube-api-access-"));
            let live: Vec<_> = live.iter().filter(|item| !is_token(item)).collect();
            if offline.len() != live.len() {
                found.push(format!("{path}: {} items offline, {} live", offline.len(), live.len()));
            }
            for (index, (offline, live)) in offline.iter().zip(live).enumerate() {
                differences(offline, live, &format!("{path}/{index}"), found);
            }
        }
        // A group's name has a digest of generated names.
        (Value::String(_), Value::String(_))
            if path.ends_with("/pod-group") || path.ends_with("/pod-template-hash") => {}
        // The API server leaves out an empty string.
        (Value::String(offline), Value::Null) if offline.is_empty() => {}
        _ if offline == live => {}
        _ => found.push(format!("{path}: {offline} offline, {live} live")),
    }
}

fn is_default(key: &str, value: &Value) -> bool {
    ADDED_BY_KUBERNETES.contains(&key)
        || value.as_object().is_some_and(|map| map.is_empty())
        || key == "requests"
        || key.starts_with("container.apparmor.security.beta.kubernetes.io/")
        || (matches!(key, "volumes" | "volumeMounts") && items(value).len() == 1)
        || matches!(
            (key, value.as_str().unwrap_or_default()),
            ("restartPolicy", "Always")
                | ("schedulerName", "default-scheduler")
                | ("terminationMessagePolicy", "File")
                | ("apiVersion", "v1")
                | ("protocol", "TCP")
        )
}

/// The leader removes podsmith's gates moments after admission, so a live pod may or may not still have them.
fn without_gates(pod: &Value) -> Value {
    let labels = "{podsmith.dev/awaits-pod-group: null, podsmith.dev/awaits-instance: null}";
    merged(pod.clone(), &format!("{{metadata: {{labels: {labels}}}, spec: {{schedulingGates: null}}}}"))
}

#[test]
fn every_example_gives_the_same_pods_offline_and_live() {
    let namespace = namespace();
    let _kubelet = namespace.kubelet(|_| true);
    let files = fs::read_dir(checkout_dir().join("manifests/examples/workloads")).unwrap();
    let mut plugins = Vec::new();
    for file in files {
        let mut workload = documents(&fs::read_to_string(file.unwrap().path()).unwrap()).remove(0);
        workload["metadata"]["namespace"] = namespace.name().into();
        let offline = mutate(&["--pods", "-f", "-"], &workload.to_string());
        namespace.create(&workload);
        let prefix = format!("{}-", name(&workload));
        let live = podsmith_testbed::eventually("its pods exist", || {
            let pods: Vec<_> = namespace.pods("").into_iter().filter(|pod| name(pod).starts_with(&prefix)).collect();
            (pods.len() == offline.len()).then_some(pods)
        });

        for (offline, live) in offline.iter().zip(&live) {
            let ([offline, live], mut found) = (&[offline, live].map(without_gates), Vec::new());
            for part in ["/spec", "/metadata/labels", "/metadata/annotations"] {
                let [offline, live] = [offline, live].map(|pod| pod.pointer(part).unwrap_or(&Value::Null));
                differences(offline, live, part, &mut found);
            }
            assert!(found.is_empty(), "{}: {found:#?}", name(live));
            plugins.push(live["metadata"]["annotations"][MUTATED_BY].clone());
        }
    }
    assert!(plugins.contains(&"instances,runtime-class,fuse-sidecar,pod-group".into()), "{plugins:?}");
}
