//! Gangs that `podsmith.dev/pod-group` joins from several workloads and pods.

use std::time::Duration;

use podsmith_testbed::{PodState, consistently, eventually, name};
use serde_json::json;

use crate::bed::{A_WHILE, Bed, group_of, is_gated};
use crate::manifest::*;

#[test]
fn the_part_applied_first_waits_and_only_success_lowers_the_number() {
    let bed = Bed::new("launcher");
    let _scheduler = bed.gang_scheduler();
    bed.add(job("launcher", 1, 1).in_gang("mpi", 4).pod_spec(json!({"containers": containers("100m")})));
    let launcher = bed.wait_for_unfinished("launcher", 1).remove(0);
    bed.wait_for_spec(json!({"minMember": 4, "minResources": {"cpu": "100m"}}));
    assert!(bed.wait_for_event("Job", "PodGroupIncomplete").contains("waits for 3 more"));
    consistently(A_WHILE, "the launcher waits", || PodState::of(&bed.get("Pod", &launcher)).is_none());

    bed.add(stateful_set("workers", 3).in_gang("mpi", 4));
    bed.wait_for_rollout("statefulset/workers");
    let group = bed.wait_for_spec(json!({"minMember": 4, "minResources": {"cpu": "3100m"}}));
    assert!(bed.pods("").iter().all(|pod| group_of(pod) == Some(name(&group))));

    bed.mark_pod(&launcher, PodState::Succeeded);
    bed.wait_for_spec(json!({"minMember": 3, "minResources": {"cpu": "3"}}));
    // The success outlasts its Job, and scaling down is not one.
    bed.delete("Job", "launcher");
    bed.scale("StatefulSet", "workers", 2);
    bed.wait_for_spec(json!({"minMember": 3, "minResources": {"cpu": "2"}}));
    bed.keeps_minimums(&[3]);

    bed.delete("StatefulSet", "workers");
    bed.wait_for_minimums(&[]);
}

#[test]
fn a_gang_spans_revisions() {
    let bed = Bed::new("spans");
    let _scheduler = bed.gang_scheduler();
    bed.add(deployment("front", 2).in_gang("shop", 4));
    bed.add(deployment("back", 2).label(POD_GROUP, "shop"));
    bed.wait_for_rollout("deployment/front");
    let before = bed.wait_for_minimums(&[4]).remove(0);

    bed.revise("Deployment", "front", "2");
    bed.wait_for_rollout("deployment/front");
    assert!(bed.wait_for_pods("revision=2", 2).iter().all(|pod| group_of(pod) == Some(name(&before))));
    let after = bed.wait_for_spec(json!({"minMember": 4, "minResources": {"cpu": "4"}}));
    assert_eq!(after["metadata"]["uid"], before["metadata"]["uid"]);

    bed.annotate("Deployment", "front", MIN_MEMBERS, "3");
    bed.wait_for_minimums(&[3]);
}

#[test]
fn without_a_number_the_minimum_is_whoever_is_there() {
    let bed = Bed::new("unnumbered");
    bed.add(deployment("front", 2).label(POD_GROUP, "shop"));
    bed.wait_for_minimums(&[2]);
    bed.add(pod("cache").label(POD_GROUP, "shop"));
    bed.add(stateful_set("back", 4).label(POD_GROUP, "shop").annotation(MIN_MEMBERS, "50%"));
    bed.wait_for_minimums(&[5]);
    bed.delete("Deployment", "front");
    bed.wait_for_minimums(&[3]);
}

#[test]
fn a_member_that_disagrees_is_refused() {
    let bed = Bed::new("disagree");
    bed.add(stateful_set("workers", 4).in_gang("mpi", 5));
    bed.add(pod("first").in_gang("pods", 2));
    bed.wait_for_minimums(&[2, 5]);
    let rows = [
        (
            job("launcher", 1, 1).in_gang("mpi", 6),
            "states 6 members for the gang \"mpi\", but StatefulSet workers states 5",
        ),
        (job("launcher", 1, 1).in_gang("mpi", 6), "metadata.annotations"),
        (pod("launcher").in_gang("mpi", 4), "StatefulSet workers states 5"),
        (pod("second").in_gang("pods", 3), "Pod first states 2"),
        (deployment("web", 1).in_gang("pods", 3), "Pod first states 2"),
        (deployment("web", 1).in_gang("mpi", 5).scheduler(FLUENCE), "give all members one scheduler"),
    ];
    for (manifest, expected) in rows {
        let message = bed.refusal(manifest);
        assert!(message.contains(expected), "{message}");
    }
    assert_eq!(bed.add(job("launcher", 1, 1).label(POD_GROUP, "mpi")), [""; 0]);
}

