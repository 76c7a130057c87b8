//! What a cache holds.

use std::any::Any;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use serde_json::Value;

/// A kind, and its place in the API.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Resource {
    /// Empty for the core group.
    pub group: &'static str,
    /// Such as `v1`.
    pub version: &'static str,
    /// Such as `Pod`.
    pub kind: &'static str,
    /// Such as `pods`.
    pub plural: &'static str,
    /// Whether its objects are in a namespace.
    pub namespaced: bool,
}

impl Resource {
    /// A kind whose objects are in a namespace.
    pub const fn namespaced(
        group: &'static str,
        version: &'static str,
        kind: &'static str,
        plural: &'static str,
    ) -> Self {
        Self { group, version, kind, plural, namespaced: true }
    }

    /// A kind whose objects are in no namespace.
    pub const fn cluster_wide(
        group: &'static str,
        version: &'static str,
        kind: &'static str,
        plural: &'static str,
    ) -> Self {
        Self { group, version, kind, plural, namespaced: false }
    }

    /// Such as `v1` or `apps/v1`.
    pub fn api_version(&self) -> String {
        if self.group.is_empty() { self.version.to_owned() } else { format!("{}/{}", self.group, self.version) }
    }

    /// One of its objects, for a message: `Pod shop/web`, `Namespace shop`.
    pub fn describe(&self, namespace: &str, name: &str) -> String {
        format!("{} {namespace}{}{name}", self.kind, if namespace.is_empty() { "" } else { "/" })
    }

    /// Whether an object's `apiVersion` and `kind` name it.
    pub fn is(&self, api_version: &str, kind: &str) -> bool {
        kind == self.kind && api_version.split_once('/').unwrap_or(("", api_version)) == (self.group, self.version)
    }
}

/// As RBAC and `kubectl` name it: `pods`, `podgroups.scheduling.x-k8s.io`.
impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.group.is_empty() { f.write_str(self.plural) } else { write!(f, "{}.{}", self.plural, self.group) }
    }
}

/// The part of an object that is worth keeping in memory. For a kind with many objects, make it a small struct: one
/// JSON map alone takes over 600 bytes.
pub trait Cached: Any + Send + Sync {
    /// Takes what is needed from the whole object. With `None` the object reads as absent.
    fn read(json: Value) -> Option<Self>
    where
        Self: Sized;

    /// The keys under which [`Cluster::indexed`](super::Cluster::indexed) finds it within its namespace.
    fn index(&self) -> Vec<String> {
        Vec::new()
    }
}

/// A cached object whose type only its [`Source`] knows.
pub type Entry = Arc<dyn Cached>;

/// Objects of one kind, read as `T`. Declare it as a `static`, and list it in the plugin's interest to have it watched.
#[derive(Debug)]
pub struct Source<T> {
    any: AnySource,
    reads: PhantomData<fn() -> T>,
}

/// A [`Source`] without its type. Two are equal only if they are the same `static`.
#[derive(Debug)]
#[non_exhaustive]
pub struct AnySource {
    /// The kind.
    pub resource: Resource,
    /// The label selector of the watch, or empty. Objects outside it can still be read by name.
    pub selector: &'static str,
    /// [`Cached::read`]
    pub read: fn(Value) -> Option<Entry>,
}

impl<T: Cached> Source<T> {
    /// Every object of a kind. Only for kinds that have few objects, or that are not watched.
    pub const fn all(resource: Resource) -> Self {
        Self::labelled(resource, "")
    }

    /// The objects that a label selector matches, as `kubectl -l` takes it.
    pub const fn labelled(resource: Resource, selector: &'static str) -> Self {
        let read = |json| T::read(json).map(|object| Arc::new(object) as Entry);
        Self { any: AnySource { resource, selector, read }, reads: PhantomData }
    }

    /// The source without its type.
    pub fn erased(&self) -> &AnySource {
        &self.any
    }

    /// An entry of this source, with its type.
    pub fn typed(&self, entry: Entry) -> Option<Arc<T>> {
        (entry as Arc<dyn Any + Send + Sync>).downcast().ok()
    }
}

impl PartialEq for AnySource {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for AnySource {}

impl std::hash::Hash for AnySource {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        std::ptr::hash(self, state);
    }
}
