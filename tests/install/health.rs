//! The health check for Argo CD.

use std::fs;
use std::process::Command;

use podsmith_testbed::manifest::merged;
use podsmith_testbed::{Output, Scratch, k8s_bin, read, yaml};
use serde_json::{Value, json};

use crate::support::tool;

const FOLDER: &str = "manifests/examples/gitops/argocd";

/// A value as a Lua expression. The cases have only ASCII, so JSON's strings are Lua's too.
fn lua(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("{{{}}}", items.iter().map(|item| lua(item) + ",").collect::<String>()),
        Value::Object(map) => {
            format!(
                "{{{}}}",
                map.iter().map(|(key, it)| format!("[{key:?}]={}", lua(it))).collect::<Vec<_>>().join(",")
            )
        }
        scalar => scalar.to_string(),
    }
}

#[test]
fn selene_finds_nothing_to_lint() {
    Output::of(tool("selene").arg(format!("{FOLDER}/health.lua")), "").success();
}

#[test]
fn the_status_of_the_instances_and_of_the_rollout_both_count() {
    let marked = |status| format!("metadata: {{annotations: {{podsmith.dev/instances-status: {status}}}}}");
    let condition = |fields| format!("status: {{conditions: [{{{fields}, status: 'True', message: why}}]}}");
    let mut cases = vec![
        ("Deployment", "spec: {paused: true}".into(), "Suspended"),
        ("Deployment", "status: {replicas: 3}".into(), "Progressing"),
        ("Deployment", "status: {availableReplicas: 1}".into(), "Progressing"),
        ("Deployment", condition("type: Progressing, reason: ProgressDeadlineExceeded"), "Degraded"),
        ("Deployment", marked("Current") + "\nstatus: {updatedReplicas: 1}", "Progressing"),
        ("Deployment", marked("Blocked") + "\nstatus: {updatedReplicas: 1}", "Degraded"),
        ("StatefulSet", "status: {readyReplicas: null}".into(), "Progressing"),
        ("StatefulSet", "status: {updatedReplicas: 1}".into(), "Progressing"),
        (
            "StatefulSet",
            "status: {updatedReplicas: 1}\nspec: {updateStrategy: {rollingUpdate: {partition: 1}}}".into(),
            "Healthy",
        ),
        ("StatefulSet", "status: {updatedReplicas: 0}\nspec: {updateStrategy: {type: OnDelete}}".into(), "Healthy"),
        ("ReplicaSet", condition("type: ReplicaFailure"), "Degraded"),
        ("ReplicaSet", marked("Blocked").replace("{annotations", "{ownerReferences: [{}], annotations"), "Healthy"),
        ("Job", String::new(), "Progressing"),
        ("Job", marked("Blocked"), "Degraded"),
        ("Job", marked("Updating") + "\n" + &condition("type: Complete"), "Healthy"),
        ("Job", condition("type: Failed"), "Degraded"),
        ("Job", condition("type: Suspended"), "Suspended"),
    ];
    for kind in ["Deployment", "ReplicaSet", "StatefulSet"] {
        cases.extend([
            (kind, String::new(), "Healthy"),
            (kind, marked("Current"), "Healthy"),
            (kind, marked("Updating"), "Progressing"),
            (kind, marked("Blocked"), "Degraded"),
            (kind, "metadata: {generation: 2}".into(), "Progressing"),
            (kind, "status: null".into(), "Progressing"),
        ]);
    }

    let rolled_out = yaml(
        "{metadata: {generation: 1}, spec: {replicas: 2},
          status: {observedGeneration: 1, replicas: 2, updatedReplicas: 2, readyReplicas: 2, availableReplicas: 2}}",
    );
    // Argo opens neither the string nor the math library.
    let mut program = format!("local check = assert(loadfile('{FOLDER}/health.lua'))\ndebug.setmetatable('', nil)\n");
    for (kind, patch, _) in &cases {
        let mut workload = merged(rolled_out.clone(), patch);
        workload["kind"] = json!(kind);
        program += &format!("print(setfenv(check, {{ipairs = ipairs, obj = {}}})().status)\n", lua(&workload));
    }
    let printed = Output::of(tool("lua").arg("-"), &program).success();
    assert_eq!(printed.lines().count(), cases.len());
    for ((kind, patch, expected), status) in cases.iter().zip(printed.lines()) {
        assert_eq!(status, *expected, "{kind}: {patch}");
    }
}

#[test]
fn the_component_adds_the_check_to_argos_config_map() {
    let folder = Scratch::create();
    fs::create_dir(folder.path().join("podsmith")).expect("a folder");
    for file in ["kustomization.yaml", "health.lua"] {
        folder.write(&format!("podsmith/{file}"), read(&format!("{FOLDER}/{file}")));
    }
    folder.write("argo.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: argocd-cm}, data: {url: kept}}");
    folder.write("kustomization.yaml", "{resources: [argo.yaml], components: [podsmith]}");
    let built = Output::of(Command::new(k8s_bin().join("kubectl")).arg("kustomize").arg(folder.path()), "").success();
    let config_map = yaml(&built);
    assert_eq!([&config_map["metadata"]["name"], &config_map["data"]["url"]], ["argocd-cm", "kept"]);
    for kind in ["apps_Deployment", "apps_ReplicaSet", "apps_StatefulSet", "batch_Job"] {
        let script = &config_map["data"][format!("resource.customizations.health.{kind}")];
        assert_eq!(*script, read(&format!("{FOLDER}/health.lua")));
    }
}
