//! A PersistentVolumeClaim, and how it differs from its template.

use podsmith_api::json::{items, pairs};
use podsmith_api::keys::MANAGED;
use podsmith_api::resources::CLAIM;
use podsmith_api::{Cached, Object, Quantity, Source};
use serde_json::{Value, json};

use crate::overlay::amount;

/// Claims that a template has overridden.
pub static CLAIMS: Source<Claim> = Source::labelled(CLAIM, "podsmith.dev/managed=true");

/// A claim's metadata, spec, phase and capacity, as text, which takes a tenth of the memory.
pub struct Claim(Box<str>);

impl Cached for Claim {
    fn read(json: Value) -> Option<Self> {
        let metadata = &json["metadata"];
        let kept = json!({
            "metadata": {
                "uid": metadata["uid"],
                "labels": metadata["labels"],
                "annotations": metadata["annotations"],
                "deletionTimestamp": metadata["deletionTimestamp"],
            },
            "spec": json["spec"],
            "status": {"phase": json["status"]["phase"], "capacity": json["status"]["capacity"]},
        });
        Some(Self(kept.to_string().into()))
    }
}

impl Claim {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.0).unwrap_or_default()
    }
}

/// How a claim differs from its template.
#[derive(Default)]
pub struct ClaimDiff {
    /// A merge patch for what can change now, or `null`.
    pub patch: Value,
    /// Why the rest cannot.
    pub blocker: Option<String>,
}

/// `may_lower` allows a request for more storage to be taken back. It is set only while an edit or a sync is being
/// applied, so that an expansion which someone made by hand is not undone.
pub fn diff(claim: &Value, wanted: &Value, may_lower: bool) -> ClaimDiff {
    let mut patch = Value::Null;
    if Object::new(claim).get(&MANAGED) != Some("true") {
        patch["metadata"]["labels"][MANAGED.name] = "true".into();
    }
    for map in ["labels", "annotations"] {
        for (key, value) in
            pairs(&wanted["metadata"][map]).filter(|(key, value)| claim["metadata"][map][*key] != **value)
        {
            patch["metadata"][map][key] = value.clone();
        }
    }
    let (spec, mut conflicts) = compare_specs(claim, wanted, may_lower);
    let mut blocker = conflicts.pop();
    if blocker.is_none() && !spec.is_null() {
        match claim["status"]["phase"].as_str() {
            Some("Bound") => patch["spec"] = spec,
            _ => blocker = Some("it is not bound, and only a bound claim can grow or change".into()),
        }
    }
    ClaimDiff { patch, blocker }
}

/// A merge patch for the fields of a claim's `spec` that can change, or `null`, and why each of the others never can.
pub fn compare_specs(claim: &Value, wanted: &Value, may_lower: bool) -> (Value, Vec<String>) {
    let (mut spec, mut conflicts) = (Value::Null, Vec::new());
    for (field, value) in pairs(&wanted["spec"]) {
        let present = &claim["spec"][field];
        match field.as_str() {
            "resources" => match size(wanted).zip(size(claim)) {
                Some((wanted, requested)) if wanted < requested => match capacity(claim).filter(|it| *it < requested) {
                    // The API server lets an unfinished expansion be lowered, but not as far as the volume's size.
                    Some(capacity) if wanted <= capacity => conflicts.push(format!(
                        "it asks for {requested}, which can only be lowered to more than its volume's {capacity}"
                    )),
                    Some(_) if may_lower => spec[field]["requests"]["storage"] = wanted.to_string().into(),
                    _ => conflicts.push(format!("it has {requested}, and is never shrunk to {wanted}")),
                },
                Some((wanted, requested)) if wanted > requested => {
                    spec[field]["requests"]["storage"] = wanted.to_string().into();
                }
                _ => {}
            },
            _ if matches_stored(present, value) => {}
            "volumeAttributesClassName" => spec[field] = value.clone(),
            _ => conflicts.push(format!("its {field} is {present}, and that cannot change")),
        }
    }
    (spec, conflicts)
}

pub fn size(claim: &Value) -> Option<Quantity> {
    amount(&claim["spec"]["resources"]["requests"]["storage"])
}

fn capacity(claim: &Value) -> Option<Quantity> {
    amount(&claim["status"]["capacity"]["storage"])
}

/// Whether a stored value equals the written one, apart from defaults and the order of a list.
fn matches_stored(stored: &Value, written: &Value) -> bool {
    match written {
        Value::Null => true,
        Value::Object(map) => map.iter().all(|(key, value)| matches_stored(&stored[key], value)),
        Value::Array(list) => {
            let stored = items(stored);
            list.iter().all(|one| stored.iter().any(|other| matches_stored(other, one)))
                && stored.iter().all(|other| list.iter().any(|one| matches_stored(other, one)))
        }
        scalar => stored == scalar,
    }
}
