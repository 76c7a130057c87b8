//! Deployments and ReplicaSets: scaling, rollouts, and groups that get lost.

use podsmith_testbed::{consistently, eventually, name};
use serde_json::{Value, json};

use crate::bed::{A_WHILE, Bed, GROUP, group_of};
use crate::manifest::*;

fn cpu(minimum: u32, cpu: &str) -> Value {
    json!({"minMember": minimum, "minResources": {"cpu": cpu}})
}

/// A rolled-out Deployment `web` whose next pods nothing starts.
fn running(prefix: &str, manifest: Manifest) -> Bed {
    let bed = Bed::new(prefix);
    let _scheduler = bed.gang_scheduler();
    bed.add(manifest);
    bed.wait_for_rollout("deployment/web");
    bed
}

#[test]
fn five_pods_are_one_group_that_asks_for_room_for_all_five() {
    let bed = Bed::new("five");
    bed.add(deployment("web", 5));
    let group = bed.wait_for_spec(cpu(5, "5"));
    assert!(bed.wait_for_pods("app=web", 5).iter().all(|pod| group_of(pod) == Some(name(&group))));

    let replica_set = &bed.list("ReplicaSet", "")[0];
    assert_eq!(group["metadata"]["ownerReferences"][0]["uid"], replica_set["metadata"]["uid"]);
    assert!(name(&group).starts_with(name(replica_set)));
    assert!(bed.wait_for_event("Deployment", "PodGroupCreated").contains(name(&group)));

    bed.delete("Deployment", "web");
    bed.wait_for_minimums(&[]);
}

#[test]
fn the_group_is_made_from_the_owner_before_any_pod() {
    let bed = Bed::new("podless");
    bed.add(replica_set("web", 3).pod_spec(json!({"serviceAccountName": "absent"})));
    bed.wait_for_spec(cpu(3, "3"));
    assert_eq!(bed.pods(""), [] as [Value; 0]);
}

#[test]
fn size_and_resources_follow_scaling_and_lowered_requests() {
    let bed = Bed::new("scale");
    let _scheduler = bed.gang_scheduler();
    let large = json!([{"name": "app", "image": "app:1", "resources": {"requests": {"cpu": "1", "memory": "1Gi"}}}]);
    bed.add(replica_set("web", 4).pod_spec(json!({"containers": large})));
    bed.wait_for_spec(json!({"minMember": 4, "minResources": {"cpu": "4", "memory": "4Gi"}}));

    // No webhook sees this subresource.
    bed.scale("ReplicaSet", "web", 2);
    bed.wait_for_spec(json!({"minMember": 2, "minResources": {"cpu": "2", "memory": "2Gi"}}));
    assert!(bed.wait_for_event("ReplicaSet", "PodGroupResized").contains("from a minimum of 4 to 2"));

    bed.patch("ReplicaSet", "web", &json!({"spec": {"template": {"spec": {"containers": containers("250m")}}}}));
    bed.wait_for_spec(cpu(2, "500m"));
    bed.scale("ReplicaSet", "web", 6);
    bed.wait_for_spec(cpu(6, "1500m"));
}

#[test]
fn the_group_follows_an_autoscaler() {
    let bed = running("autoscaled", deployment("web", 2));
    // There are no metrics, but it enforces its bounds.
    bed.kubectl(&["autoscale", "deployment", "web", "--min=5", "--max=9"], "").success();
    bed.wait_for_spec(cpu(5, "5"));
}

#[test]
fn changing_the_minimum_rolls_nothing() {
    let bed = running("minimum", deployment("web", 5).annotation(MIN_MEMBERS, "2"));
    let (pods, template) =
        (bed.wait_for_unfinished("web", 5), bed.get("Deployment", "web")["spec"]["template"].clone());
    for (written, minimum) in
        [(json!("50%"), 3), (json!("9"), 5), (json!("1"), 1), (json!("all"), 5), (json!("4"), 4), (Value::Null, 5)]
    {
        bed.annotate("Deployment", "web", MIN_MEMBERS, written);
        bed.wait_for_spec(cpu(minimum, &minimum.to_string()));
    }
    assert_eq!(bed.get("Deployment", "web")["spec"]["template"], template);
    assert_eq!(bed.wait_for_unfinished("web", 5), pods);
}

