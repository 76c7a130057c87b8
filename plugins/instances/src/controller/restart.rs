//! Checks that evicting a pod would give it its template.

use podsmith_api::resources::POD;
use podsmith_api::{Pod, WorkloadKind};
use podsmith_control::eviction::{Allowed, dry_run_replacement, evict, replacement};
use podsmith_control::{ApiError, Client};

use super::goal::Goal;
use super::running::Running;
use crate::keys::{RECORD, TEMPLATE};
use crate::member::Member;

/// Creates a pod's replacement as a dry run, and checks that it would have its goal.
pub async fn try_replacement(client: &Client, goal: &Goal, pod: &Running, old: Pod<'_>) -> Result<Allowed, ApiError> {
    let pods = client.at(POD, old.namespace());
    let name = goal.template().and_then(|template| template.instance_name());
    if let Some(name) = name.filter(|name| *name != old.name())
        && let Some(holder) = pods.get(name).await?
    {
        let member = Member::new(Pod::new(&holder));
        // A ReplicaSet leaves its failed pods where they are.
        if !member.finished || member.owner_uid != pod.member.owner_uid {
            return Ok(Err(format!("another pod has the name {name}")));
        }
        if let Err(reason) = evict(client, Pod::new(&holder), false).await? {
            return Ok(Err(reason));
        }
    }
    let mut replacement = replacement(&goal.owner, goal.position(&pod.member));
    if goal.owner.direct().kind() != WorkloadKind::StatefulSet {
        replacement["metadata"]["labels"][TEMPLATE.name] = goal.name().into();
    }
    Ok(dry_run_replacement(client, &replacement, old).await?.and_then(|admitted| match admitted {
        Some(admitted) if Pod::new(&admitted).get(&RECORD).unwrap_or_default() != goal.record.to_string() => {
            Err(format!("pod {} stays, because admission does not give its replacement the new values", old.name()))
        }
        _ => Ok(()),
    }))
}
