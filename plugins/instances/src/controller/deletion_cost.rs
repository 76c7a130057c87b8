//! Makes a ReplicaSet keep a percentage split as it scales down.
//!
//! Each pod has a position in the order in which the list hands out pods, and the higher that is, the lower is its
//! deletion cost. So the ReplicaSet removes pods in the reverse of that order.

use std::collections::{BTreeSet, HashMap};

use podsmith_api::resources::POD;
use podsmith_api::{Owner, Pod, Workload, WorkloadKind};
use podsmith_control::{Context, Error};
use serde_json::{Value, json};

use super::assignment::OwnedPods;
use super::desired::list_of;
use super::live_pod::LivePod;
use crate::Instances;
use crate::keys::{APPLIED, DELETION_COST, POSITION, REQUESTED};
use crate::list::{Layout, List};

/// Far above the default cost of 0, so that a pod with no position is removed first.
const COST_OF_FIRST: i64 = 1_000_000;

/// Corrects the costs of running pods. Returns `false` if an owner was scaling, so that some are still to be checked.
pub async fn update(
    plugin: &Instances,
    top: &Workload,
    groups: &[OwnedPods<'_>],
    context: &Context,
) -> Result<bool, Error> {
    // Pods that podsmith found running are left alone until an edit or a sync asks for the list to be applied.
    let is_asked = [REQUESTED, APPLIED].iter().any(|mark| top.object().get(mark).is_some());
    let mut is_complete = true;
    for OwnedPods { owner, pods } in groups.iter().filter(|_| is_asked) {
        let list = list_of(plugin, owner)?;
        if list.split.has_percentages() && pods.len() != owner.direct().pod_count() as usize {
            is_complete = false;
            continue;
        }
        for (pod, annotations) in pods.iter().zip(changes(&list, owner, pods)) {
            if let Some(annotations) = annotations {
                let patch = json!({"metadata": {"uid": pod.json()["metadata"]["uid"], "annotations": annotations}});
                context.client().at(POD, top.namespace()).merge(&pod.summary.name, &patch).await?;
            }
        }
    }
    Ok(is_complete)
}

/// For each of an owner's pods, the annotations to change, if any.
pub fn changes(list: &List, owner: &Owner, pods: &[&LivePod]) -> Vec<Option<Value>> {
    if owner.direct().kind() != WorkloadKind::ReplicaSet || !list.split.has_percentages() {
        return pods.iter().map(|pod| change(pod, None)).collect();
    }
    let held: Vec<_> = pods.iter().map(|pod| (list.position(&pod.summary.template), pod.position)).collect();
    let positions = positions(&list.for_owner(owner), owner.direct().pod_count(), &held);
    pods.iter().zip(positions).map(|(pod, position)| change(pod, Some(position))).collect()
}

/// A cost that does not follow from the pod's position is the user's, and stays.
fn change(pod: &LivePod, position: Option<u32>) -> Option<Value> {
    if pod.position == position && (pod.has_deletion_cost || position.is_none()) {
        return None;
    }
    let cost = |position: Option<u32>| position.map(|position| (COST_OF_FIRST - i64::from(position)).to_string());
    let json = pod.json();
    if Pod::new(&json).annotation(DELETION_COST).is_some_and(|present| Some(present) != cost(pod.position).as_deref()) {
        return pod.position.map(|_| json!({POSITION.name: null}));
    }
    Some(json!({POSITION.name: position.map(|it| it.to_string()), DELETION_COST: cost(position)}))
}

/// Gives the `k` pods of each template its first `k` positions, changing as few as possible. `pods` has each pod's
/// template and present position. A pod that is one too many for its template gets a position after all the others.
fn positions(layout: &Layout<'_>, replicas: u32, pods: &[(Option<usize>, Option<u32>)]) -> Vec<u32> {
    let count = u32::try_from(pods.len()).unwrap_or(u32::MAX);
    // Even a template of 1% has a position in every hundred.
    let end = replicas.clamp(count, count.saturating_mul(100));
    let (mut missing, mut free) = (HashMap::<_, usize>::new(), HashMap::<_, BTreeSet<u32>>::new());
    pods.iter().for_each(|(template, _)| *missing.entry(*template).or_default() += 1);
    let mut left = pods.len();
    for position in 0..end {
        let template = layout.template_at(position);
        if let Some(missing) = missing.get_mut(&template).filter(|missing| **missing > 0) {
            (*missing, left) = (*missing - 1, left - 1);
            free.entry(template).or_default().insert(position);
        }
        if left == 0 {
            break;
        }
    }
    let keep = |(template, held): &(_, Option<u32>)| free.get_mut(template)?.take(held.as_ref()?);
    let kept: Vec<_> = pods.iter().map(keep).collect();
    let mut take = |template| free.get_mut(template).and_then(BTreeSet::pop_first).unwrap_or(end);
    pods.iter().zip(kept).map(|((template, _), kept)| kept.unwrap_or_else(|| take(template))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pods_keep_their_positions_and_close_the_gaps() {
        // At 50%, the template has the even positions and the base the odd ones.
        let (list, a) = (List::parse("[{name: a, replicas: 50%}]").unwrap(), Some(0));
        let rows = [
            ("new pods", 4, vec![(a, None), (a, None), (None, None), (None, None)], vec![0, 2, 1, 3]),
            ("a replacement", 4, vec![(a, Some(2)), (None, Some(3)), (None, Some(1)), (a, None)], vec![2, 3, 1, 0]),
            ("a gap", 3, vec![(a, Some(0)), (a, Some(2)), (None, Some(3))], vec![0, 2, 1]),
            ("one too many", 3, vec![(a, Some(2)), (None, Some(1)), (None, Some(3))], vec![0, 1, 3]),
            ("two with one position", 3, vec![(a, Some(0)), (a, Some(0)), (None, Some(1))], vec![0, 2, 1]),
            ("a huge ReplicaSet", u32::MAX / 2, vec![(a, None), (a, None)], vec![0, 2]),
        ];
        for (name, replicas, pods, expected) in rows {
            assert_eq!(positions(&list.layout(0), replicas, &pods), expected, "{name}");
        }
    }
}
