//! What podsmith adds to a pod's creation, beside a MutatingAdmissionPolicy that makes the same change.

use std::time::Instant;

use podsmith_testbed::manifest::{merged, workload};
use podsmith_testbed::{ControlPlane, Namespace, Podsmith, eventually};
use serde_json::{Value, json};

use crate::rounds;
use crate::setup::{self, PODSMITH};
use crate::table::{Samples, Table};

const PODS_PER_ROUND: usize = 200;
const MUTATORS: [&str; 3] = ["nothing", "policy", "podsmith"];

pub fn measure(table: &mut Table) {
    let builder = ControlPlane::builder()
        .without_controller("replicaset-controller")
        .apiserver_flag("--feature-gates=MutatingAdmissionPolicy=true")
        .apiserver_flag("--runtime-config=admissionregistration.k8s.io/v1beta1=true");
    let cluster = setup::cluster(builder);
    cluster.apply(include_str!("policy.yaml"));
    let config = format!("{}namespaceSelector: {{matchLabels: {{by: podsmith}}}}\n", setup::config());
    let _podsmith = Podsmith::start(PODSMITH, &cluster, setup::options().config(config).without_probe());

    let template = setup::plain_workload("timed")["spec"]["template"].take();
    let pod = merged(
        template,
        "{apiVersion: v1, kind: Pod, metadata: {generateName: p-, labels: {podsmith.dev/executor: gpu}}}",
    );
    let namespaces = MUTATORS.map(|by| {
        let namespace = cluster.namespace_with_labels(by, &[("by", by)]);
        // The API server does more for a pod with a class, whoever gave it.
        let pod = merged(pod.clone(), if by == "nothing" { "spec: {runtimeClassName: nvidia}" } else { "{}" });
        eventually("the pod gets its class", || namespace.dry_run(&pod)["spec"]["runtimeClassName"] == json!("nvidia"));
        (namespace, pod)
    });

    let [baseline, policy, podsmith] = &added(&namespaces);
    table.add("A pod's creation, with no mutation", baseline, "ms", "");
    table.add("Added by a MutatingAdmissionPolicy", policy, "ms", "");
    table.add("Added by podsmith", podsmith, "ms", &format!("{:.2} × the policy", podsmith.times(policy)));

    // Only a pod with an owner is sent to podsmith, because the owner may predate podsmith and have keys for it.
    let [(outside, _), _, (inside, _)] = namespaces;
    let bare = merged(pod, "metadata: {labels: {podsmith.dev/executor: null}}");
    let owner = inside.create(&workload("ReplicaSet", "idle", "spec: {replicas: 0}", "{}"));
    let mut owned = bare.clone();
    owned["metadata"]["ownerReferences"] = json!([{
        "apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "idle", "uid": owner["metadata"]["uid"], "controller": true,
    }]);
    let [_, bare, owned] = &added(&[(outside, bare.clone()), (inside.clone(), bare), (inside, owned)]);
    table.add("Added to a bare pod that asks for nothing", bare, "ms", "");
    table.add("Added to a workload's pod that asks for nothing", owned, "ms", "");
}

/// For each round, the median time to create the first pod, and how much longer each of the others takes.
fn added(namespaces: &[(Namespace, Value); 3]) -> [Samples; 3] {
    let mut medians = MUTATORS.map(|_| Samples::default());
    for _ in 0..rounds() {
        let mut times = MUTATORS.map(|_| Samples::default());
        for _ in 0..PODS_PER_ROUND {
            for ((namespace, pod), times) in namespaces.iter().zip(&mut times) {
                let started = Instant::now();
                namespace.create(pod);
                times.0.push(started.elapsed().as_secs_f64() * 1000.0);
            }
        }
        let baseline = times[0].median();
        medians[0].0.push(baseline);
        (1..3).for_each(|index| medians[index].0.push(times[index].median() - baseline));
    }
    medians
}
