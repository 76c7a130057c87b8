//! Takes a live claim one step towards its action.

use std::time::Duration;

use jiff::Timestamp;
use podsmith_control::{Action, Error, Event};

use super::case::Case;
use super::records::Stored;
use super::{Stop, sooner};
use crate::broker::{Outcome, Reply, Request};
use crate::claim::{Status, Wish};
use crate::machine::{self, ClaimAction, State, Step};
use crate::record::{Binding, Operation, Record, Stage, Task, Validity, new_id};

/// Bounds the bindings that are made while something keeps deleting a claim's Secrets.
const MAX_RETIRED: usize = 8;

impl Case<'_> {
    pub async fn serve(&mut self, mut stored: Option<Stored>) -> Result<Action, Error> {
        let Some(claim) = &self.claim else { return Ok(Action::AwaitChange) };
        let (revision, wish) = (claim.revision(), claim.wish());
        if let Some(stored) = &mut stored {
            stored.record.deletion_policy = claim.deletion_policy();
            stored.record.reconsider(&revision);
            self.set_finalizer(true).await?;
        } else if claim.is_immutable() {
            let problem = "immutable: podsmith cannot write the status; make the claim again without it";
            self.tell(Event::warning("ClaimFailed", problem)).await;
            return Ok(Action::AwaitChange);
        }

        let (action, pursued) = match wish {
            Ok(wish) => (wish.action, self.pursue(&wish, &revision, &mut stored).await),
            Err(mistake) => (ClaimAction::Create, Err(Stop::Mistake(mistake))),
        };
        let mut next = Action::AwaitChange;
        match pursued {
            Ok(()) => {}
            Err(Stop::Error(error)) => return Err(error),
            Err(Stop::Mistake(text)) => self.objection = Some((Status::Failed, text)),
            Err(Stop::Obstacle(status, text)) => {
                self.objection = Some((status, text));
                next = Action::Requeue(self.patience());
            }
        }
        match &mut stored {
            // Whatever is wrong with the claim, what is under way is seen to its end.
            Some(stored) => {
                if !action.removes() && !self.learn_validity(&mut stored.record).await {
                    next = sooner(next, Action::Requeue(self.patience()));
                }
                Ok(sooner(next, self.carry_on(stored, action).await?))
            }
            None => self.show(None, action).await.map(|()| next),
        }
    }

    /// Puts the machine's next step into the record.
    async fn pursue(&mut self, wish: &Wish, revision: &str, stored: &mut Option<Stored>) -> Result<(), Stop> {
        self.take_named_instance(wish, stored).await?;
        let mut state = stored.as_ref().map_or(State::Empty, |stored| stored.record.state());
        if let Some(Stored { record, .. }) = stored.as_ref().filter(|_| !wish.action.removes()) {
            if let Some(instance) = record.instance.as_ref().filter(|_| record.has_usable_instance()) {
                wish.check_against(instance).map_err(Stop::Mistake)?;
            }
            state = match (state, &record.binding) {
                (State::Bound, Some(binding)) if self.is_stale(record, binding, wish).await? => State::Stale,
                // Only bindings that an abandoned claim left, which go by themselves.
                (State::Bound, None) => State::Provisioned,
                _ => state,
            };
        }
        match (machine::next(state, wish.action), stored.as_mut()) {
            (Step::Provision, _) => self.order(wish, revision, stored).await,
            (Step::Refuse, _) => {
                Err(Stop::Mistake("instance-id: is missing, and this action needs an instance; use create".into()))
            }
            (Step::Bind | Step::Renew, Some(Stored { record, .. })) => self.bind(record, wish, revision).await,
            (step, Some(Stored { record, .. })) => {
                begin_removal(record, step, revision);
                Ok(())
            }
            (_, None) => Ok(()),
        }
    }

    async fn is_stale(&self, record: &Record, binding: &Binding, wish: &Wish) -> Result<bool, Error> {
        Ok(wants_rotation(binding, wish)
            || record.delivery != wish.delivery
            || !self.secrets_of(record).hold(&binding.id).await?)
    }

    async fn bind(&self, record: &mut Record, wish: &Wish, revision: &str) -> Result<(), Stop> {
        if record.instance.as_ref().is_some_and(|instance| !instance.bindable) {
            return Err(not_bindable());
        }
        let secrets = self.secrets(&record.claim, &wish.delivery);
        secrets.check_free().await?;
        let restored = match record.binding.as_ref().filter(|binding| !wants_rotation(binding, wish)) {
            Some(binding) => self.restore(record, binding, wish).await?,
            None => None,
        };
        if restored.is_none() && record.retired.len() >= MAX_RETIRED {
            let text = format!("{MAX_RETIRED} earlier bindings are in their grace period; waiting for one to end");
            return Err(Stop::Obstacle(Status::Bound, text));
        }
        if record.delivery.secret != wish.delivery.secret {
            secrets.take_over(&record.delivery.secret).await?;
        }
        record.delivery = wish.delivery.clone();
        if restored.is_some() {
            record.binding = restored;
        } else {
            let task = Task::Bind(Binding { id: new_id(), rotation: wish.rotation.clone(), validity: None });
            record.operation = Some(Operation::new(task, revision, Timestamp::now()));
        }
        Ok(())
    }

    /// Writes the Secrets again, if the broker will repeat the binding's credentials. Returns the binding as it is now.
    async fn restore(&self, record: &Record, binding: &Binding, wish: &Wish) -> Result<Option<Binding>, Stop> {
        let (Some(instance), Some(reply)) = (&record.instance, self.fetch_binding(record).await) else {
            return Ok(None);
        };
        if reply.may_pass() {
            return Err(Stop::Obstacle(Status::Binding, format!("cannot fetch the binding: {}", reply.description)));
        }
        let body = reply.body.filter(|body| reply.outcome == Outcome::Http(200) && body.has_credentials());
        let Some(body) = body else { return Ok(None) };
        let fetched = Validity::from_metadata(&body.metadata, Timestamp::now());
        // The renewal stays where it was, unless the broker states another expiry.
        let known = binding
            .validity
            .filter(|it| it.renew_at.is_some() && fetched.expires_at.is_none_or(|at| it.expires_at == Some(at)));
        let binding = Binding { validity: known.or(Some(fetched)), ..binding.clone() };
        let credentials = body.credentials.unwrap_or_default();
        self.secrets(&record.claim, &wish.delivery).write(instance, &binding, &credentials).await?;
        Ok(Some(binding))
    }

    /// Asks for the times of a binding whose record has none. Returns false if that has to be tried again.
    async fn learn_validity(&self, record: &mut Record) -> bool {
        if record.state() == State::Busy || record.binding.as_ref().is_none_or(|binding| binding.validity.is_some()) {
            return true;
        }
        let (Some(reply), Some(binding)) = (self.fetch_binding(record).await, &mut record.binding) else { return true };
        if !reply.may_pass() {
            let body = reply.body.filter(|_| reply.outcome == Outcome::Http(200)).unwrap_or_default();
            binding.validity = Some(Validity::from_metadata(&body.metadata, Timestamp::now()));
        }
        binding.validity.is_some()
    }

    /// `None` if there is no binding, or its service does not let one be fetched.
    async fn fetch_binding(&self, record: &Record) -> Option<Reply> {
        let instance = record.instance.as_ref().filter(|instance| instance.bindings_retrievable)?;
        let task = Task::Bind(record.binding.clone()?);
        Some(self.ask(instance, &Request::new(&record.namespace, instance, &task, &Stage::Fetch)).await)
    }

    /// How long to wait out an obstacle. It grows with the claim's age, which makes a backoff that needs no record.
    fn patience(&self) -> Duration {
        let created = self.claim.as_ref().and_then(|it| it.object().json()["metadata"]["creationTimestamp"].as_str());
        let age = created.and_then(|time| Some(Timestamp::now().duration_since(time.parse().ok()?)));
        (age.unwrap_or_default().unsigned_abs() / 2).clamp(Duration::from_secs(1), Duration::from_secs(30))
    }
}

/// Puts the step into the record, if it is one that takes something away.
pub fn begin_removal(record: &mut Record, step: Step, revision: &str) {
    let task = match (step, record.binding_ids().first()) {
        (Step::Unbind, Some(id)) => Task::Unbind { id: (*id).to_owned() },
        (Step::Deprovision, _) if record.instance.as_ref().is_some_and(|instance| instance.borrowed) => {
            return record.forget_instance();
        }
        (Step::Deprovision, _) => Task::Deprovision,
        _ => return,
    };
    record.operation = Some(Operation::new(task, revision, Timestamp::now()));
}

pub fn not_bindable() -> Stop {
    Stop::Mistake("action: this plan cannot be bound; use provision, or another plan".into())
}

fn wants_rotation(binding: &Binding, wish: &Wish) -> bool {
    wish.rotation.is_some() && wish.rotation != binding.rotation
}
