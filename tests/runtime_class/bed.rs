//! The cluster that all tests share, and the objects that they start from.

use std::fs;
use std::sync::LazyLock;

use podsmith_api::json::{items, pairs, text};
use podsmith_engine::offline::Offline;
use podsmith_testbed::{ControlPlane, Namespace, Options, Podsmith, checkout_dir, yaml};
use serde_json::{Value, json};

pub const EXECUTOR: &str = "podsmith.dev/executor";
pub const CLASS: &str = "podsmith.dev/runtime-class";
pub const CONTAINERS: &str = "podsmith.dev/containers";
pub const CA_PATH: &str = "/etc/ssl/certs/ca-certificates.crt";

static FIXTURES: LazyLock<Value> = LazyLock::new(|| yaml(include_str!("fixtures.yaml")));

pub struct Bed {
    pub cluster: ControlPlane,
    pub podsmith: Podsmith,
}

pub static BED: LazyLock<Bed> = LazyLock::new(|| {
    let pod_groups = fs::read_to_string(checkout_dir().join("manifests/examples/cluster/podgroup-crd.yaml"));
    let cluster = ControlPlane::builder().audit().crd(pod_groups.expect("the PodGroup CRD")).start();
    cluster.apply(&example("classes.yaml"));
    for name in items(&FIXTURES["classes"]) {
        cluster.create(
            &json!({"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": name}, "handler": "runc"}),
        );
    }
    for (name, pool) in pairs(&FIXTURES["nodes"]) {
        cluster
            .create(&json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": {"pool": pool}}}));
    }
    let options = Options::new().config(config().to_string());
    let podsmith = Podsmith::start(env!("CARGO_BIN_EXE_podsmith"), &cluster, options);
    Bed { cluster, podsmith }
});

/// The refusal that a pod with an unknown executor got before SpinKube's CRD was installed. Forcing this installs the
/// CRD.
pub static BEFORE_SPINKUBE: LazyLock<String> = LazyLock::new(|| {
    let message = refusal(&namespace(&[]), &pod(Some("spinn")));
    BED.cluster.install_crd(&FIXTURES["crd"].to_string());
    message
});

pub fn example(file: &str) -> String {
    fs::read_to_string(checkout_dir().join("manifests/examples/runtime-class").join(file)).expect("an example")
}

/// The docs' config, with the tests' own executors.
pub fn config() -> Value {
    with(yaml(&example("config.yaml")), json!({"plugins": {"runtime-class": {"executors": FIXTURES["executors"]}}}))
}

pub fn offline(objects: Vec<Value>) -> Offline {
    podsmith::offline(&config().to_string(), objects).expect("a valid config")
}

pub fn namespace(labels: &[(&str, &str)]) -> Namespace {
    BED.cluster.namespace_with_labels("runtime", labels)
}

/// `object`, after a JSON merge patch.
pub fn with(mut object: Value, changes: Value) -> Value {
    json_patch::merge(&mut object, &changes);
    object
}

pub fn container(name: &str) -> Value {
    json!({"name": name, "image": format!("registry.example/{name}:1")})
}

/// A pod with `generateName` and no service account token, so that it has only the test's volumes.
pub fn pod(executor: Option<&str>) -> Value {
    let spec = json!({"automountServiceAccountToken": false, "containers": [container("app")]});
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"generateName": "app-"}, "spec": spec});
    with(pod, json!({"metadata": {"labels": {EXECUTOR: executor}}}))
}

/// A workload whose pods have the label `app=<name>`, with `spec` merged into their spec.
pub fn workload(kind: &str, name: &str, executor: Option<&str>, replicas: u32, spec: Value) -> Value {
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": with(pod(None)["spec"].take(), spec)});
    let selected = json!({"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template});
    let (api_version, spec) = match kind {
        "StatefulSet" => ("apps/v1", with(selected, json!({"podManagementPolicy": "Parallel"}))),
        "Job" => {
            let template = with(template, json!({"spec": {"restartPolicy": "Never"}}));
            let spec = json!({"completionMode": "Indexed", "completions": replicas, "parallelism": replicas, "template": template});
            ("batch/v1", spec)
        }
        _ => ("apps/v1", selected),
    };
    let workload = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec});
    with(workload, json!({"metadata": {"labels": {EXECUTOR: executor}}}))
}

pub fn spin_app_executor(name: &str, spec: Value) -> Value {
    LazyLock::force(&BEFORE_SPINKUBE);
    json!({"apiVersion": "core.spinkube.dev/v1alpha1", "kind": "SpinAppExecutor", "metadata": {"name": name}, "spec": spec})
}

/// The pod's class, or an empty string. Asserts that the class label matches it.
#[track_caller]
pub fn class(pod: &Value) -> &str {
    assert_eq!(pod["metadata"]["labels"][CLASS], pod["spec"]["runtimeClassName"], "{pod}");
    text(&pod["spec"]["runtimeClassName"])
}

#[track_caller]
pub fn refusal(namespace: &Namespace, object: &Value) -> String {
    namespace.try_dry_run(object).expect_err("a refusal").message
}

#[track_caller]
pub fn warnings(namespace: &Namespace, object: &Value) -> String {
    namespace.try_dry_run(object).expect("no refusal").warnings.join("\n")
}

#[track_caller]
pub fn assert_says(message: &str, parts: &[&str]) {
    for part in parts {
        assert!(message.contains(part), "{part:?} is not in: {message}");
    }
}
