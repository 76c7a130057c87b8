//! Keeps the one group of a gang whose scheduler can resize it.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use podsmith_api::names;
use podsmith_control::{Action, Backoff, Error};
use serde_json::json;

use super::members::GangMembers;
use super::plan::Plan;
use super::state::POLL_INTERVAL;
use super::writer::Writer;
use crate::backend::{Group, GroupApi};
use crate::config::Scheduler;
use crate::keys::WOKEN_AT;
use crate::member::{Member, Stage};

/// How long podsmith's own watch may take to show a write.
const WATCH_DELAY: Duration = Duration::from_secs(1);
/// The scheduler watches groups and pods separately. This lets it see a raised minimum before it sees the pods.
const SCHEDULER_DELAY: Duration = Duration::from_millis(100);
/// The scheduler may see a touch before it sees the last pod, so the touch is repeated until it has retried.
const TOUCH: Backoff = Backoff { first: Duration::from_secs(3), max: Duration::from_secs(300) };

pub async fn reconcile(
    members: &GangMembers<'_>,
    scheduler: &Scheduler,
    api: &'static dyn GroupApi,
    gated: &[Arc<Member>],
    writer: &mut Writer<'_>,
) -> Result<Action, Error> {
    let key = writer.key;
    let (stored, is_watched, plan) = writer
        .context
        .read(|cluster| {
            let watched = cluster.indexed(api.source(), &key.namespace, &key.name)?.pop();
            let is_watched = watched.is_some();
            let stored =
                watched.map_or_else(|| cluster.get(api.source(), &key.namespace, &key.name), |it| Ok(Some(it)))?;
            let plan = Plan::new(members, scheduler, Some(api), stored.as_slice(), cluster)?;
            Ok((stored, is_watched, plan))
        })
        .await?;
    // Fluence deletes a group that it considers finished, and would do so again. Create it only for new pods.
    let may_have_ended =
        scheduler.backend.deletes_ended_groups() && members.pods.iter().any(|pod| pod.stage.has_ended());
    let waiting = may_have_ended.then(|| hash_of_waiting(members));
    match &stored {
        Some(group) if !group.is_ours => {
            let (theirs, ours) = (api.minimum(group), plan.spec.minimum);
            if theirs != ours && (theirs > ours || plan.is_stated) {
                let message = format!(
                    "was not made by podsmith, and keeps its minimum of {theirs} where podsmith would set {ours}"
                );
                writer.warn("PodGroupNotManaged", message);
            }
        }
        // Its deletion triggers the reconciliation that creates it again.
        Some(group) if group.is_deleting => return Ok(Action::AwaitChange),
        Some(group) => {
            writer.warn_of(&plan);
            writer.update(api, group, &plan).await?;
        }
        None if waiting.is_some_and(|waiting| waiting.is_none() || waiting == writer.state.created_for) => {}
        None => {
            writer.warn_of(&plan);
            writer.create(api, &key.name, &plan).await?;
            writer.state.created_for = waiting.flatten();
        }
    }
    if let Some(raised_at) = writer.state.raised_at.take_if(|_| !gated.is_empty()) {
        tokio::time::sleep(SCHEDULER_DELAY.saturating_sub(raised_at.elapsed())).await;
    }
    writer.release(gated).await?;
    match stored {
        Some(group) if needs_retry(members, api, &group) => touch(api, writer).await,
        Some(group) if !is_watched => Ok(Action::Requeue(if group.is_ours { WATCH_DELAY } else { POLL_INTERVAL })),
        _ => {
            writer.state.touched = None;
            Ok(Action::AwaitChange)
        }
    }
}

fn hash_of_waiting(members: &GangMembers<'_>) -> Option<u64> {
    let uids: Vec<&str> = members.pods.iter().filter(|pod| pod.stage == Stage::Waiting).map(|pod| &*pod.uid).collect();
    (!uids.is_empty()).then(|| names::hash(&uids))
}

/// Coscheduling rejects the first pods of a scale-up because the rest do not exist yet. While some of the gang run,
/// only a change to the group makes it retry those pods, and the later ones wait for them in vain.
fn needs_retry(members: &GangMembers<'_>, api: &dyn GroupApi, group: &Group) -> bool {
    let schedulable = || members.pods.iter().filter(|pod| pod.stage.is_active() && pod.gate.is_none()).count();
    group.is_ours
        && members.pods.iter().any(|pod| pod.awaits_group_change)
        && schedulable() >= api.minimum(group) as usize
}

async fn touch(api: &dyn GroupApi, writer: &mut Writer<'_>) -> Result<Action, Error> {
    let (times, is_due) =
        writer.state.touched.map_or((0, true), |(times, last)| (times, last.elapsed() >= TOUCH.delay(times - 1)));
    if is_due {
        writer.state.touched = Some((times.saturating_add(1), Instant::now()));
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let patch = json!({"metadata": {"annotations": {WOKEN_AT: now.to_string()}}});
        writer.groups(api).merge(&writer.key.name, &patch).await?;
    }
    Ok(Action::Requeue(TOUCH.first))
}
