//! Moves pods that no node takes to their template's fallback, and moves them back when there is room.
//!
//! Both work by changing the workload's [`FallbackState`], which decides the template of each new pod. A pod that is
//! moved back is running, so it is replaced like one that an edit has changed: one at a time and within its budget.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use podsmith_api::resources::POD;
use podsmith_api::{Cached, Workload, WorkloadKind};
use podsmith_control::{Backoff, Context, Error, Event};
use serde_json::json;

use super::assignment::OwnedPods;
use super::live_pod::LivePod;
use super::owners::is_finished_job;
use super::probe::{self, PROBES, Probe};
use super::replacement::discard;
use super::report::{BLOCKED, Report, pods_counted};
use crate::fallback_state::{FallbackState, Shortage};
use crate::keys::FALLBACK;
use crate::list::{Layout, List, Template};
use crate::pod_summary::{PodSummary, Scheduling};
use crate::update_request::is_manual;

const MAX_RETRY_DELAY: Duration = Duration::from_secs(3600);
/// Base pods are not watched, so whether all are available has to be polled.
const AVAILABILITY_POLL: Duration = Duration::from_secs(10);
/// A gate that was removed sooner than this makes no difference worth remembering.
const LONG_GATED: SignedDuration = SignedDuration::from_secs(10);

/// When pods that were gated for long lost their last gate, by [`PodSummary::id`]. Their `PodScheduled` condition has
/// been false since they were created, so its time would make them fall back at once.
#[derive(Default)]
pub struct GateRemovals(Mutex<HashMap<u64, Timestamp>>);

impl GateRemovals {
    pub fn observe(&self, old: Option<&PodSummary>, new: Option<&PodSummary>) {
        let Some(old) = old else { return };
        let now = Timestamp::now();
        match new.filter(|new| new.id == old.id).map(|new| new.scheduling) {
            None | Some(Scheduling::Bound) => _ = self.0.lock().remove(&old.id),
            Some(Scheduling::Gated) => {}
            Some(_) if old.scheduling == Scheduling::Gated && now.duration_since(old.created) > LONG_GATED => {
                self.0.lock().insert(old.id, now);
            }
            Some(_) => {}
        }
    }

    fn unschedulable_since(&self, pod: &PodSummary) -> Option<Timestamp> {
        let Scheduling::Unschedulable(since) = pod.scheduling else { return None };
        Some(self.0.lock().get(&pod.id).map_or(since, |removed| since.max(*removed)))
    }
}

/// The fallbacks of one workload.
pub struct Fallbacks<'a> {
    pub top: &'a Workload,
    pub list: &'a List,
    pub groups: &'a [OwnedPods<'a>],
    pub context: &'a Context,
}

