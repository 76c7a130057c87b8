//! Beside the real coscheduling plugin, on hand-made Nodes. `PODSMITH_COSCHEDULER` is the path of scheduler-plugins'
//! kube-scheduler.

use std::path::PathBuf;
use std::sync::LazyLock;

use podsmith_testbed::{ControlPlane, Kubelet, Options, PodState, Podsmith, Process, consistently, eventually};
use serde_json::{Value, json};

use crate::bed::{A_WHILE, Bed, GROUP, PODSMITH, group_crd};
use crate::manifest::*;

static CLUSTER: LazyLock<(ControlPlane, Podsmith, Process)> = LazyLock::new(|| {
    let program = PathBuf::from(std::env::var_os("PODSMITH_COSCHEDULER").expect("PODSMITH_COSCHEDULER is not set"));
    let cluster = ControlPlane::builder().crd(group_crd()).start();
    cluster.apply("{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: urgent}, value: 100}");
    let plugins = json!({
        "multiPoint": {"enabled": [{"name": "Coscheduling"}]},
        "queueSort": {"enabled": [{"name": "Coscheduling"}], "disabled": [{"name": "*"}]},
    });
    let scheduler = cluster.scheduler(&program, &[json!({"schedulerName": COSCHEDULING, "plugins": plugins})]);
    let podsmith = Podsmith::start(PODSMITH, &cluster, Options::new());
    (cluster, podsmith, scheduler)
});

/// A namespace with a Node of its own. Other tests' Nodes make `minResources` fit, so only the minimum holds a gang.
struct Pool(Bed);

impl Pool {
    fn new(cpus: u32) -> Self {
        let bed = Bed::on(&CLUSTER.0, "pool", &[GROUP]);
        CLUSTER.0.add_node(bed.name(), &json!({"pool": bed.name()}), cpus);
        CLUSTER.0.add_node(&format!("{}-spare", bed.name()), &json!({}), 1000);
        Self(bed)
    }

    fn add(&self, manifest: Manifest) {
        self.0.add(manifest.pod_spec(json!({"nodeSelector": {"pool": self.0.name()}})));
    }

    fn bound(&self, app: &str) -> usize {
        self.0.pods(&format!("app={app}")).iter().filter(|pod| is_bound(pod)).count()
    }

    fn kubelet(&self) -> Kubelet {
        self.0.kubelet(is_bound)
    }
}

fn is_bound(pod: &Value) -> bool {
    pod["spec"]["nodeName"].is_string()
}

#[test]
#[ignore = "needs PODSMITH_COSCHEDULER"]
fn a_gang_that_does_not_fit_binds_no_pod_and_one_that_fits_binds_all() {
    let pool = Pool::new(4);
    pool.add(deployment("large", 5));
    pool.0.wait_for_gates(0, 5);
    consistently(A_WHILE * 3, "no pod is bound", || pool.bound("large") == 0);
    pool.0.scale("Deployment", "large", 0);
    pool.add(deployment("small", 4));
    eventually("all pods are bound", || {
        (pool.bound("small") == 4).then_some(()).ok_or(format!("{:?}", pool.0.warning_events()))
    });
}

#[test]
#[ignore = "needs PODSMITH_COSCHEDULER"]
fn fifty_scale_ups_that_do_not_fit_bind_no_pod() {
    let pool = Pool::new(4);
    let _kubelet = pool.kubelet();
    pool.add(replica_set("web", 2));
    eventually("the first pods are bound", || pool.bound("web") == 2);
    for round in 0..50 {
        pool.0.scale("ReplicaSet", "web", 5);
        pool.0.wait_for_gates(0, 5);
        consistently(A_WHILE / 10, &format!("round {round} binds no pod"), || pool.bound("web") == 2);
        pool.0.scale("ReplicaSet", "web", 2);
        pool.0.wait_for_gates(0, 2);
        assert_eq!(pool.bound("web"), 2);
    }
    pool.0.scale("ReplicaSet", "web", 4);
    eventually("a scale-up that fits is bound", || pool.bound("web") == 4);
}

#[test]
#[ignore = "needs PODSMITH_COSCHEDULER"]
fn a_rollout_and_a_jobs_last_wave_finish() {
    let pool = Pool::new(9);
    let kubelet = pool.kubelet();
    pool.add(deployment("web", 4));
    pool.0.wait_for_rollout("deployment/web");
    pool.0.revise("Deployment", "web", "2");
    pool.0.wait_for_rollout("deployment/web");
    drop(kubelet);
    let is_work = |pod: &Value| is_bound(pod) && pod["metadata"]["labels"]["app"] == "work";
    let _kubelet = pool.0.kubelet_with(move |pod| is_work(pod).then_some(PodState::Succeeded));
    pool.add(job("work", 3, 7));
    eventually("the Job is complete", || pool.0.get("Job", "work")["status"]["succeeded"] == 7);
}

#[test]
#[ignore = "needs PODSMITH_COSCHEDULER"]
fn a_gang_of_high_priority_preempts() {
    // Only these pods request the resource, so spare Nodes cannot make `minResources` fit.
    let pool = Pool::new(8);
    let capacity = json!({"example.com/gpu": "3"});
    CLUSTER.0.patch(
        "Node",
        &format!("{}/status", pool.0.name()),
        &json!({"status": {"capacity": capacity, "allocatable": capacity}}),
    );
    let gpu = json!({"containers": [{"name": "app", "image": "app", "resources": {"limits": {"example.com/gpu": 1}}}]});
    let _kubelet = pool.kubelet();
    pool.add(replica_set("low", 3).pod_spec(gpu.clone()));
    eventually("the Node is full", || pool.bound("low") == 3);
    pool.add(replica_set("high", 3).pod_spec(gpu).pod_spec(json!({"priorityClassName": "urgent"})));
    eventually("the gang has preempted", || pool.bound("high") == 3 && pool.bound("low") == 0);
}
