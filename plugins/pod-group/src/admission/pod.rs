//! Checks a pod that has no workload, or the preview of a workload's pod.

use podsmith_api::{Error, Key, PodRequest, Refusal, Reply, Result, WorkloadKind, names, path};

use super::agreement::{self, Newcomer};
use super::candidate::{Candidate, workload_of};
use crate::backend::NamedGroups;
use crate::config::{Scheduler, Schedulers};
use crate::gang::{Gang, Scope};
use crate::intent::{Intent, MinMembers};
use crate::keys::{MIN_MEMBERS, POD_GROUP, QUEUE, TIMEOUT, USER_KEYS};
use crate::metadata::Metadata;

/// A pod that gets no group must not look as if it did.
pub fn check_ungrouped(schedulers: &Schedulers, request: &PodRequest<'_>, reply: &mut Reply) -> Result<()> {
    let custom_owner = request.custom_owner()?;
    let owner = request.preview.map(|preview| preview.owner);
    let metadata = Metadata { pod: request.pod, owner, custom_owner: custom_owner.as_ref() };
    let Some(key) = USER_KEYS.into_iter().find(|key| metadata.get(key).is_some()) else { return Ok(()) };
    let name = request.pod.scheduler_name();
    let Some(scheduler) = schedulers.get(name) else {
        let problem = format!("{} needs a gang scheduler, and {name:?} is not one", key.name);
        return Err(wrong_scheduler(schedulers, name, problem).into());
    };
    check_gang_name(metadata)?;
    check_api(schedulers, scheduler, request)?;
    reply.warn(format!("{} has no effect: {name} is optIn, so add {} too", key.name, MIN_MEMBERS.name));
    Ok(())
}

pub fn check(schedulers: &Schedulers, candidate: &Candidate<'_>, gang: &Gang, reply: &mut Reply) -> Result<()> {
    let (request, backend, metadata) = (candidate.request, candidate.scheduler.backend, candidate.metadata());
    let mut intent = Intent::read(backend, metadata);
    let mut mistakes = std::mem::take(&mut intent.mistakes);
    mistakes.extend(check_gang_name(metadata).err());
    match check_api(schedulers, candidate.scheduler, request) {
        Err(Error::Refused(refusals)) => mistakes.extend(refusals),
        other => other?,
    }
    let group_field = backend.group_key().map_or(path!["spec", "schedulingGroup"], |key| key.field());
    if gang.scope == Scope::Named && !names::is_dns_subdomain(gang.group()) {
        let problem = format!("{:?} cannot be the name of a PodGroup", gang.group());
        mistakes.push(Refusal::new(group_field.clone(), problem, "use lower-case letters, digits, '-' and '.'"));
    }
    let is_written_by_user = request.preview.is_some()
        || request.context.cluster.previewed_owner().is_some()
        || request.pod.controller().is_none();
    let is_of_daemon_set = request.pod.controller().and_then(|it| it.workload_kind()) == Some(WorkloadKind::DaemonSet);
    match check_gang_of_one(candidate, gang, &intent) {
        // The DaemonSet was checked when it was applied, or predates the check. Its nodes must keep their agent.
        Err(refusal) if is_of_daemon_set && !is_written_by_user => reply.warn(refusal.to_string()),
        checked => mistakes.extend(checked.err()),
    }
    if gang.scope == Scope::External
        && backend.named_groups() == NamedGroups::NeverCreated
        && is_written_by_user
        && let Some(key) = [MIN_MEMBERS, POD_GROUP].iter().find(|key| metadata.get(key).is_some())
    {
        let problem =
            format!("the pod is in the group {:?} already, so {} would have no effect", gang.group(), key.name);
        mistakes.push(Refusal::new(key.field(), problem, "remove the key, or the group's name from the pod"));
    }
    Error::unless_empty(mistakes)?;

    reply.warnings.extend(backend.lint(metadata));
    match gang.scope {
        Scope::External => return check_external(candidate, gang, reply),
        Scope::Named if metadata.pod.get(&POD_GROUP).is_some() => {
            reply.warn(format!("{} has no effect, because {group_field} names the group", POD_GROUP.name));
        }
        Scope::CustomOwner if request.context.cluster.previewed_owner().is_some() => {
            check_custom_owner(candidate, &intent, reply)?;
        }
        _ => {}
    }
    // A controller's pod may state a number that a later edit to another member has overruled.
    if gang.scope.is_shared() && workload_of(request.pod).is_none() && is_written_by_user {
        let workload = request.preview.map(|preview| preview.owner.top().as_ref());
        let newcomer = Newcomer { scheduler: candidate.scheduler, gang, intent: &intent, workload, pod: metadata.pod };
        agreement::check_pod(schedulers, &newcomer, request.context, reply)?;
    }
    check_settings(candidate, &intent, reply)
}

fn wrong_scheduler(schedulers: &Schedulers, name: &str, problem: String) -> Refusal {
    let others: Vec<_> = schedulers.iter().map(|it| it.name.as_str()).filter(|other| *other != name).collect();
    let fix = match others.as_slice() {
        [] => "add a scheduler to plugins.pod-group.schedulers in podsmith's config".to_owned(),
        others => format!("use one of: {}", others.join(", ")),
    };
    Refusal::new(path!["spec", "schedulerName"], problem, fix)
}

