//! The scheduling gate: no pod is schedulable beside a group that is too small.

use std::collections::{BTreeMap, BTreeSet};
use std::thread::sleep;
use std::time::Duration;

use podsmith_api::json::text;
use podsmith_testbed::{Options, Podsmith, Replicas, eventually, name};
use serde_json::{Value, json};

use crate::bed::{
    Bed, GROUP, KAI_GROUP, PODSMITH, VOLCANO_GROUP, group_of, is_gated, minimum_of, status, with_schedulers,
};
use crate::manifest::*;

#[test]
fn a_new_gang_is_gated_and_a_replacement_is_not() {
    let bed = Bed::new("gated");
    let theirs = json!([{"name": "example.com/theirs"}]);
    let alone = bed.create(&pod("alone").pod_spec(json!({"schedulingGates": theirs})).0);
    assert!(is_gated(&alone));
    assert!(!is_gated(&bed.dry_run(&pod("pinned").pod_spec(json!({"nodeName": "a"})).0)));
    bed.add(replica_set("web", 3));
    for pod in bed.wait_for_gates(0, 4) {
        assert_eq!(pod["metadata"]["labels"]["podsmith.dev/awaits-pod-group"], Value::Null);
    }
    assert_eq!(bed.get("Pod", "alone")["spec"]["schedulingGates"], theirs);

    let replacement = pod("web").with(json!({"metadata": {"name": "web-x"}})).owned_by(&bed.get("ReplicaSet", "web"));
    eventually("a replacement needs no gate", || !is_gated(&bed.dry_run(&replacement.0)));
}

#[test]
fn gates_hold_while_the_group_cannot_be_written_and_go_when_the_scheduler_or_the_plugin_does() {
    let cluster = with_schedulers().start();
    let podsmith = Podsmith::start(PODSMITH, &cluster, Options::new());
    let bed = Bed::on(&cluster, "held", &[GROUP, VOLCANO_GROUP, KAI_GROUP]);
    let hard = json!({"count/podgroups.scheduling.run.ai": "0", "count/podgroups.scheduling.x-k8s.io": "0", "count/podgroups.scheduling.volcano.sh": "0"});
    bed.add(custom("v1", "ResourceQuota", "no-groups", json!({"hard": hard})));
    bed.patch("ResourceQuota", "no-groups/status", &json!({"status": {"hard": hard, "used": hard}}));
    eventually("the quota holds", || {
        bed.try_dry_run(&custom("scheduling.x-k8s.io/v1alpha1", "PodGroup", "a", json!({})).0).is_err()
    });
    bed.add(replica_set("web", 2));
    bed.add(replica_set("batch", 3).all_on(VOLCANO));
    bed.add(replica_set("wave", 4).all_on(KAI));
    bed.wait_for_event("ReplicaSet", "PodGroupFailed");
    bed.wait_for_gates(9, 0);
    // `status` reports a pod once it has been gated for this long.
    sleep(Duration::from_secs(30));
    let blocked = |report: String| report.matches("gated pods, because its PodGroup is not written").count();
    eventually("status reports each gang", || blocked(status(&cluster)) == 3);
    assert!(bed.pods("").iter().all(is_gated));

    podsmith.set_config("{kind: Config, plugins: {pod-group: {schedulers: {volcano: null}}}}");
    bed.wait_for_gates(6, 3);
    podsmith.set_config("{kind: Config, plugins: {pod-group: {enabled: false}}}");
    let pods = bed.wait_for_gates(0, 9);
    assert_eq!(pods.iter().filter_map(group_of).collect::<Vec<_>>(), [""; 0], "no pod waits for a missing group");
}

