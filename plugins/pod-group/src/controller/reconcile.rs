//! One reconciliation of a gang.

use std::sync::Arc;

use podsmith_api::cluster::sources;
use podsmith_api::{Cluster, Result as ReadResult};
use podsmith_control::{Action, Context, Error, ReconcileKey};

use super::members::GangMembers;
use super::state::{GangState, POLL_INTERVAL};
use super::writer::Writer;
use super::{gates, outsiders, single_group, waves};
use crate::backend::{self, GroupApi, Resizing};
use crate::config::Schedulers;
use crate::member::{MEMBERS, Member};

pub async fn run(
    schedulers: &Schedulers,
    key: &ReconcileKey,
    context: &Context,
    state: &mut GangState,
) -> Result<Action, Error> {
    let mut pods = context.read(|cluster| cluster.indexed(&MEMBERS, &key.namespace, &key.name)).await?;
    pods.retain(|pod| schedulers.get(&pod.scheduler).is_none_or(|it| it.backend.family() == key.kind));
    let cached_as_gated = pods.iter().filter(|pod| pod.gate.is_some() && state.released.contains(&pod.uid));
    state.released = cached_as_gated.map(|pod| pod.uid.clone()).collect();
    let gated = pods.iter().filter(|pod| pod.gate.is_some() && !state.released.contains(&pod.uid));
    let (gated, unconfigured): (Vec<_>, Vec<_>) =
        gated.cloned().partition(|pod| schedulers.get(&pod.scheduler).is_some());
    // Nothing will write a group for a scheduler that has left the config.
    let of_family = backend::ALL.iter().filter(|backend| backend.family() == key.kind && !unconfigured.is_empty());
    let keys: Vec<_> = of_family.flat_map(|backend| backend.membership_keys()).collect();
    gates::remove(&unconfigured, &keys, key, context, state).await?;
    let Some(backend) = schedulers.iter().map(|it| it.backend).find(|backend| backend.family() == key.kind) else {
        return Ok(Action::AwaitChange);
    };
    let (mut members, api) = context
        .read(|cluster| Ok((GangMembers::find(schedulers, key, &pods, cluster)?, backend.group_api(cluster)?)))
        .await?;
    if !gated.is_empty() && (state.verified != Some(members.generations()) || members.may_be_stale()) {
        members = context.read(|cluster| read_live(schedulers, key, &pods, &members, api, cluster)).await?;
        state.verified = Some(members.generations());
    }
    let has_outsiders = outsiders::count(&mut members, api, context, state).await?;

    let mut writer = Writer::new(context, key, members.event_targets(), state);
    let result = match (members.scheduler.filter(|_| members.wants_a_group()), api) {
        (None, _) => remove_groups(&members, api, &gated, &mut writer).await,
        (Some(scheduler), Some(api)) if api.resizing() == Resizing::Free => {
            single_group::reconcile(&members, scheduler, api, &gated, &mut writer).await
        }
        (Some(scheduler), None) if !backend.group_apis().is_empty() => {
            writer
                .warn("PodGroupFailed", format!("cannot be created, because {} has no PodGroup here", scheduler.name));
            writer.release(&gated).await.map(|()| Action::AwaitChange)
        }
        (Some(scheduler), _) => waves::reconcile(&members, scheduler, api, &mut writer).await,
    };
    writer.record_events().await;
    if !members.wants_a_group() {
        *state = GangState::default();
    }
    Ok(match result? {
        Action::AwaitChange if has_outsiders || members.has_unwatched_owner() => Action::Requeue(POLL_INTERVAL),
        action => action,
    })
}

/// Pods and workloads have separate watches, so a pod can be cached before the scale-up that created it. A gate may be
/// removed only on the word of owners and a group that were read after the pod.
fn read_live<'s>(
    schedulers: &'s Schedulers,
    key: &ReconcileKey,
    pods: &[Arc<Member>],
    cached: &GangMembers<'s>,
    api: Option<&dyn GroupApi>,
    cluster: Cluster<'_>,
) -> ReadResult<GangMembers<'s>> {
    let workloads = cached.workloads.iter().flat_map(|it| [Some(it.owner.direct()), it.owner.parent()]).flatten();
    for workload in workloads.filter(|_| cached.custom_owner.is_none()) {
        if let Some(source) = sources::workloads(workload.kind()) {
            cluster.fresh(source, &key.namespace, workload.name())?;
        }
    }
    if let Some(custom) = &cached.custom_owner {
        cluster.fresh(custom.owner.kind().source(), &key.namespace, custom.owner.object().name())?;
    }
    if let Some(api) = api {
        cluster.fresh(api.source(), &key.namespace, &key.name)?;
    }
    GangMembers::find(schedulers, key, pods, cluster)
}

/// For a gang that wants no pods.
async fn remove_groups(
    members: &GangMembers<'_>,
    api: Option<&'static dyn GroupApi>,
    gated: &[Arc<Member>],
    writer: &mut Writer<'_>,
) -> Result<Action, Error> {
    // These pods are about to be deleted, unless their owner has been told to orphan them.
    let action = if gated.is_empty() { Action::AwaitChange } else { Action::Requeue(POLL_INTERVAL) };
    let Some(api) = api.filter(|_| !members.holds_resources()) else { return Ok(action) };
    let key = writer.key;
    let groups = writer.context.read(|cluster| cluster.indexed(api.source(), &key.namespace, &key.name)).await?;
    for group in groups.iter().filter(|group| group.is_ours) {
        writer.remove(api, group).await?;
    }
    Ok(action)
}
