//! Handles the deletion of a claim or of its namespace.

use std::time::Duration;

use podsmith_control::{Action, Error};

use super::context::ClaimContext;
use super::store::StoredRecord;
use crate::claim::{Claim, has_abandon_annotation};
use crate::record::{DeletionPolicy, Phase};
use crate::state_machine::{self, ClaimAction};

impl ClaimContext<'_> {
    /// Does the next cleanup step for the record of a deleted claim.
    pub async fn finalize(&mut self, mut stored: StoredRecord) -> Result<Action, Error> {
        let action = self.mark_deleted(&mut stored).await?;
        let record = &mut stored.record;
        if record.phase == Phase::Deleting {
            record.begin_removal(state_machine::next(record.state(), action), revision(action));
            if record.operation.is_some() {
                return self.run_operation(&mut stored, action).await;
            }
            record.phase = Phase::Retained;
        }
        let has_leftovers = match &record.instance {
            Some(instance) => !instance.borrowed || !record.binding_ids().is_empty(),
            None => false,
        };
        if has_leftovers {
            let claim = format!("{}/{}", record.namespace.name, record.claim.name);
            tracing::info!(claim, instance = record.instance_id(), "the claim is gone; its instance stays");
            self.records.save(&mut stored).await?;
        } else {
            self.records.delete(&stored).await?;
        }
        Ok(Action::Requeue(Duration::ZERO))
    }

    /// Removes the finalizer without waiting for the broker. The record keeps track of the remaining cleanup.
    ///
    /// A namespace that is being deleted loses its Roles after a few seconds, and podsmith could then never remove the
    /// finalizer.
    pub async fn release_finalizer(&mut self) -> Result<(), Error> {
        if !self.is_namespace_deleting && !self.claim.as_ref().is_some_and(Claim::is_abandoned) {
            return Ok(());
        }
        for mut stored in self.active_records().await? {
            self.mark_deleted(&mut stored).await?;
            self.records.save(&mut stored).await?;
        }
        self.set_finalizer(false).await
    }

    /// Marks the record as deleting or abandoned. Returns the action that its deletion policy implies.
    async fn mark_deleted(&self, stored: &mut StoredRecord) -> Result<ClaimAction, Error> {
        let is_abandoned =
            has_abandon_annotation(stored.object()) || self.claim_of(&stored.record).is_some_and(Claim::is_abandoned);
        let record = &mut stored.record;
        let is_namespace_deleting = self.is_namespace_deleting && record.namespace == self.namespace;
        record.deletion_policy = match self.claim_of(record) {
            // podsmith stopped serving the namespace before the deletion began, so it must not deprovision.
            _ if !self.is_served && record.phase == Phase::Claimed => DeletionPolicy::Retain,
            _ if !self.is_served => record.deletion_policy,
            Some(claim) if claim.is_labelled() && (claim.object().is_deleting() || is_namespace_deleting) => {
                claim.deletion_policy()
            }
            None if is_namespace_deleting || record.phase == Phase::Deleting => record.deletion_policy,
            // podsmith saw no deletion: the claim lost its label or its finalizer, or the cluster was restored.
            _ => DeletionPolicy::Retain,
        };
        let action =
            if record.deletion_policy == DeletionPolicy::Delete { ClaimAction::Delete } else { ClaimAction::Unbind };
        record.observe_revision(revision(action));
        record.phase = if is_abandoned { Phase::Abandoned } else { Phase::Deleting };
        if is_abandoned && self.can_write(record) {
            self.secrets_of(record).remove_both(None).await?;
        }
        Ok(action)
    }
}

/// The revision of a deleted claim. Like an edit, a deletion or a later change of policy clears an earlier failure.
fn revision(action: ClaimAction) -> &'static str {
    if action == ClaimAction::Delete { "deleted" } else { "deleted-retaining" }
}
