//! A restart beside 150,000 managed pods. The workloads and their groups are real, and the pods are [recorded](crate::recorded).

use std::thread::sleep;
use std::time::Duration;

use podsmith_api::names;
use podsmith_testbed::manifest::merged;
use podsmith_testbed::{ControlPlane, PodState, Podsmith, eventually, eventually_within, memory_mib, name};
use serde_json::{Value, json};

use crate::memory::in_parallel;
use crate::recorded::{PodSet, RecordedPods};
use crate::setup::{self, PODSMITH};
use crate::table::Table;

const PODS_EACH: usize = 30;
const WORKLOADS_PER_NAMESPACE: usize = 50;
const TIMEOUT: Duration = Duration::from_secs(900);
/// The name of the one workload whose pod is recorded.
const RECORDED: &str = "recorded-7c9f8d6b54";

pub fn measure(table: &mut Table) {
    let count = std::env::var("WORKLOADS").map_or(5000, |count| count.parse().expect("WORKLOADS is a number"));
    let cluster = setup::cluster(ControlPlane::builder().without_controller("replicaset-controller"));
    let config = setup::config().replace("namespaces: [demo]", "namespaces: ['*']");
    let podsmith = Podsmith::start(PODSMITH, &cluster, setup::options().config(config));
    let (workload, pod) = record(&cluster);
    // Store the workloads as admission leaves them, without calling it 5,000 times.
    podsmith.terminate();
    cluster.delete("MutatingWebhookConfiguration", "podsmith");
    let sets = in_parallel(count, |index| {
        let namespace = format!("team-{}", index / WORKLOADS_PER_NAMESPACE);
        copy(&cluster, &workload, &pod, &namespace, &format!("indexer-{index:04}-7c9f8d6b54"))
    });

    let runtime = tokio::runtime::Runtime::new().expect("a runtime");
    let (recorded, address) = runtime.block_on(RecordedPods::serve(sets, PODS_EACH, cluster.podsmith_kubeconfig()));
    let kubeconfig = json!({
        "current-context": "recorded",
        "contexts": [{"name": "recorded", "context": {"cluster": "recorded", "namespace": "podsmith-system"}}],
        "clusters": [{"name": "recorded", "cluster": {"server": format!("http://{address}")}}],
    });
    std::fs::write(cluster.podsmith_kubeconfig(), kubeconfig.to_string()).expect("write the kubeconfig");

    podsmith.restart();
    let delay = recorded.last_page_at.lock().expect("the pods were listed").elapsed();
    let pods = count * PODS_EACH;
    assert_eq!(
        podsmith.metric("podsmith_cached_objects{kind=\"Pod\"") as usize,
        2 * pods,
        "two plugins cache each pod"
    );
    let groups = || podsmith.metric("podsmith_cached_objects{kind=\"PodGroup\"") as usize;
    eventually_within(TIMEOUT, "every gang has its group", || groups() >= count);
    let mut reconciled = 0.0;
    while std::mem::replace(&mut reconciled, podsmith.metric("podsmith_reconciliations")) != reconciled {
        sleep(Duration::from_secs(3));
    }
    let [peak, now] = ["VmHWM", "VmRSS"].map(|field| memory_mib(podsmith.pid(), field).expect("a running podsmith"));
    let what = format!("{pods} managed pods in {count} workloads");
    table.add(&format!("Peak memory of a start, {what}"), &peak.into(), "MiB", &format!("{now:.0} MiB afterwards"));
    table.add("From the last page of those pods to readiness", &delay.as_secs_f64().into(), "s", "");
}

/// A ReplicaSet that uses all four default plugins, and a running pod of it.
fn record(cluster: &ControlPlane) -> (Value, Value) {
    let namespace = cluster.namespace_named("recorded");
    let list = "metadata: {annotations: {podsmith.dev/instances: '[{name: all, replicas: 30, args: [a]}]'}}";
    let replica_set = "{kind: ReplicaSet, spec: {replicas: 30, serviceName: null, podManagementPolicy: null}}";
    let workload = namespace.create(&merged(merged(setup::all_four_workload(RECORDED), list), replica_set));
    let mut pod = merged(workload["spec"]["template"].clone(), "{apiVersion: v1, kind: Pod}");
    pod["metadata"]["generateName"] = format!("{RECORDED}-").into();
    pod["metadata"]["ownerReferences"] = json!([{
        "apiVersion": "apps/v1", "kind": "ReplicaSet", "name": RECORDED, "uid": workload["metadata"]["uid"], "controller": true,
    }]);
    let pod = namespace.create(&pod);
    eventually("its gates are gone", || namespace.get("Pod", name(&pod))["spec"]["schedulingGates"].is_null());
    let pod = namespace.mark_pod(name(&pod), PodState::Ready);
    let pod = merged(pod, "{metadata: {name: POD-NAME, uid: POD-UID}, spec: {nodeName: node}}");
    let workload = namespace.get("ReplicaSet", RECORDED);
    namespace.delete("ReplicaSet", RECORDED);
    (workload, pod)
}

/// Creates a copy of the workload, and returns the text of its pods.
fn copy(cluster: &ControlPlane, workload: &Value, pod: &Value, namespace: &str, name: &str) -> PodSet {
    let gang = |namespace: &str, name: &str| names::derived(name, &[namespace, "ReplicaSet", name]);
    let rename = |object: &Value| {
        let text = object.to_string().replace(&gang("recorded", RECORDED), &gang(namespace, name));
        text.replace(RECORDED, name).replace("\"recorded\"", &format!("{namespace:?}"))
    };
    // Only the first workload of a namespace succeeds in creating it.
    cluster.try_create(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}})).ok();
    let copy = serde_json::from_str(&rename(workload)).expect("a workload");
    let copy = merged(copy, "metadata: {uid: null, resourceVersion: null, managedFields: null}");
    let (api, counts) = (cluster.within(namespace), ["replicas", "readyReplicas", "availableReplicas"]);
    let stored = api.create(&copy);
    let mut status: Value = counts.into_iter().map(|count| (count, PODS_EACH)).collect();
    status["observedGeneration"] = 1.into();
    api.patch("ReplicaSet", &format!("{name}/status"), &json!({"status": status}));
    let [old_uid, uid] = [workload, &stored].map(|it| it["metadata"]["uid"].as_str().expect("a uid"));
    PodSet { namespace: namespace.to_owned(), workload: name.to_owned(), text: rename(pod).replace(old_uid, uid) }
}
