//! Whether objects that do not concern podsmith cost it memory.

use std::thread;
use std::time::Duration;

use podsmith_testbed::manifest::pod;
use podsmith_testbed::{ControlPlane, Podsmith, eventually_within, memory_mib};
use serde_json::json;

use crate::setup::{self, PODSMITH};
use crate::table::{Samples, Table};

const UNRELATED: usize = 50_000;
const TIMEOUT: Duration = Duration::from_secs(1200);

pub fn measure(table: &mut Table) {
    let cluster = setup::cluster(ControlPlane::builder());
    let podsmith = Podsmith::start(PODSMITH, &cluster, setup::options());
    let empty = after_cold_starts(&podsmith);
    table.add("Peak memory of a start, empty cluster", &empty, "MiB", "");

    podsmith.kill();
    cluster.delete("MutatingWebhookConfiguration", "podsmith");
    let namespace = cluster.namespace("busy");
    let object = |index: usize| match ["Pod", "ConfigMap", "Secret"][index % 3] {
        "Pod" => pod(&format!("other-{index}"), "{}"),
        kind => {
            let data = json!({"key": "data".repeat(256)});
            json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": format!("other-{index}")}, "data": data})
        }
    };
    in_parallel(UNRELATED, |index| drop(namespace.create(&object(index))));
    let busy = after_cold_starts(&podsmith);
    let growth = format!("{:+.1}%", (busy.median() / empty.median() - 1.0) * 100.0);
    table.add(&format!("The same, beside {UNRELATED} unrelated pods, ConfigMaps and Secrets"), &busy, "MiB", &growth);
}

fn after_cold_starts(podsmith: &Podsmith) -> Samples {
    let start = |_| {
        // A clean stop gives up the Lease, so that the next start runs the controllers too.
        if podsmith.is_running() {
            podsmith.terminate();
        }
        podsmith.restart();
        settled(podsmith, "VmHWM")
    };
    Samples((0..3).map(start).collect())
}

fn settled(podsmith: &Podsmith, field: &str) -> f64 {
    eventually_within(TIMEOUT, "it leads", || podsmith.metric("podsmith_leader") == 1.0);
    thread::sleep(Duration::from_secs(10));
    memory_mib(podsmith.pid(), field).expect("a running podsmith")
}

/// Calls `call` for each number below `count`, from 16 threads, and returns the results in order.
pub fn in_parallel<T: Send>(count: usize, call: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let (call, each) = (&call, count.div_ceil(16));
    thread::scope(|scope| {
        let run = |first: usize| scope.spawn(move || (first..count.min(first + each)).map(call).collect::<Vec<_>>());
        let threads: Vec<_> = (0..count).step_by(each).map(run).collect();
        threads.into_iter().flat_map(|thread| thread.join().expect("a thread's results")).collect()
    })
}
