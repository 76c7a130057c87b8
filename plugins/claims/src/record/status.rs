//! A record in steward's words.

use jiff::Timestamp;

use super::{Record, Stage, Task};
use crate::claim::Status;
use crate::machine::ClaimAction;

impl Record {
    /// The claim's `status` and `status-description`.
    pub fn status(&self, action: ClaimAction) -> (Status, String) {
        let ((status, description), now) = (self.status_of_step(action), Timestamp::now());
        match self.credentials_problem(now) {
            Some(problem) if status == Status::Bound && self.validity().has_expired(now) => (Status::Failed, problem),
            Some(problem) if status == Status::Bound => (Status::Bound, problem),
            _ => (status, description),
        }
    }

    fn status_of_step(&self, action: ClaimAction) -> (Status, String) {
        let Some(operation) = &self.operation else {
            return match &self.failure {
                Some(failure) => (Status::Failed, failure.description.clone()),
                None => (self.status_at_rest(action), String::new()),
            };
        };
        // A failure shows once its orphan is gone, or has turned out to be hard to remove.
        match &self.failure {
            Some(failure) if operation.stage == Stage::Parked || operation.is_renewal => {
                return (Status::Failed, failure.description.clone());
            }
            Some(failure) if operation.setbacks > 0 => {
                let description = format!("{}; not cleaned up yet. {}", failure.description, operation.note);
                return (Status::Failed, description.trim_end().to_owned());
            }
            _ => {}
        }
        let is_async = matches!(operation.stage, Stage::Poll { .. });
        let status = match (&operation.task, operation.cleanup) {
            (Task::Provision, _) if is_async => Status::ProvisioningAsync,
            (Task::Provision, _) | (Task::Deprovision, true) => Status::Provisioning,
            (Task::Bind(_), _) | (Task::Unbind { .. }, true) if self.binding.is_some() => Status::Bound,
            (Task::Bind(_), _) | (Task::Unbind { .. }, true) => Status::Binding,
            (Task::Unbind { .. }, false) => Status::Unbinding,
            (Task::Deprovision, false) if is_async => Status::DeprovisioningAsync,
            (Task::Deprovision, false) => Status::Deprovisioning,
        };
        (status, operation.note.clone())
    }

    fn status_at_rest(&self, action: ClaimAction) -> Status {
        match (&self.instance, &self.binding) {
            (None, _) => Status::Deprovisioned,
            (_, Some(_)) => Status::Bound,
            _ if action.removes() => Status::Unbound,
            _ => Status::Provisioned,
        }
    }
}
