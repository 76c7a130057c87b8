//! A fake kubelet. There are no nodes, so rollouts and Jobs advance only when a test writes pods' status.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use podsmith_api::json::{items, text};
use reqwest::Method;
use serde_json::{Value, json};

use crate::api::{Admitted, Api, Refusal, accepted};
use crate::namespace::Namespace;
use crate::object::{has_condition, is_terminating};

const MIN_PAUSE: Duration = Duration::from_millis(100);
/// The pause grows to this while no pod changes.
const MAX_PAUSE: Duration = Duration::from_millis(600);

/// What a kubelet can report about a pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PodState {
    /// Running and ready.
    Ready,
    /// Running, and failing its readiness probe.
    NotReady,
    /// Every container exited with 0.
    Succeeded,
    /// Every container exited with 1.
    Failed,
}

impl PodState {
    /// A pod's present state; none while it is pending.
    pub fn of(pod: &Value) -> Option<Self> {
        match text(&pod["status"]["phase"]) {
            "Running" if has_condition(pod, "Ready") => Some(Self::Ready),
            "Running" => Some(Self::NotReady),
            "Succeeded" => Some(Self::Succeeded),
            "Failed" => Some(Self::Failed),
            _ => None,
        }
    }

    fn phase(self) -> &'static str {
        match self {
            Self::Ready | Self::NotReady => "Running",
            Self::Succeeded => "Succeeded",
            Self::Failed => "Failed",
        }
    }

    fn is_final(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed)
    }
}

/// A background kubelet for one namespace. It stops when dropped.
#[must_use = "the kubelet stops when this is dropped"]
pub struct Kubelet {
    stop: Sender<()>,
    thread: Option<JoinHandle<()>>,
}

impl Drop for Kubelet {
    fn drop(&mut self) {
        let _ = self.stop.send(());
        let failed = self.thread.take().is_some_and(|thread| thread.join().is_err());
        assert!(!failed || thread::panicking(), "the background kubelet panicked");
    }
}

impl Namespace {
    /// Writes a pod's status, with the images and resources that its spec has now, and returns the pod.
    #[track_caller]
    pub fn mark_pod(&self, name: &str, state: PodState) -> Value {
        let pod = self.get("Pod", name);
        let patch = json!({"status": status(&pod, state)});
        accepted(patch_status(self, &pod, &patch), format_args!("mark the pod {name} {state:?}"))
    }

    /// Makes each pending pod ready if `accepts` returns true for it. A state set with [`Namespace::mark_pod`] stays.
    pub fn kubelet(&self, mut accepts: impl FnMut(&Value) -> bool + Send + 'static) -> Kubelet {
        self.kubelet_with(move |pod| accepts(pod).then(|| PodState::of(pod).unwrap_or(PodState::Ready)))
    }

    /// Keeps each pod in the state that `decide` gives, and leaves it alone on `None`.
    ///
    /// Like a real kubelet, it reports images and resources that changed in place, finishes deletions, and never
    /// starts a gated pod or revives a finished one.
    pub fn kubelet_with(&self, mut decide: impl FnMut(&Value) -> Option<PodState> + Send + 'static) -> Kubelet {
        let namespace = self.clone();
        let (stop, stopped) = mpsc::channel();
        let thread = thread::spawn(move || {
            let (mut pause, mut seen) = (MIN_PAUSE, Vec::new());
            loop {
                let (started, pods) = (Instant::now(), namespace.list("Pod", ""));
                let versions: Vec<_> = pods.iter().map(|pod| pod["metadata"]["resourceVersion"].clone()).collect();
                pause =
                    if versions == seen { pause * 3 / 2 } else { started.elapsed() * 3 }.clamp(MIN_PAUSE, MAX_PAUSE);
                seen = versions;
                for pod in pods {
                    match decide(&pod).map(|state| sync(&namespace, &pod, state)) {
                        // The pod changed or went after it was listed.
                        None | Some(Ok(()) | Err(Refusal { code: Some(404 | 409), .. })) => {}
                        Some(Err(refusal)) => panic!("the kubelet was refused: {refusal}"),
                    }
                }
                if stopped.recv_timeout(pause) != Err(RecvTimeoutError::Timeout) {
                    return;
                }
            }
        });
        Kubelet { stop, thread: Some(thread) }
    }
}

