//! Copies what podsmith knows into the claim, and into its events.

use podsmith_api::resources::CONFIG_MAP;
use podsmith_control::{Error, Event, InvolvedObject};
use serde_json::{Map, json};

use super::case::Case;
use crate::broker::Redactor;
use crate::claim::Status;
use crate::machine::ClaimAction;
use crate::record::{Record, Standing};

impl Case<'_> {
    pub async fn show(&mut self, record: Option<&Record>, action: ClaimAction) -> Result<(), Error> {
        let claim = record.map_or(self.claim.as_ref(), |record| self.claim_of(record));
        let Some(claim) = claim.filter(|it| it.is_labelled() && !it.is_immutable() && !self.is_namespace_deleting)
        else {
            return Ok(());
        };
        let of_record = || record.map_or((Status::Deprovisioned, String::new()), |record| record.status(action));
        let (status, mut description) = self.objection.clone().unwrap_or_else(of_record);
        description = Redactor::default().clean(&description);
        let is_stuck = |it: &Record| it.operation.as_ref().is_some_and(|operation| operation.setbacks > 0);
        if record.is_some_and(|record| record.standing == Standing::Deleted && is_stuck(record)) {
            description += ". To give up, annotate the claim with podsmith.dev/abandon=true";
        }
        let (instance, written) = (record.and_then(Record::instance_id), claim.get("instance-id"));
        // An id that podsmith objects to stays for its author to correct, or the claim would order a new instance.
        let instance = if self.objection.is_some() { written.or(instance) } else { instance };
        let pending = record.and_then(|it| it.operation.as_ref()?.task.binding_id());
        let binding = record.and_then(|it| it.binding.as_ref()).map(|it| it.id.as_str()).or(pending);

        let data = &claim.object().json()["data"];
        let copy = [
            ("status", json!(status)),
            ("status-description", json!(description)),
            ("instance-id", json!(instance.unwrap_or_default())),
            ("bind-id", json!(binding.unwrap_or_default())),
            // steward's scratch space, which its clients may expect to find.
            ("extra", json!(data["extra"].as_str().unwrap_or_default())),
        ];
        let changes: Map<_, _> =
            copy.into_iter().filter(|(key, value)| data[key] != *value).map(|(key, it)| (key.into(), it)).collect();
        if changes.is_empty() {
            return Ok(());
        }
        let is_news = changes.contains_key("status");
        let event = match status {
            Status::Failed => Some(Event::warning("ClaimFailed", description)),
            _ if self.objection.is_some() => Some(Event::warning("Retrying", description)),
            Status::Provisioned if is_news => Some(Event::normal("Provisioned", "the instance is ready")),
            Status::Bound if is_news => Some(Event::normal("Bound", "the Secrets hold the credentials")),
            Status::Unbound if is_news => Some(Event::normal("Unbound", "the credentials are revoked")),
            Status::Deprovisioned if is_news => Some(Event::normal("Deprovisioned", "the claim has no instance")),
            _ => None,
        };
        let version = &claim.object().json()["metadata"]["resourceVersion"];
        let patch = json!({"metadata": {"resourceVersion": version}, "data": changes});
        if let Some(event) = event {
            self.tell(event).await;
        }
        match self.patch_claim(&patch).await {
            // Whatever changed the claim brings another look at it.
            Err(error) if error.is_conflict() || error.is_not_found() => Ok(()),
            other => Ok(other?),
        }
    }

    pub async fn tell(&self, event: Event) {
        let (namespace, claim) = (self.namespace.name.clone(), self.identity());
        self.context
            .record(InvolvedObject { resource: CONFIG_MAP, namespace, name: claim.name, uid: claim.uid }, event)
            .await;
    }
}
