//! Checks of a bare pod, or of the preview of a workload's pod.

use podsmith_api::{Error, PodRequest, Refusal, Reply, Result, names, path};

use super::{Candidate, agreement, maker};
use crate::backend::OBSOLETE_GROUP_LABEL;
use crate::config::Schedulers;
use crate::gang::{Gang, Scope};
use crate::intent::{Intent, Marks};
use crate::keys::{INTENT, MIN_MEMBERS, POD_GROUP, QUEUE, TIMEOUT};

/// A pod that gets no group must not look as if it did.
pub fn check_ungrouped(schedulers: &Schedulers, request: &PodRequest<'_>, reply: &mut Reply) -> Result<()> {
    let marks = Marks { pod: request.pod, owner: request.preview.map(|preview| preview.owner) };
    let Some(key) = INTENT.into_iter().find(|key| marks.get(key).is_some()) else { return Ok(()) };
    let name = request.pod.scheduler_name();
    if schedulers.get(name).is_some() {
        check_gang_name(marks)?;
        reply.warn(format!("{} has no effect: {name} is optIn, so add {} too", key.name, MIN_MEMBERS.name));
        return Ok(());
    }
    let known: Vec<_> = schedulers.iter().map(|scheduler| scheduler.name.as_str()).collect();
    let fix = match known.as_slice() {
        [] => "add the scheduler to plugins.pod-group.schedulers in podsmith's config".to_owned(),
        known => format!("use one of: {}", known.join(", ")),
    };
    let problem = format!("{} needs a gang scheduler, and {name:?} is not one", key.name);
    Err(Refusal::new(path!["spec", "schedulerName"], problem, fix).into())
}

pub fn check(schedulers: &Schedulers, candidate: &Candidate<'_>, gang: &Gang, reply: &mut Reply) -> Result<()> {
    let (request, backend, marks) = (candidate.request, candidate.scheduler.backend, candidate.marks());
    let (context, group_key) = (request.context, backend.group_key());
    let mut intent = Intent::read(backend, marks);
    let mut mistakes = std::mem::take(&mut intent.mistakes);
    mistakes.extend(check_gang_name(marks).err());

    let resource = backend.groups().erased().resource;
    if !context.cluster.serves(resource)? {
        let name = &candidate.scheduler.name;
        let problem = format!("{name} needs the CRD {resource} ({}), which is not installed", resource.version);
        let fix = "install the scheduler and its CRD, or use another scheduler";
        mistakes.push(Refusal::new(path!["spec", "schedulerName"], problem, fix));
    }
    if gang.scope == Scope::Named && !names::is_dns_subdomain(gang.group()) {
        let problem = format!("{:?} cannot be the name of a PodGroup", gang.group());
        mistakes.push(Refusal::new(group_key.field(), problem, "use lower-case letters, digits, '-' and '.'"));
    }
    Error::unless_empty(mistakes)?;

    if marks.get(&OBSOLETE_GROUP_LABEL).is_some() {
        let (obsolete, ours) = (OBSOLETE_GROUP_LABEL.name, POD_GROUP.name);
        reply.warn(format!("the label {obsolete} is obsolete and joins no group; to join workloads, use {ours}"));
    }
    if gang.scope == Scope::Theirs {
        if context.cluster.is_live()
            && context.cluster.get(backend.groups(), context.namespace, gang.group())?.is_none()
        {
            let (group, key) = (gang.group(), MIN_MEMBERS.name);
            reply.warn(format!(
                "pods wait until the PodGroup {group} exists; create it, or set {key} and podsmith will"
            ));
        }
        return Ok(());
    }
    if gang.scope == Scope::Named && marks.pod.get(&POD_GROUP).is_some() {
        reply.warn(format!("{} has no effect, because {} names the group", POD_GROUP.name, group_key.name));
    }
    if let (Scope::Pod, Some((key, _)), Some(number @ 2..)) = (gang.scope, intent.stated, intent.number()) {
        let (key, join) = (key.name, POD_GROUP.name);
        reply.warn(format!("{key} is {number}, but this pod is a group of one; join pods with the label {join}"));
    }
    if gang.is_shared() && maker(request).is_none() {
        let top = request.preview.map(|preview| preview.owner.top().as_ref());
        let member = agreement::Newcomer { scheduler: candidate.scheduler, gang, intent: &intent, top, pod: marks.pod };
        agreement::check(schedulers, &member, context, reply)?;
    }
    check_settings(candidate, &intent, reply)
}

fn check_gang_name(marks: Marks<'_>) -> Result<(), Refusal> {
    match marks.pod.get(&POD_GROUP) {
        Some("") => Err(Refusal::new(POD_GROUP.field(), "is empty", "name the gang, or remove the label")),
        _ => Ok(()),
    }
}

fn check_settings(candidate: &Candidate<'_>, intent: &Intent, reply: &mut Reply) -> Result<()> {
    let (scheduler, cluster) = (candidate.scheduler, candidate.request.context.cluster);
    if intent.settings.timeout.is_some() && !scheduler.backend.has_timeout() {
        reply.warn(format!("{} has no effect: {} has no timeout", TIMEOUT.name, scheduler.name));
    }
    let Some(queues) = scheduler.backend.queues() else {
        if intent.settings.queue.is_some() {
            reply.warn(format!("{} has no effect: {} has no queues", QUEUE.name, scheduler.name));
        }
        return Ok(());
    };
    if cluster.is_live() {
        let name = intent.settings.queue.as_deref().or(scheduler.default_queue.as_deref()).unwrap_or(queues.default);
        match cluster.get(queues.source, "", name)? {
            None => reply.warn(format!("the queue {name:?} does not exist; pods wait until it does")),
            Some(queue) if !queue.is_open => {
                reply.warn(format!("the queue {name:?} is not open; pods wait until it is"))
            }
            Some(_) => {}
        }
    }
    Ok(())
}
