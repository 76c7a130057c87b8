//! Removes a pod's scheduling gate once its claims are bound.

use podsmith_api::resources::POD;
use podsmith_control::{Api, ApiError, Context, Error, Event, InvolvedObject};
use serde_json::json;

use crate::cache::{GATED, GatedPod, Readiness, readiness};
use crate::keys::{AWAITS_CLAIMS, GATE};

pub async fn reconcile(context: &Context, namespace: &str, name: &str) -> Result<(), Error> {
    let Some(pod) = context.read(|cluster| Ok(cluster.peek(&GATED, namespace, name))).await? else { return Ok(()) };
    let mut is_ready = true;
    for claim in &pod.claims {
        let event = match context.read(|cluster| readiness(cluster, namespace, claim)).await? {
            Readiness::Ready => continue,
            Readiness::Pending => None,
            Readiness::Absent => Some(Event::normal("WaitingForClaim", format!("there is no claim {claim} yet"))),
            Readiness::Failed => Some(Event::warning("WaitingForClaim", format!("the claim {claim} has failed"))),
        };
        is_ready = false;
        if let Some(event) = event {
            let subject =
                InvolvedObject { resource: POD, namespace: namespace.into(), name: name.into(), uid: pod.uid.clone() };
            context.record(subject, event).await;
        }
    }
    if is_ready {
        remove_gate(context.client().at(POD, namespace), &pod).await?;
    }
    Ok(())
}

/// Removes podsmith's gate and label, and leaves the pod's other gates alone.
async fn remove_gate(pods: Api<'_>, pod: &GatedPod) -> Result<(), ApiError> {
    let patch = json!({
        "metadata": {"uid": pod.uid, "labels": {AWAITS_CLAIMS.name: null}},
        "spec": {"schedulingGates": [{"$patch": "delete", "name": GATE}]},
    });
    match pods.strategic_merge(&pod.name, &patch).await {
        Err(error) if error.is_not_found() => Ok(()),
        other => other.map(drop),
    }
}
