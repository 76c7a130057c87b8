//! The files that follow from the code and from the chart. `make generate` writes them; otherwise drift is a failure.

use std::collections::{BTreeMap, BTreeSet};

use podsmith_api::Interest;
use podsmith_api::json::items;
use podsmith_engine::config::Config;
use podsmith_runtime::rbac::{Permission, permissions};
use podsmith_testbed::{PODSMITH_NAMESPACE, helm, hold, yaml};
use serde_json::{Value, json};

use crate::support::{parse_config, read};

const HEADER: &str = "# Written by `make generate`. Do not edit.\n";
/// In the widest config, the name that stands for each of a plugin's `namespaces`.
const LISTED: &str = "listed";
/// Plain manifests have no hooks to remove the registration, or to lift the policy.
const EMPTY_REGISTRATION: &str = "---
# podsmith writes the entries, and applying this leaves them alone. It is here so that it goes when the rest is deleted.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: podsmith
  labels:
    app.kubernetes.io/name: podsmith
---
# podsmith writes the policy when its config enforces an executor. Deleting this binding with the rest lifts it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: podsmith
  labels:
    app.kubernetes.io/name: podsmith
spec:
  policyName: podsmith
  validationActions: [Deny]
";

/// One test, because each file follows from those before it.
#[test]
fn generated_files_are_current() {
    hold("manifests/chart/files/rights.yaml", &rbac_file());
    hold("manifests/chart/values.schema.json", &values_schema());
    hold(
        "manifests/chart/files/config.schema.json",
        &format!("{:#}\n", constraints(&podsmith::plugins::all().schema())),
    );
    hold("manifests/install/podsmith.yaml", &plain_manifests());
    let node_plugin = rendered(&["--set=nodePlugin.enabled=true", "--show-only=templates/node-plugin.yaml"]);
    hold("manifests/install/node-plugin/node-plugin.yaml", &format!("{HEADER}{node_plugin}"));
}

fn rbac_file() -> String {
    let widest = yaml(&read("manifests/chart/sources/widest-config.yaml"));
    let mut file = format!("{HEADER}core:\n");
    for rule in rules_of(&widest, "", Config::core_interest) {
        file += &format!("  - {rule}\n");
    }
    file += "plugins:\n";
    for (index, plugin) in parse_config("").expect("the default config").plugins.iter().enumerate() {
        file += &format!("  {}:\n    enabledByDefault: {}\n    rights:\n", plugin.name, plugin.enabled);
        let interest = |config: &Config| Interest::clone(&config.plugins[index].interest);
        for rule in rules_of(&widest, &format!("/plugins/{}", plugin.name), interest) {
            file += &format!("      - {rule}\n");
        }
    }
    file
}

/// An interest's RBAC rules under the widest config, each with the keys of `section` without which it is not needed.
fn rules_of(widest: &Value, section: &str, interest: impl Fn(&Config) -> Interest) -> Vec<String> {
    let interest_under = |config: &Value| parse_config(&config.to_string()).map(|config| interest(&config));
    let whole = interest_under(widest).unwrap_or_else(|error| panic!("widest-config.yaml: {error}"));
    let keys = widest.pointer(section).and_then(Value::as_object).into_iter().flat_map(|section| section.keys());
    let without: BTreeMap<&str, BTreeSet<Permission>> = keys
        .filter_map(|key| {
            let mut narrower = widest.clone();
            narrower.pointer_mut(section)?.as_object_mut()?.remove(key);
            Some((key.as_str(), permissions(&interest_under(&narrower).ok()?, true)))
        })
        .collect();

    let reads = permissions(&whole, false);
    let mut rules = BTreeMap::<_, [BTreeSet<&str>; 2]>::new();
    for permission in permissions(&whole, true) {
        let scope = match permission.namespace.as_deref() {
            None => "cluster",
            Some(PODSMITH_NAMESPACE) => "own",
            Some(LISTED) => LISTED,
            Some(other) => panic!("the chart cannot tell where the namespace {other} comes from"),
        };
        let when: Vec<_> = without.iter().filter(|(_, left)| !left.contains(&permission)).map(|it| *it.0).collect();
        let verbs = rules.entry((scope, permission.resource.group, permission.rbac_resource(), when)).or_default();
        verbs[usize::from(!reads.contains(&permission))].insert(permission.verb);
    }
    let lines = rules.into_iter().map(|((scope, group, resource, when), verbs)| {
        let [reads, writes] = verbs.map(|verbs| Vec::from_iter(verbs).join(", "));
        let when = if when.is_empty() { String::new() } else { format!(", when: [{}]", when.join(", ")) };
        format!(
            "{{scope: {scope}, group: {group:?}, resource: {resource}, reads: [{reads}], writes: [{writes}]{when}}}"
        )
    });
    lines.collect()
}

