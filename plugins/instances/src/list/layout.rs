//! Which template each ordinal has.
//!
//! Listed ordinals belong to their templates. Templates that give only `replicas` share out the others, from the lowest
//! up. A workload without ordinals is laid out the same way, from 0, for previews, counts and deletion costs.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use podsmith_api::{Owner, PodSet, Workload};

use super::share::first_where;
use super::{List, MAX_TEMPLATES};
use crate::fallback_state::{FallbackState, Shortage};

/// No pod has a position this high. In a preview, `u32::MAX` stands for the base and those below it for the templates,
/// so that a template can be previewed although no pod has it now.
const FIRST_RESERVED_POSITION: u32 = u32::MAX - MAX_TEMPLATES as u32;

/// A list, laid over the ordinals from `start` up.
pub struct Layout<'a> {
    list: &'a List,
    start: u64,
    /// The templates that have pods on their fallback, each before the one that it falls back to.
    shortages: Vec<(usize, Shortage)>,
}

impl List {
    pub fn layout(&self, start: u32) -> Layout<'_> {
        Layout { list: self, start: start.into(), shortages: Vec::new() }
    }

    /// The layout over a workload's own ordinals, as if no pod had fallen back.
    pub fn over(&self, workload: &Workload) -> Layout<'_> {
        self.layout(workload.first_ordinal())
    }

    /// The layout that an owner's pods should have now.
    pub fn for_owner(&self, owner: &Owner) -> Layout<'_> {
        self.over(owner.direct()).with_fallbacks(FallbackState::of_owner(owner))
    }
}

