//! What a FUSE volume adds to a pod's start and deletion on a real kubelet, how fast it recovers, and the node plugin's
//! memory. `make bench-fuse` runs this.

#![expect(dead_code, reason = "the node tests use the rest of these modules")]

#[path = "../tests/node/fuse/node_plugin.rs"]
mod node_plugin;
#[path = "../tests/node/fuse/pods.rs"]
mod pods;
#[path = "../tests/node/fuse/support.rs"]
mod support;

use std::thread::sleep;
use std::time::{Duration, Instant};

use pods::{Fixture, IDLE, pod, volume};
use podsmith_api::json::text;
use serde_json::Value;
use support::NODE;

const ROUNDS: usize = 15;

fn main() {
    let _lock = support::lock_exclusive();
    let fixture = Fixture::new("bench");
    let pods = [pod(&[], IDLE), pod(&[volume("data", "folder")], IDLE)];
    // The two pods alternate, so that load on the machine affects both. The first round only warms the caches.
    let rounds: Vec<_> = (0..=ROUNDS).map(|_| pods.each_ref().map(|pod| lifetime(&fixture, pod))).skip(1).collect();
    println!("| Median of {ROUNDS} | No volume | FUSE volume | Ratio |\n|---|---|---|---|");
    for (step, title) in ["Creation to the app running", "Deletion to the pod gone"].into_iter().enumerate() {
        let [plain, fuse] = [0, 1].map(|kind| median(rounds.iter().map(|round| round[kind][step]).collect()));
        println!("| {title} | {plain:.2} s | {fuse:.2} s | {:.2} |", fuse / plain);
    }

    println!("\nnode plugin, idle with no volume: {}", resident_memory());
    let app = fixture.start(&pods[1]);
    let recoveries: Vec<_> = (0..20).map(|_| app.crash_and_recover()).collect();
    let longest = recoveries.iter().copied().fold(0.0, f64::max);
    println!("daemon killed to the app reading: median {:.2} s, longest {longest:.2} s", median(recoveries));
    let others: Vec<_> = (1..10).map(|_| fixture.start(&pods[1])).collect();
    println!("node plugin, idle with 10 volumes: {}", resident_memory());
    others.iter().chain([&app]).for_each(|pod| pod.delete(&[]));
}

/// The seconds that the pod takes to start and to be deleted, as the API server shows them.
fn lifetime(fixture: &Fixture, pod: &Value) -> [f64; 2] {
    // The kubelet polls once a second, so each pod comes at another point of that second.
    sleep(Duration::from_millis(fastrand::u64(1000..2000)));
    let created = Instant::now();
    let stored = fixture.create(pod);
    let read = || fixture.namespace.try_get("Pod", text(&stored["metadata"]["name"]));
    let start =
        seconds_until(created, || read().is_some_and(|it| it["status"]["containerStatuses"][0]["started"] == true));
    sleep(Duration::from_millis(fastrand::u64(1000..2000)));
    let deleted = Instant::now();
    fixture.namespace.delete("Pod", text(&stored["metadata"]["name"]));
    [start, seconds_until(deleted, || read().is_none())]
}

fn seconds_until(since: Instant, is_done: impl Fn() -> bool) -> f64 {
    while !is_done() {
        assert!(since.elapsed() < Duration::from_secs(120), "the pod is stuck");
        sleep(Duration::from_millis(25));
    }
    since.elapsed().as_secs_f64()
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// The process's resident memory, and its container's, which has the helper's copy and the kernel's share too.
fn resident_memory() -> String {
    let cgroup = node_plugin::pod().cgroup("node-plugin");
    let script = format!(
        "read -r id <{cgroup}/cgroup.procs; awk '/VmRSS/ {{print $2 * 1024}}' /proc/$id/status; cat {cgroup}/memory.current"
    );
    let printed = NODE.shell(&script).success();
    let mebibytes: Vec<_> =
        printed.lines().map(|bytes| bytes.parse::<f64>().expect("bytes") / 1024.0 / 1024.0).collect();
    format!("{:.1} MiB resident, {:.1} MiB in its cgroup", mebibytes[0], mebibytes[1])
}
