//! The members of a shared gang have to agree on its number and its scheduler.

use podsmith_api::cluster::sources::WORKLOADS;
use podsmith_api::{Owner, Pod, Refusal, Reply, RequestContext, Result, Workload, path};

use crate::cache::{MEMBERS, Member, keeper_of};
use crate::config::{Scheduler, Schedulers};
use crate::gang::{Gang, Scope, keeps_a_gang};
use crate::intent::{Intent, Marks};
use crate::keys::{MIN_MEMBERS, POD_GROUP};
use crate::size::Width;

/// A workload or a bare pod that is being admitted to a shared gang.
pub struct Newcomer<'a> {
    pub scheduler: &'a Scheduler,
    pub gang: &'a Gang,
    pub intent: &'a Intent,
    /// The workload, if it is one.
    pub top: Option<&'a Workload>,
    /// The pod or the template.
    pub pod: Pod<'a>,
}

/// What a present member says.
struct Other {
    who: String,
    scheduler: String,
    number: Option<u32>,
}

/// Refusals name fields of the pod.
pub fn check(
    schedulers: &Schedulers,
    newcomer: &Newcomer<'_>,
    context: RequestContext<'_>,
    reply: &mut Reply,
) -> Result<()> {
    let (gang, number) = (newcomer.gang, newcomer.intent.number());
    // Most bare pods repeat what the group already says, and need no look at the other members.
    let stored = context.cluster.peek(newcomer.scheduler.backend.groups(), context.namespace, gang.group());
    let settled = stored.filter(|group| newcomer.top.is_none() && (number.is_none() || number == group.stated_members));
    let others = if settled.is_some() { Vec::new() } else { others(schedulers, newcomer, context)? };
    let is_numbered = settled.is_some_and(|group| group.stated_members.is_some());

    let name = newcomer.pod.get(&POD_GROUP).filter(|_| gang.scope == Scope::Joined).unwrap_or(gang.group());
    if let Some(Other { who, scheduler, .. }) = others.iter().find(|other| other.scheduler != newcomer.scheduler.name) {
        let problem = format!("{who} of the gang {name:?} uses the scheduler {scheduler}");
        return Err(Refusal::new(path!["spec", "schedulerName"], problem, "give all members one scheduler").into());
    }
    let mut stating = others.iter().filter_map(|other| Some((&other.who, other.number?)));
    match (newcomer.intent.stated, number) {
        (Some((key, _)), Some(number)) => {
            if let Some((who, theirs)) = stating.find(|(_, theirs)| *theirs != number) {
                let problem = format!("states {number} members for the gang {name:?}, but {who} states {theirs}");
                let fix = format!("write \"{theirs}\"; to change the number, first remove it from the other members");
                return Err(Refusal::new(key.field(), problem, fix).into());
            }
        }
        _ if gang.scope == Scope::Joined && !is_numbered && stating.next().is_none() => reply.warn(format!(
            "the gang {name:?} states no number, so the part applied first may start alone; set {} to its total",
            MIN_MEMBERS.name
        )),
        _ => {}
    }
    Ok(())
}

/// The members that have not ended, other than the newcomer itself.
fn others(schedulers: &Schedulers, newcomer: &Newcomer<'_>, context: RequestContext<'_>) -> Result<Vec<Other>> {
    let is_newcomer =
        |it: &Workload| newcomer.top.is_some_and(|top| (top.kind(), top.name()) == (it.kind(), it.name()));
    let mut others = Vec::new();
    for source in WORKLOADS {
        for workload in context.cluster.list(source, context.namespace)? {
            let Some(scheduler) = schedulers.get(workload.template().scheduler_name()) else { continue };
            if workload.has_parent() || is_newcomer(&workload) {
                continue;
            }
            let owner = Owner::new(workload.clone(), None);
            let is_member =
                Gang::of_owner(scheduler, context.namespace, &owner).is_some_and(|it| it.id == newcomer.gang.id);
            let has_ended =
                || workload.object().is_deleting() || (keeps_a_gang(workload.kind()) && Width::of(&owner, 0).has_ended);
            if is_member && !has_ended() {
                let number = Intent::read(scheduler.backend, Marks::of(&owner)).number();
                others.push(Other { who: workload.to_string(), scheduler: scheduler.name.clone(), number });
            }
        }
    }
    let bare = context.cluster.indexed(&MEMBERS, context.namespace, &Member::bare_in(newcomer.gang.group()))?;
    // The pods of one DaemonSet or operator differ while it replaces them.
    let keeper = keeper_of(newcomer.pod);
    let is_other = |pod: &Member| *pod.name != *newcomer.pod.name() && (keeper.is_none() || pod.keeper != keeper);
    let mut bare: Vec<_> = bare.iter().filter(|pod| is_other(pod)).collect();
    let number = |pod: &Member| pod.stated(schedulers)?.number;
    bare.dedup_by(|one, other| (number(one), &one.scheduler) == (number(other), &other.scheduler));
    others.extend(bare.into_iter().map(|pod| Other {
        who: format!("Pod {}", pod.name),
        scheduler: pod.scheduler.to_string(),
        number: number(pod),
    }));
    Ok(others)
}
