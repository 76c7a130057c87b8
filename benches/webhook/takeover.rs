//! How long a config edit and the loss of the leader take to have their effect.

use std::time::{Duration, Instant};

use podsmith_testbed::manifest::{pod, workload};
use podsmith_testbed::{ControlPlane, PODSMITH_NAMESPACE, Replicas, eventually};

use crate::setup::{self, PODSMITH};
use crate::table::{Samples, Table};

const OUTAGE: Duration = Duration::from_secs(20);

pub fn measure(table: &mut Table) {
    let cluster = setup::cluster(ControlPlane::builder());
    let replicas = Replicas::start(PODSMITH, &cluster, 2, setup::options());
    let namespace = cluster.namespace("timed");
    let (mut edits, mut takeovers) = (Samples::default(), Samples::default());
    for round in 0..3 {
        for enabled in [false, true] {
            let config = setup::config().replace("runtime-class:", &format!("runtime-class:\n    enabled: {enabled}"));
            let asking = pod("asks", "metadata: {labels: {podsmith.dev/executor: gpu}}");
            // This includes giving podsmith the permissions that go with the config.
            let started = Instant::now();
            replicas[0].set_config(&config);
            eventually("the edit is in use", || {
                let class =
                    namespace.try_dry_run(&asking).map(|pod| pod.object["spec"]["runtimeClassName"].is_string());
                class.is_ok_and(|has_class| has_class == enabled)
            });
            edits.0.push(started.elapsed().as_secs_f64());
        }

        let leader = eventually("one leads", || replicas.iter().position(|it| it.metric("podsmith_leader") == 1.0));
        replicas.route_to(1 - leader);
        let started = Instant::now();
        replicas[leader].kill();
        namespace.create(&workload("Deployment", &format!("gang-{round}"), "{}", "spec: {schedulerName: fluence}"));
        eventually("the other one makes the group", || namespace.list("PodGroup", "").len() > round);
        takeovers.0.push(started.elapsed().as_secs_f64());
        replicas[leader].restart();
    }
    table.add("From a config edit to its effect on pods", &edits, "s", "");
    table.add("From the leader's SIGKILL to the other's first PodGroup", &takeovers, "s", "");

    let transitions =
        || cluster.within(PODSMITH_NAMESPACE).get("Lease", "podsmith")["spec"]["leaseTransitions"].as_f64();
    let before = transitions().expect("a count");
    cluster.without_apiserver(|| std::thread::sleep(OUTAGE));
    replicas.leader();
    let lost = transitions().expect("a count") - before;
    table.add(&format!("Changes of leader through an API outage of {OUTAGE:?}"), &lost.into(), "", "");
}
