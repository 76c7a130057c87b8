//! For a scheduler that cannot grow a group: gives the pods of each scale-up a group of their own, a wave.

mod plan;

use std::collections::BTreeMap;
use std::sync::Arc;

use podsmith_api::patch::Operations;
use podsmith_api::{Patch, Pod, WorkloadKind, names};
use podsmith_control::{Action, Error, eviction};
use serde_json::json;

use super::gates;
use super::members::GangMembers;
use super::plan::Plan;
use super::state::POLL_INTERVAL;
use super::writer::Writer;
use crate::backend::{Backend, Group, GroupApi, GroupSpec, PodShape, Resizing};
use crate::config::Scheduler;
use crate::gang::wave_name;
use crate::keys::{WAVE, WAVE_SIZE};
use crate::member::{Member, Stage};
use plan::Wave;

/// The objects of one wave.
#[derive(Default)]
struct Stored {
    group: Option<Arc<Group>>,
    /// Its pods, apart from those that ended or were deleted before they had a node.
    pods: Vec<Arc<Member>>,
}

pub async fn reconcile(
    members: &GangMembers<'_>,
    scheduler: &Scheduler,
    api: Option<&'static dyn GroupApi>,
    writer: &mut Writer<'_>,
) -> Result<Action, Error> {
    // The cache does not show the last wave yet. It triggers another reconciliation when it does.
    if !writer.state.released.is_empty() {
        return Ok(Action::AwaitChange);
    }
    let (key, backend) = (writer.key, scheduler.backend);
    let (mut stored, unassigned) = sort_into_waves(members, backend, &key.name);
    let mut plan = writer
        .context
        .read(|cluster| {
            if let Some(api) = api {
                for group in cluster.indexed(api.source(), &key.namespace, &key.name)? {
                    stored.entry(group.name.to_string()).or_default();
                }
                for (name, wave) in &mut stored {
                    wave.group = cluster.get(api.source(), &key.namespace, name)?;
                }
            }
            let groups: Vec<_> = stored.values().filter_map(|wave| wave.group.clone()).collect();
            Plan::new(members, scheduler, api, &groups, cluster)
        })
        .await?;
    // Without a group object, nothing records a member that succeeded and was deleted. Do not wait for it again.
    if api.is_none() && members.pods.iter().any(|pod| pod.stage == Stage::Placed) {
        plan.spec.minimum = plan.spec.minimum.saturating_sub(plan.missing).max(1);
    }
    writer.warn_of(&plan);

    let mut waves: Vec<_> = stored.values().map(|wave| wave.counts(api)).collect();
    let can_shrink = api.is_some_and(|api| api.resizing() == Resizing::ShrinkOnly);
    plan::update(&mut waves, count(unassigned.iter()), plan.spec.minimum, can_shrink);
    let new = unassigned.first().map(|pod| (new_name(&key.name, pod, api, &stored), Stored::default()));
    let (mut unassigned, mut action) = (unassigned.into_iter(), Action::AwaitChange);
    for ((name, stored), wave) in stored.into_iter().chain(new).zip(waves) {
        let gained: Vec<_> = unassigned.by_ref().take(wave.gains as usize).collect();
        let plan = Plan { spec: GroupSpec { minimum: wave.minimum.unwrap_or(0), ..plan.spec.clone() }, ..plan.clone() };
        let group = api.zip(stored.group.as_deref()).filter(|(_, group)| group.is_ours);
        if wave.is_stuck
            || (wave.placed == 0 && group.is_some_and(|(_, group)| group.is_deleting) && backend.group_key().is_none())
        {
            replace_stuck(&name, &stored, group, writer).await?;
            action = Action::Requeue(POLL_INTERVAL);
            continue;
        }
        match (api, group) {
            (_, Some((api, group))) if gained.is_empty() && stored.pods.iter().all(|pod| pod.stage.has_ended()) => {
                writer.remove(api, group).await?;
            }
            (_, Some((api, group))) => writer.update(api, group, &plan).await?,
            (Some(api), None) if stored.group.is_none() && wave.minimum.is_some() && wave.size() > 0 => {
                writer.create(api, &name, &plan).await?;
            }
            _ => {}
        }
        if wave.is_released() {
            // Mark every pod before any is released, so that a new leader knows which wave the rest belong to.
            mark(&name, &gained, &plan.spec, backend, writer).await?;
            let gated: Vec<_> = stored.pods.into_iter().filter(|pod| pod.gate.is_some()).chain(gained).collect();
            writer.release(&gated).await?;
        }
    }
    Ok(action)
}

