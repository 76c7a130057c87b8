//! Cases that Fluid's webhook gets wrong, each with the right result. Those that need an API server are in `live`.

use std::process::Command;

use podsmith_testbed::Output;
use serde_json::{Value, json};

use crate::inputs::{SERVERLESS, pod, with_init_container};
use crate::offline::*;

const PREFETCH: &str = "file-prefetcher.fluid.io/inject";

#[test]
fn an_error_denies_the_pod_and_says_why() {
    let pod = pod(SERVERLESS, &["photos"]);
    for (kind, reason) in [
        ("Dataset", "Dataset default/photos does not exist"),
        ("ThinRuntime", "ThinRuntime default/photos does not exist"),
        ("DaemonSet", "DaemonSet default/photos-fuse does not exist"),
        ("PersistentVolume", "PersistentVolume default-photos does not exist"),
    ] {
        let objects = dataset("photos").objects().into_iter().filter(|object| object["kind"] != kind).collect();
        let reason = format!("spec.volumes[photos].persistentVolumeClaim.claimName: {reason}");
        assert_refused(&chain_on(json!({}), objects), &pod, &reason);
    }
    let mut unmounted = dataset("photos");
    unmounted.fuse_pod()["containers"][0]["volumeMounts"] = json!([]);
    for (dataset, reason) in [
        (unmounted, "has no mount named thin-fuse-mount"),
        (dataset("photos").attribute("fluid_path", ""), "lacks an absolute fluid_path"),
        (dataset("photos").attribute("fluid_sub_path", "a/../../b"), "has \"..\""),
    ] {
        assert_refused(&chain(json!({}), &[dataset]), &pod, reason);
    }
    let chain = chain(json!({}), &[dataset("photos")]);
    for (key, value) in [
        ("serverless.fluid.io/platform", "other"),
        ("file-prefetcher.fluid.io/prefetch-timeout-seconds", "2m"),
        ("file-prefetcher.fluid.io/prefetch-timeout-seconds", "2147483648"),
        ("file-prefetcher.fluid.io/async-prefetch", "yes"),
        ("file-prefetcher.fluid.io/extra-envs", "OPTS=a=b"),
        ("file-prefetcher.fluid.io/extra-envs", "A=1  B=2"),
        ("file-prefetcher.fluid.io/extra-envs", "=1"),
        ("file-prefetcher.fluid.io/image", ""),
    ] {
        let pod = annotated(annotated(pod.clone(), PREFETCH, "true"), key, value);
        assert_refused(&chain, &pod, &format!("metadata.annotations[{key}]: "));
        assert_refused(&chain, &deployment(&pod), &format!("spec.template.metadata.annotations[{key}]: "));
    }
}

/// The arguments with which bash runs a hook's script.
fn arguments(hook: &str) -> Vec<String> {
    let (_, arguments) = hook.split_once(".sh").expect("a script");
    let printed = Output::of(Command::new("bash").args(["-c", &format!(r"printf '%s\0'{arguments}")]), "").success();
    printed.split_terminator('\0').map(str::to_owned).collect()
}

#[test]
fn shell_characters_reach_the_scripts_unexpanded() {
    let run = |odd: &str| {
        let mut pod = labelled(pod(SERVERLESS, &["photos"]), "app.poststart.fluid.io/inject", "true");
        pod["spec"]["containers"][0]["volumeMounts"][0]["mountPath"] = json!(format!("/{odd}"));
        let dataset = dataset("photos").attribute("fluid_sub_path", odd).attribute("mount_type", odd);
        let pod = mutated(&[dataset], &pod);
        [0, 1].map(|index| hook(&pod["spec"]["containers"][index]).to_owned())
    };
    for odd in ["a b;echo $(echo x)", "it's", "`echo x`", "\"", "*", "~", "#", "a\\", "{a,b}", "$HOME", "a&b|c"] {
        let [sidecar, app] = run(odd);
        assert_eq!(arguments(&sidecar), ["/runtime-mnt/thin/default/photos", odd, odd]);
        assert_eq!(arguments(&app), [&format!("/{odd}"), "thin"]);
    }
    assert_eq!(run("year=2024/é,b")[1], "time /check-fluid-mount-ready.sh /year=2024/é,b thin");
}