/// The scheduler's group object has to be served.
fn check_api(schedulers: &Schedulers, scheduler: &Scheduler, request: &PodRequest<'_>) -> Result<()> {
    let (cluster, name) = (request.context.cluster, &scheduler.name);
    match scheduler.backend.group_apis() {
        [only] if !cluster.serves(only.resource())? => {
            let resource = only.resource();
            let problem = format!("{name} needs the CRD {resource} ({}), which is not installed", resource.version);
            let fix = "install the scheduler and its CRD, or use another scheduler";
            Err(Refusal::new(path!["spec", "schedulerName"], problem, fix).into())
        }
        [newest, _, ..] if scheduler.backend.group_api(cluster)?.is_none() => {
            let resource = newest.resource();
            let problem = format!("{name} schedules gangs only where {resource} is served, and this cluster lacks it");
            Err(wrong_scheduler(schedulers, name, problem).into())
        }
        _ => Ok(()),
    }
}

fn check_gang_name(metadata: Metadata<'_>) -> Result<(), Refusal> {
    match metadata.pod.get(&POD_GROUP) {
        Some("") => Err(Refusal::new(POD_GROUP.field(), "is empty", "name the gang, or remove the label")),
        _ => Ok(()),
    }
}

/// A pod that asks for more must not silently become a gang of one.
fn check_gang_of_one(candidate: &Candidate<'_>, gang: &Gang, intent: &Intent) -> Result<(), Refusal> {
    let refuse = |key: Key, problem: String, fix: String| Err(Refusal::new(key.field(), problem, fix));
    match (intent.stated.filter(|_| gang.scope == Scope::Pod), candidate.request.pod.controller()) {
        (Some((key, MinMembers::Number(number @ 2..))), _) => refuse(
            key,
            format!("is {number}, but a pod without a controller is a gang of one"),
            format!("give the pods of the gang the same {} label", POD_GROUP.name),
        ),
        (Some((key, MinMembers::All | MinMembers::Percent(_))), Some(owner)) => refuse(
            key,
            format!("podsmith cannot tell how many pods a {} will have", owner.kind),
            "write the number of pods that have to start together".to_owned(),
        ),
        _ => Ok(()),
    }
}

fn check_external(candidate: &Candidate<'_>, gang: &Gang, reply: &mut Reply) -> Result<()> {
    let (backend, context) = (candidate.scheduler.backend, candidate.request.context);
    if backend.named_groups() == NamedGroups::CreatedOnRequest
        && candidate.custom_owner.is_none()
        && context.cluster.is_live()
        && let Some(api) = backend.group_api(context.cluster)?
        && context.cluster.get(api.source(), context.namespace, gang.group())?.is_none()
    {
        let (group, key) = (gang.group(), MIN_MEMBERS.name);
        reply.warn(format!("pods wait until the PodGroup {group} exists; create it, or set {key} and podsmith will"));
    }
    Ok(())
}

fn check_custom_owner(candidate: &Candidate<'_>, intent: &Intent, reply: &mut Reply) -> Result<(), Refusal> {
    let roles = candidate.custom_owner.iter().flat_map(|owner| owner.roles());
    let (later, first): (Vec<_>, Vec<_>) =
        roles.filter(|role| role.pods != Some(0)).partition(|role| role.starts_later);
    let [later_pods, first_pods] =
        [&later, &first].map(|roles| roles.iter().filter_map(|role| role.pods).fold(0, u32::saturating_add));
    let full = first_pods.saturating_add(later_pods);
    let asked = intent.minimum().of(full);
    let leaders = first.iter().fold(first_pods, |pods, role| pods.saturating_sub(role.followers));
    if leaders < asked.min(first_pods) {
        let problem = format!(
            "with exclusive placement, only {leaders} of the {full} pods exist until those have nodes, so the gang \
             would never be complete"
        );
        let fix = format!("set it to \"{leaders}\", or use JobSet's node-selector strategy");
        return Err(Refusal::new(MIN_MEMBERS.field(), problem, fix));
    }
    if let Some((key, _)) = intent.stated.filter(|_| asked > full) {
        let key = key.name;
        reply.warn(format!(
            "{key} is {asked}, but there are only {full} pods at once; the minimum is clamped to {full}"
        ));
    }
    if let Some(role) = later.first().filter(|_| asked > first_pods) {
        reply.warn(format!(
            "the {} pods are created only once others run, so the first {first_pods} of {full} pods start without them",
            role.name
        ));
    }
    Ok(())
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
    let name = intent.settings.queue.as_ref().or(scheduler.defaults.queue.as_ref());
    if let Some((source, name)) = queues.source.zip(name).filter(|_| cluster.is_live()) {
        match cluster.get(source, "", name)? {
            None => reply.warn(format!("the queue {name:?} does not exist; pods wait until it does")),
            Some(queue) if !queue.is_open => {
                reply.warn(format!("the queue {name:?} is not open; pods wait until it is"))
            }
            Some(_) => {}
        }
    }
    Ok(())
}
