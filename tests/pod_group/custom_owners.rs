//! Gangs of other projects' kinds. Their operators do not run here, so each test creates what the operator would.

use podsmith_testbed::{PodState, name};
use serde_json::{Value, json};

use crate::bed::{Bed, group_of, is_gated};
use crate::manifest::*;

fn pytorch_job(workers: u32) -> Manifest {
    let role = |replicas: u32| json!({"replicas": replicas, "template": template("train")});
    custom(
        "kubeflow.org/v1",
        "PyTorchJob",
        "train",
        json!({"pytorchReplicaSpecs": {"Master": role(1), "Worker": role(workers)}}),
    )
}

fn rank(job: &Value, role: &str, index: u32) -> Manifest {
    let pod = pod(&format!("train-{role}-{index}")).owned_by(job).label("training.kubeflow.org/job-name", "train");
    pod.label("training.kubeflow.org/replica-type", role)
        .label("training.kubeflow.org/replica-index", &index.to_string())
}

#[test]
fn a_kubeflow_job_is_one_gang_from_its_first_pod() {
    let bed = Bed::new("pytorch");
    let job = bed.create(&pytorch_job(3).annotation("podsmith.dev/schedule-timeout-seconds", "30").0);
    bed.add(rank(&job, "master", 0));
    let group = bed.wait_for_minimums(&[4]).remove(0);
    assert_eq!(group["metadata"]["ownerReferences"][0]["uid"], job["metadata"]["uid"]);
    (0..3).for_each(|index| _ = bed.add(rank(&job, "worker", index)));
    bed.wait_for_spec(json!({"minMember": 4, "minResources": {"cpu": "4"}, "scheduleTimeoutSeconds": 30}));
    assert!(bed.wait_for_gates(0, 4).iter().all(|pod| group_of(pod) == Some(name(&group))));
    bed.wait_for_event("PyTorchJob", "PodGroupCreated");

    bed.patch("PyTorchJob", "train", &json!({"spec": {"pytorchReplicaSpecs": {"Worker": {"replicas": 5}}}}));
    bed.add(rank(&job, "worker", 3));
    bed.wait_for_gates(0, 5);
    assert_eq!(bed.groups()[0]["spec"]["minMember"], 6);
    bed.mark_pod("train-master-0", PodState::Succeeded);
    bed.wait_for_minimums(&[5]);
}

#[test]
fn keys_on_the_object_opt_in_and_are_checked_at_apply() {
    let bed = Bed::new("pytorch-keys");
    let on_volcano = json!({"template": {"spec": {"schedulerName": VOLCANO}}});
    let job = || pytorch_job(3).spec(json!({"pytorchReplicaSpecs": {"Master": on_volcano, "Worker": on_volcano}}));
    assert!(
        bed.refusal(job().annotation(MIN_MEMBERS, "most")).contains("metadata.annotations[podsmith.dev/min-members]")
    );
    let warnings = bed.try_dry_run(&job().annotation(MIN_MEMBERS, "9").0).unwrap().warnings;
    assert!(warnings.concat().contains("clamped to 4"), "{warnings:?}");

    let job = bed.create(&job().annotation(MIN_MEMBERS, "3").annotation("podsmith.dev/queue", "research").0);
    bed.add(rank(&job, "worker", 0).scheduler(VOLCANO));
    assert_eq!(bed.wait_for_minimums(&[3])[0]["spec"]["queue"], "research");

    let theirs = bed.dry_run(&rank(&job, "worker", 1).scheduler(VOLCANO).annotation(GROUP_ANNOTATION, "train").0);
    assert_eq!((group_of(&theirs), is_gated(&theirs)), (Some("train"), false), "the operator made its own group");
    assert_eq!(theirs["metadata"]["labels"]["podsmith.dev/gang"], Value::Null);
}

#[test]
fn an_operators_pods_that_missed_podsmith_are_not_waited_for() {
    let bed = Bed::new("pytorch-older");
    let job = bed.create(&pytorch_job(3).0);
    for index in 0..2 {
        bed.add(rank(&job, "worker", index).scheduler("older"));
    }
    bed.add(rank(&job, "master", 0));
    bed.wait_for_minimums(&[2]);
}

#[test]
fn a_job_set_is_one_gang_through_its_last_wave() {
    let bed = Bed::new("jobset");
    let roles = [("driver", 1, job("driver", 1, 1)), ("workers", 2, job("workers", 2, 3))];
    let entries = roles
        .each_ref()
        .map(|(name, jobs, job)| json!({"name": name, "replicas": jobs, "template": {"spec": job.0["spec"]}}));
    let set = bed.create(&custom("jobset.x-k8s.io/v1alpha2", "JobSet", "run", json!({"replicatedJobs": entries})).0);
    let create = |role: usize, name: &str| {
        let (role, _, job) = &roles[role];
        let job = job.clone().with(json!({"metadata": {"name": name}})).owned_by(&set).pod_label("app", name);
        bed.add(
            job.pod_label("jobset.sigs.k8s.io/jobset-name", "run")
                .pod_label("jobset.sigs.k8s.io/replicatedjob-name", role),
        );
    };
    create(0, "driver-0");
    bed.wait_for_minimums(&[5]);
    create(1, "workers-0");
    create(1, "workers-1");
    let group = bed.wait_for_spec(json!({"minMember": 5, "minResources": {"cpu": "5"}}));
    assert!(bed.wait_for_gates(0, 5).iter().all(|pod| group_of(pod) == Some(name(&group))));

    for pod in bed.wait_for_unfinished("workers-0", 2) {
        bed.mark_pod(&pod, PodState::Succeeded);
    }
    bed.wait_for_minimums(&[4]);
    bed.wait_for_gates(0, 4);
}

