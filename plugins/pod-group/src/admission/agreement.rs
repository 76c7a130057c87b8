//! The members of a shared gang have to agree on its scheduler and its number, and be able to reach that number.

use podsmith_api::cluster::sources::WORKLOADS;
use podsmith_api::resources::POD;
use podsmith_api::{Cached, Object, Owner, Pod, Refusal, Reply, RequestContext, Result, Source, Workload, path};
use serde_json::Value;

use crate::config::{Scheduler, Schedulers};
use crate::gang::{Gang, Scope};
use crate::intent::Intent;
use crate::keys::{MIN_MEMBERS, NUMBER_EDIT, POD_GROUP, STATED_MEMBERS, SUCCEEDED_MEMBERS};
use crate::member::{MEMBERS, Member, OtherOwner, Subset};
use crate::metadata::Metadata;
use crate::size::{PodCounts, is_one_at_a_time};

/// Offline only: the pods in the files, which admission has not labelled and so are not in [`MEMBERS`].
static PODS_IN_FILES: Source<GangName> = Source::labelled(POD, POD_GROUP.name);

struct GangName(String);

impl Cached for GangName {
    fn read(json: Value) -> Option<Self> {
        Object::new(&json).get(&POD_GROUP).map(|name| Self(name.to_owned()))
    }

    fn index(&self) -> Vec<String> {
        vec![self.0.clone()]
    }
}

/// A workload or a pod that is being admitted to a shared gang.
pub struct Newcomer<'a> {
    pub scheduler: &'a Scheduler,
    pub gang: &'a Gang,
    pub intent: &'a Intent,
    pub workload: Option<&'a Workload>,
    /// The pod, or the workload's template.
    pub pod: Pod<'a>,
}

/// A member that is there already.
struct Other {
    who: String,
    scheduler: String,
    number: Option<u32>,
    /// See [`NUMBER_EDIT`].
    revision: u32,
    /// How many pods it brings.
    pods: u32,
    has_ended: bool,
}

/// Refusals name fields of the pod.
pub fn check_pod(
    schedulers: &Schedulers,
    newcomer: &Newcomer<'_>,
    context: RequestContext<'_>,
    reply: &mut Reply,
) -> Result<()> {
    // Most pods repeat what the group says already, and need no look at the other members.
    let stated = newcomer.stored_number(STATED_MEMBERS, context)?;
    if newcomer.workload.is_none() && stated.is_some() && newcomer.intent.number().is_none_or(|it| Some(it) == stated) {
        return Ok(());
    }
    newcomer.check(&others(schedulers, newcomer, context)?, 0, reply).map(drop)
}

/// `old` is the stored workload, on an update. Refusals name fields of the pod.
pub fn check_workload(
    schedulers: &Schedulers,
    newcomer: &Newcomer<'_>,
    owner: &Owner,
    old: Option<&Workload>,
    context: RequestContext<'_>,
    reply: &mut Reply,
) -> Result<()> {
    let others = others(schedulers, newcomer, context)?;
    let revision = record_edit(newcomer, owner.top(), old, &others, reply);
    let Some(number) = newcomer.check(&others, revision, reply)? else { return Ok(()) };
    let own = pods_of(owner.top());
    let mut pods = others.iter().map(|other| other.pods).fold(own, u32::saturating_add);
    if !context.cluster.is_live() {
        let bare = context.cluster.indexed(&PODS_IN_FILES, context.namespace, newcomer.gang_name())?;
        pods = pods.saturating_add(bare.len().try_into().unwrap_or(u32::MAX));
    }
    let succeeded = newcomer.stored_number(SUCCEEDED_MEMBERS, context)?.unwrap_or(0);
    // A launcher is usually applied first, and its workers a moment later.
    let is_launcher = old.is_none() && pods == 1;
    if pods.saturating_add(succeeded) < number && own > 0 && !is_launcher {
        reply.warn(format!(
            "the gang {:?} needs {number} pods and its members have {pods}, so none starts; apply the other members, or \
             lower {}",
            newcomer.gang_name(),
            MIN_MEMBERS.name
        ));
    }
    Ok(())
}

/// Keeps [`NUMBER_EDIT`] on the workload, and returns its revision.
fn record_edit(
    newcomer: &Newcomer<'_>,
    workload: &Workload,
    old: Option<&Workload>,
    others: &[Other],
    reply: &mut Reply,
) -> u32 {
    let (intent, Some(old)) = (newcomer.intent, old) else {
        return newcomer.intent.number_revision(workload.object());
    };
    let old_owner = Owner::new(old.clone().into(), None);
    let old_number = Intent::read(newcomer.scheduler.backend, Metadata::of_template(&old_owner, None)).number();
    let is_contested = others.iter().any(|other| other.number.is_some() && other.number != intent.number());
    let revision = if old_number == intent.number() {
        // `kubectl replace` drops the record, so take it from the stored workload.
        intent.number_revision(old.object())
    } else if is_contested {
        others.iter().map(|other| other.revision).max().unwrap_or(0).saturating_add(1)
    } else {
        0
    };
    match intent.number().filter(|_| revision > 0) {
        Some(number) => reply.patch.set_key(&NUMBER_EDIT, format!("{number}@{revision}")),
        None if workload.object().get(&NUMBER_EDIT).is_some() => reply.patch.remove(NUMBER_EDIT.field()),
        None => {}
    }
    revision
}

