//! Which workloads the controller looks after, and which ReplicaSets and pods are theirs.

use std::sync::Arc;

use podsmith_api::cluster::sources::{self, DEPLOYMENTS, REPLICA_SETS};
use podsmith_api::{Cluster, Owner, Result, Workload, WorkloadKind};

use crate::keys::WRITTEN_ON_WORKLOADS;
use crate::pod_summary::PodSummary;
use crate::rank::has_ranked_pods;
use crate::update_request::{KINDS, list_text};

pub fn has_list(workload: &Workload) -> bool {
    list_text(workload).is_some()
}

pub fn has_list_or_status(workload: &Workload) -> bool {
    has_list(workload) || WRITTEN_ON_WORKLOADS.iter().any(|mark| workload.object().get(mark).is_some())
}

/// Whether the controller updates the workload's running pods. It does not where the list is on the CronJob or the
/// custom resource that made the workload, since an edit there is only for the pods that are still to come.
pub fn is_updated(workload: &Workload) -> bool {
    let has_own_list = match (workload.has_parent(), workload.object().controller()) {
        (true, _) => workload.kind() == WorkloadKind::Job && has_list(workload),
        (false, Some(_)) => has_list_or_status(workload),
        (false, None) => true,
    };
    KINDS.contains(&workload.kind()) && has_own_list && !has_ranked_pods(workload)
}

/// The owners of a workload's pods: a Deployment's cached ReplicaSets, or else the workload itself.
pub fn cached_owners(top: &Arc<Workload>, cluster: Cluster<'_>) -> Result<Vec<Owner>> {
    if top.kind() != WorkloadKind::Deployment {
        return Ok(vec![Owner::new(top.clone(), None)]);
    }
    let sets = cluster.indexed(&REPLICA_SETS, top.namespace(), top.name())?;
    Ok(sets.into_iter().filter_map(|set| owner_under(top, set)).collect())
}

/// A ReplicaSet as an owner of pods, if it is this Deployment's.
pub fn owner_under(deployment: &Arc<Workload>, set: Arc<Workload>) -> Option<Owner> {
    let is_its = set.object().controller().is_some_and(|parent| parent.uid == deployment.object().uid());
    is_its.then(|| Owner::new(set, Some(deployment.clone())))
}

/// The workload that has the status annotation for a pod.
pub fn top_of(pod: &PodSummary, namespace: &str, cluster: Cluster<'_>) -> Option<Arc<Workload>> {
    let owner = cluster.peek(sources::workloads(pod.owner_kind?)?, namespace, &pod.owner_name)?;
    if owner.kind() == WorkloadKind::ReplicaSet && owner.has_parent() {
        return cluster.peek(&DEPLOYMENTS, namespace, owner.object().controller()?.name);
    }
    Some(owner)
}

/// Whether a pod is one that its owner means to keep.
pub fn is_kept(owner: &Owner, pod: &PodSummary) -> bool {
    let owner = owner.direct();
    let is_inside = |ordinal: u32| ordinal.checked_sub(owner.first_ordinal()).is_some_and(|at| at < owner.pod_count());
    pod.is_active() && (!owner.has_ordinals() || pod.ordinal.is_some_and(is_inside))
}

pub fn is_finished_job(workload: &Workload) -> bool {
    let mut conditions = podsmith_api::json::items(&workload.status()["conditions"]).iter();
    workload.kind() == WorkloadKind::Job
        && conditions.any(|it| it["status"] == "True" && (it["type"] == "Complete" || it["type"] == "Failed"))
}
