//! StatefulSets, and what the other plugins add to a group's resources.

use podsmith_testbed::{eventually, name};
use serde_json::json;

use crate::bed::Bed;
use crate::manifest::*;

#[test]
fn an_ordered_set_has_a_minimum_of_one_and_starts() {
    let bed = Bed::new("ordered");
    let _scheduler = bed.gang_scheduler();
    bed.add(ordered_set("db", 3));
    bed.wait_for_rollout("statefulset/db");
    bed.wait_for_spec(json!({"minMember": 1, "minResources": {"cpu": "1"}}));
}

#[test]
fn a_parallel_set_keeps_its_group_through_a_rolling_update() {
    let bed = Bed::new("parallel");
    let _scheduler = bed.gang_scheduler();
    bed.add(stateful_set("db", 3));
    bed.wait_for_rollout("statefulset/db");
    let before = bed.wait_for_minimums(&[3]).remove(0);

    let template = json!({"spec": {"containers": containers("2")}});
    let partition = |ordinal: u32| json!({"rollingUpdate": {"partition": ordinal}});
    bed.patch("StatefulSet", "db", &json!({"spec": {"template": template, "updateStrategy": partition(2)}}));
    bed.wait_for_spec(json!({"minMember": 3, "minResources": {"cpu": "4"}}));

    bed.patch("StatefulSet", "db", &json!({"spec": {"updateStrategy": partition(0)}}));
    bed.wait_for_rollout("statefulset/db");
    let after = bed.wait_for_spec(json!({"minMember": 3, "minResources": {"cpu": "6"}}));
    assert_eq!(after["metadata"]["uid"], before["metadata"]["uid"]);
}

#[test]
fn orphans_keep_their_group_and_a_successor_takes_it_over() {
    let bed = Bed::new("orphans");
    bed.add(stateful_set("db", 2));
    bed.wait_for_pods("app=db", 2);
    let before = bed.wait_for_minimums(&[2]).remove(0);
    bed.kubectl(&["delete", "statefulset", "db", "--cascade=orphan"], "").success();
    bed.delete("Pod", "db-1");
    bed.wait_for_minimums(&[1]);

    let successor = bed.create(&stateful_set("db", 3).0);
    eventually("the successor owns the group", || {
        let group = bed.wait_for_minimums(&[3]).remove(0);
        assert_eq!(name(&group), name(&before));
        group["metadata"]["ownerReferences"][0]["uid"] == successor["metadata"]["uid"]
    });
}

#[test]
fn resources_include_sidecars_overhead_and_instance_overrides() {
    let bed = Bed::new("resources");
    let leader = |cpu: &str| format!("[{{name: leader, ordinals: [0], resources: {{requests: {{cpu: '{cpu}'}}}}}}]");
    let volume =
        json!({"name": "data", "csi": {"driver": "fuse.podsmith.dev", "volumeAttributes": {"profile": "files"}}});
    let mut app = containers("1");
    app[0]["volumeMounts"] = json!([{"name": "data", "mountPath": "/data"}]);
    bed.add(
        stateful_set("db", 3)
            .label("podsmith.dev/executor", "sandbox")
            .annotation("podsmith.dev/instances", &leader("4"))
            .annotation("podsmith.dev/instances-update", "manual")
            .pod_spec(json!({"volumes": [volume], "containers": app})),
    );
    let cpu = |json: &serde_json::Value| podsmith_api::Quantity::from_json(json).expect("a quantity");
    let sidecars = bed.wait_for_pods("app=db", 3)[0]["spec"]["initContainers"].clone();
    let sidecars = podsmith_api::json::items(&sidecars).iter().filter(|it| it["restartPolicy"] == "Always");
    let added = sidecars.fold(cpu(&json!("250m")), |sum, it| sum + cpu(&it["resources"]["requests"]["cpu"]));
    assert!(added >= cpu(&json!("350m")));

    let wait_for_cpu = |own: u32, pods: u32| {
        let expected = cpu(&json!(own)) + added * pods;
        eventually(&format!("the group asks for {expected} CPUs"), || {
            let found = cpu(&bed.wait_for_minimums(&[pods.into()])[0]["spec"]["minResources"]["cpu"]);
            if found == expected { Ok(()) } else { Err(found) }
        });
    };
    wait_for_cpu(6, 3);
    bed.annotate("StatefulSet", "db", "podsmith.dev/instances", leader("2"));
    wait_for_cpu(4, 3);
    // Any two pods may be the first, so the leader's extra is not required.
    bed.annotate("StatefulSet", "db", MIN_MEMBERS, "2");
    wait_for_cpu(2, 2);
}

#[test]
fn one_gang_gets_one_runtime_class_and_its_overhead() {
    let bed = Bed::new("class");
    bed.add(deployment("web", 12).label("podsmith.dev/executor", "either"));
    let pods = bed.wait_for_pods("app=web", 12);
    let class = &pods[0]["spec"]["runtimeClassName"];
    assert!(class.is_string() && pods.iter().all(|pod| pod["spec"]["runtimeClassName"] == *class));
    bed.wait_for_spec(json!({"minMember": 12, "minResources": {"cpu": if class == "heavy" { "15" } else { "12" }}}));
}