fn values_schema() -> String {
    let mut schema = yaml(&read("manifests/chart/sources/values.schema.yaml"));
    let mut config = podsmith::plugins::all().schema();
    config.as_object_mut().expect("a schema").remove("$schema");
    schema["properties"]["config"] = config;
    schema["$comment"] = json!(HEADER.trim_matches(['#', ' ', '\n']));
    format!("{schema:#}\n")
}

/// A schema without its descriptions and defaults. It fails on a keyword that `_schema.tpl` would ignore.
fn constraints(schema: &Value) -> Value {
    let Some(keywords) = schema.as_object() else { return schema.clone() };
    let kept = keywords.iter().filter_map(|(keyword, value)| {
        let value = match keyword.as_str() {
            "$schema" | "title" | "description" | "default" | "format" => return None,
            "type" | "enum" | "const" | "required" | "minimum" => value.clone(),
            "items" | "additionalProperties" => constraints(value),
            "oneOf" | "anyOf" => items(value).iter().map(constraints).collect(),
            "properties" => value.as_object()?.iter().map(|(name, schema)| (name, constraints(schema))).collect(),
            other => panic!("add the keyword {other} to manifests/chart/templates/_schema.tpl"),
        };
        Some((keyword, value))
    });
    kept.collect()
}

/// With no ConfigMap, so that applying a new version never resets the user's config.
fn plain_manifests() -> String {
    let namespace = format!(
        "{HEADER}apiVersion: v1\nkind: Namespace\nmetadata:\n  name: {PODSMITH_NAMESPACE}\n  labels:\n    \
         pod-security.kubernetes.io/enforce: restricted\n"
    );
    namespace + &rendered(&[]) + EMPTY_REGISTRATION
}

fn rendered(more_flags: &[&str]) -> String {
    let mut file = String::new();
    let flags = ["--no-hooks", "--kube-version=1.34.0", "--set=image.registry=registry.example"];
    let rendered = helm(&[&["template", "podsmith", "manifests/chart"], &flags[..], more_flags].concat(), "");
    for document in rendered.success().split("---\n").filter(|it| !it.is_empty() && !it.contains("/config.yaml\n")) {
        file += "---\n";
        // Versions of Helm differ in their blank lines.
        let lines = document.lines().filter(|line| !line.trim().is_empty() && !line.starts_with("# Source:"));
        lines.for_each(|line| file += &format!("{line}\n"));
    }
    file
}

#[test]
fn the_chart_has_the_binarys_version_and_image() {
    let (chart, values) = (yaml(&read("manifests/chart/Chart.yaml")), yaml(&read("manifests/chart/values.yaml")));
    let version = env!("CARGO_PKG_VERSION");
    assert_eq!([&chart["version"], &chart["appVersion"]], [version; 2]);
    let repository = values["image"]["repository"].as_str().unwrap();
    assert_eq!(podsmith::cli::DEFAULT_IMAGE, format!("{repository}:{version}"));
}