fn sync(api: &Api, pod: &Value, wanted: PodState) -> Result<(), Refusal> {
    let metadata = &pod["metadata"];
    if is_terminating(pod) {
        if metadata["deletionGracePeriodSeconds"] != 0 {
            let options = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": metadata["uid"]}});
            api.request(Method::DELETE, &api.path_of(pod), Some(&options))?;
        }
        return Ok(());
    }
    let present = PodState::of(pod);
    let is_gated = !items(&pod["spec"]["schedulingGates"]).is_empty();
    let is_current = present == Some(wanted) && reports_its_spec(pod);
    if !is_gated && !is_current && !present.is_some_and(PodState::is_final) {
        let unchanged = json!({"resourceVersion": metadata["resourceVersion"]});
        patch_status(api, pod, &json!({"metadata": unchanged, "status": status(pod, wanted)}))?;
    }
    Ok(())
}

fn reports_its_spec(pod: &Value) -> bool {
    let agree = |containers: &str, statuses: &str| {
        let mut pairs = items(&pod["spec"][containers]).iter().zip(items(&pod["status"][statuses]));
        pairs.all(|(spec, status)| spec["image"] == status["image"] && spec["resources"] == status["resources"])
    };
    let observed = &pod["status"]["observedGeneration"];
    agree("containers", "containerStatuses")
        && agree("initContainers", "initContainerStatuses")
        && (observed.is_null() || *observed == pod["metadata"]["generation"])
}

/// A strategic merge keeps the conditions that others wrote.
fn patch_status(api: &Api, pod: &Value, patch: &Value) -> Result<Admitted, Refusal> {
    let path = format!("{}/status", api.path_of(pod));
    api.send(Method::PATCH, &path, "application/strategic-merge-patch+json", Some(patch))
}

fn status(pod: &Value, state: PodState) -> Value {
    let (now, since) = (json!(jiff::Timestamp::now().to_string()), &pod["metadata"]["creationTimestamp"]);
    let container_status = |container: &Value, state: PodState| {
        let exit = |code: u8| json!({"terminated": {"exitCode": code, "startedAt": since, "finishedAt": now}});
        json!({
            "name": container["name"],
            "image": container["image"],
            "imageID": container["image"],
            "resources": container["resources"],
            "ready": state == PodState::Ready,
            "started": !state.is_final(),
            "restartCount": 0,
            "state": match state {
                PodState::Ready | PodState::NotReady => json!({"running": {"startedAt": since}}),
                PodState::Succeeded => exit(0),
                PodState::Failed => exit(1),
            },
        })
    };
    let containers: Vec<_> = items(&pod["spec"]["containers"]).iter().map(|it| container_status(it, state)).collect();
    let init_containers: Vec<_> = items(&pod["spec"]["initContainers"])
        .iter()
        .map(|it| container_status(it, if it["restartPolicy"] == "Always" { state } else { PodState::Succeeded }))
        .collect();

    let is_ready = state == PodState::Ready;
    let conditions: Vec<_> = [("Initialized", true), ("ContainersReady", is_ready), ("Ready", is_ready)]
        .into_iter()
        .map(|(kind, holds)| {
            let mut condition = json!({"type": kind, "status": if holds { "True" } else { "False" }});
            if holds != has_condition(pod, kind) {
                condition["lastTransitionTime"] = now.clone();
            }
            condition
        })
        .collect();
    json!({
        "phase": state.phase(),
        "observedGeneration": pod["metadata"]["generation"],
        "startTime": since,
        "conditions": conditions,
        "containerStatuses": containers,
        "initContainerStatuses": init_containers,
    })
}
