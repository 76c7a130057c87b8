//! Tells from the caches alone whether a workload needs anything, so that one which does not costs no API call.

use std::sync::Arc;

use podsmith_api::{Cluster, Error, Owner, Result, Workload, WorkloadKind};

use super::claims;
use super::desired::{Desired, desired_states, list_of, quotas};
use super::owners::{cached_owners, has_list, is_kept};
use super::probe::PROBES;
use super::report::Status;
use crate::Instances;
use crate::keys::{FALLBACK, STATUS};
use crate::pod_summary::{PODS, PodSummary, Scheduling, fingerprint};
use crate::update_request::{digests_when_current, list_text};

/// Whether the pods, the claims and the workload's own marks are all up to date, and no fallback is due or in use.
pub fn needs_nothing(plugin: &Instances, top: &Arc<Workload>, cluster: Cluster<'_>) -> Result<bool> {
    let expected = has_list(top).then_some(Status::Current.name());
    let is_marked = digests_when_current(top).iter().all(|(key, value)| top.object().get(key) == value.as_deref());
    Ok(top.object().get(&STATUS) == expected
        && is_marked
        && !involves_fallback(plugin, top, cluster)?
        && is_current(plugin, top, cluster)?)
}

/// Whether every pod and claim is as the list has it.
pub fn is_current(plugin: &Instances, top: &Arc<Workload>, cluster: Cluster<'_>) -> Result<bool> {
    let owners = cached_owners(top, cluster)?;
    let replicas: u64 = owners.iter().map(|owner| u64::from(owner.direct().replicas())).sum();
    if has_list(top) && replicas < top.replicas().into() {
        return Ok(false);
    }
    for owner in &owners {
        match is_owner_current(plugin, owner, cluster) {
            Ok(true) => {}
            Ok(false) | Err(Error::Refused(_)) => return Ok(false),
            Err(error) => return Err(error),
        }
    }
    Ok(true)
}

/// For ReplicaSets with percentages: a value that changes when they scale. Base pods are not cached, so their deletion
/// costs have to be checked live after each such change.
pub fn size_fingerprint(plugin: &Instances, top: &Arc<Workload>, cluster: Cluster<'_>) -> Result<Option<u64>> {
    let list = list_text(top).and_then(|text| plugin.lists.get(text).ok());
    let has_costs = matches!(top.kind(), WorkloadKind::Deployment | WorkloadKind::ReplicaSet);
    if !has_costs || !list.is_some_and(|list| list.split.has_percentages()) {
        return Ok(None);
    }
    let size = |owner: &Owner| {
        let set = owner.direct();
        format!("{} {} {},", set.object().uid(), set.replicas(), set.status()["replicas"])
    };
    Ok(Some(fingerprint(&cached_owners(top, cluster)?.iter().map(size).collect::<String>())))
}

fn involves_fallback(plugin: &Instances, top: &Arc<Workload>, cluster: Cluster<'_>) -> Result<bool> {
    if top.object().get(&FALLBACK).is_some()
        || !cluster.indexed(&PROBES, top.namespace(), top.object().uid())?.is_empty()
    {
        return Ok(true);
    }
    let list = list_text(top).and_then(|text| plugin.lists.get(text).ok());
    let Some(list) = list.filter(|list| list.templates.iter().any(|it| it.fallback.is_some())) else {
        return Ok(false);
    };
    let may_fall_back = |pod: &Arc<PodSummary>| {
        pod.is_active()
            && matches!(pod.scheduling, Scheduling::Unschedulable(_))
            && list.position(&pod.template).is_some_and(|index| list.templates[index].fallback.is_some())
    };
    for owner in cached_owners(top, cluster)? {
        if cluster.indexed(&PODS, top.namespace(), owner.direct().object().uid())?.iter().any(may_fall_back) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The owner is assumed to have all its pods, and those that are not cached are base pods.
fn is_owner_current(plugin: &Instances, owner: &Owner, cluster: Cluster<'_>) -> Result<bool> {
    let direct = owner.direct();
    let cached = cluster.indexed(&PODS, direct.namespace(), direct.object().uid())?;
    let pods: Vec<&PodSummary> = cached.iter().map(Arc::as_ref).filter(|pod| is_kept(owner, pod)).collect();
    let total = direct.pod_count() as usize;
    let wanted: u32 = quotas(&*list_of(plugin, owner)?, owner, &pods, total).iter().sum();
    let is_idle = direct.kind() == WorkloadKind::Job && direct.status()["active"].as_u64().unwrap_or(0) == 0;
    if pods.len() != if is_idle { 0 } else { wanted as usize } {
        return Ok(false);
    }
    let is_met = |(pod, desired): (&&PodSummary, Option<Arc<Desired>>)| {
        desired.is_some_and(|it| it.is_met_by(pod) && pod.resize.is_none() && claims::are_up_to_date(&it, pod, cluster))
    };
    Ok(pods.iter().zip(desired_states(plugin, owner, &pods, total, cluster)?).all(is_met))
}
