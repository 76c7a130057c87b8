//! The cluster, as plugins and controllers read it.

mod custom_owners;
mod host;
pub mod limit_ranges;
mod owners;
pub mod sources;

use std::sync::Arc;

use serde_json::Value;

use crate::{Cached, CustomOwner, Owner, Pod, PodSet, Requests, Resource, Result, Source};
use sources::{NAMESPACES, Namespace};

pub use host::{Chain, Freshness, View};

/// Reads the cluster from watch caches. The namespace is empty for a cluster-wide kind.
///
/// Pass every error on with `?`. It may be a [`Miss`](crate::Miss), after which the core fetches what is missing and
/// calls the plugin again.
#[derive(Clone, Copy)]
pub struct Cluster<'a> {
    view: &'a dyn View,
    chain: &'a dyn Chain,
    /// A custom resource that is being admitted, and so cannot be read yet.
    previewed: Option<&'a CustomOwner>,
}

impl<'a> Cluster<'a> {
    /// For the core.
    pub fn new(view: &'a dyn View, chain: &'a dyn Chain) -> Self {
        Self { view, chain, previewed: None }
    }

    /// One object: from the watch cache, else from one live read whose result is kept for a few seconds.
    pub fn get<T: Cached>(self, source: &'static Source<T>, namespace: &str, name: &str) -> Result<Option<Arc<T>>> {
        self.read(source, namespace, name, Freshness::Recent)
    }

    /// One object, read live during this request. Use it when the cache is evidently stale, and not for every pod.
    pub fn fresh<T: Cached>(self, source: &'static Source<T>, namespace: &str, name: &str) -> Result<Option<Arc<T>>> {
        self.read(source, namespace, name, Freshness::Live)
    }

    /// One object, only if it is in memory.
    pub fn peek<T: Cached>(self, source: &'static Source<T>, namespace: &str, name: &str) -> Option<Arc<T>> {
        self.read(source, namespace, name, Freshness::InMemory).ok().flatten()
    }

    /// The watched objects of a namespace, by name. Empty while the kind is not served.
    pub fn list<T: Cached>(self, source: &'static Source<T>, namespace: &str) -> Result<Vec<Arc<T>>> {
        let objects = self.view.list(source.erased(), namespace, None)?;
        Ok(objects.into_iter().filter_map(|object| source.typed(object)).collect())
    }

    /// The watched objects of a namespace whose [`Cached::index`] has this key, by name.
    pub fn indexed<T: Cached>(self, source: &'static Source<T>, namespace: &str, key: &str) -> Result<Vec<Arc<T>>> {
        let objects = self.view.list(source.erased(), namespace, Some(key))?;
        Ok(objects.into_iter().filter_map(|object| source.typed(object)).collect())
    }

    /// Whether a kind's CRD is installed. Offline, every one is.
    pub fn serves(self, resource: Resource) -> Result<bool> {
        self.view.serves(resource)
    }

    /// Whether this is a real cluster. Files hold only part of one, so do not warn about an object that they lack.
    pub fn is_live(self) -> bool {
        self.view.is_live()
    }

    /// A namespace; one that does not exist has no labels of its own. Watch [`NAMESPACES`] to use it.
    pub fn namespace(self, name: &str) -> Result<Arc<Namespace>> {
        Ok(self.get(&NAMESPACES, "", name)?.unwrap_or_else(|| Arc::new(Namespace::unlabelled(name))))
    }

    /// Whether podsmith acts in a namespace at all.
    pub fn acts_in(self, namespace: &str) -> Result<bool> {
        self.chain.acts_in(namespace, self)
    }

    /// An owner's pods, grouped into sets of identical ones. The counts add up to its
    /// [`pod_count`](crate::Workload::pod_count).
    pub fn pod_sets(self, owner: &Owner) -> Result<Vec<PodSet>> {
        self.chain.pod_sets(owner)
    }

    /// The owner's pod at `position`, after every enforcing plugin. It lacks what the API server adds later, such as
    /// a RuntimeClass's overhead. Do not call it from [`Plugin::mutate_pod`](crate::Plugin::mutate_pod), which it runs.
    pub fn preview(self, owner: &Owner, position: u32) -> Result<Value> {
        self.chain.preview(owner, position, self)
    }

    /// What a pod requests once the API server has added its RuntimeClass's overhead. Watch
    /// [`RUNTIME_CLASSES`](sources::RUNTIME_CLASSES) to use it.
    pub fn requests_of(self, pod: Pod<'_>) -> Result<Requests> {
        let mut requests = Requests::of_pod(pod);
        if let Some(name) = pod.spec()["runtimeClassName"].as_str().filter(|_| pod.spec()["overhead"].is_null())
            && let Some(class) = self.get(&sources::RUNTIME_CLASSES, "", name)?
        {
            requests.add(&Requests::from_json(&class.overhead));
        }
        Ok(requests)
    }

    pub(crate) fn chain(self) -> &'a dyn Chain {
        self.chain
    }

    fn read<T: Cached>(
        self,
        source: &'static Source<T>,
        namespace: &str,
        name: &str,
        freshness: Freshness,
    ) -> Result<Option<Arc<T>>> {
        Ok(self.view.get(source.erased(), namespace, name, freshness)?.and_then(|object| source.typed(object)))
    }
}
