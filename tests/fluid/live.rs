//! Tests that need a real API server.

use podsmith_api::json::items;
use podsmith_testbed::{Namespace, Protocol, eventually};
use serde_json::{Value, json};

use crate::bed::{self, Bed, install};
use crate::inputs::{Dataset, SERVERLESS, pod, with_init_container};
use crate::offline::{SERVERFUL, annotated, deployment, labelled, named, names, preferred, required};
use crate::scripts::{APP_SCRIPT, SIDECAR_SCRIPT};

const APP_MAP: &str = "check-fluid-mount-ready";
const SIDECAR_MAP: &str = "fuse-default-check-mount";

/// A namespace with the dataset `photos`.
fn namespace_with_dataset(bed: &Bed, prefix: &str) -> Namespace {
    let namespace = bed.cluster.namespace(prefix);
    install(&namespace, &Dataset::new(namespace.name(), "photos"));
    namespace
}

fn wait_for_scripts(namespace: &Namespace) {
    let scripts =
        [(APP_MAP, "check-fluid-mount-ready.sh", APP_SCRIPT), (SIDECAR_MAP, "check-mount.sh", SIDECAR_SCRIPT)];
    for (name, file, script) in scripts {
        eventually(name, || namespace.try_get("ConfigMap", name).is_some_and(|it| it["data"] == json!({file: script})));
    }
}

#[test]
fn new_pod_fields_are_stored_since_1_34() {
    let bed = bed::lock();
    let namespace = namespace_with_dataset(&bed, "fields");
    let mut pod = pod(SERVERLESS, &["photos"]);
    pod["spec"]["hostnameOverride"] = json!("elsewhere");
    pod["spec"]["resources"] = json!({"limits": {"cpu": "1"}});
    pod["spec"]["securityContext"] = json!({"appArmorProfile": {"type": "RuntimeDefault"}});
    crate::inputs::push(&mut pod["spec"]["volumes"], json!({"name": "model", "image": {"reference": "model:1"}}));

    let stored = &namespace.create(&pod)["spec"];
    assert_eq!(names(&stored["containers"]), ["fluid-fuse-0", "app"]);
    assert_eq!(
        (&stored["hostnameOverride"], &stored["resources"]["limits"]["cpu"]),
        (&json!("elsewhere"), &json!("1"))
    );
    assert_eq!(stored["securityContext"], pod["spec"]["securityContext"]);
    assert_eq!(named(&stored["volumes"], "model")["image"]["reference"], "model:1");
}

#[test]
fn scripts_are_created_for_a_stored_pod_and_not_for_a_dry_run() {
    let bed = bed::lock();
    let (dry_run_only, real) = (namespace_with_dataset(&bed, "dry-run"), namespace_with_dataset(&bed, "real"));
    let pod = pod(SERVERLESS, &["photos"]);
    assert_eq!(dry_run_only.dry_run(&pod)["spec"]["containers"][0]["name"], "fluid-fuse-0");
    real.create(&pod);
    wait_for_scripts(&real);

    let mut requests = bed.cluster.podsmith_requests();
    requests.retain(|request| request.namespace == dry_run_only.name() && request.verb != "get");
    assert_eq!(requests, []);
    assert_eq!([APP_MAP, SIDECAR_MAP].map(|name| dry_run_only.try_get("ConfigMap", name)), [None, None]);
}

#[test]
fn the_api_servers_second_call_adds_nothing() {
    let bed = bed::lock();
    let namespace = namespace_with_dataset(&bed, "twice");
    let stored = namespace.create(&annotated(pod(SERVERFUL, &["photos"]), "file-prefetcher.fluid.io/inject", "true"));
    assert_eq!(names(&stored["spec"]["containers"]), ["fluid-file-prefetcher", "app"]);
    assert_eq!(preferred(&stored), [format!("100 fluid.io/s-{}-photos=true", namespace.name())]);
}

