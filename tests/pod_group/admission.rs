//! What `kubectl apply` hears.

use podsmith_testbed::{eventually, name};
use serde_json::json;

use crate::bed::{Bed, group_of};
use crate::manifest::*;

#[test]
fn a_mistake_is_refused_with_its_field_and_its_fix() {
    let bed = Bed::new("refusals");
    let web = || deployment("web", 3);
    let minimum = |value| web().annotation(MIN_MEMBERS, value);
    let rows: [(&str, Manifest, &[&str]); 19] = [
        ("a word", minimum("most"), &["metadata.annotations", MIN_MEMBERS, "\"most\" is not a minimum", "percentage"]),
        ("zero", minimum("0"), &["a number from 1"]),
        ("a negative number", minimum("-1"), &["is not a minimum"]),
        ("over 100%", minimum("101%"), &["is not a minimum"]),
        ("over 32 bits", minimum("2147483648"), &["is not a minimum"]),
        ("in the template", web().pod_annotation(MIN_MEMBERS, ""), &["spec.template.metadata.annotations"]),
        ("on a bare pod", pod("one").annotation(MIN_MEMBERS, "1.5"), &[MIN_MEMBERS, "is not a minimum"]),
        ("Fluence's size", web().scheduler(FLUENCE).label(SIZE_LABEL, "many"), &[SIZE_LABEL, "is not a minimum"]),
        ("a queue", web().all_on(VOLCANO).annotation("podsmith.dev/queue", "My Queue"), &["is not a queue's name"]),
        ("a timeout", web().annotation("podsmith.dev/schedule-timeout-seconds", "1m"), &["a number of seconds"]),
        ("an empty gang name", web().label(POD_GROUP, ""), &[POD_GROUP, "is empty"]),
        ("a group's name", web().scheduler(FLUENCE).pod_label(GROUP_LABEL, "A_b"), &["the name of a PodGroup"]),
        ("no gang scheduler", minimum("2").scheduler("other"), &["spec.schedulerName", COSCHEDULING]),
        (
            "no native gangs",
            minimum("2").scheduler("default-scheduler"),
            &["podgroups.scheduling.k8s.io", COSCHEDULING],
        ),
        ("a number for one pod", pod("one").annotation(MIN_MEMBERS, "3"), &["a gang of one", POD_GROUP]),
        ("all of a DaemonSet", daemon_set("agent").annotation(MIN_MEMBERS, "all"), &["write the number of pods"]),
        ("two groups on KAI", web().all_on(KAI).pod_annotation("pod-group-name", "mine"), &["\"mine\" already"]),
        ("two ids on YuniKorn", web().all_on(YUNIKORN).pod_label("applicationId", "mine"), &["\"mine\" already"]),
        (
            "a gang of pods that come one at a time",
            ordered_set("db", 3).annotation(MIN_MEMBERS, "2"),
            &["spec.podManagementPolicy", "podManagementPolicy: Parallel"],
        ),
    ];
    for (case, manifest, fragments) in rows {
        let message = bed.refusal(manifest);
        assert!(fragments.iter().all(|fragment| message.contains(fragment)), "{case}: {message}");
    }
}

#[test]
fn what_may_not_work_as_expected_is_one_warning() {
    let bed = Bed::new("warnings");
    let web = || deployment("web", 4).recreate();
    bed.add(job("idle", 1, 1).spec(json!({"suspend": true})).in_gang("pair", 2));
    eventually("podsmith knows the Job", || bed.try_dry_run(&web().in_gang("pair", 3).0).is_err());
    let writes = bed.requests(&["create", "patch"]);
    let queue = |queue| web().all_on(VOLCANO).annotation("podsmith.dev/queue", queue);
    let rows = [
        ("Recreate", web(), None),
        ("a full surge", deployment("web", 4).rolling("100%", 0), None),
        ("a rollout as wide as the minimum", deployment("web", 4).annotation(MIN_MEMBERS, "50%"), None),
        ("the default strategy", deployment("web", 4), Some("starts 2 of the 4 pods")),
        ("the fix for it", deployment("web", 2), Some("strategy.type: Recreate")),
        ("more than the replicas", web().annotation(MIN_MEMBERS, "9"), Some("clamped to 4")),
        ("more than a Job's wave", job("work", 4, 2).annotation(MIN_MEMBERS, "4"), Some("clamped to 2")),
        ("OrderedReady", ordered_set("db", 3), Some("podManagementPolicy: Parallel")),
        ("OrderedReady, knowingly", ordered_set("db", 3).annotation(MIN_MEMBERS, "1"), None),
        ("OrderedReady, as a launcher", ordered_set("db", 1).in_gang("mpi", 5), None),
        ("OrderedReady, beside others", ordered_set("db", 3).label(POD_GROUP, "pair"), Some("only one counts")),
        ("a gang with no number", web().label(POD_GROUP, "mpi"), Some("states no number")),
        ("a number out of reach", web().in_gang("mpi", 9), Some("needs 9 pods and its members have 4")),
        ("a number within reach", deployment("web", 1).recreate().in_gang("pair", 2), None),
        ("a missing queue on KAI", web().all_on(KAI).label("kai.scheduler/queue", "a"), Some("\"a\" does not exist")),
        ("Fluence's old label", web().scheduler(FLUENCE).pod_label("fluence.pod-group", "a"), Some("is obsolete")),
        ("a group that is not there", web().pod_label(GROUP_LABEL, "mine"), Some("until the PodGroup mine exists")),
        ("an open queue", queue("research"), None),
        ("a missing queue", queue("nowhere"), Some("\"nowhere\" does not exist")),
        ("a closed queue", queue("retired"), Some("is not open")),
        ("a queue without queues", web().annotation("podsmith.dev/queue", "a"), Some("has no queues")),
        ("a queue without opting in", web().scheduler(VOLCANO).annotation("podsmith.dev/queue", "a"), Some("is optIn")),
    ];
    for (case, manifest, expected) in rows {
        let warnings = bed.try_dry_run(&manifest.0).unwrap_or_else(|refusal| panic!("{case}: {refusal}")).warnings;
        match (warnings.as_slice(), expected) {
            ([], None) => {}
            ([warning], Some(expected)) if warning.contains(expected) => {}
            _ => panic!("{case}: expected {expected:?}, and got {warnings:?}"),
        }
    }
    assert_eq!(bed.requests(&["create", "patch"]), writes, "a dry run causes nothing");
}

