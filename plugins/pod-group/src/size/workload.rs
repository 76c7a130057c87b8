//! How many pods a workload will have at once, following Kubernetes' own controllers.

use podsmith_api::json::{count, items, text};
use podsmith_api::{Owner, Workload, WorkloadKind};
use serde_json::Value;

const DESIRED_REPLICAS: &str = "deployment.kubernetes.io/desired-replicas";

/// The pods of one ReplicaSet, StatefulSet, Job or custom owner.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct PodCounts {
    /// What "all" means: the replicas that the user wrote, or a Job's first wave.
    pub full: u32,
    /// How many unfinished pods it will have, even if no more are scheduled.
    pub current: u32,
    /// How many of `full` have done their work and will not be replaced.
    pub finished: u32,
    /// Whether it will never make a pod again.
    pub has_ended: bool,
}

impl PodCounts {
    /// `seen_succeeded` is how many of its pods are known to have succeeded. A Job's status says so only later.
    pub fn of(owner: &Owner, seen_succeeded: u32) -> Self {
        let direct = owner.direct();
        let steady = |full, current| Self { full, current, ..Self::default() };
        let counts = match (direct.kind(), owner.parent()) {
            (WorkloadKind::Job, _) => of_job(direct, seen_succeeded),
            (WorkloadKind::ReplicaSet, Some(deployment)) => {
                steady(deployment.replicas(), direct.replicas().max(promised(direct, deployment)))
            }
            _ if is_one_at_a_time(direct) => steady(direct.replicas(), direct.replicas().min(1)),
            _ => steady(direct.replicas(), direct.replicas()),
        };
        if direct.object().is_deleting() { Self { current: 0, has_ended: true, ..counts } } else { counts }
    }
}

/// How many active pods a workload's status reports.
pub fn reported_pods(workload: &Workload) -> u32 {
    count(&workload.status()[if workload.kind() == WorkloadKind::Job { "active" } else { "replicas" }]).unwrap_or(0)
}

/// Whether it is a StatefulSet that makes each pod only when the one before is ready.
pub fn is_one_at_a_time(workload: &Workload) -> bool {
    workload.kind() == WorkloadKind::StatefulSet && workload.spec()["podManagementPolicy"] != "Parallel"
}

/// How many pods of a new revision a Deployment makes before any of them is ready.
pub fn first_wave_of_rollout(deployment: &Workload) -> u32 {
    let (replicas, strategy) = (deployment.replicas(), &deployment.spec()["strategy"]);
    if strategy["type"] == "Recreate" {
        return replicas;
    }
    let hundredths = |field: &str| match &strategy["rollingUpdate"][field] {
        Value::Null => 25 * u64::from(replicas),
        Value::String(percent) => {
            u64::from(percent.trim_end_matches('%').parse::<u32>().unwrap_or(0)) * u64::from(replicas)
        }
        number => u64::from(count(number).unwrap_or(0)) * 100,
    };
    // Kubernetes rounds the surge up and the unavailable down, and makes one unavailable if both come to 0.
    let pods = (hundredths("maxSurge").div_ceil(100) + hundredths("maxUnavailable") / 100).max(1);
    u32::try_from(pods).unwrap_or(u32::MAX).min(replicas)
}

/// The size to which a Deployment is about to scale this ReplicaSet. A new one starts at the surge alone, and a group
/// of that size would let the first pods through without the rest.
fn promised(replica_set: &Workload, deployment: &Workload) -> u32 {
    let is_halted = deployment.spec()["paused"] == true || deployment.object().is_deleting();
    if is_halted || replica_set.revision() < deployment.revision() {
        return 0;
    }
    let status = deployment.status();
    let was_complete = annotated(replica_set, DESIRED_REPLICAS) == Some(replica_set.replicas().into())
        && replica_set.revision() == deployment.revision()
        && count(&status["replicas"]).unwrap_or(0) == count(&status["updatedReplicas"]).unwrap_or(0);
    if was_complete { deployment.replicas() } else { first_wave_of_rollout(deployment) }
}

fn of_job(job: &Workload, seen_succeeded: u32) -> PodCounts {
    let (spec, status, parallelism) = (job.spec(), job.status(), job.replicas());
    let uncounted = status["uncountedTerminatedPods"]["succeeded"].as_array().map_or(0, Vec::len);
    let succeeded =
        count(&status["succeeded"]).unwrap_or(0).saturating_add(uncounted.try_into().unwrap_or(0)).max(seen_succeeded);
    let full = job.completions().map_or(parallelism, |completions| completions.min(parallelism));
    let holds = |kinds: [&str; 2]| {
        let mut conditions = items(&status["conditions"]).iter();
        conditions.any(|condition| condition["status"] == "True" && kinds.iter().any(|kind| condition["type"] == *kind))
    };
    let is_complete = holds(["Complete", "SuccessCriteriaMet"]);
    let left = match job.completions() {
        _ if is_complete => 0,
        Some(completions) => completions.saturating_sub(succeeded).saturating_sub(indexes(&status["failedIndexes"])),
        // Without `completions`, the first success means that no pod is made or replaced again.
        None if succeeded > 0 => count(&status["active"]).unwrap_or(0).min(full.saturating_sub(succeeded)),
        None => parallelism,
    }
    .min(full);
    let has_ended = is_complete || holds(["Failed", "FailureTarget"]);
    let runs_elsewhere = spec["managedBy"].as_str().is_some_and(|manager| manager != "kubernetes.io/job-controller");
    let is_idle = has_ended || runs_elsewhere || spec["suspend"] == true;
    PodCounts { full, current: if is_idle { 0 } else { left }, finished: full - left, has_ended }
}

/// How many indexes a list such as `1,3-5` names.
fn indexes(list: &Value) -> u32 {
    let length = |range: &str| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        last.parse::<u32>().ok()?.checked_sub(first.parse().ok()?)?.checked_add(1)
    };
    text(list).split(',').filter_map(length).fold(0, u32::saturating_add)
}

fn annotated(workload: &Workload, key: &str) -> Option<u64> {
    workload.object().annotation(key)?.parse().ok()
}
