//! Writes a gang's groups and pods, and collects the events that follow.

use std::sync::Arc;
use std::time::Instant;

use podsmith_api::names;
use podsmith_control::{Api, ApiError, Context, Error, Event, InvolvedObject, ReconcileKey};
use serde_json::json;

use super::gates;
use super::plan::{Plan, Warning};
use super::render::{metadata_changes, new_group, spec_changes};
use super::state::GangState;
use crate::backend::{Group, GroupApi};
use crate::member::Member;

pub struct Writer<'a> {
    pub context: &'a Context,
    pub key: &'a ReconcileKey,
    pub state: &'a mut GangState,
    targets: Vec<InvolvedObject>,
    events: Vec<Event>,
    warnings: Vec<Warning>,
}

impl<'a> Writer<'a> {
    pub fn new(
        context: &'a Context,
        key: &'a ReconcileKey,
        targets: Vec<InvolvedObject>,
        state: &'a mut GangState,
    ) -> Self {
        Self { context, key, state, targets, events: Vec::new(), warnings: Vec::new() }
    }

    pub fn groups(&self, api: &dyn GroupApi) -> Api<'a> {
        self.context.client().at(api.resource(), &self.key.namespace)
    }

    pub async fn create(&mut self, api: &dyn GroupApi, name: &str, plan: &Plan) -> Result<(), ApiError> {
        self.state.verified = None;
        let created = self.groups(api).create(&new_group(api, name, &self.key.name, plan)).await;
        created.inspect_err(|error| self.warn_of_failure("be created", error))?;
        let message = format!("Created PodGroup {name} with a minimum of {}", plan.spec.minimum);
        self.events.push(Event::normal("PodGroupCreated", message));
        Ok(())
    }

    /// Patches only what differs, because Volcano's scheduler writes its status to the same object.
    pub async fn update(&mut self, api: &dyn GroupApi, group: &Group, plan: &Plan) -> Result<(), ApiError> {
        let (spec, metadata) = (spec_changes(api, group, plan), metadata_changes(api, group, plan));
        if spec.is_empty() && metadata.is_empty() {
            return Ok(());
        }
        let (name, before, is_spec_only) = (&group.name, group.spec(), metadata.is_empty());
        let fields = spec.keys().cloned().collect::<Vec<_>>().join(", ");
        let mut patch = json!({"metadata": metadata, "spec": spec});
        // Another version of the CRD may drop a field or default one. The same patch would then follow every pod.
        let attempt = Some(names::hash(&[&group.uid, &before.to_string(), &patch.to_string()]));
        if is_spec_only && self.state.ignored_patch == attempt {
            return Ok(());
        }
        patch["metadata"]["resourceVersion"] = (*group.version.0).into();
        self.state.verified = None;
        let stored = self.groups(api).merge(name, &patch).await;
        let stored = stored.inspect_err(|error| {
            if !error.is_not_found() {
                self.warn_of_failure("be updated", error);
            }
        })?;
        let (old, new) = (api.minimum(group), plan.spec.minimum);
        if new > old {
            self.state.raised_at = Some(Instant::now());
        }
        if stored["spec"] == before {
            self.state.ignored_patch = attempt.filter(|_| is_spec_only);
        } else if old != new {
            let message = format!("Resized PodGroup {name} from a minimum of {old} to {new}");
            self.events.push(Event::normal("PodGroupResized", message));
        } else if !plan.is_filling {
            self.events.push(Event::normal("PodGroupUpdated", format!("Updated {fields} of PodGroup {name}")));
        }
        Ok(())
    }

    pub async fn remove(&mut self, api: &dyn GroupApi, group: &Group) -> Result<(), ApiError> {
        if !group.is_deleting && self.groups(api).delete(&group.name, &group.uid).await? {
            let message = format!("Removed PodGroup {}, which no pod needs", group.name);
            self.events.push(Event::normal("PodGroupRemoved", message));
        }
        Ok(())
    }

    /// Removes the pods' gates.
    pub async fn release(&mut self, pods: &[Arc<Member>]) -> Result<(), Error> {
        let released = gates::remove(pods, &[], self.key, self.context, self.state).await;
        Ok(released.inspect_err(|error| self.warn_of_failure("release its pods", error))?)
    }

    /// `message` continues the sentence "PodGroup NAME".
    pub fn warn(&mut self, reason: &'static str, message: String) {
        self.warnings.push((reason, message));
    }

    pub fn warn_of(&mut self, plan: &Plan) {
        self.warnings.extend_from_slice(&plan.warnings);
    }

    /// A conflict means only that the cache was behind.
    pub fn warn_of_failure(&mut self, action: &str, error: &ApiError) {
        if !error.is_conflict() {
            self.warn("PodGroupFailed", format!("could not {action}: {error}"));
        }
    }

    /// Events come last, so that they delay no pod. A warning is recorded once for as long as it holds.
    pub async fn record_events(mut self) {
        let reasons = self.warnings.iter().map(|(reason, _)| *reason).collect();
        let reported = std::mem::replace(&mut self.state.reported, reasons);
        let new = self.warnings.into_iter().filter(|(reason, _)| !reported.contains(reason));
        self.events.extend(
            new.map(|(reason, message)| Event::warning(reason, format!("PodGroup {} {message}", self.key.name))),
        );
        for event in self.events {
            for target in &self.targets {
                self.context.record(target.clone(), event.clone()).await;
            }
        }
    }
}
