//! What a cache holds.

use std::any::Any;
use std::marker::PhantomData;
use std::sync::Arc;

use serde_json::Value;

use crate::Resource;

/// The part of an object that is worth keeping in memory. For a kind with many objects, make it a small struct: one
/// JSON map alone takes over 600 bytes.
pub trait Cached: Any + Send + Sync {
    /// Takes what is needed from the whole object. With `None` the object reads as absent.
    fn read(json: Value) -> Option<Self>
    where
        Self: Sized;

    /// The index keys under which [`Cluster::indexed`](crate::Cluster::indexed) finds it within its namespace.
    fn index(&self) -> Vec<String> {
        Vec::new()
    }
}

/// A cached object whose type only its [`Source`] knows.
pub type CachedObject = Arc<dyn Cached>;

/// Objects of one kind, read as `T`. Declare it as a `static`, and list it in the plugin's interest to have it watched.
#[derive(Debug)]
pub struct Source<T> {
    any: AnySource,
    object_type: PhantomData<fn() -> T>,
}

/// A [`Source`] without its type. Two are equal only if they are the same `static`.
#[derive(Debug)]
#[non_exhaustive]
pub struct AnySource {
    /// The kind.
    pub resource: Resource,
    /// The label selector of the watch, or empty. Objects outside it can still be read by name.
    pub selector: &'static str,
    /// See [`Source::packed`].
    pub is_packed: bool,
    /// [`Cached::read`]
    pub read: fn(Value) -> Option<CachedObject>,
}

impl<T: Cached> Source<T> {
    /// Every object of a kind. Only for kinds that have few objects, or that are not watched.
    pub const fn all(resource: Resource) -> Self {
        Self::labelled(resource, "")
    }

    /// The objects that a label selector matches, as `kubectl -l` takes it.
    pub const fn labelled(resource: Resource, selector: &'static str) -> Self {
        let read = |json| T::read(json).map(|object| Arc::new(object) as CachedObject);
        Self { any: AnySource { resource, selector, is_packed: false, read }, object_type: PhantomData }
    }

    /// Has the watch cache keep each object as JSON text, and only those in use as `T`. It is for a `T` that keeps the
    /// whole object, which takes ten times the memory of its text. [`Cached::read`] gets no `managedFields`.
    pub const fn packed(mut self) -> Self {
        self.any.is_packed = true;
        self
    }

    /// The source without its type.
    pub fn erased(&self) -> &AnySource {
        &self.any
    }

    /// Downcasts an object of this source to its type.
    pub fn typed(&self, object: CachedObject) -> Option<Arc<T>> {
        (object as Arc<dyn Any + Send + Sync>).downcast().ok()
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
