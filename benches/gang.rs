//! Admits one large gang on a real control plane, and counts what podsmith asks of the API server.
//!
//! `PODS` sets the size. It fails if a group is late, a pod is outside its group, or reads grow with the pods.

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::thread::sleep;
use std::time::{Duration, Instant};

use podsmith_testbed::{ControlPlane, Options, Podsmith, eventually_within, name, read};
use serde_json::{Value, json};

const GROUP_DEADLINE: Duration = Duration::from_secs(1);
const TIMEOUT: Duration = Duration::from_secs(600);
/// Reads that do not depend on the size: the owner and the group on a miss, and the periodic check for pods outside
/// their group.
const MAX_READS: usize = 25;

fn main() -> ExitCode {
    let size = std::env::var("PODS").map_or(1000, |pods| pods.parse().expect("PODS is a number"));
    let crd = read("manifests/examples/cluster/podgroup-crd.yaml");
    let cluster = ControlPlane::builder().crd(crd).audit().start();
    let _podsmith = Podsmith::start(env!("CARGO_BIN_EXE_podsmith"), &cluster, Options::new());

    // The first group also waits for podsmith to become the leader.
    let warm_up = cluster.namespace("warm-up");
    warm_up.create(&workload("Deployment", 1));
    eventually_within(TIMEOUT, "the first group exists", || !warm_up.list("PodGroup", "").is_empty());

    println!("{size} pods, {} build", if cfg!(debug_assertions) { "debug" } else { "release" });
    let outcomes = ["Deployment", "StatefulSet", "Job"].map(|kind| measure(&cluster, kind, size));
    if outcomes.contains(&false) { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}

/// Prints one line, and returns whether it meets the targets.
fn measure(cluster: &ControlPlane, kind: &str, size: usize) -> bool {
    let namespace = cluster.namespace("gang");
    let start = Instant::now();
    namespace.create(&workload(kind, size));
    let group = loop {
        if let Some(group) = namespace.list("PodGroup", "").pop() {
            break group;
        }
        assert!(start.elapsed() < TIMEOUT, "the {kind} got no group");
        sleep(Duration::from_millis(5));
    };
    let group_after = start.elapsed();

    let counter = if kind == "Job" { "active" } else { "replicas" };
    eventually_within(TIMEOUT, "every pod exists", || namespace.get(kind, "gang")["status"][counter] == size);
    let pods_after = start.elapsed();
    let members = namespace.pods(&format!("scheduling.x-k8s.io/pod-group={}", name(&group))).len();
    let is_steady = namespace.get("PodGroup", name(&group))["metadata"]["generation"] == 1;

    let mut calls = BTreeMap::<String, usize>::new();
    let mut reads = 0;
    for request in cluster.podsmith_requests().into_iter().filter(|request| request.namespace == namespace.name()) {
        reads += usize::from(["get", "list"].contains(&request.verb.as_str()));
        *calls.entry(format!("{} {}", request.verb, request.resource)).or_default() += 1;
    }
    let minimum = &group["spec"]["minMember"];
    println!(
        "{kind:<12} group of {minimum} after {group_after:.0?}, {members} pods after {pods_after:.1?}, {reads} reads: {calls:?}"
    );
    group_after <= GROUP_DEADLINE && *minimum == size && is_steady && members == size && reads <= MAX_READS
}

fn workload(kind: &str, size: usize) -> Value {
    let container = json!({"name": "app", "image": "app", "resources": {"requests": {"cpu": "1"}}});
    let pod = json!({"schedulerName": "scheduler-plugins-scheduler", "containers": [container]});
    let mut spec = json!({"template": {"metadata": {"labels": {"app": "gang"}}, "spec": pod}});
    let selector = json!({"matchLabels": {"app": "gang"}});
    let (api_version, own) = match kind {
        "Job" => ("batch/v1", json!({"parallelism": size, "template": {"spec": {"restartPolicy": "Never"}}})),
        "StatefulSet" => {
            ("apps/v1", json!({"replicas": size, "selector": selector, "podManagementPolicy": "Parallel"}))
        }
        _ => ("apps/v1", json!({"replicas": size, "selector": selector})),
    };
    json_patch::merge(&mut spec, &own);
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "gang"}, "spec": spec})
}