#[test]
fn names_are_valid_readable_stable_and_unique_across_the_cluster() {
    let (here, there) = (Bed::new("names"), Bed::new("names"));
    let group = |bed: &Bed, pod: Manifest| group_of(&bed.dry_run(&pod.0)).expect("a group").to_owned();
    let long = |end: &str| pod(&format!("{}.{}{end}", "a".repeat(51), "b".repeat(200)));
    let owned = |kind: &str, api: &str| {
        let owner = json!({"apiVersion": api, "kind": kind, "name": "web", "uid": "1", "controller": true});
        pod("x").with(json!({"metadata": {"ownerReferences": [owner]}}))
    };
    let mut names = vec![
        group(&here, pod("web")),
        group(&there, pod("web")),
        group(&here, owned("StatefulSet", "apps/v1")),
        group(&here, owned("Job", "batch/v1")),
        group(&here, pod("x").label(POD_GROUP, "Web")),
        group(&here, pod("x").label(POD_GROUP, "web")),
        group(&here, long("1")),
        group(&here, long("2")),
    ];
    assert_eq!(names[0], group(&here, pod("web")));
    assert!(names[..6].iter().all(|name| name.starts_with("web-")), "{names:?}");
    assert!(names.iter().all(|name| podsmith_api::names::is_dns_label(name)), "{names:?}");
    names.sort();
    names.dedup();
    assert_eq!(names.len(), 8, "{names:?}");
}

#[test]
fn a_mutated_pod_that_is_sent_again_stays_as_it_is() {
    let bed = Bed::new("again");
    let nameless = || pod("x").with(json!({"metadata": {"name": null, "generateName": "x-"}}));
    let pods = [
        pod("x").scheduler(FLUENCE),
        pod("x").all_on(VOLCANO),
        pod("x").scheduler(FLUENCE).in_gang("mpi", 3),
        pod("x").scheduler(FLUENCE).label(POD_GROUP, "mpi"),
        pod("x").scheduler(FLUENCE).label(GROUP_LABEL, "mine").label(SIZE_LABEL, "3"),
        nameless().scheduler(FLUENCE),
        nameless().all_on(KAI),
        nameless().all_on(YUNIKORN),
    ];
    for pod in pods {
        let once = bed.dry_run(&pod.0);
        let twice = bed.dry_run(&once);
        for map in ["labels", "annotations"] {
            assert_eq!(once["metadata"][map], twice["metadata"][map]);
        }
        assert_eq!(once["spec"], twice["spec"]);
    }
}

#[test]
fn every_other_pod_gets_a_group_of_one_that_goes_with_it() {
    let bed = Bed::new("alone");
    let operator = bed.create(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "operator"}}));
    let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "operator", "uid": operator["metadata"]["uid"], "controller": true});
    let made =
        || pod("made").with(json!({"metadata": {"name": null, "generateName": "made-", "ownerReferences": [owner]}}));
    for manifest in [pod("bare"), made(), made(), daemon_set("agent")] {
        bed.add(manifest.scheduler(FLUENCE));
    }
    // The DaemonSet's pod is for this node. No other test has a scheduler that could use it.
    bed.create(&json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": bed.name()}}));
    bed.patch("Node", bed.name(), &json!({"spec": {"taints": null}}));

    let (pods, groups) = (bed.wait_for_pods("", 4), bed.wait_for_minimums(&[1; 4]));
    for pod in &pods {
        let group = groups.iter().find(|group| Some(name(group)) == group_of(pod)).expect("the pod's group");
        assert_eq!(pod["metadata"]["labels"][SIZE_LABEL], "1");
        assert_eq!(group["spec"]["minResources"], json!({"cpu": "1"}));
        assert_eq!(group["metadata"]["ownerReferences"][0]["uid"], pod["metadata"]["uid"]);
    }
    bed.delete("Pod", "bare");
    bed.wait_for_minimums(&[1; 3]);
}
