//! Who is in a gang.

use std::sync::Arc;

use podsmith_api::cluster::sources::{self, JOBS, REPLICA_SETS, STATEFUL_SETS};
use podsmith_api::keys::MANAGED;
use podsmith_api::resources::POD;
use podsmith_api::{Cluster, Owner, Result, Workload, WorkloadKind};
use podsmith_control::{InvolvedObject, ReconcileKey};

use super::api_of;
use crate::cache::{MEMBERS, Member, Stage, Stated};
use crate::config::{Scheduler, Schedulers};
use crate::gang::{Gang, Scope};
use crate::intent::{Intent, Marks};
use crate::size::Width;

/// A ReplicaSet, StatefulSet or Job whose next pod would join the gang.
pub struct Maker {
    pub owner: Owner,
    pub gang: Gang,
    pub intent: Intent,
    pub width: Width,
    /// How many of its active pods are in the group.
    pub members: u32,
    /// How many are not, and so take a place in `width` without counting toward the minimum.
    pub strays: u32,
}

impl Maker {
    /// The workload that it is a revision of, or else itself.
    pub fn whole(&self) -> &Workload {
        if self.owner.direct().kind() == WorkloadKind::Job { self.owner.direct() } else { self.owner.top() }
    }

    /// How many unfinished pods it will have in the group, even if no more are scheduled.
    pub fn present(&self) -> u32 {
        self.width.now.saturating_sub(self.strays)
    }
}

/// The members of one gang.
#[derive(Default)]
pub struct Roster<'s> {
    pub namespace: String,
    pub scheduler: Option<&'s Scheduler>,
    schedulers: Option<&'s Schedulers>,
    pub makers: Vec<Maker>,
    /// Every pod that names the group.
    pub pods: Vec<Arc<Member>>,
    /// Those that no maker speaks for: bare pods, orphans, and pods whose owner has moved to another gang.
    pub loose: Vec<Arc<Member>>,
    /// Whether a maker was found only through its pods, so that its changes may not be watched.
    pub has_unwatched: bool,
}

impl<'s> Roster<'s> {
    pub fn gather(schedulers: &'s Schedulers, item: &ReconcileKey, cluster: Cluster<'_>) -> Result<Self> {
        let mut pods = cluster.indexed(&MEMBERS, &item.namespace, &item.name)?;
        pods.retain(|pod| pod.api == item.kind);
        let namespace = item.namespace.clone();
        let mut roster = Self { namespace, schedulers: Some(schedulers), pods: pods.clone(), ..Self::default() };

        // A new Job's pods can arrive before the Job is in the cache, so follow the pods first.
        pods.sort_by(|one, other| uid_of_maker(one).cmp(&uid_of_maker(other)));
        for siblings in pods.chunk_by(|one, other| one.maker == other.maker) {
            roster.follow(siblings, schedulers, item, cluster)?;
        }
        let is_private = roster.pods.iter().any(|pod| pod.is_alone);
        if !is_private && !roster.makers.iter().any(|maker| maker.gang.scope == Scope::Owner) {
            roster.search(schedulers, item, cluster)?;
        }
        roster.makers.sort_by_key(|maker| (maker.width.now == 0, maker.owner.direct().name().to_owned()));
        if roster.scheduler.is_none() {
            roster.scheduler = roster.loose.iter().find_map(|pod| scheduler_for(schedulers, &pod.scheduler, item));
        }
        Ok(roster)
    }

    /// Whether any pod needs the group, or will.
    pub fn wants_a_group(&self) -> bool {
        self.makers.iter().any(|maker| maker.width.now > 0) || self.active_loose().next().is_some()
    }

    /// Whether any pod, even one that is being deleted, still takes room that a scheduler accounts to the group.
    pub fn holds_resources(&self) -> bool {
        self.pods.iter().any(|pod| !pod.stage.has_ended())
    }

    pub fn active_loose(&self) -> impl Iterator<Item = &Member> {
        self.loose.iter().map(Arc::as_ref).filter(|pod| pod.stage.is_active())
    }

    /// What the active loose pods ask of the group.
    pub fn stated_by_loose(&self) -> impl Iterator<Item = &Stated> {
        self.active_loose().filter_map(|pod| pod.stated(self.schedulers?))
    }

    pub fn is_shared(&self) -> bool {
        self.makers.iter().any(|maker| maker.gang.is_shared()) || self.loose.iter().any(|pod| pod.is_shared)
    }

