//! The examples in the docs, and other projects' real CRDs and manifests.

use podsmith_testbed::{ControlPlane, Options, Podsmith, name, shared_dir, yaml};
use serde_json::{Value, json};

use crate::bed::{Bed, GROUP, PODSMITH, VOLCANO_GROUP, example, group_of};
use crate::manifest::*;

/// Each example, and the spec of its group.
fn examples() -> [(&'static str, Value); 4] {
    [
        ("coscheduling.yaml", json!({"minMember": 4, "minResources": {"cpu": "2", "memory": "1Gi"}})),
        ("launcher-and-workers.yaml", json!({"minMember": 4, "minResources": {"cpu": "3100m"}})),
        ("volcano.yaml", json!({"minMember": 6, "minResources": {"nvidia.com/gpu": "6"}, "queue": "research"})),
        ("fluence.yaml", json!({"minMember": 3, "minResources": {"cpu": "3"}, "scheduleTimeoutSeconds": 120})),
    ]
}

fn shared(path: &str) -> String {
    std::fs::read_to_string(shared_dir().join(path)).expect("a shared file")
}

#[test]
fn the_examples_get_their_groups_with_no_warning() {
    for (file, spec) in examples() {
        let bed = Bed::new("example");
        assert_eq!(bed.apply(&example(&format!("pod-group/{file}"))).warnings, [""; 0], "{file}");
        bed.wait_for_spec(spec);
    }
}

#[test]
fn the_examples_for_kai_and_for_custom_owners_work() {
    let bed = Bed::new("example");
    assert_eq!(bed.apply(&example("pod-group/kai.yaml")).warnings, [""; 0]);
    assert_eq!(bed.wait_for_minimums(&[4])[0]["spec"]["queue"], "research");

    assert_eq!(bed.apply(&example("pod-group/pytorch.yaml")).warnings, [""; 0]);
    bed.add(pod("train-master-0").owned_by(&bed.get("PyTorchJob", "train")));
    bed.wait_for_minimums(&[3, 4]);

    let offline = podsmith::offline(&example("owners.yaml"), Vec::new()).unwrap();
    let simulation = custom("example.com/v1", "Simulation", "run", json!({"template": template("run")}));
    assert!(!offline.admit(&simulation.annotation(MIN_MEMBERS, "most").0).refusals.is_empty());
}

#[test]
fn the_example_config_adds_and_removes_schedulers() {
    let offline = podsmith::offline(&example("pod-group/config.yaml"), Vec::new()).unwrap();
    for (scheduler, is_grouped) in [("batch-scheduler", true), (COSCHEDULING, true), (FLUENCE, false), (VOLCANO, false)]
    {
        let pods = offline.pods(&deployment("web", 2).scheduler(scheduler).0);
        assert_eq!(group_of(&pods[0].object).is_some(), is_grouped, "{scheduler}");
        assert_eq!(group_of(&pods[0].object), group_of(&pods[1].object));
    }
}

#[test]
#[ignore = "needs ../shared"]
fn the_real_crds_accept_the_groups_and_fluences_examples_get_theirs() {
    let crds = ControlPlane::builder().crd(shared("crds/scheduler-plugins-podgroup.yaml"));
    let cluster = crds.crd(shared("crds/volcano-podgroup.yaml")).start();
    let _podsmith = Podsmith::start(PODSMITH, &cluster, Options::new());
    let bed = || Bed::on(&cluster, "real", &[GROUP, VOLCANO_GROUP]);

    let volcano = bed();
    let web = deployment("web", 2).all_on(VOLCANO).annotation("volcano.sh/network-topology-highest-tier", "2");
    volcano.add(web.pod_spec(json!({"priorityClassName": "system-cluster-critical"})));
    volcano.wait_for_spec(json!({
        "minMember": 2, "minResources": {"cpu": "2"}, "queue": "default",
        "priorityClassName": "system-cluster-critical", "networkTopology": {"mode": "hard", "highestTierAllowed": 2},
    }));

    for (file, spec) in examples() {
        if file == "fluence.yaml" {
            // Fluence's CRD has the same name as coscheduling's.
            let mut crd = yaml(&shared("crds/fluence-podgroup.yaml"));
            let stored = cluster.get("CustomResourceDefinition", name(&crd));
            crd["metadata"]["resourceVersion"] = stored["metadata"]["resourceVersion"].clone();
            cluster.try_replace(&crd).expect("Fluence's CRD");
        }
        let bed = bed();
        bed.apply(&example(&format!("pod-group/{file}")));
        bed.wait_for_spec(spec);
    }

    let rows: [(&str, usize, &[u64]); 9] = [
        ("fluence-deployment", 3, &[3]),
        ("fluence-replicaset", 3, &[3]),
        ("fluence-statefulset", 1, &[1]),
        ("fluence-job", 1, &[1]),
        ("fluence-sized-job", 3, &[3]),
        ("fluence-indexed-job", 5, &[5]),
        ("fluence-pod", 1, &[1]),
        ("fluence-default-scheduler-job", 1, &[]),
        ("volcano-deployment", 1, &[]),
    ];
    let beds = rows.map(|(file, ..)| {
        let bed = bed();
        bed.apply(&shared(&format!("workloads/{file}.yaml")));
        bed
    });
    for ((file, count, minimums), bed) in rows.into_iter().zip(beds) {
        let (pods, groups) = (bed.wait_for_pods("", count), bed.wait_for_minimums(minimums));
        let size = minimums.first().map(u64::to_string);
        for pod in &pods {
            assert_eq!(group_of(pod), groups.first().map(name), "{file}");
            assert_eq!(pod["metadata"]["labels"][SIZE_LABEL].as_str(), size.as_deref(), "{file}");
        }
    }
}
