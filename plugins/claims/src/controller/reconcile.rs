//! One reconciliation of a claim's name: finalizes the records of deleted claims, and advances the live claim.

use podsmith_control::{Action, Error};

use super::context::ClaimContext;
use super::earliest;
use crate::claim::Claim;
use crate::record::Phase;

impl ClaimContext<'_> {
    pub async fn reconcile(&mut self) -> Result<Action, Error> {
        let is_live = self.claim.as_ref().is_some_and(Claim::is_live) && !self.is_namespace_deleting;
        let (mut next, mut live_record, mut is_finalizing) = (Action::AwaitChange, None, false);
        for stored in self.active_records().await? {
            let (record, is_own) = (&stored.record, self.claim_of(&stored.record).is_some());
            let is_hidden = self.is_forbidden && record.namespace == self.namespace && !self.is_namespace_deleting;
            if record.phase == Phase::Claimed && (is_hidden || (is_live && is_own)) {
                live_record = Some(stored);
            } else {
                is_finalizing |= is_own;
                next = earliest(next, self.finalize(stored).await?);
            }
        }
        if is_finalizing {
            return Ok(next);
        }
        if !is_live {
            return self.set_finalizer(false).await.map(|()| next);
        }
        if self.is_served {
            next = earliest(next, self.advance(live_record).await?);
        }
        Ok(next)
    }
}
