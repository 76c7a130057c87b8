//! What the controller remembers to save calls. Losing it costs a read, a repeated event, or one more creation.

use std::collections::HashMap;
use std::time::Instant;

use parking_lot::Mutex;
use podsmith_api::names;
use podsmith_control::ReconcileKey;

use super::plan::Doubt;
use super::roster::Roster;
use super::{UNWATCHED, wake};
use crate::cache::Stage;
use crate::config::Scheduler;

#[derive(Default)]
pub struct Memory(Mutex<HashMap<ReconcileKey, Notes>>);

#[derive(Default)]
struct Notes {
    /// The reasons that have been reported and still hold.
    reasons: Vec<&'static str>,
    /// Stands for the pods that were waiting when the group was last made.
    made_for: Option<u64>,
    /// Stands for a patch that the API server accepted and that changed nothing.
    futile_patch: Option<u64>,
    /// By a maker's uid: how many of its pods were outside the group, and when.
    strays: HashMap<String, (u32, Instant)>,
    /// How many pauses to leave before waking the scheduler again, and since when.
    woken: Option<(u32, Instant)>,
}

impl Memory {
    pub fn forget(&self, item: &ReconcileKey) {
        self.0.lock().remove(item);
    }

    /// Keeps the doubts that hold now, and returns those that are new.
    pub fn news(&self, item: &ReconcileKey, doubts: Vec<Doubt>) -> Vec<Doubt> {
        let mut all = self.0.lock();
        if doubts.is_empty() && !all.contains_key(item) {
            return doubts;
        }
        let reasons = doubts.iter().map(|(reason, _)| *reason).collect();
        let earlier = std::mem::replace(&mut all.entry(item.clone()).or_default().reasons, reasons);
        doubts.into_iter().filter(|(reason, _)| !earlier.contains(reason)).collect()
    }

    /// Backs off, in case the scheduler is down or counts otherwise.
    pub fn may_wake(&self, item: &ReconcileKey) -> bool {
        let mut all = self.0.lock();
        let woken = &mut all.entry(item.clone()).or_default().woken;
        let is_due = woken.is_none_or(|(times, last)| last.elapsed() >= wake::EVERY * times.min(100));
        if is_due {
            *woken = Some((woken.map_or(1, |(times, _)| times.saturating_mul(2)), Instant::now()));
        }
        is_due
    }

    pub fn note_awake(&self, item: &ReconcileKey) {
        self.0.lock().get_mut(item).into_iter().for_each(|notes| notes.woken = None);
    }

    pub fn is_futile(&self, item: &ReconcileKey, patch: u64) -> bool {
        self.0.lock().get(item).is_some_and(|notes| notes.futile_patch == Some(patch))
    }

    pub fn found_futile(&self, item: &ReconcileKey, patch: u64) {
        self.0.lock().entry(item.clone()).or_default().futile_patch = Some(patch);
    }

    pub fn recent_strays(&self, item: &ReconcileKey, uid: &str) -> Option<u32> {
        let (count, counted) = *self.0.lock().get(item)?.strays.get(uid)?;
        (counted.elapsed() < UNWATCHED).then_some(count)
    }

    pub fn counted_strays(&self, item: &ReconcileKey, uid: &str, count: u32) {
        let mut all = self.0.lock();
        let strays = &mut all.entry(item.clone()).or_default().strays;
        strays.retain(|_, (_, counted)| counted.elapsed() < UNWATCHED);
        strays.insert(uid.to_owned(), (count, Instant::now()));
    }

    /// Whether a group is absent because its scheduler deleted it as finished. It would delete it again, so the group
    /// is made anew only for pods that have begun to wait since.
    pub fn was_ended_by_scheduler(&self, item: &ReconcileKey, scheduler: &Scheduler, roster: &Roster<'_>) -> bool {
        let made_for = self.0.lock().get(item).and_then(|notes| notes.made_for);
        may_be_ended(scheduler, roster) && waiting(roster).is_none_or(|waiting| Some(waiting) == made_for)
    }

    pub fn made(&self, item: &ReconcileKey, scheduler: &Scheduler, roster: &Roster<'_>) {
        if may_be_ended(scheduler, roster) {
            self.0.lock().entry(item.clone()).or_default().made_for = waiting(roster);
        }
    }
}

fn may_be_ended(scheduler: &Scheduler, roster: &Roster<'_>) -> bool {
    scheduler.backend.deletes_ended_groups() && roster.pods.iter().any(|pod| pod.stage.has_ended())
}

fn waiting(roster: &Roster<'_>) -> Option<u64> {
    let uids: Vec<&str> = roster.pods.iter().filter(|pod| pod.stage == Stage::Waiting).map(|pod| &*pod.uid).collect();
    (!uids.is_empty()).then(|| names::hash(&uids))
}
