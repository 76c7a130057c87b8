//! Writes a group, and tells its members.

use podsmith_api::{Resource, Source, names};
use podsmith_control::{Api, ApiError, Context, Event, InvolvedObject, ReconcileKey};
use serde_json::json;

use super::memory::Memory;
use super::plan::{Doubt, Plan};
use super::render::{metadata_changes, new_group, spec_changes};
use super::roster::Roster;
use crate::cache::Group;

pub struct Writer<'a> {
    context: &'a Context,
    resource: Resource,
    item: &'a ReconcileKey,
    memory: &'a Memory,
    audience: Vec<InvolvedObject>,
    doubts: Vec<Doubt>,
}

impl<'a> Writer<'a> {
    pub fn new(
        context: &'a Context,
        source: &Source<Group>,
        item: &'a ReconcileKey,
        roster: &Roster<'_>,
        memory: &'a Memory,
    ) -> Self {
        Self {
            context,
            resource: source.erased().resource,
            item,
            memory,
            audience: roster.audience(),
            doubts: Vec::new(),
        }
    }

    pub async fn create(&mut self, plan: &Plan) -> Result<(), ApiError> {
        let group = new_group(self.resource, &self.item.name, plan);
        self.groups().create(&group).await.inspect_err(|error| self.note_failure("created", error))?;
        let message = format!("Created PodGroup {} with a minimum of {}", self.item.name, plan.spec.minimum);
        self.tell(Event::normal("PodGroupCreated", message)).await;
        Ok(())
    }

    /// Patches only what differs: Volcano's scheduler writes its status to the same object.
    pub async fn update(&mut self, group: &Group, plan: &Plan) -> Result<(), ApiError> {
        let (name, before) = (&self.item.name, group.spec());
        let (spec, metadata) = (spec_changes(group, plan), metadata_changes(group, plan));
        if spec.is_empty() && metadata.is_empty() {
            return Ok(());
        }
        let fields = spec.keys().cloned().collect::<Vec<_>>().join(", ");
        let is_spec_only = metadata.is_empty();
        let mut patch = json!({"metadata": metadata, "spec": spec});
        // Another version of the CRD may drop a field or default one. The same patch would then follow every pod.
        let attempt = names::hash(&[&group.uid, &before.to_string(), &patch.to_string()]);
        if is_spec_only && self.memory.is_futile(self.item, attempt) {
            return Ok(());
        }
        patch["metadata"]["resourceVersion"] = (*group.version.0).into();
        let stored = match self.groups().merge(name, &patch).await {
            // Its deletion is on the way through the watch.
            Err(error) if error.is_not_found() => return Ok(()),
            other => other.inspect_err(|error| self.note_failure("updated", error))?,
        };
        if stored["spec"] == before {
            if is_spec_only {
                self.memory.found_futile(self.item, attempt);
            }
        } else if group.minimum != plan.spec.minimum {
            let message =
                format!("Resized PodGroup {name} from a minimum of {} to {}", group.minimum, plan.spec.minimum);
            self.tell(Event::normal("PodGroupResized", message)).await;
        } else if !plan.is_incomplete {
            self.tell(Event::normal("PodGroupUpdated", format!("Updated {fields} of PodGroup {name}"))).await;
        }
        Ok(())
    }

    pub async fn remove(&mut self, group: &Group) -> Result<(), ApiError> {
        if !group.is_deleting && self.groups().delete(&self.item.name, &group.uid).await? {
            let message = format!("Removed PodGroup {}, which has no pods and wants none", self.item.name);
            self.tell(Event::normal("PodGroupRemoved", message)).await;
        }
        Ok(())
    }

    /// Someone else's group is never written, but its members hear if it cannot form.
    pub fn leave_alone(&mut self, group: &Group, plan: &Plan) {
        self.doubts.clear();
        if group.minimum > plan.spec.minimum {
            let (theirs, ours) = (group.minimum, plan.spec.minimum);
            let message =
                format!("was not made by podsmith, and keeps its minimum of {theirs} where podsmith would set {ours}");
            self.doubts.push(("PodGroupNotManaged", message));
        }
    }

    pub fn note(&mut self, doubts: &[Doubt]) {
        self.doubts.extend_from_slice(doubts);
    }

    /// Records each doubt once for as long as it holds.
    pub async fn report(&mut self) {
        for (reason, message) in self.memory.news(self.item, std::mem::take(&mut self.doubts)) {
            self.tell(Event::warning(reason, format!("PodGroup {} {message}", self.item.name))).await;
        }
    }

    /// A conflict means only that the cache was behind.
    fn note_failure(&mut self, verb: &str, error: &ApiError) {
        if !error.is_conflict() {
            self.doubts.push(("PodGroupFailed", format!("could not be {verb}: {error}")));
        }
    }

    async fn tell(&self, event: Event) {
        for subject in &self.audience {
            self.context.record(subject.clone(), event.clone()).await;
        }
    }

    fn groups(&self) -> Api<'a> {
        self.context.client().at(self.resource, &self.item.namespace)
    }
}
