//! Which gang a pod is in, and what its group is called. Pods and groups store these names, so they must never change.

use podsmith_api::custom_owner::{Project, labels};
use podsmith_api::{CustomOwner, Owner, OwnerRef, Pod, WorkloadKind, names};

use crate::backend::NamedGroups;
use crate::config::{Scheduler, Schedulers};
use crate::intent::Intent;
use crate::keys::{GANG, MIN_MEMBERS, POD_GROUP, WAVE};
use crate::metadata::Metadata;

/// Which pods are in a gang.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Scope {
    /// The pods of one ReplicaSet, StatefulSet or Job.
    Workload,
    /// The pods of a JobSet, of a Kubeflow job, or of one replica of a LeaderWorkerSet.
    CustomOwner,
    /// The pods of any other controller, if they state a number. podsmith cannot tell how many there will be.
    Controller,
    /// One pod.
    Pod,
    /// Everything that has the same `podsmith.dev/pod-group`.
    Joined,
    /// Everything that names the group with the scheduler's own key. podsmith creates the group unless it exists.
    Named,
    /// The same, but a user or an operator creates the group.
    External,
}

impl Scope {
    /// Whether any workload or pod may join.
    pub fn is_shared(self) -> bool {
        matches!(self, Self::Joined | Self::Named)
    }

    /// Whether a stated number is waited for, and not clamped to the pods that podsmith knows will exist.
    pub fn waits_for_number(self) -> bool {
        self.is_shared() || self == Self::Controller
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Gang {
    pub scope: Scope,
    /// A label value that is unique in the cluster. Empty for a pod on its own that has no name yet.
    pub id: String,
    /// The group's name, if the user chose it.
    chosen_name: Option<String>,
}

impl Gang {
    /// The gang of a pod or a template, given the kind and name of its workload. `None` if it has not opted in.
    pub fn find(
        scheduler: &Scheduler,
        namespace: &str,
        metadata: Metadata<'_>,
        workload: Option<(WorkloadKind, &str)>,
    ) -> Option<Self> {
        let pod = metadata.pod;
        let inherited = || metadata.owner?.inherited(&POD_GROUP);
        let joined = pod.get(&POD_GROUP).map(Into::into).or_else(inherited);
        let joined =
            joined.as_deref().or_else(|| metadata.custom_owner?.get(&POD_GROUP)).filter(|name| !name.is_empty());
        let asks = || joined.is_some() || metadata.get(&MIN_MEMBERS).is_some();
        if scheduler.opt_in && !asks() {
            return None;
        }
        if let Some(name) = chosen_name(scheduler, metadata) {
            let is_created = match scheduler.backend.named_groups() {
                _ if is_named_by_operator(scheduler, metadata) => false,
                NamedGroups::AlwaysCreated => true,
                NamedGroups::CreatedOnRequest => asks(),
                NamedGroups::NeverCreated => false,
            };
            let scope = if is_created { Scope::Named } else { Scope::External };
            return Some(Self { scope, id: id_of_named(namespace, name), chosen_name: Some(name.to_owned()) });
        }
        let states_number = || Intent::read(scheduler.backend, metadata).number() > Some(1);
        let (scope, id) = match (joined, metadata.custom_owner, workload, pod.controller()) {
            (Some(name), ..) => (Scope::Joined, id(namespace, "Gang", name)),
            (_, Some(owner), ..) if has_known_size(owner) => (Scope::CustomOwner, id_of_custom(namespace, owner, pod)),
            (_, Some(owner), ..) if !owner.kind().is_built_in() && states_number() => {
                (Scope::Controller, id(namespace, owner.resource().kind, owner.object().name()))
            }
            (_, _, Some((kind, name)), _) => (Scope::Workload, id(namespace, kind.resource().kind, name)),
            (.., Some(controller)) if states_number() => (Scope::Controller, id_of_controller(namespace, controller)),
            _ => (Scope::Pod, id_of_pod(namespace, pod)),
        };
        Some(Self { scope, id, chosen_name: None })
    }

    /// The gang of the pods that a workload would create now.
    pub fn of_owner(scheduler: &Scheduler, owner: &Owner, custom_owner: Option<&CustomOwner>) -> Option<Self> {
        let direct = owner.direct();
        let workload = is_gang_kind(direct.kind()).then(|| (direct.kind(), direct.name()));
        Self::find(scheduler, direct.namespace(), Metadata::of_template(owner, custom_owner), workload)
    }

    /// As [`of_owner`](Self::of_owner), with the scheduler that the template names.
    pub fn of_template<'s>(
        schedulers: &'s Schedulers,
        owner: &Owner,
        custom_owner: Option<&CustomOwner>,
    ) -> Option<(&'s Scheduler, Self)> {
        let scheduler = schedulers.get(owner.direct().template().scheduler_name())?;
        Some((scheduler, Self::of_owner(scheduler, owner, custom_owner)?))
    }

    /// The name of its group, or of its first wave.
    pub fn group(&self) -> &str {
        self.chosen_name.as_deref().unwrap_or(&self.id)
    }
}

/// The group that a user or an operator named.
fn chosen_name<'a>(scheduler: &Scheduler, metadata: Metadata<'a>) -> Option<&'a str> {
    let (backend, pod) = (scheduler.backend, metadata.pod);
    // podsmith wrote these names itself, in an earlier invocation or on a pod that was copied.
    let is_ours = |name: &&str| [pod.get(&GANG), pod.get(&WAVE)].contains(&Some(*name));
    let on_pod = backend.group_of(pod).filter(|name| !is_ours(name));
    on_pod.or_else(|| metadata.get_from_owners(&backend.group_key()?)).filter(|name| !name.is_empty())
}

