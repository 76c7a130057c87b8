//! What podsmith writes into a pod template, and when it may.
//!
//! A template is changed only by a request that rolls the workload anyway: its creation, a change to the template, or
//! a change to a copied key. Any other request gets back the marks that the stored template has.

use podsmith_api::keys::{ADOPTED, COPIED, COPIED_DIGESTS, MANAGED, PREVIOUS_VALUES, REQUIRED};
use podsmith_api::{Key, Object, Patch, Place, Pod, Reach, Workload, WorkloadKind};
use serde_json::Value;

use super::copies::Copies;
use crate::admission::decision::CORE;
use crate::admission::keys::holders;
use crate::admission::{Chain, Decision};

/// The edits to a workload's template.
pub(super) fn plan(
    chain: &Chain,
    new: &Workload,
    old: Option<&Workload>,
    field_manager: &str,
    decision: &mut Decision,
) -> Patch {
    let mut patch = Patch::default();
    match (new.kind(), old) {
        (WorkloadKind::ReplicaSet, _) if new.has_parent() => {}
        (WorkloadKind::Job, Some(old)) => warn_of_frozen_template(chain, new, old, decision),
        _ => {
            let undone = old.is_some_and(|old| is_undo(new, old, field_manager));
            Marking { chain, new, old, undone, decision }.plan(&mut patch);
        }
    }
    patch
}

/// The keys that go into this workload's template. A DaemonSet's pods read nothing from their owner, so it copies all.
pub(in crate::admission) fn is_copied(key: &Key, workload: &Workload) -> bool {
    key.reach == Reach::Copied || (key.reach == Reach::Owner && workload.kind() == WorkloadKind::DaemonSet)
}

/// The copies in a workload's template that differ from what the workload states: after `kubectl rollout undo`, or after
/// an edit that podsmith did not enforce.
pub fn stale_copies<'w>(chain: &Chain, workload: &'w Workload) -> Vec<(Key, &'w str)> {
    let is_enforced = |key: &Key| chain.keys.iter().any(|known| known.enforced && known.key == *key);
    let copies = Copies::of(workload.template(), &chain.keys);
    copies.iter().filter(|(key, copy)| is_enforced(key) && stated(workload, key) != Some(copy)).collect()
}

/// A key as it stands outside the pod template.
pub(super) fn stated<'w>(workload: &'w Workload, key: &Key) -> Option<&'w str> {
    holders(workload).skip(1).find_map(|(_, holder)| holder.get(key))
}

struct Marking<'a> {
    chain: &'a Chain,
    new: &'a Workload,
    old: Option<&'a Workload>,
    /// The request puts back an earlier template, which has to stay as it was to be that revision again.
    undone: bool,
    decision: &'a mut Decision,
}

impl<'a> Marking<'a> {
    fn plan(mut self, patch: &mut Patch) {
        let (template, at) = (self.new.template(), self.new.kind().template_path());
        let present = Copies::of(template, &self.chain.keys);
        let stored = self.old.map(|old| Copies::of(old.template(), &self.chain.keys)).unwrap_or_default();

        let mut kept = present.clone();
        for (key, value) in stored.iter().filter(|_| !self.undone) {
            if template.get(&key).is_none_or(|sent| sent == value) {
                kept.set(key, Some(value));
            }
        }
        let edited = !self.undone && self.old.is_none_or(|old| !is_same(template, &kept, old.template(), &stored));

        let mut wanted = kept.clone();
        for known in self.chain.keys.iter().filter(|known| known.enforced && is_copied(&known.key, self.new)) {
            self.copy(known.key, edited, &mut wanted);
        }
        if edited || wanted != present {
            wanted.write(&present, &at, patch);
        }
        if self.needs_required_label(edited || wanted != kept) {
            patch.set(at.join(&REQUIRED.field()), "true");
        }
    }

    fn copy(&mut self, key: Key, edited: bool, copies: &mut Copies<'a>) {
        let (name, value, in_template) = (key.name, stated(self.new, &key), self.new.template().get(&key));
        let restated = self.old.is_some_and(|old| stated(old, &key) != value);
        // A CronJob's Job has the CronJob's copies, but not the labels that they came from.
        let inherited = self.new.has_parent() && in_template.is_some();
        let doubt = if inherited || (value == in_template && value.is_some() && !copies.has(name)) {
            return;
        } else if in_template.is_some() && !copies.has(name) {
            "the pod template has its own value, which wins"
        } else if key.place == Place::Label && self.new.selects_by(name) {
            "the selector uses it, so it is not copied; write it in the pod template"
        } else if edited || restated {
            if let Some(value) = value {
                self.decision.explain_core(format_args!("copied {name}={value} into the pod template"));
            }
            return copies.set(key, value);
        } else if copies.iter().any(|copy| Some(copy) == value.map(|value| (key, value))) {
            return;
        } else if in_template.is_none() && self.old.is_some_and(|old| old.object().get(&PREVIOUS_VALUES).is_none()) {
            "a pod made while podsmith is down misses this; it is copied with the pod template's next change"
        } else {
            "the pods do not have this value; it is copied with the pod template's next change"
        };
        if value.is_some() {
            self.decision.warn(CORE, format_args!("{}: {doubt}", key.field()));
        }
    }

