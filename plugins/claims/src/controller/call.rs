//! Makes the next broker call of a record's operation. The record is saved both before and after the call.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use podsmith_control::{Action, Error, Event};

use super::context::ClaimContext;
use super::error::ClaimError;
use super::store::StoredRecord;
use crate::broker::{CallContext, Outcome, Request, Response, classify};
use crate::keys;
use crate::record::{CallResult, Instance, Operation, Phase, Record, Stage, Task, Validity};
use crate::state_machine::{ClaimAction, State};

impl ClaimContext<'_> {
    /// Saves the record, updates the claim's status, makes a call if one is due, and returns when to reconcile next.
    pub async fn run_operation(&mut self, stored: &mut StoredRecord, action: ClaimAction) -> Result<Action, Error> {
        let (record, now) = (&mut stored.record, Timestamp::now());
        let is_renewed = record.phase == Phase::Claimed && !action.removes() && self.can_write(record);
        if let Some(claim) = self.claim_of(record).filter(|_| is_renewed) {
            record.renew_if_due(&claim.revision(), now);
        }
        if record.operation.is_none()
            && let Some(retired) = record.retired.iter().find(|retired| retired.until <= now)
        {
            let unbind = Operation::new(Task::Unbind { id: retired.id.clone() }, "", now);
            record.operation = Some(Operation { cleanup: true, ..unbind });
        }
        let due = match &record.operation {
            Some(operation) => Some(operation.not_before).filter(|_| record.state() == State::Busy),
            None => record.retired.iter().map(|retired| retired.until).min(),
        };
        let call = record.operation.as_mut().filter(|_| due.is_some_and(|due| due <= now)).map(|operation| {
            let before = operation.clone();
            operation.in_doubt |= matches!(operation.stage, Stage::Send | Stage::Fetch);
            before
        });
        let due = due.into_iter().chain(record.next_deadline(now)).min();
        self.records.save(stored).await?;
        self.update_status(Some(&stored.record), action).await?;

        let (Some(mut operation), Some(instance)) = (call, &stored.record.instance) else {
            return Ok(due.map_or(Action::AwaitChange, |due| Action::Requeue(due.duration_since(now).unsigned_abs())));
        };
        let (result, why) = self.attempt_call(&stored.record, instance, &mut operation).await?;
        stored.record.operation.iter_mut().for_each(|stored| stored.task = operation.task.clone());
        self.report_result(&stored.record, &operation, &result, &why).await;
        stored.record.apply_result(result, why, self.plugin.rotation_grace, Timestamp::now());
        self.records.save(stored).await?;
        Ok(Action::Requeue(Duration::ZERO))
    }

    /// Calls the instance's broker, without holding one of the queue's workers.
    pub async fn call_broker(&self, instance: &Instance, request: &Request) -> Response {
        let Some(broker) = self.plugin.brokers.get(&instance.broker) else {
            let why = format!("the broker {} is no longer in podsmith's config", instance.broker);
            return Response::unanswered(Outcome::Misconfigured, why);
        };
        self.context.without_worker_slot(broker.call(self.context.client(), request)).await
    }

    /// Makes one call, and returns its result and a message. After a successful bind, it also writes the Secrets and
    /// sets the binding's validity in `operation`.
    async fn attempt_call(
        &self,
        record: &Record,
        instance: &Instance,
        operation: &mut Operation,
    ) -> Result<(CallResult, String), Error> {
        if let Some(result) = self.prepare_call(record, instance, operation).await? {
            if let (CallResult::Done, Task::Bind(binding)) = (&result.0, &mut operation.task) {
                binding.validity = Some(self.secrets_of(record).validity().await?);
            }
            return Ok(result);
        }
        let Operation { task, stage, predecessor, .. } = &*operation;
        let request = Request::new(&record.namespace, instance, task, stage).with_predecessor(predecessor.as_deref());
        let response = self.call_broker(instance, &request).await;
        let broker = self.plugin.brokers.get(&instance.broker);
        let limit = broker.map_or(SignedDuration::from_hours(24), |it| it.polling_limit(instance.max_polling_seconds));
        let call_context = CallContext {
            is_repeat: operation.in_doubt,
            is_unattended: operation.cleanup || record.phase != Phase::Claimed,
            can_fetch: instance.bindings_retrievable,
            time_left: limit - Timestamp::now().duration_since(operation.since),
        };
        let (result, mut why) = (classify(task, stage, &response, call_context), response.description);
        if *stage != Stage::Send && !call_context.time_left.is_positive() {
            why = format!("not finished in {} s; {why}", limit.as_secs());
        }
        if let (CallResult::Done, Task::Bind(binding), Phase::Claimed) = (&result, &mut operation.task, record.phase) {
            let body = response.body.unwrap_or_default();
            binding.validity = Some(Validity::from_metadata(&body.metadata, Timestamp::now()));
            match self.secrets_of(record).write(instance, binding, &body.credentials.unwrap_or_default()).await {
                Ok(()) => {}
                Err(ClaimError::Other(error)) => return Err(error),
                Err(ClaimError::InvalidSpec(why) | ClaimError::Blocked(_, why)) => {
                    return Ok((CallResult::Orphaned, why));
                }
            }
        }
        Ok((result, why))
    }

    /// Does the checks and the Secret deletion that precede a call. Returns a result if the call is not to be made.
    ///
    /// A borrower that binds and an owner that deprovisions each save their operation before they read the other's
    /// record, so at least one of them sees the conflict.
    async fn prepare_call(
        &self,
        record: &Record,
        instance: &Instance,
        operation: &Operation,
    ) -> Result<Option<(CallResult, String)>, Error> {
        let (secrets, is_sending) = (self.secrets_of(record), operation.stage == Stage::Send);
        match &operation.task {
            Task::Bind(binding)
                if operation.in_doubt && self.can_write(record) && secrets.contain_binding(&binding.id).await? =>
            {
                return Ok(Some((CallResult::Done, String::new())));
            }
            Task::Bind(_)
                if is_sending
                    && instance.borrowed
                    && !self
                        .records
                        .owner_of(&instance.id)
                        .await?
                        .is_some_and(|owner| owner.record.has_usable_instance()) =>
            {
                let result = if operation.in_doubt { CallResult::Orphaned } else { CallResult::Rejected };
                return Ok(Some((result, "the claim that owns the instance is deprovisioning it".into())));
            }
            Task::Unbind { id } if is_sending && self.can_write(record) => {
                secrets.remove_both(operation.cleanup.then_some(id)).await?;
            }
            Task::Deprovision if is_sending && !operation.cleanup => {
                let borrows = |it: &&Record| it.is_active() && it.instance.as_ref().is_some_and(|it| it.borrowed);
                let sharing = self.records.list_by_label(keys::INSTANCE_ID, &instance.id).await?;
                if let Some(borrower) = sharing.iter().map(|stored| &stored.record).find(borrows) {
                    let result = CallResult::Retry { in_doubt: operation.in_doubt, retry_after: SignedDuration::ZERO };
                    return Ok(Some((result, format!("the claim {} still shares the instance", borrower.claim.name))));
                }
            }
            _ => {}
        }
        Ok(None)
    }

    async fn report_result(&self, record: &Record, operation: &Operation, result: &CallResult, why: &str) {
        let (claim, verb) = (format!("{}/{}", record.namespace.name, record.claim.name), operation.verb());
        let (instance, binding) = (record.instance_id(), operation.task.binding_id());
        let event = match result {
            CallResult::NextStage(_) | CallResult::InProgress { .. } => return,
            CallResult::Done => {
                tracing::info!(claim, instance, binding, "{verb} succeeded");
                let is_rotation = operation.task.creates() && record.binding.is_some();
                is_rotation.then(|| Event::normal("Rotated", "the Secrets hold the credentials of a new binding"))
            }
            _ => {
                tracing::warn!(claim, instance, binding, "cannot {verb}: {why}");
                let is_retried = operation.is_renewal
                    || matches!(result, CallResult::Retry { .. } | CallResult::Resend | CallResult::Replace);
                is_retried.then(|| Event::warning("Retrying", format!("cannot {verb}: {why}")))
            }
        };
        if let Some(event) = event.filter(|_| self.claim_of(record).is_some() && self.can_write(record)) {
            self.record_event(event).await;
        }
    }
}
