//! The JobSet, Kubeflow job or LeaderWorkerSet that a gang is.

use std::sync::Arc;

use podsmith_api::{Cluster, CustomOwner, OwnerKind, OwnerRef, Pod, Result};
use podsmith_control::InvolvedObject;

use crate::config::Schedulers;
use crate::intent::Intent;
use crate::member::Member;
use crate::metadata::Metadata;

pub struct CustomMember {
    pub owner: CustomOwner,
    /// What each of its pod templates asks of the group, with the object's own keys.
    pub intents: Vec<Intent>,
}

impl CustomMember {
    /// `None` if the pods have no custom owner, or it is gone.
    pub fn find(
        schedulers: &Schedulers,
        namespace: &str,
        pods: &[Arc<Member>],
        cluster: Cluster<'_>,
    ) -> Result<Option<Self>> {
        let found = pods.iter().find_map(|pod| {
            let reference = pod.custom_owner.as_ref()?;
            let kind = OwnerKind::find(cluster.owner_kinds(), &reference.api_version, &reference.kind)?;
            Some((schedulers.get(&pod.scheduler)?, kind, &reference.name))
        });
        let Some((scheduler, kind, name)) = found else { return Ok(None) };
        let reference = OwnerRef { api_version: "", kind: "", name, uid: "" };
        let Some(owner) = cluster.custom_owner(kind, namespace, reference)? else { return Ok(None) };
        let pods: Vec<_> = owner.roles().iter().map(|role| owner.unmutated_pod(role, 0)).collect();
        let metadata = pods.iter().map(|pod| Metadata { pod: Pod::new(pod), owner: None, custom_owner: Some(&owner) });
        let intents = metadata.map(|metadata| Intent::read(scheduler.backend, metadata)).collect();
        Ok(Some(Self { owner, intents }))
    }

    pub fn involved_object(&self) -> InvolvedObject {
        let object = self.owner.object();
        InvolvedObject {
            resource: self.owner.resource(),
            namespace: object.namespace().to_owned(),
            name: object.name().to_owned(),
            uid: object.uid().to_owned(),
        }
    }
}
