//! Updates a record after an edit of its claim, or a call to its broker.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use podsmith_control::Backoff;

use super::operation::Health;
use super::{CallResult, Failure, Operation, Record, RetiredBinding, Stage, Task};
use crate::state_machine::Transition;

const MIN_POLL_INTERVAL: SignedDuration = SignedDuration::from_millis(200);
const MAX_POLL_INTERVAL: SignedDuration = SignedDuration::from_secs(30);
const BACKOFF: Backoff = Backoff { first: Duration::from_millis(500), max: Duration::from_secs(60) };
/// How many replacements in a row fail the claim. With backoff, they take a few minutes.
const MAX_REPLACEMENTS: u32 = 10;

impl Record {
    /// Handles an edit or a deletion of the claim: clears an earlier failure, resumes a parked cleanup, and drops an
    /// operation whose request never reached the broker.
    pub fn observe_revision(&mut self, revision: &str) {
        self.failure.take_if(|failure| failure.revision != revision);
        let Some(operation) = self.operation.as_mut().filter(|operation| operation.revision != revision) else {
            return;
        };
        if operation.stage == Stage::Parked {
            operation.stage = Stage::Send;
        } else if operation.stage == Stage::Send && !operation.in_doubt && !operation.cleanup {
            self.drop_operation();
        }
    }

    /// Starts an unbind or a deprovision, if `transition` is one. A borrowed instance is only forgotten.
    pub fn begin_removal(&mut self, transition: Transition, revision: &str) {
        let task = match (transition, self.binding_ids().first()) {
            (Transition::Unbind, Some(id)) => Task::Unbind { id: (*id).to_owned() },
            (Transition::Deprovision, _) if self.instance.as_ref().is_some_and(|instance| instance.borrowed) => {
                return self.forget_instance();
            }
            (Transition::Deprovision, _) => Task::Deprovision,
            _ => return,
        };
        self.operation = Some(Operation::new(task, revision, Timestamp::now()));
    }

    /// Applies the result of the operation's latest call. `why` is the message for the user.
    pub fn apply_result(&mut self, result: CallResult, why: String, grace: SignedDuration, now: Timestamp) {
        let Some(operation) = self.operation.clone() else { return };
        let described = format!("cannot {}: {why}", operation.verb());
        let failure = Some(Failure { description: described.clone(), revision: operation.revision.clone() });
        match result {
            CallResult::Done => self.complete(operation, grace, now),
            CallResult::Rejected | CallResult::Ambiguous | CallResult::Orphaned | CallResult::Replace
                if operation.is_renewal =>
            {
                self.renewal_failed(&operation, &result, why, now);
            }
            CallResult::NextStage(stage) => self.operation = Some(operation.enter_stage(stage, now)),
            CallResult::InProgress { retry_after } => {
                let usual = (now.duration_since(operation.since) / 4).clamp(MIN_POLL_INTERVAL, MAX_POLL_INTERVAL);
                let wait = retry_after.map_or(usual, |asked| asked.max(MIN_POLL_INTERVAL));
                self.operation =
                    Some(Operation { not_before: now + wait, message: why, health: Health::Ok, ..operation });
            }
            CallResult::Retry { in_doubt, retry_after } => {
                let message = format!("{described}; trying again");
                self.operation = Some(Operation { in_doubt, ..operation.schedule_retry(message, retry_after, now) });
            }
            CallResult::Resend => {
                let operation =
                    operation.schedule_retry(format!("{described}; trying again"), SignedDuration::ZERO, now);
                self.operation = Some(Operation { stage: Stage::Send, in_doubt: true, ..operation });
            }
            CallResult::Rejected => {
                self.drop_operation();
                self.fail(failure);
            }
            CallResult::Ambiguous => {
                self.operation = Some(Operation { stage: Stage::Parked, ..operation.to_cleanup(now) });
                self.fail(failure);
            }
            CallResult::Replace if self.replacements < MAX_REPLACEMENTS => {
                let wait = self.replacements.checked_sub(1).map(|earlier| BACKOFF.delay(earlier)).unwrap_or_default();
                self.operation = Some(Operation { not_before: now + wait, ..operation.to_cleanup(now) });
                self.replacements += 1;
            }
            CallResult::Orphaned | CallResult::Replace => {
                self.operation = Some(operation.to_cleanup(now));
                self.fail(failure);
            }
        }
    }

    fn fail(&mut self, failure: Option<Failure>) {
        (self.failure, self.replacements) = (failure, 0);
    }

    /// Drops an operation that changed nothing at the broker.
    fn drop_operation(&mut self) {
        if self.operation.take().is_some_and(|operation| operation.task == Task::Provision) {
            self.forget_instance();
        }
    }

    fn complete(&mut self, Operation { task, is_renewal, .. }: Operation, grace: SignedDuration, now: Timestamp) {
        self.operation = None;
        if task.creates() {
            self.replacements = 0;
        }
        match task {
            Task::Provision => {}
            Task::Bind(binding) => {
                self.check_replacement(&binding, is_renewal, now);
                let until = self.validity().expires_at.map_or(now + grace, |expiry| expiry.min(now + grace));
                let old = self.binding.replace(binding);
                self.retired.extend(old.map(|old| RetiredBinding { id: old.id, until }));
            }
            Task::Unbind { id } => {
                self.binding.take_if(|binding| binding.id == id);
                self.retired.retain(|retired| retired.id != id);
            }
            Task::Deprovision => self.forget_instance(),
        }
    }
}

impl Operation {
    fn enter_stage(self, stage: Stage, now: Timestamp) -> Self {
        let wait = if matches!(stage, Stage::Poll { .. }) { MIN_POLL_INTERVAL } else { SignedDuration::ZERO };
        // A fetch straight after Send means that a response was lost, so the credentials may have been handed out
        // already.
        let in_doubt = self.stage == Stage::Send && stage == Stage::Fetch;
        Self { stage, in_doubt, since: now, not_before: now + wait, message: String::new(), health: Health::Ok, ..self }
    }

    fn schedule_retry(self, message: String, at_least: SignedDuration, now: Timestamp) -> Self {
        let not_before = (now + BACKOFF.delay(self.failures)).max(now + at_least);
        Self { not_before, failures: self.failures.saturating_add(1), message, health: Health::Retrying, ..self }
    }
}