#[test]
fn a_gang_of_two_completes_the_default_rollout() {
    let bed = running("two", deployment("web", 2));
    bed.revise("Deployment", "web", "2");
    bed.wait_for_minimums(&[1, 2]);

    let _scheduler = bed.gang_scheduler();
    bed.wait_for_rollout("deployment/web");
    let groups = bed.wait_for_minimums(&[2]);
    assert!(bed.wait_for_pods("revision=2", 2).iter().all(|pod| group_of(pod) == Some(name(&groups[0]))));
}

#[test]
fn a_new_revision_asks_for_its_first_wave_and_is_never_smaller() {
    let rows: [(Manifest, &[u64]); 4] = [
        (deployment("web", 4), &[2, 3]),
        (deployment("web", 4).rolling(1, "100%"), &[4]),
        (deployment("web", 4).rolling("100%", 0), &[4, 4]),
        (deployment("web", 4).recreate(), &[4]),
    ];
    for (manifest, minimums) in rows {
        let bed = running("wave", manifest);
        bed.revise("Deployment", "web", "2");
        let pods = bed.wait_for_pods("revision=2", minimums[0] as usize);
        bed.wait_for_minimums(minimums);
        let created = format!("Created PodGroup {} with a minimum of {}", group_of(&pods[0]).unwrap(), minimums[0]);
        eventually(&created, || bed.events().iter().any(|event| event["message"] == created));

        let _scheduler = bed.gang_scheduler();
        bed.wait_for_rollout("deployment/web");
        bed.wait_for_minimums(&[4]);
    }
}

#[test]
fn three_rollouts_and_a_rollback_leave_one_group() {
    let bed = Bed::new("rollouts");
    let _scheduler = bed.gang_scheduler();
    bed.add(deployment("web", 3));
    let mut names = Vec::new();
    for revision in ["", "2", "3", "4"] {
        if !revision.is_empty() {
            bed.revise("Deployment", "web", revision);
        }
        bed.wait_for_rollout("deployment/web");
        names.push(name(&bed.wait_for_minimums(&[3])[0]).to_owned());
    }
    assert_eq!(bed.list("ReplicaSet", "").len(), 4);
    bed.wait_for_event("Deployment", "PodGroupRemoved");

    bed.kubectl(&["rollout", "undo", "deployment/web", "--to-revision=1"], "").success();
    bed.wait_for_rollout("deployment/web");
    assert_eq!(name(&bed.wait_for_minimums(&[3])[0]), names[0]);
}

#[test]
fn a_rollout_that_is_paused_and_scaled_completes() {
    let bed = running("paused", deployment("web", 4));
    bed.revise("Deployment", "web", "2");
    bed.wait_for_pods("revision=2", 2);
    bed.patch("Deployment", "web", &json!({"spec": {"paused": true}}));
    bed.scale("Deployment", "web", 9);
    eventually("each revision asks for the pods that it has", || {
        let sizes = bed.list("ReplicaSet", "").into_iter().filter_map(|set| set["spec"]["replicas"].as_u64());
        let minimums = bed.groups().into_iter().filter_map(|group| group["spec"]["minMember"].as_u64());
        let (sizes, minimums): (Vec<_>, Vec<_>) = (sizes.collect(), minimums.collect());
        if sizes.iter().sum::<u64>() >= 9 && sizes == minimums {
            Ok(())
        } else {
            Err(format!("{sizes:?} {minimums:?}"))
        }
    });

    let _scheduler = bed.gang_scheduler();
    bed.patch("Deployment", "web", &json!({"spec": {"paused": false}}));
    bed.wait_for_rollout("deployment/web");
    bed.wait_for_minimums(&[9]);
}

