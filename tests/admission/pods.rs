//! Pods, as the API server really sends them.

use podsmith_api::json::items;
use podsmith_testbed::manifest::{merged, pod, workload};
use podsmith_testbed::{name, yaml};
use serde_json::{Value, json};

use crate::bed::{MUTATED_BY, ON_GPU, namespace};

const WITH_VOLUME: &str = "
spec:
  containers: [{name: app, image: 'app:1', volumeMounts: [{name: data, mountPath: /data}]}]
  volumes: [{name: data, csi: {driver: fuse.podsmith.dev, volumeAttributes: {profile: s3, bucket: things}}}]
";

fn names(containers: &Value) -> Vec<&str> {
    items(containers).iter().filter_map(|container| container["name"].as_str()).collect()
}

#[test]
fn a_pod_with_no_name_or_uid_is_mutated() {
    let nameless = merged(pod("", ON_GPU), "metadata: {name: null, generateName: web-}");
    let stored = namespace().create(&nameless);
    assert!(name(&stored).starts_with("web-"));
    assert_eq!(stored["spec"]["runtimeClassName"], "nvidia");
    assert_eq!(stored["metadata"]["annotations"][MUTATED_BY], "runtime-class");
}

#[test]
fn built_in_plugins_run_again_and_podsmith_adds_nothing_twice() {
    let namespace = namespace();
    let stored = namespace.create(&merged(pod("p", WITH_VOLUME), ON_GPU));
    let sidecars = names(&stored["spec"]["initContainers"]);
    assert_eq!(sidecars.iter().filter(|name| **name == "podsmith-fuse-data").count(), 1, "{sidecars:?}");
    assert_eq!(stored["metadata"]["annotations"][MUTATED_BY], "runtime-class,fuse-sidecar");

    let again = json!({"apiVersion": "v1", "kind": "Pod", "spec": stored["spec"], "metadata": {
        "name": "q", "labels": stored["metadata"]["labels"], "annotations": stored["metadata"]["annotations"],
    }});
    assert_eq!(namespace.dry_run(&again)["spec"], stored["spec"]);
}

#[test]
fn newer_fields_survive() {
    let newer = "spec: {securityContext: {appArmorProfile: {type: RuntimeDefault}}, schedulingGates: [{name: example.com/hold}]}";
    let (namespace, plain) = (namespace(), pod("p", newer));
    let mutated = namespace.dry_run(&merged(plain.clone(), ON_GPU));
    assert_eq!(mutated["spec"]["runtimeClassName"], "nvidia");
    for field in ["securityContext", "schedulingGates"] {
        assert_eq!(mutated["spec"][field], plain["spec"][field]);
    }
}

#[test]
fn a_running_pod_is_not_mutated_on_update() {
    let namespace = namespace();
    namespace.create(&pod("p", ""));
    let labelled = namespace.patch("Pod", "p", &yaml(ON_GPU));
    assert_eq!(labelled["spec"].get("runtimeClassName"), None);
}

#[test]
fn a_dry_run_creates_nothing() {
    let namespace = namespace();
    let gang = "spec: {schedulerName: scheduler-plugins-scheduler}";
    namespace.dry_run(&pod("tried", gang));
    namespace.dry_run(&workload("Deployment", "tried", "", gang));

    namespace.create(&pod("made", gang));
    let groups = podsmith_testbed::eventually("the real pod has its group", || {
        Some(namespace.list("PodGroup", "")).filter(|groups| !groups.is_empty())
    });
    assert!(groups.len() == 1 && name(&groups[0]).contains("made"), "{groups:?}");
}

#[test]
fn the_longest_names_give_valid_and_distinct_groups() {
    let namespace = namespace();
    let group_of = |name: &str| {
        let stored = namespace.create(&pod(name, "spec: {schedulerName: scheduler-plugins-scheduler}"));
        stored["metadata"]["labels"]["scheduling.x-k8s.io/pod-group"].as_str().expect("a group").to_owned()
    };
    let long = format!("{0}.{0}.{0}.{0}.{1}", "a".repeat(51), "b".repeat(44));
    let groups = [format!("{long}x"), format!("{long}y"), "c".repeat(63)].map(|name| group_of(&name));
    assert_ne!(groups[0], groups[1]);
    podsmith_testbed::eventually("each exists", || groups.iter().all(|it| namespace.try_get("PodGroup", it).is_some()));
}

#[test]
fn a_pod_level_request_grows_with_what_plugins_add_since_1_34() {
    let larger = "metadata: {annotations: {podsmith.dev/instances: '[{name: a, resources: {requests: {cpu: 1}}}]'}}";
    for (asks, resources, expected) in [
        (WITH_VOLUME, "{limits: {cpu: 2}}", "150m"),
        (WITH_VOLUME, "{requests: {cpu: 120m}}", "150m"),
        (WITH_VOLUME, "{requests: {cpu: 500m}}", "500m"),
        (larger, "{limits: {cpu: 2}}", "1"),
    ] {
        let mut sent = merged(pod("p", asks), &format!("spec: {{resources: {resources}}}"));
        sent["spec"]["containers"][0]["resources"] = json!({"requests": {"cpu": "100m"}});
        let namespace = namespace();
        let stored = namespace.dry_run(&sent);
        assert_eq!(stored["spec"]["resources"]["requests"]["cpu"], expected, "{resources}");
        assert_eq!(namespace.dry_run(&stored)["spec"], stored["spec"], "sent again");
    }
}

#[test]
fn a_pod_level_limit_with_no_room_for_an_override_is_named_at_apply_since_1_34() {
    let mut tight = workload("Deployment", "tight", "{}", WITH_VOLUME);
    tight["spec"]["template"]["spec"]["resources"] = json!({"limits": {"memory": "32Mi"}});
    let namespace = namespace();
    let warnings = namespace.try_dry_run(&tight).unwrap().warnings;
    assert!(matches!(&warnings[..], [sized] if sized.contains("from the default 512Mi to 32Mi")), "{warnings:?}");
    let list = "[{name: large, replicas: 1, resources: {requests: {memory: 80Mi}}}]";
    let mut tight = workload("Deployment", "tight", "{}", "");
    tight["spec"]["template"]["spec"]["resources"] = json!({"limits": {"memory": "32Mi"}});
    tight["metadata"]["annotations"] = json!({"podsmith.dev/instances": list});
    let warnings = namespace.try_dry_run(&tight).unwrap().warnings;
    let says = |warning: &String| warning.contains("limits.memory is 32Mi") && warning.contains("request 80Mi");
    assert!(warnings.iter().any(says), "{warnings:?}");
}

#[test]
fn a_pod_level_request_that_was_too_low_already_is_left_to_the_api_server_since_1_34() {
    let mut sent = merged(pod("p", WITH_VOLUME), "spec: {resources: {requests: {cpu: 100m}}}");
    sent["spec"]["containers"][0]["resources"] = json!({"requests": {"cpu": "8"}});
    let refusal = namespace().try_dry_run(&sent).unwrap_err().message;
    assert!(refusal.contains("spec.resources.requests[cpu]: Invalid value: \"100m\""), "{refusal}");
}
