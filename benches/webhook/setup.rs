//! The cluster, the config and the reviews that the benchmarks use.

use base64::Engine;
use podsmith_testbed::manifest::{merged, pod_creation};
use podsmith_testbed::{ControlPlane, ControlPlaneBuilder, Namespace, Options, eventually, read, yaml};
use serde_json::{Value, json};

/// The Makefile names the binary that goes into the image.
pub const PODSMITH: &str = match option_env!("PODSMITH_BINARY") {
    Some(binary) => binary,
    None => env!("CARGO_BIN_EXE_podsmith"),
};
const ASKS_FOR_ALL_FOUR: &str = r#"
metadata:
  annotations:
    podsmith.dev/instances: '[{name: leader, ordinals: [0], resources: {limits: {cpu: "4"}}}]'
spec:
  template:
    metadata:
      labels: {podsmith.dev/executor: gpu}
    spec:
      schedulerName: scheduler-plugins-scheduler
      volumes:
        - name: data
          csi: {driver: fuse.podsmith.dev, volumeAttributes: {profile: s3, bucket: index}}
"#;

pub fn config() -> String {
    read("manifests/examples/config.yaml")
}

pub fn options() -> Options {
    Options::new().config(config())
}

pub fn cluster(builder: ControlPlaneBuilder) -> ControlPlane {
    let cluster = builder.crd(read("manifests/examples/cluster/podgroup-crd.yaml")).start();
    cluster.apply(&read("manifests/examples/cluster/runtime-classes.yaml"));
    cluster
}

pub fn plain_workload(name: &str) -> Value {
    yaml(&include_str!("workload.yaml").replace("SUBJECT", name))
}

pub fn all_four_workload(name: &str) -> Value {
    merged(plain_workload(name), ASKS_FOR_ALL_FOUR)
}

/// The reviews of a pod that nothing applies to, and of two that all four default plugins change: one of a gang that is
/// still being created, and a replacement in a complete gang. Call it before podsmith runs, so that the pods are as the
/// API server would send them.
pub fn reviews(cluster: &ControlPlane) -> [Value; 3] {
    let namespace = cluster.namespace_named("demo");
    let workloads = [plain_workload("plain"), all_four_workload("all-four"), all_four_workload("complete")];
    let reviews = workloads.map(|workload| review_of_pod(&namespace, &workload));
    // The quota keeps the gang from getting its other pods.
    namespace.create(&yaml("{apiVersion: v1, kind: ResourceQuota, metadata: {name: pods}, spec: {hard: {pods: 3}}}"));
    eventually("the quota is full", || namespace.get("ResourceQuota", "pods")["status"]["used"]["pods"] == "3");
    namespace.patch("StatefulSet", "all-four", &json!({"spec": {"replicas": 8}}));
    reviews
}

fn review_of_pod(namespace: &Namespace, workload: &Value) -> Value {
    namespace.create(workload);
    pod_creation(namespace.wait_for_pods(&format!("app={}", podsmith_testbed::name(workload)), 1).remove(0))
}

/// The patch in an answer, as text; empty if there is none.
pub fn patch_of(answer: &Value) -> String {
    assert_eq!(answer["response"]["allowed"], true, "{answer}");
    let patch = base64::engine::general_purpose::STANDARD.decode(answer["response"]["patch"].as_str().unwrap_or(""));
    String::from_utf8(patch.expect("base64")).expect("text")
}
