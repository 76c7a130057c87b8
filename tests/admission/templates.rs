//! A workload's keys reach its pod template, and podsmith never causes a rollout.

use podsmith_testbed::manifest::{merged, workload};
use podsmith_testbed::{eventually, name, yaml};
use reqwest::Method;
use serde_json::{Value, json};

use crate::bed::{EXECUTOR, ON_GPU, namespace, revisions, template};

fn executor_in_template(workload: &Value) -> &Value {
    &template(workload)["metadata"]["labels"][EXECUTOR]
}

#[test]
fn a_deployments_replica_set_keeps_the_deployments_template() {
    let namespace = namespace();
    let stored = namespace.create(&workload("Deployment", "web", ON_GPU, ""));
    assert_eq!(template(&stored)["metadata"]["annotations"]["podsmith.dev/copied"], EXECUTOR);
    assert_eq!(template(&stored)["spec"].get("runtimeClassName"), None, "only pods get the result");
    assert_eq!(namespace.wait_for_pods("app=web", 1)[0]["spec"]["runtimeClassName"], "nvidia");

    assert_eq!(revisions(&namespace, "web"), 1);
    let replica_set = &namespace.list("ReplicaSet", "app=web")[0];
    let unhashed = merged(template(replica_set).clone(), "metadata: {labels: {pod-template-hash: null}}");
    assert_eq!(&unhashed, template(&stored));
}

#[test]
fn scaling_and_then_an_unrelated_edit_roll_nothing() {
    let namespace = namespace();
    let gang =
        workload("Deployment", "web", "spec: {replicas: 2}", "spec: {schedulerName: scheduler-plugins-scheduler}");
    let before = namespace.create(&merged(gang, "metadata: {annotations: {podsmith.dev/min-members: all}}"));
    namespace.kubectl(&["scale", "deployment/web", "--replicas=3"], "").success();
    namespace.kubectl(&["annotate", "deployment/web", "note=hello"], "").success();
    namespace.kubectl(&["annotate", "--overwrite", "deployment/web", "podsmith.dev/min-members=2"], "").success();

    assert_eq!(template(&namespace.get("Deployment", "web")), template(&before));
    assert_eq!(template(&before)["metadata"]["labels"]["podsmith.dev/required"], "true");
    assert_eq!(revisions(&namespace, "web"), 1);
}

#[test]
fn changing_or_removing_a_label_reaches_the_template_and_undo_brings_the_old_one_back() {
    let namespace = namespace();
    let stored = || namespace.get("Deployment", "web");
    let first = namespace.create(&workload("Deployment", "web", ON_GPU, ""));
    assert_eq!(revisions(&namespace, "web"), 1);

    namespace.kubectl(&["label", "--overwrite", "deployment/web", "podsmith.dev/executor=spin"], "").success();
    assert_eq!((executor_in_template(&stored()), revisions(&namespace, "web")), (&json!("spin"), 2));

    namespace.kubectl(&["rollout", "undo", "deployment/web"], "").success();
    assert_eq!((template(&stored()), revisions(&namespace, "web")), (template(&first), 2));
    namespace.kubectl(&["annotate", "deployment/web", "note=hello"], "").success();
    assert_eq!(template(&stored()), template(&first), "an unrelated edit does not redo what was undone");

    namespace.kubectl(&["label", "deployment/web", "podsmith.dev/executor-"], "").success();
    assert_eq!(template(&stored())["metadata"]["labels"], json!({"app": "web"}));
    assert_eq!(template(&stored())["metadata"].get("annotations"), None);
}

#[test]
fn undo_goes_back_to_a_template_from_before_the_label() {
    let namespace = namespace();
    let first = namespace.create(&workload("Deployment", "web", "", ""));
    assert_eq!(revisions(&namespace, "web"), 1);
    namespace.kubectl(&["label", "deployment/web", "podsmith.dev/executor=gpu"], "").success();
    assert_eq!(revisions(&namespace, "web"), 2);

    namespace.kubectl(&["rollout", "undo", "deployment/web"], "").success();
    assert_eq!(template(&namespace.get("Deployment", "web")), template(&first));
    assert_eq!(revisions(&namespace, "web"), 2);
}

