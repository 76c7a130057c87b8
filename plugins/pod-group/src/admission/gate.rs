//! Gates a pod unless its group is known to be large enough.

use podsmith_api::json::text;
use podsmith_api::{Owner, Patch, Pod, Reply, Result, named, path};
use serde_json::json;

use super::candidate::{Candidate, workload_of};
use crate::backend::{Group, GroupApi, Resizing};
use crate::gang::{Gang, Scope};
use crate::intent::Intent;
use crate::keys::{AWAITS_GROUP, GATE, STATED_MEMBERS};
use crate::member::is_gated;
use crate::metadata::Metadata;
use crate::size::{Part, PodCounts, reported_pods};

pub fn apply(candidate: &Candidate<'_>, gang: &Gang, api: Option<&dyn GroupApi>, reply: &mut Reply) -> Result<()> {
    let pod = candidate.request.pod;
    // Kubernetes refuses a gate on a pod that has a node, and a new gate on a pod that exists.
    if !text(&pod.spec()["nodeName"]).is_empty() || !pod.uid().is_empty() {
        remove(pod, &mut reply.patch);
    } else if is_gated(pod) || !is_group_ready(candidate, gang, api)? {
        reply.patch.add(path!["spec", "schedulingGates"], "name", json!({"name": GATE}));
        reply.patch.set_key(&AWAITS_GROUP, "true");
        reply.explain("gated until its group is right");
    }
    Ok(())
}

pub fn remove(pod: Pod<'_>, patch: &mut Patch) {
    if is_gated(pod) {
        patch.remove(path!["spec", "schedulingGates", named(GATE)]);
        patch.remove(AWAITS_GROUP.field());
    }
}

/// A needless gate only delays a pod, so the answer is no wherever this replica's caches could be stale.
fn is_group_ready(candidate: &Candidate<'_>, gang: &Gang, api: Option<&dyn GroupApi>) -> Result<bool> {
    let (request, context) = (candidate.request, candidate.request.context);
    let api = api.filter(|api| api.resizing() == Resizing::Free && request.preview.is_none());
    let Some(api) = api else { return Ok(false) };
    let group = context.cluster.peek(api.source(), context.namespace, gang.group());
    let Some(group) = group.filter(|group| !group.is_deleting) else { return Ok(false) };
    match (gang.scope, candidate.workload()) {
        _ if !group.is_ours => Ok(true),
        (Scope::Pod, _) => Ok(true),
        (Scope::Workload, Some(owner)) if is_surplus_or_last(candidate, owner, api, &group) => {
            // This is also how the first pod of a scale-up looks while the cached owner still has its old size.
            let group = context.cluster.fresh(api.source(), context.namespace, gang.group())?;
            let fresh = request.fresh_owner()?.zip(group);
            Ok(fresh.is_some_and(|(owner, group)| is_surplus_or_last(candidate, &owner, api, &group)))
        }
        (scope, _) if scope.waits_for_number() && workload_of(request.pod).is_none() => {
            let number = candidate.intent().number();
            Ok(number == group.number(STATED_MEMBERS) && number.is_some_and(|number| number <= api.minimum(&group)))
        }
        _ => Ok(false),
    }
}

/// Whether the group has the workload's minimum, and at most this pod is missing from it, as with a replacement.
fn is_surplus_or_last(candidate: &Candidate<'_>, owner: &Owner, api: &dyn GroupApi, group: &Group) -> bool {
    let intent =
        Intent::read(candidate.scheduler.backend, Metadata::of_template(owner, candidate.custom_owner.as_ref()));
    let counts = PodCounts::of(owner, 0);
    let minimum = Part::new(intent.minimum(), counts.full, counts.current).asked.min(counts.current);
    counts.current > 0 && minimum <= reported_pods(owner.direct()).saturating_add(1) && minimum <= api.minimum(group)
}
