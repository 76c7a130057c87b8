//! FilePrefetcher.

use serde_json::{Value, json};

use crate::inputs::{SERVERLESS, pod};
use crate::offline::*;

fn prefetching(class: &str, options: &[(&str, &str)]) -> Value {
    let annotate = |pod, (key, value): &(&str, &str)| annotated(pod, &format!("file-prefetcher.fluid.io/{key}"), value);
    options.iter().chain(&[("inject", "true")]).fold(pod(class, &["b", "a"]), annotate)
}

fn spec(pod: &Value) -> Value {
    let chain = chain(json!({"prefetcherImage": "prefetcher:2"}), &[dataset("a"), dataset("b")]);
    admitted(&chain, pod)["spec"].take()
}

#[test]
fn the_file_list_becomes_paths_within_the_volumes() {
    for (list, files) in [
        ("<ALL>", json!("/data/a/**;/data/b/**")),
        ("pvc://b;pvc://a/x/*.tar;pvc://a/y", json!("/data/b/**;/data/a/x/*.tar;/data/a/y")),
        ("pvc://a/../../etc//./**", json!("/data/a/etc/**")),
        ("s3://a;pvc://other;", Value::Null),
    ] {
        let spec = spec(&prefetching(SERVERFUL, &[("file-list", list)]));
        assert_eq!(spec["containers"][0]["env"][0]["value"], files, "{list}");
    }
}

#[test]
fn options_become_variables_and_the_prefetcher_comes_after_the_sidecars() {
    let spec = spec(&prefetching(SERVERLESS, &[("prefetch-timeout-seconds", "9"), ("extra-envs", "B=1 A= B=2")]));
    assert_eq!(names(&spec["containers"]), ["fluid-fuse-1", "fluid-fuse-0", "fluid-file-prefetcher", "app"]);
    let prefetcher = &spec["containers"][2];
    let env = json!([
        {"name": "FILE_PREFETCHER_FILE_LIST", "value": "/data/a/**;/data/b/**"},
        {"name": "FILE_PREFETCHER_ASYNC_PREFETCH", "value": "false"},
        {"name": "FILE_PREFETCHER_TIMEOUT_SECONDS", "value": "9"},
        {"name": "A"},
        {"name": "B", "value": "2"},
    ]);
    assert_eq!((&prefetcher["image"], &prefetcher["env"]), (&json!("prefetcher:2"), &env));
    assert_eq!(hook(prefetcher), crate::scripts::PREFETCH_SCRIPT);
}

#[test]
fn asynchronously_the_app_gets_the_status_in_place_of_a_hook() {
    let containers = &spec(&prefetching(SERVERFUL, &[("async-prefetch", "T")]))["containers"];
    assert_eq!(containers[0]["lifecycle"], Value::Null);
    assert_eq!(names(&containers[1]["volumeMounts"]), ["b", "a", "fluid-file-prefetcher-status-vol"]);
}

#[test]
fn a_container_with_the_prefetchers_name_is_refused() {
    let mut pod = prefetching(SERVERFUL, &[]);
    pod["spec"]["containers"][0]["name"] = json!("fluid-file-prefetcher");
    assert_refused(&chain(json!({}), &[dataset("a"), dataset("b")]), &pod, "the file prefetcher needs this name");
}
