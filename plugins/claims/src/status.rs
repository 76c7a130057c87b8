//! Maps a record to Deis steward's status values.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::record::{Record, Stage, Task};
use crate::state_machine::ClaimAction;

/// The values of a claim's `status` key.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Provisioning,
    ProvisioningAsync,
    Provisioned,
    Binding,
    Bound,
    Unbinding,
    Unbound,
    Deprovisioning,
    DeprovisioningAsync,
    Deprovisioned,
    Failed,
}

impl Record {
    /// The claim's `status` and `status-description`.
    pub fn status(&self, action: ClaimAction) -> (Status, String) {
        let ((status, description), now) = (self.operation_status(action), Timestamp::now());
        match self.credentials_problem(now) {
            Some(problem) if status == Status::Bound && self.validity().has_expired(now) => (Status::Failed, problem),
            Some(problem) if status == Status::Bound => (Status::Bound, problem),
            _ => (status, description),
        }
    }

    fn operation_status(&self, action: ClaimAction) -> (Status, String) {
        let Some(operation) = &self.operation else {
            return match &self.failure {
                Some(failure) => (Status::Failed, failure.description.clone()),
                None => (self.idle_status(action), String::new()),
            };
        };
        // Report a failure only once its orphan is cleaned up, or the cleanup is parked or failing.
        match &self.failure {
            Some(failure) if operation.stage == Stage::Parked || operation.is_renewal => {
                return (Status::Failed, failure.description.clone());
            }
            Some(failure) if operation.failures > 0 => {
                let description = format!("{}; not cleaned up yet. {}", failure.description, operation.message);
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
        (status, operation.message.clone())
    }

    fn idle_status(&self, action: ClaimAction) -> Status {
        match (&self.instance, &self.binding) {
            (None, _) => Status::Deprovisioned,
            (_, Some(_)) => Status::Bound,
            _ if action.removes() => Status::Unbound,
            _ => Status::Provisioned,
        }
    }
}
