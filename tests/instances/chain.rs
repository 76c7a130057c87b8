//! Instance templates beside the plugins and webhooks that come later.

use podsmith_api::json::items;
use podsmith_testbed::yaml;
use serde_json::{Value, json};

use crate::support::*;

const MOUNTED: &str = "volumes: [{name: data, csi: {driver: fuse.podsmith.dev, volumeAttributes: {profile: files}}}],
                       volumeMounts: [{name: data, mountPath: /data}]";
const SIDECAR: &str = "podsmith-fuse-data";

fn bare(list: &str) -> Value {
    let mut pod = with(
        web("Deployment", 1, "")["spec"]["template"].take(),
        "{apiVersion: v1, kind: Pod, metadata: {name: bare}}",
    );
    pod["metadata"]["annotations"][LIST] = list.into();
    pod
}

#[test]
fn a_template_can_bring_a_sidecar_and_an_update_leaves_it_alone() {
    let web = Web::running(&web("StatefulSet", 2, &format!("[{{name: a, {MOUNTED}}}]")));
    let before = web.pod(0);
    assert_eq!(named(&before["spec"]["initContainers"], SIDECAR)["image"], "fuse:1");
    assert!(items(&web.pod(1)["spec"]["initContainers"]).is_empty());

    let reach = format!("[{{name: a, {MOUNTED}, containers: {{{SIDECAR}: {{image: mine}}}}}}]");
    let refusal =
        web.try_patch("StatefulSet", "web", &json!({"metadata": {"annotations": {LIST: reach}}})).unwrap_err();
    assert!(refusal.message.contains("there is no container \"podsmith-fuse-data\""), "{refusal}");

    web.edit(&format!("[{{name: a, {MOUNTED}, image: 'app:2'}}]"));
    let after = web.pod_where(0, |pod| image(pod) == "app:2");
    assert_eq!(uid(&after), uid(&before));
    assert_eq!(after["spec"]["initContainers"], before["spec"]["initContainers"]);
}

#[test]
fn a_second_call_changes_nothing_even_with_a_proxy_in_front() {
    let list = format!("[{{name: a, image: 'app:2', resources: {{limits: {{cpu: 2}}}}, {MOUNTED}}}]");
    let workload = with(web("StatefulSet", 1, &list), "metadata: {namespace: default}");
    let offline = podsmith::offline(CONFIG, vec![workload.clone()]).unwrap();
    for mut pod in [offline.pods(&workload).remove(0).object, offline.admit(&bare(&list)).object] {
        assert_eq!(named(&pod["spec"]["initContainers"], SIDECAR)["image"], "fuse:1");
        pod["spec"]["containers"].as_array_mut().unwrap().insert(0, json!({"name": "proxy", "image": "proxy:1"}));
        let again = offline.admit(&pod);
        assert_eq!((again.refusals, again.patch), (vec![], vec![]));
    }
}

#[test]
fn the_first_container_is_the_first_of_the_owners_template() {
    let workload = with(web("StatefulSet", 1, "[{name: a, image: 'app:2'}]"), "metadata: {namespace: default}");
    let offline = podsmith::offline(CONFIG, vec![workload.clone()]).unwrap();
    let mut pod = offline.pods(&workload).remove(0).before;
    pod["spec"]["containers"].as_array_mut().unwrap().insert(0, json!({"name": "proxy", "image": "proxy:1"}));
    let containers = offline.admit(&pod).object["spec"]["containers"].take();
    assert_eq!([&containers[0]["image"], &containers[1]["image"]], ["proxy:1", "app:2"]);
}

#[test]
fn a_pod_that_has_its_sidecar_already_still_cannot_override_it() {
    let offline = podsmith::offline(CONFIG, Vec::new()).unwrap();
    let mut pod = offline.admit(&bare(&format!("[{{name: a, {MOUNTED}}}]"))).object;
    pod["metadata"]["annotations"][LIST] = format!("[{{name: a, containers: {{{SIDECAR}: {{image: mine}}}}}}]").into();
    let refusals = offline.admit(&pod).refusals;
    assert!(refusals[0].problem.contains("kept for podsmith's own containers"), "{refusals:?}");
}

#[test]
fn a_privileged_container_of_a_standalone_replica_set_is_not_changed_in_place() {
    let mut workload = web("ReplicaSet", 1, "");
    workload["spec"]["template"]["spec"]["containers"][0]["securityContext"] = json!({"privileged": true});
    let web = Web::running(&workload);
    let before = web.all();
    web.edit("[{name: a, image: 'app:2'}]");
    assert_ne!(uids(&web.wait_for_split("a=1")), uids(&before));
}

#[test]
fn a_key_that_another_plugin_reads_replaces_the_pod() {
    cluster().create(&yaml(
        "{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: instances-sandbox}, handler: sandbox}",
    ));
    let web = Web::running(&web("StatefulSet", 2, ""));
    web.edit("[{name: a, labels: {podsmith.dev/executor: sandbox}}]");
    assert_eq!(web.pod_where(0, |pod| template(pod) == "a")["spec"]["runtimeClassName"], "instances-sandbox");

    let typo = json!({"metadata": {"annotations": {LIST: "[{name: a, ordinals: [1], labels: {podsmith.dev/executor: sandbax}}]"}}});
    assert!(web.try_patch("StatefulSet", "web", &typo).unwrap_err().message.contains("sandbax"));
}

#[test]
fn an_edit_of_a_fuse_volumes_attributes_replaces_the_pod() {
    let list = |folder| format!("[{{name: a, {}}}]", MOUNTED.replace("files", &format!("files, folder: {folder}")));
    let without_token = "spec: {template: {spec: {automountServiceAccountToken: false}}}";
    let web = Web::running(&with(web("StatefulSet", 1, &list("old")), without_token));
    web.edit(&list("fresh"));
    web.pod_where(0, |pod| pod["spec"]["initContainers"].to_string().contains("fresh"));
}
