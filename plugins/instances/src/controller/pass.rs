//! One look at a workload's live pods: every change that restarts nothing, and at most one that does.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use podsmith_api::resources::POD;
use podsmith_api::{Pod, Workload, WorkloadKind};
use podsmith_control::eviction::evict;
use podsmith_control::{ApiError, Context, Error, Event};
use serde_json::{Value, json};

use super::change::{Change, Effect};
use super::claims;
use super::goal::Goal;
use super::report::{Report, was_underway};
use super::restart::try_replacement;
use super::running::{self, Running};
use super::survey::{Instance, survey};
use super::turn::{self, Candidate};
use crate::Instances;
use crate::keys::{APPLIED, RECORD, REQUESTED, RESTARTS};
use crate::record::Record;
use crate::request::{has_mark, is_manual};
use crate::setting::{PodField, Slot};

const BLOCKED: &str = "InstanceBlocked";
pub const MANUAL: &str = "instances-update is manual; delete a pod to update it";
pub const CLAIM_CANNOT_FOLLOW: &str = "a claim cannot follow its template";
const NOT_REQUESTED: &str = "podsmith was not there when they were made or the list was edited; run podsmith sync";

/// Returns what it found, and how many pods it read.
pub async fn run(plugin: &Instances, top: &Arc<Workload>, context: &Context) -> Result<(Report, usize), Error> {
    let (pods, listed) = running::list(top, context).await?;
    let mut pass =
        Pass { top, context, report: Report::default(), held: BTreeMap::new(), refused: HashSet::new(), changed: 0 };
    let outcome = match context.read(|cluster| survey(plugin, top, &pods, cluster)).await {
        Ok(instances) => pass.update(&instances).await,
        Err(error) => Err(error.into()),
    };
    match outcome {
        Err(Error::Read(mistake @ podsmith_api::Error::Refused(_))) => {
            pass.report.block("InvalidInstances", mistake.to_string())
        }
        Err(Error::Api(error)) if error.is_refusal() => pass.report.block(BLOCKED, error.message),
        // A pod went after it was listed.
        Err(Error::Api(error)) if error.is_not_found() => pass.report.wait(),
        other => other?,
    }
    for (reason, pods) in pass.held {
        pass.report.hold("InstancesHeld", format!("{} out of date: {reason}", counted(pods, "is", "are")));
    }
    if pass.changed > 0 {
        let message = format!("{} changed in place, with no restart", counted(pass.changed, "was", "were"));
        context.record(top.as_ref(), Event::normal("InstancesUpdated", message)).await;
    }
    Ok((pass.report, listed))
}

struct Pass<'a> {
    top: &'a Arc<Workload>,
    context: &'a Context,
    report: Report,
    /// How many pods are held back, by reason.
    held: BTreeMap<&'static str, usize>,
    /// Changes that the API server has refused to make in place, as the fingerprints of the records before and after.
    refused: HashSet<(u64, u64, Effect)>,
    changed: usize,
}

