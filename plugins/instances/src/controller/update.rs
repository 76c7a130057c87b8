//! Updates a workload's running pods: every change that restarts nothing, and at most one that does.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use podsmith_api::resources::POD;
use podsmith_api::{Pod, Workload, WorkloadKind};
use podsmith_control::eviction::evict;
use podsmith_control::{ApiError, Context, Error, Event};
use serde_json::{Value, json};

use super::assignment::Instance;
use super::change::{Change, Effect, InPlace, is_refused_for_node};
use super::claims;
use super::desired::Desired;
use super::live_pod::LivePod;
use super::replacement::try_replacement;
use super::report::{BLOCKED, Report, pods_counted, was_updating};
use super::rollout::{self, Candidate};
use crate::fallback_state::FallbackState;
use crate::keys::{APPLIED, RECORD, REQUESTED, RESTARTS};
use crate::pod_summary::Resize;
use crate::record::Record;
use crate::setting::{PodField, Target};
use crate::update_request::{has_current_digest, is_manual};

pub const MANUAL: &str = "instances-update is manual; delete a pod to update it";
pub const CLAIM_CANNOT_FOLLOW: &str = "a claim cannot follow its template";
const NOT_REQUESTED: &str =
    "podsmith was not enforcing when they were created or when the list was edited; run podsmith sync";

/// Returns whether it patched or evicted a pod.
pub async fn run(
    top: &Arc<Workload>,
    instances: &[Instance<'_>],
    report: &mut Report,
    context: &Context,
) -> Result<bool, Error> {
    let mut updater = Updater {
        top,
        context,
        report,
        held: BTreeMap::new(),
        refused: HashSet::new(),
        changed: 0,
        has_written: false,
    };
    let outcome = updater.update(instances).await;
    for (reason, pods) in updater.held {
        let verb = if pods == 1 { "is" } else { "are" };
        updater.report.hold("InstancesHeld", format!("{} {verb} out of date: {reason}", pods_counted(pods)));
    }
    if updater.changed > 0 {
        let verb = if updater.changed == 1 { "was" } else { "were" };
        let message = format!("{} {verb} changed in place, with no restart", pods_counted(updater.changed));
        context.record(top.as_ref(), Event::normal("InstancesUpdated", message)).await;
    }
    outcome.map(|()| updater.has_written)
}

struct Updater<'a> {
    top: &'a Arc<Workload>,
    context: &'a Context,
    report: &'a mut Report,
    /// How many pods are held back, by reason.
    held: BTreeMap<&'static str, usize>,
    /// Changes that the API server has refused to make in place, as the fingerprints of the records before and after.
    refused: HashSet<(u64, u64, Effect)>,
    changed: usize,
    has_written: bool,
}

