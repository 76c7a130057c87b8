//! Each scheduler's own marks and objects.

use podsmith_testbed::{consistently, eventually, name};
use serde_json::{Value, json};

use crate::bed::{A_WHILE, Bed, VOLCANO_GROUP, group_of, status};
use crate::manifest::*;

const VOLCANO_QUEUE: &str = "scheduling.volcano.sh/queue-name";

#[test]
fn volcano_gets_its_annotation_queue_and_priority_and_keeps_its_status() {
    let bed = Bed::new("volcano");
    let web = deployment("web", 2).all_on(VOLCANO).pod_annotation(VOLCANO_QUEUE, "research");
    bed.add(web.pod_spec(json!({"priorityClassName": "urgent"})));
    let spec =
        json!({"minMember": 2, "minResources": {"cpu": "2"}, "queue": "research", "priorityClassName": "urgent"});
    let group = bed.wait_for_spec(spec);
    assert_eq!(group["apiVersion"], "scheduling.volcano.sh/v1beta1");
    for pod in bed.wait_for_pods("app=web", 2) {
        assert_eq!(pod["metadata"]["annotations"][GROUP_ANNOTATION], name(&group));
        assert_eq!(pod["metadata"]["labels"][GROUP_LABEL], Value::Null);
    }

    let theirs = json!({"status": {"phase": "Running"}, "spec": {"minTaskMember": {"worker": 1}}});
    bed.patch(VOLCANO_GROUP, name(&group), &theirs);
    bed.annotate("Deployment", "web", "podsmith.dev/queue", "default");
    bed.scale("Deployment", "web", 3);
    let group = bed.wait_for_spec(json!({
        "minMember": 3, "minResources": {"cpu": "3"}, "queue": "default", "priorityClassName": "urgent",
        "minTaskMember": {"worker": 1},
    }));
    assert_eq!(group["status"], theirs["status"]);
}

#[test]
fn volcanos_own_annotations_reach_the_group() {
    let bed = Bed::new("passed");
    let (preemptable, tier) = ("volcano.sh/preemptable", "volcano.sh/network-topology-highest-tier");
    let (other, volcanos) = ("volcano.sh/sla-waiting-time", "volcano.sh/job-allocated-hypernode");
    bed.add(
        deployment("web", 1)
            .all_on(VOLCANO)
            .annotation(preemptable, "true")
            .annotation(tier, "2")
            .annotation(other, "a"),
    );
    let plain = Manifest(json!({"minMember": 1, "minResources": {"cpu": "1"}, "queue": "default"}));
    let group =
        bed.wait_for_spec(plain.clone().with(json!({"networkTopology": {"mode": "hard", "highestTierAllowed": 2}})).0);
    assert_eq!([preemptable, other].map(|key| &group["metadata"]["annotations"][key]), ["true", "a"]);
    bed.annotate(VOLCANO_GROUP, name(&group), volcanos, "rack-1");
    bed.annotate("Deployment", "web", other, Value::Null);

    bed.annotate("Deployment", "web", preemptable, Value::Null);
    bed.annotate("Deployment", "web", tier, Value::Null);
    let kept = json!({volcanos: "rack-1", "podsmith.dev/requested-queue": "default"});
    assert_eq!(bed.wait_for_spec(plain.0)["metadata"]["annotations"], kept);
}

#[test]
fn a_field_that_the_crd_defaults_is_not_fought_over() {
    let bed = Bed::new("defaulted");
    bed.add(deployment("web", 1).all_on(VOLCANO).annotation("volcano.sh/network-topology-mode", "soft"));
    let group = bed.wait_for_minimums(&[1]).remove(0);
    assert_eq!(group["spec"]["networkTopology"], json!({"mode": "soft", "highestTierAllowed": 1}));
    consistently(A_WHILE, "podsmith has tried at most once", || {
        bed.annotate("Deployment", "web", "note", fastrand::u32(..).to_string());
        bed.requests(&["patch"]) <= 1
    });
    assert!(bed.events().iter().all(|event| event["reason"] != "PodGroupUpdated"));
}