impl Fallbacks<'_> {
    /// Evicts the pods that have been unschedulable for their template's `after`, once the state says that their
    /// replacements get the fallback. Returns whether it changed the state or a pod.
    pub async fn move_unschedulable(&self, gate_removals: &GateRemovals, report: &mut Report) -> Result<bool, Error> {
        let (mut stored, mut state, now) = (FallbackState::of(self.top), FallbackState::default(), Timestamp::now());
        let mut overdue = Vec::new();
        for template in self.list.templates.iter().filter(|_| !is_finished_job(self.top)) {
            let Some(fallback) = &template.fallback else { continue };
            let mut shortage = stored.0.remove(&template.name);
            let old_pods = self.scheduled_old_pods(template);
            shortage.iter_mut().for_each(|shortage| shortage.take_over_room(old_pods));
            for OwnedPods { owner, pods } in self.groups {
                let pods: Vec<_> = pods.iter().copied().filter(|pod| pod.summary.template == template.name).collect();
                let is_overdue = |pod: &&LivePod| {
                    let Some(since) = gate_removals.unschedulable_since(&pod.summary) else { return false };
                    // A replica that had not seen the state yet gave this ordinal its first choice again.
                    let has_fallen_back =
                        shortage.as_ref().zip(pod.summary.ordinal).is_some_and(|(it, at)| it.ordinals.contains(&at));
                    let left = fallback.after - now.duration_since(since);
                    if left.is_positive() && !has_fallen_back {
                        report.poll(left.unsigned_abs());
                        return false;
                    }
                    true
                };
                let moving: Vec<_> = pods.iter().copied().filter(is_overdue).collect();
                if !moving.is_empty() {
                    let shortage = shortage.get_or_insert_default();
                    self.lower(shortage, pods.len(), &moving, fallback.after.unsigned_abs());
                    shortage.old_pods = Some(old_pods).filter(|pods| *pods > 0 && !owner.is_superseded());
                    overdue.push((template, moving));
                } else if let (Some(shortage), [_]) = (&mut shortage, self.groups) {
                    keep_scheduled(shortage, &pods);
                }
            }
            state.0.extend(shortage.map(|shortage| (template.name.clone(), shortage)));
        }

        let mut has_changed = self.store(&state).await?;
        for (template, pods) in overdue {
            let mut evicted = 0;
            for pod in pods {
                match discard(self.context.client(), pod).await? {
                    Ok(()) => evicted += 1,
                    Err(reason) => report.block(BLOCKED, reason),
                }
            }
            if evicted > 0 {
                self.context.record(self.top, Event::warning("InstancesFellBack", fell_back(template, evicted))).await;
                has_changed = true;
            }
        }
        Ok(has_changed)
    }

    /// Keeps a probe for each template that is short of pods, and when one is scheduled, lets one more pod have that
    /// template. `is_stable` says that no pod is missing, starting or out of date.
    pub async fn move_back(&self, is_stable: bool, image: &str, report: &mut Report) -> Result<(), Error> {
        let (top, client, mut state) = (self.top, self.context.client(), FallbackState::of(self.top));
        let mut wanted = Vec::new();
        if top.kind() == WorkloadKind::Job {
            // A Job's running pods are never moved.
        } else if is_stable {
            self.prune(&mut state);
            wanted = self.due_for_a_probe(&state, report);
        } else if !state.0.is_empty() {
            report.poll(AVAILABILITY_POLL);
        }

        let probes = self.context.read(|cluster| cluster.indexed(&PROBES, top.namespace(), top.object().uid())).await?;
        for probe in &probes {
            let index = wanted.iter().position(|(_, name)| *name == probe.name).map(|at| wanted.remove(at).0);
            if index.is_some() && !probe.is_scheduled {
                continue;
            }
            // The cache may still show the probe that let the previous pod move.
            let Some(probe) = client.at(POD, top.namespace()).get(&probe.name).await?.and_then(Probe::read) else {
                continue;
            };
            if let Err(reason) = probe.remove(client).await? {
                report.block(BLOCKED, reason);
            } else if let Some(index) = index.filter(|_| probe.is_scheduled) {
                self.raise(&mut state, index);
                self.store(&state).await?;
                let name = &self.list.templates[index].name;
                let message = format!("a node has room for template {name:?} again, so one pod moves back to it");
                self.context.record(top, Event::normal("InstanceReturning", message)).await;
                report.start_over();
                return Ok(());
            }
        }
        if let [OwnedPods { owner, .. }] = self.groups {
            for (index, _) in wanted {
                let (name, position) =
                    (&self.list.templates[index].name, self.layout(&state).preview_position(Some(index)));
                match probe::create(owner, name, position, image, self.context).await {
                    Err(Error::Api(error)) if error.is_refusal() => report.block(
                        BLOCKED,
                        format!("no pod can move back to template {name:?}, because its probe pod is refused: {error}"),
                    ),
                    other => other?,
                }
            }
        }
        if self.store(&state).await? {
            report.start_over();
        }
        Ok(())
    }

    fn scheduled_old_pods(&self, template: &Template) -> u32 {
        let pods = self.groups.iter().filter(|group| group.owner.is_superseded()).flat_map(|group| &group.pods);
        let pods =
            pods.filter(|pod| pod.summary.template == template.name && pod.summary.scheduling == Scheduling::Bound);
        u32::try_from(pods.count()).unwrap_or(u32::MAX)
    }

    /// Makes the replacements of the `moving` pods get the fallback. Their owner has `count` pods of the template.
    fn lower(&self, shortage: &mut Shortage, count: usize, moving: &[&LivePod], after: Duration) {
        let before = (shortage.capacity, shortage.ordinals.len());
        if self.top.has_ordinals() {
            for ordinal in moving.iter().filter_map(|pod| pod.summary.ordinal) {
                if shortage.ordinals.insert(ordinal) && shortage.returning && !self.top.claim_templates().is_empty() {
                    let count = shortage.failed_returns.entry(ordinal).or_default();
                    *count = count.saturating_add(1);
                }
            }
        } else {
            let staying = u32::try_from(count - moving.len()).unwrap_or(u32::MAX);
            shortage.capacity = Some(shortage.capacity.map_or(staying, |capacity| capacity.min(staying)));
        }
        if before != (shortage.capacity, shortage.ordinals.len()) {
            shortage.failures = shortage.failures.saturating_add(std::mem::take(&mut shortage.returning).into());
            let delay = Backoff { first: after, max: MAX_RETRY_DELAY }.delay(shortage.failures);
            shortage.retry_at = Timestamp::now().checked_add(delay).unwrap_or(Timestamp::MAX);
        }
    }

    /// Lets one more pod have the template.
    fn raise(&self, state: &mut FallbackState, index: usize) {
        let name = &self.list.templates[index].name;
        let Some(shortage) = state.0.get_mut(name) else { return };
        let pods = self.groups.iter().flat_map(|group| &group.pods).filter(|pod| pod.summary.template == *name);
        let count = u32::try_from(pods.count()).unwrap_or(u32::MAX);
        shortage.capacity = shortage.capacity.map(|_| count.saturating_add(1));
        if let Some(ordinal) = self.next_ordinal(shortage) {
            shortage.ordinals.remove(&ordinal);
        }
        shortage.returning = true;
    }

    /// The ordinal to move back: one that has no node if there is any, else the highest that may restart.
    fn next_ordinal(&self, shortage: &Shortage) -> Option<u32> {
        let pods = self.groups.iter().flat_map(|group| &group.pods).map(|pod| &pod.summary);
        let candidates = pods.filter_map(|pod| Some((pod.scheduling != Scheduling::Bound, pod.ordinal?)));
        let stuck: BTreeSet<_> = shortage.stuck_ordinals().collect();
        let may_move = |ordinal| {
            shortage.ordinals.contains(&ordinal)
                && !stuck.contains(&ordinal)
                && self.top.restart_hold(Some(ordinal)).is_none()
        };
        candidates.filter(|(_, ordinal)| may_move(*ordinal)).max().map(|(_, ordinal)| ordinal)
    }

    /// Ends the move of a pod that is back, and drops whatever no longer sends any pod to a fallback.
    fn prune(&self, state: &mut FallbackState) {
        let (first, replicas) = (self.top.first_ordinal(), self.top.pod_count());
        for name in state.0.keys().cloned().collect::<Vec<_>>() {
            let Some((index, mut shortage)) = self.list.position(&name).zip(state.0.remove(&name)) else { continue };
            let without = self.layout(state);
            let exists = |ordinal: u32| ordinal.checked_sub(first).is_some_and(|position| position < replicas);
            shortage.ordinals.retain(|ordinal| exists(*ordinal) && without.template_at(*ordinal) == Some(index));
            shortage.failed_returns.retain(|ordinal, _| shortage.ordinals.contains(ordinal));
            let is_capped = shortage.capacity.is_some_and(|capacity| capacity < without.counts(replicas)[index]);
            if is_capped || !shortage.ordinals.is_empty() {
                state.0.insert(name, Shortage { returning: false, ..shortage });
            }
        }
    }

    /// The index of each template to which a pod may move back now, with the name of its probe.
    fn due_for_a_probe(&self, state: &FallbackState, report: &mut Report) -> Vec<(usize, String)> {
        let mut due = Vec::new();
        for (name, shortage) in state.0.iter().filter(|_| !is_manual(self.top)) {
            for ordinal in shortage.stuck_ordinals() {
                report.block(
                    BLOCKED,
                    format!(
                        "ordinal {ordinal} stays on the fallback of template {name:?}, because it twice found no node \
                         there, probably for its claims; to try again, remove the annotation {} and run podsmith sync",
                        FALLBACK.name
                    ),
                );
            }
            let may_restart = match shortage.capacity {
                Some(_) => self.top.restart_hold(None).is_none(),
                None => self.next_ordinal(shortage).is_some(),
            };
            let Some(index) = self.list.position(name).filter(|_| may_restart) else { continue };
            match shortage.retry_at.duration_since(Timestamp::now()) {
                left if left.is_positive() => report.poll(left.unsigned_abs()),
                _ => due.push((index, probe::name(self.top, name))),
            }
        }
        due
    }

    fn layout(&self, state: &FallbackState) -> Layout<'_> {
        self.list.over(self.top).with_fallbacks(state.clone())
    }

    /// Writes the annotation, and returns whether it changed.
    async fn store(&self, state: &FallbackState) -> Result<bool, Error> {
        let (top, value) = (self.top, state.to_annotation());
        if top.object().get(&FALLBACK) == value.as_deref() {
            return Ok(false);
        }
        let patch = json!({"metadata": {"uid": top.object().uid(), "annotations": {FALLBACK.name: value}}});
        self.context.client().at(top.kind().resource(), top.namespace()).merge(top.name(), &patch).await?;
        Ok(true)
    }
}

/// A pod that has a node keeps its template, although the state may date from a moment with less room.
fn keep_scheduled(shortage: &mut Shortage, pods: &[&LivePod]) {
    let scheduled: Vec<_> = pods.iter().filter(|pod| pod.summary.scheduling == Scheduling::Bound).collect();
    let count = u32::try_from(scheduled.len()).unwrap_or(u32::MAX);
    shortage.capacity = shortage.capacity.map(|capacity| capacity.max(count));
    for ordinal in scheduled.iter().filter_map(|pod| pod.summary.ordinal) {
        shortage.ordinals.remove(&ordinal);
    }
}

fn fell_back(template: &Template, pods: usize) -> String {
    let fallback = template.fallback.as_ref().and_then(|fallback| fallback.template.as_ref());
    let fallback = fallback.map_or("the base".to_owned(), |name| format!("template {name:?}"));
    format!("{} of template {:?} found no node, and moved to {fallback}", pods_counted(pods), template.name)
}
