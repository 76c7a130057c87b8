//! A custom resource, as it is read from the cluster.

use std::sync::OnceLock;

use serde_json::Value;

use super::{Project, Role, roles};
use crate::{Cached, Object};

/// A custom resource without its `managedFields`.
#[derive(Debug)]
pub struct CustomObject {
    json: Value,
    /// Found once, because the preview of each role reads all of them.
    roles: OnceLock<Vec<Role>>,
}

impl CustomObject {
    /// Its metadata, and the raw object.
    pub fn object(&self) -> Object<'_> {
        Object::new(&self.json)
    }

    pub(super) fn roles(&self, project: Project) -> &[Role] {
        self.roles.get_or_init(|| roles::of(project, self.object()))
    }
}

impl Cached for CustomObject {
    fn read(mut json: Value) -> Option<Self> {
        json.get_mut("metadata")?.as_object_mut()?.remove("managedFields");
        Some(Self { json, roles: OnceLock::new() })
    }
}