#[test]
fn a_job_set_with_exclusive_placement_may_wait_only_for_the_first_pod_of_each_job() {
    let bed = Bed::new("exclusive");
    let entry = json!({"name": "workers", "replicas": 2, "template": {"spec": job("workers", 4, 4).0["spec"]}});
    let set = custom("jobset.x-k8s.io/v1alpha2", "JobSet", "run", json!({"replicatedJobs": [entry]}))
        .annotation("alpha.jobset.sigs.k8s.io/exclusive-topology", "rack");
    assert!(bed.refusal(set.clone()).contains("only 2 of the 8 pods exist until those have nodes"));
    bed.dry_run(&set.clone().annotation(MIN_MEMBERS, "2").0);
    bed.dry_run(&set.annotation("alpha.jobset.sigs.k8s.io/node-selector", "true").0);
}

#[test]
fn each_replica_of_a_leader_worker_set_is_a_gang() {
    let bed = Bed::new("lws");
    let key = |name: &str| format!("leaderworkerset.sigs.k8s.io/{name}");
    let spec = json!({"replicas": 2, "leaderWorkerTemplate": {"size": 3, "workerTemplate": template("llm")}});
    let set = bed.create(&custom("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", "llm", spec).0);
    bed.add(stateful_set("llm", 2).owned_by(&set).pod_label(&key("name"), "llm").pod_label(&key("worker-index"), "0"));
    bed.wait_for_minimums(&[3, 3]);
    for (index, leader) in bed.wait_for_pods("app=llm", 2).iter().enumerate() {
        let workers = stateful_set(name(leader), 2).owned_by(leader).pod_label(&key("name"), "llm");
        bed.add(workers.pod_label(&key("group-index"), &index.to_string()));
        let workers = bed.wait_for_pods(&format!("app={}", name(leader)), 2);
        assert!(workers.iter().all(|worker| group_of(worker) == group_of(leader)));
    }
    bed.wait_for_gates(0, 6);
    bed.keeps_minimums(&[3, 3]);
}

#[test]
fn the_pods_of_any_controller_that_state_a_number_are_one_gang() {
    let bed = Bed::new("controller");
    let operator = |name| bed.create(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}}));
    let (first, second) = (operator("first"), operator("second"));
    // These two ask for no gang, so they did not miss podsmith and lower no minimum.
    bed.add(pod("head").owned_by(&first).scheduler("default-scheduler"));
    bed.add(pod("helper").owned_by(&second));
    bed.add(pod("a").owned_by(&first).annotation(MIN_MEMBERS, "3"));
    bed.add(pod("b").owned_by(&first).annotation(MIN_MEMBERS, "3"));
    bed.add(pod("c").owned_by(&second).annotation(MIN_MEMBERS, "2"));
    bed.wait_for_minimums(&[1, 2, 3]);
    bed.keeps_minimums(&[1, 2, 3]);
    assert_eq!(group_of(&bed.get("Pod", "a")), group_of(&bed.get("Pod", "b")));
    assert!(
        bed.refusal(pod("d").owned_by(&first).annotation(MIN_MEMBERS, "50%")).contains("how many pods a ConfigMap")
    );
}

#[test]
fn a_kind_from_the_config_gives_its_keys_to_its_pods_and_to_those_of_its_workloads() {
    let bed = Bed::new("owners");
    let simulation = |name| custom("example.com/v1", "Simulation", name, json!({"template": template(name)}));
    let direct = bed.create(&simulation("direct").annotation(MIN_MEMBERS, "3").0);
    bed.add(pod("a").owned_by(&direct));
    bed.wait_for_minimums(&[3]);

    let indirect = bed.create(&simulation("indirect").annotation(MIN_MEMBERS, "4").0);
    for name in ["left", "right"] {
        bed.add(stateful_set(name, 2).owned_by(&indirect).template(json!({"metadata": {"labels": {
            "podsmith.dev/required": indirect["spec"]["template"]["metadata"]["labels"]["podsmith.dev/required"],
        }}})));
    }
    bed.wait_for_gates(0, 5);
    bed.wait_for_minimums(&[3, 4]);
}

#[test]
fn a_pod_that_would_exceed_what_kueue_reserved_is_refused() {
    let bed = Bed::new("kueue");
    let queued = |leader_cpu: &str| {
        let leader = format!("[{{name: leader, ordinals: [0], resources: {{requests: {{cpu: '{leader_cpu}'}}}}}}]");
        let job = job("work", 2, 2)
            .scheduler("default-scheduler")
            .spec(json!({"completionMode": "Indexed", "suspend": true}));
        job.label("kueue.x-k8s.io/queue-name", "team").annotation("podsmith.dev/instances", &leader)
    };
    assert!(bed.refusal(queued("8")).contains("would request 8 cpu in place of 1"));
    assert!(bed.refusal(queued("1").label("podsmith.dev/executor", "sandbox")).contains("1250m cpu in place of 1"));
    assert_eq!(bed.add(queued("500m")), [""; 0]);
}
