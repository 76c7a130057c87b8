//! Which template stands at which ordinal.
//!
//! Listed ordinals belong to their templates. Templates that give only `replicas` take the lowest of the others, in
//! list order. A workload without ordinals is laid out the same way, from 0, for previews and quotas.

use podsmith_api::{PodSet, Workload};

use super::List;

/// A list, laid over the ordinals from `start` up.
#[derive(Clone, Copy)]
pub struct Layout<'a> {
    list: &'a List,
    start: u64,
}

impl List {
    pub fn layout(&self, start: u32) -> Layout<'_> {
        Layout { list: self, start: start.into() }
    }

    /// The layout over a workload's own ordinals.
    pub fn over(&self, workload: &Workload) -> Layout<'_> {
        self.layout(workload.first_ordinal())
    }
}

impl Layout<'_> {
    /// The index of the template that has this ordinal.
    pub fn template_at(self, ordinal: u32) -> Option<usize> {
        let listed = &self.list.listed;
        let candidate = listed.get(listed.partition_point(|(span, _)| span.last < ordinal));
        if let Some((_, index)) = candidate.filter(|(span, _)| span.first <= ordinal) {
            return Some(*index);
        }
        let mut rank = u64::from(ordinal).checked_sub(self.start)? - self.listed_below(ordinal.into());
        self.counted().position(|count| rank.checked_sub(count).map(|rest| rank = rest).is_none())
    }

    /// How many of the first `pods` each template gets.
    pub fn counts(self, pods: u32) -> Vec<u32> {
        let end = self.start + u64::from(pods);
        let mut free = u64::from(pods) - self.listed_below(end);
        let share = |(template, counted): (&super::Template, u64)| {
            let taken = counted.min(free);
            free -= taken;
            let listed: u64 = template.ordinals.iter().map(|span| span.within(self.start, end)).sum();
            u32::try_from(taken + listed).unwrap_or(pods)
        };
        self.list.templates.iter().zip(self.counted()).map(share).collect()
    }

    /// How many pods the list needs of a workload that has `pods`. Listed ordinals beyond those need none.
    pub fn demand(self, pods: u32) -> u64 {
        self.listed_below(self.start + u64::from(pods)) + self.counted().sum::<u64>()
    }

    /// The position of the first pod that has a template, or with `None` of the first that has none.
    pub fn first_position(self, template: Option<usize>) -> Option<u32> {
        let ordinal = match template.and_then(|index| Some((index, self.list.templates.get(index)?))) {
            Some((index, template)) if template.replicas > 0 => self.free_ordinal(self.counted().take(index).sum()),
            Some((_, template)) => {
                let span = template.ordinals.iter().find(|span| u64::from(span.last) >= self.start)?;
                self.start.max(span.first.into())
            }
            None => self.free_ordinal(self.counted().sum()),
        };
        u32::try_from(ordinal).ok().and_then(|_| u32::try_from(ordinal - self.start).ok())
    }

    /// One shape for each template that some pod could get, and one for the base.
    pub fn pod_sets(self, pods: u32) -> Vec<PodSet> {
        let counts = self.counts(pods);
        let base = (None, pods - counts.iter().sum::<u32>());
        let pod_set = |(template, count)| Some(PodSet { position: self.first_position(template)?, count });
        counts
            .into_iter()
            .enumerate()
            .map(|(index, count)| (Some(index), count))
            .chain([base])
            .filter_map(pod_set)
            .collect()
    }

    fn counted(self) -> impl Iterator<Item = u64> {
        self.list.templates.iter().map(|template| template.replicas.into())
    }

    fn listed_below(self, end: u64) -> u64 {
        self.list.listed.iter().map(|(span, _)| span.within(self.start, end)).sum()
    }

    /// The unlisted ordinal that has `rank` unlisted ones below it.
    fn free_ordinal(self, rank: u64) -> u64 {
        self.list.listed.iter().fold(self.start + rank, |ordinal, (span, _)| {
            if u64::from(span.first) <= ordinal { ordinal + span.within(self.start, u64::MAX) } else { ordinal }
        })
    }
}
