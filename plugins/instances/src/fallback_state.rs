//! Which templates have pods on their fallback. The leader keeps this in an annotation of the workload, so that every
//! replica's admission sees it and it survives a restart.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use podsmith_api::{Owner, Workload};
use serde::{Deserialize, Serialize};

use crate::keys::FALLBACK;

/// The templates that are short of nodes, by name.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FallbackState(pub BTreeMap<String, Shortage>);

/// How short of nodes one template is.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Shortage {
    /// For a workload without ordinals: how many pods keep the template. The others get its fallback.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub capacity: Option<u32>,
    /// For a workload with ordinals: those that get the fallback.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub ordinals: BTreeSet<u32>,
    /// For a workload with claims: how often each of those was moved back and then found no node.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub failed_returns: BTreeMap<u32, u8>,
    /// During a rollout: how many scheduled pods of the template the old revisions had when `capacity` was set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub old_pods: Option<u32>,
    /// Whether a pod is being moved back, and is not ready yet.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub returning: bool,
    /// How many pods were moved back and then found no node.
    pub failures: u32,
    /// No pod is moved back before this time.
    pub retry_at: Timestamp,
}

impl Shortage {
    /// Gives the new revision the room that the old ones have freed. They have `left` scheduled pods of the template.
    pub fn take_over_room(&mut self, left: u32) {
        let Some(before) = self.old_pods else { return };
        self.capacity = self.capacity.map(|capacity| capacity.saturating_add(before.saturating_sub(left)));
        self.old_pods = Some(left.min(before)).filter(|left| *left > 0);
    }

    /// The ordinals that are no longer moved back. A probe has no volumes, so it finds room where a pod's claims do not
    /// let the pod go. One failure may be another pod taking the room first.
    pub fn stuck_ordinals(&self) -> impl Iterator<Item = u32> {
        let stuck =
            self.failed_returns.iter().filter(|(ordinal, count)| **count >= 2 && self.ordinals.contains(ordinal));
        stuck.map(|(ordinal, _)| *ordinal)
    }
}

impl FallbackState {
    pub fn of(workload: &Workload) -> Self {
        Self::parse(workload.object().get(&FALLBACK))
    }

    pub fn of_owner(owner: &Owner) -> Self {
        Self::parse(owner.get(&FALLBACK))
    }

    /// Text that someone has broken reads as no state, and the controller then removes it.
    fn parse(text: Option<&str>) -> Self {
        text.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
    }

    /// The annotation's value, or `None` to remove it.
    pub fn to_annotation(&self) -> Option<String> {
        serde_json::to_string(self).ok().filter(|_| !self.0.is_empty())
    }

    pub fn is_returning_to(&self, template: &str) -> bool {
        self.0.get(template).is_some_and(|shortage| shortage.returning)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_old_pod_that_goes_raises_the_capacity_once() {
        let mut shortage = Shortage { capacity: Some(0), old_pods: Some(7), ..Shortage::default() };
        for (left, capacity) in [(7, 0), (5, 2), (6, 2), (5, 2), (0, 7), (0, 7)] {
            shortage.take_over_room(left);
            assert_eq!(shortage.capacity, Some(capacity), "{left} are left");
        }
        assert_eq!(shortage.old_pods, None);
    }
}
