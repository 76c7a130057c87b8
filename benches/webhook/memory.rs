//! How resident memory follows what is in the cluster.

use std::thread;
use std::time::Duration;

use podsmith_testbed::manifest::{merged, pod};
use podsmith_testbed::{ControlPlane, Namespace, Podsmith, eventually_within, memory_mib};
use serde_json::{Value, json};

use crate::setup::{self, PODSMITH};
use crate::table::{Samples, Table};

const UNRELATED: usize = 50_000;
const MANAGED: [usize; 2] = [1_500, 15_000];
const TIMEOUT: Duration = Duration::from_secs(1200);

pub fn measure(table: &mut Table) {
    unrelated(table);
    managed(table);
}

fn unrelated(table: &mut Table) {
    let cluster = setup::cluster(ControlPlane::builder());
    let podsmith = Podsmith::start(PODSMITH, &cluster, setup::options());
    let empty = after_cold_starts(&podsmith);
    table.add("Peak memory of a start, empty cluster", &empty, "MiB", "");

    podsmith.kill();
    cluster.delete("MutatingWebhookConfiguration", "podsmith");
    create_all(&cluster.namespace("busy"), UNRELATED, |index| match ["Pod", "ConfigMap", "Secret"][index % 3] {
        "Pod" => pod(&format!("other-{index}"), "{}"),
        kind => {
            let data = json!({"key": "data".repeat(256)});
            json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": format!("other-{index}")}, "data": data})
        }
    });
    let busy = after_cold_starts(&podsmith);
    let growth = format!("{:+.1}%", (busy.median() / empty.median() - 1.0) * 100.0);
    table.add(&format!("The same, beside {UNRELATED} unrelated pods, ConfigMaps and Secrets"), &busy, "MiB", &growth);
}

/// The pods are in a gang and have an instance template, so that both plugins which cache pods hold them.
fn managed(table: &mut Table) {
    let cluster = setup::cluster(ControlPlane::builder());
    let podsmith = Podsmith::start(PODSMITH, &cluster, setup::options());
    let (namespace, empty) = (cluster.namespace_named("demo"), after_cold_starts(&podsmith).median());
    let (mut sets, mut before) = (0, [(0, empty); 2]);
    for pods in MANAGED {
        while sets * 500 < pods {
            let list = "metadata: {annotations: {podsmith.dev/instances: '[{name: all, replicas: 500, args: [a]}]'}}";
            let workload = merged(setup::all_four_workload(&format!("set-{sets}")), list);
            let replica_set = "{kind: ReplicaSet, spec: {replicas: 500, serviceName: null, podManagementPolicy: null}}";
            namespace.create(&merged(workload, replica_set));
            sets += 1;
            // One at a time, or a small machine's API server falls behind.
            let cached = || podsmith.metric("podsmith_cached_objects{kind=\"Pod\"") as usize;
            eventually_within(TIMEOUT, "both plugins have cached its pods", || cached() >= 2 * sets * 500);
        }
        let mut add = |when: &str, before: &mut (usize, f64)| {
            let resident = settled(&podsmith, "VmRSS");
            let since = |(fewer, less): (usize, f64)| (resident - less) * 1024.0 / (pods - fewer) as f64;
            let mut each = format!("{:.2} KiB a pod", since((0, empty)));
            if before.0 > 0 {
                each += &format!("; {:.2} for each beyond {}", since(*before), before.0);
            }
            *before = (pods, resident);
            table.add(&format!("Resident memory, {pods} managed pods, {when}"), &resident.into(), "MiB", &each);
        };
        add("as admitted", &mut before[0]);
        podsmith.terminate();
        podsmith.restart();
        add("after a restart", &mut before[1]);
    }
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

fn create_all(namespace: &Namespace, count: usize, object: impl Fn(usize) -> Value + Sync) {
    const CLIENTS: usize = 16;
    thread::scope(|scope| {
        for first in 0..CLIENTS {
            let object = &object;
            scope.spawn(move || {
                (first..count).step_by(CLIENTS).for_each(|index| drop(namespace.create(&object(index))))
            });
        }
    });
}