impl Pass<'_> {
    async fn update(&mut self, instances: &[Instance<'_>]) -> Result<(), Error> {
        let (is_manual, is_requested) = (is_manual(self.top), has_mark(self.top, &REQUESTED));
        let has_drifted = !is_requested
            && has_mark(self.top, &APPLIED)
            && instances.iter().any(|(pod, goal)| goal.as_ref().is_some_and(|goal| !goal.is_met_by(&pod.member)));
        let registered_at = if has_drifted { self.context.registered_at().await? } else { None };
        let (mut current, mut waiting) = (Vec::new(), Vec::new());
        for (pod, goal) in instances {
            let Some(goal) = goal else {
                self.report.wait();
                continue;
            };
            self.tidy(pod).await?;
            let may_change = is_requested
                || pod.member.record == goal.fingerprint
                || registered_at.is_some_and(|since| pod.created() >= Some(since));
            let frozen = if is_manual { Some(MANUAL) } else { (!may_change).then_some(NOT_REQUESTED) };
            let claims_follow = (frozen.is_some() && !was_made_for_its_claims(pod, goal))
                || claims::follow(goal, &pod.member, &mut self.report, self.context).await?;
            if goal.is_met_by(&pod.member) {
                current.push(*pod);
            } else if let Some(reason) = frozen {
                *self.held.entry(reason).or_default() += 1;
            } else {
                let hold =
                    self.top.restart_hold(pod.member.ordinal).or((!claims_follow).then_some(CLAIM_CANNOT_FOLLOW));
                if !self.change_quietly(pod, goal, hold).await? {
                    match hold {
                        Some(reason) => *self.held.entry(reason).or_default() += 1,
                        None => waiting.push((*pod, goal)),
                    }
                }
            }
        }
        for pod in current.iter().filter(|pod| pod.member.outgrown && !pod.member.template.is_empty()) {
            let message =
                format!("the node of pod {} cannot give it its new size; delete the pod to move it", pod.member.name);
            self.report.block(BLOCKED, message);
        }

        let all: Vec<_> = instances.iter().map(|(pod, _)| *pod).collect();
        // A Job seldom has all its pods at once.
        self.report.has_all_pods = self.top.kind() == WorkloadKind::Job || all.len() >= self.top.pod_count() as usize;
        let candidates: Vec<_> = waiting.iter().map(|(pod, goal)| Candidate { pod, template: goal.name() }).collect();
        if waiting.is_empty() {
            self.await_the_last(&all);
        } else if let Some(index) =
            turn::next(self.top, &candidates, &current, &all).filter(|_| !turn::is_rolling(self.top, &all))
        {
            self.restart(waiting[index].0, waiting[index].1).await?;
        } else {
            self.wait_for(&all);
        }
        Ok(())
    }

    /// Returns whether that was all that the pod needed. Otherwise it gets everything at once when its turn comes, so
    /// that no label speaks of an image that it does not have yet; only if it is held does it get the quiet part now.
    async fn change_quietly(&mut self, pod: &Running, goal: &Goal, hold: Option<&str>) -> Result<bool, Error> {
        let (live, predicted) = (pod.json(), self.predict(pod, goal).await?);
        let change = Change::new(goal, &live, &predicted);
        if change.effect() <= Effect::Quiet && self.in_place(pod, goal, &change).await? {
            return Ok(true);
        }
        if hold.is_some() && takes_a_part(pod, goal) {
            for part in [Effect::Quiet, Effect::Metadata].into_iter().filter_map(|most| change.up_to(most)) {
                if self.in_place(pod, goal, &part).await? {
                    break;
                }
            }
        }
        Ok(false)
    }

    /// Makes a change that restarts nothing, if the API server allows it.
    async fn in_place(&mut self, pod: &Running, goal: &Goal, change: &Change<'_>) -> Result<bool, Error> {
        let attempt = (pod.member.record, goal.fingerprint, change.effect());
        if change.effect() > Effect::Metadata
            && (self.refused.contains(&attempt) || !change.is_allowed(self.context.client()).await?)
        {
            self.refused.insert(attempt);
            return Ok(false);
        }
        change.apply(self.context.client(), false).await?;
        self.changed += usize::from(change.effect() > Effect::None);
        Ok(true)
    }

    async fn restart(&mut self, pod: &Running, goal: &Goal) -> Result<(), Error> {
        let (live, predicted) = (pod.json(), self.predict(pod, goal).await?);
        let (client, change, old) = (self.context.client(), Change::new(goal, &live, &predicted), Pod::new(&live));
        let in_place = change.effect() < Effect::Replace && change.is_allowed(client).await?;
        let verdict = if !in_place {
            match try_replacement(client, goal, pod, old).await? {
                Ok(()) => evict(client, old, false).await?,
                refused => refused,
            }
        } else if pod.ready {
            evict(client, old, true).await?
        } else {
            // A budget counts only ready pods.
            Ok(())
        };
        if let Err(reason) = verdict {
            self.report.block(BLOCKED, reason);
            return Ok(());
        }
        let event = if in_place {
            change.apply(client, false).await?;
            Event::normal("InstanceRestarted", format!("changed {} of pod {} in place", change.summary(), old.name()))
        } else {
            Event::normal("InstanceReplaced", format!("evicted pod {}, to change {}", old.name(), change.summary()))
        };
        self.context.record(self.top.as_ref(), event).await;
        self.report.wait();
        Ok(())
    }

    /// An update is over only when the last pod that it restarted is back.
    fn await_the_last(&mut self, all: &[&Running]) {
        let mut down = all.to_vec();
        down.retain(|pod| pod.is_down() && (pod.marked || !pod.member.template.is_empty()));
        let is_short = all.len() < self.top.pod_count() as usize;
        if was_underway(self.top) && self.top.kind() != WorkloadKind::Job && (is_short || !down.is_empty()) {
            self.wait_for(&down);
        }
    }

    fn wait_for(&mut self, pods: &[&Running]) {
        match pods.iter().find_map(|pod| Some((&pod.member.name, pod.trouble.as_ref()?))) {
            Some((name, trouble)) => {
                self.report.block(BLOCKED, format!("waiting for pod {name} to be ready, but {trouble}"))
            }
            None => self.report.wait(),
        }
    }

    /// Removes the mark of a restart that is over.
    async fn tidy(&self, pod: &Running) -> Result<(), ApiError> {
        if pod.marked && !pod.is_down() {
            let uid = pod.json()["metadata"]["uid"].take();
            let patch = json!({"metadata": {"uid": uid, "annotations": {RESTARTS.name: null}}});
            self.context.client().at(POD, self.top.namespace()).merge(&pod.member.name, &patch).await?;
        }
        Ok(())
    }

    async fn predict(&self, pod: &Running, goal: &Goal) -> Result<Value, Error> {
        Ok(self.context.read(|cluster| cluster.preview(&goal.owner, goal.position(&pod.member))).await?)
    }
}

/// Whether a pod that is held gets the changes that need no restart. Half a template would take the place of the next
/// new pod, which could have all of it.
pub fn takes_a_part(pod: &Running, goal: &Goal) -> bool {
    pod.member.ordinal.is_some() || pod.member.template == goal.name()
}

/// Whether the pod was created since its template's claims were last edited.
pub fn was_made_for_its_claims(pod: &Running, goal: &Goal) -> bool {
    let record = Record::parse(Pod::new(&pod.json()).get(&RECORD).unwrap_or_default());
    !record.differences(&goal.record).contains(&Slot::Pod(PodField::Claims))
}

fn counted(pods: usize, one: &str, many: &str) -> String {
    if pods == 1 { format!("1 pod {one}") } else { format!("{pods} pods {many}") }
}
