//! When running pods may be changed.
//!
//! A list that podsmith finds on a running workload changes nothing. Admission marks each edit that it sees as a
//! request, as `podsmith sync` does, and the controller removes the mark once every pod matches. Where pods have no
//! ordinals it then leaves a second mark, under which it goes on correcting counts that drift.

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

/// Whether a mark is for the present list, and not for one from before an edit that podsmith did not see.
pub fn has_mark(workload: &Workload, mark: &Key) -> bool {
    workload.object().get(mark).is_some_and(|digest| digest == list_digest(workload))
}

/// The values of both marks once every pod matches the list.
pub fn marks_when_current(workload: &Workload) -> [(Key, Option<String>); 2] {
    let is_counted = list_text(workload).is_some() && !workload.has_ordinals();
    [(REQUESTED, None), (APPLIED, is_counted.then(|| list_digest(workload)))]
}

/// Marks a request that creates a workload with a list, edits the list, or ends `instances-update: manual`.
/// It also puts back the marks that `kubectl replace` drops.
pub fn mark_edit(new: &Workload, old: Option<&Workload>, patch: &mut Patch) {
    let is_resumed = |old: &Workload| is_manual(old) && !is_manual(new);
    // `kubectl replace` drops every annotation that the manifest lacks.
    let is_dropped = |old: &Workload| {
        let has_none = [STATUS, REQUESTED].iter().all(|mark| new.object().get(mark).is_none());
        has_none && has_mark(old, &REQUESTED) && old.object().get(&STATUS).is_some()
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
