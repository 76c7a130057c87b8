//! A group's minimum, from its members.

use crate::intent::{LARGEST, MinMembers};

/// One workload's share of a gang, or one bare pod's.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Part {
    /// How many of its pods it wants placed together.
    pub asked: u32,
    /// How many unfinished pods it will have in the group, even if no more are scheduled.
    pub present: u32,
}

impl Part {
    /// A pod on its own.
    pub const POD: Self = Self { asked: 1, present: 1 };

    /// From what is asked of `full` pods.
    pub fn new(minimum: MinMembers, full: u32, present: u32) -> Self {
        Self { asked: minimum.of(full).clamp(1, full.max(1)), present }
    }
}

/// The counts from which a gang's minimum is computed.
#[derive(Debug, Clone, Default)]
pub struct GangCounts {
    pub parts: Vec<Part>,
    /// The total that the members state, including members that do not exist yet.
    pub stated: Option<u32>,
    /// How many of that total have succeeded, or run outside the group.
    pub finished: u32,
    /// Succeeded pods that the scheduler counts toward the minimum.
    pub counted_succeeded: u32,
}

/// A group's minimum.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Minimum {
    /// As the scheduler counts.
    pub members: u32,
    /// How many of those still need resources.
    pub unfinished: u32,
    /// How many of those no present member will bring.
    pub missing: u32,
}

impl GangCounts {
    pub fn minimum(&self) -> Minimum {
        let sum = |of: fn(&Part) -> u32| self.parts.iter().map(of).fold(0, u32::saturating_add);
        let present = sum(|part| part.present);
        let (asked, unfinished) = match self.stated {
            Some(stated) => (stated, stated.saturating_sub(self.finished).max(present.min(stated))),
            None => (sum(|part| part.asked), sum(|part| part.asked.min(part.present))),
        };
        Minimum {
            members: unfinished.saturating_add(self.counted_succeeded).min(asked).clamp(1, LARGEST),
            unfinished: unfinished.max(1),
            missing: unfinished.saturating_sub(present),
        }
    }
}
