//! Other projects' kinds that own pods, such as a JobSet or a PyTorchJob. podsmith's keys work on them as on a workload.

mod kinds;
mod object;
mod preview;
mod project;
mod roles;

use std::fmt;
use std::sync::Arc;

use crate::{Key, Object, Pod, Resource};

pub use kinds::OwnerKind;
pub use object::CustomObject;
pub use project::{Project, labels};
pub use roles::{MAX_ROLES, Role, role_of};

/// The custom resource that a pod belongs to.
#[derive(Debug, Clone)]
pub struct CustomOwner {
    kind: OwnerKind,
    object: Arc<CustomObject>,
    /// The object's own controller, if podsmith knows that kind too: the TrainJob of a JobSet.
    parent: Option<Arc<CustomObject>>,
}

impl CustomOwner {
    /// From an object of this kind, and its controller.
    pub fn new(kind: OwnerKind, object: Arc<CustomObject>, parent: Option<Arc<CustomObject>>) -> Self {
        Self { kind, object, parent }
    }

    /// Its kind.
    pub fn kind(&self) -> &OwnerKind {
        &self.kind
    }

    /// Its place in the API.
    pub fn resource(&self) -> Resource {
        self.kind.resource()
    }

    /// Its metadata, and the raw object.
    pub fn object(&self) -> Object<'_> {
        self.object.object()
    }

    /// The object, and then its controller. A key on the first wins.
    pub fn objects(&self) -> impl Iterator<Item = Object<'_>> {
        [Some(&self.object), self.parent.as_ref()].into_iter().flatten().map(|stored| stored.object())
    }

    /// A key as it stands outside the pod templates.
    pub fn get(&self, key: &Key) -> Option<&str> {
        self.objects().find_map(|object| object.get(key))
    }

    /// Its pod templates, in the order of their ranks. For a LeaderWorkerSet, they describe one replica.
    pub fn roles(&self) -> &[Role] {
        self.object.roles(self.kind.project())
    }

    /// The role that one of its pods was made from, if the pod's labels say so.
    pub fn role_of(&self, pod: Pod<'_>) -> Option<&Role> {
        let name = role_of(pod)?;
        self.roles().iter().find(|role| role.name == name)
    }
}

/// `JobSet train`
impl fmt::Display for CustomOwner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.resource().kind, self.object().name())
    }
}
