//! What podsmith writes into a pod template, and when it may.
//!
//! A template is changed only by a request that rolls the workload anyway: its creation, a change to the template, or a
//! change to a copied key. In any other request, podsmith only restores the keys that it wrote into the stored
//! template.

use podsmith_api::keys::{ADOPTED, COPIED, COPIED_DIGESTS, MANAGED, PREVIOUS_VALUES, REQUIRED};
use podsmith_api::{Key, Object, Patch, Place, Pod, Reach, Workload, WorkloadKind};
use serde_json::Value;

use super::copies::Copies;
use crate::admission::decision::{CORE, Decision};
use crate::admission::keys::{is_copied, key_locations};
use crate::admission::plugins::ActivePlugins;

/// The edits to a workload's template.
pub(super) fn plan(
    active: &ActivePlugins,
    new: &Workload,
    old: Option<&Workload>,
    field_manager: &str,
    decision: &mut Decision,
) -> Patch {
    let mut patch = Patch::default();
    match (new.kind(), old) {
        (WorkloadKind::ReplicaSet, _) if new.has_parent() => {}
        (WorkloadKind::Job, Some(old)) => warn_of_immutable_template(active, new, old, decision),
        _ => {
            let is_rollback = old.is_some_and(|old| is_rollout_undo(new, old, field_manager));
            TemplatePatcher { active, new, old, is_rollback, decision }.plan(&mut patch);
        }
    }
    patch
}

/// The copies in a workload's template that differ from what the workload states: after `kubectl rollout undo`, or
/// after an edit that podsmith did not enforce.
pub fn stale_copies<'w>(active: &ActivePlugins, workload: &'w Workload) -> Vec<(Key, &'w str)> {
    let is_enforced = |key: &Key| active.keys.iter().any(|known| known.enforced && known.key == *key);
    let copies = Copies::of(workload.template(), &active.keys);
    copies.iter().filter(|(key, copy)| is_enforced(key) && workload_value(workload, key) != Some(copy)).collect()
}

/// The value of a key on the workload, ignoring its pod template.
pub(super) fn workload_value<'w>(workload: &'w Workload, key: &Key) -> Option<&'w str> {
    key_locations(workload).skip(1).find_map(|(_, part)| part.get(key))
}

struct TemplatePatcher<'a> {
    active: &'a ActivePlugins,
    new: &'a Workload,
    old: Option<&'a Workload>,
    /// The request is a `kubectl rollout undo`. Its template has to stay exactly as sent, to match the old revision.
    is_rollback: bool,
    decision: &'a mut Decision,
}

