//! What a gang's group should be.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use podsmith_api::{Cluster, Result};
use podsmith_control::InvolvedObject;

use super::members::{GangMembers, WorkloadMember};
use super::resources;
use crate::backend::{Group, GroupApi, GroupSpec, Settings};
use crate::config::Scheduler;
use crate::gang::Scope;
use crate::intent::Intent;
use crate::keys::{MIN_MEMBERS, SUCCEEDED_AS_OF, SUCCEEDED_MEMBERS};
use crate::member::{Seconds, Stage, seconds};
use crate::priority::can_preempt;
use crate::size::{GangCounts, Part};

/// The reason and the message of a warning event.
pub type Warning = (&'static str, String);

#[derive(Clone)]
pub struct Plan {
    pub spec: GroupSpec,
    pub owner: Option<InvolvedObject>,
    /// The total that the members of a shared gang state.
    pub stated_total: Option<u32>,
    /// How many of that total have succeeded.
    pub succeeded: u32,
    /// See [`SUCCEEDED_AS_OF`].
    pub succeeded_as_of: Option<u32>,
    /// Whether any member states a minimum.
    pub is_stated: bool,
    /// How many pods of the minimum no present member will create.
    pub missing: u32,
    /// Whether the spec will change again as more pods are created.
    pub is_filling: bool,
    pub warnings: Vec<Warning>,
}

impl Plan {
    /// `stored` are the gang's groups.
    pub fn new(
        members: &GangMembers<'_>,
        scheduler: &Scheduler,
        api: Option<&dyn GroupApi>,
        stored: &[Arc<Group>],
        cluster: Cluster<'_>,
    ) -> Result<Self> {
        let numbers =
            if members.has_scope(Scope::waits_for_number) { stated_numbers(members) } else { BTreeSet::new() };
        let stated = numbers.first().copied();
        let (oldest, newest) = (creation_times(members).min(), creation_times(members).max());
        let record = |group: &Arc<Group>| Some((group.number(SUCCEEDED_MEMBERS)?, group.number(SUCCEEDED_AS_OF)));
        let recorded = stored.iter().filter_map(record).filter(|(_, as_of)| as_of.is_none() || *as_of >= oldest).max();
        let counted = stated.map(|stated| (succeeded(members, stated), newest));
        let (succeeded, succeeded_as_of) = match (counted, recorded) {
            (Some((count, _)), Some((recorded, as_of))) if recorded >= count => (recorded, as_of.or(newest)),
            _ => counted.unwrap_or_default(),
        };
        let counted =
            members.pods.iter().filter(|pod| pod.stage == Stage::Succeeded && scheduler.backend.counts_succeeded());
        let minimum = GangCounts {
            parts: parts(members),
            stated,
            finished: members
                .active_workloads()
                .map(|it| it.outsiders)
                .chain([members.outsiders])
                .fold(succeeded, u32::saturating_add),
            counted_succeeded: counted.count().try_into().unwrap_or(u32::MAX),
        }
        .minimum();

        let mut warnings = Vec::new();
        if let (Some(least), Some(most)) = (stated, numbers.last().filter(|_| numbers.len() > 1)) {
            warnings.push(("PodGroupDisputed", format!("members state both {least} and {most}; {least} is used")));
        }
        if minimum.missing > 0 {
            let message = format!("waits for {} more of its {} members", minimum.missing, minimum.unfinished);
            warnings.push(("PodGroupIncomplete", message));
        }
        let mistakes = intents(members).flat_map(|intent| &intent.mistakes);
        warnings.extend(mistakes.map(|mistake| ("PodGroupMisconfigured", format!("ignores {mistake}"))).next());

        // The first member that states a setting decides it.
        let settings = intents(members).map(|intent| intent.settings.clone()).fold(Settings::default(), Settings::or);
        let mut spec = GroupSpec {
            minimum: minimum.members,
            settings: settings.or(scheduler.defaults.clone()),
            ..GroupSpec::default()
        };
        if api.is_some_and(GroupApi::has_resources) {
            spec.resources = resources::least_total(members, minimum.unfinished, cluster)?;
            spec.can_preempt = can_preempt(spec.settings.priority_class.as_deref(), cluster)?;
        }
        Ok(Self {
            spec,
            owner: members.sole_owner(),
            stated_total: stated,
            succeeded,
            succeeded_as_of,
            is_stated: intents(members).any(|intent| intent.stated.is_some()),
            missing: minimum.missing,
            is_filling: minimum.missing > 0
                || (members.custom_owner.is_some() && members.active_pods() <= minimum.unfinished),
            warnings,
        })
    }
}

/// What the members ask for, in order of precedence.
fn intents<'m>(members: &'m GangMembers<'_>) -> impl Iterator<Item = &'m Intent> {
    let workloads = |is_superseded| {
        members.active_workloads().filter(move |it| it.owner.is_superseded() == is_superseded).map(|it| &it.intent)
    };
    let of_custom_owner = members.custom_owner.iter().flat_map(|custom| &custom.intents);
    of_custom_owner.chain(workloads(false)).chain(workloads(true)).chain(members.standalone_intents().map(|(_, it)| it))
}

/// One part for each object that the user wrote, so that a Deployment counts once while it has two revisions.
fn parts(members: &GangMembers<'_>) -> Vec<Part> {
    if let Some(custom) = &members.custom_owner {
        // On a pod, the scheduler's size key is podsmith's own output, and may be out of date.
        let on_pods =
            members.standalone_intents().filter_map(|(_, it)| it.stated).filter(|(key, _)| *key == MIN_MEMBERS);
        let stated = custom.intents.iter().filter_map(|intent| intent.stated).chain(on_pods).next();
        let counts = members.custom_owner_counts(custom);
        let minimum = stated.map(|(_, minimum)| minimum).unwrap_or_default();
        return vec![Part::new(minimum, counts.full, counts.current.saturating_sub(members.outsiders))];
    }
    let mut parts = BTreeMap::new();
    for workload in members.active_workloads() {
        let (whole, full) = (workload.whole(), workload.counts.full);
        let part = parts.entry((whole.kind(), whole.name())).or_insert(Part::new(workload.intent.minimum(), full, 0));
        part.present = part.present.saturating_add(workload.present()).min(full.max(1));
    }
    parts.into_values().chain(members.active_standalone().map(|_| Part::POD)).collect()
}

/// The numbers that decide a gang's total. If there are several, the members disagree.
fn stated_numbers(members: &GangMembers<'_>) -> BTreeSet<u32> {
    let unfinished = members.workloads.iter().filter(|workload| !workload.counts.has_ended);
    let (superseded, current): (Vec<&WorkloadMember>, Vec<_>) = unfinished.partition(|it| it.owner.is_superseded());
    let revision = |workload: &WorkloadMember| workload.intent.number_revision(workload.owner.top().object());
    let latest = current.iter().map(|workload| revision(workload)).max().unwrap_or(0);
    let mut numbers: BTreeSet<_> =
        current.iter().filter(|workload| revision(workload) == latest).filter_map(|it| it.intent.number()).collect();
    let on_pods = members.standalone_intents().filter_map(|(pod, intent)| Some((&pod.created, intent.number()?)));
    if members.has_scope(|scope| scope == Scope::Controller) {
        // After an edit to a controller, its newest pods have the new number.
        numbers.extend(on_pods.max().map(|(_, number)| number));
    } else if latest == 0 {
        numbers.extend(on_pods.map(|(_, number)| number));
    }
    if numbers.is_empty() {
        numbers.extend(superseded.iter().filter(|it| it.counts.current > 0).find_map(|it| it.intent.number()));
    }
    numbers
}

/// When each active member was created, in seconds since 1970.
fn creation_times(members: &GangMembers<'_>) -> impl Iterator<Item = u32> {
    let workloads =
        members.active_workloads().map(|it| seconds(&it.whole().object().json()["metadata"]["creationTimestamp"]));
    workloads.chain(members.active_standalone().map(|pod| pod.created)).flatten().map(Seconds::get)
}

/// How many members of this run of the gang have succeeded.
fn succeeded(members: &GangMembers<'_>, stated: u32) -> u32 {
    let start = creation_times(members).min().and_then(Seconds::new);
    let jobs =
        members.workloads.iter().map(|it| (it.counts.finished, seconds(&it.owner.direct().status()["completionTime"])));
    let pods = members.standalone.iter().filter(|pod| pod.stage == Stage::Succeeded).map(|pod| (1, pod.ended));
    let (mut before, mut since) = (0_u32, 0_u32);
    for (count, ended) in jobs.chain(pods) {
        let sum = if ended.is_some() && ended <= start { &mut before } else { &mut since };
        *sum = sum.saturating_add(count);
    }
    // Whole gangs that ended before this one began are earlier runs under the same name.
    since.saturating_add(before % stated)
}
