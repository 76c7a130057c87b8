//! One cluster for all the tests, and the objects that they start from.

use std::sync::LazyLock;

use podsmith_api::json::items;
use podsmith_testbed::{Api, ControlPlane, Namespace, Options, Podsmith, yaml};
use serde_json::{Value, json};

pub const PODSMITH: &str = env!("CARGO_BIN_EXE_podsmith");
pub const SIDECAR: &str = "podsmith-fuse-data";

static CLUSTER: LazyLock<(ControlPlane, Podsmith)> = LazyLock::new(|| {
    // Kubernetes' own mutating policies play another webhook.
    let cluster = ControlPlane::builder()
        .apiserver_flag("--feature-gates=MutatingAdmissionPolicy=true")
        .apiserver_flag("--runtime-config=admissionregistration.k8s.io/v1beta1=true")
        .start();
    let podsmith = Podsmith::start(PODSMITH, &cluster, Options::new().config(include_str!("config.yaml")));
    (cluster, podsmith)
});

pub fn cluster() -> &'static Api {
    &CLUSTER.0
}

/// A namespace that the profiles allow.
pub fn new_namespace() -> Namespace {
    cluster().namespace("team")
}

/// A pod whose container `app` mounts the volume `data`, after a JSON patch written as `{pointer: value}` in YAML.
pub fn pod(edits: &str) -> Value {
    let pod = yaml(
        "{apiVersion: v1, kind: Pod, metadata: {name: app}, spec: {
           volumes: [{name: data, csi: {driver: fuse.podsmith.dev, volumeAttributes: {profile: s3, bucket: photos}}}],
           containers: [{name: app, image: app, volumeMounts: [{name: data, mountPath: /data}]}]}}",
    );
    edited(pod, edits)
}

/// Each pointer starts at `spec`; `@csi`, `@attributes`, `@app` and `@mount` stand for those of [`pod`].
pub fn edited(mut pod: Value, edits: &str) -> Value {
    for (pointer, value) in yaml(&format!("{{{edits}}}")).as_object().expect("a map") {
        let pointer = format!("/spec/{pointer}")
            .replace("@attributes", "@csi/volumeAttributes")
            .replace("@csi", "volumes/0/csi")
            .replace("@mount", "@app/volumeMounts/0")
            .replace("@app", "containers/0");
        let patch: json_patch::Patch =
            serde_json::from_value(json!([{"op": "add", "path": pointer, "value": value}])).expect("a patch");
        json_patch::patch(&mut pod, &patch).expect("apply an edit");
    }
    pod
}

/// A workload of the pod.
pub fn workload(kind: &str, pod: &Value) -> Value {
    let labels = json!({"app": "app"});
    let mut spec = json!({"template": {"metadata": {"labels": labels}, "spec": pod["spec"]}});
    let version = if kind == "Job" {
        spec["template"]["spec"]["restartPolicy"] = json!("Never");
        "batch/v1"
    } else {
        spec["selector"] = json!({"matchLabels": labels});
        "apps/v1"
    };
    json!({"apiVersion": version, "kind": kind, "metadata": {"name": "app"}, "spec": spec})
}

pub fn names(list: &Value) -> Vec<&str> {
    items(list).iter().filter_map(|entry| entry["name"].as_str()).collect()
}

#[track_caller]
pub fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    items(list).iter().find(|entry| entry["name"] == name).unwrap_or_else(|| panic!("no {name} in {list}"))
}

#[track_caller]
pub fn init_container<'a>(pod: &'a Value, name: &str) -> &'a Value {
    named(&pod["spec"]["initContainers"], name)
}

/// The views that the sidecar is told of, besides the whole file system.
pub fn views(pod: &Value) -> Vec<Value> {
    let arguments = items(&init_container(pod, SIDECAR)["command"]).iter().filter_map(Value::as_str);
    let views = arguments.filter_map(|argument| argument.strip_prefix("--view="));
    views.map(|view| serde_json::from_str(view).expect("JSON")).collect()
}

#[track_caller]
pub fn assert_refused(namespace: &Namespace, object: &Value, words: &str) {
    let message = namespace.try_dry_run(object).err().unwrap_or_else(|| panic!("admitted, not {words:?}")).message;
    assert!(words.split(" … ").all(|part| message.contains(part)), "{words:?} is not in: {message}");
}
