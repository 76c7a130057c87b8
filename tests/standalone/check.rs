//! `check`, `schema`, `registration` and `completions`

use podsmith_api::json::items;
use podsmith_testbed::yaml;
use serde_json::{Value, json};

use crate::support::{CONFIG, failure, podsmith};

fn registration(config: &str) -> Vec<Value> {
    let registration = yaml(&podsmith(&["registration", "--config", "-"], config).success());
    assert_eq!(registration["metadata"]["name"], "podsmith");
    items(&registration["webhooks"]).to_vec()
}

#[test]
fn what_a_config_does_not_name_keeps_its_default() {
    let expected =
        "instances enforce runtime-class enforce fluid disabled fuse-sidecar enforce claims disabled pod-group enforce";
    for config in ["{}", "plugins:\n", "plugins:\n  instances:\n", "\u{feff}kind: Config\r\n"] {
        let printed = podsmith(&["check", "-"], config).success();
        assert_eq!(printed.lines().skip(1).flat_map(str::split_whitespace).collect::<Vec<_>>().join(" "), expected);
    }
    podsmith(&["check", "--config", CONFIG], "").success();
}

#[test]
fn every_command_refuses_an_empty_config() {
    let pod = "manifests/examples/workloads/runtime-class.yaml";
    for config in ["", "\n", "# nothing\n", "---\n", "null", "~"] {
        for args in [&["check", "-"][..], &["registration", "--config=-"], &["mutate", "--config=-", "-f", pod]] {
            let message = failure(podsmith(args, config), 2);
            assert!(message.contains("the config is empty") && message.contains("kind: Config"), "{message}");
        }
    }
}

#[test]
fn a_mistake_has_its_line_its_field_and_its_fix() {
    for (config, message) in [
        ("plugin: {}", ":1: plugin: unknown key \"plugin\"; did you mean \"plugins\"?"),
        ("plugins:\n  podgroup: {}", ":2: plugins.podgroup: unknown plugin \"podgroup\"; did you mean \"pod-group\"?"),
        (
            "plugins:\n  instances:\n    mode: audti",
            ":3: plugins.instances.mode: unknown value \"audti\"; did you mean \"audit\"?",
        ),
        (
            "plugins:\n  instances: {enabled: 2}",
            ":2: plugins.instances.enabled: found the integer 2; write true or false",
        ),
        ("apiVersion: podsmith.dev/v9", "apiVersion: unknown value \"podsmith.dev/v9\""),
        (
            "namespaceSelector:\n  matchExpressions: [{key: a, operator: In}]",
            ":2: namespaceSelector.matchExpressions[0]: In has no values",
        ),
        ("apiVersion: v1\nkind: ConfigMap", "give the ConfigMap named podsmith"),
        ("plugins: {}\nplugins: {}", ":2:"),
    ] {
        let found = failure(podsmith(&["check", "-"], config), 2);
        assert!(found.contains(message), "{found}");
    }
}

#[test]
fn the_schema_has_enabled_and_mode_for_every_plugin() {
    let schema: Value = serde_json::from_str(&podsmith(&["schema"], "").success()).unwrap();
    let plugins = schema["properties"]["plugins"]["properties"].as_object().unwrap();
    let defaults: Value =
        plugins.iter().map(|(name, it)| (name, it["properties"]["enabled"]["default"].clone())).collect();
    let expected =
        "{instances: true, runtime-class: true, fuse-sidecar: true, pod-group: true, fluid: false, claims: false}";
    assert_eq!(defaults, yaml(expected));
    assert!(plugins.values().all(|it| it["additionalProperties"] == false && it["properties"]["mode"].is_object()));
}

#[test]
fn the_registration_follows_from_the_plugins() {
    let only = |plugin: &str| {
        let others =
            ["instances", "runtime-class", "fuse-sidecar", "pod-group"].map(|name| (name, json!({"enabled": false})));
        podsmith_testbed::manifest::merged(
            json!({"plugins": Value::from_iter(others)}),
            &format!("plugins: {{{plugin}}}"),
        )
        .to_string()
    };
    assert_eq!(registration(&only("")), Vec::<Value>::new());

    let gangs = Value::from(registration(&only("pod-group: {enabled: true}"))).to_string();
    assert!(
        gangs.contains("fluence") && !gangs.contains("fuse.podsmith.dev") && !gangs.contains("persistentvolumeclaims")
    );

    let auditing = registration(&only("pod-group: {enabled: true, mode: audit}"));
    assert!(!auditing.is_empty() && auditing.iter().all(|webhook| webhook["failurePolicy"] == "Ignore"));
}

#[test]
fn no_webhook_covers_the_system_namespaces_or_reads_the_namespace_object() {
    let excluded = yaml("{key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, podsmith-system]}");
    let webhooks = registration("kind: Config");
    assert!(!webhooks.is_empty());
    for webhook in webhooks {
        assert!(items(&webhook["namespaceSelector"]["matchExpressions"]).contains(&excluded), "{webhook}");
        // The API server accepts it in a condition, and then denies every pod.
        assert!(!webhook.to_string().contains("namespaceObject"));
        assert_eq!(webhook["timeoutSeconds"], if webhook["failurePolicy"] == "Fail" { 10 } else { 2 });
    }
}

#[test]
fn bash_completes_commands() {
    let script = podsmith(&["completions", "bash"], "").success();
    let complete =
        "COMP_WORDS=(podsmith unin); COMP_CWORD=1; _podsmith podsmith unin podsmith; echo \"${COMPREPLY[@]}\"";
    let completed =
        podsmith_testbed::Output::of(&mut std::process::Command::new("bash"), &format!("{script}\n{complete}"));
    assert_eq!(completed.success(), "uninstall\n");
    for shell in ["zsh", "fish"] {
        assert!(podsmith(&["completions", shell], "").success().contains("cluster-file"));
    }
}