impl Layout<'_> {
    pub fn with_fallbacks(mut self, state: FallbackState) -> Self {
        let list = self.list;
        let known = state.0.into_iter().filter_map(|(name, shortage)| Some((list.position(&name)?, shortage)));
        self.shortages = known.filter(|(index, _)| list.templates[*index].fallback.is_some()).collect();
        self.shortages.sort_by_cached_key(|(index, _)| Reverse(list.fallback_chain(*index).count()));
        self
    }

    /// The index of the template that has this ordinal.
    pub fn template_at(&self, ordinal: u32) -> Option<usize> {
        self.shortages.iter().fold(self.first_choice_at(ordinal), |template, (index, shortage)| {
            let falls_back = template == Some(*index) && shortage.ordinals.contains(&ordinal);
            if falls_back { self.list.fallback_of(*index) } else { template }
        })
    }

    /// How many of the first `pods` each template gets.
    pub fn counts(&self, pods: u32) -> Vec<u32> {
        let end = self.start + u64::from(pods);
        let mut counts = self.unlisted_counts(u64::from(pods) - self.listed_below(end));
        for (range, index) in &self.list.listed {
            counts[*index] += range.within(self.start, end);
        }
        let moved: BTreeSet<_> = self.shortages.iter().flat_map(|(_, shortage)| &shortage.ordinals).collect();
        for ordinal in moved.into_iter().filter(|ordinal| (self.start..end).contains(&u64::from(**ordinal))) {
            self.template_at(*ordinal).into_iter().for_each(|index| counts[index] += 1);
            self.first_choice_at(*ordinal).into_iter().for_each(|index| counts[index] -= 1);
        }
        counts.into_iter().map(|count| u32::try_from(count).unwrap_or(pods)).collect()
    }

    /// How many pods the list needs of a workload that has `pods`. Listed ordinals beyond those need none.
    pub fn demand(&self, pods: u32) -> u64 {
        self.listed_below(self.start + u64::from(pods)) + self.list.split.minimum()
    }

    /// Among the first `pods` of a workload without ordinals, the template of the earliest that is still missing.
    /// `taken` is how many pods each template has. `None` if only base pods are missing.
    pub fn first_missing(&self, pods: u64, taken: &[u64]) -> Option<usize> {
        let missing = |size| self.unlisted_counts(size).iter().zip(taken).position(|(wanted, taken)| wanted > taken);
        let first = missing(pods)?;
        if self.is_in_list_order() { Some(first) } else { missing(first_where(pods, |size| missing(size).is_some())?) }
    }

    /// The position of the first pod that has a template, or with `None` of the first base pod.
    pub fn first_position(&self, template: Option<usize>) -> Option<u32> {
        let listed = template.and_then(|index| self.list.templates.get(index)).map_or(&[][..], |it| &it.ordinals);
        let ordinal = if listed.is_empty() {
            let has_one = |size| match (template, self.unlisted_counts(size)) {
                (Some(index), counts) => counts.get(index).is_some_and(|count| *count > 0),
                (None, counts) => counts.iter().sum::<u64>() < size,
            };
            let rank = match template.filter(|_| self.is_in_list_order()) {
                Some(index) => {
                    let mut counts = self.list.templates.iter().map(|template| u64::from(template.share.min));
                    let earlier = counts.by_ref().take(index).sum();
                    counts.next().filter(|count| *count > 0).map(|_| earlier)?
                }
                None => first_where(u32::MAX.into(), has_one)?.checked_sub(1)?,
            };
            self.unlisted_ordinal(rank)
        } else {
            self.start.max(listed.iter().find(|range| u64::from(range.last) >= self.start)?.first.into())
        };
        let ordinal = u32::try_from(ordinal).ok().filter(|ordinal| *ordinal < FIRST_RESERVED_POSITION)?;
        u32::try_from(u64::from(ordinal) - self.start).ok().filter(|_| self.template_at(ordinal) == template)
    }

    /// A position whose preview has this template, or with `None` is a base pod.
    pub fn preview_position(&self, template: Option<usize>) -> u32 {
        let reserved = || u32::MAX - template.map_or(0, |index| index.min(MAX_TEMPLATES - 1) as u32 + 1);
        self.first_position(template).unwrap_or_else(reserved)
    }

    /// The template of the pod that is previewed at a position.
    pub fn previewed_template(&self, position: u32) -> Option<usize> {
        if position < FIRST_RESERVED_POSITION {
            return self.template_at(u32::try_from(self.start + u64::from(position)).ok()?);
        }
        ((u32::MAX - position) as usize).checked_sub(1).filter(|index| *index < self.list.templates.len())
    }

    /// One pod set for each template that some pod could get, and one for the base.
    pub fn pod_sets(&self, pods: u32) -> Vec<PodSet> {
        let (counts, templates) = (self.counts(pods), &self.list.templates);
        let base = (None, pods - counts.iter().sum::<u32>());
        let with_fallback = (0..templates.len()).filter(|index| templates[*index].fallback.is_some());
        let in_fallback: BTreeSet<_> = with_fallback.flat_map(|it| [Some(it), self.list.fallback_of(it)]).collect();
        let pod_set = |(template, count)| {
            let is_needed = in_fallback.contains(&template);
            let position = if is_needed { self.preview_position(template) } else { self.first_position(template)? };
            Some(PodSet { position, count })
        };
        let of_templates = counts.into_iter().enumerate().map(|(index, count)| (Some(index), count));
        of_templates.chain([base]).filter_map(pod_set).collect()
    }

    /// The template that an ordinal has unless that ordinal has fallen back.
    fn first_choice_at(&self, ordinal: u32) -> Option<usize> {
        let listed = &self.list.listed;
        let candidate = listed.get(listed.partition_point(|(range, _)| range.last < ordinal));
        if let Some((_, index)) = candidate.filter(|(range, _)| range.first <= ordinal) {
            return Some(*index);
        }
        let mut rank = u64::from(ordinal).checked_sub(self.start)? - self.listed_below(ordinal.into());
        if self.is_in_list_order() {
            let mut counts = self.list.templates.iter().map(|template| u64::from(template.share.min));
            return counts.position(|count| rank.checked_sub(count).map(|rest| rank = rest).is_none());
        }
        self.unlisted_counts(rank + 1)
            .iter()
            .zip(self.unlisted_counts(rank))
            .position(|(with, without)| *with > without)
    }

    /// Whether each template simply takes its pods after those of the templates above it.
    fn is_in_list_order(&self) -> bool {
        !self.list.split.has_percentages() && self.shortages.is_empty()
    }

    /// How many of the first `pods` unlisted ordinals each template gets.
    fn unlisted_counts(&self, pods: u64) -> Vec<u64> {
        let mut counts = self.list.split.counts(pods);
        for (index, shortage) in &self.shortages {
            let excess = shortage.capacity.map_or(0, |capacity| counts[*index].saturating_sub(capacity.into()));
            counts[*index] -= excess;
            self.list.fallback_of(*index).into_iter().for_each(|fallback| counts[fallback] += excess);
        }
        counts
    }

    fn listed_below(&self, end: u64) -> u64 {
        let List { listed, listed_before, .. } = self.list;
        let below = |end: u64| {
            let last = listed.partition_point(|(range, _)| u64::from(range.first) < end).checked_sub(1);
            last.map_or(0, |last| listed_before[last] + listed[last].0.within(0, end))
        };
        below(end).saturating_sub(below(self.start))
    }

    /// The unlisted ordinal that has `rank` unlisted ones below it.
    fn unlisted_ordinal(&self, rank: u64) -> u64 {
        self.list.listed.iter().fold(self.start + rank, |ordinal, (range, _)| {
            if u64::from(range.first) <= ordinal { ordinal + range.within(self.start, u64::MAX) } else { ordinal }
        })
    }
}
