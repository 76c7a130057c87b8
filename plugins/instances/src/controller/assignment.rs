//! A workload's live pods, each with what it should have.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use podsmith_api::cluster::sources::REPLICA_SETS;
use podsmith_api::{Cluster, Owner, Result, Workload, WorkloadKind};

use super::desired::{Desired, desired_states};
use super::live_pod::LivePod;
use super::owners::{is_kept, owner_under};
use crate::Instances;

/// A pod, and what it should have. `None` while that depends on pods that are still to come.
pub type Instance<'a> = (&'a LivePod, Option<Arc<Desired>>);

/// A ReplicaSet, StatefulSet or Job, with the pods that it means to keep. A pod that is still gated is not among them,
/// since it may yet be discarded.
pub struct OwnedPods<'a> {
    pub owner: Owner,
    pub pods: Vec<&'a LivePod>,
}

pub fn group_by_owner<'a>(
    top: &Arc<Workload>,
    pods: &'a [LivePod],
    cluster: Cluster<'_>,
) -> Result<Vec<OwnedPods<'a>>> {
    let mut by_owner = BTreeMap::<_, Vec<_>>::new();
    for pod in pods.iter().filter(|pod| !pod.summary.gated) {
        let summary = &pod.summary;
        by_owner.entry((summary.owner_kind, &summary.owner_name, &summary.owner_uid)).or_default().push(pod);
    }
    let mut groups = Vec::new();
    for ((kind, name, uid), mut pods) in by_owner {
        let owner = match (top.kind(), kind) {
            (WorkloadKind::Deployment, Some(WorkloadKind::ReplicaSet)) => {
                cluster.get(&REPLICA_SETS, top.namespace(), name)?.and_then(|set| owner_under(top, set))
            }
            _ => Some(Owner::new(top.clone(), None)),
        };
        let Some(owner) = owner.filter(|owner| owner.direct().object().uid() == uid) else { continue };
        pods.retain(|pod| is_kept(&owner, &pod.summary));
        // If a pod has to change its template, let it be one that is down anyway.
        pods.sort_by_key(|pod| pod.is_down());
        groups.push(OwnedPods { owner, pods });
    }
    Ok(groups)
}

/// The pods, in the order in which they would restart.
pub fn assign<'a>(plugin: &Instances, groups: &[OwnedPods<'a>], cluster: Cluster<'_>) -> Result<Vec<Instance<'a>>> {
    let mut instances = Vec::new();
    for OwnedPods { owner, pods } in groups {
        let summaries: Vec<_> = pods.iter().map(|pod| &pod.summary).collect();
        instances.extend(pods.iter().copied().zip(desired_states(plugin, owner, &summaries, pods.len(), cluster)?));
    }
    // Without ordinals, a replacement takes the first template that has room, so those have to be filled first.
    instances.sort_by_key(|(pod, desired)| {
        (Reverse(pod.summary.ordinal), desired.as_ref().and_then(|desired| desired.index).unwrap_or(usize::MAX))
    });
    Ok(instances)
}
