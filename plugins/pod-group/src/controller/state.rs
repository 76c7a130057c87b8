//! What the controller remembers about a gang. Losing it costs a read, a repeated event or a repeated write.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

/// How often to look at what no watch shows: a custom owner, someone else's group, and pods outside their gang.
pub const POLL_INTERVAL: Duration = Duration::from_secs(15);

#[derive(Default, PartialEq)]
pub struct GangState {
    /// The reasons of the warnings that have been recorded and still hold.
    pub reported: Vec<&'static str>,
    /// The uids of pods whose gates are removed, while the cache still shows them gated.
    pub released: HashSet<Box<str>>,
    /// A hash of the workloads' generations when they and the group were last read live. A write clears it.
    pub verified: Option<u64>,
    /// When the minimum was last raised.
    pub raised_at: Option<Instant>,
    /// A hash of the pods that were waiting when the group was last created.
    pub created_for: Option<u64>,
    /// A hash of a patch that the API server accepted and that changed nothing.
    pub ignored_patch: Option<u64>,
    /// By owner: how many of its pods were outside the gang, and when they were counted.
    pub outsiders: HashMap<String, (u32, Instant)>,
    /// How often the group has been touched to make the scheduler retry, and when last.
    pub touched: Option<(u32, Instant)>,
}