    /// Whether to add the label that makes pods fail closed when their intent is on the workload.
    fn needs_required_label(&mut self, rolls: bool) -> bool {
        let template = self.new.template();
        if template.get(&REQUIRED).is_some() || self.new.selects_by(REQUIRED.name) {
            return false;
        }
        let read_from_owner = self.chain.keys.iter().find(|known| {
            known.key.reach == Reach::Owner
                && !is_copied(&known.key, self.new)
                && stated(self.new, &known.key).is_some()
        });
        let had_it = self.old.is_some_and(|old| old.template().get(&REQUIRED).is_some());
        if had_it && !self.undone && (read_from_owner.is_some() || is_replaced(self.new)) {
            return true;
        }
        let Some(known) = read_from_owner.filter(|known| known.enforced) else { return false };
        let (key, required) = (known.key.name, REQUIRED.name);
        if rolls {
            self.decision.explain_core(format_args!("labelled the pod template {required}, because of {key}"));
        } else if !self.chain.plugins().any(|plugin| plugin.enforces() && plugin.is_asked_by(*template, template)) {
            self.decision.warn(
                CORE,
                format_args!(
                    "until the pod template next changes, a pod made while podsmith is down misses {key}; \
                 to prevent that now, label the template {required}: \"true\", which rolls the workload"
                ),
            );
        }
        rolls
    }
}

/// `kubectl rollout undo` brings back an older template, with the marks that it had or with none.
fn is_undo(new: &Workload, old: &Workload, field_manager: &str) -> bool {
    let record =
        |workload: &Workload| [COPIED, COPIED_DIGESTS].map(|key| workload.template().get(&key).map(str::to_owned));
    let lost = |key| old.template().get(key).is_some() && new.template().get(key).is_none();
    if new.template().get(&COPIED).is_some() && record(new) != record(old) {
        return true;
    }
    // Other tools lose the marks too, by sending a manifest that never had them. They name a field manager, or they
    // replace the whole object, or there is no revision without marks to go back to.
    (lost(&COPIED) || lost(&REQUIRED))
        && matches!(field_manager, "" | "kubectl-rollout")
        && !is_replaced(new)
        && old.object().get(&ADOPTED).is_some()
}

/// Whether the workload has had a template that lacked a mark which a later one got.
pub(super) fn is_adopted(marked: &Value, old: &Workload) -> bool {
    let template = Object::new(old.kind().template_path().find(marked).unwrap_or(&Value::Null));
    let gained = |key| template.get(key).is_some() && old.template().get(key).is_none();
    old.object().get(&ADOPTED).is_some() || gained(&COPIED) || gained(&REQUIRED)
}

/// Whether an update sent a whole object that knows nothing of podsmith, as `kubectl replace` does.
fn is_replaced(new: &Workload) -> bool {
    new.object().get(&MANAGED).is_none()
}

/// Whether two templates are the same in all that the user wrote.
fn is_same(new: Pod<'_>, new_copies: &Copies<'_>, old: Pod<'_>, old_copies: &Copies<'_>) -> bool {
    let is_ours = |name: &str, copies: &Copies<'_>| {
        copies.has(name) || [COPIED, COPIED_DIGESTS, REQUIRED].iter().any(|mark| mark.name == name)
    };
    let same_entries = |place| {
        let written = new.entries(place).filter(|(name, _)| !is_ours(name, new_copies));
        written.eq(old.entries(place).filter(|(name, _)| !is_ours(name, old_copies)))
    };
    new.spec() == old.spec() && same_entries(Place::Label) && same_entries(Place::Annotation)
}

fn warn_of_frozen_template(chain: &Chain, new: &Workload, old: &Workload, decision: &mut Decision) {
    for key in chain.keys.iter().filter(|known| known.enforced).map(|known| &known.key) {
        if is_copied(key, new) && stated(new, key) != stated(old, key) {
            let field = key.field();
            decision
                .warn(CORE, format_args!("{field}: a Job's pod template cannot change; make a new Job to use this"));
        }
    }
}