/// Whether the pod names a group that its custom owner does not, so that the operator must have added the name.
fn is_named_by_operator(scheduler: &Scheduler, metadata: Metadata<'_>) -> bool {
    let backend = scheduler.backend;
    metadata.custom_owner.is_some_and(|owner| {
        backend.group_key().is_none_or(|key| owner.get(&key).is_none())
            && owner.roles().iter().all(|role| backend.group_of(role.template(owner)).is_none())
    })
}

/// Whether podsmith can tell from the object how many pods it will have.
fn has_known_size(owner: &CustomOwner) -> bool {
    owner.kind().project() != Project::Other && !owner.roles().is_empty()
}

/// Whether the pods of one workload of this kind are a gang.
pub fn is_gang_kind(kind: WorkloadKind) -> bool {
    matches!(kind, WorkloadKind::ReplicaSet | WorkloadKind::StatefulSet | WorkloadKind::Job)
}

/// The name of a gang's wave. The first has the gang's id.
pub fn wave_name(id: &str, number: u32) -> String {
    if number == 0 { id.to_owned() } else { format!("{id}-{number}") }
}

/// The inverse of [`wave_name`].
pub fn wave_number(id: &str, name: &str) -> u32 {
    name.strip_prefix(id).and_then(|suffix| suffix.strip_prefix('-')?.parse().ok()).unwrap_or(0)
}

/// The id of a gang whose group the user named.
pub fn id_of_named(namespace: &str, group: &str) -> String {
    id(namespace, "PodGroup", group)
}

/// The id of the gang of a controller's pods.
pub fn id_of_controller(namespace: &str, controller: OwnerRef<'_>) -> String {
    id(namespace, controller.kind, controller.name)
}

/// The id of a gang of one whose pod has only a `generateName`.
pub fn id_of_nameless(namespace: &str, prefix: &str, random: u64) -> String {
    names::derived(prefix, &[namespace, "Pod", prefix, &random.to_string()])
}

/// Whether a pod got this id from a workload, which may since have orphaned it.
pub fn is_id_of_workload(gang: &str, pod: Pod<'_>) -> bool {
    // A workload names its pods after itself, and an Indexed Job adds the index.
    let prefix = pod.generate_name().trim_end_matches('-');
    let names = [prefix, prefix.rsplit_once('-').map_or(prefix, |(name, _)| name)];
    let mut kinds = WorkloadKind::ALL.into_iter().filter(|kind| is_gang_kind(*kind));
    !prefix.is_empty()
        && kinds.any(|kind| names.iter().any(|name| id(pod.namespace(), kind.resource().kind, name) == gang))
}

fn id_of_pod(namespace: &str, pod: Pod<'_>) -> String {
    match pod.get(&GANG) {
        // Keep the random id from an earlier invocation.
        Some(earlier) if !pod.generate_name().is_empty() && names::is_dns_label(earlier) => earlier.to_owned(),
        _ if pod.name().is_empty() => String::new(),
        _ => id(namespace, "Pod", pod.name()),
    }
}

/// Each restart of a JobSet is a new gang, and so is each revision of a LeaderWorkerSet's replica.
fn id_of_custom(namespace: &str, owner: &CustomOwner, pod: Pod<'_>) -> String {
    let (kind, name) = (owner.resource().kind, owner.object().name());
    if owner.kind().project() != Project::LeaderWorkerSet {
        return names::derived(name, &[namespace, kind, name, pod.label(labels::JOB_SET_RESTARTS).unwrap_or("0")]);
    }
    // A leader gets its group index from a webhook that may run after podsmith. The index is the leader's ordinal.
    let index = pod.label(labels::LWS_GROUP_INDEX).map(str::to_owned).or_else(|| Some(pod.ordinal()?.to_string()));
    let (index, revision) = (index.unwrap_or_default(), pod.label(labels::LWS_REVISION).unwrap_or_default());
    names::derived(&format!("{name}-{index}"), &[namespace, kind, name, &index, revision])
}

/// An id has no uid in it, so pods that outlive their owner are in one gang with the pods of its successor.
fn id(namespace: &str, kind: &str, name: &str) -> String {
    names::derived(name, &[namespace, kind, name])
}
