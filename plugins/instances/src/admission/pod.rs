//! Chooses a pod's template, and gives it to the pod.

use std::time::Instant;

use podsmith_api::keys::MUTATED_BY;
use podsmith_api::{Error, Owner, PodRequest, Reply, Result, Workload, WorkloadKind};

use super::apply::apply;
use super::expectations::NewPod;
use super::workload::check_ordinals;
use super::{gate, operator_pod};
use crate::Instances;
use crate::base::{Base, at_revision, is_observed};
use crate::keys::{GATED, INSTANCES, RECORD, REVISION, TEMPLATE};
use crate::list::List;
use crate::overlay::Overlay;
use crate::pod_summary::PODS;
use crate::rank::{self, has_ranked_pods};

pub fn mutate_pod(plugin: &Instances, request: &PodRequest<'_>, reply: &mut Reply) -> Result<()> {
    let pod = request.pod;
    let own_list = pod.get(&INSTANCES);
    let mut owner = if own_list.is_some() { request.owner()? } else { request.asking_owner()? };
    let has_list = |owner: &Owner| own_list.or(owner.get(&INSTANCES)).is_some();
    if owner.as_ref().is_some_and(|it| has_list(it) && pod.get(&RECORD).is_none() && is_cache_stale(it, request)) {
        owner = request.fresh_owner()?;
    }
    let text = own_list.or_else(|| owner.as_ref()?.get(&INSTANCES));
    let counts_its_pods = |it: &&Owner| it.direct().kind() != WorkloadKind::DaemonSet && !has_ranked_pods(it.direct());
    if let Some((text, owner)) = text.zip(owner.as_ref().filter(counts_its_pods)) {
        return mutate_owned(plugin, &*plugin.lists.get(text)?, owner, request, reply);
    }

    let custom_owner = request.custom_owner()?;
    // The list on a LeaderWorkerSet's StatefulSet is only a copy of the LeaderWorkerSet's.
    let is_copy =
        own_list.is_none() && owner.as_ref().is_some_and(|it| it.direct().kind() == WorkloadKind::StatefulSet);
    let on_custom_owner = custom_owner.as_ref().and_then(|owner| Some((owner.get(&INSTANCES)?, owner)));
    let (text, rank) = match (text, on_custom_owner) {
        (None, Some((text, owner))) => (text, rank::in_owner(request, owner)?),
        (Some(_), Some((text, owner))) if is_copy => (text, rank::in_owner(request, owner)?),
        (Some(text), _) => (text, rank::in_role(request, custom_owner.as_ref())?),
        (None, None) => {
            reply.explain(format_args!("there is no {} annotation", INSTANCES.name));
            return Ok(());
        }
    };
    operator_pod::mutate(&*plugin.lists.get(text)?, rank, request, reply)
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
    if pod.get(&RECORD).or(pod.get(&GATED)).is_some() {
        if pod.get(&GATED).is_some() && pod.uid().is_empty() {
            gate::replace_node_name(pod, None, &mut reply.patch);
        }
        reply.explain("the pod has its template already");
        return Ok(());
    }
    Error::unless_empty(check_ordinals(list, owner))?;

    let earlier = at_revision(owner, pod.label(REVISION).unwrap_or_default(), request.context.cluster)?;
    // The controller sends a dry run with this label to ask whether a pod of that template would be admitted.
    let requested = pod.get(&TEMPLATE).filter(|_| request.context.dry_run);
    let (chosen, is_guess) = match (request.preview, pod.ordinal().filter(|_| direct.has_ordinals()), requested) {
        (Some(preview), ..) => (list.for_owner(owner).previewed_template(preview.position), false),
        (_, Some(ordinal), _) => (list.for_owner(owner).template_at(ordinal), false),
        (.., Some(name)) => (list.position(name), false),
        _ => (guess_by_count(plugin, list, owner, request, reply)?, true),
    };

    let base = Base::of(earlier.as_ref().unwrap_or(owner));
    let overlay = chosen.map(|index| Overlay::new(list, index, base));
    match overlay.as_ref().zip(chosen) {
        Some((overlay, index)) => {
            if earlier.is_some() || owner.is_superseded() {
                // The list was written for a later pod template, and this pod still has to run until that takes over.
                for conflict in &overlay.conflicts {
                    reply.warn(format!("left out because the pod is of an old revision: {}", conflict.problem));
                }
            } else {
                Error::unless_empty(overlay.conflicts.clone())?;
            }
            apply(overlay, base, pod, &mut reply.patch);
            reply.explain(format_args!("gave it the template {:?}", list.templates[index].name));
        }
        None => reply.explain("no template has this pod"),
    }
    // `podsmith status` sends pods that exist, which have a uid and cannot get a gate.
    if is_guess && !direct.has_ordinals() && !list.templates.is_empty() && pod.uid().is_empty() {
        gate::add(pod, overlay.as_ref(), &mut reply.patch);
        reply.explain("it waits behind a scheduling gate until the leader has confirmed the count");
    }
    Ok(())
}

