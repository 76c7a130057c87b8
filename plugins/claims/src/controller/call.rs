//! Makes the call that a record's operation is due for. The record is stored before it, and after it.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use podsmith_control::{Action, Error, Event};

use super::Stop;
use super::case::Case;
use super::records::Stored;
use crate::broker::{Outcome, Reply, Request};
use crate::keys;
use crate::machine::{ClaimAction, State};
use crate::record::{Circumstances, Instance, Operation, Record, Stage, Standing, Task, Validity, Verdict, judge};

impl Case<'_> {
    /// Stores and shows the record, makes a call if one is due, and says when the next may be.
    pub async fn carry_on(&mut self, stored: &mut Stored, action: ClaimAction) -> Result<Action, Error> {
        let (record, now) = (&mut stored.record, Timestamp::now());
        let is_renewed = record.standing == Standing::Held && !action.removes() && self.can_write(record);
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
        self.show(Some(&stored.record), action).await?;

        let (Some(mut operation), Some(instance)) = (call, &stored.record.instance) else {
            return Ok(due.map_or(Action::AwaitChange, |due| Action::Requeue(due.duration_since(now).unsigned_abs())));
        };
        let (verdict, why) = self.attempt(&stored.record, instance, &mut operation).await?;
        stored.record.operation.iter_mut().for_each(|stored| stored.task = operation.task.clone());
        self.announce(&stored.record, &operation, &verdict, &why).await;
        stored.record.settle(verdict, why, self.plugin.rotation_grace, Timestamp::now());
        self.records.save(stored).await?;
        Ok(Action::Requeue(Duration::ZERO))
    }

    /// Calls the instance's broker, without holding one of the queue's workers.
    pub async fn ask(&self, instance: &Instance, request: &Request) -> Reply {
        let Some(broker) = self.plugin.brokers.get(&instance.broker) else {
            let why = format!("the broker {} is no longer in podsmith's config", instance.broker);
            return Reply::unanswered(Outcome::Misconfigured, why);
        };
        self.context.without_worker_slot(broker.call(self.context.client(), request)).await
    }

    /// A bind that is done gets its validity.
    async fn attempt(
        &self,
        record: &Record,
        instance: &Instance,
        operation: &mut Operation,
    ) -> Result<(Verdict, String), Error> {
        if let Some(settled) = self.prepare(record, instance, operation).await? {
            if let (Verdict::Done, Task::Bind(binding)) = (&settled.0, &mut operation.task) {
                binding.validity = Some(self.secrets_of(record).validity().await?);
            }
            return Ok(settled);
        }
        let Operation { task, stage, predecessor, .. } = &*operation;
        let request = Request::new(&record.namespace, instance, task, stage).succeeding(predecessor.as_deref());
        let reply = self.ask(instance, &request).await;
        let broker = self.plugin.brokers.get(&instance.broker);
        let limit = broker.map_or(SignedDuration::from_hours(24), |it| it.polling_limit(instance.max_polling_seconds));
        let known = Circumstances {
            is_repeat: operation.in_doubt,
            is_unattended: operation.cleanup || record.standing != Standing::Held,
            can_fetch: instance.bindings_retrievable,
            time_left: limit - Timestamp::now().duration_since(operation.since),
        };
        let (verdict, mut why) = (judge(task, stage, &reply, known), reply.description);
        if *stage != Stage::Send && !known.time_left.is_positive() {
            why = format!("not finished in {} s; {why}", limit.as_secs());
        }
        if let (Verdict::Done, Task::Bind(binding), Standing::Held) = (&verdict, &mut operation.task, record.standing) {
            let body = reply.body.unwrap_or_default();
            binding.validity = Some(Validity::from_metadata(&body.metadata, Timestamp::now()));
            match self.secrets_of(record).write(instance, binding, &body.credentials.unwrap_or_default()).await {
                Ok(()) => {}
                Err(Stop::Error(error)) => return Err(error),
                Err(Stop::Mistake(why) | Stop::Obstacle(_, why)) => return Ok((Verdict::Orphan, why)),
            }
        }
        Ok((verdict, why))
    }

    /// Does what has to come before a call, which may settle the matter without one.
    ///
    /// A borrower and an owner each store their intent and then read the other's, so one of them gives way.
    async fn prepare(
        &self,
        record: &Record,
        instance: &Instance,
        operation: &Operation,
    ) -> Result<Option<(Verdict, String)>, Error> {
        let (secrets, is_sending) = (self.secrets_of(record), operation.stage == Stage::Send);
        match &operation.task {
            Task::Bind(binding)
                if operation.in_doubt && self.can_write(record) && secrets.hold(&binding.id).await? =>
            {
                return Ok(Some((Verdict::Done, String::new())));
            }
            Task::Bind(_)
                if is_sending
                    && instance.borrowed
                    && !self.owner_of(&instance.id).await?.is_some_and(|owner| owner.record.has_usable_instance()) =>
            {
                let verdict = if operation.in_doubt { Verdict::Orphan } else { Verdict::Refused };
                return Ok(Some((verdict, "the instance's own claim is deprovisioning it".into())));
            }
            Task::Unbind { id } if is_sending && self.can_write(record) => {
                secrets.remove_both(operation.cleanup.then_some(id)).await?;
            }
            Task::Deprovision if is_sending && !operation.cleanup => {
                let borrows = |it: &&Record| it.is_active() && it.instance.as_ref().is_some_and(|it| it.borrowed);
                let sharing = self.records.labelled(keys::INSTANCE_ID, &instance.id).await?;
                if let Some(borrower) = sharing.iter().map(|stored| &stored.record).find(borrows) {
                    let verdict = Verdict::Again { in_doubt: operation.in_doubt, retry_after: SignedDuration::ZERO };
                    return Ok(Some((verdict, format!("the claim {} still shares the instance", borrower.claim.name))));
                }
            }
            _ => {}
        }
        Ok(None)
    }

    async fn announce(&self, record: &Record, operation: &Operation, verdict: &Verdict, why: &str) {
        let (claim, verb) = (format!("{}/{}", record.namespace.name, record.claim.name), operation.verb());
        let (instance, binding) = (record.instance_id(), operation.task.binding_id());
        let event = match verdict {
            Verdict::Enter(_) | Verdict::Running { .. } => return,
            Verdict::Done => {
                tracing::info!(claim, instance, binding, "{verb} succeeded");
                let is_rotation = operation.task.creates() && record.binding.is_some();
                is_rotation.then(|| Event::normal("Rotated", "the Secrets hold the credentials of a new binding"))
            }
            _ => {
                tracing::warn!(claim, instance, binding, "cannot {verb}: {why}");
                let is_retried = operation.is_renewal
                    || matches!(verdict, Verdict::Again { .. } | Verdict::Resend | Verdict::Replace);
                is_retried.then(|| Event::warning("Retrying", format!("cannot {verb}: {why}")))
            }
        };
        if let Some(event) = event.filter(|_| self.claim_of(record).is_some() && self.can_write(record)) {
            self.tell(event).await;
        }
    }
}
