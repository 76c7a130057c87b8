//! Pods that are not in their owner's group: they predate podsmith, or the owner's choice of gang.
//!
//! They fill the owner's replicas without counting for the scheduler, so a group that asked for all would hold a
//! replacement for ever. One that still waits and names no group is taken in; the others come off the minimum.

use podsmith_api::resources::POD;
use podsmith_api::{LabelSelector, Pod, Workload, WorkloadKind, decode};
use podsmith_control::{ApiError, Context, ReconcileKey};
use serde_json::{Value, json};

use super::memory::Memory;
use super::roster::{Maker, Roster};
use crate::cache::Stage;
use crate::config::Scheduler;
use crate::keys::GANG;

/// Fills in each maker's strays. Returns whether an owner reports more pods than the group has.
pub async fn count(
    roster: &mut Roster<'_>,
    scheduler: &Scheduler,
    item: &ReconcileKey,
    context: &Context,
    memory: &Memory,
) -> Result<bool, ApiError> {
    let mut is_suspect = false;
    for maker in roster.makers.iter_mut().filter(|maker| maker.width.now > 0) {
        let unexplained = reported_pods(maker.owner.direct()).saturating_sub(maker.members);
        if unexplained == 0 {
            continue;
        }
        is_suspect = true;
        // The pod watch may only be behind, and a minimum lowered for that would let part of a gang through.
        let uid = maker.owner.direct().object().uid();
        let listed = match memory.recent_strays(item, uid) {
            Some(listed) => listed,
            None => {
                let listed = take_in(maker, scheduler, &item.namespace, context).await?;
                memory.counted_strays(item, uid, listed);
                listed
            }
        };
        maker.strays = listed.min(unexplained);
    }
    Ok(is_suspect)
}

fn reported_pods(workload: &Workload) -> u32 {
    let field = if workload.kind() == WorkloadKind::Job { "active" } else { "replicas" };
    workload.status()[field].as_u64().and_then(|count| count.try_into().ok()).unwrap_or(0)
}

/// Returns how many stay outside.
async fn take_in(maker: &Maker, scheduler: &Scheduler, namespace: &str, context: &Context) -> Result<u32, ApiError> {
    let (workload, key) = (maker.owner.direct(), scheduler.backend.group_key());
    let pods = context.client().at(POD, namespace);
    let read = |json: Value| {
        let pod = Pod::new(&json);
        let stage = Stage::of(pod);
        let is_stray = stage.is_active() && pod.controller()?.uid == workload.object().uid();
        let names_no_other = pod.get(&key).is_none_or(|group| group == maker.gang.group());
        let can_join = stage == Stage::Waiting && names_no_other && pod.scheduler_name() == scheduler.name;
        // One that names the group counts for the scheduler already.
        let counts = pod.get(&key) == Some(maker.gang.group());
        is_stray.then(|| (pod.name().to_owned(), pod.uid().to_owned(), can_join || counts))
    };
    let mut outside = 0;
    for (name, uid, can_join) in pods.list(&selector_of_strays(workload, &maker.gang.id), read).await? {
        if !can_join {
            outside += 1;
            continue;
        }
        let mut patch = json!({"metadata": {"uid": uid, "labels": {GANG.name: maker.gang.id}}});
        patch["metadata"][key.place.map()][key.name] = maker.gang.group().into();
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

fn selector_of_strays(workload: &Workload, id: &str) -> String {
    let selector: LabelSelector = decode(&workload.spec()["selector"]).unwrap_or_default();
    let terms = selector.requirements().into_iter().map(|term| term.to_string());
    terms.chain([format!("{}!={id}", GANG.name)]).collect::<Vec<_>>().join(",")
}
