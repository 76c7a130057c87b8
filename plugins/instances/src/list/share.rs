//! How many of a workload's pods each template gets, from `replicas`, `minReplicas` and `maxReplicas`.
//!
//! Pods are handed out one at a time, in a fixed order that repeats every 100 pods. So one more pod never takes one
//! from another template, and scaling needs no eviction.

use podsmith_api::{Refusal, path};
use serde_json::Value;

use super::ordinals::{self, HIGHEST};

const CYCLE: u8 = 100;

/// A percentage of the pods, within bounds. A fixed count has no percentage, and is both of its bounds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Share {
    pub percent: u8,
    pub min: u32,
    pub max: u32,
}

impl Share {
    pub fn fixed(count: u32) -> Self {
        Self { percent: 0, min: count, max: count }
    }

    /// `None` if `replicas` is not a percentage.
    pub fn read_percentage(
        replicas: Option<&Value>,
        min: Option<&Value>,
        max: Option<&Value>,
    ) -> Result<Option<Self>, Refusal> {
        let Some(digits) = replicas.and_then(|replicas| replicas.as_str()?.trim().strip_suffix('%')) else {
            let Some(field) = min.map(|_| "minReplicas").or(max.map(|_| "maxReplicas")) else { return Ok(None) };
            let fix = "write replicas as a percentage such as 30%, or remove it";
            return Err(Refusal::new(path![field], "only limits a percentage", fix));
        };
        let percent = ordinals::number(&digits.into()).and_then(|percent| u8::try_from(percent).ok());
        let percent = percent.filter(|percent| *percent <= CYCLE).ok_or_else(|| {
            Refusal::new(path!["replicas"], "is not a whole percentage", "write one from 0% to 100%, such as 30%")
        })?;
        let bound = |field, value: Option<&Value>, default| {
            value.map_or(Some(default), ordinals::number).ok_or_else(|| not_a_count(field))
        };
        let (min, max) = (bound("minReplicas", min, 0)?, bound("maxReplicas", max, HIGHEST)?);
        if min > max {
            let problem = format!("is {min}, which is more than maxReplicas, {max}");
            return Err(Refusal::new(path!["minReplicas"], problem, "lower it, or raise maxReplicas"));
        }
        Ok(Some(if percent == 0 { Self::fixed(min) } else { Self { percent, min, max } }))
    }
}

pub fn not_a_count(field: &'static str) -> Refusal {
    let or_percentage = if field == "replicas" { ", or a percentage such as 30%" } else { "" };
    Refusal::new(path![field], "is not a count", format!("write a whole number from 0 to {HIGHEST}{or_percentage}"))
}

/// The shares of a list's templates. The base has what they leave.
#[derive(Debug, Default)]
pub struct Split {
    shares: Vec<Share>,
    /// For each of the first 100 sizes, how many pods each percentage gives. Empty if there is no percentage.
    cycle: Vec<Vec<u8>>,
}

impl Split {
    /// The percentages have to add up to at most 100.
    pub fn new(shares: Vec<Share>) -> Self {
        let mut percents: Vec<_> = shares.iter().map(|share| i64::from(share.percent)).collect();
        let of_templates: i64 = percents.iter().sum();
        percents.push(i64::from(CYCLE) - of_templates);
        Self { shares, cycle: if of_templates == 0 { Vec::new() } else { cycle(&percents) } }
    }

    pub fn has_percentages(&self) -> bool {
        !self.cycle.is_empty()
    }

    /// Whether the percentages leave nothing for the base.
    pub fn takes_all(&self) -> bool {
        self.shares.iter().map(|share| u32::from(share.percent)).sum::<u32>() == u32::from(CYCLE)
    }

    /// How many pods the fixed counts and the minimums need.
    pub fn minimum(&self) -> u64 {
        self.shares.iter().map(|share| u64::from(share.min)).sum()
    }

    /// How many of `pods` each template gets. Fixed counts and minimums are served first, in list order, and the
    /// percentages shrink together to make room for them.
    pub fn counts(&self, mut pods: u64) -> Vec<u64> {
        if !self.has_percentages() || pods <= self.minimum() {
            let take = |share: &Share| {
                let taken = pods.min(share.min.into());
                pods -= taken;
                taken
            };
            return self.shares.iter().map(take).collect();
        }
        let is_too_many = |size| self.bounded(size).sum::<u64>() > pods;
        let size = if is_too_many(pods) { first_where(pods, is_too_many).unwrap_or(1) - 1 } else { pods };
        self.bounded(size).collect()
    }

    /// Each template's percentage of `size`, within its bounds.
    fn bounded(&self, size: u64) -> impl Iterator<Item = u64> {
        let (cycles, rest) = (size / u64::from(CYCLE), &self.cycle[(size % u64::from(CYCLE)) as usize]);
        self.shares.iter().zip(rest).map(move |(share, rest)| {
            (cycles * u64::from(share.percent) + u64::from(*rest)).clamp(share.min.into(), share.max.into())
        })
    }
}

/// Tijdeman's solution to the chairman assignment problem. With `k` parts, it keeps each within `1 - 1/(2k - 2)` pods
/// of its exact share at every size. Two parts are within half a pod, so during a rollout the two revisions together
/// are within one.
fn cycle(percents: &[i64]) -> Vec<Vec<u8>> {
    let parts = percents.iter().filter(|percent| **percent > 0).fold(0, |count, _| count + 1);
    let (scale, whole) = (i64::max(2 * parts - 2, 2), i64::from(CYCLE));
    let mut counts = vec![0_u8; percents.len()];
    let step = |size: i64| {
        let before = counts.clone();
        let count = |part: usize| i64::from(before[part]);
        let is_behind = |part: &usize| (percents[*part] * size - whole * count(*part)) * scale >= whole;
        // The size at which a part would fall too far behind is this, divided by its percentage.
        let due = |part: usize| (count(part) + 1) * scale - 1;
        let by_deadline = |a: &usize, b: &usize| (due(*a) * percents[*b]).cmp(&(due(*b) * percents[*a]));
        if let Some(part) = (0..percents.len()).filter(is_behind).min_by(by_deadline) {
            counts[part] += 1;
        }
        before
    };
    (1..=whole).map(step).collect()
}

/// The lowest number up to `last` for which a condition holds, given that it then holds for all higher ones.
pub fn first_where(last: u64, holds: impl Fn(u64) -> bool) -> Option<u64> {
    let (mut low, mut high) = (0, last);
    while low < high {
        let middle = low.midpoint(high);
        if holds(middle) { high = middle } else { low = middle + 1 }
    }
    holds(low).then_some(low)
}
