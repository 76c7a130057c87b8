//! The config, Fluid's profile within it, and the examples of the docs.

use std::process::Command;

use podsmith_testbed::{Output, checkout_dir};
use serde_json::json;

use crate::bed::PODSMITH;
use crate::inputs::{SERVERLESS, config, documents, pod};
use crate::offline::*;

#[test]
fn it_is_off_by_default() {
    let chain =
        podsmith::offline("{apiVersion: podsmith.dev/v1, kind: Config}", dataset("a").objects().into()).unwrap();
    let pod = pod(SERVERLESS, &["a"]);
    assert_eq!(admitted(&chain, &pod), pod);
}

#[test]
fn errors_name_the_field_and_the_fix() {
    let profile = |text: &str| json!({"pluginsProfile": text});
    let arguments = |text: &str| profile(&format!("pluginConfig: [{{name: NodeAffinityWithCache, args: {text:?}}}]"));
    for (settings, expected) in [
        (json!({"sidecarMode": "native"}), "native-sidecar"),
        (json!({"prefetcherImage": ""}), "prefetcherImage: is empty"),
        (profile(" "), "pluginsProfile: is empty"),
        (profile("plugins: ["), "pluginsProfile: is not YAML"),
        (profile("plugins: {serverless: {withDataset: [FuseSidcar]}}"), "did you mean \"FuseSidecar\"?"),
        (profile("plugins: {serverless: {withDatasets: []}}"), "plugins.serverless.withDatasets: unknown name"),
        (profile("pluginConfig: [{name: NodeAffinityWithCach}]"), "did you mean \"NodeAffinityWithCache\"?"),
        (arguments("preferred: [{name: rack, weight: 101}]"), "pluginConfig[0].args: preferred[0].weight: "),
    ] {
        let error = format!("{:#}", podsmith::offline(&config(settings), vec![]).err().expect("an error"));
        assert!(error.contains(expected), "expected {expected:?} in {error}");
    }
}

#[test]
fn what_fluid_ignores_in_a_profile_is_ignored() {
    let text = "owner: storage-team\n\
                plugins:\n  serverful:\n  serverless:\n    withDataset:\n    withoutDataset: [FuseSidecar]\n\
                pluginConfig: [{name: Retired, args: '['}]";
    let pod = admitted(&chain(json!({"pluginsProfile": text}), &[]), &pod(SERVERLESS, &[]));
    assert_eq!(pod["metadata"]["labels"]["done.sidecar.fluid.io/inject"], "true");
}

#[test]
fn the_example_pod_gets_its_sidecar() {
    let mut mutate = Command::new(PODSMITH);
    mutate.args([
        "mutate",
        "-f",
        "pod.yaml",
        "--cluster-file",
        "dataset.yaml",
        "--config",
        "config.yaml",
        "-o",
        "json",
    ]);
    let printed = Output::of(mutate.current_dir(checkout_dir().join("manifests/examples/fluid")), "").success();
    let spec = &documents(&printed)[0]["items"][0]["spec"];
    assert_eq!(names(&spec["containers"]), ["fluid-fuse-0", "app"]);
    assert_eq!(spec["volumes"][0]["hostPath"]["path"], "/runtime-mnt/thin/studio/photos/thin-fuse");
}
