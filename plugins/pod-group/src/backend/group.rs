//! What is cached of a scheduler's group object.

use podsmith_api::json::{items, text};
use podsmith_api::{Cached, Object, Place, Resource};
use serde_json::Value;

use crate::keys::{GANG, MANAGED_BY, PODSMITH, WOKEN_AT};

/// Selects the groups that are watched.
pub const MADE_BY_PODSMITH: &str = "app.kubernetes.io/managed-by=podsmith";
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// A group object, without its status.
#[derive(Debug, PartialEq, Eq)]
pub struct Group {
    pub name: Box<str>,
    pub uid: Box<str>,
    pub version: Version,
    /// For a wave's group, its gang's id.
    gang: Option<Box<str>>,
    /// Whether podsmith made it, and nobody has applied a manifest of their own over it.
    pub is_ours: bool,
    pub is_deleting: bool,
    pub owner: Option<GroupOwner>,
    annotations: Box<[(Box<str>, Box<str>)]>,
    /// As text, which takes a tenth of the memory.
    spec: Box<str>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct GroupOwner {
    pub kind: Box<str>,
    pub name: Box<str>,
    pub uid: Box<str>,
}

/// A `resourceVersion`. All compare equal, so that a write to an object's status alone triggers no reconciliation.
#[derive(Debug, Eq)]
pub struct Version(pub Box<str>);

impl Version {
    pub fn of(object: Object<'_>) -> Self {
        Self(text(&object.json()["metadata"]["resourceVersion"]).into())
    }
}

impl PartialEq for Version {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Group {
    pub fn spec(&self) -> Value {
        serde_json::from_str(&self.spec).unwrap_or_default()
    }

    /// The count that a JSON pointer names in the spec, or 0.
    pub fn count_at(&self, pointer: &str) -> u32 {
        self.spec().pointer(pointer).and_then(podsmith_api::json::count).unwrap_or(0)
    }

    pub fn annotation(&self, name: &str) -> Option<&str> {
        self.annotations.iter().find(|(known, _)| **known == *name).map(|(_, value)| &**value)
    }

    /// An annotation that holds a number.
    pub fn number(&self, name: &str) -> Option<u32> {
        self.annotation(name)?.parse().ok()
    }

    /// The name by which its gang's pods know the gang.
    pub fn gang(&self) -> &str {
        self.gang.as_deref().unwrap_or(&self.name)
    }

    pub fn is_owned_by(&self, resource: Resource, name: &str) -> bool {
        self.owner.as_ref().is_some_and(|owner| *owner.kind == *resource.kind && *owner.name == *name)
    }
}

impl Cached for Group {
    fn read(json: Value) -> Option<Self> {
        let object = Object::new(&json);
        let annotations =
            object.entries(Place::Annotation).filter(|(name, _)| ![LAST_APPLIED, WOKEN_AT].contains(name));
        let owner = object.controller();
        Some(Self {
            name: object.name().into(),
            uid: object.uid().into(),
            version: Version::of(object),
            gang: object.get(&GANG).map(Into::into),
            is_ours: object.label(MANAGED_BY) == Some(PODSMITH) && !was_applied(object),
            is_deleting: object.is_deleting(),
            owner: owner.map(|it| GroupOwner { kind: it.kind.into(), name: it.name.into(), uid: it.uid.into() }),
            annotations: annotations.map(|(name, value)| (name.into(), value.into())).collect(),
            spec: json["spec"].to_string().into(),
        })
    }

    fn index(&self) -> Vec<String> {
        vec![self.gang().to_owned()]
    }
}

/// Whether someone has applied a spec to it, client-side or server-side. podsmith itself only creates and patches.
fn was_applied(group: Object<'_>) -> bool {
    let mut managers = items(&group.json()["metadata"]["managedFields"]).iter();
    group.annotation(LAST_APPLIED).is_some()
        || managers.any(|manager| manager["operation"] == "Apply" && !manager["fieldsV1"]["f:spec"].is_null())
}
