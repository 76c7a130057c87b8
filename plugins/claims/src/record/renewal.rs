//! Replaces a binding before it expires. Nobody asked for that step, so it is repeated until it succeeds, and it
//! goes ahead even while the claim has failed for another reason.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Binding, Operation, Record, Retired, Stage, Task, Validity, Verdict, new_id};

/// Also the least that new credentials must last before they are due again.
const FIRST_BACKOFF: SignedDuration = SignedDuration::from_secs(1);
const MAX_BACKOFF: SignedDuration = SignedDuration::from_mins(5);
/// Bounds the bindings that pile up at a broker which does not unbind.
const MAX_RETIRED: usize = 64;
/// How late a renewal may be before it is reported. It covers a change of leader.
const OVERDUE_AFTER: SignedDuration = SignedDuration::from_mins(1);

/// The renewals that have failed in a row.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RenewalRetry {
    failures: u32,
    not_before: Timestamp,
    /// The broker refused a successor, so the next try is an ordinary binding.
    omits_predecessor: bool,
    why: String,
}

impl Record {
    /// That of the present binding.
    pub fn validity(&self) -> Validity {
        self.binding.as_ref().and_then(|binding| binding.validity).unwrap_or_default()
    }

    /// The next moment at which the binding is due or expires.
    pub fn next_deadline(&self, now: Timestamp) -> Option<Timestamp> {
        [self.renewal_due(), self.validity().expires_at].into_iter().flatten().filter(|at| *at > now).min()
    }

    /// Begins a renewal, if one is due.
    pub fn renew_if_due(&mut self, revision: &str, now: Timestamp) {
        let has_expired = self.validity().has_expired(now);
        if let Some(operation @ Operation { stage: Stage::Send, in_doubt: false, .. }) = &mut self.operation {
            // An expired binding must not be named, and no request that names it has arrived.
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
        let retrying = self.operation.as_ref().filter(|it| it.is_renewal && it.note.starts_with("cannot "));
        let failed = self.renewal_retry.as_ref().map(|retry| format!("cannot renew: {}; trying again", retry.why));
        let is_begun = self.operation.as_ref().is_some_and(|operation| operation.is_renewal);
        let overdue = validity.renew_at.filter(|at| !is_begun && now.duration_since(*at) > OVERDUE_AFTER);
        let cause = (retrying.map(|operation| operation.note.clone()).or(failed))
            .or(overdue.map(|at| format!("the renewal that was due at {at:.0} has not begun")));
        match (validity.expires_at, cause) {
            (Some(at), None) if at <= now => Some(format!("the credentials expired at {at:.0}")),
            (Some(at), Some(cause)) if at <= now => Some(format!("the credentials expired at {at:.0}; {cause}")),
            (Some(at), Some(cause)) => Some(format!("the credentials expire at {at:.0}; {cause}")),
            _ if validity.is_malformed => {
                Some("cannot renew: the broker's expires_at or renew_before is not a time; rotate by hand".to_owned())
            }
            (_, cause) => cause,
        }
    }

    /// Takes in a renewal that ended with no new binding.
    pub(super) fn renewal_failed(&mut self, operation: &Operation, verdict: &Verdict, why: String, now: Timestamp) {
        let is_refused = *verdict == Verdict::Refused;
        self.operation = (!is_refused).then(|| operation.undoing(now));
        self.retry_renewal(why, is_refused && operation.predecessor.is_some(), now);
    }

    /// Takes in the binding that is about to replace the present one. One that gains no time is not renewed at once.
    pub(super) fn note_successor(&mut self, successor: &Binding, is_renewal: bool, now: Timestamp) {
        let (old, new) = (self.validity(), successor.validity.unwrap_or_default());
        let gains_no_time = new.renew_at.is_some_and(|at| at < now + FIRST_BACKOFF)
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
        let not_before = now + (FIRST_BACKOFF * (1 << failures.min(16))).min(MAX_BACKOFF);
        self.renewal_retry =
            Some(RenewalRetry { failures: failures.saturating_add(1), not_before, omits_predecessor, why });
    }

    /// A record has one operation at a time, and a cleanup can be taken up again afterwards.
    fn postpone_slow_unbind(&mut self, now: Timestamp) {
        let is_slow = |it: &mut Operation| {
            it.cleanup && matches!(it.task, Task::Unbind { .. }) && (it.setbacks > 0 || it.stage != Stage::Send)
        };
        if let Some(Operation { task: Task::Unbind { id }, .. }) = self.operation.take_if(is_slow)
            && !self.retired.iter().any(|retired| retired.id == id)
        {
            self.retired.push(Retired { id, until: now });
        }
    }
}
