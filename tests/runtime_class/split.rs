//! Executors with several classes.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use podsmith_api::json::items;
use podsmith_testbed::{Namespace, Output, checkout_dir, eventually, name};
use serde_json::{Value, json};

use crate::bed::*;

fn by_name(pods: &[Value]) -> BTreeMap<String, String> {
    pods.iter().map(|pod| (name(pod).to_owned(), class(pod).to_owned())).collect()
}

fn classes(pods: &[Value]) -> BTreeSet<&str> {
    pods.iter().map(class).collect()
}

fn recreate(namespace: &Namespace, count: usize) -> Vec<Value> {
    namespace.kubectl(&["delete", "pods", "--selector=app", "--wait=false"], "").success();
    namespace.wait_for_pods("app", count)
}

#[test]
fn a_deployment_is_split_by_pod() {
    let namespace = namespace(&[]);
    namespace.create(&workload("Deployment", "web", Some("halves"), 30, json!({})));
    assert_eq!(classes(&namespace.wait_for_pods("app=web", 30)), ["left", "right"].into());
}

#[test]
fn an_ordinal_keeps_its_class_and_new_weights_move_pods_one_way() {
    let namespace = BED.cluster.namespace_named("ordinals");
    namespace.create(&workload("StatefulSet", "db", Some("trial"), 24, json!({})));
    let before = by_name(&namespace.wait_for_pods("app=db", 24));
    assert_eq!(by_name(&recreate(&namespace, 24)), before);

    let weights = json!([{"name": "right", "weight": 60}, {"name": "left", "weight": 40}]);
    let executors = json!({"trial": {"runtimeClasses": weights}, "reloaded": {"runtimeClassName": "plain"}});
    BED.podsmith
        .set_config(&with(config(), json!({"plugins": {"runtime-class": {"executors": executors}}})).to_string());
    eventually("the config is loaded", || namespace.try_dry_run(&pod(Some("reloaded"))));
    assert_eq!(by_name(&namespace.pods("app=db")), before, "running pods are left alone");

    let after = by_name(&recreate(&namespace, 24));
    let moved_to: BTreeSet<_> = after.iter().filter(|(pod, class)| before[*pod] != **class).map(|it| &**it.1).collect();
    assert_eq!(moved_to, ["right"].into());
    assert!(after.values().any(|class| class == "left"), "{after:?}");
}

#[test]
fn a_jobs_index_and_a_pods_name_keep_their_class() {
    let namespace = namespace(&[]);
    let mut seen = Vec::new();
    let job = namespace.create(&workload("Job", "job", Some("halves"), 24, json!({})));
    for first in namespace.wait_for_pods("app=job", 24) {
        let metadata =
            with(first["metadata"].clone(), json!({"name": null, "resourceVersion": null, "labels": {CLASS: null}}));
        let retry =
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": job["spec"]["template"]["spec"]});
        assert_eq!(class(&namespace.dry_run(&retry)), class(&first));

        let bare = with(pod(Some("halves")), json!({"metadata": {"name": format!("bare-{}", name(&first))}}));
        assert_eq!(class(&namespace.dry_run(&bare)), class(&namespace.dry_run(&bare)));
        seen.push(first);
    }
    assert_eq!(classes(&seen), ["left", "right"].into());
}

#[test]
fn a_gang_gets_one_class() {
    let namespace = namespace(&[]);
    let scheduled = json!({"schedulerName": "scheduler-plugins-scheduler"});
    for (kind, name, group) in [
        ("Deployment", "web", None),
        ("StatefulSet", "db", None),
        ("Job", "workers", Some("shared")),
        ("Deployment", "servers", Some("shared")),
    ] {
        let joined = json!({"metadata": {"labels": {"podsmith.dev/pod-group": group}}});
        namespace.create(&with(workload(kind, name, Some("halves"), 8, scheduled.clone()), joined));
    }
    for (selector, count) in [("app=web", 8), ("app=db", 8), ("app in (workers, servers)", 16)] {
        assert_eq!(classes(&namespace.wait_for_pods(selector, count)).len(), 1, "{selector}");
    }
}

#[test]
fn a_nameless_pod_keeps_its_class_on_reinvocation() {
    let offline = offline(vec![]);
    for _ in 0..40 {
        let first = offline.admit(&pod(Some("halves"))).object;
        assert_ne!(class(&first), "");
        assert_eq!(offline.admit(&first).patch, [] as [Value; 0]);
    }
}

#[test]
fn a_preview_shows_the_split_and_is_deterministic() {
    let deployment = workload("Deployment", "web", Some("sandbox"), 400, json!({}));
    let preview = || offline(vec![]).pods(&deployment).iter().map(|pod| class(&pod.object).to_owned()).collect();
    let classes: Vec<_> = preview();
    let on_trial = classes.iter().filter(|class| *class == "gvisor-v2").count();
    assert!((20..=60).contains(&on_trial), "{on_trial} of 400 at weight 10");
    assert_eq!(preview(), classes);
}

#[test]
fn mutate_and_the_cluster_agree_on_each_ordinal() {
    let mut mutate = Command::new(env!("CARGO_BIN_EXE_podsmith"));
    mutate.current_dir(checkout_dir().join("manifests/examples/runtime-class"));
    mutate.args(["mutate", "--pods", "--config", "config.yaml", "-f", "split.yaml", "-o", "json"]);
    mutate.arg("--cluster-file=namespace.yaml");
    let previewed: Value = serde_json::from_str(&Output::of(&mut mutate, "").success()).unwrap();
    let previewed = by_name(items(&previewed["items"]));

    let namespace = BED.cluster.namespace_named("default");
    namespace.apply(&example("split.yaml"));
    assert_eq!(by_name(&namespace.wait_for_pods("app=runners", 20)), previewed);

    // An upgrade of podsmith must not move an ordinal either.
    let on_trial: Vec<_> = previewed.iter().filter(|(_, class)| *class == "gvisor-v2").map(|(pod, _)| pod).collect();
    assert_eq!(on_trial, ["runners-0", "runners-12", "runners-13"]);
}
