//! Keeps the annotation `podsmith.dev/previous-values`.
//!
//! A pod whose template has no copy of a key inherits it from the workload. Without this record, a key that was added
//! or changed later would reach the old revision's pods too, and `kubectl rollout undo` would not take it back.

use podsmith_api::keys::PREVIOUS_VALUES;
use podsmith_api::{Patch, Workload};
use serde_json::{Map, Value};

use super::template::workload_value;
use crate::admission::keys::is_copied;
use crate::admission::plugins::ActivePlugins;

/// Updates the annotation from the stored workload's, because `kubectl replace` and `kubectl rollout undo` do not send
/// it.
pub(super) fn record(active: &ActivePlugins, new: &Workload, old: &Workload, patch: &mut Patch) {
    let stored = old.object().get(&PREVIOUS_VALUES).and_then(|values| serde_json::from_str(values).ok());
    let mut values: Map<String, Value> = stored.unwrap_or_default();
    for known in active.keys.iter().filter(|known| is_copied(&known.key, new)) {
        let (key, before, now) = (&known.key, workload_value(old, &known.key), workload_value(new, &known.key));
        // An edit that podsmith does not copy starts no new revision, so the current revision's pods should get it.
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
