//! Read-only views of raw JSON. Nothing is decoded into structs, so fields that podsmith does not know survive.

mod kind;
mod owner;
mod pod;
mod preview;
mod requests;
mod workload;

use serde_json::Value;

use crate::json::{Lookup, items, pairs, text};
use crate::{Key, Place};

pub use kind::WorkloadKind;
pub use owner::Owner;
pub(crate) use pod::{COMPLETION_INDEX, DEFAULT_SCHEDULER};
pub use pod::{Container, Pod};
pub(crate) use preview::default_requests;
pub use preview::{PodSet, Preview};
pub use requests::Requests;
pub use workload::Workload;

/// Any Kubernetes object, or a template. An absent, `null` or mistyped field reads as empty.
#[derive(Debug, Clone, Copy)]
pub struct Object<'a> {
    json: &'a Value,
    metadata: &'a Value,
}

/// An entry of `metadata.ownerReferences`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct OwnerRef<'a> {
    /// Such as `apps/v1`.
    pub api_version: &'a str,
    /// Such as `ReplicaSet`.
    pub kind: &'a str,
    /// The owner's name.
    pub name: &'a str,
    /// The owner's uid.
    pub uid: &'a str,
}

impl<'a> Object<'a> {
    /// Views a JSON value.
    pub fn new(json: &'a Value) -> Self {
        Self { json, metadata: json.at("metadata") }
    }

    /// The raw object. Indexing it by key never panics.
    pub fn json(self) -> &'a Value {
        self.json
    }

    /// `metadata.name`, which is empty while a pod has only `generateName`.
    pub fn name(self) -> &'a str {
        text(self.metadata.at("name"))
    }

    /// `metadata.generateName`
    pub fn generate_name(self) -> &'a str {
        text(self.metadata.at("generateName"))
    }

    /// `metadata.namespace`. In a request, use the context's namespace: a pod's may be empty.
    pub fn namespace(self) -> &'a str {
        text(self.metadata.at("namespace"))
    }

    /// `metadata.uid`, which is empty at creation.
    pub fn uid(self) -> &'a str {
        text(self.metadata.at("uid"))
    }

    /// Whether it is being deleted.
    pub fn is_deleting(self) -> bool {
        !self.metadata.at("deletionTimestamp").is_null()
    }

    /// The value of a declared key.
    pub fn get(self, key: &Key) -> Option<&'a str> {
        self.entry(key.place, key.name)
    }

    /// The value of any label.
    pub fn label(self, name: &str) -> Option<&'a str> {
        self.entry(Place::Label, name)
    }

    /// The value of any annotation.
    pub fn annotation(self, name: &str) -> Option<&'a str> {
        self.entry(Place::Annotation, name)
    }

    /// The value of a label or an annotation.
    pub fn entry(self, place: Place, name: &str) -> Option<&'a str> {
        self.metadata.at(place.map()).at(name).as_str()
    }

    /// All labels or all annotations, sorted by key.
    pub fn entries(self, place: Place) -> impl Iterator<Item = (&'a str, &'a str)> {
        pairs(self.metadata.at(place.map())).map(|(name, value)| (name.as_str(), text(value)))
    }

    /// The owner that controls it.
    pub fn controller(self) -> Option<OwnerRef<'a>> {
        // Every plugin calls this, and one pass over a reference is cheaper than five lookups in it.
        items(self.metadata.at("ownerReferences")).iter().find_map(|reference| {
            let (mut owner, mut is_controller) = (OwnerRef { api_version: "", kind: "", name: "", uid: "" }, false);
            for (key, value) in reference.as_object()? {
                match key.as_str() {
                    "apiVersion" => owner.api_version = text(value),
                    "kind" => owner.kind = text(value),
                    "name" => owner.name = text(value),
                    "uid" => owner.uid = text(value),
                    "controller" => is_controller = *value == true,
                    _ => {}
                }
            }
            is_controller.then_some(owner)
        })
    }
}

impl OwnerRef<'_> {
    /// Its kind, if it is one of Kubernetes' own workloads and not another project's kind of the same name.
    pub fn workload_kind(&self) -> Option<WorkloadKind> {
        WorkloadKind::of(self.api_version, self.kind)
    }
}
