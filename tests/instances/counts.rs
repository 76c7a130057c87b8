//! Templates go to the pods of Deployments and ReplicaSets by count.

use podsmith_testbed::{PodState, eventually, name, yaml};
use serde_json::{Value, json};

use crate::support::*;

const TWO: &str = "[{name: a, replicas: 2, args: [a]}, {name: b, replicas: 3, args: [b]}]";

#[test]
fn counts_are_exact_with_no_correction() {
    // With manual updates, the controller corrects nothing.
    let web = Web::create(&with(web("Deployment", 40, "[{name: a, replicas: 7}, {name: b, replicas: 13}]"), MANUAL));
    let mut pods = web.wait_for_released(40);
    assert_eq!(split(&pods), "a=7 b=13 base=20");

    for lost in ["b", "a", "base", "a", "a"] {
        web.delete("Pod", name(pods.iter().rfind(|pod| template(pod) == lost).unwrap()));
        pods = web.wait_for_released(40);
        assert_eq!(split(&pods), "a=7 b=13 base=20", "after losing one of {lost}");
    }

    web.change(&json!({"spec": {"strategy": {"rollingUpdate": {"maxSurge": "100%"}}, "template": {"metadata": {"labels": {"tier": "next"}}}}}));
    assert_eq!(split(&web.wait_for_pods(&format!("tier=next,!{GATED}"), 40)), "a=7 b=13 base=20");
}

#[test]
fn scaling_down_removes_base_pods_first_and_then_the_last_template() {
    let web = Web::running(&web("Deployment", 9, TWO));
    let before = web.all();
    for (replicas, expected) in [(6, "a=2 b=3 base=1"), (5, "a=2 b=3"), (3, "a=2 b=1")] {
        web.scale(replicas);
        let pods = web.wait_for_released(replicas as usize);
        assert_eq!(split(&pods), expected);
        assert!(uids(&pods).iter().all(|uid| uids(&before).contains(uid)));
    }
    web.wait_for_status("Current");
}

#[test]
fn a_running_deployment_gains_changes_and_loses_a_list() {
    let web = Web::running(&web("Deployment", 8, ""));
    let (before, _kubelet) = (web.all(), web.kubelet(|_| true));
    let kept = |pods: &[Value]| uids(pods).iter().filter(|uid| uids(&before).contains(uid)).count();
    for (list, expected, status) in [
        (TWO, "a=2 b=3 base=3", "Current"),
        ("[{name: a, replicas: 4, args: [a]}, {name: b, args: [b]}]", "a=4 b=1 base=3", "Current"),
        ("", "base=8", ""),
    ] {
        web.edit(list);
        web.wait_for_split(expected);
        web.wait_for_status(status);
        assert_eq!(kept(&web.all()), 3, "{list}");
    }
    assert_eq!(web.list("ReplicaSet", "").len(), 1);
}

#[test]
fn a_dry_run_and_a_second_call_are_not_counted() {
    let web = Web::create(&with(web("ReplicaSet", 2, "[{name: a, replicas: 2}]"), MANUAL));
    web.wait_for_released(2);
    web.scale(0);
    web.wait_for_pods("app=web", 0);
    let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "uid": uid(&web.stored()), "controller": true});
    let mut pod =
        with(web.stored()["spec"]["template"].take(), "{apiVersion: v1, kind: Pod, metadata: {generateName: web-}}");
    pod["metadata"]["ownerReferences"] = json!([owner]);

    eventually("the places are free", || template(&web.dry_run(&pod)) == "a");
    let admitted = [(); 3].map(|()| web.dry_run(&pod));
    assert_eq!(split(&admitted), "a=3");
    let request = json!({
        "uid": "again",
        "kind": {"group": "", "version": "v1", "kind": "Pod"},
        "resource": {"group": "", "version": "v1", "resource": "pods"},
        "operation": "CREATE",
        "namespace": web.name(),
        "object": admitted[0],
    });
    let reply =
        podsmith().review(&json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}));
    assert_eq!((&reply["response"]["allowed"], &reply["response"]["patch"]), (&json!(true), &Value::Null));

    web.scale(3);
    assert_eq!(split(&web.wait_for_released(3)), "a=2 base=1");
}

#[test]
fn pods_that_are_refused_after_admission_do_not_spoil_the_counts() {
    let namespace = cluster().namespace("quota");
    namespace.create(&yaml("{apiVersion: v1, kind: ResourceQuota, metadata: {name: q}, spec: {hard: {pods: 1}}}"));
    eventually("the quota counts", || namespace.get("ResourceQuota", "q")["status"]["used"]["pods"] == "0");
    let web = Web::create_in(namespace, &web("Deployment", 7, TWO));
    let _kubelet = web.kubelet(|_| true);
    eventually("pods are refused again and again", || web.warning_events().len() >= 4);

    web.delete("ResourceQuota", "q");
    web.scale(8);
    web.wait_for_split("a=2 b=3 base=3");
}

#[test]
fn a_standalone_replica_set_names_one_pod() {
    let web = Web::running(&web("ReplicaSet", 3, "[{name: a, instanceName: leader}, {name: b, generateName: spare-}]"));
    let _kubelet = web.kubelet(|_| true);
    let pods = web.wait_for_split("a=1 b=1 base=1");
    assert_eq!(names(&pods).iter().map(|name| &name[..4]).collect::<Vec<_>>(), ["lead", "spar", "web-"]);

    let is_back = |old: &Value| web.try_get("Pod", "leader").filter(|pod| uid(pod) != uid(old));
    web.delete("Pod", "leader");
    let second = eventually("the name comes back", || is_back(&pods[0]));

    // A ReplicaSet leaves a failed pod in place, where it holds the name.
    web.mark_pod("leader", PodState::Failed);
    eventually("the name comes back after a failure", || is_back(&second));
    web.wait_for_split("a=1 b=1 base=1");
}

#[test]
fn a_plain_job_assigns_by_count() {
    let web = Web::create(&with(web("Job", 3, "[{name: a}]"), "spec: {completions: 4}"));
    let pods = web.wait_for_split("a=1 base=2");
    web.mark_pod(name(pods.iter().find(|pod| template(pod) == "a").unwrap()), PodState::Succeeded);
    web.wait_for_split("a=2 base=2");
}
