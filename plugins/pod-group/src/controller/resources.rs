//! What the pods of a gang's minimum request together.

use std::sync::Arc;

use podsmith_api::cluster::limit_ranges::{LIMIT_RANGES, LimitRange, apply_default_requests};
use podsmith_api::{Cluster, Error, Owner, Pod, PodSet, Requests, Result, Workload, WorkloadKind};

use super::members::{GangMembers, WorkloadMember};
use crate::member::Member;
use crate::size::Demand;

/// The least that `count` of the gang's pods request.
pub fn least_total(members: &GangMembers<'_>, count: u32, cluster: Cluster<'_>) -> Result<Requests> {
    let ranges = cluster.list(&LIMIT_RANGES, &members.namespace)?;
    let mut demands = vec![of_pods(members.active_standalone())];
    for workload in members.active_workloads() {
        demands.push(of_workload(workload, &ranges, cluster)?);
    }
    let planned = Demand::least_total(&demands, count);
    // Pods that predate a LimitRange, or are behind a StatefulSet's partition, keep their requests indefinitely.
    if members.workloads.iter().any(keeps_old_pods) || (!ranges.is_empty() && members.active_pods() >= count) {
        let existing = of_pods(members.pods.iter().map(Arc::as_ref).filter(|pod| pod.stage.is_active()));
        return Ok(planned.least(&Demand::least_total(&[existing], count)));
    }
    Ok(planned)
}

fn of_pods<'a>(pods: impl Iterator<Item = &'a Member>) -> Demand {
    Demand { pod_sets: pods.map(|pod| (pod.requests.clone(), 1)).collect(), at_once: u32::MAX }
}

fn of_workload(workload: &WorkloadMember, ranges: &[Arc<LimitRange>], cluster: Cluster<'_>) -> Result<Demand> {
    let owner = at_promised_size(workload);
    let all_alike = || vec![PodSet { position: 0, count: workload.counts.current }];
    let mut pod_sets = Vec::new();
    for pod_set in unless_refused(cluster.pod_sets(&owner), all_alike)?.into_iter().filter(|it| it.count > 0) {
        let mut pod =
            unless_refused(cluster.preview(&owner, pod_set.position), || owner.unmutated_pod(pod_set.position))?;
        apply_default_requests(ranges, &mut pod);
        pod_sets.push((cluster.requests_of(Pod::new(&pod))?, pod_set.count));
    }
    Ok(Demand { pod_sets, at_once: workload.present().max(1) })
}

/// A ReplicaSet at the size that its Deployment is about to give it.
fn at_promised_size(workload: &WorkloadMember) -> Owner {
    let direct = workload.owner.direct();
    if direct.kind() != WorkloadKind::ReplicaSet || direct.replicas() >= workload.counts.current {
        return workload.owner.clone();
    }
    let mut json = direct.object().json().clone();
    if let Some(spec) = json.get_mut("spec").and_then(|spec| spec.as_object_mut()) {
        spec.insert("replicas".into(), workload.counts.current.into());
    }
    Owner::new(Arc::new(Workload::new(direct.kind(), json)), workload.owner.parent().cloned())
}

fn keeps_old_pods(member: &WorkloadMember) -> bool {
    let workload = member.owner.direct();
    let (strategy, status) = (&workload.spec()["updateStrategy"], workload.status());
    status["currentRevision"] != status["updateRevision"]
        && (strategy["type"] == "OnDelete" || strategy["rollingUpdate"]["partition"].as_u64() > Some(0))
}

/// A plugin that would refuse the next pod says so itself. The pods that exist still need their group.
fn unless_refused<T>(result: Result<T>, fallback: impl FnOnce() -> T) -> Result<T> {
    match result {
        Err(Error::Refused(_)) => Ok(fallback()),
        other => other,
    }
}