#[test]
fn pods_that_name_a_lost_group_get_it_back() {
    let bed = Bed::new("lost");
    bed.add(deployment("web", 2));
    let first = bed.wait_for_minimums(&[2]).remove(0);
    bed.wait_for_pods("app=web", 2);
    bed.delete(GROUP, name(&first));
    let second = bed.wait_for_minimums(&[2]).remove(0);
    assert_eq!(name(&second), name(&first));
    assert_ne!(second["metadata"]["uid"], first["metadata"]["uid"]);

    bed.patch(GROUP, name(&first), &json!({"spec": {"minMember": 7}}));
    bed.wait_for_minimums(&[2]);
}

#[test]
fn live_pods_keep_their_group_through_quick_scaling_and_recreation() {
    let bed = Bed::new("churn");
    bed.add(deployment("web", 1));
    for replicas in [0, 1, 0, 1, 0, 1] {
        bed.scale("Deployment", "web", replicas);
    }
    bed.wait_for_minimums(&[1]);
    for replicas in [3, 4, 2] {
        bed.delete("Deployment", "web");
        bed.add(deployment("web", replicas));
    }
    let is_whole = || {
        let (groups, pods, sets) = (bed.groups(), bed.pods(""), bed.list("ReplicaSet", ""));
        let ([group], [set], 2) = (groups.as_slice(), sets.as_slice(), pods.len()) else { return false };
        let is_current = |it: &Value| it["metadata"]["ownerReferences"][0]["uid"] == set["metadata"]["uid"];
        group["spec"]["minMember"] == 2
            && is_current(group)
            && pods.iter().all(|pod| is_current(pod) && group_of(pod) == Some(name(group)))
    };
    eventually("the new pods have their group", is_whole);
    consistently(A_WHILE, "the new pods have their group", is_whole);

    bed.scale("Deployment", "web", 0);
    bed.wait_for_minimums(&[]);
}

#[test]
fn a_gang_costs_no_read_per_pod_and_no_call_at_rest() {
    let bed = Bed::new("calls");
    bed.add(deployment("web", 60).scheduler(FLUENCE));
    let pods = bed.wait_for_gates(0, 60);
    assert!(pods.iter().all(|pod| pod["metadata"]["labels"][SIZE_LABEL] == "60"));
    let group = bed.wait_for_minimums(&[60]).remove(0);
    let reads = bed.requests(&["get", "list"]);
    assert!(reads < 15, "{reads} reads");

    let writes = bed.requests(&["create", "patch", "update", "delete"]);
    bed.patch(GROUP, &format!("{}/status", name(&group)), &json!({"status": {"phase": "Scheduling"}}));
    bed.annotate("Deployment", "web", "note", "nothing that matters");
    consistently(A_WHILE, "nothing is written", || bed.requests(&["create", "patch", "update", "delete"]) == writes);
}

#[test]
fn the_scheduler_is_woken_for_a_pod_that_it_set_aside_before_its_siblings_existed() {
    let bed = running("wake", deployment("web", 2));
    bed.scale("Deployment", "web", 4);
    bed.wait_for_minimums(&[4]);
    let pods = bed.wait_for_gates(0, 4);
    let early = pods.iter().find(|pod| pod["status"]["phase"] == "Pending").unwrap();
    let report = |message: &str| {
        let condition =
            json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message});
        bed.patch("Pod", &format!("{}/status", name(early)), &json!({"status": {"conditions": [condition]}}));
    };
    let woken_at = || bed.groups()[0]["metadata"]["annotations"]["podsmith.dev/woken-at"].as_str().map(str::to_owned);

    report("0/2 nodes are available: 2 Insufficient cpu.");
    consistently(A_WHILE, "a gang that does not fit is left to the scheduler", || woken_at().is_none());
    report("pre-filter pod web cannot find enough sibling pods, current pods number: 3, minMember of group: 4");
    let first = eventually("the group is touched", woken_at);
    eventually("and again while the pod stays aside", || woken_at() > Some(first.clone()));
}
