//! A workload's pods, read live, and how each is doing.

use jiff::{SignedDuration, Timestamp};
use podsmith_api::json::{items, text};
use podsmith_api::resources::POD;
use podsmith_api::{Container, Pod, Workload};
use podsmith_control::{Context, Error};
use serde_json::Value;

use crate::keys::{DELETION_COST, GATED, POD_GROUP_GATE, POSITION, RESTARTS};
use crate::overlay::amount;
use crate::pod_summary::{PodSummary, condition};

/// Reasons for a waiting container that do not clear by themselves.
const STUCK_REASONS: [&str; 7] = [
    "CrashLoopBackOff",
    "CreateContainerConfigError",
    "CreateContainerError",
    "ErrImageNeverPull",
    "ErrImagePull",
    "ImagePullBackOff",
    "InvalidImageName",
];
/// A Deployment's default `progressDeadlineSeconds`.
const READY_DEADLINE: SignedDuration = SignedDuration::from_mins(10);

/// A pod as the API server has it now.
#[derive(Debug, Default)]
pub struct LivePod {
    pub summary: PodSummary,
    pub ready: bool,
    /// Whether it has been ready for the owner's `minReadySeconds`.
    pub available: bool,
    /// Whether a container still has to restart for a change that was made in place.
    pub restarting: bool,
    /// Whether it has the annotation that tracks such a restart.
    pub has_restart_mark: bool,
    /// Why it is not likely to get ready.
    pub stuck_reason: Option<String>,
    /// Whether it waits for its pod group to exist. It has not failed, so restarting it would not help.
    pub awaits_pod_group: bool,
    /// The value of [`GATED`].
    pub gate_label: Option<String>,
    /// The value of [`POSITION`].
    pub position: Option<u32>,
    pub has_deletion_cost: bool,
    /// As text, which takes a tenth of the memory.
    json: Box<str>,
}

impl LivePod {
    fn new(mut json: Value, min_ready: SignedDuration, now: Timestamp) -> Self {
        if let Some(metadata) = json.get_mut("metadata").and_then(Value::as_object_mut) {
            metadata.remove("managedFields");
        }
        let pod = Pod::new(&json);
        let readiness = condition(pod, "Ready");
        let ready = readiness["status"] == "True";
        let since = [&readiness["lastTransitionTime"], &json["metadata"]["creationTimestamp"]];
        let age = since.iter().find_map(|time| text(time).parse().ok()).map(|since| now.duration_since(since));
        let is_overdue = age.is_some_and(|age| age > READY_DEADLINE);
        let overdue = || is_overdue.then(|| "it has not been ready for over 10 minutes".to_owned());
        Self {
            summary: PodSummary::new(pod),
            ready,
            available: ready && (min_ready.is_zero() || age.is_none_or(|age| age >= min_ready)),
            restarting: pod.all_containers().any(|container| is_restarting(pod, container)),
            has_restart_mark: pod.get(&RESTARTS).is_some(),
            stuck_reason: if ready { None } else { stuck_reason(pod).or_else(overdue) },
            awaits_pod_group: pod.has_gate(POD_GROUP_GATE),
            gate_label: pod.get(&GATED).map(str::to_owned),
            position: pod.get(&POSITION).and_then(|position| position.parse().ok()),
            has_deletion_cost: pod.annotation(DELETION_COST).is_some(),
            json: json.to_string().into(),
        }
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.json).unwrap_or_default()
    }

    /// Whether it should be serving and is not, or is about to stop.
    pub fn is_down(&self) -> bool {
        (!self.ready || self.restarting) && !self.awaits_pod_group && !self.summary.gated
    }
}

/// The pods that a workload's selector matches, without those that are finished or terminating.
pub async fn list(workload: &Workload, context: &Context) -> Result<Vec<LivePod>, Error> {
    let selector = workload.selector().map_err(podsmith_api::Error::from)?;
    let min_ready = SignedDuration::from_secs(workload.spec()["minReadySeconds"].as_i64().unwrap_or(0));
    let now = Timestamp::now();
    let keep = |json| Some(LivePod::new(json, min_ready, now)).filter(|pod| pod.summary.is_active());
    let pods = context.client().at(POD, workload.namespace());
    Ok(pods.list_where(&selector, "status.phase!=Succeeded,status.phase!=Failed", keep).await?)
}

