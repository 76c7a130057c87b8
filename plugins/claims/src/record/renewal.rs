//! Replaces a binding before it expires. No author is waiting for a renewal, so it is retried until it succeeds, and it
//! runs even while the claim has failed for another reason.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use podsmith_control::Backoff;
use serde::{Deserialize, Serialize};

use super::{Binding, CallResult, Operation, Record, RetiredBinding, Stage, Task, Validity, new_id};

const BACKOFF: Backoff = Backoff { first: Duration::from_secs(1), max: Duration::from_mins(5) };
/// Limits how many bindings pile up at a broker that fails to unbind.
const MAX_RETIRED: usize = 64;
/// How late a renewal may be before it is reported. It covers a change of leader.
const OVERDUE_AFTER: SignedDuration = SignedDuration::from_mins(1);

/// The renewals that have failed in a row.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RenewalRetry {
    failures: u32,
    not_before: Timestamp,
    /// The broker rejected `predecessor_binding_id`, so the next attempt leaves it out.
    omits_predecessor: bool,
    why: String,
}

impl Record {
    /// The validity of the current binding.
    pub fn validity(&self) -> Validity {
        self.binding.as_ref().and_then(|binding| binding.validity).unwrap_or_default()
    }

    /// The next time at which the binding has to be renewed or expires.
    pub fn next_deadline(&self, now: Timestamp) -> Option<Timestamp> {
        [self.renewal_due(), self.validity().expires_at].into_iter().flatten().filter(|at| *at > now).min()
    }

    /// Begins a renewal, if one is due.
    pub fn renew_if_due(&mut self, revision: &str, now: Timestamp) {
        let has_expired = self.validity().has_expired(now);
        if let Some(operation @ Operation { stage: Stage::Send, in_doubt: false, .. }) = &mut self.operation {
            // An expired binding cannot be a predecessor. The request can still change, since it has not reached the
            // broker.
            operation.predecessor.take_if(|_| has_expired);
        }
        if self.renewal_due().is_none_or(|due| due > now) || self.retired.len() >= MAX_RETIRED {
            return;
        }
        self.postpone_slow_unbind(now);
        let (None, Some(binding), Some(instance)) = (&self.operation, &self.binding, &self.instance) else { return };
        let omits_predecessor = self.renewal_retry.as_ref().is_some_and(|retry| retry.omits_predecessor);
        let predecessor =
            (instance.binding_rotatable && !has_expired && !omits_predecessor).then(|| binding.id.clone());
        let task = Task::Bind(Binding { id: new_id(), rotation: binding.rotation.clone(), validity: None });
        self.operation = Some(Operation { is_renewal: true, predecessor, ..Operation::new(task, revision, now) });
    }

    /// Why the credentials have stopped working, or will.
    pub fn credentials_problem(&self, now: Timestamp) -> Option<String> {
        let validity = self.binding.as_ref()?.validity?;
        let retrying = self.operation.as_ref().filter(|it| it.is_renewal).and_then(Operation::retry_message);
        let failed = self.renewal_retry.as_ref().map(|retry| format!("cannot renew: {}; trying again", retry.why));
        let is_begun = self.operation.as_ref().is_some_and(|operation| operation.is_renewal);
        let overdue = validity.renew_at.filter(|at| !is_begun && now.duration_since(*at) > OVERDUE_AFTER);
        let cause = (retrying.map(str::to_owned).or(failed))
            .or(overdue.map(|at| format!("the renewal that was due at {at:.0} has not begun")));
        match (validity.expires_at, cause) {
            (Some(at), None) if at <= now => Some(format!("the credentials expired at {at:.0}")),
            (Some(at), Some(cause)) if at <= now => Some(format!("the credentials expired at {at:.0}; {cause}")),
            (Some(at), Some(cause)) => Some(format!("the credentials expire at {at:.0}; {cause}")),
            _ if validity.is_malformed => {
                Some("cannot renew: the broker's expires_at or renew_before is not a time; rotate the credentials with podsmith.dev/rotate".to_owned())
            }
            (_, cause) => cause,
        }
    }

    /// Handles a renewal that ended without a new binding.
    pub(super) fn renewal_failed(&mut self, operation: &Operation, result: &CallResult, why: String, now: Timestamp) {
        let is_rejected = *result == CallResult::Rejected;
        self.operation = (!is_rejected).then(|| operation.to_cleanup(now));
        self.retry_renewal(why, is_rejected && operation.predecessor.is_some(), now);
    }

    /// Checks the binding that is about to replace the current one. If a renewal gained no time, the next one backs
    /// off, so that renewals do not loop.
    pub(super) fn check_replacement(&mut self, replacement: &Binding, is_renewal: bool, now: Timestamp) {
        let (old, new) = (self.validity(), replacement.validity.unwrap_or_default());
        let gains_no_time = new.renew_at.is_some_and(|at| at < now + BACKOFF.first)
            || new.expires_at.is_some_and(|at| Some(at) <= old.expires_at);
        if is_renewal && gains_no_time {
            self.retry_renewal("the broker's new credentials last no longer than the old ones".into(), false, now);
        } else {
            self.renewal_retry = None;
        }
    }

    fn renewal_due(&self) -> Option<Timestamp> {
        let due = self.validity().renew_at?;
        Some(self.renewal_retry.as_ref().map_or(due, |retry| retry.not_before.max(due)))
    }

    fn retry_renewal(&mut self, why: String, omits_predecessor: bool, now: Timestamp) {
        let failures = self.renewal_retry.as_ref().map_or(0, |retry| retry.failures);
        let not_before = now + BACKOFF.delay(failures);
        self.renewal_retry =
            Some(RenewalRetry { failures: failures.saturating_add(1), not_before, omits_predecessor, why });
    }

    /// Puts a slow cleanup back among the retired bindings to make way for a renewal, since a record has only one
    /// operation at a time.
    fn postpone_slow_unbind(&mut self, now: Timestamp) {
        let is_slow = |it: &mut Operation| {
            it.cleanup && matches!(it.task, Task::Unbind { .. }) && (it.failures > 0 || it.stage != Stage::Send)
        };
        if let Some(Operation { task: Task::Unbind { id }, .. }) = self.operation.take_if(is_slow)
            && !self.retired.iter().any(|retired| retired.id == id)
        {
            self.retired.push(RetiredBinding { id, until: now });
        }
    }
}
