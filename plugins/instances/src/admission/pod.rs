//! Chooses a pod's template, and gives it to the pod.

use std::sync::Arc;
use std::time::Instant;

use podsmith_api::json::items;
use podsmith_api::keys::MUTATED_BY;
use podsmith_api::{Error, Owner, PodRequest, Reply, Result, Workload, WorkloadKind};

use super::apply::apply;
use super::ledger::Demand;
use super::workload::{check_numbering, check_room};
use crate::Instances;
use crate::base::{Base, at_revision, is_observed};
use crate::fit::Fit;
use crate::keys::{INSTANCES, POD_INDEX, RECORD, REVISION, TEMPLATE};
use crate::list::List;
use crate::member::PODS;

pub fn mutate_pod(plugin: &Instances, request: &PodRequest<'_>, reply: &mut Reply) -> Result<()> {
    let pod = request.pod;
    let own_list = pod.get(&INSTANCES);
    let mut owner = if own_list.is_some() { request.owner()? } else { request.asking_owner()? };
    let has_list = |owner: &Owner| own_list.or(owner.get(&INSTANCES)).is_some();
    if owner.as_ref().is_some_and(|owner| has_list(owner) && pod.get(&RECORD).is_none() && is_behind(owner, request)) {
        owner = request.fresh_owner()?;
    }
    let Some(text) = own_list.or_else(|| owner.as_ref()?.get(&INSTANCES)) else {
        reply.explain(format_args!("there is no {} annotation", INSTANCES.name));
        return Ok(());
    };
    let list = plugin.lists.get(text)?;
    match owner.filter(|owner| owner.direct().kind() != WorkloadKind::DaemonSet) {
        Some(owner) => mutate_owned(plugin, &list, &owner, request, reply),
        None => mutate_alone(&list, request, reply),
    }
}

fn mutate_owned(
    plugin: &Instances,
    list: &List,
    owner: &Owner,
    request: &PodRequest<'_>,
    reply: &mut Reply,
) -> Result<()> {
    let (pod, direct) = (request.pod, owner.direct());
    // Setting anything a second time would undo what later plugins and webhooks have made of it.
    if pod.get(&RECORD).is_some() {
        reply.explain("the pod has its template already");
        return Ok(());
    }
    Error::unless_empty(check_numbering(list, owner))?;
    let earlier = at_revision(owner, pod.label(REVISION).unwrap_or_default(), request.context.cluster)?;
    let chosen = match (request.preview, pod.ordinal()) {
        (_, Some(ordinal)) if direct.has_ordinals() => list.over(direct).template_at(ordinal),
        (Some(preview), _) => list.layout(0).template_at(preview.position),
        (None, _) => choose_by_count(plugin, list, direct, request, reply)?,
    };
    let Some(index) = chosen else {
        reply.explain("no template has this pod");
        return Ok(());
    };

    let base = Base::of(earlier.as_ref().unwrap_or(owner));
    let fit = Fit::new(list, index, base);
    if earlier.is_some() || owner.is_superseded() {
        // The list was written for a later pod template, and this pod still has to run until that takes over.
        fit.misfits.iter().for_each(|misfit| reply.warn(format!("left out for an old revision: {}", misfit.problem)));
    } else {
        Error::unless_empty(fit.misfits.clone())?;
    }
    apply(&fit, base, pod, &mut reply.patch);
    reply.explain(format_args!("gave it the template {:?}", list.templates[index].name));
    Ok(())
}

