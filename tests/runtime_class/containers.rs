//! What an executor adds to containers.

use podsmith_api::json::items;
use serde_json::{Value, json};

use crate::bed::*;

fn with_command(pod: &Value) -> Vec<&str> {
    let containers = items(&pod["spec"]["initContainers"]).iter().chain(items(&pod["spec"]["containers"]));
    containers.filter(|it| it["command"] == json!(["/"])).filter_map(|it| it["name"].as_str()).collect()
}

#[test]
fn a_plain_deployment_becomes_a_spin_app() {
    let namespace = namespace(&[]);
    assert_eq!(namespace.apply(&example("spin-app.yaml")).warnings, [""; 0]);
    let pod = &namespace.wait_for_pods("app=hello", 1)[0];
    let container = &pod["spec"]["containers"][0];
    assert_eq!(class(pod), "wasmtime-spin-v2");
    assert_eq!(container["command"], json!(["/"]));
    let env = json!([
        {"name": "SPIN_HTTP_LISTEN_ADDR", "value": "0.0.0.0:80"},
        {"name": "OTEL_EXPORTER_OTLP_ENDPOINT", "value": "http://collector.monitoring:4318"},
    ]);
    assert_eq!(container["env"], env);
    let key = "ca-certificates.crt";
    let mount = json!({"name": "spin-ca", "mountPath": CA_PATH, "subPath": key, "readOnly": true});
    assert!(items(&container["volumeMounts"]).contains(&mount), "{container}");
    let secret =
        json!({"secretName": "company-ca", "optional": true, "defaultMode": 420, "items": [{"key": key, "path": key}]});
    assert!(items(&pod["spec"]["volumes"]).contains(&json!({"name": "spin-ca", "secret": secret})), "{pod}");
}

#[test]
fn a_containers_own_settings_win() {
    let own = json!({
        "command": ["/app"],
        "env": [{"name": "SPIN_HTTP_LISTEN_ADDR", "value": "0.0.0.0:3000"}],
        "volumeMounts": [{"name": "ca", "mountPath": CA_PATH}],
    });
    let volumes = json!([{"name": "ca", "emptyDir": {}}]);
    let spec = json!({"containers": [with(container("app"), own.clone())], "volumes": volumes});
    let pod = namespace(&[]).create(&with(pod(Some("spin")), json!({"spec": spec})));
    let container = &pod["spec"]["containers"][0];
    assert_eq!((&container["command"], &container["volumeMounts"]), (&own["command"], &own["volumeMounts"]));
    assert_eq!((&container["env"][0], items(&container["env"]).len()), (&own["env"][0], 2));
    assert_eq!(pod["spec"]["volumes"], volumes);
}

#[test]
fn the_annotation_names_the_containers() {
    let namespace = namespace(&[]);
    let spec = json!({"initContainers": [container("setup")], "containers": [container("app"), container("api")]});
    let rows: [(_, &[&str]); 3] = [(None, &["app"]), (Some("api"), &["api"]), (Some("api, setup"), &["setup", "api"])];
    for (list, expected) in rows {
        let changes = json!({"metadata": {"annotations": {CONTAINERS: list}}, "spec": spec});
        assert_eq!(with_command(&namespace.dry_run(&with(pod(Some("spin")), changes))), expected, "{list:?}");
    }
    let deployment = workload("Deployment", "web", Some("spin"), 1, spec);
    let mistyped = with(deployment, json!({"metadata": {"annotations": {CONTAINERS: "apl"}}}));
    assert_says(&refusal(&namespace, &mistyped), &[CONTAINERS, r#"no container "apl""#, "setup, app, api"]);
}

#[test]
fn a_proxy_ahead_of_the_templates_first_container_is_skipped() {
    let namespace = namespace(&[]);
    let owner = namespace.create(&workload("ReplicaSet", "web", Some("spin"), 0, json!({})));
    let uid = &owner["metadata"]["uid"];
    let reference =
        json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "uid": uid, "controller": true});
    let meshed = json!({
        "metadata": {"ownerReferences": [reference]},
        "spec": {"containers": [container("proxy"), container("app")]},
    });
    assert_eq!(with_command(&namespace.dry_run(&with(pod(Some("spin")), meshed))), ["app"]);
}

#[test]
fn a_proxy_added_to_a_bare_pod_between_two_calls_is_skipped() {
    let offline = offline(vec![]);
    let mut pod = offline.admit(&pod(Some("spin"))).object;
    pod["spec"]["containers"].as_array_mut().unwrap().insert(0, container("proxy"));
    assert_eq!(with_command(&pod), ["app"]);
    assert_eq!(offline.admit(&pod).patch, [] as [Value; 0]);
}
