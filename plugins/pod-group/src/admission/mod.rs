//! At admission: puts each pod into its group, and says what will not work.

mod agreement;
mod candidate;
mod gate;
mod mark;
mod pod;
mod wave;
mod workload;

use podsmith_api::{PodRequest, Reply, Result};

pub use workload::check_workload;

use crate::config::Schedulers;
use crate::gang::{Gang, Scope, id_of_nameless};
use crate::keys::{GANG, MIN_MEMBERS, POD_GROUP};
use candidate::{Candidate, workload_of};

pub fn gang_id(schedulers: &Schedulers, request: &PodRequest<'_>) -> Result<Option<String>> {
    let gang = Candidate::new(schedulers, request)?.and_then(|candidate| candidate.gang());
    // A nameless pod gets a random id during mutation, and the answer must be the same before and after that.
    let is_random =
        |gang: &Gang| gang.scope == Scope::Pod && (gang.id.is_empty() || !request.pod.generate_name().is_empty());
    Ok(gang.filter(|gang| !is_random(gang)).map(|gang| gang.id))
}

pub fn mutate_pod(schedulers: &Schedulers, request: &PodRequest<'_>, reply: &mut Reply) -> Result<()> {
    let (pod, context) = (request.pod, request.context);
    if !pod.uid().is_empty() && pod.get(&GANG).is_some() {
        reply.explain("the pod exists, and stays in its gang");
        return Ok(());
    }
    // A workload's pods were checked with the workload. Refusing them now would only stop it from healing.
    let is_checked = request.preview.is_some() || workload_of(pod).is_none();
    let Some(candidate) = Candidate::new(schedulers, request)? else {
        reply.explain(format_args!("{} is not a gang scheduler, or created the pod itself", pod.scheduler_name()));
        return if is_checked { pod::check_ungrouped(schedulers, request, reply) } else { Ok(()) };
    };
    let scheduler = candidate.scheduler;
    let Some(mut gang) = candidate.gang() else {
        let (name, keys) = (&scheduler.name, (MIN_MEMBERS.name, POD_GROUP.name));
        reply.explain(format_args!("{name} is optIn, and the pod has neither {} nor {}", keys.0, keys.1));
        return if is_checked { pod::check_ungrouped(schedulers, request, reply) } else { Ok(()) };
    };
    if gang.id.is_empty() {
        let random = request.preview.map_or_else(|| fastrand::u64(..), |preview| preview.position.into());
        gang.id = id_of_nameless(context.namespace, pod.generate_name(), random);
    }
    if is_checked {
        pod::check(schedulers, &candidate, &gang, reply)?;
    }
    if gang.scope == Scope::External {
        mark::leave_to_author(&candidate, &gang, &mut reply.patch);
        reply.explain(format_args!("the pod names the group {}, which podsmith leaves to its author", gang.group()));
        return Ok(());
    }
    let api = scheduler.backend.group_api(context.cluster)?;
    if api.is_none() && !scheduler.backend.group_apis().is_empty() {
        reply.explain(format_args!("this cluster has no PodGroup for {}", scheduler.name));
        return Ok(());
    }
    mark::join(&candidate, &gang, api, &mut reply.patch)?;
    reply.explain(format_args!("the pod joins the group {} of {}", gang.group(), scheduler.name));
    gate::apply(&candidate, &gang, api, reply)
}
