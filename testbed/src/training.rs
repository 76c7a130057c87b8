//! The workload that profile-guided optimisation learns from: the examples in `manifests/examples`.
//!
//! It uses none of the benchmarks' requests, so that their figures hold for other pods too.

use std::path::Path;
use std::process::Command;
use std::thread;

use serde_json::{Value, json};

use crate::command::Output;
use crate::control_plane::ControlPlane;
use crate::fluid;
use crate::http::Protocol;
use crate::manifest::{merged, pod_creation, workload};
use crate::namespace::Namespace;
use crate::object::{documents, name, yaml};
use crate::paths::{checkout_dir, read};
use crate::podsmith::{Options, Podsmith};
use crate::replicas::Replicas;
use crate::wait::eventually;

const EXAMPLES: &str = "manifests/examples";
const WORKLOADS: [&str; 6] = [
    "workloads/fuse-sidecar.yaml",
    "workloads/instances.yaml",
    "workloads/pod-group.yaml",
    "workloads/runtime-class.yaml",
    "workloads/training.yaml",
    "instances/spot.yaml",
];
const CLIENTS: usize = 8;

struct Review {
    /// The webhook of the registration that the API server would call.
    webhook: &'static str,
    body: String,
    is_patched: bool,
}

/// Admits the examples `rounds` times for each client and protocol, runs their controllers, and previews them offline.
/// Every podsmith exits by itself, as an instrumented one must to write its counts.
pub fn run(binary: &Path, rounds: usize) {
    let cluster = ControlPlane::builder().crd(example("cluster/podgroup-crd.yaml")).crd(fluid::crds()).start();
    cluster.apply(&example("cluster/runtime-classes.yaml"));
    let workloads: Vec<_> = WORKLOADS.into_iter().flat_map(|file| documents(&example(file))).collect();
    let mut reviews = workload_reviews(&cluster.namespace_named("demo"), &workloads);
    reviews.extend(fluid_reviews(&cluster.namespace_named("studio")));

    let mut config = yaml(&example("config.yaml"));
    config["plugins"]["fluid"] = json!({"enabled": true});
    config["plugins"]["fuse-sidecar"]["profiles"]["s3"]["namespaces"] = json!(["*"]);
    let options = Options::new().config(config.to_string()).args(&["--shutdown-delay=0s"]);
    let replicas = Replicas::start(binary, &cluster, 2, options);
    for protocol in [Protocol::Http1, Protocol::Http2] {
        replay(replicas.leader(), protocol, &reviews, rounds);
    }
    reconcile(&cluster.namespace_named("live"), &workloads);
    for replica in replicas.iter() {
        assert!(replica.terminate().success());
    }

    for flags in [&["--pods", "-o=yaml"][..], &[]] {
        let mut mutate = Command::new(binary);
        mutate.args(["mutate", "-n=demo", "--config=config.yaml", "workloads"]).args(flags);
        Output::of(mutate.current_dir(checkout_dir().join(EXAMPLES)), "").success();
    }
}

fn example(file: &str) -> String {
    read(&format!("{EXAMPLES}/{file}"))
}

/// A pod of each workload, and one that asks for nothing. podsmith is not running yet, so they are unchanged.
fn workload_reviews(namespace: &Namespace, workloads: &[Value]) -> Vec<Review> {
    let pod_of = |workload: &Value| {
        let prefix = format!("{}-", name(workload));
        eventually("it has a pod", || namespace.pods("").into_iter().find(|pod| name(pod).starts_with(&prefix)))
    };
    let plain = namespace.create(&workload("Deployment", "plain", "{}", "{}"));
    let mut reviews = vec![review("other-pods", pod_of(&plain), false)];
    for workload in workloads.iter().map(|workload| namespace.create(workload)) {
        reviews.push(review("pods", pod_of(&workload), true));
    }
    reviews
}

/// A serverless pod, a serverful one, and one with no dataset.
fn fluid_reviews(namespace: &Namespace) -> [Review; 3] {
    namespace.apply(&example("fluid/dataset.yaml"));
    let serverless = yaml(&example("fluid/pod.yaml"));
    let labels = "metadata: {labels: {serverless.fluid.io/inject: null, fuse.serverful.fluid.io/inject: 'true'}}";
    let serverful = merged(serverless.clone(), labels);
    let no_dataset = merged(serverful.clone(), "spec: {volumes: [{name: photos, emptyDir: {}}]}");
    [serverless, serverful, no_dataset].map(|pod| review("pods", namespace.dry_run(&pod), true))
}

fn review(webhook: &'static str, stored: Value, is_patched: bool) -> Review {
    Review { webhook, body: pod_creation(stored).to_string(), is_patched }
}

fn replay(podsmith: &Podsmith, protocol: Protocol, reviews: &[Review], rounds: usize) {
    let client = podsmith.client(protocol);
    let post = |Review { webhook, body, is_patched }: &Review| {
        let request = client.post(format!("{}/mutate/{webhook}?timeout=10s", podsmith.url()));
        let answer = request.header("content-type", "application/json").body(body.clone()).send();
        let answer: Value = answer.and_then(|answer| answer.json()).expect("an answer");
        let response = &answer["response"];
        assert!(response["allowed"] == true && response["patch"].is_string() == *is_patched, "{answer} for {body}");
    };
    thread::scope(|scope| {
        for _ in 0..CLIENTS {
            scope.spawn(|| (0..rounds).flat_map(|_| reviews).for_each(post));
        }
    });
}

/// Creates the workloads with podsmith in place, and waits until its controllers have released their pods.
fn reconcile(namespace: &Namespace, workloads: &[Value]) {
    let _kubelet = namespace.kubelet(|_| true);
    let size = |workload: Value| workload["spec"]["replicas"].as_u64().or(workload["spec"]["parallelism"].as_u64());
    let wanted: u64 = workloads.iter().filter_map(|workload| size(namespace.create(workload))).sum();
    let pods = || namespace.pods("").iter().filter(|pod| pod["spec"]["schedulingGates"].is_null()).count();
    eventually("every pod is free to be scheduled", || pods() as u64 == wanted);
}