impl Newcomer<'_> {
    fn gang_name(&self) -> &str {
        self.pod.get(&POD_GROUP).filter(|_| self.gang.scope == Scope::Joined).unwrap_or(self.gang.group())
    }

    /// An annotation of the gang's group, if that is cached.
    fn stored_number(&self, annotation: &str, context: RequestContext<'_>) -> Result<Option<u32>> {
        let api = self.scheduler.backend.group_api(context.cluster)?;
        let group = api.and_then(|api| context.cluster.peek(api.source(), context.namespace, self.gang.group()));
        Ok(group.and_then(|group| group.number(annotation)))
    }

    /// Returns the gang's number.
    fn check(&self, others: &[Other], revision: u32, reply: &mut Reply) -> Result<Option<u32>> {
        let name = self.gang_name();
        let present = || others.iter().filter(|other| !other.has_ended);
        if let Some(Other { who, scheduler, .. }) = present().find(|other| other.scheduler != self.scheduler.name) {
            let problem = format!("{who} of the gang {name:?} uses the scheduler {scheduler}");
            return Err(Refusal::new(path!["spec", "schedulerName"], problem, "give all members one scheduler").into());
        }
        let stating = || present().filter(|other| other.number.is_some());
        let latest = stating().map(|other| other.revision).max().unwrap_or(0);
        let mut deciding = stating().filter(|other| other.revision == latest);
        let (Some((key, _)), Some(number)) = (self.intent.stated, self.intent.number()) else {
            let number = deciding.filter_map(|other| other.number).min();
            if number.is_none() && self.gang.scope == Scope::Joined {
                reply.warn(format!(
                    "the gang {name:?} states no number, so the part applied first may start alone; set {} to its total",
                    MIN_MEMBERS.name
                ));
            }
            return Ok(number);
        };
        match deciding.find(|other| revision <= latest && other.number != Some(number)) {
            Some(Other { who, number: Some(theirs), .. }) => {
                let problem = format!("states {number} members for the gang {name:?}, but {who} states {theirs}");
                let fix = format!("write \"{theirs}\"; to resize the gang, edit the number on one of its workloads");
                Err(Refusal::new(key.field(), problem, fix).into())
            }
            _ => Ok(Some(number)),
        }
    }
}

/// How many pods a workload brings before any is scheduled.
fn pods_of(workload: &Workload) -> u32 {
    match workload.completions() {
        _ if is_one_at_a_time(workload) => workload.replicas().min(1),
        Some(completions) => completions.min(workload.replicas()),
        None => workload.replicas(),
    }
}

fn others(schedulers: &Schedulers, newcomer: &Newcomer<'_>, context: RequestContext<'_>) -> Result<Vec<Other>> {
    let is_newcomer =
        |it: &Workload| newcomer.workload.is_some_and(|own| (own.kind(), own.name()) == (it.kind(), it.name()));
    let mut others = Vec::new();
    for source in WORKLOADS {
        for workload in context.cluster.list(source, context.namespace)? {
            if workload.has_parent() || workload.object().is_deleting() || is_newcomer(&workload) {
                continue;
            }
            let owner = Owner::new(workload.clone(), None);
            let Some((scheduler, gang)) = Gang::of_template(schedulers, &owner, None) else { continue };
            if gang.id != newcomer.gang.id {
                continue;
            }
            let (intent, counts) =
                (Intent::read(scheduler.backend, Metadata::of_template(&owner, None)), PodCounts::of(&owner, 0));
            others.push(Other {
                who: workload.to_string(),
                scheduler: scheduler.name.clone(),
                number: intent.number().filter(|_| !counts.has_ended),
                revision: intent.number_revision(workload.object()),
                pods: if counts.has_ended { counts.finished } else { pods_of(&workload) },
                has_ended: counts.has_ended,
            });
        }
    }
    let pods = context.cluster.indexed(&MEMBERS, context.namespace, &Subset::Standalone.of(newcomer.gang.group()))?;
    // The pods of one DaemonSet or operator differ while it replaces them.
    let owner = OtherOwner::of(newcomer.pod);
    let is_other = |pod: &Member| {
        *pod.name != *newcomer.pod.name() && (owner.is_none() || pod.other_owner.as_deref() != owner.as_ref())
    };
    let number = |pod: &Member| pod.intent(schedulers.get(&pod.scheduler)?.backend)?.number();
    let pods: Vec<_> = pods.iter().filter(|pod| is_other(pod)).collect();
    for alike in pods.chunk_by(|one, other| (number(one), &one.scheduler) == (number(other), &other.scheduler)) {
        others.extend(alike.first().map(|pod| Other {
            who: format!("Pod {}", pod.name),
            scheduler: pod.scheduler.to_string(),
            number: number(pod),
            revision: 0,
            pods: alike.len().try_into().unwrap_or(u32::MAX),
            has_ended: false,
        }));
    }
    Ok(others)
}