impl Updater<'_> {
    async fn update(&mut self, instances: &[Instance<'_>]) -> Result<(), Error> {
        let (is_manual, is_requested) = (is_manual(self.top), has_current_digest(self.top, &REQUESTED));
        let has_drifted = !is_requested
            && has_current_digest(self.top, &APPLIED)
            && instances
                .iter()
                .any(|(pod, desired)| desired.as_ref().is_some_and(|desired| !desired.is_met_by(&pod.summary)));
        let registered_at = if has_drifted { self.context.registered_at().await? } else { None };
        let fallback_state = FallbackState::of(self.top);
        let (mut current, mut waiting) = (Vec::new(), Vec::new());
        for (pod, desired) in instances {
            let Some(desired) = desired else {
                self.report.wait();
                continue;
            };
            self.remove_restart_mark(pod).await?;
            let may_change = is_requested
                || pod.summary.record == desired.fingerprint
                || fallback_state.is_returning_to(desired.name())
                || registered_at.is_some_and(|since| pod.summary.created >= since);
            let skip_reason = if is_manual { Some(MANUAL) } else { (!may_change).then_some(NOT_REQUESTED) };
            let claims_follow = (skip_reason.is_some() && !was_made_for_its_claims(pod, desired))
                || claims::follow(desired, &pod.summary, self.report, self.context).await?;
            if desired.is_met_by(&pod.summary) {
                current.push(*pod);
            } else if let Some(reason) = skip_reason {
                *self.held.entry(reason).or_default() += 1;
            } else {
                let hold =
                    self.top.restart_hold(pod.summary.ordinal).or((!claims_follow).then_some(CLAIM_CANNOT_FOLLOW));
                if !self.update_without_restart(pod, desired, hold).await? {
                    match hold {
                        Some(reason) => *self.held.entry(reason).or_default() += 1,
                        None => waiting.push((*pod, desired)),
                    }
                }
            }
        }
        current.iter().filter(|pod| !pod.summary.template.is_empty()).for_each(|pod| self.report_resize(pod));

        let all: Vec<_> = instances.iter().map(|(pod, _)| *pod).collect();
        // A Job seldom has all its pods at once.
        self.report.has_all_pods = self.top.kind() == WorkloadKind::Job || all.len() >= self.top.pod_count() as usize;
        let candidates: Vec<_> =
            waiting.iter().map(|(pod, desired)| Candidate { pod, template: desired.name() }).collect();
        if waiting.is_empty() {
            self.wait_for_last_restart(&all);
        } else if let Some(index) =
            rollout::next(self.top, &candidates, &current, &all).filter(|_| !rollout::is_rolling(self.top, &all))
        {
            self.restart(waiting[index].0, waiting[index].1).await?;
        } else {
            self.wait_for(&all);
        }
        Ok(())
    }

    /// Returns whether that was all that the pod needed. Otherwise it gets everything at once when it restarts, so that
    /// no label names an image that it does not have yet. Only a pod that is held back gets a partial update now.
    async fn update_without_restart(
        &mut self,
        pod: &LivePod,
        desired: &Desired,
        hold: Option<&str>,
    ) -> Result<bool, Error> {
        let (live, predicted) = (pod.json(), self.predict(pod, desired).await?);
        let change = Change::new(desired, &live, &predicted);
        if change.effect() <= Effect::NoRestart && self.in_place(pod, desired, &change).await? {
            return Ok(true);
        }
        if hold.is_some() && gets_partial_update(pod, desired) {
            for part in [Effect::NoRestart, Effect::Metadata].into_iter().filter_map(|most| change.up_to(most)) {
                if self.in_place(pod, desired, &part).await? {
                    break;
                }
            }
        }
        Ok(false)
    }

    /// Makes a change that restarts nothing, if the API server allows it.
    async fn in_place(&mut self, pod: &LivePod, desired: &Desired, change: &Change<'_>) -> Result<bool, Error> {
        let attempt = (pod.summary.record, desired.fingerprint, change.effect());
        let answer = match change.effect() {
            Effect::None | Effect::Metadata => InPlace::Allowed,
            _ if self.refused.contains(&attempt) => InPlace::Refused,
            _ => change.try_in_place(self.context.client()).await?,
        };
        if answer == InPlace::Refused {
            self.refused.insert(attempt);
        }
        if answer != InPlace::Allowed || !self.apply(change).await? {
            return Ok(false);
        }
        self.changed += usize::from(change.effect() > Effect::None);
        Ok(true)
    }

    /// Returns `false` if the node lost the room for a resize after the dry run.
    async fn apply(&mut self, change: &Change<'_>) -> Result<bool, ApiError> {
        self.has_written = true;
        match change.apply(self.context.client(), false).await {
            Err(error) if is_refused_for_node(&error) => Ok(false),
            other => other.map(|()| true),
        }
    }

    fn report_resize(&mut self, pod: &LivePod) {
        let problem = match pod.summary.resize {
            None => return,
            Some(Resize::InProgress) => return self.report.wait(),
            Some(Resize::Deferred) => "has no room for its new size yet; wait, or delete the pod to move it",
            Some(Resize::Infeasible) => "cannot give it its new size; delete the pod to move it",
            Some(Resize::Failed) => {
                "failed to resize it; see the pod's PodResizeInProgress condition, or delete the pod"
            }
        };
        self.report.block(BLOCKED, format!("the node of pod {} {problem}", pod.summary.name));
    }

    async fn restart(&mut self, pod: &LivePod, desired: &Desired) -> Result<(), Error> {
        let (live, predicted) = (pod.json(), self.predict(pod, desired).await?);
        let (client, change, old) = (self.context.client(), Change::new(desired, &live, &predicted), Pod::new(&live));
        let in_place = change.effect() < Effect::Replace && change.try_in_place(client).await? == InPlace::Allowed;
        let outcome = if !in_place {
            match try_replacement(client, desired, pod, old).await? {
                Ok(()) => evict(client, old, false).await?,
                refused => refused,
            }
        } else if pod.ready {
            evict(client, old, true).await?
        } else {
            // A disruption budget counts only ready pods, so restarting this one cannot break it.
            Ok(())
        };
        if let Err(reason) = outcome {
            self.report.block(BLOCKED, reason);
            return Ok(());
        }
        self.has_written = true;
        self.report.wait();
        let event = if in_place {
            if !self.apply(&change).await? {
                return Ok(());
            }
            Event::normal("InstanceRestarted", format!("changed {} of pod {} in place", change.summary(), old.name()))
        } else {
            Event::normal("InstanceReplaced", format!("evicted pod {}, to change {}", old.name(), change.summary()))
        };
        self.context.record(self.top.as_ref(), event).await;
        Ok(())
    }

    /// An update is over only when the last pod that it restarted is back.
    fn wait_for_last_restart(&mut self, all: &[&LivePod]) {
        let mut down = all.to_vec();
        down.retain(|pod| pod.is_down() && (pod.has_restart_mark || !pod.summary.template.is_empty()));
        let is_short = all.len() < self.top.pod_count() as usize;
        if was_updating(self.top) && self.top.kind() != WorkloadKind::Job && (is_short || !down.is_empty()) {
            self.wait_for(&down);
        }
    }

    fn wait_for(&mut self, pods: &[&LivePod]) {
        match pods.iter().find_map(|pod| Some((&pod.summary.name, pod.stuck_reason.as_ref()?))) {
            Some((name, stuck_reason)) => {
                self.report.block(BLOCKED, format!("waiting for pod {name} to be ready, but {stuck_reason}"))
            }
            None => self.report.wait(),
        }
    }

    /// Removes the annotation that tracked an in-place restart, once the pod is ready again.
    async fn remove_restart_mark(&self, pod: &LivePod) -> Result<(), ApiError> {
        if pod.has_restart_mark && !pod.is_down() {
            let uid = pod.json()["metadata"]["uid"].take();
            let patch = json!({"metadata": {"uid": uid, "annotations": {RESTARTS.name: null}}});
            self.context.client().at(POD, self.top.namespace()).merge(&pod.summary.name, &patch).await?;
        }
        Ok(())
    }

    async fn predict(&self, pod: &LivePod, desired: &Desired) -> Result<Value, Error> {
        Ok(self.context.read(|cluster| cluster.preview(&desired.owner, desired.position(&pod.summary))).await?)
    }
}

/// Whether a pod that is held gets the changes that need no restart. A counted pod does not change its template in
/// part, since it would then fill a place that the next new pod could fill with the whole template.
pub fn gets_partial_update(pod: &LivePod, desired: &Desired) -> bool {
    pod.summary.ordinal.is_some() || pod.summary.template == desired.name()
}

/// Whether the pod was created since its template's claims were last edited.
pub fn was_made_for_its_claims(pod: &LivePod, desired: &Desired) -> bool {
    let record = Record::parse(Pod::new(&pod.json()).get(&RECORD).unwrap_or_default());
    !record.differences(&desired.record).contains(&Target::Pod(PodField::Claims))
}
