//! When running pods may be changed.
//!
//! A list that podsmith finds on a running workload changes nothing. Admission writes `instances-requested` for each
//! edit that it sees, as `podsmith sync` does, and the controller removes it once every pod matches. For pods without
//! ordinals it then writes `instances-applied`, which allows it to keep correcting their counts.

use podsmith_api::{Key, Patch, Workload, WorkloadKind, names};

use crate::keys::{APPLIED, FALLBACK, INSTANCES, REQUESTED, STATUS, UPDATE};

/// The kinds whose running pods are updated.
pub const KINDS: [WorkloadKind; 4] =
    [WorkloadKind::Deployment, WorkloadKind::ReplicaSet, WorkloadKind::StatefulSet, WorkloadKind::Job];

/// The workload's list. The pod template's wins.
pub fn list_text(workload: &Workload) -> Option<&str> {
    workload.template().get(&INSTANCES).or(workload.object().get(&INSTANCES))
}

pub fn list_digest(workload: &Workload) -> String {
    names::digest(&[list_text(workload).unwrap_or_default()])
}

pub fn is_manual(workload: &Workload) -> bool {
    workload.template().get(&UPDATE).or(workload.object().get(&UPDATE)) == Some("manual")
}

/// Whether an annotation has the digest of the present list, and not of one from before an edit that podsmith did not see.
pub fn has_current_digest(workload: &Workload, key: &Key) -> bool {
    workload.object().get(key).is_some_and(|digest| digest == list_digest(workload))
}

/// The values of `instances-requested` and `instances-applied` once every pod matches the list.
pub fn digests_when_current(workload: &Workload) -> [(Key, Option<String>); 2] {
    let is_counted = list_text(workload).is_some() && !workload.has_ordinals();
    [(REQUESTED, None), (APPLIED, is_counted.then(|| list_digest(workload)))]
}

/// Writes `instances-requested` on a request that creates a workload with a list, edits the list, or ends `instances-update: manual`.
/// It also puts back the annotations that `kubectl replace` drops.
pub fn request_update_on_edit(new: &Workload, old: Option<&Workload>, patch: &mut Patch) {
    let is_resumed = |old: &Workload| is_manual(old) && !is_manual(new);
    // `kubectl replace` drops every annotation that the manifest lacks.
    let is_dropped = |old: &Workload| {
        let has_none = [STATUS, REQUESTED].iter().all(|key| new.object().get(key).is_none());
        has_none && has_current_digest(old, &REQUESTED) && old.object().get(&STATUS).is_some()
    };
    if let Some(old) = old {
        keep_fallback_state(new, old, patch);
    }
    let is_edit = old.and_then(list_text) != list_text(new)
        || (list_text(new).is_some() && old.is_some_and(|old| is_resumed(old) || is_dropped(old)));
    if is_edit && KINDS.contains(&new.kind()) {
        patch.set_key(&REQUESTED, list_digest(new));
    }
}

/// `kubectl replace` drops the fallback state, and `kubectl rollout undo` brings back an old ReplicaSet's stale copy.
fn keep_fallback_state(new: &Workload, old: &Workload, patch: &mut Patch) {
    let is_replaced = old.object().get(&STATUS).is_some() && new.object().get(&STATUS).is_none();
    let stored = old.object().get(&FALLBACK);
    if new.object().get(&FALLBACK) != stored && (is_replaced || new.template().json() != old.template().json()) {
        match stored {
            Some(state) => patch.set_key(&FALLBACK, state),
            None => patch.remove(FALLBACK.field()),
        }
    }
}