#[test]
fn an_already_mutated_spec_is_unchanged() {
    let datasets = [dataset("a").fuse_on(json!({"disk": "ssd"})), dataset("b")];
    let pod = mutated(&datasets, &labelled(pod(SERVERFUL, &["a", "b"]), "fluid.io/dataset.a.sched", "required"));
    assert_eq!(required(&pod), ["disk=ssd fluid.io/s-default-a=true"]);
    assert_eq!(preferred(&pod), ["100 fluid.io/s-default-b=true"]);
    assert_eq!(preferred(&mutated(&[], &crate::inputs::pod(SERVERFUL, &[]))), ["100 fluid.io/dataset-num="]);
}

#[test]
fn every_datasets_requirement_holds() {
    let both = pod(SERVERFUL, &["a", "b"]);
    let selecting = [dataset("a").fuse_on(json!({"disk": "ssd"})), dataset("b").fuse_on(json!({"pool": "io"}))];
    assert_eq!(required(&mutated(&selecting, &both)), ["disk=ssd pool=io"]);

    let both = labelled(labelled(both, "fluid.io/dataset.a.sched", "required"), "fluid.io/dataset.b.sched", "required");
    let pod = mutated(&[dataset("a"), dataset("b")], &both);
    assert_eq!(required(&pod), ["fluid.io/s-default-a=true fluid.io/s-default-b=true"]);
}

#[test]
fn a_read_only_claim_stays_read_only() {
    let mut pod = annotated(with_init_container(pod(SERVERLESS, &["a", "b"])), PREFETCH, "true");
    pod["spec"]["volumes"][0]["persistentVolumeClaim"]["readOnly"] = json!(true);
    pod["spec"]["containers"][0]["volumeMounts"][0]["readOnly"] = json!(false);
    let spec = &mutated(&[dataset("a"), dataset("b")], &pod)["spec"];
    for (list, name) in [("initContainers", "prepare"), ("containers", "app"), ("containers", "fluid-file-prefetcher")]
    {
        let mounts = &named(&spec[list], name)["volumeMounts"];
        assert_eq!([&named(mounts, "a")["readOnly"], &named(mounts, "b")["readOnly"]], [&json!(true), &Value::Null]);
    }
}

#[test]
fn a_cycle_is_refused_and_a_diamond_is_not() {
    let on = |name, below| dataset(name).on_top_of(below);
    let pod = pod(SERVERLESS, &["a"]);
    assert_refused(&chain(json!({}), &[on("a", "a")]), &pod, "in a cycle: a -> a");
    assert_refused(&chain(json!({}), &[on("a", "b"), on("b", "c"), on("c", "b")]), &pod, "a -> b -> c -> b");

    let pod = mutated(&[on("a", "b").on_top_of("c"), on("b", "d"), on("c", "d"), dataset("d")], &pod);
    let dataset_of = |name| &pod["metadata"]["labels"][format!("dataset-name.sidecar.fluid.io/{name}")];
    let order: Vec<_> = names(&pod["spec"]["containers"]).into_iter().map(dataset_of).collect();
    assert_eq!(json!(order), json!(["d", "c", "b", "a", null]));
    assert!(!pod.to_string().contains("persistentVolumeClaim"));
}

