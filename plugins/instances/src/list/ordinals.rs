//! Ordinals and counts as users write them. Ranges stay ranges, so a wide one costs nothing.

use podsmith_api::{Path, Refusal, path};
use serde_json::Value;

/// Kubernetes keeps ordinals and replica counts in 32 signed bits.
pub const HIGHEST: u32 = i32::MAX.unsigned_abs();

/// The ordinals from `first` to `last`, both included.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct OrdinalRange {
    pub first: u32,
    pub last: u32,
}

impl OrdinalRange {
    /// How many of its ordinals are at least `from` and below `to`.
    pub fn within(self, from: u64, to: u64) -> u64 {
        (u64::from(self.last) + 1).min(to).saturating_sub(u64::from(self.first).max(from))
    }

    pub fn len(self) -> u64 {
        self.within(0, u64::MAX)
    }
}

/// Reads `[0, "2-4"]`, or one such entry alone, into sorted ranges that neither touch nor overlap.
pub fn ranges(value: &Value) -> Result<Vec<OrdinalRange>, Refusal> {
    let mut ranges = match value {
        Value::Array(list) if list.is_empty() => {
            return Err(Refusal::new(path!["ordinals"], "is empty", "list some, or write replicas: 0 in its place"));
        }
        Value::Array(list) => {
            let read = |(index, entry)| range(entry, path!["ordinals", index]);
            list.iter().enumerate().map(read).collect::<Result<Vec<_>, _>>()?
        }
        one => vec![range(one, path!["ordinals"])?],
    };
    ranges.sort_unstable();
    ranges.dedup_by(|next, kept| {
        let joins = next.first <= kept.last.saturating_add(1);
        if joins {
            kept.last = kept.last.max(next.last);
        }
        joins
    });
    Ok(ranges)
}

/// The lowest `count` ordinals of sorted ranges.
pub fn lowest(ranges: Vec<OrdinalRange>, mut count: u32) -> Vec<OrdinalRange> {
    let take = |range: OrdinalRange| {
        let last = range.last.min(range.first.saturating_add(count.checked_sub(1)?));
        count -= last - range.first + 1;
        Some(OrdinalRange { last, ..range })
    };
    ranges.into_iter().map_while(take).collect()
}

/// A whole number up to [`HIGHEST`], with or without quotes.
pub fn number(value: &Value) -> Option<u32> {
    bounded(whole(value)?)
}

fn bounded(number: u64) -> Option<u32> {
    u32::try_from(number).ok().filter(|number| *number <= HIGHEST)
}

fn whole(value: &Value) -> Option<u64> {
    value.as_str().map_or(value.as_u64(), digits)
}

/// More digits than fit give the largest number, so that they are refused as too high.
fn digits(text: &str) -> Option<u64> {
    let text = text.trim();
    (!text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())).then(|| text.parse().unwrap_or(u64::MAX))
}

fn range(value: &Value, field: Path) -> Result<OrdinalRange, Refusal> {
    let ends = match value.as_str().and_then(|text| text.split_once('-')) {
        Some((first, last)) => digits(first).zip(digits(last)),
        None => whole(value).map(|only| (only, only)),
    };
    let Some((first, last)) = ends else {
        let problem = format!("{:.64} is not an ordinal", value.to_string());
        return Err(Refusal::new(field, problem, "write a number such as 3, or a range such as \"2-4\""));
    };
    let Some((first, last)) = bounded(first).zip(bounded(last)) else {
        let problem = format!("{:.64} goes beyond {HIGHEST}, the highest ordinal in Kubernetes", value.to_string());
        return Err(Refusal::new(field, problem, "write that number or a lower one"));
    };
    if first > last {
        return Err(Refusal::new(field, format!("{first}-{last} runs backwards"), format!("write \"{last}-{first}\"")));
    }
    Ok(OrdinalRange { first, last })
}
