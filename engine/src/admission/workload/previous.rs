//! Keeps the annotation `podsmith.dev/previous-values`.
//!
//! A pod whose template has no copy of a key inherits it from the workload. Without this record, a key that was added
//! or changed later would reach the old revision's pods too, and `kubectl rollout undo` would not take it back.

use podsmith_api::keys::PREVIOUS_VALUES;
use podsmith_api::{Patch, Workload};
use serde_json::{Map, Value};

use super::marks::{is_copied, stated};
use crate::admission::Chain;

/// The record follows from the stored workload, since `kubectl replace` and `kubectl rollout undo` do not send it.
pub(super) fn record(chain: &Chain, new: &Workload, old: &Workload, patch: &mut Patch) {
    let stored = old.object().get(&PREVIOUS_VALUES).and_then(|values| serde_json::from_str(values).ok());
    let mut values: Map<String, Value> = stored.unwrap_or_default();
    for known in chain.keys.iter().filter(|known| is_copied(&known.key, new)) {
        let (key, before, now) = (&known.key, stated(old, &known.key), stated(new, &known.key));
        // An edit that is not copied starts no revision, so it is for the pods of the present one.
        if now.is_none() || (now != before && !known.enforced) {
            values.remove(key.name);
        } else if now != before && old.template().get(key).is_none() {
            values.entry(key.name).or_insert(before.into());
        }
    }
    if values.is_empty() {
        patch.remove(PREVIOUS_VALUES.field());
    } else {
        patch.set_key(&PREVIOUS_VALUES, Value::Object(values).to_string());
    }
}
