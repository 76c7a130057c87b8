//! Finds at `kubectl apply` what would otherwise fail later, in a ReplicaSet's events.

use std::sync::Arc;
use std::time::Instant;

use podsmith_api::Segment;
use podsmith_api::{
    Error, Object, Owner, Patch, Path, PodSet, Preview, Refusal, Reply, RequestContext, Result, Workload, WorkloadKind,
    WorkloadRequest,
};

use super::copies::Copies;
use super::in_namespace;
use crate::admission::decision::CORE;
use crate::admission::keys::holders;
use crate::admission::state::{AdmissionState, Subject, catch_panic};
use crate::admission::{ActivePlugin, Chain, Outcome};

/// Checks the marked workload in `state`. On an update, only what the request changed can be refused.
pub(super) fn check(
    chain: &Chain,
    kind: WorkloadKind,
    old: Option<&Workload>,
    mut context: RequestContext<'_>,
    state: &mut AdmissionState,
) -> Result<()> {
    let dry_run = std::mem::replace(&mut context.dry_run, true);
    find_mistakes(chain, kind, old, RequestContext::new(context.namespace, dry_run, context.cluster), context, state)?;
    let Some(old) = old.filter(|_| !state.decision.is_allowed()) else { return Ok(()) };

    let mut before = AdmissionState::new(old.object().json().clone(), false);
    find_mistakes(chain, kind, None, context, context, &mut before)?;
    let is_old = |new: &Refusal| {
        before.decision.refusals.iter().any(|old| (&old.field, &old.problem) == (&new.field, &new.problem))
    };
    let (inherited, made): (Vec<_>, _) = std::mem::take(&mut state.decision.refusals).into_iter().partition(is_old);
    for refusal in inherited {
        state.decision.warn(CORE, refusal);
    }
    state.decision.refusals = made;
    if state.decision.is_allowed() {
        state.decision.failed = false;
        for step in state.decision.steps.iter_mut().filter(|step| step.outcome >= Outcome::Refused) {
            step.outcome = Outcome::Unchanged;
        }
    }
    Ok(())
}

fn find_mistakes(
    chain: &Chain,
    kind: WorkloadKind,
    old: Option<&Workload>,
    context: RequestContext<'_>,
    preview_context: RequestContext<'_>,
    state: &mut AdmissionState,
) -> Result<()> {
    let written = Arc::new(in_namespace(kind, &state.object, context.namespace));
    let owner = Owner::previewing(written.clone());
    state.audited = Some(Vec::new());

    for plugin in chain.plugins().filter(|plugin| plugin.blocked.is_none()) {
        let (started, mut reply) = (Instant::now(), Reply::new(state.decision.explain));
        let answer = catch_panic(plugin, || {
            plugin.implementation.check_workload(&WorkloadRequest::new(&owner, old, context), &mut reply)
        });
        let answer = answer.and_then(|()| confine(plugin, &reply.patch, &written));
        // A status mark is podsmith's own bookkeeping, which an audit need not announce.
        let is_status = |field: &Path| plugin.interest.status_keys.iter().any(|key| key.field() == *field);
        if !plugin.enforces() && reply.patch.fields().all(is_status) {
            reply.patch = Patch::default();
        }
        state.record_reply(plugin, answer, reply, started)?;
    }
    for position in positions(chain, &owner) {
        let mut pod = AdmissionState::new(owner.unmutated_pod(position), state.decision.explain);
        (pod.collects_all_refusals, pod.audited) = (true, Some(Vec::new()));
        pod.run(chain, Subject::Pod(Some(Preview { owner: &owner, position })), preview_context)?;
        // For the keys that a plugin added from a user's text, such as an instance template's.
        chain.keys.check(Object::new(&pod.object), &Path::default(), &mut pod.decision);
        absorb(pod, &kind.template_path(), state);
    }

    let failed = state.decision.failed;
    for refusal in std::mem::take(&mut state.decision.refusals) {
        state.decision.deny(relocate(chain, &written, refusal).into());
    }
    state.decision.failed = failed;
    for (plugin, refusal) in state.audited.take().unwrap_or_default() {
        state.decision.warn(plugin, format_args!("audit: would refuse: {}", relocate(chain, &written, refusal)));
    }
    for (at, holder) in holders(&written) {
        chain.keys.check(holder, &at, &mut state.decision);
    }
    Ok(())
}

/// One position for each shape. If the shapes cannot be told, the first pod's preview shows why.
fn positions(chain: &Chain, owner: &Owner) -> Vec<u32> {
    let pod_sets = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| chain.pod_sets_by(owner, |_| true)));
    let pod_sets = pod_sets.ok().and_then(Result::ok).filter(|pod_sets| !pod_sets.is_empty());
    pod_sets.map_or(vec![0], |pod_sets| pod_sets.into_iter().map(|PodSet { position, .. }| position).collect())
}

/// Takes what was said of a previewed pod as said of its workload.
fn absorb(pod: AdmissionState, template: &Path, workload: &mut AdmissionState) {
    let decision = &mut workload.decision;
    decision.failed |= pod.decision.failed;
    let placed = |refusal: Refusal| if refusal.field.is_root() { refusal } else { refusal.under(template) };
    decision.refusals.extend(pod.decision.refusals.into_iter().map(placed));
    let audited = pod.audited.into_iter().flatten().map(|(plugin, refusal)| (plugin, placed(refusal)));
    workload.audited.get_or_insert_default().extend(audited);
    for warning in pod.decision.warnings {
        if !decision.warnings.contains(&warning) {
            decision.warnings.push(warning);
        }
    }
    for step in pod.decision.steps {
        // It patched the preview, and not the workload.
        let outcome = if step.outcome == Outcome::Patched { Outcome::Unchanged } else { step.outcome };
        let notes = step.notes.into_iter().map(|note| format!("its pods: {note}")).collect();
        decision.record(step.plugin, outcome, notes, step.elapsed);
    }
}

/// Points a refusal of a label or an annotation at where the user wrote it.
fn relocate(chain: &Chain, workload: &Workload, refusal: Refusal) -> Refusal {
    let template = workload.kind().template_path();
    let segments = refusal.field.segments();
    let segments = segments.strip_prefix(template.segments()).unwrap_or(segments);
    let [Segment::Key(metadata), Segment::Key(_), Segment::Key(name), inside @ ..] = segments else { return refusal };
    if metadata != "metadata" {
        return refusal;
    }
    let key = Path::from(segments[..3].to_vec());
    let is_copy = Copies::of(workload.template(), &chain.keys).has(name);
    let mut holders = holders(workload).skip(usize::from(is_copy));
    match holders.find(|(_, holder)| key.find(holder.json()).is_some()) {
        Some((at, _)) => Refusal { field: at.join(&key).join(&inside.to_vec().into()), ..refusal.clone() },
        None => refusal,
    }
}

/// A plugin may change only a workload's own labels and annotations, which roll nothing.
fn confine(plugin: &ActivePlugin, patch: &Patch, workload: &Workload) -> Result<()> {
    let is_new_job = workload.kind() == WorkloadKind::Job && workload.object().uid().is_empty();
    let is_allowed = |field: &&Path| match field.segments() {
        [Segment::Key(metadata), Segment::Key(map), Segment::Key(_)] if metadata == "metadata" => {
            map == "annotations" || (map == "labels" && !is_new_job)
        }
        _ => false,
    };
    match patch.fields().find(|field| !is_allowed(field)) {
        Some(field) => Err(Error::Failed(format!("the {} plugin may not change {field} of a workload", plugin.name))),
        None => Ok(()),
    }
}
