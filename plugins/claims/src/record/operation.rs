//! An operation: one change at the broker, tracked from before its first request until it ends.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::Binding;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Operation {
    pub task: Task,
    pub stage: Stage,
    /// podsmith started it to remove an orphan or a retired binding.
    pub cleanup: bool,
    /// podsmith started it to replace a binding that is about to expire.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_renewal: bool,
    /// The binding that a renewal names as `predecessor_binding_id`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub predecessor: Option<String>,
    /// This stage's request may have reached the broker. The flag is saved before the request is sent.
    pub in_doubt: bool,
    /// The claim's revision that started the operation.
    pub revision: String,
    /// When this stage began.
    pub since: Timestamp,
    pub not_before: Timestamp,
    /// How many calls have failed.
    #[serde(rename = "setbacks")]
    pub failures: u32,
    /// The latest progress or error message.
    #[serde(rename = "note")]
    pub message: String,
    #[serde(default, skip_serializing_if = "Health::is_ok")]
    pub health: Health,
}

/// Whether an operation's latest call failed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Health {
    #[default]
    Ok,
    /// The latest call failed and will be repeated. The operation's message says why.
    Retrying,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum Task {
    Provision,
    Bind(Binding),
    Unbind { id: String },
    Deprovision,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum Stage {
    /// Send the PUT or DELETE.
    Send,
    /// Poll `last_operation` while the broker works.
    Poll { operation: Option<String> },
    /// The instance exists, but the response to its request was lost. Ask whether it is ready.
    Probe,
    /// The binding exists; get its credentials.
    Fetch,
    /// A cleanup that waits until the claim is edited or deleted.
    Parked,
}

/// What a broker's response means for an operation.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum CallResult {
    Done,
    /// Continue the operation at this stage.
    NextStage(Stage),
    /// The broker is working on the operation.
    InProgress {
        retry_after: Option<SignedDuration>,
    },
    /// Make the same call later.
    Retry {
        in_doubt: bool,
        retry_after: SignedDuration,
    },
    /// Send the DELETE again later.
    Resend,
    /// The call failed and changed nothing.
    Rejected,
    /// The call failed, and may have created something. That is deleted once the claim is edited or deleted.
    Ambiguous,
    /// The call failed. Delete whatever it may have created.
    Orphaned,
    /// A response was lost for good. Delete whatever the call may have created, and start over with a new id.
    Replace,
}

impl Health {
    fn is_ok(&self) -> bool {
        *self == Self::Ok
    }
}

impl Task {
    pub fn creates(&self) -> bool {
        matches!(self, Self::Provision | Self::Bind(_))
    }

    pub fn binding_id(&self) -> Option<&str> {
        match self {
            Self::Bind(Binding { id, .. }) | Self::Unbind { id } => Some(id),
            Self::Provision | Self::Deprovision => None,
        }
    }

    fn verb(&self) -> &'static str {
        match self {
            Self::Provision => "provision",
            Self::Bind(_) => "bind",
            Self::Unbind { .. } => "unbind",
            Self::Deprovision => "deprovision",
        }
    }
}

impl Operation {
    pub fn new(task: Task, revision: &str, now: Timestamp) -> Self {
        Self {
            task,
            stage: Stage::Send,
            cleanup: false,
            is_renewal: false,
            predecessor: None,
            in_doubt: false,
            revision: revision.to_owned(),
            since: now,
            not_before: now,
            failures: 0,
            message: String::new(),
            health: Health::Ok,
        }
    }

    /// The error of the latest call, if that call failed and will be repeated.
    pub fn retry_message(&self) -> Option<&str> {
        (self.health == Health::Retrying).then_some(&self.message)
    }

    pub fn verb(&self) -> &'static str {
        if self.is_renewal { "renew" } else { self.task.verb() }
    }

    /// The cleanup operation that deletes whatever this one may have created.
    pub(super) fn to_cleanup(&self, now: Timestamp) -> Self {
        let task = self.task.binding_id().map_or(Task::Deprovision, |id| Task::Unbind { id: id.to_owned() });
        Self { cleanup: true, ..Self::new(task, &self.revision, now) }
    }
}