#[test]
fn a_config_map_is_trusted_for_its_script_and_not_for_its_metadata() {
    let with_script = |script: &str| {
        let hash = "6e29c5fa58f5f344a90294a4b16f8dd91e5b0e403602156381e54ecf9af523c";
        let metadata = json!({
            "name": "fuse-default-check-mount",
            "labels": {"podsmith.dev/fluid-script": "true"},
            "annotations": {"fluid.io/check-mount-script-sha256": hash},
        });
        let map =
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"check-mount.sh": script}});
        chain_on(json!({}), dataset("photos").objects().into_iter().chain([map]).collect())
    };
    let pod = pod(SERVERLESS, &["photos"]);
    admitted(&with_script(crate::scripts::SIDECAR_SCRIPT), &pod);
    assert_refused(&with_script("id"), &pod, "ConfigMap default/fuse-default-check-mount");
    admitted(&with_script("id"), &labelled(pod, "fuse.sidecar.poststart.fluid.io/inject", "false"));
}

#[test]
fn the_same_request_gets_the_same_pod() {
    let datasets = ["c", "a", "b"].map(|name| dataset(name).fuse_on(json!({name: "1", "x": "1"})).cached_in(name));
    for class in [SERVERFUL, SERVERLESS] {
        let pod = annotated(pod(class, &["c", "a", "b"]), PREFETCH, "true");
        let mut pod = annotated(pod, "file-prefetcher.fluid.io/extra-envs", "C=1 A=2 B=3");
        for taken in ["thin-fuse-mount-0", "fluid-use-mount-0"] {
            crate::inputs::push(&mut pod["spec"]["volumes"], json!({"name": taken, "emptyDir": {}}));
        }
        let first = mutated(&datasets, &pod);
        assert!((0..20).all(|_| mutated(&datasets, &pod) == first));
    }
}

#[test]
fn a_node_selector_counts_beside_a_preferred_term() {
    let mut pod = pod(SERVERFUL, &["photos"]);
    let term = json!({"weight": 1, "preference": {"matchExpressions": [{"key": "gpu", "operator": "Exists"}]}});
    pod["spec"]["affinity"] = json!({"nodeAffinity": {PREFERRED: [term]}});
    pod["spec"]["nodeSelector"] = json!({"topology.kubernetes.io/zone": "north"});
    assert_eq!(preferred(&mutated(&[dataset("photos")], &pod)), ["1 gpu="]);
}

#[test]
fn an_init_containers_mount_gets_propagation() {
    let pod = mutated(&[dataset("photos")], &with_init_container(pod(SERVERFUL, &["photos"])));
    assert_eq!(pod["spec"]["initContainers"][0]["volumeMounts"][0]["mountPropagation"], "HostToContainer");
}

#[test]
fn an_inner_dataset_is_listed_as_in_use() {
    let pod = mutated(&[dataset("outer").on_top_of("inner"), dataset("inner")], &pod(SERVERLESS, &["outer"]));
    assert_eq!(pod["metadata"]["annotations"]["fluid.io/datasets-in-use"], "inner,outer");
}

#[test]
fn a_claim_that_nobody_mounts_brings_no_host_path() {
    let mut pod = pod(SERVERLESS, &["photos"]);
    pod["spec"]["containers"][0]["volumeMounts"] = json!([]);
    assert_eq!(mutated(&[dataset("photos")], &pod)["spec"], pod["spec"]);
}

#[test]
fn pull_secrets_are_copied_or_else_named_in_a_warning() {
    let mut photos = dataset("photos");
    photos.fuse_pod()["imagePullSecrets"] = json!([{"name": "shared"}, {"name": "fuse-registry"}]);
    let (datasets, mut pod) = ([photos], pod(SERVERLESS, &["photos"]));
    pod["spec"]["imagePullSecrets"] = json!([{"name": "shared"}]);

    let copied = admitted(&chain(json!({"copyImagePullSecrets": true}), &datasets), &pod);
    assert_eq!(names(&copied["spec"]["imagePullSecrets"]), ["shared", "fuse-registry"]);
    let warnings = chain(json!({}), &datasets).admit(&pod).warnings;
    assert!(matches!(&warnings[..], [only] if only.contains("fuse-registry")), "{warnings:?}");
}
