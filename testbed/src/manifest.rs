//! The smallest valid objects, so that a test states only what is special about its own.

use podsmith_api::json::text;
use serde_json::{Value, json};

use crate::object::yaml;

/// `object`, with YAML merged into it as a JSON merge patch.
#[track_caller]
pub fn merged(mut object: Value, patch: &str) -> Value {
    if !patch.trim().is_empty() {
        json_patch::merge(&mut object, &yaml(patch));
    }
    object
}

/// A pod with one container, `app`, and with `patch` merged into it.
#[track_caller]
pub fn pod(name: &str, patch: &str) -> Value {
    merged(json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": pod_spec()}), patch)
}

/// A workload whose pods have the label `app=NAME`. `patch` is merged into it, and `template` into its pod template.
#[track_caller]
pub fn workload(kind: &str, name: &str, patch: &str, template: &str) -> Value {
    let labels = json!({"app": name});
    let mut template = merged(json!({"metadata": {"labels": labels}, "spec": pod_spec()}), template);
    let is_batch = matches!(kind, "Job" | "CronJob");
    if is_batch {
        template["spec"]["restartPolicy"] = json!("Never");
    }
    let selector = json!({"matchLabels": labels});
    let spec = match kind {
        "Job" => json!({"template": template}),
        "CronJob" => json!({"schedule": "0 0 1 1 *", "jobTemplate": {"spec": {"template": template}}}),
        "StatefulSet" => {
            json!({"selector": selector, "template": template, "serviceName": name, "podManagementPolicy": "Parallel"})
        }
        _ => json!({"selector": selector, "template": template}),
    };
    let api_version = if is_batch { "batch/v1" } else { "apps/v1" };
    merged(json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec}), patch)
}

/// The AdmissionReview that the API server would send to create `object` in `namespace`.
pub fn creation(namespace: &str, object: &Value) -> Value {
    let api_version = text(&object["apiVersion"]);
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    json!({
        "apiVersion": "admission.k8s.io/v1",
        "kind": "AdmissionReview",
        "request": {
            "uid": "0b1d7a52-6c1e-4f0a-9d53-1f6e2a8c4b70",
            "kind": {"group": group, "version": version, "kind": object["kind"]},
            "namespace": namespace,
            "operation": "CREATE",
            "object": object,
        },
    })
}

/// The review that created a stored pod, with the other fields that the API server sends.
pub fn pod_creation(stored: Value) -> Value {
    let pod = merged(stored, "{metadata: {uid: null, resourceVersion: null, creationTimestamp: null}, status: null}");
    let mut review = creation(text(&pod["metadata"]["namespace"]), &pod);
    let resource = json!({"group": "", "version": "v1", "resource": "pods"});
    let user = "system:serviceaccount:kube-system:statefulset-controller";
    let rest = json!({
        "resource": resource,
        "requestKind": review["request"]["kind"],
        "requestResource": resource,
        "name": pod["metadata"]["name"],
        "userInfo": {"username": user, "groups": ["system:serviceaccounts", "system:authenticated"]},
        "dryRun": false,
        "options": {"kind": "CreateOptions", "apiVersion": "meta.k8s.io/v1"},
    });
    json_patch::merge(&mut review["request"], &rest);
    review
}

/// A CRD without a schema.
pub fn any_spec_crd(api_version: &str, kind: &str) -> String {
    let ((group, version), plural) =
        (api_version.split_once('/').expect("a group"), format!("{}s", kind.to_lowercase()));
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {
            "group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, "served": true, "storage": true, "schema": schema}],
        },
    });
    crd.to_string()
}

fn pod_spec() -> Value {
    json!({"containers": [{"name": "app", "image": "app:1"}]})
}
