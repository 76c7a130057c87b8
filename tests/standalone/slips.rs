//! Common typos and spelling variants either work, or get a message that names the cause.

use podsmith_engine::offline::{Admitted, Offline};
use podsmith_testbed::manifest::{merged, workload};
use serde_json::{Value, json};

use crate::support::{CONFIG, podsmith, read};

fn offline() -> Offline {
    podsmith::offline(&read(CONFIG), Vec::new()).expect("a good config")
}

fn with_instances(list: &str, template: &str) -> Value {
    let mut set = workload("StatefulSet", "db", "{metadata: {namespace: demo}, spec: {replicas: 4}}", template);
    set["metadata"]["annotations"] = json!({"podsmith.dev/instances": list});
    set
}

fn messages(admitted: &Admitted) -> String {
    admitted.refusals.iter().map(ToString::to_string).chain(admitted.warnings.clone()).collect::<Vec<_>>().join("\n")
}

#[test]
fn spellings_of_one_list_give_the_same_pods() {
    let images = |list| {
        let pods = offline().pods(&with_instances(list, ""));
        pods.iter().map(|pod| pod.object["spec"]["containers"][0]["image"].clone()).collect::<Vec<_>>()
    };
    for list in [
        "- name: a\n  ordinals: [3]\n  image: app:2\n",
        "\u{feff}- name: a\r\n  ordinals: [\"3\"]\r\n  image: app:2\r\n",
        "  [{name: a, ordinals: [' 3 '], image: 'app:2'}]  # größer",
    ] {
        assert_eq!(images(list), ["app:1", "app:1", "app:1", "app:2"], "{list:?}");
    }
}

#[test]
fn a_mistake_in_a_list_is_named() {
    for (list, template, cause) in [
        ("- name: a\n  ordinals:\n  image: app:2", "", "ordinals"),
        ("[{name: a, ordinals: [0-4000000000]}]", "", "2147483647"),
        ("[{name: a, resources: {limits: {memory: 512m}}}]", "", "did you mean 512Mi?"),
        ("[{name: a, resources: {limits: {cpu: 4}}}]", "spec: {resources: {limits: {cpu: 1}}}", "above the pod's 1"),
        ("[{name: a, annotations: {podsmith.dev/executor: spin}}]", "", "reads this key as a label"),
        ("[{name: a, labels: {podsmith.dev/exector: spin}}]", "", "did you mean podsmith.dev/executor?"),
    ] {
        let messages = messages(&offline().admit(&with_instances(list, template)));
        assert!(messages.contains(cause), "{list}: {messages}");
    }
}

#[test]
fn a_fuse_volumes_memory_in_thousandths_is_refused() {
    let attributes = "{profile: s3, bucket: photos, limits.memory: 512m}";
    let volumes =
        format!("spec: {{volumes: [{{name: d, csi: {{driver: fuse.podsmith.dev, volumeAttributes: {attributes}}}}}]}}");
    let mounts = "spec: {containers: [{name: app, image: app, volumeMounts: [{name: d, mountPath: /d}]}]}";
    let mut job = workload("Job", "j", "metadata: {namespace: demo}", &volumes);
    job["spec"]["template"] = merged(job["spec"]["template"].take(), mounts);
    assert!(messages(&offline().admit(&job)).contains("did you mean 512Mi?"));
}

#[test]
fn audit_mode_shows_a_pod_level_limit_that_a_template_would_outgrow() {
    let list = "[{name: a, containers: [{name: b, resources: {requests: {cpu: 1}}}]}]";
    let containers = "[{name: a, resources: {requests: {cpu: 1500m}}}, {name: b}]";
    let set = with_instances(list, &format!("spec: {{resources: {{limits: {{cpu: 2}}}}, containers: {containers}}}"));
    let messages = messages(&podsmith::offline("plugins: {instances: {mode: audit}}", Vec::new()).unwrap().admit(&set));
    assert!(
        messages.contains("audit: would warn: spec.resources.limits.cpu is 2") && messages.contains("2500m"),
        "{messages}"
    );
}

#[test]
fn a_trailing_slash_names_the_same_mount() {
    let template =
        "spec: {volumes: [{name: a}, {name: b}], containers: [{name: app, volumeMounts: [{name: a, mountPath: /d}]}]}";
    let pods = offline().pods(&with_instances("[{name: x, volumeMounts: [{name: b, mountPath: /d/}]}]", template));
    assert_eq!(pods[0].object["spec"]["containers"][0]["volumeMounts"], json!([{"name": "b", "mountPath": "/d"}]));
}

#[test]
fn a_misspelt_key_of_a_claim_is_named_before_anything_is_ordered() {
    let offline = podsmith::offline(&read("manifests/examples/claims/config.yaml"), Vec::new()).unwrap();
    let plugins = || offline.config().plugins.iter().map(|plugin| &plugin.implementation);
    let lint = |claim: &Value| plugins().find_map(|plugin| plugin.lint_manifest(podsmith_api::Object::new(claim)));
    for (key, value, cause) in [
        ("params", "{}", "did you mean parameters?"),
        ("deletion_policy", "delete", "did you mean deletion-policy?"),
        ("parameters", "a: 1\na: 2", "line 2"),
    ] {
        let mut claim = json!({"kind": "ConfigMap", "metadata": {"labels": {"type": "service-plan-claim"}}, "data": {"claim-id": "c", "action": "create", "service-id": "s", "plan-id": "p", "target-name": "t", "note": ""}});
        assert_eq!(lint(&claim), None);
        claim["data"][key] = json!(value);
        assert!(lint(&claim).unwrap().contains(cause), "{key}");
    }
}

#[test]
fn mutate_warns_of_a_claim_that_will_fail() {
    let warnings = |config, manifests: &str| {
        let output = podsmith(&["mutate", "--config", config, "-n", "shop", "-f", "-"], manifests);
        assert!(output.status.success(), "{}", output.stderr);
        output.stderr.lines().filter(|line| line.contains("the claim will fail")).collect::<String>()
    };
    let (with_claims, good) = ("manifests/examples/claims/config.yaml", read("manifests/examples/claims/shop.yaml"));
    let bad = good.replace("action: create", "action: crate");
    assert!(warnings(with_claims, &bad).contains("the claim will fail: action"));
    assert_eq!([warnings(with_claims, &good), warnings(CONFIG, &bad)], ["", ""]);
}

#[test]
fn an_exported_pod_that_was_being_deleted_is_mutated_when_it_is_created() {
    let patch = "metadata: {deletionTimestamp: '2026-01-01T00:00:00Z', labels: {podsmith.dev/executor: gpu}}";
    assert_eq!(
        offline().admit(&podsmith_testbed::manifest::pod("p", patch)).object["spec"]["runtimeClassName"],
        "nvidia"
    );
}
