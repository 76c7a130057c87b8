//! Asks a plugin's controller to update a workload's pods, and follows it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context as _;
use podsmith_api::cluster::sources;
use podsmith_api::resources::POD;
use podsmith_api::{Pod, Workload};
use podsmith_control::eviction::evict;
use podsmith_control::{Context, PodUpdate, SyncPlan, UpdateKind};
use tokio::time::{Instant, sleep};

use super::availability::Availability;
use super::{BUDGET_TIMEOUT, POLL, Progress};
use crate::cli::outdated::PluginPlan;

pub async fn run(
    context: &Context,
    workload: &Arc<Workload>,
    plugin: &PluginPlan,
    timeout: Duration,
    progress: &mut Progress,
) -> anyhow::Result<()> {
    // Evictions may have done part of the first plan.
    let mut plan = replan(context, workload, plugin).await?;
    plan.updates.iter().try_for_each(|update| progress.step(update))?;
    if pending(&plan).is_empty() {
        return Ok(());
    }
    // Pass the workload as it was when the plan was printed. If it has been edited since, the request has no effect.
    plugin.controller.request_sync(workload, context).await?;
    let (mut last_progress, mut idle_since) = (Instant::now(), Instant::now());
    loop {
        sleep(POLL).await;
        let before = std::mem::replace(&mut plan, replan(context, workload, plugin).await?);
        if pending(&plan).is_empty() && !plan.is_underway {
            return Ok(());
        }
        if pending(&plan) != pending(&before) {
            last_progress = Instant::now();
        }
        if plan.is_underway || !Availability::read(context.client(), workload).await?.all_available() {
            idle_since = Instant::now();
        }
        if last_progress.elapsed() >= timeout || last_progress.max(idle_since).elapsed() >= BUDGET_TIMEOUT {
            let cause = why_stuck(context, workload, &plan).await?;
            return Ok(progress.stop(&format!("{cause}; the {} controller will continue when it can", plugin.plugin))?);
        }
    }
}

async fn replan(context: &Context, workload: &Workload, plugin: &PluginPlan) -> anyhow::Result<SyncPlan> {
    let source = sources::workloads(workload.kind()).unwrap_or(&sources::DAEMON_SETS);
    let fresh = context.read(|cluster| cluster.fresh(source, workload.namespace(), workload.name())).await?;
    let fresh = fresh.context("it was deleted")?;
    Ok(plugin.controller.plan_sync(&fresh, context).await?.unwrap_or_default())
}

fn pending(plan: &SyncPlan) -> Vec<&PodUpdate> {
    plan.updates.iter().filter(|update| update.kind != UpdateKind::Hold).collect()
}

async fn why_stuck(context: &Context, workload: &Workload, plan: &SyncPlan) -> anyhow::Result<String> {
    if let Some(next) = pending(plan).first()
        && let Some(pod) = context.client().at(POD, workload.namespace()).get(&next.pod).await?
        && let Err(reason) = evict(context.client(), Pod::new(&pod), true).await?
    {
        return Ok(reason);
    }
    Ok("the update makes no progress; see the workload's events".into())
}
