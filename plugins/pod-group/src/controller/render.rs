//! A plan as JSON: a new group, or the changes to a stored one.

use podsmith_api::json::pairs;
use podsmith_control::InvolvedObject;
use serde_json::{Map, Value, json};

use super::plan::Plan;
use crate::backend::{Group, GroupApi, Resizing};
use crate::keys::{
    GANG, INHERITED_ANNOTATIONS, MANAGED_BY, PODSMITH, REQUESTED_QUEUE, STATED_MEMBERS, SUCCEEDED_AS_OF,
    SUCCEEDED_MEMBERS,
};

/// `gang` is the name by which pods know the gang. A later wave's group has another.
pub fn new_group(api: &dyn GroupApi, name: &str, gang: &str, plan: &Plan) -> Value {
    let resource = api.resource();
    json!({
        "apiVersion": resource.api_version(),
        "kind": resource.kind,
        "metadata": {
            "name": name,
            "labels": without_nulls(json!({MANAGED_BY: PODSMITH, GANG.name: (name != gang).then_some(gang)})),
            "annotations": without_nulls(annotations(plan)),
            "ownerReferences": plan.owner.as_ref().map(references),
        },
        "spec": without_nulls(api.render(&plan.spec)),
    })
}

/// A merge patch of the metadata.
pub fn metadata_changes(api: &dyn GroupApi, group: &Group, plan: &Plan) -> Map<String, Value> {
    let mut annotations = annotations(plan);
    let recorded = group.annotation(INHERITED_ANNOTATIONS).into_iter().flat_map(|names| names.split(','));
    for name in recorded.chain(api.owned_annotations().iter().copied()) {
        annotations[name] = plan.spec.settings.annotations.get(name).map(String::as_str).into();
    }
    let changed: Map<_, _> = pairs(&annotations)
        .filter(|(name, value)| group.annotation(name) != value.as_str())
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect();
    let mut patch = Map::new();
    if !changed.is_empty() {
        patch.insert("annotations".into(), changed.into());
    }
    if let Some(owner) = plan.owner.as_ref().filter(|owner| needs_owner(group, owner)) {
        patch.insert("ownerReferences".into(), references(owner));
    }
    patch
}

/// A merge patch of the spec.
pub fn spec_changes(api: &dyn GroupApi, group: &Group, plan: &Plan) -> Map<String, Value> {
    let (stored, mut patch) = (group.spec(), Map::new());
    if api.resizing() == Resizing::Never {
        return patch;
    }
    for (field, wanted) in pairs(&api.render(&plan.spec)) {
        let (present, mut wanted) = (&stored[field], wanted.clone());
        if api.is_current(field, present, &wanted, group) {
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

/// Whether the group belongs to the owner's predecessor, or was orphaned by it. Any other reference is left, because
/// some versions of Fluence write their own.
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
    let inherited = &plan.spec.settings.annotations;
    let mut annotations = json!({
        STATED_MEMBERS: plan.stated_total.map(|stated| stated.to_string()),
        SUCCEEDED_MEMBERS: (plan.succeeded > 0).then(|| plan.succeeded.to_string()),
        SUCCEEDED_AS_OF: plan.succeeded_as_of.filter(|_| plan.succeeded > 0).map(|time| time.to_string()),
        REQUESTED_QUEUE: plan.spec.settings.queue,
        INHERITED_ANNOTATIONS: (!inherited.is_empty()).then(|| inherited.keys().cloned().collect::<Vec<_>>().join(",")),
    });
    for (name, value) in inherited {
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
