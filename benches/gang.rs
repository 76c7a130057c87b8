//! Creates gangs on a real control plane, and measures how long their pods stay gated.
//!
//! `PODS` sets the size of the large gang. It fails if a gang is late, or a pod is outside its group.

use std::collections::{BTreeMap, HashSet};
use std::io::{BufRead, BufReader};
use std::process::{Command, ExitCode, Stdio};
use std::time::{Duration, Instant};

use podsmith_testbed::{ControlPlane, Namespace, Options, Podsmith, eventually_within, k8s_bin, name, read};
use serde_json::{Value, json};

const SMALL: usize = 10;
const SMALL_ROUNDS: usize = 21;
const SMALL_TARGET: Duration = Duration::from_millis(100);
const LARGE_TARGET: Duration = Duration::from_secs(5);
const PATIENCE: Duration = Duration::from_secs(600);

fn main() -> ExitCode {
    let size = std::env::var("PODS").map_or(1000, |pods| pods.parse().expect("PODS is a number"));
    let crd = read("manifests/examples/cluster/podgroup-crd.yaml");
    let cluster = ControlPlane::builder().crd(crd).audit().start();
    let _podsmith = Podsmith::start(env!("CARGO_BIN_EXE_podsmith"), &cluster, Options::new());
    // The first group also waits for podsmith to become the leader.
    let warm_up = cluster.namespace("warm-up");
    warm_up.create(&workload("Deployment", 1));
    eventually_within(PATIENCE, "the first group exists", || !warm_up.list("PodGroup", "").is_empty());

    let mut outcomes = vec![measure_small(&cluster)];
    outcomes.extend(["Deployment", "StatefulSet", "Job"].map(|kind| measure_large(&cluster, kind, size)));
    if outcomes.contains(&false) { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}

/// Prints how long the last gate of a small gang outlasts the creation of its last pod.
fn measure_small(cluster: &ControlPlane) -> bool {
    let (mut at_creation, mut at_scale_up) = (Vec::new(), Vec::new());
    for _ in 0..SMALL_ROUNDS {
        let namespace = cluster.namespace("small");
        let times = watch(&namespace, SMALL, || drop(namespace.create(&workload("Deployment", SMALL))));
        at_creation.push(times.released - times.created);
        let scale_up = || drop(namespace.patch("Deployment", "gang", &json!({"spec": {"replicas": 2 * SMALL}})));
        let times = watch(&namespace, 2 * SMALL, scale_up);
        at_scale_up.push(times.released - times.created);
    }
    let medians = [("new gang", at_creation), ("scale-up", at_scale_up)].map(|(what, mut delays)| {
        delays.sort();
        let (median, longest) = (delays[SMALL_ROUNDS / 2], delays[SMALL_ROUNDS - 1]);
        println!("A {what} of {SMALL}: gating adds {median:.0?} at the median, and {longest:.0?} at most");
        median
    });
    medians.iter().all(|median| *median < SMALL_TARGET)
}

fn measure_large(cluster: &ControlPlane, kind: &str, size: usize) -> bool {
    let namespace = cluster.namespace("large");
    let Times { created, released } = watch(&namespace, size, || drop(namespace.create(&workload(kind, size))));
    let group = namespace.list("PodGroup", "").remove(0);
    let members = namespace.pods(&format!("scheduling.x-k8s.io/pod-group={}", name(&group))).len();
    let mut calls = BTreeMap::<String, usize>::new();
    for request in cluster.podsmith_requests().into_iter().filter(|request| request.namespace == namespace.name()) {
        *calls.entry(format!("{} {}", request.verb, request.resource)).or_default() += 1;
    }
    println!("{kind} of {size}: all pods exist after {created:.1?}, and are released after {released:.1?}: {calls:?}");
    let is_steady = group["spec"]["minMember"] == size && group["metadata"]["generation"] == 1;
    is_steady && members == size && released - created < LARGE_TARGET
}

/// How long after a change the last pod existed, and the last gate was gone.
struct Times {
    created: Duration,
    released: Duration,
}

/// Makes a change, and watches the namespace until it has `count` pods without a gate.
fn watch(namespace: &Namespace, count: usize, change: impl FnOnce()) -> Times {
    let url = format!("{}?watch=true&timeoutSeconds={}", namespace.path("Pod", ""), PATIENCE.as_secs());
    let mut kubectl = Command::new(k8s_bin().join("kubectl"));
    kubectl.arg("--kubeconfig").arg(namespace.kubeconfig()).args(["get", "--raw", &url]).stdout(Stdio::piped());
    let mut kubectl = kubectl.spawn().expect("run kubectl");
    // Nothing shows when a watch with no events has connected.
    std::thread::sleep(Duration::from_millis(400));
    let (start, mut pods, mut released, mut created) = (Instant::now(), HashSet::new(), HashSet::new(), None);
    change();
    let mut lines = BufReader::new(kubectl.stdout.take().expect("its output")).lines();
    while released.len() < count {
        let event: Value = serde_json::from_str(&lines.next().expect("an event").expect("a line")).expect("JSON");
        pods.insert(name(&event["object"]).to_owned());
        created = created.or((pods.len() == count).then(|| start.elapsed()));
        if event["object"]["spec"]["schedulingGates"].is_null() {
            released.insert(name(&event["object"]).to_owned());
        }
    }
    let times = Times { created: created.expect("every pod was seen"), released: start.elapsed() };
    kubectl.kill().and_then(|()| kubectl.wait()).expect("stop kubectl");
    times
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
