//! Keeps a pod within the quota that Kueue reserved for it.
//!
//! Kueue computes that quota from the pod template, before any pod exists, so it never sees what podsmith adds. Only for
//! bare pods and Deployments does it read the pods themselves.

use podsmith_api::{Cluster, Object, Pod, Preview, Refusal, Requests, Result, WorkloadKind, path};

const QUEUE_NAME: &str = "kueue.x-k8s.io/queue-name";
/// Kueue adds this to a job's pod template when it admits the job, also one that names no queue.
const POD_SET: &str = "kueue.x-k8s.io/podset";
/// On a pod that Kueue itself gates.
const MANAGED: &str = "kueue.x-k8s.io/managed";
/// On such a pod: the kind of its workload.
const SUSPENDING_PARENT: &str = "kueue.x-k8s.io/pod-suspending-parent";

/// What Kueue counts for a pod.
pub(super) struct Reservation(Requests);

impl Reservation {
    /// For a pod that no plugin has changed yet. `None` unless Kueue takes its requests from a template.
    pub fn of(pod: Pod<'_>, preview: Option<Preview<'_>>, cluster: Cluster<'_>) -> Result<Option<Self>> {
        let names_queue = |object: Object<'_>| object.label(QUEUE_NAME).is_some();
        let is_queued = |preview: Preview<'_>| {
            let (direct, top) = (preview.owner.direct(), preview.owner.top());
            matches!(direct.kind(), WorkloadKind::Job | WorkloadKind::StatefulSet)
                && (names_queue(direct.object()) || names_queue(top.object()))
        };
        let is_from_template = match pod.annotation(SUSPENDING_PARENT) {
            Some(parent) => parent != "deployment",
            None => {
                (pod.label(POD_SET).is_some() && pod.label(MANAGED).is_none())
                    || preview.is_some_and(is_queued)
                    || cluster.previewed_owner().is_some_and(|owner| names_queue(owner.object()))
            }
        };
        Ok(if is_from_template { Some(Self(cluster.requests_of(pod)?)) } else { None })
    }

    /// Refuses a changed pod that requests more.
    pub fn check(&self, pod: Pod<'_>, cluster: Cluster<'_>) -> Result<Option<Refusal>> {
        let needed = cluster.requests_of(pod)?;
        let reserved = |resource| self.0.get(resource).unwrap_or_default();
        let excess = needed.iter().filter(|(resource, amount)| *amount > reserved(resource));
        let excess: Vec<_> = excess
            .map(|(resource, amount)| format!("{amount} {resource} in place of {}", reserved(resource)))
            .collect();
        Ok((!excess.is_empty()).then(|| {
            Refusal::new(
                path!["spec", "containers"],
                format!(
                    "Kueue reserves quota for the pod template's requests, and with podsmith's changes a pod would \
                     request {}",
                    excess.join(", ")
                ),
                "put the largest requests in the pod template and let instance templates lower them, cover a sidecar \
                 with pod-level resources.requests, and cover overhead by naming the runtimeClassName there",
            )
        }))
    }
}
