//! A claim's stored state: a JSON document, in a ConfigMap in podsmith's namespace.
//!
//! Later releases have to read these records. A field may be added with a default; any other change to the JSON needs a
//! new `version`. That is why some fields and variants have a `serde(rename)`.

mod operation;
mod renewal;
#[cfg(test)]
mod tests;
mod transition;
mod validity;

use jiff::Timestamp;
use podsmith_api::json::text;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use operation::{CallResult, Operation, Stage, Task};
pub use validity::Validity;

use crate::state_machine::State;
use renewal::RenewalRetry;

/// The ConfigMap's one key.
pub const KEY: &str = "record.json";
const VERSION: u32 = 1;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    version: u32,
    pub namespace: ObjectRef,
    /// The claim that owns the record, or owned it last.
    pub claim: ObjectRef,
    #[serde(rename = "standing")]
    pub phase: Phase,
    pub deletion_policy: DeletionPolicy,
    /// Set before the provision request is sent, and cleared only when the instance is certainly gone.
    pub instance: Option<Instance>,
    /// The ids of recently removed instances, which the claim's `instance-id` may still show.
    pub former_instances: Vec<String>,
    /// The binding whose credentials were last written to the Secrets.
    pub binding: Option<Binding>,
    /// Bindings that were replaced, and have yet to be unbound.
    pub retired: Vec<RetiredBinding>,
    #[serde(rename = "delivery")]
    pub target: SecretTarget,
    pub operation: Option<Operation>,
    /// How many times in a row an instance or a binding was discarded and created again under a new id.
    pub replacements: u32,
    pub failure: Option<Failure>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    renewal_retry: Option<RenewalRetry>,
}

/// An object's name and uid. The uid distinguishes it from a later object of the same name.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ObjectRef {
    pub name: String,
    pub uid: String,
}

/// Where a record is in its life cycle.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Phase {
    /// The claim exists.
    #[serde(rename = "held")]
    Claimed,
    /// The claim is deleted, and the cleanup at the broker is not finished.
    #[serde(rename = "deleted")]
    Deleting,
    /// The instance has no claim and no binding.
    Retained,
    /// The claim is deleted, and the cleanup at the broker was given up.
    Abandoned,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum DeletionPolicy {
    Retain,
    Delete,
}

/// A service instance. It holds everything that requests need, so that a retry is identical to the first attempt.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Instance {
    pub id: String,
    pub name: String,
    pub broker: String,
    pub cluster_id: String,
    pub service_id: String,
    pub service_name: String,
    pub plan_id: String,
    pub plan_name: String,
    pub parameters: Map<String, Value>,
    pub bindable: bool,
    pub bindings_retrievable: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub binding_rotatable: bool,
    pub max_polling_seconds: Option<u32>,
    /// Another record owns the instance, and this one only binds to it.
    pub borrowed: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Binding {
    pub id: String,
    /// The value of `podsmith.dev/rotate` when the binding was created.
    pub rotation: Option<String>,
    /// `None` until a response with the credentials has been checked for expiry times.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub validity: Option<Validity>,
}

/// A replaced binding, which is unbound at `until`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RetiredBinding {
    pub id: String,
    pub until: Timestamp,
}

/// The claim's `target-name` and `binding-type`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SecretTarget {
    pub secret: String,
    pub binding_type: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    pub description: String,
    /// The claim's revision that failed. Any other revision is tried again.
    pub revision: String,
}

impl Record {
    pub fn new(namespace: ObjectRef, claim: ObjectRef, deletion_policy: DeletionPolicy, target: SecretTarget) -> Self {
        Self {
            version: VERSION,
            namespace,
            claim,
            phase: Phase::Claimed,
            deletion_policy,
            instance: None,
            former_instances: Vec::new(),
            binding: None,
            retired: Vec::new(),
            target,
            operation: None,
            replacements: 0,
            failure: None,
            renewal_retry: None,
        }
    }

    /// Reads the record in a ConfigMap.
    pub fn read(config_map: &Value) -> Result<Self, String> {
        let stored = text(&config_map["data"][KEY]);
        let json: Value = serde_json::from_str(stored).map_err(|error| format!("{KEY} is not JSON: {error}"))?;
        if json["version"] != VERSION {
            return Err(format!("it has version {}, and this podsmith reads version {VERSION}", json["version"]));
        }
        podsmith_api::decode(&json).map_err(|refusal| format!("{KEY}: {refusal}"))
    }

    /// Whether the controller still reconciles the record.
    pub fn is_active(&self) -> bool {
        matches!(self.phase, Phase::Claimed | Phase::Deleting)
    }

    pub fn instance_id(&self) -> Option<&str> {
        self.instance.as_ref().map(|instance| instance.id.as_str())
    }

    /// Whether the instance is provisioned, and is not being deprovisioned.
    pub fn has_usable_instance(&self) -> bool {
        let concerns_instance = |it: &Operation| matches!(it.task, Task::Provision | Task::Deprovision);
        self.instance.is_some() && !self.operation.as_ref().is_some_and(concerns_instance)
    }

    /// The record's state. It is never [`State::Stale`], which depends on the claim and its Secrets too.
    pub fn state(&self) -> State {
        if self.operation.as_ref().is_some_and(|operation| operation.stage != Stage::Parked) {
            State::Busy
        } else if self.failure.is_some() {
            State::Failed
        } else if self.binding.is_some() || !self.retired.is_empty() {
            State::Bound
        } else if self.instance.is_some() {
            State::Provisioned
        } else {
            State::Empty
        }
    }

    /// The ids of all bindings that the broker may have.
    pub fn binding_ids(&self) -> Vec<&str> {
        let mut ids: Vec<_> = self.retired.iter().map(|retired| retired.id.as_str()).collect();
        ids.extend(self.binding.as_ref().map(|binding| binding.id.as_str()));
        let pending = self.operation.as_ref().and_then(|operation| operation.task.binding_id());
        ids.extend(pending.filter(|id| !ids.contains(id)));
        ids
    }

    pub fn forget_instance(&mut self) {
        const MAX_FORMER_INSTANCES: usize = 8;
        self.former_instances.splice(..0, self.instance.take().map(|instance| instance.id));
        self.former_instances.truncate(MAX_FORMER_INSTANCES);
    }
}

/// An id for an instance or a binding.
pub fn new_id() -> String {
    uuid::Uuid::new_v4().to_string()
}
