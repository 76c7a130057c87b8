//! Finds the workloads and pods of a gang.

use std::sync::Arc;

use podsmith_api::cluster::sources::{self, JOBS, REPLICA_SETS, STATEFUL_SETS};
use podsmith_api::custom_owner::role_of;
use podsmith_api::keys::MANAGED;
use podsmith_api::resources::POD;
use podsmith_api::{Cluster, Owner, Result, Workload, WorkloadKind, names};
use podsmith_control::{InvolvedObject, ReconcileKey};

use super::custom_owner::CustomMember;
use crate::config::{Scheduler, Schedulers};
use crate::gang::{Gang, Scope};
use crate::intent::Intent;
use crate::member::{Member, Stage};
use crate::metadata::{Metadata, custom_owner_of};
use crate::size::{PodCounts, RoleProgress};

/// A ReplicaSet, StatefulSet or Job whose next pod would join the gang.
pub struct WorkloadMember {
    pub owner: Owner,
    pub gang: Gang,
    pub intent: Intent,
    pub counts: PodCounts,
    /// How many of its active pods are in the gang.
    pub active: u32,
    /// How many are not. They take a place in `counts` without counting toward the minimum.
    pub outsiders: u32,
}

impl WorkloadMember {
    /// The Deployment of a ReplicaSet, or else the workload itself.
    pub fn whole(&self) -> &Workload {
        if self.owner.direct().kind() == WorkloadKind::Job { self.owner.direct() } else { self.owner.top() }
    }

    /// How many unfinished pods it will have in the gang, even if no more are scheduled.
    pub fn present(&self) -> u32 {
        self.counts.current.saturating_sub(self.outsiders)
    }
}

/// The members of one gang.
pub struct GangMembers<'s> {
    pub namespace: String,
    pub scheduler: Option<&'s Scheduler>,
    schedulers: &'s Schedulers,
    pub workloads: Vec<WorkloadMember>,
    /// The JobSet, Kubeflow job or LeaderWorkerSet that the gang is.
    pub custom_owner: Option<CustomMember>,
    /// Every pod in the gang.
    pub pods: Vec<Arc<Member>>,
    /// The pods that none of `workloads` accounts for: bare pods, orphans, an operator's pods, and pods whose workload
    /// has moved to another gang.
    pub standalone: Vec<Arc<Member>>,
    /// How many active pods of the standalone pods' owner are outside the gang.
    pub outsiders: u32,
}

impl<'s> GangMembers<'s> {
    pub fn find(
        schedulers: &'s Schedulers,
        key: &ReconcileKey,
        pods: &[Arc<Member>],
        cluster: Cluster<'_>,
    ) -> Result<Self> {
        let mut members = Self {
            namespace: key.namespace.clone(),
            scheduler: None,
            schedulers,
            workloads: Vec::new(),
            custom_owner: CustomMember::find(schedulers, &key.namespace, pods, cluster)?,
            pods: pods.to_vec(),
            standalone: Vec::new(),
            outsiders: 0,
        };
        // A new Job's pods can be cached before the Job is, so start from the pods.
        let mut by_workload = pods.to_vec();
        by_workload.sort_by(|one, other| uid_of_workload(one).cmp(&uid_of_workload(other)));
        for siblings in by_workload.chunk_by(|one, other| one.workload == other.workload) {
            members.add_pods(siblings, key, cluster)?;
        }
        let is_closed = pods.iter().any(|pod| matches!(pod.scope, Scope::Pod | Scope::CustomOwner))
            || members.workloads.iter().any(|workload| workload.gang.scope == Scope::Workload);
        if !is_closed {
            members.add_workloads_without_pods(key, cluster)?;
        }
        members.workloads.sort_by_key(|it| (it.counts.current == 0, it.owner.direct().name().to_owned()));
        let of_pods = || members.standalone.iter().find_map(|pod| scheduler_for(schedulers, &pod.scheduler, key));
        members.scheduler = members.scheduler.or_else(of_pods);
        Ok(members)
    }

    /// Whether any pod needs the group, or will.
    pub fn wants_a_group(&self) -> bool {
        self.active_workloads().next().is_some() || self.active_standalone().next().is_some()
    }

    /// Whether any pod, even one that is being deleted, still takes room that a scheduler accounts to the group.
    pub fn holds_resources(&self) -> bool {
        self.pods.iter().any(|pod| !pod.stage.has_ended())
    }

    /// The workloads that want pods.
    pub fn active_workloads(&self) -> impl Iterator<Item = &WorkloadMember> {
        self.workloads.iter().filter(|workload| workload.counts.current > 0)
    }

