//! Writes a pod's group on the pod.

use podsmith_api::{Patch, Result};

use super::candidate::{Candidate, workload_of};
use super::{gate, wave};
use crate::backend::{GroupApi, GroupSpec, PodShape, Resizing};
use crate::gang::{Gang, Scope};
use crate::keys::{GANG, GANG_OWNER, MARKS, MIN_MEMBERS, QUEUE, TIMEOUT, WAVE, WAVE_SIZE};

pub fn join(candidate: &Candidate<'_>, gang: &Gang, api: Option<&dyn GroupApi>, patch: &mut Patch) -> Result<()> {
    let (backend, pod) = (candidate.scheduler.backend, candidate.request.pod);
    match api.filter(|api| api.resizing() == Resizing::Never && backend.group_key().is_none()) {
        Some(api) => {
            let wave = wave::choose(candidate, gang, api)?;
            backend.join(&wave, patch);
            patch.set_key(&WAVE, wave);
        }
        None => {
            backend.join(gang.group(), patch);
            // The controller chooses the wave. A pod that was copied from another must not keep that one's.
            [WAVE, WAVE_SIZE].iter().filter(|key| pod.get(key).is_some()).for_each(|key| patch.remove(key.field()));
        }
    }
    patch.set_key(&GANG, &gang.id);
    record_custom_owner(candidate, gang, patch);
    if backend.pods_carry_size() {
        set_size(candidate, gang, api, patch)?;
    }
    if api.is_none() {
        describe_group(candidate, gang, patch)?;
    }
    Ok(())
}

/// For a group that someone else creates. Its name may be on the pod's workload, and has to reach the pod.
pub fn leave_to_author(candidate: &Candidate<'_>, gang: &Gang, patch: &mut Patch) {
    let (backend, pod) = (candidate.scheduler.backend, candidate.request.pod);
    if backend.group_of(pod) != Some(gang.group()) {
        backend.join(gang.group(), patch);
    }
    // An operator's webhook may have named its own group since podsmith's first invocation.
    if pod.get(&GANG).is_some() {
        gate::remove(pod, patch);
        MARKS.iter().for_each(|key| patch.remove(key.field()));
    }
}

/// The controller reads a custom owner only for a gang that is that owner. Any other pod gets a copy of its keys.
fn record_custom_owner(candidate: &Candidate<'_>, gang: &Gang, patch: &mut Patch) {
    let Some(owner) = &candidate.custom_owner else { return };
    if gang.scope == Scope::CustomOwner {
        let resource = owner.resource();
        patch.set_key(&GANG_OWNER, [&resource.api_version(), resource.kind, owner.object().name()].join("/"));
    } else if workload_of(candidate.request.pod).is_none() {
        for (key, value) in [MIN_MEMBERS, QUEUE, TIMEOUT].iter().filter_map(|key| Some((key, owner.get(key)?))) {
            patch.set_if_absent(key.field(), value);
        }
    }
}

/// Writes the minimum on the pod, for a scheduler that creates a missing group from that.
fn set_size(candidate: &Candidate<'_>, gang: &Gang, api: Option<&dyn GroupApi>, patch: &mut Patch) -> Result<()> {
    let (Some(key), pod) = (candidate.scheduler.backend.size_key(), candidate.request.pod) else { return Ok(()) };
    let must_stay = || {
        pod.get(&GANG) == Some(&gang.id)
            // A pod whose label no longer matches the selector would be disowned and replaced, for ever.
            || candidate.owner.as_ref().is_some_and(|owner| owner.direct().selects_by(key.name))
            || (gang.scope.waits_for_number() && workload_of(pod).is_none())
    };
    if (pod.get(&key).is_none() || !must_stay())
        && let Some(minimum) = candidate.minimum(gang, api)?
    {
        patch.set_key(&key, minimum.to_string());
    }
    Ok(())
}

/// Assumes that all members are like this pod. The controller corrects that before it removes the gate.
fn describe_group(candidate: &Candidate<'_>, gang: &Gang, patch: &mut Patch) -> Result<()> {
    let (scheduler, request) = (candidate.scheduler, candidate.request);
    let shape = PodShape::new(request.pod, request.context.cluster.requests_of(request.pod)?);
    let spec = GroupSpec {
        minimum: candidate.minimum(gang, None)?.unwrap_or(1),
        settings: candidate.intent().settings.or(scheduler.defaults.clone()),
        ..GroupSpec::default()
    };
    scheduler.backend.describe_group(&spec, &[(&shape, spec.minimum)], &shape, patch);
    Ok(())
}