/// Returns the waves by name, and the gated pods that are in none, oldest first.
fn sort_into_waves(
    members: &GangMembers<'_>,
    backend: &dyn Backend,
    gang: &str,
) -> (BTreeMap<String, Stored>, Vec<Arc<Member>>) {
    let (mut waves, mut unassigned) = (BTreeMap::<_, Stored>::new(), Vec::new());
    let can_move = backend.group_key().is_some();
    for pod in members.pods.iter().filter(|pod| pod.was_placed || pod.stage.is_active()).cloned() {
        match &pod.wave {
            Some(wave) => waves.entry(wave.name.to_string()).or_default().pods.push(pod),
            None if can_move && pod.gate.is_some() => unassigned.push(pod),
            None => waves.entry(gang.to_owned()).or_default().pods.push(pod),
        }
    }
    // If no pod of a wave was released, the last leader stopped while marking it, and its size may be out of date.
    for (_, wave) in waves.extract_if(.., |_, wave| can_move && wave.pods.iter().all(|pod| pod.gate.is_some())) {
        unassigned.extend(wave.pods);
    }
    unassigned.sort_by(|one, other| (&one.created, &one.name).cmp(&(&other.created, &other.name)));
    (waves, unassigned)
}

impl Stored {
    fn counts(&self, api: Option<&dyn GroupApi>) -> Wave {
        let of_pods = || self.pods.iter().find_map(|pod| pod.wave.as_ref()?.size);
        Wave {
            minimum: api.zip(self.group.as_deref()).map(|(api, group)| api.minimum(group)).or_else(of_pods),
            pods: count(self.pods.iter().filter(|pod| pod.stage.is_active())),
            placed: count(self.pods.iter().filter(|pod| pod.stage == Stage::Placed)),
            has_started: self.pods.iter().any(|pod| pod.was_placed),
            ..Wave::default()
        }
    }
}

fn new_name(gang: &str, first: &Member, api: Option<&dyn GroupApi>, waves: &BTreeMap<String, Stored>) -> String {
    // YuniKorn remembers an application after its last pod has gone, and would not reserve room for it again.
    if api.is_none() {
        return names::derived(gang, &[gang, &first.uid]);
    }
    (0..u32::MAX).map(|number| wave_name(gang, number)).find(|name| !waves.contains_key(name)).unwrap_or_default()
}

/// Moves gated pods into a wave.
async fn mark(
    name: &str,
    pods: &[Arc<Member>],
    spec: &GroupSpec,
    backend: &dyn Backend,
    writer: &mut Writer<'_>,
) -> Result<(), Error> {
    let mut required: Vec<(&PodShape, u32)> = Vec::new();
    for gate in pods.iter().filter_map(|pod| pod.gate.as_ref()).take(spec.minimum as usize) {
        match required.iter_mut().find(|(shape, _)| **shape == gate.shape) {
            Some((_, count)) => *count += 1,
            None => required.push((&gate.shape, 1)),
        }
    }
    let patch = |pod: &Member| {
        let (mut marks, mut patch) = (Patch::default(), json!({}));
        backend.join(name, &mut marks);
        marks.set_key(&WAVE, name);
        marks.set_key(&WAVE_SIZE, spec.minimum.to_string());
        if let Some(gate) = &pod.gate {
            backend.describe_group(spec, &required, &gate.shape, &mut marks);
            // A pod that has been released since it was cached must stay in its wave.
            patch = json!({"metadata": {"resourceVersion": gate.version.0}});
        }
        // Labels and annotations can always be set on an object that has none.
        Operations::default().apply(marks, &mut patch).ok();
        patch
    };
    let results = gates::patch_all(pods, patch, writer.key, writer.context).await;
    let marked = results.into_iter().try_for_each(|(_, result)| result);
    Ok(marked.inspect_err(|error| writer.warn_of_failure("mark its pods", error))?)
}

/// A stuck wave's pods have never been scheduled, and cannot leave it. Their replacements form a new wave.
async fn replace_stuck(
    name: &str,
    wave: &Stored,
    group: Option<(&dyn GroupApi, &Group)>,
    writer: &mut Writer<'_>,
) -> Result<(), Error> {
    let waiting = || wave.pods.iter().filter(|pod| pod.stage == Stage::Waiting);
    // A Job would count an evicted pod as a failure, and a bare pod would be lost.
    let is_replaced = |pod: &Arc<Member>| pod.workload.as_ref().is_some_and(|owner| owner.kind != WorkloadKind::Job);
    // YuniKorn may be binding the pods at this moment, since it needs room for the minimum but not that many pods.
    let Some((api, group)) = group.filter(|(api, _)| api.resizing() == Resizing::Never && waiting().all(is_replaced))
    else {
        let message =
            format!("has shrunk, but its wave {name} cannot; delete the wave's pending pods to start a new one");
        writer.warn("PodGroupTooLarge", message);
        return Ok(());
    };
    writer.remove(api, group).await?;
    for pod in waiting() {
        let pod = json!({"metadata": {"namespace": writer.key.namespace, "name": *pod.name, "uid": pod.uid}});
        if let Err(reason) = eviction::evict(writer.context.client(), Pod::new(&pod), false).await? {
            writer.warn("PodGroupTooLarge", format!("has shrunk, but {reason}"));
        }
    }
    Ok(())
}

fn count<T>(items: impl Iterator<Item = T>) -> u32 {
    items.count().try_into().unwrap_or(u32::MAX)
}
