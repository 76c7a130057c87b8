//! A watch event, as controllers see it.

use std::sync::Arc;

use podsmith_api::{AnySource, Cached, CachedObject, Source};

/// A watched object that was added, changed or deleted. The cache already shows the change.
#[derive(Clone)]
pub struct Change {
    /// Where it is watched.
    pub source: &'static AnySource,
    /// Its namespace, or empty.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// What the cache had.
    pub old: Option<CachedObject>,
    /// What the cache has.
    pub new: Option<CachedObject>,
}

impl Change {
    /// The object before and after, or nothing if the change is from another source.
    pub fn of<T: Cached>(&self, source: &Source<T>) -> [Option<Arc<T>>; 2] {
        let typed =
            |object: &Option<CachedObject>| source.typed(object.clone().filter(|_| self.source == source.erased())?);
        [typed(&self.old), typed(&self.new)]
    }
}
