//! The cluster that these tests share. It runs the examples' config.

use std::process::Command;
use std::sync::LazyLock;

use podsmith_api::json::items;
use podsmith_testbed::{ControlPlane, Namespace, Options, Output, Podsmith, Scratch, eventually, read};
use serde_json::Value;

pub const PODSMITH: &str = env!("CARGO_BIN_EXE_podsmith");
pub const EXECUTOR: &str = "podsmith.dev/executor";
pub const ON_GPU: &str = "metadata: {labels: {podsmith.dev/executor: gpu}}";
pub const MUTATED_BY: &str = "podsmith.dev/mutated-by";

pub struct Bed {
    pub cluster: ControlPlane,
    _podsmith: Podsmith,
}

pub static BED: LazyLock<Bed> = LazyLock::new(|| {
    let cluster = ControlPlane::builder().crd(read("manifests/examples/cluster/podgroup-crd.yaml")).start();
    cluster.apply(&read("manifests/examples/cluster/runtime-classes.yaml"));
    let podsmith = Podsmith::start(PODSMITH, &cluster, Options::new().config(config()));
    Bed { cluster, _podsmith: podsmith }
});

pub fn config() -> String {
    read("manifests/examples/config.yaml").replace("[demo]", "[\"demo-*\"]")
}

pub fn namespace() -> Namespace {
    BED.cluster.namespace("demo")
}

/// The objects that `podsmith mutate` prints under the same config.
#[track_caller]
pub fn mutate(args: &[&str], stdin: &str) -> Vec<Value> {
    let folder = Scratch::create();
    let mut command = Command::new(PODSMITH);
    command.args(["mutate", "-o", "json", "--config"]).arg(folder.write("config.yaml", config())).args(args);
    let list: Value = serde_json::from_str(&Output::of(&mut command, stdin).success()).expect("a List");
    items(&list["items"]).to_vec()
}

pub fn template(workload: &Value) -> &Value {
    &workload["spec"]["template"]
}

/// How many ReplicaSets a Deployment has, once its controller has acted on its latest change.
#[track_caller]
pub fn revisions(namespace: &Namespace, deployment: &str) -> usize {
    eventually("the Deployment's controller has caught up", || {
        let stored = namespace.get("Deployment", deployment);
        stored["status"]["observedGeneration"] == stored["metadata"]["generation"]
    });
    namespace.list("ReplicaSet", &format!("app={deployment}")).len()
}
