//! KAI and YuniKorn, where the pods of a scale-up are a gang of their own.

use std::collections::BTreeMap;

use podsmith_testbed::{PodState, consistently, eventually, name};
use serde_json::{Value, json};

use crate::bed::{A_WHILE, Bed, group_of, is_gated, status};
use crate::manifest::*;

const TASK_GROUPS: &str = "yunikorn.apache.org/task-groups";
const TASK_GROUP_NAME: &str = "yunikorn.apache.org/task-group-name";

fn start(bed: &Bed, pods: &[Value]) {
    pods.iter().for_each(|pod| _ = bed.mark_pod(name(pod), PodState::Ready));
}

fn task_groups(pod: &Value) -> Value {
    serde_json::from_str(pod["metadata"]["annotations"][TASK_GROUPS].as_str().expect("task groups")).expect("JSON")
}

/// The number of pods in each group, smallest first.
fn group_sizes(pods: &[Value]) -> Vec<usize> {
    let mut sizes = BTreeMap::<_, usize>::new();
    pods.iter().for_each(|pod| *sizes.entry(group_of(pod)).or_default() += 1);
    let mut sizes: Vec<_> = sizes.into_values().collect();
    sizes.sort();
    sizes
}

#[test]
fn kai_gets_its_marks_and_a_group_that_it_will_not_evict() {
    let bed = Bed::new("kai");
    bed.add(deployment("theirs", 1).scheduler(KAI));
    let web = deployment("web", 3).all_on(KAI).pod_label("kai.scheduler/queue", "research");
    bed.add(web.pod_spec(json!({"priorityClassName": "urgent"})));
    let spec =
        json!({"minMember": 3, "queue": "research", "priorityClassName": "urgent", "stalenessGracePeriod": "-1s"});
    let group = bed.wait_for_spec(spec);
    bed.wait_for_gates(0, 4);
    for pod in bed.pods("app=web") {
        assert_eq!(group_of(&pod), Some(name(&group)));
        assert_eq!(pod["metadata"]["annotations"]["kai.scheduler/skip-podgrouper"], "true");
    }
    assert_eq!(bed.pods("app=theirs")[0]["metadata"]["annotations"], Value::Null);
}

#[test]
fn status_lists_a_pod_that_missed_podsmith_although_kai_has_grouped_it() {
    let bed = Bed::new("kai-missed");
    bed.add(stateful_set("db", 1).scheduler(KAI));
    start(&bed, &bed.wait_for_gates(0, 1));
    bed.annotate("Pod", "db-0", "pod-group-name", "pg-db-1234");
    bed.annotate("StatefulSet", "db", MIN_MEMBERS, "all");
    let line = format!("{}/db-0 lacks what pod-group would give it now", bed.name());
    eventually(&line, || status(&bed).contains(&line));
}

#[test]
fn on_kai_a_scale_up_is_a_new_group_and_a_scale_down_lowers_the_minimum() {
    let bed = Bed::new("kai-waves");
    bed.add(replica_set("web", 2).all_on(KAI));
    let first = bed.wait_for_gates(0, 2);
    bed.scale("ReplicaSet", "web", 6);
    bed.wait_for_gates(4, 2);
    consistently(A_WHILE, "the scale-up waits for the first wave", || {
        bed.pods("").iter().filter(|it| is_gated(it)).count() == 4
    });

    start(&bed, &first);
    let pods = bed.wait_for_gates(0, 6);
    bed.wait_for_minimums(&[2, 4]);
    assert_eq!(group_sizes(&pods), [2, 4]);

    // The pods that wait are deleted first.
    bed.scale("ReplicaSet", "web", 5);
    bed.wait_for_minimums(&[2, 3]);
    start(&bed, &bed.wait_for_gates(0, 5));
    bed.delete("Pod", name(&first[0]));
    bed.wait_for_minimums(&[1, 3]);
    assert_eq!(group_sizes(&bed.wait_for_gates(0, 5)).len(), 2, "a replacement needs no group of its own");
    bed.scale("ReplicaSet", "web", 0);
    bed.wait_for_minimums(&[]);
    assert_eq!(bed.warning_events(), [""; 0]);
}

#[test]
fn a_pod_that_is_deleted_before_it_was_scheduled_is_replaced_within_its_wave() {
    let bed = Bed::new("kai-pending");
    bed.add(replica_set("web", 3).all_on(KAI).template(json!({"metadata": {"finalizers": ["example.com/hold"]}})));
    bed.delete("Pod", name(&bed.wait_for_gates(0, 3)[0]));
    assert_eq!(group_sizes(&bed.wait_for_gates(0, 3)), [3]);
    bed.keeps_minimums(&[3]);
}

