//! One reconciliation of a workload, from a live list of its pods.

use std::sync::Arc;

use podsmith_api::Workload;
use podsmith_control::{Context, Error};

use super::assignment::{assign, group_by_owner};
use super::fallback::{Fallbacks, GateRemovals};
use super::live_pod::{self, LivePod};
use super::report::{BLOCKED, Report};
use super::{deletion_cost, rollout, update};
use crate::Instances;
use crate::pod_summary::Scheduling;
use crate::update_request::list_text;

/// Returns what it found, and how many pods it listed.
pub async fn reconcile(
    plugin: &Instances,
    top: &Arc<Workload>,
    gate_removals: &GateRemovals,
    context: &Context,
) -> Result<(Report, usize), Error> {
    let (pods, mut report) = (live_pod::list(top, context).await?, Report::default());
    match run_steps(plugin, top, &pods, gate_removals, &mut report, context).await {
        Err(Error::Read(refusal @ podsmith_api::Error::Refused(_))) => {
            report.block("InvalidInstances", refusal.to_string());
        }
        Err(Error::Api(error)) if error.is_refusal() => report.block(BLOCKED, error.message),
        // A pod was deleted after it was listed.
        Err(Error::Api(error)) if error.is_not_found() => report.wait(),
        other => other?,
    }
    Ok((report, pods.len()))
}

async fn run_steps(
    plugin: &Instances,
    top: &Arc<Workload>,
    pods: &[LivePod],
    gate_removals: &GateRemovals,
    report: &mut Report,
    context: &Context,
) -> Result<(), Error> {
    let list = list_text(top).map(|text| plugin.lists.get(text)).transpose()?.unwrap_or_default();
    let groups = context.read(|cluster| group_by_owner(top, pods, cluster)).await?;
    let fallbacks = Fallbacks { top, list: &list, groups: &groups, context };
    if fallbacks.move_unschedulable(gate_removals, report).await? {
        report.start_over();
        return Ok(());
    }

    let instances = context.read(|cluster| assign(plugin, &groups, cluster)).await?;
    let has_patched = update::run(top, &instances, report, context).await?;
    if !has_patched {
        report.has_right_deletion_costs = deletion_cost::update(plugin, top, &groups, context).await?;
    } else if list.split.has_percentages() || pods.iter().any(|pod| pod.position.is_some()) {
        // The listed pods are out of date, so their costs have to wait for the next list.
        report.wait();
    }

    // A pod that finds no node on its fallback either is waiting for exactly this move, so it must not prevent it.
    let is_stranded = |pod: &LivePod| {
        matches!(pod.summary.scheduling, Scheduling::Unschedulable(_))
            && list.position(&pod.summary.template).is_none_or(|index| list.templates[index].fallback.is_none())
    };
    let all: Vec<_> = instances.iter().map(|(pod, _)| *pod).collect();
    // An `OrderedReady` StatefulSet creates no pod above a stranded one.
    let has_all_pods =
        all.len() == top.pod_count() as usize || (top.has_ordinals() && all.iter().any(|pod| is_stranded(pod)));
    let is_stable = has_all_pods
        && !rollout::is_rolling(top, &all)
        && instances.iter().all(|(pod, desired)| {
            ((pod.available && !pod.restarting) || is_stranded(pod))
                && desired.as_ref().is_some_and(|it| it.is_met_by(&pod.summary))
        });
    fallbacks.move_back(is_stable, &plugin.image, report).await
}
