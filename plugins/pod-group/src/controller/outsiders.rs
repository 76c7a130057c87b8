//! Pods that are not in their owner's gang, because they predate podsmith or the owner's choice of gang.
//!
//! They fill the owner's replicas without counting for the scheduler, so a group that asked for all would hold a
//! replacement for ever. A workload's pod that still waits and names no group is added to the gang. The others are
//! subtracted from the minimum.

use std::time::Instant;

use podsmith_api::resources::POD;
use podsmith_api::{Pod, Workload};
use podsmith_control::{ApiError, Context};
use serde_json::{Value, json};

use super::members::{GangMembers, WorkloadMember};
use super::state::{GangState, POLL_INTERVAL};
use crate::backend::{GroupApi, Resizing};
use crate::config::Scheduler;
use crate::gang::Scope;
use crate::intent::Intent;
use crate::keys::{GANG, MIN_MEMBERS};
use crate::member::{OtherOwner, Stage};
use crate::metadata::Metadata;
use crate::size::reported_pods;

/// Fills in the counts of outsiders. Returns whether there may be any, so that they have to be counted again later.
pub async fn count(
    members: &mut GangMembers<'_>,
    api: Option<&dyn GroupApi>,
    context: &Context,
    state: &mut GangState,
) -> Result<bool, ApiError> {
    state.outsiders.retain(|_, (_, counted_at)| counted_at.elapsed() < POLL_INTERVAL);
    let Some(scheduler) = members.scheduler else { return Ok(false) };
    if members.custom_owner.is_some()
        || (members.workloads.is_empty() && members.has_scope(|it| it == Scope::Controller))
    {
        return count_of_operator(members, context, state).await;
    }
    let (can_add, mut may_have_any) = (api.is_some_and(|api| api.resizing() == Resizing::Free), false);
    for workload in members.workloads.iter_mut().filter(|workload| workload.counts.current > 0) {
        let unexplained = reported_pods(workload.owner.direct()).saturating_sub(workload.active);
        if unexplained > 0 {
            may_have_any = true;
            // The pod watch may only be behind, and a minimum lowered for that would let part of a gang through.
            let listing = add_waiting_pods(workload, scheduler, can_add, &members.namespace, context);
            workload.outsiders =
                recent_or(workload.owner.direct().object().uid(), listing, state).await?.min(unexplained);
        }
    }
    Ok(may_have_any)
}

async fn recent_or(
    owner: &str,
    listing: impl Future<Output = Result<u32, ApiError>>,
    state: &mut GangState,
) -> Result<u32, ApiError> {
    if let Some((count, _)) = state.outsiders.get(owner) {
        return Ok(*count);
    }
    let count = listing.await?;
    state.outsiders.insert(owner.to_owned(), (count, Instant::now()));
    Ok(count)
}

/// An operator reports no count of its pods, so list them whenever the gang is short.
async fn count_of_operator(
    members: &mut GangMembers<'_>,
    context: &Context,
    state: &mut GangState,
) -> Result<bool, ApiError> {
    let expected = match &members.custom_owner {
        Some(custom) => members.custom_owner_counts(custom).current,
        None => members.standalone_intents().filter_map(|(_, intent)| intent.number()).max().unwrap_or(0),
    };
    let missing = expected.saturating_sub(members.active_pods());
    let Some(sibling) = members.pods.iter().find(|pod| missing > 0 && pod.stage.is_active()) else { return Ok(false) };
    let labels = sibling.custom_owner.as_ref().map(|owner| &*owner.selector).filter(|labels| !labels.is_empty());
    let selector = format!("{}!={}", GANG.name, sibling.group);
    let selector = labels.map_or(selector.clone(), |labels| format!("{labels},{selector}"));
    let backend = members.scheduler.map(|scheduler| scheduler.backend);
    // For each pod of the same owner: `None` if it asks for the gang, or else the pod, since its owner may ask for it.
    let read = |json: Value| {
        let pod = Pod::new(&json);
        let is_sibling = || {
            sibling.other_owner.is_some()
                && OtherOwner::of(pod).as_ref() == sibling.other_owner.as_deref()
                && pod.scheduler_name() == &*sibling.scheduler
        };
        let states_number = || backend.is_some_and(|it| Intent::read(it, Metadata::of_pod(pod)).number() > Some(1));
        let is_candidate = Stage::of(pod).is_active() && (labels.is_some() || is_sibling());
        let is_silent = labels.is_none() && !states_number();
        is_candidate
            .then(|| is_silent.then(|| json!({"metadata": {"ownerReferences": json["metadata"]["ownerReferences"]}})))
    };
    let listing = async {
        let mut outsiders = context.client().at(POD, &members.namespace).list(&selector, read).await?;
        if let Some(pod) = outsiders.iter().flatten().next() {
            let owner = context.read(|cluster| cluster.custom_owner_of(&members.namespace, Pod::new(pod))).await;
            if owner.ok().flatten().is_none_or(|owner| owner.get(&MIN_MEMBERS).is_none()) {
                outsiders.retain(Option::is_none);
            }
        }
        Ok(outsiders.len().try_into().unwrap_or(u32::MAX))
    };
    members.outsiders = recent_or("", listing, state).await?.min(missing);
    Ok(true)
}

/// Returns how many pods stay outside.
async fn add_waiting_pods(
    member: &WorkloadMember,
    scheduler: &Scheduler,
    can_add: bool,
    namespace: &str,
    context: &Context,
) -> Result<u32, ApiError> {
    let (workload, group) = (member.owner.direct(), member.gang.group());
    let read = |json: Value| {
        let pod = Pod::new(&json);
        let (stage, named) = (Stage::of(pod), scheduler.backend.group_of(pod));
        let is_outsider = stage.is_active() && pod.controller()?.uid == workload.object().uid();
        let is_free = stage == Stage::Waiting && named.is_none() && pod.scheduler_name() == scheduler.name;
        // A pod that names the group counts for the scheduler already.
        is_outsider.then(|| (pod.name().to_owned(), pod.uid().to_owned(), is_free || named == Some(group)))
    };
    let (pods, mut outside) = (context.client().at(POD, namespace), 0);
    for (name, uid, can_join) in pods.list(&selector_of_outsiders(workload, &member.gang.id), read).await? {
        let Some(key) = scheduler.backend.group_key().filter(|_| can_add && can_join) else {
            outside += 1;
            continue;
        };
        let mut patch = json!({"metadata": {"uid": uid, "labels": {GANG.name: member.gang.id}}});
        patch["metadata"][key.place.map()][key.name] = group.into();
        match pods.merge(&name, &patch).await {
            Err(error) if error.is_not_found() || error.is_conflict() => {}
            Err(error) => {
                tracing::warn!(%error, namespace, pod = name, "could not add a pod to its group");
                outside += 1;
            }
            Ok(_) => {}
        }
    }
    Ok(outside)
}

fn selector_of_outsiders(workload: &Workload, id: &str) -> String {
    let own = workload.selector().ok().filter(|selector| !selector.is_empty());
    own.into_iter().chain([format!("{}!={id}", GANG.name)]).collect::<Vec<_>>().join(",")
}
