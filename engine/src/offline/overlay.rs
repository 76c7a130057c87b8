//! A real cluster, as it would be once the objects from files were applied.

use std::collections::BTreeSet;
use std::sync::Arc;

use podsmith_api::cluster::{Freshness, View};
use podsmith_api::{AnySource, CachedObject, Resource, Result};

use super::Files;

/// Files over another view. An object in the files replaces the one of the same name.
pub struct Overlay<V> {
    files: Files,
    crds: BTreeSet<String>,
    cluster: V,
}

impl<V: View> Overlay<V> {
    /// `cluster` has to fetch what it lacks by itself, and never answer with a miss.
    pub fn new(files: Files, cluster: V) -> Self {
        Self { crds: files.crds().map(str::to_owned).collect(), files, cluster }
    }
}

impl<V: View> View for Overlay<V> {
    fn get(
        &self,
        source: &'static AnySource,
        namespace: &str,
        name: &str,
        freshness: Freshness,
    ) -> Result<Option<CachedObject>> {
        let view: &dyn View = if self.files.has(source, namespace, name) { &self.files } else { &self.cluster };
        view.get(source, namespace, name, freshness)
    }

    fn list(&self, source: &'static AnySource, namespace: &str, key: Option<&str>) -> Result<Vec<CachedObject>> {
        let mut objects = self.cluster.list(source, namespace, key)?;
        if !objects.is_empty() {
            // A cached object does not show its name, so the replaced ones are recognised by their address.
            let address = |object: &CachedObject| Arc::as_ptr(object).cast::<()>();
            let mut replaced = BTreeSet::new();
            for name in self.files.names(source, namespace) {
                replaced.extend(self.cluster.get(source, namespace, &name, Freshness::InMemory)?.as_ref().map(address));
            }
            objects.retain(|object| !replaced.contains(&address(object)));
        }
        objects.extend(self.files.list(source, namespace, key)?);
        Ok(objects)
    }

    fn serves(&self, resource: Resource) -> Result<bool> {
        Ok(self.crds.contains(&format!("{}.{}", resource.plural, resource.group)) || self.cluster.serves(resource)?)
    }

    fn is_live(&self) -> bool {
        self.cluster.is_live()
    }
}