/// What the kubelet reports of a container, or `null`.
pub fn status_of<'a>(pod: Pod<'a>, container: Container<'_>) -> &'a Value {
    let list = if container.is_init() { "initContainerStatuses" } else { "containerStatuses" };
    items(&pod.json()["status"][list]).iter().find(|status| status["name"] == container.name()).unwrap_or(&Value::Null)
}

/// How often a container has started, if the kubelet reports on it. The first start is no restart, so a container that
/// could not pull its image has the same `restartCount` before and after the image is corrected.
pub fn starts(status: &Value) -> Option<u64> {
    let restarts = status["restartCount"].as_u64()?;
    let has_run = restarts > 0 || status["state"]["waiting"].is_null() || !status["lastState"]["terminated"].is_null();
    Some(restarts + u64::from(has_run))
}

/// Whether the container restarts when this resource is resized.
pub fn restarts_on_resize(container: Container<'_>, resource: &str) -> bool {
    let mut policies = items(&container.json()["resizePolicy"]).iter();
    policies.any(|policy| policy["resourceName"] == resource && policy["restartPolicy"] == "RestartContainer")
}

/// A pod stays ready for a moment after its spec changes, until the kubelet acts.
fn is_restarting(pod: Pod<'_>, container: Container<'_>) -> bool {
    let (spec, status) = (container.json(), status_of(pod, container));
    let mut marks = pod.get(&RESTARTS).unwrap_or_default().split(',').filter_map(|mark| mark.split_once('='));
    let before = marks.find(|(name, _)| *name == container.name()).and_then(|(_, count)| count.parse::<u64>().ok());
    // A runtime may report an image under another of its names, so a restart counts as proof too.
    let has_old_image = before.is_some_and(|before| starts(status).unwrap_or(0) <= before)
        && !is_same_image(text(&spec["image"]), text(&status["image"]));
    let has_old_size = |resource: &str| {
        let differs =
            |map: &&str| amount(&spec["resources"][*map][resource]) != amount(&status["resources"][*map][resource]);
        restarts_on_resize(container, resource) && ["limits", "requests"].iter().any(differs)
    };
    !status.is_null()
        && (has_old_image || (!status["resources"].is_null() && ["cpu", "memory"].into_iter().any(has_old_size)))
}

fn is_same_image(written: &str, reported: &str) -> bool {
    let in_full = |prefix| {
        reported
            .strip_prefix(prefix)
            .is_some_and(|rest: &str| rest.strip_suffix(":latest") == Some(written) || rest == written)
    };
    ["", "docker.io/", "docker.io/library/"].into_iter().any(in_full)
}

fn stuck_reason(pod: Pod<'_>) -> Option<String> {
    if condition(pod, "PodScheduled")["reason"] == "Unschedulable" {
        return Some("no node can take it".into());
    }
    pod.all_containers().find_map(|container| {
        let reason = text(&status_of(pod, container)["state"]["waiting"]["reason"]);
        STUCK_REASONS.contains(&reason).then(|| format!("container {} cannot start ({reason})", container.name()))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_new_image_is_awaited_until_the_kubelet_reports_it_or_a_restart() {
        let rows = [
            ("not yet acted on", "docker.io/library/db:1", 3, true),
            ("another registry's image of that name", "mirror.example/db:2", 3, true),
            ("reported in full", "docker.io/library/db:2", 3, false),
            ("restarted under another name", "sha256:0123", 4, false),
        ];
        for (name, image, restarts, expected) in rows {
            let pod = json!({
                "metadata": {"annotations": {RESTARTS.name: "other=9,db=4"}},
                "spec": {"containers": [{"name": "db", "image": "db:2"}]},
                "status": {"containerStatuses": [{"name": "db", "image": image, "restartCount": restarts}]},
            });
            assert_eq!(LivePod::new(pod, SignedDuration::ZERO, Timestamp::UNIX_EPOCH).restarting, expected, "{name}");
        }
    }

    #[test]
    fn a_pod_is_available_after_min_ready_seconds() {
        let ready = json!({"type": "Ready", "status": "True", "lastTransitionTime": "1970-01-01T00:00:00Z"});
        let pod = json!({"status": {"conditions": [ready]}});
        let at =
            |second| LivePod::new(pod.clone(), SignedDuration::from_secs(30), Timestamp::from_second(second).unwrap());
        assert_eq!([at(29).available, at(30).available], [false, true]);
    }
}
