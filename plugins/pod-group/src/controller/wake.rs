//! Has the scheduler look again at pods that it set aside before their siblings existed.
//!
//! In a scale-up, coscheduling rejects the first new pods for want of the rest. While some of the gang run, only a change
//! to the group makes it try those again, and the later pods wait for them in vain.

use std::time::{Duration, SystemTime};

use podsmith_api::Resource;
use podsmith_control::{ApiError, Context, ReconcileKey};
use serde_json::json;

use super::memory::Memory;
use super::roster::Roster;
use crate::cache::Group;
use crate::keys::WOKEN_AT;

/// The scheduler may see the change before it sees the last pod, so this is repeated until it has moved on.
pub const EVERY: Duration = Duration::from_secs(3);

pub fn is_needed(roster: &Roster<'_>, group: &Group) -> bool {
    let active = roster.pods.iter().filter(|pod| pod.stage.is_active()).count();
    group.is_ours && active >= group.minimum as usize && roster.pods.iter().any(|pod| pod.lacked_siblings)
}

pub async fn touch(groups: Resource, item: &ReconcileKey, context: &Context, memory: &Memory) -> Result<(), ApiError> {
    if memory.may_wake(item) {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let patch = json!({"metadata": {"annotations": {WOKEN_AT: now.to_string()}}});
        context.client().at(groups, &item.namespace).merge(&item.name, &patch).await?;
    }
    Ok(())
}