#[test]
fn a_key_in_the_template_wins() {
    let both = workload("Deployment", "web", ON_GPU, "metadata: {labels: {podsmith.dev/executor: spin}}");
    let admitted = namespace().try_dry_run(&both).unwrap();
    assert_eq!(executor_in_template(&admitted.object), "spin");
    assert!(admitted.warnings.concat().contains("its own value, which wins"), "{:?}", admitted.warnings);
}

#[test]
fn a_jobs_template_is_left_alone_on_update_so_that_its_finalizers_can_go() {
    let namespace = namespace();
    let job = merged(workload("Job", "once", ON_GPU, ""), "metadata: {finalizers: [example.com/hold]}");
    let before = namespace.create(&job);

    let relabelled = namespace.try_patch("Job", "once", &json!({"metadata": {"labels": {EXECUTOR: "spin"}}})).unwrap();
    assert_eq!(template(&relabelled.object), template(&before));
    assert!(relabelled.warnings.concat().contains("make a new Job"), "{:?}", relabelled.warnings);

    namespace.delete("Job", "once");
    namespace.patch("Job", "once", &yaml("metadata: {finalizers: null}"));
    eventually("the Job is gone", || namespace.try_get("Job", "once").is_none());
}

#[test]
fn a_job_without_labels_keeps_its_default_ones() {
    let namespace = namespace();
    let job = workload("Job", "once", "metadata: {annotations: {podsmith.dev/min-members: all}}", "");
    let job = merged(job, "spec: {template: {spec: {schedulerName: scheduler-plugins-scheduler}}}");
    let stored = namespace.create(&job);
    assert_eq!(template(&stored)["metadata"]["labels"]["podsmith.dev/required"], "true", "it was patched");
    assert_eq!(stored["metadata"]["labels"]["job-name"], "once");
    assert_eq!(stored["metadata"]["labels"]["controller-uid"], stored["metadata"]["uid"]);

    let labels = eventually("the controller labels it", || {
        let labels = namespace.get("Job", "once")["metadata"]["labels"].clone();
        (labels["podsmith.dev/managed"] == "true").then_some(labels)
    });
    assert_eq!(labels["job-name"], "once");
}

#[test]
fn a_cron_job_passes_its_keys_to_its_jobs_pods() {
    let namespace = namespace();
    let stored = namespace.create(&workload("CronJob", "nightly", ON_GPU, ""));
    assert_eq!(executor_in_template(&stored["spec"]["jobTemplate"]), "gpu");
    namespace.kubectl(&["create", "job", "now", "--from=cronjob/nightly"], "").success();
    assert_eq!(namespace.wait_for_pods("app=nightly", 1)[0]["spec"]["runtimeClassName"], "nvidia");
}

#[test]
fn a_daemon_set_passes_its_keys_to_its_pods() {
    let namespace = namespace();
    let node = json!({"name": namespace.name(), "labels": {"for": namespace.name()}});
    let node = namespace.create(&json!({"apiVersion": "v1", "kind": "Node", "metadata": node}));
    let on_node = json!({"spec": {"nodeSelector": {"for": name(&node)}, "tolerations": [{"operator": "Exists"}]}});
    let stored = namespace.create(&workload("DaemonSet", "agent", ON_GPU, &on_node.to_string()));
    assert_eq!(executor_in_template(&stored), "gpu");
    assert_eq!(namespace.wait_for_pods("app=agent", 1)[0]["spec"]["runtimeClassName"], "nvidia");
}

#[test]
fn an_operator_that_sends_its_own_template_again_rolls_nothing() {
    let namespace = namespace();
    let desired = workload("Deployment", "web", ON_GPU, "");
    namespace.create(&desired);
    assert_eq!(revisions(&namespace, "web"), 1);

    // Like client-go's Update, this names no field manager.
    let own_template = json!([{"op": "replace", "path": "/spec/template", "value": template(&desired)}]);
    let updated = namespace.request(Method::PATCH, &namespace.path("Deployment", "web"), Some(&own_template)).unwrap();
    assert_eq!(template(&updated.object)["metadata"]["labels"][EXECUTOR], "gpu");
    assert_eq!(revisions(&namespace, "web"), 1);
}