#[test]
fn no_pod_is_ever_schedulable_beside_too_small_a_group_whenever_the_leader_dies() {
    let cluster = with_schedulers().start();
    let replicas = Replicas::start(PODSMITH, &cluster, 2, Options::new());
    let workloads = [
        ("Deployment", deployment("web", 2), &[GROUP]),
        ("StatefulSet", stateful_set("web", 2).scheduler(FLUENCE), &[GROUP]),
        ("Job", job("web", 2, None).all_on(VOLCANO), &[VOLCANO_GROUP]),
        ("ReplicaSet", replica_set("web", 2).all_on(KAI), &[KAI_GROUP]),
    ];
    let beds = workloads.map(|(kind, manifest, groups)| {
        let bed = Bed::on(&cluster, "failover", groups);
        bed.add(manifest);
        bed.wait_for_gates(0, 2);
        (kind, groups[0], bed.kubelet(|_| true), bed)
    });
    let (mut random, mut size) = (fastrand::Rng::with_seed(16), 2);
    for round in 0..9 {
        let before = beds.each_ref().map(|(_, group_kind, _, bed)| History::start(bed, group_kind));
        let (added, leader) = (random.u64(2..5), replicas.leader());
        size += added;
        // The first kill comes before the scale-up, and the others at some moment during it.
        let kill_after =
            (round % 3 == 0).then(|| Duration::from_millis(if round == 0 { 0 } else { random.u64(..150) }));
        std::thread::scope(|scope| {
            scope.spawn(|| kill_after.map(sleep).map(|()| leader.kill()));
            for (kind, .., bed) in &beds {
                let patch = json!({"spec": {if *kind == "Job" { "parallelism" } else { "replicas" }: size}});
                eventually("the workload is scaled", || bed.try_patch(kind, "web", &patch));
            }
        });
        for (.., bed) in &beds {
            bed.wait_for_gates(0, size as usize);
        }
        std::thread::scope(|scope| {
            for ((kind, group_kind, _, bed), history) in beds.iter().zip(before) {
                let expected = vec![if *group_kind == KAI_GROUP { added } else { size }; added as usize];
                scope.spawn(move || assert_eq!(history.minimums_at_release(bed), expected, "{kind} in round {round}"));
            }
        });
        if kill_after.is_some() {
            leader.restart();
        }
    }
}

/// What happened in a namespace since some moment, in the order in which etcd stored it.
struct History {
    /// A watch URL for pods, and one for groups.
    watches: [String; 2],
    minimums: BTreeMap<String, u64>,
    released: BTreeSet<String>,
}

impl History {
    fn start(bed: &Bed, group_kind: &str) -> Self {
        let watch = |kind| {
            let path = bed.path(kind, "");
            let list: Value =
                serde_json::from_str(&bed.kubectl(&["get", "--raw", &path], "").success()).expect("a list");
            let version = text(&list["metadata"]["resourceVersion"]);
            format!("{path}?watch=true&timeoutSeconds=1&resourceVersion={version}")
        };
        Self {
            watches: ["Pod", group_kind].map(watch),
            minimums: bed.groups().iter().map(|group| (name(group).to_owned(), minimum_of(group))).collect(),
            released: bed.pods("").iter().map(|pod| name(pod).to_owned()).collect(),
        }
    }

    /// For each new pod, the minimum that its group had when the pod was first stored without a gate.
    fn minimums_at_release(mut self, bed: &Bed) -> Vec<u64> {
        let lines = self.watches.each_ref().map(|url| bed.kubectl(&["get", "--raw", url], "").success()).concat();
        let mut objects: Vec<_> =
            lines.lines().map(|line| serde_json::from_str::<Value>(line).expect("an event")["object"].take()).collect();
        objects.sort_by_key(|object| text(&object["metadata"]["resourceVersion"]).parse::<u64>().expect("a version"));
        let mut found = Vec::new();
        for object in objects {
            if object["kind"] != "Pod" {
                self.minimums.insert(name(&object).to_owned(), minimum_of(&object));
            } else if !is_gated(&object) && self.released.insert(name(&object).to_owned()) {
                found.push(group_of(&object).and_then(|group| self.minimums.get(group)).copied().unwrap_or(0));
            }
        }
        found
    }
}
