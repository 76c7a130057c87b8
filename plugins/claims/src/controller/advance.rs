//! Advances a live claim one step towards its action.

use std::time::Duration;

use jiff::Timestamp;
use podsmith_control::{Action, Error, Event};

use super::context::ClaimContext;
use super::earliest;
use super::error::ClaimError;
use super::store::StoredRecord;
use crate::broker::{Outcome, Request, Response};
use crate::claim::ClaimSpec;
use crate::record::{Binding, Operation, Record, Stage, Task, Validity, new_id};
use crate::state_machine::{self, ClaimAction, State, Transition};
use crate::status::Status;

/// Limits how many bindings pile up while something keeps deleting a claim's Secrets.
const MAX_RETIRED: usize = 8;

impl ClaimContext<'_> {
    pub async fn advance(&mut self, mut stored: Option<StoredRecord>) -> Result<Action, Error> {
        let Some(claim) = &self.claim else { return Ok(Action::AwaitChange) };
        let (revision, spec) = (claim.revision(), claim.spec());
        if let Some(stored) = &mut stored {
            stored.record.deletion_policy = claim.deletion_policy();
            stored.record.observe_revision(&revision);
            self.set_finalizer(true).await?;
        } else if claim.is_immutable() {
            let problem =
                "immutable: podsmith cannot write the status of an immutable ConfigMap; create it without this field";
            self.record_event(Event::warning("ClaimFailed", problem)).await;
            return Ok(Action::AwaitChange);
        }

        let (action, planned) = match spec {
            Ok(spec) => (spec.action, self.plan_transition(&spec, &revision, &mut stored).await),
            Err(problem) => (ClaimAction::Create, Err(ClaimError::InvalidSpec(problem))),
        };
        let mut next = Action::AwaitChange;
        match planned {
            Ok(()) => {}
            Err(ClaimError::Other(error)) => return Err(error),
            Err(ClaimError::InvalidSpec(text)) => self.status_override = Some((Status::Failed, text)),
            Err(ClaimError::Blocked(status, text)) => {
                self.status_override = Some((status, text));
                next = Action::Requeue(self.recheck_delay());
            }
        }
        match &mut stored {
            // An operation in progress is finished even if the claim is now invalid or blocked.
            Some(stored) => {
                if !action.removes() && !self.fetch_missing_validity(&mut stored.record).await {
                    next = earliest(next, Action::Requeue(self.recheck_delay()));
                }
                Ok(earliest(next, self.run_operation(stored, action).await?))
            }
            None => self.update_status(None, action).await.map(|()| next),
        }
    }

    /// Asks the state machine for the next transition, and puts its operation into the record.
    async fn plan_transition(
        &mut self,
        spec: &ClaimSpec,
        revision: &str,
        stored: &mut Option<StoredRecord>,
    ) -> Result<(), ClaimError> {
        self.resolve_instance_id(spec, stored).await?;
        let mut state = stored.as_ref().map_or(State::Empty, |stored| stored.record.state());
        if let Some(StoredRecord { record, .. }) = stored.as_ref().filter(|_| !spec.action.removes()) {
            if let Some(instance) = record.instance.as_ref().filter(|_| record.has_usable_instance()) {
                spec.check_against(instance).map_err(ClaimError::InvalidSpec)?;
            }
            state = match (state, &record.binding) {
                (State::Bound, Some(binding)) if self.is_stale(record, binding, spec).await? => State::Stale,
                // There are only retired bindings from an abandoned claim, and those are unbound automatically.
                (State::Bound, None) => State::Provisioned,
                _ => state,
            };
        }
        match (state_machine::next(state, spec.action), stored.as_mut()) {
            (Transition::Provision, _) => self.begin_provision(spec, revision, stored).await,
            (Transition::Refuse, _) => Err(ClaimError::InvalidSpec(
                "instance-id: is missing, and this action needs an instance; use create".into(),
            )),
            (Transition::Bind | Transition::Renew, Some(StoredRecord { record, .. })) => {
                self.bind(record, spec, revision).await
            }
            (transition, Some(StoredRecord { record, .. })) => {
                record.begin_removal(transition, revision);
                Ok(())
            }
            (_, None) => Ok(()),
        }
    }

    async fn is_stale(&self, record: &Record, binding: &Binding, spec: &ClaimSpec) -> Result<bool, Error> {
        Ok(wants_rotation(binding, spec)
            || record.target != spec.target
            || !self.secrets_of(record).contain_binding(&binding.id).await?)
    }

    async fn bind(&self, record: &mut Record, spec: &ClaimSpec, revision: &str) -> Result<(), ClaimError> {
        if record.instance.as_ref().is_some_and(|instance| !instance.bindable) {
            return Err(ClaimError::not_bindable());
        }
        let secrets = self.secrets(&record.claim, &spec.target);
        secrets.check_free().await?;
        let restored = match record.binding.as_ref().filter(|binding| !wants_rotation(binding, spec)) {
            Some(binding) => self.restore(record, binding, spec).await?,
            None => None,
        };
        if restored.is_none() && record.retired.len() >= MAX_RETIRED {
            let text = format!("{MAX_RETIRED} earlier bindings are in their grace period; waiting for one to end");
            return Err(ClaimError::Blocked(Status::Bound, text));
        }
        if record.target.secret != spec.target.secret {
            secrets.move_from(&record.target.secret).await?;
        }
        record.target = spec.target.clone();
        if restored.is_some() {
            record.binding = restored;
        } else {
            let task = Task::Bind(Binding { id: new_id(), rotation: spec.rotation.clone(), validity: None });
            record.operation = Some(Operation::new(task, revision, Timestamp::now()));
        }
        Ok(())
    }

    /// Fetches the binding's credentials and writes the Secrets again. Returns the updated binding, or `None` if the
    /// broker cannot return the credentials.
    async fn restore(
        &self,
        record: &Record,
        binding: &Binding,
        spec: &ClaimSpec,
    ) -> Result<Option<Binding>, ClaimError> {
        let (Some(instance), Some(response)) = (&record.instance, self.fetch_binding(record).await) else {
            return Ok(None);
        };
        if response.is_transient() {
            return Err(ClaimError::Blocked(
                Status::Binding,
                format!("cannot fetch the binding: {}", response.description),
            ));
        }
        let body = response.body.filter(|body| response.outcome == Outcome::Http(200) && body.has_credentials());
        let Some(body) = body else { return Ok(None) };
        let fetched = Validity::from_metadata(&body.metadata, Timestamp::now());
        // Keep the scheduled renewal time, unless the broker gives a different expiry.
        let known = binding
            .validity
            .filter(|it| it.renew_at.is_some() && fetched.expires_at.is_none_or(|at| it.expires_at == Some(at)));
        let binding = Binding { validity: known.or(Some(fetched)), ..binding.clone() };
        let credentials = body.credentials.unwrap_or_default();
        self.secrets(&record.claim, &spec.target).write(instance, &binding, &credentials).await?;
        Ok(Some(binding))
    }

    /// Fetches the expiry of a binding whose record has none. Returns false if that has to be retried.
    async fn fetch_missing_validity(&self, record: &mut Record) -> bool {
        if record.state() == State::Busy || record.binding.as_ref().is_none_or(|binding| binding.validity.is_some()) {
            return true;
        }
        let (Some(response), Some(binding)) = (self.fetch_binding(record).await, &mut record.binding) else {
            return true;
        };
        if !response.is_transient() {
            let body = response.body.filter(|_| response.outcome == Outcome::Http(200)).unwrap_or_default();
            binding.validity = Some(Validity::from_metadata(&body.metadata, Timestamp::now()));
        }
        binding.validity.is_some()
    }

    /// Returns `None` if there is no binding, or if its service lacks `bindings_retrievable`.
    async fn fetch_binding(&self, record: &Record) -> Option<Response> {
        let instance = record.instance.as_ref().filter(|instance| instance.bindings_retrievable)?;
        let task = Task::Bind(record.binding.clone()?);
        Some(self.call_broker(instance, &Request::new(&record.namespace, instance, &task, &Stage::Fetch)).await)
    }

    /// How long to wait before checking a blocked claim again. It grows with the claim's age, which gives a backoff
    /// without stored state.
    fn recheck_delay(&self) -> Duration {
        let created = self.claim.as_ref().and_then(|it| it.object().json()["metadata"]["creationTimestamp"].as_str());
        let age = created.and_then(|time| Some(Timestamp::now().duration_since(time.parse().ok()?)));
        (age.unwrap_or_default().unsigned_abs() / 2).clamp(Duration::from_secs(1), Duration::from_secs(30))
    }
}

fn wants_rotation(binding: &Binding, spec: &ClaimSpec) -> bool {
    spec.rotation.is_some() && spec.rotation != binding.rotation
}
