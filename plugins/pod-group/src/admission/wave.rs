//! Chooses a pod's wave, for a scheduler whose groups cannot be resized and whose pods cannot change their group.

use podsmith_api::Result;

use super::candidate::Candidate;
use crate::backend::GroupApi;
use crate::gang::{Gang, wave_name, wave_number};
use crate::keys::{GANG, WAVE};
use crate::member::{MEMBERS, Member, Stage, Subset, is_gated};

pub fn choose(candidate: &Candidate<'_>, gang: &Gang, api: &dyn GroupApi) -> Result<String> {
    let (pod, context) = (candidate.request.pod, candidate.request.context);
    if let Some(earlier) = pod.get(&WAVE).filter(|_| is_gated(pod) && pod.get(&GANG) == Some(&gang.id)) {
        return Ok(earlier.to_owned());
    }
    let groups = context.cluster.indexed(api.source(), context.namespace, &gang.id)?;
    let wave_of = |member: &Member| member.wave.as_ref().map(|wave| wave.name.to_string());
    // A wave gets its group only once all of its pods exist, so one without a group still takes pods.
    let gated = context.cluster.indexed(&MEMBERS, context.namespace, &Subset::Gated.of(&gang.id))?;
    let mut gated_waves = gated.iter().filter_map(|member| wave_of(member));
    if let Some(open) = gated_waves.find(|wave| groups.iter().all(|group| *group.name != **wave)) {
        return Ok(open);
    }
    let Some(latest) = groups.iter().max_by_key(|group| wave_number(&gang.id, &group.name)) else {
        return Ok(gang.id.clone());
    };
    let mut members = context.cluster.indexed(&MEMBERS, context.namespace, &gang.id)?;
    members.retain(|member| member.was_placed || member.stage.is_active());
    let others = members.extract_if(.., |member| wave_of(member).as_deref() != Some(&latest.name));
    let others = others.filter(|member| member.stage.is_active()).count();
    let is_pending = !members.is_empty() && members.iter().all(|member| member.stage == Stage::Waiting);
    let capacity = api.minimum(latest) as usize;
    // A replacement or a surplus pod joins the wave that still waits. The pods of a scale-up do not.
    let is_scale_up = candidate.minimum(gang, None)?.is_none_or(|minimum| minimum as usize > capacity + others);
    Ok(if is_pending && !latest.is_deleting && (members.len() < capacity || !is_scale_up) {
        latest.name.to_string()
    } else {
        wave_name(&gang.id, wave_number(&gang.id, &latest.name).saturating_add(1))
    })
}
