//! Checks and makes the evictions by which a pod's owner is made to replace it.

use podsmith_api::json::items;
use podsmith_api::resources::POD;
use podsmith_api::{Pod, WorkloadKind};
use podsmith_control::eviction::{Allowed, dry_run_replacement, evict, replacement};
use podsmith_control::{ApiError, Client};
use serde_json::json;

use super::desired::Desired;
use super::live_pod::LivePod;
use crate::keys::{GATED, RECORD, TEMPLATE};
use crate::pod_summary::PodSummary;

/// The value of [`GATED`] on a Job's pod that has lost its finalizer, and so must be evicted whatever happens.
pub const DISCARD: &str = "discard";
const JOB_FINALIZER: &str = "batch.kubernetes.io/job-tracking";

/// Evicts a pod that has never started. Disruption budgets do not apply to such a pod.
pub async fn discard(client: &Client, pod: &LivePod) -> Result<Allowed, ApiError> {
    let json = pod.json();
    let (pod, metadata) = (Pod::new(&json), &json["metadata"]);
    let (tracking, others): (Vec<_>, Vec<_>) =
        items(&metadata["finalizers"]).iter().partition(|it| *it == JOB_FINALIZER);
    if !tracking.is_empty() {
        // With this finalizer, the Job would count the eviction as a failure towards its backoffLimit.
        let version = &metadata["resourceVersion"];
        let patch = json!({"resourceVersion": version, "finalizers": others, "labels": {GATED.name: DISCARD}});
        client.at(POD, pod.namespace()).merge(pod.name(), &json!({"metadata": patch})).await?;
    }
    evict(client, pod, false).await
}

/// Frees the replacement's name if a finished pod has it, and then checks the replacement as [`dry_run`] does.
pub async fn try_replacement(
    client: &Client,
    desired: &Desired,
    pod: &LivePod,
    old: Pod<'_>,
) -> Result<Allowed, ApiError> {
    let pods = client.at(POD, old.namespace());
    let name = desired.template().and_then(|template| template.instance_name());
    if let Some(name) = name.filter(|name| *name != old.name())
        && let Some(holder) = pods.get(name).await?
    {
        let summary = PodSummary::new(Pod::new(&holder));
        // A ReplicaSet leaves its failed pods where they are.
        if !summary.finished || summary.owner_uid != pod.summary.owner_uid {
            return Ok(Err(format!("another pod has the name {name}")));
        }
        if let Err(reason) = evict(client, Pod::new(&holder), false).await? {
            return Ok(Err(reason));
        }
    }
    dry_run(client, desired, pod, old).await
}

/// Creates a pod's replacement as a dry run, and checks that it would be admitted with the desired template.
pub async fn dry_run(client: &Client, desired: &Desired, pod: &LivePod, old: Pod<'_>) -> Result<Allowed, ApiError> {
    let mut replacement = replacement(&desired.owner, desired.position(&pod.summary));
    if desired.owner.direct().kind() != WorkloadKind::StatefulSet {
        replacement["metadata"]["labels"][TEMPLATE.name] = desired.name().into();
    }
    Ok(dry_run_replacement(client, &replacement, old).await?.and_then(|admitted| match admitted {
        Some(admitted) if Pod::new(&admitted).get(&RECORD).unwrap_or_default() != desired.record.to_string() => {
            Err(format!("pod {} stays, because admission does not give its replacement the new values", old.name()))
        }
        _ => Ok(()),
    }))
}