#[test]
fn an_earlier_run_under_the_same_name_does_not_count() {
    let bed = Bed::new("rerun");
    bed.add(pod("a").in_gang("run", 2));
    bed.add(pod("b").in_gang("run", 2));
    bed.wait_for_minimums(&[2]);
    bed.mark_pod("a", PodState::Succeeded);
    bed.wait_for_minimums(&[1]);
    bed.mark_pod("b", PodState::Succeeded);
    bed.wait_for_minimums(&[]);

    // Kubernetes' times are in whole seconds.
    std::thread::sleep(Duration::from_secs(1));
    bed.add(pod("c").in_gang("run", 2));
    bed.wait_for_minimums(&[2]);
    bed.keeps_minimums(&[2]);
}

#[test]
fn a_stateful_set_moves_into_a_gang_one_pod_at_a_time() {
    for annotations in [json!({}), json!({MIN_MEMBERS: "3"})] {
        let bed = Bed::new("moves");
        let _scheduler = bed.gang_scheduler();
        bed.add(stateful_set("db", 3));
        bed.wait_for_rollout("statefulset/db");
        bed.patch(
            "StatefulSet",
            "db",
            &json!({"metadata": {"labels": {POD_GROUP: "shop"}, "annotations": annotations}}),
        );
        bed.wait_for_rollout("statefulset/db");
        eventually("only the gang's group is left", || name(&bed.wait_for_minimums(&[3])[0]).starts_with("shop-"));
    }
}

#[test]
fn only_fluence_reads_its_size_label_from_a_bare_pod() {
    for (scheduler, minimum) in [(COSCHEDULING, 2), (FLUENCE, 5)] {
        let bed = Bed::new("size-label");
        let member = |name| pod(name).scheduler(scheduler).label(POD_GROUP, "shop");
        bed.add(member("a").label(SIZE_LABEL, "5"));
        bed.add(member("b"));
        let found = eventually("the group has both pods", || {
            let group = bed.groups().pop()?;
            group["spec"]["minMember"].as_u64().filter(|it| *it >= 2)
        });
        assert_eq!(found, minimum, "{scheduler}");
        let other_number = bed.try_dry_run(&member("c").annotation(MIN_MEMBERS, "3").0);
        assert_eq!(other_number.is_ok(), scheduler == COSCHEDULING, "{scheduler}");
    }
}

#[test]
fn one_edit_resizes_a_gang_and_the_latest_edit_wins() {
    let bed = Bed::new("resize");
    bed.add(stateful_set("front", 3).in_gang("shop", 6));
    bed.add(deployment("back", 3).recreate().in_gang("shop", 6));
    bed.add(pod("cache").in_gang("shop", 6));
    bed.wait_for_minimums(&[6]);
    for (kind, workload, number) in
        [("StatefulSet", "front", 7), ("Deployment", "back", 4), ("StatefulSet", "front", 5)]
    {
        bed.annotate(kind, workload, MIN_MEMBERS, number.to_string());
        bed.wait_for_minimums(&[number]);
    }
    // The member that was overruled can still be updated, and hears of it.
    let updated = bed.try_patch("Deployment", "back", &json!({"spec": {"minReadySeconds": 1}})).unwrap();
    assert!(updated.warnings.concat().contains("StatefulSet front states 5"), "{:?}", updated.warnings);
    let operator = bed.create(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "operator"}}));
    bed.add(pod("replacement").in_gang("shop", 6).owned_by(&operator));
    bed.try_replace(&stateful_set("front", 3).in_gang("shop", 5).0).unwrap();
    bed.keeps_minimums(&[5]);
    assert!(bed.events().iter().all(|event| event["reason"] != "PodGroupDisputed"));
}

#[test]
fn a_new_run_does_not_inherit_the_successes_of_a_group_that_was_left_behind() {
    let bed = Bed::new("left-behind");
    bed.add(pod("a").in_gang("run", 2));
    bed.add(pod("b").in_gang("run", 2).with(json!({"metadata": {"finalizers": ["example.com/hold"]}})));
    bed.mark_pod("a", PodState::Succeeded);
    bed.wait_for_minimums(&[1]);
    // A terminating pod keeps the group, as the lack of a leader would.
    bed.delete("Pod", "a");
    bed.mark_pod("b", PodState::Ready);
    bed.delete("Pod", "b");
    std::thread::sleep(Duration::from_secs(1));
    assert!(is_gated(&bed.create(&pod("c").in_gang("run", 2).0)));
    bed.wait_for_minimums(&[2]);
}
