//! What a gang's group should be.

use std::collections::{BTreeMap, BTreeSet};

use podsmith_api::{Cluster, Result};
use podsmith_control::InvolvedObject;
use serde_json::Value;

use super::demand;
use super::roster::{Maker, Roster};
use crate::backend::{Settings, Spec};
use crate::cache::{Group, Stage};
use crate::config::Scheduler;
use crate::size::{Part, Tally};

/// A reason and a message, for a warning event.
pub type Doubt = (&'static str, String);

pub struct Plan {
    pub spec: Spec,
    /// The spec in the scheduler's own terms.
    pub rendered: Value,
    pub owner: Option<InvolvedObject>,
    /// A shared gang's number.
    pub stated: Option<u32>,
    /// How many of that number have succeeded.
    pub retired: u32,
    /// Whether it still waits for members.
    pub is_incomplete: bool,
    /// Whether the queue is the scheduler's default, which its own webhook may replace with the namespace's.
    pub has_default_queue: bool,
    pub doubts: Vec<Doubt>,
}

impl Plan {
    pub fn new(
        roster: &Roster<'_>,
        scheduler: &Scheduler,
        stored: Option<&Group>,
        cluster: Cluster<'_>,
    ) -> Result<Self> {
        let backend = scheduler.backend;
        let numbers = if roster.is_shared() { stated_numbers(roster) } else { BTreeSet::new() };
        let stated = numbers.first().copied();
        let remembered = stored.and_then(|group| group.succeeded_members).unwrap_or(0);
        let succeeded = roster.pods.iter().filter(|pod| pod.stage == Stage::Succeeded && backend.counts_succeeded());
        let tally = Tally {
            parts: parts(roster),
            stated,
            retired: stated.map_or(0, |stated| retired(roster, stated).max(remembered)),
            counted_succeeded: succeeded.count().try_into().unwrap_or(u32::MAX),
        };
        let minimum = tally.minimum();

        let mut doubts = Vec::new();
        if let (Some(least), Some(most)) = (stated, numbers.last().filter(|_| numbers.len() > 1)) {
            doubts.push(("PodGroupDisputed", format!("members state both {least} and {most}; {least} is used")));
        }
        if minimum.missing > 0 {
            let message = format!("waits for {} more of its {} members", minimum.missing, minimum.unfinished);
            doubts.push(("PodGroupIncomplete", message));
        }
        let mistakes = roster.makers.iter().filter(|maker| maker.width.now > 0).flat_map(|it| &it.intent.mistakes);
        doubts.extend(mistakes.map(|mistake| ("PodGroupMisconfigured", format!("ignores {mistake}"))));

        let default_queue = backend.queues().map(|queues| queues.default);
        let settings = settings(roster, scheduler);
        let queue = default_queue.map(|default| settings.queue.clone().unwrap_or_else(|| default.to_owned()));
        let spec = Spec {
            minimum: minimum.members,
            resources: demand::least_total(roster, minimum.unfinished, cluster)?,
            settings: Settings { queue, ..settings },
        };
        Ok(Self {
            rendered: backend.spec(&spec),
            owner: roster.sole_owner(),
            stated,
            retired: tally.retired,
            is_incomplete: minimum.missing > 0,
            has_default_queue: default_queue.is_some() && spec.settings.queue.as_deref() == default_queue,
            spec,
            doubts,
        })
    }
}

/// One part for each workload that the user wrote, so that a Deployment counts once while it has two revisions.
fn parts(roster: &Roster<'_>) -> Vec<Part> {
    let mut workloads = BTreeMap::new();
    for maker in roster.makers.iter().filter(|maker| maker.width.now > 0) {
        let whole = maker.whole();
        let empty = Part::new(maker.intent.minimum(), maker.width.full, 0);
        let part = workloads.entry((whole.kind(), whole.name())).or_insert(empty);
        part.present = part.present.saturating_add(maker.present()).min(maker.width.full.max(1));
    }
    workloads.into_values().chain(roster.active_loose().map(|_| Part::POD)).collect()
}

/// The numbers that present members state. An earlier revision's is used only while nothing else states one.
fn stated_numbers(roster: &Roster<'_>) -> BTreeSet<u32> {
    let (earlier, current): (Vec<&Maker>, Vec<&Maker>) =
        roster.makers.iter().filter(|maker| !maker.width.has_ended).partition(|maker| maker.owner.is_superseded());
    let stated = current.iter().map(|maker| maker.intent.number()).chain(roster.stated_by_loose().map(|it| it.number));
    let numbers: BTreeSet<_> = stated.flatten().collect();
    if numbers.is_empty() {
        return earlier.iter().filter(|it| it.width.now > 0).filter_map(|it| it.intent.number()).take(1).collect();
    }
    numbers
}

/// How many members of this run of the gang have succeeded.
fn retired(roster: &Roster<'_>, stated: u32) -> u32 {
    let unfinished = roster.makers.iter().filter(|maker| maker.width.now > 0);
    let created =
        unfinished.filter_map(|it| it.owner.direct().object().json()["metadata"]["creationTimestamp"].as_str());
    let start = created.chain(roster.active_loose().map(|pod| &*pod.created)).min();

    let jobs = roster.makers.iter().map(|it| (it.width.retired, it.owner.direct().status()["completionTime"].as_str()));
    let pods = roster.loose.iter().filter(|pod| pod.stage == Stage::Succeeded).map(|pod| (1, pod.ended.as_deref()));
    let (mut before, mut since) = (0_u32, 0_u32);
    for (count, ended) in jobs.chain(pods) {
        // Kubernetes writes times in UTC and at one length, so they compare as text.
        let sum = if ended.is_some() && ended <= start { &mut before } else { &mut since };
        *sum = sum.saturating_add(count);
    }
    // Whole gangs that ended before this one began are earlier runs under the same name.
    since.saturating_add(before % stated)
}

/// The first member that states a setting decides it.
fn settings(roster: &Roster<'_>, scheduler: &Scheduler) -> Settings {
    let mut makers: Vec<_> = roster.makers.iter().filter(|maker| maker.width.now > 0).collect();
    makers.sort_by_key(|maker| maker.owner.is_superseded());
    let stated = makers.iter().map(|it| &it.intent.settings).chain(roster.stated_by_loose().map(|it| &it.settings));
    let defaults =
        Settings { queue: scheduler.default_queue.clone(), timeout: scheduler.timeout, ..Settings::default() };
    stated.cloned().fold(Settings::default(), Settings::or).or(defaults)
}
