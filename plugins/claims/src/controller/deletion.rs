//! What follows when a claim, or its namespace, is deleted.

use std::time::Duration;

use podsmith_control::{Action, Error};

use super::case::Case;
use super::pursuit::begin_removal;
use super::records::Stored;
use crate::claim::{Claim, says_abandon};
use crate::machine::{self, ClaimAction};
use crate::record::{Policy, Standing};

impl Case<'_> {
    /// Takes the record of a claim that is gone, or going, one step towards its end.
    pub async fn wind_up(&mut self, mut stored: Stored) -> Result<Action, Error> {
        let action = self.note_deletion(&mut stored).await?;
        let record = &mut stored.record;
        if record.standing == Standing::Deleted {
            begin_removal(record, machine::next(record.state(), action), revision(action));
            if record.operation.is_some() {
                return self.carry_on(&mut stored, action).await;
            }
            record.standing = Standing::Retained;
        }
        let is_left = match &record.instance {
            Some(instance) => !instance.borrowed || !record.binding_ids().is_empty(),
            None => false,
        };
        if is_left {
            let claim = format!("{}/{}", record.namespace.name, record.claim.name);
            tracing::info!(claim, instance = record.instance_id(), "the claim is gone; its instance stays");
            self.records.save(&mut stored).await?;
        } else {
            self.records.delete(&stored).await?;
        }
        Ok(Action::Requeue(Duration::ZERO))
    }

    /// Lifts the finalizer without waiting for the broker; the record says what is left to do.
    ///
    /// A namespace that is being deleted loses its Roles after a few seconds, and podsmith could then never lift it.
    pub async fn release(&mut self) -> Result<(), Error> {
        if !self.is_namespace_deleting && !self.claim.as_ref().is_some_and(Claim::is_abandoned) {
            return Ok(());
        }
        for mut stored in self.active_records().await? {
            self.note_deletion(&mut stored).await?;
            self.records.save(&mut stored).await?;
        }
        self.set_finalizer(false).await
    }

    /// Returns what the deletion amounts to.
    async fn note_deletion(&self, stored: &mut Stored) -> Result<ClaimAction, Error> {
        let is_abandoned =
            says_abandon(stored.object()) || self.claim_of(&stored.record).is_some_and(Claim::is_abandoned);
        let record = &mut stored.record;
        let namespace_goes = self.is_namespace_deleting && record.namespace == self.namespace;
        record.deletion_policy = match self.claim_of(record) {
            // The namespace had left before the deletion began, so its instances are not podsmith's to destroy.
            _ if !self.is_served && record.standing == Standing::Held => Policy::Retain,
            _ if !self.is_served => record.deletion_policy,
            Some(claim) if claim.is_labelled() && (claim.object().is_deleting() || namespace_goes) => {
                claim.deletion_policy()
            }
            None if namespace_goes || record.standing == Standing::Deleted => record.deletion_policy,
            // Nobody was seen to delete it: it lost its label or its finalizer, or the cluster was restored.
            _ => Policy::Retain,
        };
        let action = if record.deletion_policy == Policy::Delete { ClaimAction::Delete } else { ClaimAction::Unbind };
        record.reconsider(revision(action));
        record.standing = if is_abandoned { Standing::Abandoned } else { Standing::Deleted };
        if is_abandoned && self.can_write(record) {
            self.secrets_of(record).remove_both(None).await?;
        }
        Ok(action)
    }
}

/// A deletion counts as an edit, and so does a change of policy after it.
fn revision(action: ClaimAction) -> &'static str {
    if action == ClaimAction::Delete { "deleted" } else { "deleted-retaining" }
}
