//! `podsmith mutate`

use std::process::Command;

use podsmith_api::json::items;
use podsmith_testbed::manifest::{pod, workload};
use podsmith_testbed::{Output, Scratch, documents, name, yaml};
use serde_json::{Value, json};

use crate::support::{CONFIG, ON_GPU, PODSMITH, failure, patched, podsmith};

fn mutate(args: &[&str], input: &str) -> Output {
    podsmith(&[&["mutate", "--config", CONFIG, "-f", "-"], args].concat(), input)
}

fn objects(args: &[&str], input: &str) -> Vec<Value> {
    let list: Value = serde_json::from_str(&mutate(&[&["-o", "json"], args].concat(), input).success()).expect("JSON");
    assert_eq!(list["kind"], "List");
    items(&list["items"]).to_vec()
}

#[test]
fn manifests_are_read_as_kubectl_reads_them() {
    let text = "\u{feff}---
# a comment\twith a tab
---
apiVersion: v1
kind: List
items:
  - &pod
    apiVersion: v1
    kind: Pod
    metadata: {name: a, labels: {podsmith.dev/executor: gpu}}
    spec:
      containers: [{name: app, image: app}]
      volumes: [{name: key, secret: {secretName: key, defaultMode: 0400}}]
  - <<: *pod
    metadata: {name: b}
---
{\"apiVersion\": \"example.org/v1\", \"kind\": \"Widget\", \"metadata\": {\"name\": \"c\"}, \"size\": [1, null]}
---
";
    let read = objects(&[], &text.replace('\n', "\r\n"));
    assert_eq!(read.iter().map(name).collect::<Vec<_>>(), ["a", "b", "c"]);
    assert_eq!(read[0]["spec"]["runtimeClassName"], "nvidia");
    assert_eq!(read[1]["spec"]["volumes"][0]["secret"]["defaultMode"], 256);
    assert_eq!(
        read[2],
        json!({"apiVersion": "example.org/v1", "kind": "Widget", "metadata": {"name": "c"}, "size": [1, null]})
    );
}

#[test]
fn the_formats_agree() {
    let sent = pod("p", ON_GPU);
    let printed = |format| mutate(&["-o", format], &sent.to_string()).success();
    let result = objects(&[], &sent.to_string());
    assert_eq!(documents(&printed("yaml")), result);
    assert_eq!(patched(&sent, items(&yaml(&printed("patch")))), result[0]);
    assert!(printed("diff").contains("\n+  runtimeClassName: nvidia\n"));
    assert_eq!(mutate(&[], &sent.to_string()).success(), printed("diff"));
}

#[test]
fn a_diff_is_coloured_on_a_terminal_only() {
    let folder = Scratch::create();
    let file = folder.write("pod.json", pod("p", "spec: {schedulerName: fluence}").to_string());
    assert!(!podsmith(&["mutate", "-f", file.to_str().unwrap()], "").success().contains('\x1b'));

    let on_terminal = |variables: &[(&str, &str)]| {
        // `script` gives its command a terminal.
        let mut command = Command::new("script");
        command.env_remove("NO_COLOR").env_remove("CLICOLOR").env("TERM", "xterm").envs(variables.iter().copied());
        command.env("PODSMITH", PODSMITH).env("FILE", &file).env("SHELL", "/bin/sh");
        Output::of(command.args(["-qec", r#""$PODSMITH" mutate -f "$FILE""#, "/dev/null"]), "").success()
    };
    assert!(on_terminal(&[]).contains("\x1b[32m+"));
    let plain = on_terminal(&[("NO_COLOR", "1")]);
    assert!(plain.contains("mutated-by") && !plain.contains('\x1b'));
}

#[test]
fn pods_stand_in_for_each_kind_of_workload() {
    let on_gpu = "metadata: {labels: {podsmith.dev/executor: gpu}}";
    for kind in ["Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job", "CronJob"] {
        let pods = objects(&["--pods"], &workload(kind, "web", on_gpu, "").to_string());
        let seen: Vec<_> = pods.iter().map(|pod| json!([pod["kind"], pod["spec"]["runtimeClassName"]])).collect();
        assert_eq!(seen, [json!(["Pod", "nvidia"])], "{kind}");
    }
    assert_eq!(objects(&["--pods"], &workload("Deployment", "web", "spec: {replicas: 4}", "").to_string()).len(), 4);
}

#[test]
fn objects_in_the_input_and_in_cluster_files_are_the_cluster() {
    let namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: ml, labels: {podsmith.dev/executor: gpu}}}";
    let (folder, sent) = (Scratch::create(), pod("p", "metadata: {namespace: ml}"));
    let file = folder.write("cluster.yaml", namespace);
    let from_file = objects(&["--cluster-file", file.to_str().unwrap()], &sent.to_string());
    assert_eq!(from_file[0]["spec"]["runtimeClassName"], "nvidia");
    assert_eq!(objects(&[], &format!("---\n{sent}\n---\n{namespace}"))[0], from_file[0]);
    assert_eq!(objects(&[], &sent.to_string()), [sent]);
}

#[test]
fn explain_has_a_line_for_every_plugin() {
    let explained = mutate(&["--explain"], &pod("p", ON_GPU).to_string()).stderr;
    for (plugin, outcome) in [
        ("instances", "unchanged"),
        ("runtime-class", "patched"),
        ("fuse-sidecar", "unchanged"),
        ("pod-group", "unchanged"),
    ] {
        let line = explained.lines().find(|line| line.trim_start().starts_with(plugin)).expect(plugin);
        let words: Vec<_> = line.split_whitespace().collect();
        assert!(words[1] == outcome && words.len() > 3, "{line}");
    }
}

#[test]
fn a_denial_exits_with_1_names_file_line_and_field_and_keeps_the_other_objects() {
    let text = "apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  labels:
    podsmith.dev/executor: gpus
spec:
  template: {spec: {containers: [{name: app}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: web}}";
    let output = mutate(&["-o", "yaml"], text);
    assert_eq!(yaml(&output.stdout)["kind"], "Service");
    let message = failure(output, 1);
    assert!(
        message.starts_with("denied: <stdin>:6: Deployment web: metadata.labels[podsmith.dev/executor]: "),
        "{message}"
    );
    assert!(message.contains("gpu\""), "{message}");
}

#[test]
fn bad_input_exits_with_2_and_says_where() {
    let head = "apiVersion: v1\nkind: Pod\n";
    for (text, message) in [
        ("a: b\n  c: [".to_owned(), "<stdin>:2:"),
        (workload("StatefulSet", "", "", "").to_string(), "<stdin>:1: metadata.name: it is missing"),
        ("just words".to_owned(), "<stdin>:1: this is not a Kubernetes object"),
        ("---\n---\nkind: Pod".to_owned(), "<stdin>:3: apiVersion: it is missing"),
        (
            format!("{head}metadata:\n  labels:\n    tier: 1\nspec: {{}}"),
            "<stdin>:5: metadata.labels.tier: found 1; write a string",
        ),
        (format!("{head}spec:\n  containers: app"), "<stdin>:4: spec.containers: found \"app\"; write a list"),
    ] {
        let found = failure(mutate(&[], &text), 2);
        assert!(found.contains(message), "{found}");
    }
    assert!(failure(podsmith(&["mutate", "-f", "missing.yaml"], ""), 2).contains("missing.yaml"));
}

#[test]
fn a_misspelt_key_is_pointed_out() {
    let sent = workload("StatefulSet", "db", "metadata: {annotations: {podsmith.dev/instance: '[]'}}", "");
    let output = mutate(&[], &sent.to_string());
    assert!(output.status.success());
    assert!(output.stderr.contains("unknown key; did you mean podsmith.dev/instances?"), "{}", output.stderr);
}

#[test]
fn a_typo_in_the_kind_is_pointed_out_and_another_projects_kind_is_not() {
    let stderr = |patch| mutate(&[], &workload("StatefulSet", "db", patch, "").to_string()).stderr;
    for typo in ["kind: Statefulset", "apiVersion: apps/v1beta2"] {
        assert!(stderr(typo).contains("did you mean apiVersion: apps/v1, kind: StatefulSet?"), "{typo}");
    }
    assert!(!stderr("apiVersion: apps.kruise.io/v1beta1").contains("did you mean"));
}