impl<'a> TemplatePatcher<'a> {
    fn plan(mut self, patch: &mut Patch) {
        let (template, at) = (self.new.template(), self.new.kind().template_path());
        let present = Copies::of(template, &self.active.keys);
        let stored = self.old.map(|old| Copies::of(old.template(), &self.active.keys)).unwrap_or_default();

        let mut kept = present.clone();
        for (key, value) in stored.iter().filter(|_| !self.is_rollback) {
            if template.get(&key).is_none_or(|sent| sent == value) {
                kept.set(key, Some(value));
            }
        }
        let edited = !self.is_rollback && self.old.is_none_or(|old| !is_same(template, &kept, old.template(), &stored));

        let mut wanted = kept.clone();
        for known in self.active.keys.iter().filter(|known| known.enforced && is_copied(&known.key, self.new)) {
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
        let (name, value, in_template) = (key.name, workload_value(self.new, &key), self.new.template().get(&key));
        let changed_on_workload = self.old.is_some_and(|old| workload_value(old, &key) != value);
        // A CronJob's Job has the CronJob's copies, but not the labels that they came from.
        let inherited = self.new.has_parent() && in_template.is_some();
        let warning = if inherited || (value == in_template && value.is_some() && !copies.has(name)) {
            return;
        } else if in_template.is_some() && !copies.has(name) {
            "the pod template has its own value, which wins"
        } else if key.place == Place::Label && self.new.selects_by(name) {
            "spec.selector uses this label, so podsmith does not copy it to the pods; write it in the pod template"
        } else if edited || changed_on_workload {
            if let Some(value) = value {
                self.decision.explain_core(format_args!("copied {name}={value} into the pod template"));
            }
            return copies.set(key, value);
        } else if copies.iter().any(|copy| Some(copy) == value.map(|value| (key, value))) {
            return;
        } else if in_template.is_none() && self.old.is_some_and(|old| old.object().get(&PREVIOUS_VALUES).is_none()) {
            "pods created while podsmith is down will not get this, until the pod template next changes"
        } else {
            "the pods do not get this value until the pod template next changes; run kubectl rollout restart"
        };
        if value.is_some() {
            self.decision.warn(CORE, format_args!("{}: {warning}", key.field()));
        }
    }

    /// Whether the template needs `podsmith.dev/required`, which makes pods fail closed when only their owner has a
    /// podsmith key.
    fn needs_required_label(&mut self, starts_rollout: bool) -> bool {
        let template = self.new.template();
        if template.get(&REQUIRED).is_some() || self.new.selects_by(REQUIRED.name) {
            return false;
        }
        let read_from_owner = self.active.keys.iter().find(|known| {
            known.key.reach == Reach::Owner
                && !is_copied(&known.key, self.new)
                && workload_value(self.new, &known.key).is_some()
        });
        let had_it = self.old.is_some_and(|old| old.template().get(&REQUIRED).is_some());
        if had_it && !self.is_rollback && (read_from_owner.is_some() || is_replaced(self.new)) {
            return true;
        }
        let Some(known) = read_from_owner.filter(|known| known.enforced) else { return false };
        let (key, required) = (known.key.name, REQUIRED.name);
        if starts_rollout {
            self.decision.explain_core(format_args!("labelled the pod template {required}, because of {key}"));
        } else if !self.active.plugins().any(|plugin| plugin.enforces() && plugin.is_asked_by(*template, template)) {
            self.decision.warn(
                CORE,
                format_args!(
                    "pods created while podsmith is down will ignore {key}, until the pod template next changes; \
                     to prevent that now, label the template {required}: \"true\", which starts a rollout"
                ),
            );
        }
        starts_rollout
    }
}

/// Whether an update looks like `kubectl rollout undo`, which sends an older template with other copies, or with none.
fn is_rollout_undo(new: &Workload, old: &Workload, field_manager: &str) -> bool {
    let record =
        |workload: &Workload| [COPIED, COPIED_DIGESTS].map(|key| workload.template().get(&key).map(str::to_owned));
    let lost = |key| old.template().get(key).is_some() && new.template().get(key).is_none();
    if new.template().get(&COPIED).is_some() && record(new) != record(old) {
        return true;
    }
    // Applying the user's original manifest also drops podsmith's keys. It is not an undo if the client names another
    // field manager, replaces the whole object, or has no revision without those keys to go back to.
    (lost(&COPIED) || lost(&REQUIRED))
        && matches!(field_manager, "" | "kubectl-rollout")
        && !is_replaced(new)
        && old.object().get(&ADOPTED).is_some()
}

/// Whether the workload needs `podsmith.dev/adopted`: podsmith has added keys to a template that was stored without
/// them.
pub(super) fn is_adopted(patched: &Value, old: &Workload) -> bool {
    let template = Object::new(old.kind().template_path().find(patched).unwrap_or(&Value::Null));
    let gained = |key| template.get(key).is_some() && old.template().get(key).is_none();
    old.object().get(&ADOPTED).is_some() || gained(&COPIED) || gained(&REQUIRED)
}

/// Whether an update replaced the whole object, as `kubectl replace` does. That drops `podsmith.dev/managed`.
fn is_replaced(new: &Workload) -> bool {
    new.object().get(&MANAGED).is_none()
}

/// Whether two templates are equal, ignoring the keys that podsmith wrote.
fn is_same(new: Pod<'_>, new_copies: &Copies<'_>, old: Pod<'_>, old_copies: &Copies<'_>) -> bool {
    let is_podsmith_key = |name: &str, copies: &Copies<'_>| {
        copies.has(name) || [COPIED, COPIED_DIGESTS, REQUIRED].iter().any(|key| key.name == name)
    };
    let same_entries = |place| {
        let written = new.entries(place).filter(|(name, _)| !is_podsmith_key(name, new_copies));
        written.eq(old.entries(place).filter(|(name, _)| !is_podsmith_key(name, old_copies)))
    };
    new.spec() == old.spec() && same_entries(Place::Label) && same_entries(Place::Annotation)
}

fn warn_of_immutable_template(active: &ActivePlugins, new: &Workload, old: &Workload, decision: &mut Decision) {
    for key in active.keys.iter().filter(|known| known.enforced).map(|known| &known.key) {
        if is_copied(key, new) && workload_value(new, key) != workload_value(old, key) {
            let field = key.field();
            decision
                .warn(CORE, format_args!("{field}: a Job's pod template cannot change; make a new Job to use this"));
        }
    }
}
