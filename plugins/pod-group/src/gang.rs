//! Which gang a pod is in, and what its group is called. Pods and groups store these names, so they never change.

use podsmith_api::{Owner, Pod, WorkloadKind, names};

use crate::config::{Scheduler, Schedulers};
use crate::intent::Marks;
use crate::keys::{GANG, MIN_MEMBERS, POD_GROUP};

/// Who is in a gang.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// The pods of one ReplicaSet, StatefulSet or Job.
    Owner,
    /// One pod.
    Pod,
    /// Whatever has the same `podsmith.dev/pod-group`.
    Joined,
    /// Whatever names the group in the scheduler's own way. podsmith makes the group unless it exists.
    Named,
    /// The same, but the user brings the group.
    Theirs,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Gang {
    pub scope: Scope,
    /// A label value that is unique in the cluster. Empty for a pod on its own that has no name yet.
    pub id: String,
    /// The group's name, where the user chose it.
    chosen: Option<String>,
}

impl Gang {
    /// The gang of a pod, given the kind and name of the workload that makes it. `None` if it has not opted in.
    pub fn find(
        scheduler: &Scheduler,
        namespace: &str,
        marks: Marks<'_>,
        maker: Option<(WorkloadKind, &str)>,
    ) -> Option<Self> {
        let (pod, backend) = (marks.pod, scheduler.backend);
        let joined = pod.get(&POD_GROUP).map(Into::into).or_else(|| marks.owner?.inherited(&POD_GROUP));
        let joined = joined.as_deref().filter(|name| !name.is_empty());
        let asks = || joined.is_some() || marks.get(&MIN_MEMBERS).is_some();
        if scheduler.opt_in && !asks() {
            return None;
        }
        // A group's name that is also the gang's id was written by podsmith, on an earlier call or on a copied pod.
        let (key, earlier) = (backend.group_key(), pod.get(&GANG));
        let chosen = pod.get(&key).filter(|name| Some(*name) != earlier).or_else(|| marks.owner?.get(&key));
        if let Some(name) = chosen.filter(|name| !name.is_empty()) {
            let scope = if backend.users_expect_groups() || asks() { Scope::Named } else { Scope::Theirs };
            return Some(Self { scope, id: id_of_chosen(namespace, name), chosen: Some(name.to_owned()) });
        }
        let (scope, id) = match (joined, maker, earlier) {
            (Some(name), ..) => (Scope::Joined, id(namespace, "Gang", name)),
            (_, Some((kind, name)), _) => (Scope::Owner, id(namespace, kind.resource().kind, name)),
            (.., Some(drawn)) if !pod.generate_name().is_empty() && names::is_dns_label(drawn) => {
                (Scope::Pod, drawn.to_owned())
            }
            _ if pod.name().is_empty() => (Scope::Pod, String::new()),
            _ => (Scope::Pod, id(namespace, "Pod", pod.name())),
        };
        Some(Self { scope, id, chosen: None })
    }

    /// The gang of the pods that a ReplicaSet, StatefulSet or Job would make now.
    pub fn of_owner(scheduler: &Scheduler, namespace: &str, owner: &Owner) -> Option<Self> {
        let direct = owner.direct();
        let maker = keeps_a_gang(direct.kind()).then(|| (direct.kind(), direct.name()));
        Self::find(scheduler, namespace, Marks::of(owner), maker)
    }

    /// As [`of_owner`](Self::of_owner), with the scheduler that the template names.
    pub fn of_template<'s>(
        schedulers: &'s Schedulers,
        namespace: &str,
        owner: &Owner,
    ) -> Option<(&'s Scheduler, Self)> {
        let scheduler = schedulers.get(owner.direct().template().scheduler_name())?;
        Some((scheduler, Self::of_owner(scheduler, namespace, owner)?))
    }

    /// The name of its group.
    pub fn group(&self) -> &str {
        self.chosen.as_deref().unwrap_or(&self.id)
    }

    /// Whether podsmith keeps it for any number of workloads and pods, so that a stated number is the total.
    pub fn is_shared(&self) -> bool {
        matches!(self.scope, Scope::Joined | Scope::Named)
    }
}

/// Whether the pods that this kind controls are one gang.
pub fn keeps_a_gang(kind: WorkloadKind) -> bool {
    matches!(kind, WorkloadKind::ReplicaSet | WorkloadKind::StatefulSet | WorkloadKind::Job)
}

/// The id of a gang whose group the user named.
pub fn id_of_chosen(namespace: &str, group: &str) -> String {
    id(namespace, "PodGroup", group)
}

/// The id of a gang of one whose pod has only a `generateName`.
pub fn id_of_nameless(namespace: &str, prefix: &str, draw: u64) -> String {
    names::derived(prefix, &[namespace, "Pod", prefix, &draw.to_string()])
}

/// Whether a pod has this id from a workload, which it may since have lost.
pub fn is_id_of_maker(gang: &str, pod: Pod<'_>) -> bool {
    // A workload names its pods after itself, and an Indexed Job adds the index.
    let prefix = pod.generate_name().trim_end_matches('-');
    let names = [prefix, prefix.rsplit_once('-').map_or(prefix, |(name, _)| name)];
    let mut kinds = WorkloadKind::ALL.into_iter().filter(|kind| keeps_a_gang(*kind));
    !prefix.is_empty()
        && kinds.any(|kind| names.iter().any(|name| id(pod.namespace(), kind.resource().kind, name) == gang))
}

/// With no uid in it, pods that outlive their owner are in one gang with those of its successor.
fn id(namespace: &str, kind: &str, name: &str) -> String {
    names::derived(name, &[namespace, kind, name])
}
