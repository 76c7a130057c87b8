//! Writes a claim's status keys from its record, and records events.

use podsmith_api::json::text;
use podsmith_api::resources::CONFIG_MAP;
use podsmith_control::{Error, Event, InvolvedObject};
use serde_json::{Map, json};

use super::context::ClaimContext;
use crate::broker::Redactor;
use crate::record::{Phase, Record};
use crate::state_machine::ClaimAction;
use crate::status::Status;

impl ClaimContext<'_> {
    pub async fn update_status(&mut self, record: Option<&Record>, action: ClaimAction) -> Result<(), Error> {
        let claim = record.map_or(self.claim.as_ref(), |record| self.claim_of(record));
        let Some(claim) = claim.filter(|it| it.is_labelled() && !it.is_immutable() && !self.is_namespace_deleting)
        else {
            return Ok(());
        };
        let of_record = || record.map_or((Status::Deprovisioned, String::new()), |record| record.status(action));
        let (status, mut description) = self.status_override.clone().unwrap_or_else(of_record);
        description = Redactor::default().clean(&description);
        let is_stuck = |it: &Record| it.operation.as_ref().is_some_and(|operation| operation.failures > 0);
        if record.is_some_and(|record| record.phase == Phase::Deleting && is_stuck(record)) {
            description += ". To give up, annotate the claim with podsmith.dev/abandon=true";
        }
        let (instance, written) = (record.and_then(Record::instance_id), claim.get("instance-id"));
        // Keep a rejected id for the author to correct. Clearing it would make the claim provision a new instance.
        let instance = if self.status_override.is_some() { written.or(instance) } else { instance };
        let pending = record.and_then(|it| it.operation.as_ref()?.task.binding_id());
        let binding = record.and_then(|it| it.binding.as_ref()).map(|it| it.id.as_str()).or(pending);

        let data = &claim.object().json()["data"];
        let copy = [
            ("status", json!(status)),
            ("status-description", json!(description)),
            ("instance-id", json!(instance.unwrap_or_default())),
            ("bind-id", json!(binding.unwrap_or_default())),
            // steward's scratch space, which its clients may expect to find.
            ("extra", json!(text(&data["extra"]))),
        ];
        let changes: Map<_, _> =
            copy.into_iter().filter(|(key, value)| data[key] != *value).map(|(key, it)| (key.into(), it)).collect();
        if changes.is_empty() {
            return Ok(());
        }
        let status_changed = changes.contains_key("status");
        let event = match status {
            Status::Failed => Some(Event::warning("ClaimFailed", description)),
            _ if self.status_override.is_some() => Some(Event::warning("Retrying", description)),
            Status::Provisioned if status_changed => Some(Event::normal("Provisioned", "the instance is ready")),
            Status::Bound if status_changed => Some(Event::normal("Bound", "the Secrets hold the credentials")),
            Status::Unbound if status_changed => Some(Event::normal("Unbound", "the credentials are revoked")),
            Status::Deprovisioned if status_changed => {
                Some(Event::normal("Deprovisioned", "the claim has no instance"))
            }
            _ => None,
        };
        let version = &claim.object().json()["metadata"]["resourceVersion"];
        let patch = json!({"metadata": {"resourceVersion": version}, "data": changes});
        if let Some(event) = event {
            self.record_event(event).await;
        }
        match self.patch_claim(&patch).await {
            // The change that caused the conflict triggers another reconcile.
            Err(error) if error.is_conflict() || error.is_not_found() => Ok(()),
            other => Ok(other?),
        }
    }

    pub async fn record_event(&self, event: Event) {
        let (namespace, claim) = (self.namespace.name.clone(), self.claim_ref());
        self.context
            .record(InvolvedObject { resource: CONFIG_MAP, namespace, name: claim.name, uid: claim.uid }, event)
            .await;
    }
}