#[test]
fn rollouts_and_a_jobs_last_wave_finish() {
    for scheduler in [KAI, YUNIKORN] {
        let bed = Bed::new("waves-finish");
        let kubelet = bed.kubelet(|_| true);
        bed.add(deployment("web", 5).all_on(scheduler));
        bed.wait_for_rollout("deployment/web");
        bed.revise("Deployment", "web", "2");
        bed.wait_for_rollout("deployment/web");
        drop(kubelet);
        let _kubelet =
            bed.kubelet_with(|pod| (pod["metadata"]["labels"]["app"] == "work").then_some(PodState::Succeeded));
        bed.add(job("work", 3, 8).all_on(scheduler));
        eventually("the Job is complete", || bed.get("Job", "work")["status"]["succeeded"] == 8);
    }
}

#[test]
fn yunikorn_gets_a_hard_gang_with_a_task_group_for_each_shape_of_pod() {
    let bed = Bed::new("yunikorn");
    let leader = "[{name: leader, ordinals: [0], resources: {requests: {cpu: '4'}}}]";
    let db = stateful_set("db", 3).all_on(YUNIKORN).label("podsmith.dev/executor", "sandbox");
    let db = db.annotation("podsmith.dev/instances", leader).pod_spec(json!({"nodeSelector": {"pool": "a"}}));
    bed.add(db.annotation("podsmith.dev/queue", "root.Team").annotation("podsmith.dev/schedule-timeout-seconds", "90"));
    let pods = bed.wait_for_gates(0, 3);
    let groups = task_groups(&pods[0]);
    let summary: Vec<_> = groups
        .as_array()
        .unwrap()
        .iter()
        .map(|it| json!([it["minMember"], it["minResource"], it["nodeSelector"]]))
        .collect();
    assert_eq!(json!(summary), json!([[1, {"cpu": "4250m"}, {"pool": "a"}], [2, {"cpu": "1250m"}, {"pool": "a"}]]));
    for (pod, group) in pods.iter().zip([0, 1, 1]) {
        let (labels, annotations) = (&pod["metadata"]["labels"], &pod["metadata"]["annotations"]);
        assert_eq!((task_groups(pod), &annotations[TASK_GROUP_NAME]), (groups.clone(), &groups[group]["name"]));
        let parameters = &annotations["yunikorn.apache.org/schedulingPolicyParameters"];
        assert_eq!(parameters, "gangSchedulingStyle=Hard placeholderTimeoutInSeconds=90");
        assert_eq!((labels["applicationId"].as_str(), group_of(pod)), (group_of(&pods[0]), group_of(&pods[0])));
        assert_eq!(labels["yunikorn.apache.org/queue"], "root.Team");
    }

    start(&bed, &pods);
    bed.scale("StatefulSet", "db", 5);
    let pods = bed.wait_for_gates(0, 5);
    assert_eq!((group_sizes(&pods), &task_groups(&pods[4])[0]["minMember"]), (vec![2, 3], &json!(2)));
    bed.scale("StatefulSet", "db", 4);
    assert!(bed.wait_for_event("StatefulSet", "PodGroupTooLarge").contains("delete the wave's pending pods"));
    bed.delete("Pod", "db-3");
    bed.wait_for_gates(0, 4);
}

#[test]
fn yunikorns_placeholders_are_left_alone_and_its_generated_ids_are_replaced() {
    let bed = Bed::new("yunikorn-own");
    let placeholder = pod("tg").scheduler(YUNIKORN).annotation("internal.yunikorn.apache.org/placeholder", "true");
    let config = "{kind: Config, plugins: {pod-group: {schedulers: {yunikorn: {optIn: false}}}}}";
    let offline = podsmith::offline(config, Vec::new()).unwrap();
    assert_eq!(offline.admit(&placeholder.0).object["metadata"]["labels"], placeholder.0["metadata"]["labels"]);

    for id in ["yunikorn-shop-autogen", "shop-0b1d7a52-6c1e-4f0a-9d53-1f6e2a8c4b70"] {
        let generated = pod("one").all_on(YUNIKORN).label("yunikorn.apache.org/app-id", id).label("applicationId", id);
        let admitted = bed.dry_run(&generated.pod_spec(json!({"containers": [{"name": "app", "image": "app"}]})).0);
        let labels = &admitted["metadata"]["labels"];
        assert_eq!(
            [&labels["yunikorn.apache.org/app-id"], &labels["applicationId"]],
            [&labels["podsmith.dev/gang"]; 2]
        );
        assert_eq!(task_groups(&admitted)[0]["minResource"], json!({}));
    }
}
