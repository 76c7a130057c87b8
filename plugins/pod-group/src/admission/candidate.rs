//! A pod of a gang scheduler, with its owners.

use podsmith_api::custom_owner::role_of;
use podsmith_api::{CustomOwner, Owner, Pod, PodRequest, Result, WorkloadKind};

use crate::backend::GroupApi;
use crate::config::{Scheduler, Schedulers};
use crate::gang::{Gang, Scope, is_gang_kind};
use crate::intent::Intent;
use crate::keys::STATED_MEMBERS;
use crate::member::{MEMBERS, Subset};
use crate::metadata::Metadata;
use crate::size::{Part, PodCounts, RoleProgress};

pub struct Candidate<'a> {
    pub request: &'a PodRequest<'a>,
    pub scheduler: &'a Scheduler,
    pub owner: Option<Owner>,
    pub custom_owner: Option<CustomOwner>,
}

/// The kind and name of the pod's ReplicaSet, StatefulSet or Job.
pub fn workload_of(pod: Pod<'_>) -> Option<(WorkloadKind, &str)> {
    let controller = pod.controller()?;
    Some((controller.workload_kind().filter(|kind| is_gang_kind(*kind))?, controller.name))
}

impl<'a> Candidate<'a> {
    pub fn new(schedulers: &'a Schedulers, request: &'a PodRequest<'a>) -> Result<Option<Self>> {
        let scheduler = schedulers.get(request.pod.scheduler_name());
        let Some(scheduler) = scheduler.filter(|it| !it.backend.is_internal(request.pod)) else { return Ok(None) };
        let owner = if scheduler.opt_in { request.asking_owner()? } else { request.owner()? };
        Ok(Some(Self { request, scheduler, owner, custom_owner: request.custom_owner()? }))
    }

    pub fn metadata(&self) -> Metadata<'_> {
        Metadata { pod: self.request.pod, owner: self.owner.as_ref(), custom_owner: self.custom_owner.as_ref() }
    }

    pub fn gang(&self) -> Option<Gang> {
        Gang::find(self.scheduler, self.request.context.namespace, self.metadata(), workload_of(self.request.pod))
    }

    /// The pod's ReplicaSet, StatefulSet or Job.
    pub fn workload(&self) -> Option<&Owner> {
        self.owner.as_ref().filter(|owner| is_gang_kind(owner.direct().kind()))
    }

    /// A workload's pod is read as its template, because podsmith may have written the scheduler's size key on the pod.
    pub fn intent(&self) -> Intent {
        let of_template = |owner| Metadata::of_template(owner, self.custom_owner.as_ref());
        Intent::read(self.scheduler.backend, self.workload().map_or(self.metadata(), of_template))
    }

    /// The pods of the custom owner that exist once this pod's role has started.
    pub fn custom_owner_counts(&self) -> PodCounts {
        let roles = self.custom_owner.as_ref().map(CustomOwner::roles).unwrap_or_default();
        let own = role_of(self.request.pod);
        PodCounts::of_roles(roles, |role| RoleProgress { has_pods: own == Some(&role.name), ..Default::default() })
    }

    /// The gang's minimum, as far as one pod can tell.
    pub fn minimum(&self, gang: &Gang, api: Option<&dyn GroupApi>) -> Result<Option<u32>> {
        let (intent, context) = (self.intent(), self.request.context);
        let counts = match (gang.scope, self.workload()) {
            (Scope::CustomOwner, _) => self.custom_owner_counts(),
            (scope, None) => return Ok(if scope.waits_for_number() { intent.number() } else { Some(1) }),
            (scope, Some(owner)) if scope.waits_for_number() => {
                let stored = api.and_then(|api| {
                    let group = context.cluster.peek(api.source(), context.namespace, gang.group())?;
                    let agrees = intent.number().is_none_or(|number| group.number(STATED_MEMBERS) == Some(number));
                    agrees.then(|| api.minimum(&group))
                });
                let known = stored.or(intent.number());
                if known.is_some() || scope == Scope::Joined {
                    return Ok(known);
                }
                self.workload_counts(gang, owner)?
            }
            (_, Some(owner)) => self.workload_counts(gang, owner)?,
        };
        // An owner that seems to want no pods, and yet creates one, has changed since it was cached.
        let present = if counts.current == 0 { counts.full - counts.finished } else { counts.current };
        Ok(Some(Part::new(intent.minimum(), counts.full, present).asked.min(present).max(1)))
    }

    /// A Job creates its next pod before its status counts the success that made room for it.
    fn workload_counts(&self, gang: &Gang, owner: &Owner) -> Result<PodCounts> {
        if self.request.preview.is_some() || !is_near_its_end(owner) {
            return Ok(PodCounts::of(owner, 0));
        }
        let context = self.request.context;
        let succeeded = context.cluster.indexed(&MEMBERS, context.namespace, &Subset::Succeeded.of(gang.group()))?;
        let own = succeeded.iter().filter(|pod| pod.is_owned_by(owner.direct().object().uid())).count();
        Ok(PodCounts::of(owner, own.try_into().unwrap_or(u32::MAX)))
    }
}

/// Whether it is a Job that one more wave of successes could leave with less than a full wave.
fn is_near_its_end(owner: &Owner) -> bool {
    let job = owner.direct();
    let counted = job.status()["succeeded"].as_u64().unwrap_or(0);
    job.completions().is_some_and(|completions| counted + 2 * u64::from(job.replicas()) > completions.into())
}
