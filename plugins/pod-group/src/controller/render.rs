//! A plan as JSON: a new group, or the changes to a stored one.

use podsmith_api::{Requests, Resource};
use podsmith_control::InvolvedObject;
use serde_json::{Map, Value, json};

use super::plan::Plan;
use crate::cache::Group;
use crate::keys::{MANAGED_BY, PODSMITH, REQUESTED_QUEUE, STATED_MEMBERS, SUCCEEDED_MEMBERS};

pub fn new_group(resource: Resource, name: &str, plan: &Plan) -> Value {
    json!({
        "apiVersion": resource.api_version(),
        "kind": resource.kind,
        "metadata": {
            "name": name,
            "labels": {MANAGED_BY: PODSMITH},
            "annotations": without_nulls(annotations(plan)),
            "ownerReferences": plan.owner.as_ref().map(references),
        },
        "spec": without_nulls(plan.rendered.clone()),
    })
}

/// A merge patch of the metadata.
pub fn metadata_changes(group: &Group, plan: &Plan) -> Map<String, Value> {
    let mut patch = Map::new();
    let noted = (group.stated_members, group.succeeded_members.unwrap_or(0), group.requested_queue.as_deref());
    let settings = &plan.spec.settings;
    if noted != (plan.stated, plan.retired, settings.queue.as_deref()) || group.passed != settings.annotations {
        let mut annotations = annotations(plan);
        for name in group.passed.keys().filter(|name| !settings.annotations.contains_key(*name)) {
            annotations[name] = Value::Null;
        }
        patch.insert("annotations".into(), annotations);
    }
    if let Some(owner) = plan.owner.as_ref().filter(|owner| needs_owner(group, owner)) {
        patch.insert("ownerReferences".into(), references(owner));
    }
    patch
}

/// A merge patch of the spec.
pub fn spec_changes(group: &Group, plan: &Plan) -> Map<String, Value> {
    let stored = group.spec();
    let mut patch = Map::new();
    for (field, wanted) in plan.rendered.as_object().into_iter().flatten() {
        let (present, mut wanted) = (&stored[field], wanted.clone());
        let is_right = match field.as_str() {
            "minResources" => Requests::from_json(present) == plan.spec.resources,
            "queue" if plan.has_default_queue && group.requested_queue.as_deref() == wanted.as_str() => true,
            _ => *present == wanted,
        };
        if is_right {
            continue;
        }
        if let (Some(present), Some(wanted)) = (present.as_object(), wanted.as_object_mut()) {
            for key in present.keys() {
                wanted.entry(key).or_insert(Value::Null);
            }
        }
        patch.insert(field.clone(), wanted);
    }
    patch
}

/// Whether the group belongs to the owner's predecessor, or was orphaned by it. Any other reference is left: some
/// versions of Fluence write their own.
fn needs_owner(group: &Group, owner: &InvolvedObject) -> bool {
    match &group.owner {
        Some(stored) => *stored.uid != *owner.uid && group.is_owned_by(owner.resource, &owner.name),
        None => owner.resource.kind != "Pod",
    }
}

fn references(owner: &InvolvedObject) -> Value {
    let (api_version, kind) = (owner.resource.api_version(), owner.resource.kind);
    json!([{"apiVersion": api_version, "kind": kind, "name": owner.name, "uid": owner.uid, "controller": true}])
}

fn annotations(plan: &Plan) -> Value {
    let mut annotations = json!({
        STATED_MEMBERS: plan.stated.map(|stated| stated.to_string()),
        SUCCEEDED_MEMBERS: (plan.retired > 0).then(|| plan.retired.to_string()),
        REQUESTED_QUEUE: plan.spec.settings.queue,
    });
    for (name, value) in &plan.spec.settings.annotations {
        annotations[name] = value.as_str().into();
    }
    annotations
}

fn without_nulls(mut map: Value) -> Value {
    if let Some(entries) = map.as_object_mut() {
        entries.retain(|_, value| !value.is_null());
    }
    map
}
