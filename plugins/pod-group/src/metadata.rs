//! Looks up a key on a pod, and then on its owners.

use podsmith_api::{Cluster, CustomOwner, Key, Object, Owner, Pod, Result};

/// The labels and annotations of a pod or a template, over those of its workload, over those of its custom owner.
#[derive(Clone, Copy)]
pub struct Metadata<'a> {
    pub pod: Pod<'a>,
    pub owner: Option<&'a Owner>,
    pub custom_owner: Option<&'a CustomOwner>,
}

impl<'a> Metadata<'a> {
    /// The pod's own keys alone.
    pub fn of_pod(pod: Pod<'a>) -> Self {
        Self { pod, owner: None, custom_owner: None }
    }

    /// As the owner's next pod will have them.
    pub fn of_template(owner: &'a Owner, custom_owner: Option<&'a CustomOwner>) -> Self {
        Self { pod: owner.direct().template(), owner: Some(owner), custom_owner }
    }

    pub fn get(self, key: &Key) -> Option<&'a str> {
        self.pod.get(key).or_else(|| self.get_from_owners(key))
    }

    pub fn get_from_owners(self, key: &Key) -> Option<&'a str> {
        self.owner.and_then(|owner| owner.get(key)).or_else(|| self.custom_owner?.get(key))
    }

    /// The objects that users wrote: the workload, its pod template, and the custom owner. Earlier ones win.
    pub fn sources(self) -> impl Iterator<Item = Object<'a>> {
        let workload = self.owner.map(|owner| [*owner.direct().template(), owner.top().object()]);
        workload.into_iter().flatten().chain(self.custom_owner.into_iter().flat_map(CustomOwner::objects))
    }
}

/// The custom resource that a workload belongs to, such as the JobSet of a Job.
pub fn custom_owner_of(owner: &Owner, cluster: Cluster<'_>) -> Result<Option<CustomOwner>> {
    match owner.top().object().controller() {
        Some(_) => cluster.custom_owner_of(owner.direct().namespace(), Pod::new(&owner.unmutated_pod(0))),
        None => Ok(None),
    }
}
