//! What a sync would do to a workload's running pods, for `podsmith sync` and `podsmith status`.

use std::sync::Arc;

use podsmith_api::Workload;
use podsmith_control::{ApiError, Client, Context, Error, PodUpdate, UpdateKind};

use super::assignment::{assign, group_by_owner};
use super::change::{Change, Effect, InPlace};
use super::claims;
use super::desired::Desired;
use super::live_pod::{self, LivePod};
use super::update::{MANUAL, gets_partial_update, was_made_for_its_claims};
use crate::Instances;
use crate::update_request::is_manual;

pub async fn plan(plugin: &Instances, top: &Arc<Workload>, context: &Context) -> Result<Vec<PodUpdate>, Error> {
    let pods = live_pod::list(top, context).await?;
    let planned = async {
        let mut updates = Vec::new();
        for (pod, desired) in
            context.read(|cluster| assign(plugin, &group_by_owner(top, &pods, cluster)?, cluster)).await?
        {
            if let Some(desired) = desired {
                updates.extend(plan_pod(top, pod, &desired, context).await?);
            }
        }
        Ok(updates)
    };
    match planned.await {
        Err(Error::Read(refusal @ podsmith_api::Error::Refused(_))) => {
            Ok(pods.iter().map(|pod| PodUpdate::hold(&pod.summary.name, &refusal)).collect())
        }
        other => other,
    }
}

async fn plan_pod(
    top: &Workload,
    pod: &LivePod,
    desired: &Desired,
    context: &Context,
) -> Result<Vec<PodUpdate>, Error> {
    let (name, client) = (&*pod.summary.name, context.client());
    let mut updates = Vec::new();
    if !is_manual(top) || was_made_for_its_claims(pod, desired) {
        updates = claims::plan(desired, &pod.summary, context).await?;
    }
    if desired.is_met_by(&pod.summary) {
        return Ok(updates);
    }
    if is_manual(top) {
        updates.push(PodUpdate::hold(name, MANUAL));
        return Ok(updates);
    }
    let predicted = context.read(|cluster| cluster.preview(&desired.owner, desired.position(&pod.summary))).await?;
    let live = pod.json();
    let change = Change::new(desired, &live, &predicted);
    let is_in_place = is_possible(&change, client).await?;
    let hold = top.restart_hold(pod.summary.ordinal);
    let is_held = hold.is_some() || updates.iter().any(|update| update.kind == UpdateKind::Hold);

    if is_in_place && (change.effect() <= Effect::NoRestart || !is_held) {
        updates.push(in_place(name, &change));
    } else if !is_held {
        updates.push(PodUpdate::new(
            name,
            UpdateKind::Evict,
            format!("evict pod {name}, to change {}", fields(&change)),
        ));
    } else {
        let parts = [Effect::NoRestart, Effect::Metadata].into_iter().filter(|_| gets_partial_update(pod, desired));
        for part in parts.filter_map(|most| change.up_to(most)) {
            if is_possible(&part, client).await? {
                updates.push(in_place(name, &part));
                break;
            }
        }
        updates.extend(hold.map(|reason| PodUpdate::hold(name, reason)));
    }
    Ok(updates)
}

/// Whether a change can be made in place.
async fn is_possible(change: &Change<'_>, client: &Client) -> Result<bool, ApiError> {
    match change.effect() {
        Effect::None | Effect::Metadata => Ok(true),
        Effect::Replace => Ok(false),
        Effect::NoRestart | Effect::Restart => match change.try_in_place(client).await {
            // A user who may only read cannot try, and a pod that has just changed is planned again anyway.
            Err(error) if error.is_forbidden() || error.is_conflict() => Ok(true),
            other => other.map(|answer| answer == InPlace::Allowed),
        },
    }
}

fn in_place(pod: &str, change: &Change<'_>) -> PodUpdate {
    let verb = match (change.effect() == Effect::Restart, change.resizes()) {
        (true, true) => "resize and restart",
        (true, false) => "restart",
        (false, true) => "resize",
        (false, false) => "update",
    };
    PodUpdate::new(pod, UpdateKind::InPlace, format!("{verb} pod {pod} in place, to change {}", fields(change)))
}

/// Labels and annotations are named only where nothing else changes.
fn fields(change: &Change<'_>) -> String {
    change.summary_of(change.effect().min(Effect::NoRestart), usize::MAX)
}