    /// What the group is deleted with. A shared gang has nothing of the kind.
    pub fn sole_owner(&self) -> Option<InvolvedObject> {
        match (self.makers.as_slice(), self.pods.as_slice()) {
            _ if self.is_shared() => None,
            ([maker], _) if !maker.width.has_ended => Some(maker.owner.direct().as_ref().into()),
            ([], [pod]) if pod.is_alone => Some(self.subject_of(pod)),
            _ => None,
        }
    }

    /// Where events go: to the workloads that the user looks at, or else to one pod.
    pub fn audience(&self) -> Vec<InvolvedObject> {
        let mut subjects = Vec::new();
        let is_over = !self.wants_a_group();
        for maker in self.makers.iter().filter(|maker| is_over || !maker.width.has_ended) {
            let subject = InvolvedObject::from(maker.whole());
            if !subjects.contains(&subject) {
                subjects.push(subject);
            }
        }
        if subjects.is_empty() {
            subjects.extend(
                self.active_loose().chain(self.loose.iter().map(Arc::as_ref)).map(|it| self.subject_of(it)).next(),
            );
        }
        subjects
    }

    fn subject_of(&self, pod: &Member) -> InvolvedObject {
        InvolvedObject {
            resource: POD,
            namespace: self.namespace.clone(),
            name: pod.name.to_string(),
            uid: pod.uid.to_string(),
        }
    }

    /// Adds the owner of these pods, or else the pods themselves.
    fn follow(
        &mut self,
        siblings: &[Arc<Member>],
        schedulers: &'s Schedulers,
        item: &ReconcileKey,
        cluster: Cluster<'_>,
    ) -> Result<()> {
        let Some(pod) = siblings.first() else { return Ok(()) };
        if let Some(maker) = &pod.maker
            && let Some(source) = sources::workloads(maker.kind)
        {
            let workload = cluster.get(source, &item.namespace, &maker.name)?;
            // Pods whose owner is gone are about to be collected, and need no group.
            let Some(workload) = workload.filter(|it| *it.object().uid() == *maker.uid) else { return Ok(()) };
            let is_unwatched = workload.object().get(&MANAGED).is_none();
            // Another webhook may have chosen the scheduler, so the pod's counts and not the template's.
            if let Some(scheduler) = scheduler_for(schedulers, &pod.scheduler, item)
                && self.add(scheduler, cluster.owner(workload)?, item)
            {
                self.has_unwatched |= is_unwatched;
                return Ok(());
            }
        }
        self.loose.extend_from_slice(siblings);
        Ok(())
    }

    /// Adds the makers that have no pods in the group yet.
    fn search(&mut self, schedulers: &'s Schedulers, item: &ReconcileKey, cluster: Cluster<'_>) -> Result<()> {
        for source in [&REPLICA_SETS, &STATEFUL_SETS, &JOBS] {
            for workload in cluster.list(source, &item.namespace)? {
                let is_known =
                    || self.makers.iter().any(|it| it.owner.direct().object().uid() == workload.object().uid());
                if let Some(scheduler) = scheduler_for(schedulers, workload.template().scheduler_name(), item)
                    && !is_known()
                {
                    self.add(scheduler, cluster.owner(workload)?, item);
                }
            }
        }
        Ok(())
    }

    /// Returns whether the owner is in the gang.
    fn add(&mut self, scheduler: &'s Scheduler, owner: Owner, item: &ReconcileKey) -> bool {
        let gang = Gang::of_owner(scheduler, &item.namespace, &owner);
        let Some(gang) = gang.filter(|gang| gang.group() == item.name && gang.scope != Scope::Theirs) else {
            return false;
        };
        let count = |wanted: fn(Stage) -> bool| {
            let own = self.pods.iter().filter(|pod| pod.is_made_by(owner.direct().object().uid()) && wanted(pod.stage));
            u32::try_from(own.count()).unwrap_or(u32::MAX)
        };
        let (members, width) = (count(Stage::is_active), Width::of(&owner, count(|stage| stage == Stage::Succeeded)));
        let intent = Intent::read(scheduler.backend, Marks::of(&owner));
        if self.scheduler.is_none() || width.now > 0 {
            self.scheduler = Some(scheduler);
        }
        self.makers.push(Maker { owner, gang, intent, width, members, strays: 0 });
        true
    }
}

/// The scheduler of this name, if its groups are of the item's kind.
fn scheduler_for<'s>(schedulers: &'s Schedulers, name: &str, item: &ReconcileKey) -> Option<&'s Scheduler> {
    schedulers.get(name).filter(|scheduler| api_of(scheduler.backend.groups()) == item.kind)
}

fn uid_of_maker(pod: &Member) -> Option<&str> {
    pod.maker.as_ref().map(|maker| &*maker.uid)
}
