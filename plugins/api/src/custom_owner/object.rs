//! A custom resource, as it is read from the cluster.

use serde_json::Value;

use crate::{Cached, Object};

/// A custom resource without its `managedFields`.
#[derive(Debug)]
pub struct CustomObject(Value);

impl CustomObject {
    /// Its metadata, and the raw object.
    pub fn object(&self) -> Object<'_> {
        Object::new(&self.0)
    }
}

impl Cached for CustomObject {
    fn read(mut json: Value) -> Option<Self> {
        json.get_mut("metadata")?.as_object_mut()?.remove("managedFields");
        Some(Self(json))
    }
}
