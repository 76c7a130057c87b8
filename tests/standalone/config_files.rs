//! The files from which `check` and `--config` take a config.

use podsmith_testbed::{helm, read, yaml};

use crate::support::{failure, podsmith};

const CONFIG_MAP: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: podsmith}\ndata:\n";

/// The config `plugins.instances.mode: MODE` in each kind of file, with the line of that key.
fn files(mode: &str) -> Vec<(String, usize)> {
    let config = |indent| {
        ["plugins:", "  instances:", &format!("    mode: {mode}")].map(|it| format!("{:indent$}{it}\n", "")).concat()
    };
    let other = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: other}\ndata: {config.yaml: nonsense}\n---\n";
    let object = |kind| format!("apiVersion: example.io/v1\nkind: {kind}\nmetadata: {{name: a}}\nspec:\n");
    vec![
        (config(0), 3),
        (format!("{CONFIG_MAP}  config.yaml: |\n{}", config(4)), 8),
        (format!("{other}{CONFIG_MAP}  config.yaml: |- # the config\n\n{}", config(4)), 14),
        (format!("{CONFIG_MAP}  config.yaml: {:?}\n", config(0)), 5),
        (format!("replicas: 3\nconfig:\n{}", config(2)), 5),
        (format!("config: {{}}\nconfigFile: |\n{}", config(2)), 5),
        (format!("other: {{}}\npodsmith:\n  config:\n{}", config(4)), 6),
        (format!("{}  values:\n    config:\n{}", object("HelmRelease"), config(6)), 9),
        (
            format!(
                "{}  source:\n    helm:\n      valuesObject:\n        config:\n{}",
                object("Application"),
                config(10)
            ),
            11,
        ),
    ]
}

#[test]
fn each_kind_of_file_gives_its_config() {
    for (file, _) in files("audit") {
        let printed = podsmith(&["check", "-"], &file).success();
        assert!(printed.contains("instances      audit"), "{file}{printed}");
    }
    assert!(podsmith(&["check", "-"], "replicas: 3").success().contains("instances      enforce"));
}

#[test]
fn a_mistake_has_its_line_in_the_file() {
    for (file, line) in files("audti") {
        let message = failure(podsmith(&["check", "-"], &file), 2);
        assert!(message.starts_with(&format!("error: <stdin>:{line}: plugins.instances.mode: ")), "{file}{message}");
    }
}

#[test]
fn a_file_in_which_the_config_is_not_found_never_passes() {
    for (file, message) in [
        ("replicas: 2\nconfg: {}".to_owned(), ":2: confg: the chart has no such value; did you mean \"config\"?"),
        ("replicas: 2\nplugins: {}".to_owned(), "goes under `config`"),
        ("config: {kind: Config}\nconfigFile: 'kind: Config'".to_owned(), "keep one"),
        ("configFile: '# nothing'".to_owned(), "the config is empty"),
        ("excludedNamespaces: a".to_owned(), "not a list"),
        (format!("{CONFIG_MAP}  config.yml: 'kind: Config'"), "the key is missing"),
        (format!("{CONFIG_MAP}  config.yaml:\n    kind: Config"), "put | after the key"),
        (format!("{CONFIG_MAP}---\n{CONFIG_MAP}"), ":6: this is a second object"),
        (read("manifests/examples/gitops/application.yaml"), "give that file"),
    ] {
        let found = failure(podsmith(&["check", "-"], &file), 2);
        assert!(found.contains(message), "{file}\n{found}");
    }
}

#[test]
fn values_give_the_config_that_the_chart_makes_of_them() {
    let values = "manifests/examples/install/adopt.values.yaml";
    let rendered = helm(&["template", "manifests/chart", "--kube-version=1.34.0", "--values", values], "").success();
    let from_values = podsmith(&["registration", "--config", values], "").success();
    assert!(from_values.contains("istio-system"));
    assert_eq!(podsmith(&["registration", "--config=-"], &rendered).success(), from_values);
}

#[test]
fn every_value_of_the_chart_is_known() {
    let schema = yaml(&read("manifests/chart/values.schema.json"));
    let values: String = schema["properties"].as_object().unwrap().keys().map(|key| key.clone() + ":\n").collect();
    let files = ["manifests/chart/values.yaml", "manifests/examples/gitops/helm-release.yaml"];
    let printed = podsmith(&["check", "-", files[0], files[1]], &values).success();
    assert_eq!(printed.matches("is valid").count(), 3);
}
