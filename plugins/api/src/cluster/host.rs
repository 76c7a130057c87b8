//! What the core provides behind [`Cluster`](super::Cluster). Plugins do not implement these.

use serde_json::Value;

use super::Cluster;
use crate::{AnySource, CachedObject, Owner, OwnerKind, Pod, PodSet, Preview, Resource, Result};

/// Stored objects: watch caches on a live cluster, files offline.
pub trait View: Send + Sync {
    /// One object. The namespace is empty for a cluster-wide kind.
    fn get(
        &self,
        source: &'static AnySource,
        namespace: &str,
        name: &str,
        freshness: Freshness,
    ) -> Result<Option<CachedObject>>;

    /// The watched objects of a namespace, by name; with `index`, only those that have that key.
    fn list(&self, source: &'static AnySource, namespace: &str, index: Option<&str>) -> Result<Vec<CachedObject>>;

    /// Whether the API server has the kind.
    fn serves(&self, resource: Resource) -> Result<bool>;

    /// Whether it shows a real cluster.
    fn is_live(&self) -> bool;
}

/// The enabled plugins together, so that one can learn what the others would do without knowing them.
pub trait Chain: Send + Sync {
    /// See [`PodRequest::gang`](crate::PodRequest::gang).
    fn gang(
        &self,
        namespace: &str,
        pod: Pod<'_>,
        preview: Option<Preview<'_>>,
        cluster: Cluster<'_>,
    ) -> Result<Option<String>>;

    /// See [`Cluster::pod_sets`].
    fn pod_sets(&self, owner: &Owner) -> Result<Vec<PodSet>>;

    /// See [`Cluster::preview`].
    fn preview(&self, owner: &Owner, position: u32, cluster: Cluster<'_>) -> Result<Value>;

    /// See [`Cluster::acts_in`].
    fn acts_in(&self, namespace: &str, cluster: Cluster<'_>) -> Result<bool>;

    /// See [`Cluster::owner_kinds`].
    fn owner_kinds(&self) -> &[OwnerKind];
}

/// How recent the result of a read has to be.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Freshness {
    /// Only what is in memory; never a [`Miss`](crate::Miss).
    InMemory,
    /// What is in memory, else a live read.
    Recent,
    /// A live read that began during this request.
    Live,
}
