//! Finds at `kubectl apply` what would otherwise fail later, in a ReplicaSet's events.

use std::sync::Arc;
use std::time::Instant;

use podsmith_api::patch::Step;
use podsmith_api::{
    Call, Error, Object, Owner, Patch, Path, Preview, Refusal, Reply, Result, Shape, Workload, WorkloadKind,
    WorkloadRequest,
};

use super::copies::Copies;
use super::in_namespace;
use crate::admission::keys::holders;
use crate::admission::plugins::{Pass, Subject, guarded};
use crate::admission::verdict::CORE;
use crate::admission::{Chain, Link, Outcome};

/// Checks the marked workload in `pass`. On an update, only what the request changed can be refused.
pub(super) fn check(
    chain: &Chain,
    kind: WorkloadKind,
    old: Option<&Workload>,
    mut call: Call<'_>,
    pass: &mut Pass,
) -> Result<()> {
    let dry_run = std::mem::replace(&mut call.dry_run, true);
    find_mistakes(chain, kind, old, Call::new(call.namespace, dry_run, call.cluster), call, pass)?;
    let Some(old) = old.filter(|_| !pass.verdict.is_allowed()) else { return Ok(()) };

    let mut before = Pass::new(old.object().json().clone(), false);
    find_mistakes(chain, kind, None, call, call, &mut before)?;
    let is_old = |new: &Refusal| {
        before.verdict.refusals.iter().any(|old| (&old.field, &old.problem) == (&new.field, &new.problem))
    };
    let (inherited, made): (Vec<_>, _) = std::mem::take(&mut pass.verdict.refusals).into_iter().partition(is_old);
    for refusal in inherited {
        pass.verdict.warn(CORE, refusal);
    }
    pass.verdict.refusals = made;
    if pass.verdict.is_allowed() {
        pass.verdict.failed = false;
        for step in pass.verdict.steps.iter_mut().filter(|step| step.outcome >= Outcome::Refused) {
            step.outcome = Outcome::Unchanged;
        }
    }
    Ok(())
}

fn find_mistakes(
    chain: &Chain,
    kind: WorkloadKind,
    old: Option<&Workload>,
    call: Call<'_>,
    preview_call: Call<'_>,
    pass: &mut Pass,
) -> Result<()> {
    let written = Arc::new(in_namespace(kind, &pass.object, call.namespace));
    let owner = Owner::previewing(written.clone());
    pass.audited = Some(Vec::new());

    for link in chain.links().filter(|link| link.blocked.is_none()) {
        let (started, mut reply) = (Instant::now(), Reply::new(pass.verdict.explain));
        let answer = guarded(link, || link.plugin.check_workload(&WorkloadRequest::new(&owner, old, call), &mut reply));
        let answer = answer.and_then(|()| confine(link, &reply.patch, &written));
        // A status mark is podsmith's own bookkeeping, which an audit need not announce.
        let is_status = |field: &Path| link.interest.status_keys.iter().any(|key| key.field() == *field);
        if !link.enforces() && reply.patch.fields().all(is_status) {
            reply.patch = Patch::default();
        }
        pass.settle(link, answer, reply, started)?;
    }
    for position in positions(chain, &owner) {
        let mut pod = Pass::new(owner.unmutated_pod(position), pass.verdict.explain);
        (pod.thorough, pod.audited) = (true, Some(Vec::new()));
        pod.run(chain, Subject::Pod(Some(Preview { owner: &owner, position })), preview_call)?;
        // For the keys that a plugin added from a user's text, such as an instance template's.
        chain.keys.check(Object::new(&pod.object), &Path::default(), &mut pod.verdict);
        absorb(pod, &kind.template_path(), pass);
    }

    let failed = pass.verdict.failed;
    for refusal in std::mem::take(&mut pass.verdict.refusals) {
        pass.verdict.deny(relocate(chain, &written, refusal).into());
    }
    pass.verdict.failed = failed;
    for (plugin, refusal) in pass.audited.take().unwrap_or_default() {
        pass.verdict.warn(plugin, format_args!("audit: would refuse: {}", relocate(chain, &written, refusal)));
    }
    for (at, holder) in holders(&written) {
        chain.keys.check(holder, &at, &mut pass.verdict);
    }
    Ok(())
}

/// One position for each shape. If the shapes cannot be told, the first pod's preview shows why.
fn positions(chain: &Chain, owner: &Owner) -> Vec<u32> {
    let shapes = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| chain.shapes_by(owner, |_| true)));
    let shapes = shapes.ok().and_then(Result::ok).filter(|shapes| !shapes.is_empty());
    shapes.map_or(vec![0], |shapes| shapes.into_iter().map(|Shape { position, .. }| position).collect())
}

/// Takes what was said of a previewed pod as said of its workload.
fn absorb(pod: Pass, template: &Path, workload: &mut Pass) {
    let verdict = &mut workload.verdict;
    verdict.failed |= pod.verdict.failed;
    let placed = |refusal: Refusal| if refusal.field.is_root() { refusal } else { refusal.under(template) };
    verdict.refusals.extend(pod.verdict.refusals.into_iter().map(placed));
    let audited = pod.audited.into_iter().flatten().map(|(plugin, refusal)| (plugin, placed(refusal)));
    workload.audited.get_or_insert_default().extend(audited);
    for warning in pod.verdict.warnings {
        if !verdict.warnings.contains(&warning) {
            verdict.warnings.push(warning);
        }
    }
    for step in pod.verdict.steps {
        // It patched the preview, and not the workload.
        let outcome = if step.outcome == Outcome::Patched { Outcome::Unchanged } else { step.outcome };
        let notes = step.notes.into_iter().map(|note| format!("its pods: {note}")).collect();
        verdict.record(step.plugin, outcome, notes, step.elapsed);
    }
}

/// Points a refusal of a label or an annotation at where the user wrote it.
fn relocate(chain: &Chain, workload: &Workload, refusal: Refusal) -> Refusal {
    let template = workload.kind().template_path();
    let steps = refusal.field.steps();
    let steps = steps.strip_prefix(template.steps()).unwrap_or(steps);
    let [Step::Key(metadata), Step::Key(_), Step::Key(name), inside @ ..] = steps else { return refusal };
    if metadata != "metadata" {
        return refusal;
    }
    let key = Path::from(steps[..3].to_vec());
    let is_copy = Copies::of(workload.template(), &chain.keys).has(name);
    let mut holders = holders(workload).skip(usize::from(is_copy));
    match holders.find(|(_, holder)| key.find(holder.json()).is_some()) {
        Some((at, _)) => Refusal { field: at.join(&key).join(&inside.to_vec().into()), ..refusal.clone() },
        None => refusal,
    }
}

/// A plugin may change only a workload's own labels and annotations, which roll nothing.
fn confine(link: &Link, patch: &Patch, workload: &Workload) -> Result<()> {
    let is_new_job = workload.kind() == WorkloadKind::Job && workload.object().uid().is_empty();
    let is_allowed = |field: &&Path| match field.steps() {
        [Step::Key(metadata), Step::Key(map), Step::Key(_)] if metadata == "metadata" => {
            map == "annotations" || (map == "labels" && !is_new_job)
        }
        _ => false,
    };
    match patch.fields().find(|field| !is_allowed(field)) {
        Some(field) => Err(Error::Failed(format!("the {} plugin may not change {field} of a workload", link.name))),
        None => Ok(()),
    }
}
