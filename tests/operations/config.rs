//! Edits of the ConfigMap.

use std::process::Command;

use podsmith_api::json::items;
use podsmith_testbed::manifest::{pod, workload};
use podsmith_testbed::{Options, Output, PODSMITH_NAMESPACE, Podsmith, eventually};
use serde_json::{Value, json};

use crate::bed::{ON_GPU, PODSMITH, class_given, cluster, config, gives, needs_attention, start, webhooks};

const ALL_OFF: &str = "plugins: {runtime-class: {enabled: false}, instances: {enabled: false}, \
                       pod-group: {enabled: false}, fuse-sidecar: {enabled: false}}";

#[test]
fn enabled_and_mode_take_effect_with_no_restart_and_the_registration_follows() {
    let (cluster, podsmith) = start();
    let (api, registered) = (cluster.namespace("flags"), webhooks(&cluster));
    assert!(gives(&api, "nvidia"));

    podsmith.set_config(&config("nvidia", "enabled: false"));
    eventually("the plugin is off", || class_given(&api) == Ok(None));

    podsmith.set_config(&config("nvidia", "mode: audit"));
    eventually("the plugin only warns", || {
        let admitted = api.try_dry_run(&pod("asks", ON_GPU)).expect("admitted");
        admitted.object["spec"]["runtimeClassName"].is_null() && admitted.warnings.iter().any(|w| w.contains("audit"))
    });

    podsmith.set_config(ALL_OFF);
    eventually("no webhook is left", || webhooks(&cluster).is_empty());

    podsmith.set_config(&config("nvidia", ""));
    eventually("the plugin is back", || gives(&api, "nvidia"));
    assert_eq!(webhooks(&cluster), registered);
    assert!(podsmith.is_running());
}

#[test]
fn the_namespace_selector_limits_where_podsmith_acts() {
    let (cluster, podsmith) = start();
    let (inside, outside) = (cluster.namespace_with_labels("in", &[("adopted", "yes")]), cluster.namespace("out"));
    podsmith.set_config(&format!("namespaceSelector: {{matchLabels: {{adopted: \"yes\"}}}}\n{}", config("nvidia", "")));
    eventually("other namespaces are left alone", || class_given(&outside) == Ok(None));
    assert!(gives(&inside, "nvidia"));
}

#[test]
fn a_bad_edit_keeps_the_last_good_config_across_a_restart() {
    let (cluster, podsmith) = start();
    let (api, own) = (cluster.namespace("edits"), cluster.namespace_named(PODSMITH_NAMESPACE));
    eventually("the good config is stored", || own.try_get("ConfigMap", "podsmith-last-good").is_some());

    own.patch("ConfigMap", "podsmith", &json!({"data": {"config.yaml": config("nvidia", "enabeld: false")}}));
    let event = eventually("an event says so", || own.events().into_iter().find(|e| e["reason"] == "BadConfig"));
    assert!(event["message"].to_string().contains("enabeld"), "{event}");
    assert_eq!(podsmith.metric("podsmith_config_valid"), 0.0);
    assert!(gives(&api, "nvidia"));

    podsmith.restart();
    assert!(gives(&api, "nvidia"));

    own.delete("ConfigMap", "podsmith");
    podsmith.restart();
    assert!(gives(&api, "nvidia"), "a deleted ConfigMap is a bad edit too");

    podsmith.set_config(&config("wasmtime-spin-v2", ""));
    eventually("the next good edit is used", || gives(&api, "wasmtime-spin-v2"));
    assert_eq!(podsmith.metric("podsmith_config_valid"), 1.0);
}

#[test]
fn an_empty_config_is_a_bad_edit() {
    let (cluster, podsmith) = start();
    let (api, own) = (cluster.namespace("empty"), cluster.within(PODSMITH_NAMESPACE));
    let last_good = || Some(own.try_get("ConfigMap", "podsmith-last-good")?["data"]["config.yaml"].take());
    let good = eventually("the good config is stored", last_good);
    let write = |name, text: &Value| own.patch("ConfigMap", name, &json!({"data": {"config.yaml": text}}));

    // The first removes the key.
    let texts =
        json!([null, " \n", "# rendered by a tool\n", "---\n", "--- # a\n---\n", "null\n", "~", "\u{feff}", ""]);
    for text in items(&texts) {
        let reloads = |result| podsmith.metric(&format!("podsmith_config_reloads_total{{result=\"{result}\"}}"));
        let rejected = reloads("error");
        write("podsmith", text);
        eventually("the edit is read", || reloads("error") > rejected || reloads("success") > 0.0);
        assert!(gives(&api, "nvidia"), "{text}");
    }
    needs_attention(&cluster, "config.yaml: the config is empty");
    podsmith.restart();
    assert!(gives(&api, "nvidia"));
    assert_eq!(last_good(), Some(good));

    // A podsmith that has only ever run on the defaults has stored an empty text.
    podsmith.kill();
    write("podsmith-last-good", &json!(""));
    podsmith.restart();
    needs_attention(&cluster, "the config is empty");
    own.delete("ConfigMap", "podsmith");
    eventually("the defaults need no ConfigMap", || podsmith.metric("podsmith_config_valid") == 1.0);
}

#[test]
fn a_first_config_that_is_bad_ends_the_start_with_2() {
    let cluster = cluster();
    let config_map = json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": "podsmith"},
        "data": {"config.yaml": config("nvidia", "mode: adit")},
    });
    cluster.namespace_named(PODSMITH_NAMESPACE).create(&config_map);
    let mut serve = Command::new(PODSMITH);
    serve.args(["serve", "--listen=127.0.0.1:0", "--ops-listen=127.0.0.1:0", "--kubeconfig"]).arg(cluster.kubeconfig());
    let output = Output::of(&mut serve, "");
    assert_eq!(output.status.code(), Some(2), "{}", output.stderr);
    assert!(output.stderr.contains("plugins.runtime-class.mode"), "{}", output.stderr);
}

#[test]
fn with_no_config_map_the_defaults_run() {
    let cluster = cluster();
    let podsmith = Podsmith::start(PODSMITH, &cluster, Options::new());
    let refusal = class_given(&cluster.namespace("defaults")).expect_err("there is no such executor");
    assert!(refusal.contains("gpu"), "{refusal}");
    assert_eq!(podsmith.metric("podsmith_config_valid"), 1.0);
}

#[test]
fn applying_again_after_a_config_change_rolls_nothing() {
    let (cluster, podsmith) = start();
    let (api, manifest) = (cluster.namespace("again"), workload("Deployment", "web", ON_GPU, "{}").to_string());
    api.apply(&manifest);
    api.wait_for_pods("app=web", 1);
    let before = api.get("Deployment", "web");

    for (changed, class) in
        [(config("wasmtime-spin-v2", ""), Some("wasmtime-spin-v2")), (config("nvidia", "enabled: false"), None)]
    {
        podsmith.set_config(&changed);
        eventually("the change is in use", || class_given(&api) == Ok(class.map(str::to_owned)));
        api.apply(&manifest);
        api.kubectl(&["apply", "--server-side", "-f", "-"], &manifest).success();
        api.kubectl(&["replace", "-f", "-"], &manifest).success();
        assert_eq!(api.get("Deployment", "web")["spec"]["template"], before["spec"]["template"], "under {changed}");
    }
    assert_eq!(api.list("ReplicaSet", "").len(), 1);
}
