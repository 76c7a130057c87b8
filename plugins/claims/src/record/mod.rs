//! What podsmith knows of a claim: a JSON document, in a ConfigMap in podsmith's namespace.
//!
//! Records outlive releases. A field may be added with a default; any other change needs a new `version`.

mod operation;
mod renewal;
mod status;
#[cfg(test)]
mod tests;
mod validity;
mod verdict;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use operation::{Operation, Stage, Task};
pub use validity::Validity;
pub use verdict::{Circumstances, Verdict, judge};

use crate::machine::State;
use renewal::RenewalRetry;

/// The ConfigMap's one key.
pub const KEY: &str = "record.json";
const VERSION: u32 = 1;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    version: u32,
    pub namespace: Identity,
    /// The claim that has the record, or had it last.
    pub claim: Identity,
    pub standing: Standing,
    pub deletion_policy: Policy,
    /// Set from before the broker first hears of it, until it is certainly gone.
    pub instance: Option<Instance>,
    /// The latest instances that are gone, whose ids the claim may still show.
    pub former_instances: Vec<String>,
    /// The binding whose credentials were delivered last.
    pub binding: Option<Binding>,
    /// Bindings that were replaced, and have yet to be unbound.
    pub retired: Vec<Retired>,
    pub delivery: Delivery,
    pub operation: Option<Operation>,
    /// How often in a row something was given up and made again under a new id.
    pub replacements: u32,
    pub failure: Option<Failure>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    renewal_retry: Option<RenewalRetry>,
}

/// The uid tells an object from a later one of the same name.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    pub name: String,
    pub uid: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Standing {
    /// Its claim exists.
    Held,
    /// Its claim is deleted, and the broker has yet to follow.
    Deleted,
    /// The instance has no claim and no binding.
    Retained,
    /// Its claim is deleted, and whatever the broker still has was left there.
    Abandoned,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Policy {
    Retain,
    Delete,
}

/// All that a request needs, so that sending it again sends the same.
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
    /// The instance is another record's, and this one only binds to it.
    pub borrowed: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Binding {
    pub id: String,
    /// The value of `podsmith.dev/rotate` that it answers.
    pub rotation: Option<String>,
    /// `None` until an answer with its credentials has been looked at for times.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub validity: Option<Validity>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Retired {
    pub id: String,
    pub until: Timestamp,
}

/// Where the credentials go.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Delivery {
    pub secret: String,
    pub binding_type: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    pub description: String,
    /// The claim's revision that failed. Any other is tried.
    pub revision: String,
}

impl Record {
    pub fn new(namespace: Identity, claim: Identity, deletion_policy: Policy, delivery: Delivery) -> Self {
        Self {
            version: VERSION,
            namespace,
            claim,
            standing: Standing::Held,
            deletion_policy,
            instance: None,
            former_instances: Vec::new(),
            binding: None,
            retired: Vec::new(),
            delivery,
            operation: None,
            replacements: 0,
            failure: None,
            renewal_retry: None,
        }
    }

    /// Reads the record in a ConfigMap.
    pub fn read(config_map: &Value) -> Result<Self, String> {
        let text = config_map["data"][KEY].as_str().unwrap_or_default();
        let json: Value = serde_json::from_str(text).map_err(|error| format!("{KEY} is not JSON: {error}"))?;
        if json["version"] != VERSION {
            return Err(format!("it has version {}, and this podsmith reads version {VERSION}", json["version"]));
        }
        podsmith_api::decode(&json).map_err(|refusal| format!("{KEY}: {refusal}"))
    }

    /// Whether there is, or may come, work for it.
    pub fn is_active(&self) -> bool {
        matches!(self.standing, Standing::Held | Standing::Deleted)
    }

    pub fn instance_id(&self) -> Option<&str> {
        self.instance.as_ref().map(|instance| instance.id.as_str())
    }

    /// Whether the instance is known to exist, and is not on its way out.
    pub fn has_usable_instance(&self) -> bool {
        let concerns_instance = |it: &Operation| matches!(it.task, Task::Provision | Task::Deprovision);
        self.instance.is_some() && !self.operation.as_ref().is_some_and(concerns_instance)
    }

    /// Never [`State::Stale`], which takes a look at the claim and its Secrets.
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
        const REMEMBERED: usize = 8;
        self.former_instances.splice(..0, self.instance.take().map(|instance| instance.id));
        self.former_instances.truncate(REMEMBERED);
    }
}

/// An id for an instance or a binding.
pub fn new_id() -> String {
    uuid::Uuid::new_v4().to_string()
}