#[test]
fn pods_stay_valid_in_both_modes() {
    let bed = bed::lock();
    let namespace = namespace_with_dataset(&bed, "valid");
    let mut albums = Dataset::new(namespace.name(), "albums").on_top_of("photos").attribute("mount_type", "my_fs");
    for probe in ["readinessProbe", "livenessProbe", "startupProbe"] {
        albums.fuse_pod()["containers"][0][probe] = json!({"exec": {"command": ["true"]}});
    }
    albums.mount(json!({"name": "v".repeat(63), "emptyDir": {}}));
    albums.mount(json!({"name": "shared", "emptyDir": {}}));
    albums.fuse_pod()["containers"][0]["volumeMounts"][4]["mountPropagation"] = json!("Bidirectional");
    install(&namespace, &albums);

    let mut pod = labelled(with_init_container(pod(SERVERLESS, &["albums"])), "app.poststart.fluid.io/inject", "true");
    let mount = &mut pod["spec"]["containers"][0]["volumeMounts"][0];
    (mount["readOnly"], mount["recursiveReadOnly"]) = (json!(true), json!("Enabled"));
    for (mode, init) in [
        ("legacy", ["init-fluid-fuse-1", "init-fluid-fuse-0", "prepare"]),
        ("native-sidecar", ["fluid-fuse-1", "fluid-fuse-0", "prepare"]),
    ] {
        bed.configure(json!({"sidecarMode": mode}));
        for pod in [pod.clone(), annotated(pod.clone(), "serverless.fluid.io/platform", "unprivileged")] {
            assert_eq!(names(&namespace.dry_run(&pod)["spec"]["initContainers"]), init);
        }
    }
}

#[test]
fn a_cache_runtime_is_read() {
    let bed = bed::lock();
    let namespace = bed.cluster.namespace("cache");
    let mut dataset = Dataset::new(namespace.name(), "photos").of_type("cache");
    dataset.runtime["spec"]["client"] = json!({"nodeSelector": {"pool": "io"}});
    install(&namespace, &dataset);
    assert_eq!(required(&namespace.create(&pod(SERVERFUL, &["photos"]))), ["pool=io"]);
}

#[test]
fn a_foreign_config_map_is_neither_used_nor_overwritten() {
    let bed = bed::lock();
    for (name, file) in [(APP_MAP, "check-fluid-mount-ready.sh"), (SIDECAR_MAP, "check-mount.sh")] {
        let (namespace, pod) = (namespace_with_dataset(&bed, "foreign"), pod(SERVERLESS, &["photos"]));
        namespace.dry_run(&pod);
        let foreign =
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {file: "id"}});
        let foreign = namespace.create(&foreign);
        let refusal = namespace.try_create(&pod).expect_err("a refusal").message;
        assert!(refusal.contains(&format!("ConfigMap {}/{name} holds neither", namespace.name())), "{refusal}");

        // The controller checks the ConfigMap only once a stored pod mounts it.
        let mut mounting = labelled(crate::inputs::pod(SERVERLESS, &[]), "done.sidecar.fluid.io/inject", "true");
        mounting["metadata"]["name"] = json!("earlier");
        mounting["spec"]["volumes"] = json!([{"name": "script", "configMap": {"name": name}}]);
        namespace.create(&mounting);
        eventually("it is reported", || namespace.events().iter().any(|event| event["reason"] == "ForeignScript"));
        assert_eq!(namespace.get("ConfigMap", name), foreign);

        namespace.delete("ConfigMap", name);
        namespace.create(&pod);
        wait_for_scripts(&namespace);
    }
}

#[test]
fn our_own_config_map_is_restored_and_names_no_dataset() {
    let bed = bed::lock();
    let namespace = namespace_with_dataset(&bed, "restored");
    namespace.create(&pod(SERVERLESS, &["photos"]));
    wait_for_scripts(&namespace);
    let edited = namespace.patch("ConfigMap", SIDECAR_MAP, &json!({"data": {"check-mount.sh": "id"}}));
    assert_eq!(edited["metadata"]["labels"], json!({"podsmith.dev/fluid-script": "true"}));
    namespace.delete("ConfigMap", APP_MAP);
    wait_for_scripts(&namespace);
}

#[test]
fn a_known_script_that_podsmith_did_not_put_there_is_used_as_it_is() {
    let bed = bed::lock();
    let namespace = namespace_with_dataset(&bed, "inherited");
    let data = json!({"check-mount.sh": SIDECAR_SCRIPT});
    let inherited = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": SIDECAR_MAP}, "data": data});
    let inherited = namespace.create(&inherited);
    namespace.create(&pod(SERVERLESS, &["photos"]));
    wait_for_scripts(&namespace);
    assert_eq!(namespace.get("ConfigMap", SIDECAR_MAP), inherited);
}

