//! What differs between gang schedulers.

mod coscheduling;
mod fluence;
mod volcano;

use std::collections::BTreeMap;

use podsmith_api::{Cached, Key, Patch, Requests, Source};
use serde_json::Value;

pub use coscheduling::Coscheduling;
pub use fluence::{Fluence, OBSOLETE_GROUP_LABEL};
pub use volcano::Volcano;

use crate::cache::Group;

/// Every backend.
pub static ALL: [&dyn Backend; 3] = [&Coscheduling, &Fluence, &Volcano];

/// One kind of gang scheduler: how a pod names its group, and what the group looks like.
pub trait Backend: Sync {
    /// Its name in the config.
    fn name(&self) -> &'static str;

    /// The group objects that podsmith made.
    fn groups(&self) -> &'static Source<Group>;

    /// Where a pod names its group.
    fn group_key(&self) -> Key;

    /// The group's `spec`. A field that is `null` is removed, and one that is not listed is left to others.
    fn spec(&self, spec: &Spec) -> Value;

    /// Puts a pod into a group.
    fn join(&self, group: &str, patch: &mut Patch) {
        patch.set_key(&self.group_key(), group);
    }

    /// Where the scheduler's users state a group's minimum.
    fn size_key(&self) -> Option<Key> {
        None
    }

    /// Whether each pod has to carry the minimum, under [`size_key`](Self::size_key).
    fn pods_carry_size(&self) -> bool {
        false
    }

    /// Its queues, if it has any.
    fn queues(&self) -> Option<Queues> {
        None
    }

    /// The annotations of a pod or workload that the scheduler reads from its group.
    fn passed_annotations(&self) -> &'static [&'static str] {
        &[]
    }

    /// Whether a group has a scheduling timeout.
    fn has_timeout(&self) -> bool {
        false
    }

    /// Whether pods that have succeeded count toward the minimum.
    fn counts_succeeded(&self) -> bool {
        false
    }

    /// Whether its users name a group and expect it to be made for them. Elsewhere they write the object themselves.
    fn users_expect_groups(&self) -> bool {
        false
    }

    /// Whether its own controller deletes a group once members have ended.
    fn deletes_ended_groups(&self) -> bool {
        false
    }
}

/// A group, in terms that all schedulers share.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Spec {
    pub minimum: u32,
    pub resources: Requests,
    pub settings: Settings,
}

/// What passes through to a group, where the backend has it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Settings {
    pub queue: Option<String>,
    pub priority_class: Option<String>,
    pub timeout: Option<u32>,
    pub annotations: Passed,
}

/// The values of a backend's [`passed_annotations`](Backend::passed_annotations).
pub type Passed = BTreeMap<&'static str, String>;

impl Settings {
    /// These settings, with the other's in the gaps.
    #[must_use]
    pub fn or(self, other: Self) -> Self {
        Self {
            queue: self.queue.or(other.queue),
            priority_class: self.priority_class.or(other.priority_class),
            timeout: self.timeout.or(other.timeout),
            annotations: other.annotations.into_iter().chain(self.annotations).collect(),
        }
    }
}

/// How a scheduler's queues are found and named.
pub struct Queues {
    pub source: &'static Source<Queue>,
    /// Where the scheduler's users name one.
    pub key: Key,
    /// The one that a group is in when it names none.
    pub default: &'static str,
}

/// A queue.
pub struct Queue {
    pub is_open: bool,
}

impl Cached for Queue {
    fn read(json: Value) -> Option<Self> {
        Some(Self { is_open: json["status"]["state"].as_str().is_none_or(|state| state == "Open") })
    }
}