/// A bare pod, or one of a DaemonSet or an operator, is a workload of one unless it carries an ordinal.
fn mutate_alone(list: &List, request: &PodRequest<'_>, reply: &mut Reply) -> Result<()> {
    let (pod, base) = (request.pod, Base::alone(request.pod));
    let ordinal = pod.label(POD_INDEX).and_then(|index| index.parse().ok());
    let chosen = list.layout(0).template_at(ordinal.unwrap_or(0));
    if let Some((index, record)) = chosen.zip(pod.get(&RECORD)) {
        // A mesh may have put its proxy first since, so any container may be the one that was first.
        let given = |first| Fit::with_first(list, index, base, first).record().to_string();
        if pod.containers().any(|container| given(container.name()) == record) {
            reply.explain("the pod has its template already");
            return Ok(());
        }
    }
    let first = request.first_container()?.unwrap_or_default();
    let mut fits: Vec<_> = (0..list.templates.len()).map(|index| Fit::with_first(list, index, base, first)).collect();
    let mut refusals: Vec<_> = fits.iter_mut().flat_map(|fit| fit.misfits.drain(..)).collect();
    if ordinal.is_none() {
        refusals.extend(check_room(list, 0, 1, "a pod that stands alone is", reply));
    }
    Error::unless_empty(refusals)?;
    match chosen {
        Some(index) => {
            apply(&fits[index], base, pod, &mut reply.patch);
            reply.explain(format_args!("gave it the template {:?}", list.templates[index].name));
        }
        None => reply.explain("no template has this pod"),
    }
    Ok(())
}

fn choose_by_count(
    plugin: &Instances,
    list: &List,
    owner: &Arc<Workload>,
    request: &PodRequest<'_>,
    reply: &mut Reply,
) -> Result<Option<usize>> {
    let (pod, context) = (request.pod, request.context);
    // The controller asks in this way whether a certain replacement would be admitted.
    if context.dry_run
        && let Some(name) = pod.get(&TEMPLATE)
    {
        return Ok(list.position(name));
    }
    // A base pod that comes round again stays one.
    if pod.get(&MUTATED_BY).is_some() && owner.template().get(&MUTATED_BY).is_none() {
        return Ok(None);
    }
    let owner_uid = owner.object().uid();
    let pods = || context.cluster.indexed(&PODS, context.namespace, owner_uid);
    let failing = items(&owner.status()["conditions"]).iter().any(|condition| condition["type"] == "ReplicaFailure");
    let demand = Demand { owner_uid, list, passed_over: &[], failing, now: Instant::now() };

    // A name that a pod holds for good would fail every pod of the owner. One that is being given up is worth the wait,
    // but the attempts that fail meanwhile must take no place.
    let (mut passed_over, mut leaving) = (Vec::new(), None);
    while list.templates.iter().any(|template| template.instance_name().is_some())
        && let Some(index) = plugin.ledger.choose(Demand { passed_over: &passed_over, ..demand }, pods, |_| false)?
        && let Some(name) = list.templates[index].instance_name()
        && let Some(holder) = context.cluster.fresh(&PODS, context.namespace, name)?
    {
        if holder.deleting {
            leaving = Some(index);
            break;
        }
        reply.warn(format!("template {:?} is passed over: the pod {name} exists", list.templates[index].name));
        passed_over.push(index);
    }
    let reserve = |index| !context.dry_run && leaving != Some(index);
    plugin.ledger.choose(Demand { passed_over: &passed_over, ..demand }, pods, reserve)
}

/// Whether the pod shows that its owner has changed since it was cached, perhaps together with the list. The core
/// itself notices an ordinal beyond the cached replicas.
fn is_behind(owner: &Owner, request: &PodRequest<'_>) -> bool {
    let (direct, status) = (owner.direct(), owner.direct().status());
    if request.preview.is_some() || request.context.dry_run && direct.kind() != WorkloadKind::StatefulSet {
        return false;
    }
    match direct.kind() {
        WorkloadKind::StatefulSet => request.pod.label(REVISION).is_some_and(|revision| {
            is_observed(direct) && status["updateRevision"] != revision && status["currentRevision"] != revision
        }),
        WorkloadKind::ReplicaSet => {
            let is_full = is_observed(direct) && status["replicas"].as_u64().unwrap_or(0) >= direct.replicas().into();
            is_full || owner.parent().is_some_and(|parent| !owner.is_superseded() && disagree(direct, parent))
        }
        _ => false,
    }
}

/// A Deployment copies its list and its size to its newest ReplicaSet.
fn disagree(set: &Workload, deployment: &Workload) -> bool {
    let size = set.object().annotation("deployment.kubernetes.io/desired-replicas").and_then(|size| size.parse().ok());
    let lists = set.object().get(&INSTANCES).zip(deployment.object().get(&INSTANCES));
    size.is_some_and(|size: u32| size != deployment.replicas()) || lists.is_some_and(|(copy, list)| copy != list)
}
