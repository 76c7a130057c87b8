//! Finds at `kubectl apply` what would otherwise fail later, in a ReplicaSet's events.

use std::sync::Arc;
use std::time::Instant;

use podsmith_api::{
    Error, Owner, Patch, Path, Pod, PodSet, Preview, Refusal, Reply, RequestContext, Result, Segment, Workload,
    WorkloadKind, WorkloadRequest,
};

use super::copies::Copies;
use super::in_namespace;
use crate::admission::keys::key_locations;
use crate::admission::names;
use crate::admission::plugins::{ActivePlugin, ActivePlugins, Subject, catch_panic};
use crate::admission::preview::{self, warn_of_existing_refusals};
use crate::admission::state::AdmissionState;

/// Checks the workload in `state`, which already has podsmith's labels and annotations. On an update, a refusal that
/// the old workload would get too becomes a warning.
pub(super) fn check(
    active: &ActivePlugins,
    kind: WorkloadKind,
    old: Option<&Workload>,
    mut context: RequestContext<'_>,
    state: &mut AdmissionState,
) -> Result<()> {
    let dry_run = std::mem::replace(&mut context.dry_run, true);
    validate(active, kind, old, RequestContext::new(context.namespace, dry_run, context.cluster), context, state)?;
    let Some(old) = old.filter(|_| !state.decision.is_allowed()) else { return Ok(()) };

    let mut before = AdmissionState::new(old.object().json().clone(), false);
    validate(active, kind, None, context, context, &mut before)?;
    warn_of_existing_refusals(&mut state.decision, &before.decision);
    Ok(())
}

fn validate(
    active: &ActivePlugins,
    kind: WorkloadKind,
    old: Option<&Workload>,
    context: RequestContext<'_>,
    preview_context: RequestContext<'_>,
    state: &mut AdmissionState,
) -> Result<()> {
    let written = Arc::new(in_namespace(kind, &state.object, context.namespace));
    let template = kind.template_path();
    let of_template = || names::check(written.template()).map_err(|refusal| refusal.under(&template));
    if let Err(refusal) = names::check(Pod::new(&state.object)).and_then(|()| of_template()) {
        state.decision.deny(refusal.into());
        return Ok(());
    }
    let owner = Owner::previewing(written.clone());
    state.audited = Some(Vec::new());

    for plugin in active.plugins().filter(|plugin| plugin.blocked.is_none()) {
        let (started, mut reply) = (Instant::now(), Reply::new(state.decision.explain));
        let answer = catch_panic(plugin, || {
            plugin.implementation.check_workload(&WorkloadRequest::new(&owner, old, context), &mut reply)
        });
        let answer = answer.and_then(|()| check_patch_scope(plugin, &reply.patch, &written));
        // In audit mode, do not warn about a patch that only sets status keys: the user would see no change in the
        // pods.
        let is_status = |field: &Path| plugin.interest.status_keys.iter().any(|key| key.field() == *field);
        if !plugin.enforces() && reply.patch.fields().all(is_status) {
            reply.patch = Patch::default();
        }
        state.record_reply(plugin, answer, reply, started)?;
    }
    let pods = positions(active, &owner).into_iter().map(|position| {
        (owner.unmutated_pod(position), Subject::Pod(Some(Preview { owner: &owner, position })), &template)
    });
    preview::run(active, written.object(), pods, preview_context, state)?;

    let copies = Copies::of(written.template(), &active.keys);
    let as_written = |refusal| point_at_user_field(&copies, &written, refusal);
    state.decision.refusals = std::mem::take(&mut state.decision.refusals).into_iter().map(as_written).collect();
    for (plugin, refusal) in state.audited.take().unwrap_or_default() {
        state.decision.warn(plugin, format_args!("audit: would refuse: {}", as_written(refusal)));
    }
    for (at, part) in key_locations(&written) {
        active.keys.check(part, &at, &mut state.decision);
    }
    Ok(())
}

/// The position of one pod from each pod set. If a plugin fails to give the sets, previewing pod 0 reports why.
fn positions(active: &ActivePlugins, owner: &Owner) -> Vec<u32> {
    let pod_sets = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| active.pod_sets_by(owner, |_| true)));
    let pod_sets = pod_sets.ok().and_then(Result::ok).filter(|pod_sets| !pod_sets.is_empty());
    pod_sets.map_or(vec![0], |pod_sets| pod_sets.into_iter().map(|PodSet { position, .. }| position).collect())
}

/// Points a refusal of a label or an annotation at where the user wrote it.
fn point_at_user_field(copies: &Copies<'_>, workload: &Workload, refusal: Refusal) -> Refusal {
    let template = workload.kind().template_path();
    let segments = refusal.field.segments();
    let segments = segments.strip_prefix(template.segments()).unwrap_or(segments);
    let [Segment::Key(metadata), Segment::Key(_), Segment::Key(name), inside @ ..] = segments else { return refusal };
    if metadata != "metadata" {
        return refusal;
    }
    let key = Path::from(segments[..3].to_vec());
    let is_copy = copies.has(name);
    let mut key_locations = key_locations(workload).skip(usize::from(is_copy));
    match key_locations.find(|(_, part)| key.find(part.json()).is_some()) {
        Some((at, _)) => Refusal { field: at.join(&key).join(&inside.to_vec().into()), ..refusal.clone() },
        None => refusal,
    }
}

/// A plugin may change only a workload's own labels and annotations, which roll nothing.
fn check_patch_scope(plugin: &ActivePlugin, patch: &Patch, workload: &Workload) -> Result<()> {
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
