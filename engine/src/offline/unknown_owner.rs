//! Finds the pod templates in an object of a kind that podsmith does not know, such as an Argo Rollout.

use podsmith_api::json::{items, pairs};
use podsmith_api::{Path, Segment};
use serde_json::{Value, json};

/// A pod for each template below `value`, with the template's path.
pub(super) fn pods(value: &Value, namespace: &str) -> Vec<(Path, Value)> {
    let mut found = Vec::new();
    find(value, &mut Vec::new(), &mut found);
    let pod = |template: &Value| {
        let (labels, annotations) = (&template["metadata"]["labels"], &template["metadata"]["annotations"]);
        let metadata = json!({"name": "pod", "namespace": namespace, "labels": labels, "annotations": annotations});
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]})
    };
    found.into_iter().map(|(path, template)| (path, pod(template))).collect()
}

fn find<'a>(value: &'a Value, at: &mut Vec<Segment>, found: &mut Vec<(Path, &'a Value)>) {
    let is_named_template =
        matches!(at.last(), Some(Segment::Key(key)) if key == "template" || key.ends_with("Template"));
    if is_named_template && value["spec"]["containers"].is_array() {
        return found.push((at.clone().into(), value));
    }
    let of_list = items(value).iter().enumerate().map(|(index, item)| (Segment::from(index), item));
    for (segment, child) in pairs(value).map(|(key, child)| (Segment::from(key), child)).chain(of_list) {
        at.push(segment);
        find(child, at, found);
        at.pop();
    }
}