/// The template that is most likely to be short of a pod. Templates are filled before the base, because only their
/// pods are cached.
fn guess_by_count(
    plugin: &Instances,
    list: &List,
    owner: &Owner,
    request: &PodRequest<'_>,
    reply: &mut Reply,
) -> Result<Option<usize>> {
    let (pod, context, direct) = (request.pod, request.context, owner.direct());
    // Later plugins have changed it as a base pod already, so it has to stay one.
    if pod.get(&MUTATED_BY).is_some() && direct.template().get(&MUTATED_BY).is_none() {
        return Ok(None);
    }
    let (layout, replicas) = (list.for_owner(owner), direct.pod_count());
    // The cached replicas may be too low, so they limit the choice only where base pods have a percentage.
    let has_base_share = list.split.has_percentages() && layout.counts(replicas).iter().sum::<u32>() < replicas;
    let size = u64::from(if has_base_share { replicas } else { u32::MAX });
    let new_pod = NewPod { owner_uid: direct.object().uid(), list, now: Instant::now() };
    let choose = |skipped: &[usize], will_be_created: &dyn Fn(usize) -> bool| {
        let first_missing = |taken: &mut [u64]| {
            skipped.iter().for_each(|index| taken[*index] = u64::MAX);
            layout.first_missing(size, taken)
        };
        let pods = || context.cluster.indexed(&PODS, context.namespace, new_pod.owner_uid);
        plugin.expectations.choose(new_pod, pods, first_missing, will_be_created)
    };

    // An instanceName that another pod keeps would fail every pod of the owner, so its template is skipped. If that pod
    // is terminating, the owner retries until the name is free, and those failed attempts must not be counted.
    let (mut skipped, mut terminating) = (Vec::new(), None);
    while list.templates.iter().any(|template| template.instance_name().is_some())
        && let Some(index) = choose(&skipped, &|_| false)?
        && let Some(name) = list.templates[index].instance_name()
        && let Some(holder) = context.cluster.fresh(&PODS, context.namespace, name)?
    {
        if holder.deleting {
            terminating = Some(index);
            break;
        }
        reply.warn(format!("template {:?} is skipped: a pod named {name} exists", list.templates[index].name));
        skipped.push(index);
    }
    choose(&skipped, &|index| !context.dry_run && terminating != Some(index))
}

/// Whether the pod shows that its owner has changed since it was cached, perhaps together with the list. The core
/// itself notices an ordinal beyond the cached replicas.
fn is_cache_stale(owner: &Owner, request: &PodRequest<'_>) -> bool {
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

/// A Deployment copies its list and its size to its newest ReplicaSet, so a difference means that one is stale.
fn disagree(set: &Workload, deployment: &Workload) -> bool {
    let size = set.object().annotation("deployment.kubernetes.io/desired-replicas").and_then(|size| size.parse().ok());
    let lists = set.object().get(&INSTANCES).zip(deployment.object().get(&INSTANCES));
    size.is_some_and(|size: u32| size != deployment.replicas()) || lists.is_some_and(|(copy, list)| copy != list)
}
