//! `podsmith mutate` and a real cluster.

use std::fs;
use std::process::Command;

use podsmith_api::json::items;
use podsmith_testbed::manifest::{pod, workload};
use podsmith_testbed::{Namespace, Output, Scratch, documents, eventually, read, yaml};
use serde_json::{Value, json};

use crate::bed::{ON_GPU, PODSMITH, SHARED, config};

const UNKNOWN_EXECUTOR: &str = "metadata: {labels: {podsmith.dev/executor: gpus}}";

/// Runs `mutate --live` with the example's read-only role, and with the namespace in the kubeconfig.
fn live(api: &Namespace) -> impl Fn(&[&str], &[Value]) -> Output + use<> {
    let account = format!("{}:default", api.name());
    api.try_server_side_apply(&yaml(&read("manifests/examples/gitops/reader.yaml"))).expect("the role");
    let bind =
        ["create", "clusterrolebinding", api.name(), "--clusterrole=podsmith-preview", "--serviceaccount", &account];
    api.kubectl(&bind, "").success();
    let user = format!("--as=system:serviceaccount:{account}");
    eventually("the role is effective", || api.kubectl(&["auth", "can-i", "list", "jobs", &user], "").status.success());

    let mut kubeconfig = yaml(&fs::read_to_string(api.kubeconfig()).expect("a kubeconfig"));
    kubeconfig["users"][0]["user"]["token"] = api.kubectl(&["create", "token", "default"], "").success().trim().into();
    kubeconfig["contexts"][0]["context"]["namespace"] = api.name().into();
    let folder = Scratch::create();
    move |args, objects| {
        let mut command = Command::new(PODSMITH);
        command.env("KUBECONFIG", folder.write("kubeconfig", kubeconfig.to_string()));
        let input = json!({"apiVersion": "v1", "kind": "List", "items": objects});
        Output::of(command.args(["mutate", "--live", "-f", "-"]).args(args), &input.to_string())
    }
}

#[track_caller]
fn assert_ends(output: Output, status: i32, message: &str) {
    assert!(output.status.code() == Some(status) && output.stderr.contains(message), "{output:?}");
}

#[test]
fn live_takes_the_config_and_the_namespaces_from_the_cluster_and_needs_only_reads() {
    let api = SHARED.0.namespace_with_labels("live", &[("podsmith.dev/executor", "gpu")]);
    let (mutate, skipped) = (live(&api), SHARED.0.namespace_with_labels("skipped", &[("skip", "yes")]));
    let pods = documents(&mutate(&["--pods", "-o=yaml"], &[workload("Deployment", "web", "", "")]).success());
    assert_eq!(pods[0]["spec"]["runtimeClassName"], "nvidia");

    let refused = pod("p", UNKNOWN_EXECUTOR);
    let alone = std::slice::from_ref(&refused);
    assert_ends(mutate(&[], alone), 1, "denied: ");
    assert_ends(mutate(&["-n", skipped.name()], alone), 0, "does not act");
    assert_ends(mutate(&["-n", "absent"], alone), 2, "unchecked: ");
    assert_ends(mutate(&["--podsmith-namespace=absent"], alone), 2, "there is no podsmith in absent");
    let relabelled = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": skipped.name()}});
    assert_ends(mutate(&["-n", skipped.name()], &[refused, relabelled]), 1, "denied: ");
}

#[test]
fn live_knows_what_the_cluster_lacks_and_what_would_be_an_update() {
    let api = SHARED.0.namespace("live");
    let (mutate, folder) = (live(&api), Scratch::create());
    let flag = format!("--config={}", folder.write("config.yaml", config("new", "")).display());
    let web = workload("Deployment", "web", ON_GPU, "");
    let class = yaml("{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: new}, handler: new}");
    assert_ends(mutate(&[&flag, "--strict"], std::slice::from_ref(&web)), 1, "RuntimeClass");
    mutate(&[&flag, "--strict"], &[web, class]).success();

    api.create(&workload("Job", "once", "spec: {suspend: true}", ""));
    assert_ends(mutate(&[], &[workload("Job", "once", ON_GPU, "")]), 0, "a Job's pod template cannot change");
}

#[test]
fn the_api_server_accepts_the_pods_of_every_kind_of_workload() {
    let (api, folder) = (SHARED.0.namespace("pods"), Scratch::create());
    let kinds = ["Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job", "CronJob"];
    let input = kinds.map(|kind| workload(kind, "web", ON_GPU, "").to_string()).join("\n");
    let mut mutate = Command::new(PODSMITH);
    mutate.args(["mutate", "--pods", "-o=json", "-n", api.name(), "-f", "-", "--config"]);
    let printed = Output::of(mutate.arg(folder.write("config.yaml", config("nvidia", ""))), &input).success();
    let list = yaml(&printed);
    assert_eq!(items(&list["items"]).len(), kinds.len());
    for pod in items(&list["items"]) {
        assert_eq!(api.dry_run(pod)["spec"]["runtimeClassName"], "nvidia");
    }
}
