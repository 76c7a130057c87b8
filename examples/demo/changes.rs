//! How a pod differs from its template, in the fields that plugins touch.

use podsmith_api::json::{items, pairs};
use serde_json::Value;

pub const MUTATED_BY: &str = "podsmith.dev/mutated-by";

/// Each change as a field and a description.
pub fn changes(template: &Value, pod: &Value) -> Vec<(&'static str, String)> {
    let (before, after) = (&template["spec"], &pod["spec"]);
    let mut changes = Vec::new();

    for (field, map) in [("label", "labels"), ("annotation", "annotations")] {
        let added = added_pairs(&template["metadata"][map], &pod["metadata"][map]);
        changes.extend(added.filter(|pair| is_from_plugin(pair)).map(|pair| (field, pair)));
    }
    changes.extend(added_pairs(&before["nodeSelector"], &after["nodeSelector"]).map(|pair| ("nodeSelector", pair)));
    changes.extend(change(&before["runtimeClassName"], &after["runtimeClassName"]).map(|it| ("runtimeClassName", it)));

    for (field, list) in [("init container", "initContainers"), ("container", "containers")] {
        for container in items(&after[list]) {
            match items(&before[list]).iter().find(|original| original["name"] == container["name"]) {
                Some(original) => changes.extend(container_changes(original, container)),
                None => {
                    changes.push((field, format!("{} ({})", display(&container["name"]), display(&container["image"]))))
                }
            }
        }
    }
    changes
}

/// A map's entries, as `key=value`.
pub fn key_values(map: &Value) -> Vec<String> {
    pairs(map).map(|(key, value)| format!("{key}={}", display(value))).collect()
}

fn added_pairs(before: &Value, after: &Value) -> impl Iterator<Item = String> {
    let before = key_values(before);
    key_values(after).into_iter().filter(move |pair| !before.contains(pair))
}

/// Filters out the labels and annotations that Kubernetes' own controllers add.
fn is_from_plugin(pair: &str) -> bool {
    let key = pair.split('=').next().unwrap_or(pair);
    !key.contains("kubernetes.io/") && ![MUTATED_BY, "controller-revision-hash", "pod-template-hash"].contains(&key)
}

fn container_changes(before: &Value, after: &Value) -> Vec<(&'static str, String)> {
    let mut changes = Vec::new();
    for field in ["image", "command"] {
        changes.extend(change(&before[field], &after[field]).map(|it| (field, it)));
    }
    for field in ["limits", "requests"] {
        for (resource, quantity) in pairs(&after["resources"][field]) {
            // Kubernetes fills in an unstated request from the limit.
            let stated = before["resources"][field].get(resource).unwrap_or(&before["resources"]["limits"][resource]);
            changes.extend(change(stated, quantity).map(|it| (field, format!("{resource} {it}"))));
        }
    }
    changes
}

fn change(before: &Value, after: &Value) -> Option<String> {
    match before {
        _ if display(before) == display(after) => None,
        Value::Null => Some(display(after)),
        _ => Some(format!("{} -> {}", display(before), display(after))),
    }
}

fn display(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}
