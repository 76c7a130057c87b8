//! Labels and annotations: how a plugin declares its own, and those that belong to the core.

use crate::{Path, path};

/// What every key of podsmith starts with.
pub const PREFIX: &str = "podsmith.dev/";

/// Names the containers that an executor or a claim applies to, in place of the first.
pub const CONTAINERS: Key = Key::annotation("podsmith.dev/containers", Reach::Copied);
/// Makes a pod or PersistentVolumeClaim fail closed, even if none of its other fields asks for a plugin.
pub const REQUIRED: Key = Key::label("podsmith.dev/required", Reach::Mark);
/// Lists the plugins that changed a pod. Anyone can write it, so do not base a decision on it.
pub const MUTATED_BY: Key = Key::annotation("podsmith.dev/mutated-by", Reach::Mark);
/// Puts a workload into podsmith's caches.
pub const MANAGED: Key = Key::label("podsmith.dev/managed", Reach::Mark);
/// On a workload that has an older revision without podsmith's keys in its pod template. An update that drops those
/// keys may then be a `kubectl rollout undo`, and must not get them back.
pub const ADOPTED: Key = Key::annotation("podsmith.dev/adopted", Reach::Mark);
/// Lists the keys of a template that podsmith copied from the workload.
pub const COPIED: Key = Key::annotation("podsmith.dev/copied", Reach::Mark);
/// A digest of each value in [`COPIED`]. If a value no longer matches, the user has overwritten the copy.
pub const COPIED_DIGESTS: Key = Key::annotation("podsmith.dev/copied-digests", Reach::Mark);
/// On a workload: a JSON map from each copied key that was edited while the template had no copy, to its value before
/// that edit or `null`. Revisions without a copy keep that value, so that `kubectl rollout undo` undoes the edit.
pub const PREVIOUS_VALUES: Key = Key::annotation("podsmith.dev/previous-values", Reach::Mark);

/// A label or an annotation that podsmith knows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Key {
    /// The whole key, such as `podsmith.dev/executor`.
    pub name: &'static str,
    /// Label or annotation. An object that has it in the other place is refused.
    pub place: Place,
    /// How it gets from a workload to the pods.
    pub reach: Reach,
}

/// The two maps of an object's metadata.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Place {
    /// `metadata.labels`
    Label,
    /// `metadata.annotations`
    Annotation,
}

/// How a key that is written on a workload reaches its pods.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reach {
    /// The core copies it into the pod template, so changing it rolls the workload. If the template predates podsmith,
    /// the core copies it onto each new pod.
    Copied,
    /// [`PodRequest::intent`](crate::PodRequest::intent) reads it from the owner, so changing it rolls nothing.
    Owner,
    /// It does not reach the pods: podsmith writes it, or only a controller reads it.
    Mark,
}

impl Key {
    /// Declares a label.
    pub const fn label(name: &'static str, reach: Reach) -> Self {
        Self { name, place: Place::Label, reach }
    }

    /// Declares an annotation.
    pub const fn annotation(name: &'static str, reach: Reach) -> Self {
        Self { name, place: Place::Annotation, reach }
    }

    /// The key's path in a pod. When a workload is refused, the core rewrites this to where the user wrote the key.
    pub fn field(&self) -> Path {
        path!["metadata", self.place.map(), self.name]
    }
}

impl Place {
    /// The field's name under `metadata`.
    pub const fn map(self) -> &'static str {
        match self {
            Self::Label => "labels",
            Self::Annotation => "annotations",
        }
    }
}
