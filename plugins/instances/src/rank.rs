//! The ordinals of pods that belong to another project's kind, such as a JobSet or a PyTorchJob.
//!
//! A list numbers the pods of the object that it is written on: on the custom resource itself all of its pods, and in
//! one of its templates the pods of that role.

use podsmith_api::custom_owner::{Project, labels, role_of};
use podsmith_api::{CustomOwner, OwnerKind, Pod, PodRequest, Result, Workload, WorkloadKind};

use crate::keys::{COMPLETION_INDEX, POD_INDEX};

/// A pod's ordinal under one list.
#[derive(Debug, Clone, Copy)]
pub struct Rank {
    pub ordinal: u32,
    /// The lowest ordinal of any pod under the list.
    pub start: u32,
    /// The first ordinal of the pod's role and how many it has, if the list covers other roles too.
    pub role: Option<(u32, u32)>,
}

/// Whether a Job or StatefulSet is only one part of a JobSet or LeaderWorkerSet, so that its own ordinals are not its
/// pods' ranks. A LeaderWorkerSet also copies its annotations to its StatefulSets.
pub fn has_ranked_pods(workload: &Workload) -> bool {
    let has = |label| workload.template().label(label).is_some();
    match workload.kind() {
        WorkloadKind::StatefulSet => has(labels::LWS_NAME),
        WorkloadKind::Job => has(labels::JOB_SET_JOB_INDEX) && workload.has_ordinals(),
        _ => false,
    }
}

/// The pod's rank under a list that is in its pod template or Job template.
pub fn in_role(request: &PodRequest<'_>, owner: Option<&CustomOwner>) -> Result<Option<Rank>> {
    let has_own_leader = |owner: &CustomOwner| {
        owner.object().json()["spec"]["leaderWorkerTemplate"]["leaderTemplate"].is_object()
            && role_of(request.pod) == Some("worker")
    };
    // The workers of a LeaderWorkerSet are numbered from 1.
    let start = u32::from(owner.is_some_and(has_own_leader));
    Ok(index_in_role(request, owner)?.map(|ordinal| Rank { ordinal, start, role: None }))
}

/// The pod's rank under a list that is on its custom resource.
pub fn in_owner(request: &PodRequest<'_>, owner: &CustomOwner) -> Result<Option<Rank>> {
    let (index, roles) = (index_in_role(request, Some(owner))?, owner.roles());
    let position = role_of(request.pod).and_then(|name| roles.iter().position(|role| role.name == name));
    let Some(position) = position.filter(|_| owner.kind().ordinal_label().is_none()) else {
        return Ok(index.map(|ordinal| Rank { ordinal, start: 0, role: None }));
    };
    let first = roles[..position].iter().fold(0_u32, |sum, role| sum.saturating_add(role.ranks));
    let ranks = roles[position].ranks;
    // These two count the leader or launcher in their workers' index already.
    let is_global = owner.kind().project() == Project::LeaderWorkerSet
        || owner.object().json()["spec"]["runLauncherAsWorker"] == true;
    let ordinal = match index {
        Some(index) if is_global => Some(index.max(first)),
        Some(index) => Some(first.saturating_add(index)),
        None => (ranks == 1).then_some(first),
    };
    Ok(ordinal.map(|ordinal| Rank { ordinal, start: 0, role: Some((first, ranks)) }))
}

fn index_in_role(request: &PodRequest<'_>, owner: Option<&CustomOwner>) -> Result<Option<u32>> {
    let pod = request.pod;
    let number = |label| pod.label(label)?.parse::<u32>().ok();
    let kind = owner.map(CustomOwner::kind);
    let kind = kind.or_else(|| Some(OwnerKind::of_pod(request.context.cluster.owner_kinds(), pod)?.0));
    if let Some(label) = kind.and_then(OwnerKind::ordinal_label) {
        return Ok(number(label));
    }
    if pod.label(labels::LWS_NAME).is_some() {
        // LeaderWorkerSet's own webhook, which may run later, sets a worker's index from its StatefulSet ordinal.
        return Ok(number(labels::LWS_WORKER_INDEX).or_else(|| pod.ordinal()));
    }
    if let Some(job) = number(labels::JOB_SET_JOB_INDEX) {
        let Some(index) = completion_index(pod) else { return Ok(None) };
        let completions = match request.owner()? {
            Some(job) => Some(job.direct().pod_count()),
            None => owner.and_then(|owner| {
                Some(
                    Workload::new(WorkloadKind::Job, owner.role_of(pod)?.job(owner)?.json().clone())
                        .completions()
                        .unwrap_or(1),
                )
            }),
        };
        return Ok(completions.map(|completions| job.saturating_mul(completions).saturating_add(index)));
    }
    Ok(number(labels::KUBEFLOW_REPLICA_INDEX).or_else(|| number(POD_INDEX)))
}

fn completion_index(pod: Pod<'_>) -> Option<u32> {
    pod.annotation(COMPLETION_INDEX).or_else(|| pod.label(COMPLETION_INDEX))?.parse().ok()
}
