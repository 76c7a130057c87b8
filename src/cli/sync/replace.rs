//! Evicts a workload's outdated pods one at a time, so that their owner makes them again.

use std::cmp::Reverse;
use std::time::Duration;

use podsmith_api::{Pod, Workload};
use podsmith_control::eviction::{Allowed, dry_run_replacement, evict, replacement};
use podsmith_control::{Event, PodUpdate, UpdateKind};
use tokio::time::{Instant, sleep};

use super::availability::Availability;
use super::{BUDGET_TIMEOUT, POLL, Progress};
use crate::cli::outdated::{Inspector, Outdated, OutdatedPod};

/// For each pod that needs a replacement, highest ordinal first: its eviction, or why it stays.
pub async fn plan<'o>(
    inspector: &Inspector<'_>,
    outdated: &'o Outdated,
) -> anyhow::Result<Vec<(&'o OutdatedPod, PodUpdate)>> {
    let mut steps = Vec::new();
    for pod in outdated.pods.iter().filter(|pod| pod.differences.is_outdated()) {
        let name = Pod::new(&pod.json).name();
        let step = match check(inspector, outdated, pod).await? {
            Err(reason) => PodUpdate::hold(name, reason.trim_start_matches(&format!("pod {name} stays, because "))),
            Ok(()) if pod.differences.enforced.is_empty() => {
                PodUpdate::new(name, UpdateKind::Evict, format!("evict pod {name}, which would be denied now"))
            }
            Ok(()) => {
                let plugins = pod.differences.enforced.join(", ");
                PodUpdate::new(name, UpdateKind::Evict, format!("evict pod {name}, to apply {plugins}"))
            }
        };
        steps.push((pod, step));
    }
    steps.sort_by_key(|(pod, _)| Reverse(Pod::new(&pod.json).ordinal()));
    Ok(steps)
}

/// Whether evicting a pod would bring an up-to-date one in its place.
async fn check(inspector: &Inspector<'_>, outdated: &Outdated, pod: &OutdatedPod) -> anyhow::Result<Allowed> {
    let old = Pod::new(&pod.json);
    let Some((owner, workload)) = pod.owner.as_ref().zip(outdated.workload.as_ref()) else {
        return Ok(Err("no built-in workload would make it again; replace it yourself".into()));
    };
    if let Some(reason) = workload.restart_hold(old.ordinal()) {
        return Ok(Err(reason.into()));
    }
    let mut planned = outdated.plans.iter().filter(|it| it.enforces).flat_map(|it| &it.plan.updates);
    if let Some(held) = planned.find(|update| update.pod == old.name() && update.kind == UpdateKind::Hold) {
        return Ok(Err(held.description.clone()));
    }
    let newest = workload.status()["updateRevision"].as_str();
    if owner.is_superseded() || newest.is_some_and(|newest| old.label("controller-revision-hash") != Some(newest)) {
        return Ok(Err("its owner is rolling out, and will replace it".into()));
    }
    let position = old.ordinal().unwrap_or(0).saturating_sub(workload.first_ordinal());
    match dry_run_replacement(&inspector.live.client, &replacement(owner, position), old).await? {
        Ok(Some(new)) if inspector.differences(&new, outdated.planners()).await?.is_outdated() => {
            Ok(Err("its replacement would be out of date too; see podsmith status".into()))
        }
        result => Ok(result.map(drop)),
    }
}

/// Evicts the pods, and waits for each one's replacement. Returns whether it got through them all.
pub async fn run(
    inspector: &Inspector<'_>,
    workload: &Workload,
    mut evictions: Vec<(&OutdatedPod, PodUpdate)>,
    timeout: Duration,
    progress: &mut Progress,
) -> anyhow::Result<bool> {
    let client = &inspector.live.client;
    let before = Availability::read(client, workload).await?;
    // Evict unavailable pods first, since that does not lower availability.
    evictions.sort_by_key(|(pod, _)| before.of(Pod::new(&pod.json).uid()));
    let (mut remaining, mut failure) = (evictions.iter(), None);
    for (pod, step) in remaining.by_ref() {
        let old = Pod::new(&pod.json);
        if Availability::read(client, workload).await?.of(old.uid()).is_none() {
            continue;
        }
        // Retry, because a disruption budget takes a moment to count the previous replacement.
        let started = Instant::now();
        let mut result = evict(client, old, false).await?;
        while result.is_err() && started.elapsed() < BUDGET_TIMEOUT.min(timeout) {
            sleep(POLL).await;
            result = evict(client, old, false).await?;
        }
        if let Err(reason) = result {
            progress.step(&PodUpdate::hold(old.name(), &reason))?;
            failure = Some(reason);
            break;
        }
        progress.step(step)?;
        inspector
            .context
            .record(workload, Event::normal("Synced", format!("podsmith sync evicted pod {}", old.name())))
            .await;

        let evicted = Instant::now();
        while !Availability::read(client, workload).await?.has_recovered(&before) && failure.is_none() {
            if evicted.elapsed() >= timeout {
                failure = Some(format!("the replacement of pod {} is not ready after {timeout:?}", old.name()));
            }
            sleep(POLL).await;
        }
        if let Some(reason) = &failure {
            progress.stop(reason)?;
            break;
        }
    }
    let Some(reason) = failure else { return Ok(true) };
    remaining.try_for_each(|(_, step)| progress.step(&PodUpdate::hold(&step.pod, &reason)))?;
    Ok(false)
}