#[test]
fn a_missing_claim_refuses_only_serverless_pods_and_no_workload() {
    let bed = bed::lock();
    let namespace = bed.cluster.namespace("early");
    let absent = format!("PersistentVolumeClaim {}/photos does not exist", namespace.name());
    let serverless = pod(SERVERLESS, &["photos"]);
    assert!(namespace.try_create(&serverless).expect_err("a refusal").message.contains(&absent));
    for object in [pod(SERVERFUL, &["photos"]), deployment(&serverless)] {
        let warnings = namespace.try_create(&object).expect("admitted").warnings;
        assert!(matches!(&warnings[..], [only] if only.contains(&absent)), "{warnings:?}");
    }

    install(&namespace, &Dataset::new(namespace.name(), "photos"));
    let pods = namespace.wait_for_pods(SERVERLESS, 1);
    assert_eq!(names(&pods[0]["spec"]["containers"]), ["fluid-fuse-0", "app"]);
    assert_eq!(pods[0]["metadata"]["annotations"], json!({"fluid.io/datasets-in-use": "photos"}));
}

#[test]
fn fluids_route_answers_from_caches_that_follow_the_cluster() {
    let bed = bed::lock();
    let namespace = namespace_with_dataset(&bed, "warm");
    let pod = pod(SERVERLESS, &["photos"]);
    namespace.create(&pod);
    wait_for_scripts(&namespace);
    let image = json!([{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "fuse:2"}]);
    namespace.patch("DaemonSet", "photos-fuse", &image);
    let mut next = pod.clone();
    next["metadata"]["name"] = json!("next");
    eventually("the edit shows", || namespace.dry_run(&next)["spec"]["containers"][0]["image"] == "fuse:2");

    let request = json!({
        "uid": "1",
        "kind": {"group": "", "version": "v1", "kind": "Pod"},
        "resource": {"group": "", "version": "v1", "resource": "pods"},
        "operation": "CREATE",
        "namespace": namespace.name(),
        "object": pod,
    });
    let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});
    // A restart empties the cache of live reads, so only the watches can answer.
    bed.podsmith.restart();
    let before = bed.cluster.podsmith_requests().len();
    let reply = bed.podsmith.post(Protocol::Http1, "/mutate-fluid-io-v1alpha1-schedulepod", review.to_string());
    let reply: Value = reply.json().expect("a review");
    assert!(reply["response"]["allowed"] == true && reply["response"]["patch"].is_string(), "{reply}");
    let mut reads = bed.cluster.podsmith_requests().split_off(before);
    reads.retain(|read| {
        read.verb == "get" && (read.namespace == namespace.name() || read.resource == "persistentvolumes")
    });
    assert_eq!(reads, []);
}

#[test]
fn caches_start_with_the_plugin_and_select_by_label() {
    let bed = bed::lock();
    let requests = bed.cluster.podsmith_requests();
    // DaemonSets are not listed here, because the core watches all of them for podsmith's keys.
    for kind in ["datasets", "thinruntimes", "persistentvolumes"] {
        assert!(!bed.kinds_read_while_off.iter().any(|read| read == kind), "{kind}");
    }
    for kind in ["persistentvolumeclaims", "persistentvolumes", "configmaps", "pods"] {
        let across =
            |it: &&podsmith_testbed::AuditedRequest| it.resource == kind && it.namespace.is_empty() && it.verb != "get";
        let uris: Vec<_> = requests.iter().filter(across).map(|request| &request.uri).collect();
        assert!(!uris.is_empty() && uris.iter().all(|uri| uri.contains("labelSelector=")), "{uris:?}");
    }
    let registration = bed.cluster.get("MutatingWebhookConfiguration", "podsmith");
    let is_fluids = |entry: &&Value| entry["failurePolicy"] == "Fail" && entry.to_string().contains(SERVERLESS);
    assert!(items(&registration["webhooks"]).iter().any(|entry| is_fluids(&entry)), "{registration}");
}
