//! At admission: put each pod into its group, and say what will not work.

mod agreement;
mod pod;
mod workload;

use podsmith_api::{Owner, PodRequest, Reply, Result, WorkloadKind};

pub use workload::check_workload;

use crate::cache::{MEMBERS, Member};
use crate::config::{Scheduler, Schedulers};
use crate::gang::{Gang, Scope, id_of_nameless, keeps_a_gang};
use crate::intent::{Intent, Marks};
use crate::keys::{GANG, MIN_MEMBERS, POD_GROUP};
use crate::size::{Part, Width};

/// A pod of a gang scheduler.
struct Candidate<'a> {
    request: &'a PodRequest<'a>,
    scheduler: &'a Scheduler,
    owner: Option<Owner>,
}

pub fn gang_id(schedulers: &Schedulers, request: &PodRequest<'_>) -> Result<Option<String>> {
    let gang = Candidate::new(schedulers, request)?.and_then(|candidate| candidate.gang());
    // A nameless pod gets its id only from the mutation, and the answer must not change with that.
    let is_drawn =
        |gang: &Gang| gang.scope == Scope::Pod && (gang.id.is_empty() || !request.pod.generate_name().is_empty());
    Ok(gang.filter(|gang| !is_drawn(gang)).map(|gang| gang.id))
}

pub fn mutate_pod(schedulers: &Schedulers, request: &PodRequest<'_>, reply: &mut Reply) -> Result<()> {
    // A workload's pods were checked with the workload. Refusing them now would only stop it from healing.
    let is_checked = request.preview.is_some() || maker(request).is_none();
    let Some(candidate) = Candidate::new(schedulers, request)? else {
        reply.explain(format_args!("{} is not a gang scheduler", request.pod.scheduler_name()));
        return if is_checked { pod::check_ungrouped(schedulers, request, reply) } else { Ok(()) };
    };
    let Some(mut gang) = candidate.gang() else {
        let (name, keys) = (&candidate.scheduler.name, (MIN_MEMBERS.name, POD_GROUP.name));
        reply.explain(format_args!("{name} is optIn, and the pod has neither {} nor {}", keys.0, keys.1));
        return if is_checked { pod::check_ungrouped(schedulers, request, reply) } else { Ok(()) };
    };
    if gang.id.is_empty() {
        let draw = request.preview.map_or_else(|| fastrand::u64(..), |preview| preview.position.into());
        gang.id = id_of_nameless(request.context.namespace, request.pod.generate_name(), draw);
    }
    if is_checked {
        pod::check(schedulers, &candidate, &gang, reply)?;
    }

    candidate.scheduler.backend.join(gang.group(), &mut reply.patch);
    if gang.scope == Scope::Theirs {
        reply.explain(format_args!("the pod names the group {}, which podsmith leaves to its author", gang.group()));
        return Ok(());
    }
    reply.patch.set_key(&GANG, &gang.id);
    candidate.state_size(&gang, reply)?;
    reply.explain(format_args!("the pod joins the group {} of {}", gang.group(), candidate.scheduler.name));
    Ok(())
}

/// The kind and name of the pod's ReplicaSet, StatefulSet or Job.
fn maker<'a>(request: &PodRequest<'a>) -> Option<(WorkloadKind, &'a str)> {
    let controller = request.pod.controller()?;
    Some((controller.workload_kind().filter(|kind| keeps_a_gang(*kind))?, controller.name))
}

impl<'a> Candidate<'a> {
    fn new(schedulers: &'a Schedulers, request: &'a PodRequest<'a>) -> Result<Option<Self>> {
        let Some(scheduler) = schedulers.get(request.pod.scheduler_name()) else { return Ok(None) };
        let owner = if scheduler.opt_in { request.asking_owner()? } else { request.owner()? };
        Ok(Some(Self { request, scheduler, owner }))
    }

    fn marks(&self) -> Marks<'_> {
        Marks { pod: self.request.pod, owner: self.owner.as_ref() }
    }

    fn gang(&self) -> Option<Gang> {
        Gang::find(self.scheduler, self.request.context.namespace, self.marks(), maker(self.request))
    }

    /// Writes the minimum on the pod, for a scheduler that makes a missing group from that.
    fn state_size(&self, gang: &Gang, reply: &mut Reply) -> Result<()> {
        let backend = self.scheduler.backend;
        let Some(key) = backend.size_key().filter(|_| backend.pods_carry_size()) else { return Ok(()) };
        let pod = self.request.pod;
        // A pod whose label no longer matches the selector would be disowned and replaced, for ever.
        let is_fixed = || {
            pod.get(&GANG) == Some(&gang.id)
                || self.owner.as_ref().is_some_and(|owner| owner.direct().selects_by(key.name))
                || (gang.is_shared() && maker(self.request).is_none())
        };
        if (pod.get(&key).is_none() || !is_fixed())
            && let Some(size) = self.size(gang)?
        {
            reply.patch.set_key(&key, size.to_string());
        }
        Ok(())
    }

    /// The group's minimum, as far as one pod can tell.
    fn size(&self, gang: &Gang) -> Result<Option<u32>> {
        let (backend, context) = (self.scheduler.backend, self.request.context);
        let owner = self.owner.as_ref().filter(|owner| keeps_a_gang(owner.direct().kind()));
        let intent = Intent::read(backend, owner.map_or(self.marks(), Marks::of));
        let Some(owner) = owner else {
            return Ok(if gang.is_shared() { intent.number() } else { Some(1) });
        };
        if gang.is_shared() {
            let stored = context.cluster.peek(backend.groups(), context.namespace, gang.group());
            let stored = stored.filter(|group| intent.number().is_none_or(|it| group.stated_members == Some(it)));
            let known = stored.map(|group| group.minimum).or(intent.number());
            if known.is_some() || gang.scope == Scope::Joined {
                return Ok(known);
            }
        }
        let mut width = Width::of(owner, 0);
        if self.request.preview.is_none() && is_near_its_end(owner) {
            // A Job makes the next pod before its status counts the success that made room for it.
            let succeeded =
                context.cluster.indexed(&MEMBERS, context.namespace, &Member::succeeded_in(gang.group()))?;
            let own = succeeded.iter().filter(|pod| pod.is_made_by(owner.direct().object().uid())).count();
            width = Width::of(owner, own.try_into().unwrap_or(u32::MAX));
        }
        // An owner that seems to want no pods, and makes one, has changed since it was cached.
        let present = if width.now == 0 { width.full - width.retired } else { width.now };
        Ok(Some(Part::new(intent.minimum(), width.full, present).asked.min(present).max(1)))
    }
}

/// Whether it is a Job that one more wave of successes could leave with less than a full wave.
fn is_near_its_end(owner: &Owner) -> bool {
    let job = owner.direct();
    let counted = job.status()["succeeded"].as_u64().unwrap_or(0);
    job.completions().is_some_and(|completions| counted + 2 * u64::from(job.replicas()) > completions.into())
}