#[test]
fn volcano_is_left_to_itself_until_a_workload_opts_in() {
    let bed = Bed::new("opt-in");
    let web = deployment("web", 3).scheduler(VOLCANO).annotation("scheduling.volcano.sh/group-min-member", "2");
    bed.add(web.clone().pod_annotation(VOLCANO_QUEUE, "research"));
    for pod in bed.wait_for_pods("app=web", 3) {
        assert_eq!(pod["metadata"]["annotations"], json!({VOLCANO_QUEUE: "research"}));
    }
    bed.keeps_minimums(&[]);

    // Opting in rolls nothing, so the pods that still wait are taken in.
    let pods = bed.wait_for_unfinished("web", 3);
    bed.annotate("Deployment", "web", MIN_MEMBERS, "all");
    let group = bed.wait_for_minimums(&[3]).remove(0);
    eventually("the pods have joined", || pods.iter().all(|pod| group_of(&bed.get("Pod", pod)) == Some(name(&group))));

    let joined = Bed::new("opted-in");
    joined.add(web.label(POD_GROUP, "shop"));
    joined.wait_for_minimums(&[2]);
}

#[test]
fn fluence_users_labels_name_and_size_the_group() {
    let bed = Bed::new("fluence");
    bed.add(job("on-template", 3, 3).scheduler(FLUENCE).pod_label(GROUP_LABEL, "lammps").pod_label(SIZE_LABEL, "5"));
    bed.add(deployment("on-workload", 3).scheduler(FLUENCE).label(GROUP_LABEL, "web"));
    bed.add(replica_set("sized", 4).scheduler(FLUENCE).label(SIZE_LABEL, "2"));
    let groups = bed.wait_for_minimums(&[2, 3, 5]);
    assert_eq!((name(&groups[1]), name(&groups[2])), ("web", "lammps"));

    let rows = [("sized", 4, "2"), ("on-workload", 3, "3"), ("on-template", 3, "5")];
    for ((app, count, size), group) in rows.into_iter().zip(&groups) {
        for pod in bed.wait_for_pods(&format!("app={app}"), count) {
            assert_eq!(
                (group_of(&pod), pod["metadata"]["labels"][SIZE_LABEL].as_str()),
                (Some(name(group)), Some(size))
            );
        }
    }
}

#[test]
fn a_size_label_that_the_selector_reads_is_not_rewritten() {
    let bed = Bed::new("selected");
    let web = replica_set("web", 2).scheduler(FLUENCE).pod_label(SIZE_LABEL, "5");
    bed.add(web.spec(json!({"selector": {"matchLabels": {SIZE_LABEL: "5"}}})));
    bed.wait_for_pods(&format!("{SIZE_LABEL}=5"), 2);
    bed.wait_for_minimums(&[2]);
}

#[test]
fn status_names_the_second_group_that_some_versions_of_volcano_make() {
    let bed = Bed::new("duplicate");
    bed.add(replica_set("web", 2).all_on(VOLCANO));
    let owner = &bed.wait_for_minimums(&[2])[0]["metadata"]["ownerReferences"][0];
    let second = format!("podgroup-{}", owner["uid"].as_str().unwrap());
    assert!(!status(&bed).contains(&second));
    bed.add(custom("scheduling.volcano.sh/v1beta1", "PodGroup", &second, json!({"minMember": 1})));
    assert!(status(&bed).contains(&format!("{second}, which holds quota; upgrade Volcano")));
}

#[test]
fn resources_include_a_limit_ranges_defaults() {
    let bed = Bed::new("limit-range");
    let limits = json!([{"type": "Container", "defaultRequest": {"cpu": "2"}, "default": {"memory": "1Gi"}}]);
    bed.add(custom("v1", "LimitRange", "defaults", json!({"limits": limits})));
    bed.add(deployment("web", 3).pod_spec(json!({"containers": [{"name": "app", "image": "app:1"}]})));
    bed.wait_for_spec(json!({"minMember": 3, "minResources": {"cpu": "6", "memory": "3Gi"}}));
}

#[test]
fn coscheduling_gets_no_resources_for_a_gang_that_may_preempt() {
    let rows =
        [("urgent", json!({"minMember": 2})), ("patient", json!({"minMember": 2, "minResources": {"cpu": "2"}}))];
    for (class, spec) in rows {
        let bed = Bed::new("priority");
        bed.add(deployment("web", 2).pod_spec(json!({"priorityClassName": class})));
        bed.wait_for_spec(spec);
    }
}
