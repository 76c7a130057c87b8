//! The two traits of a scheduler: how it marks a pod, and its group object if it has one.

use podsmith_api::{Cached, Cluster, Key, Patch, Pod, Resource, Result, Source};
use serde_json::Value;

use super::group::Group;
use super::spec::{Annotations, GroupSpec, PodShape};
use crate::metadata::Metadata;

/// One kind of gang scheduler.
pub trait Backend: Sync {
    /// Its name in the config.
    fn name(&self) -> &'static str;

    /// The entry that the config has for it by default.
    fn default_scheduler(&self) -> DefaultScheduler;

    /// Backends that share their group objects give the same name here.
    fn family(&self) -> &'static str {
        self.name()
    }

    /// The label or annotation in which a pod names its group. `None` if that is a field, which cannot change.
    fn group_key(&self) -> Option<Key>;

    /// The group that a pod names.
    fn group_of<'a>(&self, pod: Pod<'a>) -> Option<&'a str> {
        pod.get(&self.group_key()?)
    }

    /// Puts a pod into a group.
    fn join(&self, group: &str, patch: &mut Patch) {
        self.group_key().into_iter().for_each(|key| patch.set_key(&key, group));
    }

    /// The keys that make a pod wait for a group object, and that can be removed from a stored pod.
    fn membership_keys(&self) -> Vec<Key> {
        self.group_key().into_iter().filter(|_| !self.group_apis().is_empty()).collect()
    }

    /// For a scheduler without a group object: writes the group on `pod`. `members` are the pods that have to fit, as
    /// each shape and its count.
    fn describe_group(&self, _spec: &GroupSpec, _members: &[(&PodShape, u32)], _pod: &PodShape, _patch: &mut Patch) {}

    /// The versions of its group object, best first. Empty if it has none.
    fn group_apis(&self) -> &'static [&'static dyn GroupApi];

    /// What podsmith does about a group that the user names.
    fn named_groups(&self) -> NamedGroups {
        NamedGroups::NeverCreated
    }

    /// Whether a pod is the scheduler's own, and must be left alone.
    fn is_internal(&self, _pod: Pod<'_>) -> bool {
        false
    }

    /// A warning about a key of the scheduler's that will not do what the user expects.
    fn lint(&self, _metadata: Metadata<'_>) -> Option<String> {
        None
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

    /// The annotations of a pod or its owners that the scheduler reads from the group.
    fn inherited_annotations(&self, _metadata: Metadata<'_>) -> Annotations {
        Annotations::new()
    }

    /// Whether a group has a scheduling timeout.
    fn has_timeout(&self) -> bool {
        false
    }

    /// Whether pods that have succeeded count toward the minimum.
    fn counts_succeeded(&self) -> bool {
        false
    }

    /// Whether its own controller deletes a group once members have ended.
    fn deletes_ended_groups(&self) -> bool {
        false
    }

    /// Whether this `PodScheduled` message means that the scheduler will retry the pod only when its group changes.
    fn awaits_group_change(&self, _message: &str) -> bool {
        false
    }
}

impl dyn Backend {
    /// The version of its group object to use. Discovery is asked only if there is a choice.
    pub fn group_api(&self, cluster: Cluster<'_>) -> Result<Option<&'static dyn GroupApi>> {
        if let [only] = self.group_apis() {
            return Ok(Some(*only));
        }
        for api in self.group_apis() {
            if cluster.serves(api.resource())? {
                return Ok(Some(*api));
            }
        }
        Ok(None)
    }
}

/// One version of a scheduler's group object.
pub trait GroupApi: Sync {
    /// The groups that podsmith made.
    fn source(&self) -> &'static Source<Group>;

    fn resource(&self) -> Resource {
        self.source().erased().resource
    }

    /// The group's `spec`. A field that is `null` is removed, and one that is not listed is left to others.
    fn render(&self, spec: &GroupSpec) -> Value;

    /// The minimum of a stored group.
    fn minimum(&self, group: &Group) -> u32;

    /// Whether a stored field needs no change.
    fn is_current(&self, _field: &str, stored: &Value, wanted: &Value, _group: &Group) -> bool {
        stored == wanted
    }

    fn resizing(&self) -> Resizing {
        Resizing::Free
    }

    /// Whether [`render`](Self::render) reads [`GroupSpec::resources`], which take previews of the pods to compute.
    fn has_resources(&self) -> bool {
        false
    }

    /// Annotations that only podsmith writes on its groups, even on a group that has no record of them.
    fn owned_annotations(&self) -> &'static [&'static str] {
        &[]
    }

    /// The name of a redundant group that some versions of the scheduler create for a workload, and the fix.
    fn duplicate(&self, _workload_uid: &str) -> Option<(String, &'static str)> {
        None
    }
}

/// How a group's minimum may change. Unless it is free, the pods of a scale-up get a group of their own, a wave.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Resizing {
    Free,
    ShrinkOnly,
    Never,
}

/// An entry of the default config.
pub struct DefaultScheduler {
    /// The usual `schedulerName`.
    pub name: &'static str,
    pub opt_in: bool,
}

/// Whether podsmith creates a group that the user names.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum NamedGroups {
    AlwaysCreated,
    /// Only if the pod has podsmith's keys too.
    CreatedOnRequest,
    NeverCreated,
}

/// How a scheduler's queues are named and found.
pub struct Queues {
    /// Where the scheduler's users name one.
    pub key: Key,
    pub is_name: fn(&str) -> bool,
    /// Its Queue objects, if it has any.
    pub source: Option<&'static Source<Queue>>,
    /// The queue of a group that names none, unless the scheduler chooses.
    pub default: Option<&'static str>,
}

/// A Queue object.
pub struct Queue {
    pub is_open: bool,
}

impl Cached for Queue {
    fn read(json: Value) -> Option<Self> {
        Some(Self { is_open: json["status"]["state"].as_str().is_none_or(|state| state == "Open") })
    }
}