    pub fn active_standalone(&self) -> impl Iterator<Item = &Member> {
        self.standalone.iter().map(Arc::as_ref).filter(|pod| pod.stage.is_active())
    }

    /// How many pods the custom owner will have at once, given what its Jobs and pods show.
    pub fn custom_owner_counts(&self, custom: &CustomMember) -> PodCounts {
        PodCounts::of_roles(custom.owner.roles(), |role| {
            let has_role = |pod: &&Arc<Member>| pod.custom_owner.as_ref().is_some_and(|it| *it.role == *role.name);
            let first = self.pods.iter().find(has_role).and_then(|pod| pod.custom_owner.as_ref());
            let replica_size = self.pods.iter().find_map(|pod| pod.custom_owner.as_ref()?.replica_size);
            let succeeded = self.standalone.iter().filter(has_role).filter(|pod| pod.stage == Stage::Succeeded);
            let mut progress = RoleProgress {
                has_pods: first.is_some(),
                declared: replica_size.filter(|_| role.name == "worker").map(|size| size.saturating_sub(1)),
                ended: succeeded.count().try_into().unwrap_or(u32::MAX),
                not_needed: 0,
            };
            for job in self.workloads.iter().filter(|job| role_of(job.owner.direct().template()) == Some(&role.name)) {
                let sum = if job.counts.has_ended { &mut progress.ended } else { &mut progress.not_needed };
                *sum = sum.saturating_add(job.counts.full.saturating_sub(job.counts.current));
            }
            progress
        })
    }

    pub fn active_pods(&self) -> u32 {
        self.pods.iter().filter(|pod| pod.stage.is_active()).count().try_into().unwrap_or(u32::MAX)
    }

    /// What the active standalone pods ask of the group.
    pub fn standalone_intents(&self) -> impl Iterator<Item = (&Member, &Intent)> {
        self.active_standalone()
            .filter_map(|pod| Some((pod, pod.intent(self.schedulers.get(&pod.scheduler)?.backend)?)))
    }

    /// Whether its scope is one that this function accepts.
    pub fn has_scope(&self, accepts: impl Fn(Scope) -> bool) -> bool {
        self.workloads.iter().map(|it| it.gang.scope).chain(self.standalone.iter().map(|pod| pod.scope)).any(accepts)
    }

    /// Whether no watch shows the changes of one of its owners.
    pub fn has_unwatched_owner(&self) -> bool {
        let is_unwatched = |workload: &WorkloadMember| workload.owner.direct().object().get(&MANAGED).is_none();
        self.wants_a_group() && (self.custom_owner.is_some() || self.workloads.iter().any(is_unwatched))
    }

    /// Whether an owner may have been scaled up since it was cached.
    pub fn may_be_stale(&self) -> bool {
        self.has_unwatched_owner() || self.workloads.iter().any(|it| it.active > it.counts.current)
    }

    /// A hash that changes with the spec of any workload.
    pub fn generations(&self) -> u64 {
        let workloads = self.workloads.iter().flat_map(|it| [it.owner.direct(), it.owner.top()]);
        let versions: Vec<_> = workloads
            .map(|it| format!("{}/{}", it.object().uid(), it.object().json()["metadata"]["generation"]))
            .collect();
        names::hash(&versions.iter().map(String::as_str).collect::<Vec<_>>())
    }

    /// The object that the group is deleted with. A gang of several has none.
    pub fn sole_owner(&self) -> Option<InvolvedObject> {
        match (&self.custom_owner, self.workloads.as_slice(), self.pods.as_slice()) {
            (Some(custom), ..) => Some(custom.involved_object()),
            _ if self.has_scope(Scope::waits_for_number) => None,
            (_, [workload], _) if !workload.counts.has_ended => Some(workload.owner.direct().as_ref().into()),
            (_, [], [pod]) if pod.scope == Scope::Pod => Some(self.involved_pod(pod)),
            _ => None,
        }
    }

    /// Where events go: to the objects that the user wrote, or else to one pod.
    pub fn event_targets(&self) -> Vec<InvolvedObject> {
        if let Some(custom) = &self.custom_owner {
            return vec![custom.involved_object()];
        }
        let (mut targets, is_over) = (Vec::new(), !self.wants_a_group());
        for workload in self.workloads.iter().filter(|workload| is_over || !workload.counts.has_ended) {
            let target = InvolvedObject::from(workload.whole());
            if !targets.contains(&target) {
                targets.push(target);
            }
        }
        if targets.is_empty() {
            let pod = self.active_standalone().next().or(self.standalone.first().map(Arc::as_ref));
            targets.extend(pod.map(|pod| self.involved_pod(pod)));
        }
        targets
    }

