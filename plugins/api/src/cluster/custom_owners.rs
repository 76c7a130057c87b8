//! From a pod to the custom resource that it belongs to.

use std::sync::Arc;

use super::{Cluster, Freshness};
use crate::custom_owner::CustomObject;
use crate::keys::REQUIRED;
use crate::{CustomOwner, OwnerKind, OwnerRef, Pod, Result};

impl<'a> Cluster<'a> {
    /// The custom kinds that own pods: the built-in ones, and those of the config's `owners`.
    pub fn owner_kinds(self) -> &'a [OwnerKind] {
        self.chain.owner_kinds()
    }

    /// For the core: a view in which every pod belongs to this object.
    #[must_use]
    pub fn previewing(self, owner: &'a CustomOwner) -> Self {
        Self { previewed: Some(owner), ..self }
    }

    /// The custom resource that is being admitted, if the pod at hand is a preview of one of its pods.
    pub fn previewed_owner(self) -> Option<&'a CustomOwner> {
        self.previewed
    }

    /// The custom resource that a pod belongs to. A pod that shows no sign of having one costs no read.
    pub fn custom_owner_of(self, namespace: &str, pod: Pod<'_>) -> Result<Option<CustomOwner>> {
        if let Some(previewed) = self.previewed {
            return Ok(Some(previewed.clone()));
        }
        let kinds = self.owner_kinds();
        if let Some((kind, reference)) = OwnerKind::of_pod(kinds, pod) {
            return self.custom_owner(kind, namespace, reference);
        }
        // A kind from the config may make its pods through a built-in workload, whose template then has this label.
        if pod.get(&REQUIRED).is_some()
            && !kinds.iter().all(OwnerKind::is_built_in)
            && let Some(owner) = self.owner_of_pod(namespace, pod, Freshness::Recent)?
            && let Some(reference) = owner.top().object().controller()
            && let Some(kind) = OwnerKind::find(kinds, reference.api_version, reference.kind)
        {
            return self.custom_owner(kind, namespace, reference);
        }
        Ok(None)
    }

    /// The object of this kind that a reference names. An empty uid in the reference matches any.
    pub fn custom_owner(
        self,
        kind: &OwnerKind,
        namespace: &str,
        reference: OwnerRef<'_>,
    ) -> Result<Option<CustomOwner>> {
        let Some(object) = self.custom_object(kind, namespace, reference)? else { return Ok(None) };
        let controller = object.object().controller();
        let parent = match controller
            .and_then(|it| OwnerKind::find(self.owner_kinds(), it.api_version, it.kind))
            .zip(controller)
        {
            Some((kind, reference)) => self.custom_object(kind, namespace, reference)?,
            None => None,
        };
        Ok(Some(CustomOwner::new(kind.clone(), object, parent)))
    }

    fn custom_object(
        self,
        kind: &OwnerKind,
        namespace: &str,
        reference: OwnerRef<'_>,
    ) -> Result<Option<Arc<CustomObject>>> {
        let is_it =
            |found: &Arc<CustomObject>| reference.uid.is_empty() || [reference.uid, ""].contains(&found.object().uid());
        match self.get(kind.source(), namespace, reference.name)?.filter(is_it) {
            Some(found) => Ok(Some(found)),
            // What is remembered may be from before the object was created.
            None => Ok(self.fresh(kind.source(), namespace, reference.name)?.filter(is_it)),
        }
    }
}
