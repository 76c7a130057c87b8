//! A PersistentVolumeClaim, and how it differs from its template.

use podsmith_api::json::{items, pairs};
use podsmith_api::keys::MANAGED;
use podsmith_api::resources::CLAIM;
use podsmith_api::{Cached, Object, Quantity, Source};
use serde_json::{Value, json};

use crate::fit::amount;

/// Claims that a template has overridden.
pub static CLAIMS: Source<Claim> = Source::labelled(CLAIM, "podsmith.dev/managed=true");

/// A claim's metadata, spec and phase, as text, which takes a tenth of the memory.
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
            "status": {"phase": json["status"]["phase"]},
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
pub struct Gap {
    /// A merge patch for what can change now, or `null`.
    pub patch: Value,
    /// Why the rest cannot.
    pub obstacle: Option<String>,
}

pub fn gap(claim: &Value, wanted: &Value) -> Gap {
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
    let (spec, mut conflicts) = compare_specs(claim, wanted);
    let mut obstacle = conflicts.pop();
    if obstacle.is_none() && !spec.is_null() {
        match claim["status"]["phase"].as_str() {
            Some("Bound") => patch["spec"] = spec,
            _ => obstacle = Some("it is not bound, and only a bound claim can grow or change".into()),
        }
    }
    Gap { patch, obstacle }
}

/// A merge patch for the fields of a claim's `spec` that can change, or `null`, and why each of the others never can.
pub fn compare_specs(claim: &Value, wanted: &Value) -> (Value, Vec<String>) {
    let (mut spec, mut conflicts) = (Value::Null, Vec::new());
    for (field, value) in pairs(&wanted["spec"]) {
        let present = &claim["spec"][field];
        match field.as_str() {
            "resources" => match size(wanted).zip(size(claim)) {
                Some((wanted, has)) if wanted < has => {
                    conflicts.push(format!("it has {has}, and is never shrunk to {wanted}"));
                }
                Some((wanted, has)) if wanted > has => spec[field]["requests"]["storage"] = wanted.to_string().into(),
                _ => {}
            },
            _ if holds(present, value) => {}
            "volumeAttributesClassName" => spec[field] = value.clone(),
            _ => conflicts.push(format!("its {field} is {present}, and that cannot change")),
        }
    }
    (spec, conflicts)
}

pub fn size(claim: &Value) -> Option<Quantity> {
    amount(&claim["spec"]["resources"]["requests"]["storage"])
}

/// Whether a stored value is the written one, give or take defaults and the order of a list.
fn holds(stored: &Value, written: &Value) -> bool {
    match written {
        Value::Null => true,
        Value::Object(map) => map.iter().all(|(key, value)| holds(&stored[key], value)),
        Value::Array(list) => {
            let stored = items(stored);
            list.iter().all(|one| stored.iter().any(|other| holds(other, one)))
                && stored.iter().all(|other| list.iter().any(|one| holds(other, one)))
        }
        scalar => stored == scalar,
    }
}
