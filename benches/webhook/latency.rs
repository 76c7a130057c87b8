//! What podsmith adds to a pod's creation, beside a MutatingAdmissionPolicy that makes the same change.

use std::time::Instant;

use podsmith_testbed::manifest::merged;
use podsmith_testbed::{ControlPlane, Podsmith, eventually};
use serde_json::json;

use crate::rounds;
use crate::setup::{self, PODSMITH};
use crate::table::{Samples, Table};

const PODS_PER_ROUND: usize = 200;
const MUTATORS: [&str; 3] = ["nothing", "policy", "podsmith"];

pub fn measure(table: &mut Table) {
    let builder = ControlPlane::builder()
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
    let [baseline, policy, podsmith] = &medians;
    table.add("A pod's creation, with no mutation", baseline, "ms", "");
    table.add("Added by a MutatingAdmissionPolicy", policy, "ms", "");
    table.add("Added by podsmith", podsmith, "ms", &format!("{:.2} × the policy", podsmith.times(policy)));
}
