//! When a pod may restart, and which is next.

use podsmith_api::{Workload, WorkloadKind};

use super::live_pod::LivePod;

/// Whether the owner is itself replacing pods.
pub fn is_rolling(top: &Workload, pods: &[&LivePod]) -> bool {
    let status = top.status();
    match top.kind() {
        WorkloadKind::StatefulSet => pods.iter().any(|pod| {
            status["updateRevision"] != *pod.summary.revision && !top.is_below_partition(pod.summary.ordinal)
        }),
        WorkloadKind::Deployment => {
            status["replicas"].as_u64() > status["updatedReplicas"].as_u64().or(Some(0))
                || pods.windows(2).any(|pair| pair[0].summary.owner_uid != pair[1].summary.owner_uid)
        }
        _ => false,
    }
}

/// A pod that needs a restart.
#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    pub pod: &'a LivePod,
    /// The name of the template that it should have. It is empty for a base pod.
    pub template: &'a str,
}

/// The index of the candidate to restart now. `current` are the pods that need nothing, and `all` every pod.
pub fn next(top: &Workload, candidates: &[Candidate<'_>], current: &[&LivePod], all: &[&LivePod]) -> Option<usize> {
    let is_complete = all.len() == top.pod_count() as usize;
    if is_complete && all.iter().all(|pod| pod.available && !pod.restarting) {
        return (!candidates.is_empty()).then_some(0);
    }
    // Restarting a pod that is down costs no availability, and is how a broken override is fixed. But if a pod that has
    // the new values is down too, the new values are broken as well.
    candidates.iter().position(|Candidate { pod, template }| {
        let has_failed =
            |other: &&LivePod| other.is_down() && !template.is_empty() && other.summary.template == *template;
        pod.is_down() && !current.iter().any(has_failed) && (is_complete || blocks_higher_ordinals(top, pod, all))
    })
}

/// An `OrderedReady` StatefulSet creates no pod above one that is down, so those are not worth waiting for.
fn blocks_higher_ordinals(top: &Workload, pod: &LivePod, all: &[&LivePod]) -> bool {
    let Some(ordinal) = pod.summary.ordinal.filter(|_| top.spec()["podManagementPolicy"] != "Parallel") else {
        return false;
    };
    let below = all.iter().filter(|other| other.summary.ordinal < Some(ordinal)).count();
    below == ordinal.saturating_sub(top.first_ordinal()) as usize
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::pod_summary::PodSummary;

    #[test]
    fn one_pod_restarts_at_a_time() {
        // One letter for each ordinal: 's' is stale, 'c' current, 'b' a base pod, and ' ' missing. Capitals are ready.
        // 'g' is stale, and behind the pod-group gate.
        let rows = [
            ("the highest goes first", "OrderedReady", "SSB", Some(1)),
            ("the one before is not ready yet", "OrderedReady", "ScB", None),
            ("the one before is not back yet", "OrderedReady", "S B", None),
            ("an unrelated pod is down", "OrderedReady", "SSb", None),
            ("a broken pod is fixed", "OrderedReady", "sSb", Some(0)),
            ("the new values are broken too", "OrderedReady", "scB", None),
            ("a broken pod keeps the rest from being made", "OrderedReady", "s  ", Some(0)),
            ("a pod that waits for its pod group is not broken", "OrderedReady", "gSB", None),
            ("a lower pod is on its way", "OrderedReady", " sB", None),
            ("a missing pod is on its way", "Parallel", "s B", None),
        ];
        for (name, policy, letters, expected) in rows {
            let set = json!({"spec": {"replicas": letters.len(), "podManagementPolicy": policy}});
            let pod = |(ordinal, letter): (u32, char)| {
                let mut pod = LivePod::default();
                (pod.ready, pod.available) = (letter.is_uppercase(), letter.is_uppercase());
                pod.awaits_pod_group = letter == 'g';
                pod.summary = PodSummary::of_template(0, if letter.eq_ignore_ascii_case(&'b') { "" } else { "t" });
                pod.summary.ordinal = Some(ordinal);
                pod.summary.name = letter.to_lowercase().to_string().replace('g', "s").as_str().into();
                pod
            };
            let pods: Vec<_> = (0..).zip(letters.chars()).filter(|(_, letter)| *letter != ' ').map(pod).collect();
            let all: Vec<_> = pods.iter().rev().collect();
            let (stale, current): (Vec<_>, Vec<_>) = all.iter().partition(|pod| &*pod.summary.name == "s");
            let candidates: Vec<_> = stale.into_iter().map(|pod| Candidate { pod, template: "t" }).collect();
            let chosen = next(&Workload::new(WorkloadKind::StatefulSet, set), &candidates, &current, &all);
            assert_eq!(chosen.and_then(|index| candidates[index].pod.summary.ordinal), expected, "{name}");
        }
    }
}