    fn involved_pod(&self, pod: &Member) -> InvolvedObject {
        let (name, uid) = (pod.name.to_string(), pod.uid.to_string());
        InvolvedObject { resource: POD, namespace: self.namespace.clone(), name, uid }
    }

    /// Adds the workload of these pods, or else the pods themselves.
    fn add_pods(&mut self, siblings: &[Arc<Member>], key: &ReconcileKey, cluster: Cluster<'_>) -> Result<()> {
        let Some(pod) = siblings.first() else { return Ok(()) };
        // The leaders of a LeaderWorkerSet share one StatefulSet, and are in different gangs.
        let reference =
            pod.workload.as_ref().filter(|it| pod.scope != Scope::CustomOwner || it.kind == WorkloadKind::Job);
        if let Some(reference) = reference
            && let Some(source) = sources::workloads(reference.kind)
        {
            let is_it = |workload: &Arc<Workload>| *workload.object().uid() == *reference.uid;
            let workload = match cluster.get(source, &key.namespace, &reference.name)?.filter(is_it) {
                None if siblings.iter().any(|pod| pod.gate.is_some()) => {
                    cluster.fresh(source, &key.namespace, &reference.name)?
                }
                cached => cached,
            };
            // Pods whose owner is gone are about to be collected, and need no group.
            let Some(workload) = workload.filter(is_it) else { return Ok(()) };
            // Another webhook may have chosen the scheduler, so take the pod's and not the template's.
            if let Some(scheduler) = scheduler_for(self.schedulers, &pod.scheduler, key)
                && self.add_workload(scheduler, cluster.owner(workload)?, siblings, key, cluster)?
            {
                return Ok(());
            }
        }
        self.standalone.extend_from_slice(siblings);
        Ok(())
    }

    fn add_workloads_without_pods(&mut self, key: &ReconcileKey, cluster: Cluster<'_>) -> Result<()> {
        for source in [&REPLICA_SETS, &STATEFUL_SETS, &JOBS] {
            for workload in cluster.list(source, &key.namespace)? {
                let uid = workload.object().uid();
                if let Some(scheduler) = scheduler_for(self.schedulers, workload.template().scheduler_name(), key)
                    && self.workloads.iter().all(|known| known.owner.direct().object().uid() != uid)
                {
                    self.add_workload(scheduler, cluster.owner(workload)?, &[], key, cluster)?;
                }
            }
        }
        Ok(())
    }

    /// Returns whether the workload is in the gang. `pods` are its pods that are.
    fn add_workload(
        &mut self,
        scheduler: &'s Scheduler,
        owner: Owner,
        pods: &[Arc<Member>],
        key: &ReconcileKey,
        cluster: Cluster<'_>,
    ) -> Result<bool> {
        let custom_owner = custom_owner_of(&owner, cluster)?;
        let gang = Gang::of_owner(scheduler, &owner, custom_owner.as_ref()).filter(|gang| match gang.scope {
            Scope::External => false,
            // The size of a custom owner's gang is not known from one of its workloads.
            Scope::CustomOwner if pods.is_empty() => false,
            _ => gang.group() == key.name,
        });
        let Some(gang) = gang else { return Ok(false) };
        let count = |wanted: fn(Stage) -> bool| {
            u32::try_from(pods.iter().filter(|pod| wanted(pod.stage)).count()).unwrap_or(u32::MAX)
        };
        let counts = PodCounts::of(&owner, count(|stage| stage == Stage::Succeeded));
        let intent = Intent::read(scheduler.backend, Metadata::of_template(&owner, custom_owner.as_ref()));
        if self.scheduler.is_none() || counts.current > 0 {
            self.scheduler = Some(scheduler);
        }
        self.workloads.push(WorkloadMember {
            owner,
            gang,
            intent,
            counts,
            active: count(Stage::is_active),
            outsiders: 0,
        });
        Ok(true)
    }
}

/// The scheduler of this name, if its backend is of the key's family.
fn scheduler_for<'s>(schedulers: &'s Schedulers, name: &str, key: &ReconcileKey) -> Option<&'s Scheduler> {
    schedulers.get(name).filter(|scheduler| scheduler.backend.family() == key.kind)
}

fn uid_of_workload(pod: &Member) -> Option<&str> {
    pod.workload.as_ref().map(|workload| &*workload.uid)
}
