//! Templates go to the pods of StatefulSets and Indexed Jobs by ordinal.

use podsmith_testbed::{PodState, eventually, name};
use serde_json::json;

use crate::support::*;

#[test]
fn counted_templates_take_the_lowest_free_ordinals_from_the_start() {
    let list = "[{name: a, replicas: 2}, {name: b, ordinals: ['4', 7]}, {name: c}]";
    let web = Web::create(&with(web("StatefulSet", 6, list), "spec: {ordinals: {start: 3}}"));
    let pods = web.wait_for_pods("app=web", 6);
    assert_eq!(names(&pods), ["web-3", "web-4", "web-5", "web-6", "web-7", "web-8"]);
    assert_eq!(pods.iter().map(template).collect::<Vec<_>>(), ["a", "b", "a", "c", "b", "base"]);
}

#[test]
fn an_indexed_job_assigns_by_index_also_on_a_retry() {
    let web = Web::create(&with(web("Job", 3, "[{name: launcher, ordinals: [1]}]"), "spec: {completionMode: Indexed}"));
    let pods = web.wait_for_released(3);
    assert_eq!(pods.iter().map(template).collect::<Vec<_>>(), ["base", "launcher", "base"]);

    web.mark_pod(name(&pods[1]), PodState::Failed);
    let tries = web.wait_for_pods("batch.kubernetes.io/job-completion-index=1", 2);
    assert_eq!(split(&tries), "launcher=2");
}

#[test]
fn a_cron_jobs_pods_get_its_list_and_keep_it() {
    let job = with(web("Job", 2, ""), "spec: {completionMode: Indexed}");
    let web = Web::create(&json!({
        "apiVersion": "batch/v1",
        "kind": "CronJob",
        "metadata": {"name": "web", "annotations": {LIST: "[{name: a, labels: {tier: gold}}]"}},
        "spec": {"schedule": "@yearly", "suspend": true, "jobTemplate": {"spec": job["spec"]}},
    }));
    web.kubectl(&["create", "job", "now", "--from=cronjob/web"], "").success();
    let before = web.wait_for_split("a=1 base=1");
    web.edit("[{name: b, ordinals: [1]}]");
    web.mark_pod(name(&before[0]), PodState::Succeeded);
    web.kubectl(&["create", "job", "later", "--from=cronjob/web"], "").success();
    let later = web.wait_for_pods("job-name=later", 2);
    assert_eq!(later.iter().map(template).collect::<Vec<_>>(), ["base", "b"]);

    web.edit("");
    web.assert_still();
    assert_eq!(split(&web.all()), "a=1 b=1 base=2");
    assert!(web.events().iter().all(|event| event["source"]["component"] != "podsmith"));
}

#[test]
fn scaling_up_and_editing_at_once_gives_the_new_pod_the_new_values() {
    // With manual updates, only admission can have given them.
    let manual = "metadata: {annotations: {podsmith.dev/instances-update: manual}}";
    for kind in ["StatefulSet", "Deployment"] {
        let web = Web::create(&with(web(kind, 1, "[{name: t1}]"), manual));
        web.wait_for_released(1);
        for replicas in 2..=8 {
            let list: String = (1..=replicas).map(|number| format!("- name: t{number}\n")).collect();
            web.change(&json!({"metadata": {"annotations": {LIST: list}}, "spec": {"replicas": replicas}}));
            let pods = web.wait_for_released(replicas);
            assert!(pods.iter().all(|pod| template(pod) != "base"), "{kind}: {}", split(&pods));
        }
    }
}

#[test]
fn a_pod_below_the_partition_comes_back_on_its_own_revision() {
    let web = Web::running(&web("StatefulSet", 2, "[{name: a, replicas: 2, image: 'app:2'}]"));
    let old = web.pod(0);
    web.change(&json!({
        "metadata": {"annotations": {LIST: "[{name: a, replicas: 2, image: 'app:2', containers: {proxy: {args: [x]}}}]"}},
        "spec": {
            "updateStrategy": {"rollingUpdate": {"partition": 1}},
            "template": {"spec": {"containers": [{"name": "renamed", "image": "app:1"}, {"name": "proxy", "image": "p"}]}},
        },
    }));
    web.pod_where(1, |pod| pod["spec"]["containers"][1]["args"] == json!(["x"]));
    eventually("the revisions differ", || web.stored()["status"]["updatedReplicas"] == 1);

    web.delete("Pod", "web-0");
    let new = web.pod_where(0, |pod| uid(pod) != uid(&old));
    assert_eq!(named(&new["spec"]["containers"], "app")["image"], "app:2");
}
