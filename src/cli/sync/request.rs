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
use super::{BUDGET_PATIENCE, POLL, Progress};
use crate::cli::outdated::PluginPlan;

pub async fn run(
    context: &Context,
    workload: &Arc<Workload>,
    plugin: &PluginPlan,
    timeout: Duration,
    progress: &mut Progress,
) -> anyhow::Result<()> {
    // Evictions may have done part of the first plan.
    let mut plan = plan_again(context, workload, plugin).await?;
    plan.updates.iter().try_for_each(|update| progress.step(update))?;
    if to_do(&plan).is_empty() {
        return Ok(());
    }
    // The request is for the list that the user has seen. After an edit it asks for nothing.
    plugin.controller.request_sync(workload, context).await?;
    let (mut advanced, mut whole_since) = (Instant::now(), Instant::now());
    loop {
        sleep(POLL).await;
        let before = std::mem::replace(&mut plan, plan_again(context, workload, plugin).await?);
        if to_do(&plan).is_empty() && !plan.is_underway {
            return Ok(());
        }
        if to_do(&plan) != to_do(&before) {
            advanced = Instant::now();
        }
        if plan.is_underway || !Availability::read(context.client(), workload).await?.is_full() {
            whole_since = Instant::now();
        }
        if advanced.elapsed() >= timeout || advanced.max(whole_since).elapsed() >= BUDGET_PATIENCE {
            let cause = obstacle(context, workload, &plan).await?;
            return Ok(progress.stop(&format!("{cause}; {} goes on by itself once it can", plugin.plugin))?);
        }
    }
}

async fn plan_again(context: &Context, workload: &Workload, plugin: &PluginPlan) -> anyhow::Result<SyncPlan> {
    let source = sources::workloads(workload.kind()).unwrap_or(&sources::DAEMON_SETS);
    let fresh = context.read(|cluster| cluster.fresh(source, workload.namespace(), workload.name())).await?;
    let fresh = fresh.context("it was deleted")?;
    Ok(plugin.controller.plan_sync(&fresh, context).await?.unwrap_or_default())
}

fn to_do(plan: &SyncPlan) -> Vec<&PodUpdate> {
    plan.updates.iter().filter(|update| update.kind != UpdateKind::Hold).collect()
}

async fn obstacle(context: &Context, workload: &Workload, plan: &SyncPlan) -> anyhow::Result<String> {
    if let Some(next) = to_do(plan).first()
        && let Some(pod) = context.client().at(POD, workload.namespace()).get(&next.pod).await?
        && let Err(reason) = evict(context.client(), Pod::new(&pod), true).await?
    {
        return Ok(reason);
    }
    Ok("the update makes no progress, and the workload's events say why".into())
}
