//! Checks of what only a whole workload shows: whether its gang can form.

use podsmith_api::{Error, Key, Path, Refusal, Reply, Result, Workload, WorkloadKind, WorkloadRequest, path};

use super::agreement::{self, Newcomer};
use crate::config::Schedulers;
use crate::gang::{Gang, Scope};
use crate::intent::Intent;
use crate::keys::{POD_GROUP, USER_KEYS};
use crate::metadata::{Metadata, custom_owner_of};
use crate::size::{PodCounts, first_wave_of_rollout, is_one_at_a_time};

const WHOLE_ROLLOUT: &str = "use strategy.type: Recreate, or maxSurge: 100%";

pub fn check_workload(schedulers: &Schedulers, request: &WorkloadRequest<'_>, reply: &mut Reply) -> Result<()> {
    let (workload, owner) = (request.workload, request.owner);
    let custom_owner = custom_owner_of(owner, request.context.cluster)?;
    let Some((scheduler, gang)) = Gang::of_template(schedulers, owner, custom_owner.as_ref()) else { return Ok(()) };
    let metadata = Metadata::of_template(owner, custom_owner.as_ref());
    let intent = Intent::read(scheduler.backend, metadata);
    // The preview of its pods reports invalid values, and checks a DaemonSet or a custom owner.
    let is_checked_here = gang.scope == Scope::Workload || gang.scope.is_shared();
    if !is_checked_here || workload.kind() == WorkloadKind::DaemonSet || !intent.mistakes.is_empty() {
        return Ok(());
    }
    let full = PodCounts::of(owner, 0).full;
    check_order(workload, &gang, &intent, reply)?;
    if gang.scope.is_shared() {
        check_joining(request, &intent, reply);
        let newcomer =
            Newcomer { scheduler, gang: &gang, intent: &intent, workload: Some(workload), pod: metadata.pod };
        let checked = agreement::check_workload(schedulers, &newcomer, owner, request.old, request.context, reply);
        return checked.map_err(|error| match error {
            Error::Refused(refusals) => {
                let keys: Vec<_> = USER_KEYS.into_iter().chain(scheduler.backend.size_key()).collect();
                let moved = |it: Refusal| Refusal { field: as_written(workload, &keys, &it.field), ..it };
                Error::Refused(refusals.into_iter().map(moved).collect())
            }
            other => other,
        });
    }
    let asked = intent.minimum().of(full);
    if let Some((key, _)) = intent.stated.filter(|_| asked > full && full > 0) {
        let key = key.name;
        reply.warn(format!(
            "{key} is {asked}, but there are only {full} pods at once; the minimum is clamped to {full}"
        ));
    }
    if workload.kind() == WorkloadKind::Deployment {
        let (minimum, first_wave) = (asked.min(full), first_wave_of_rollout(workload));
        if first_wave < minimum {
            reply.warn(format!(
                "a rolling update starts {first_wave} of the {minimum} pods without the rest; \
                 to keep it all-or-nothing, {WHOLE_ROLLOUT}"
            ));
        }
    }
    Ok(())
}

/// A StatefulSet that waits for each pod to be ready never has two waiting for the scheduler.
fn check_order(workload: &Workload, gang: &Gang, intent: &Intent, reply: &mut Reply) -> Result<(), Refusal> {
    let replicas = workload.replicas();
    // One pod of a shared gang, such as its launcher, has nothing to wait for.
    if !is_one_at_a_time(workload) || (gang.scope.is_shared() && replicas <= 1) {
        return Ok(());
    }
    let fix = "set podManagementPolicy: Parallel";
    match intent.stated.map(|(key, minimum)| (key.name, minimum.of(replicas))) {
        Some((key, minimum @ 2..)) => {
            let problem =
                format!("OrderedReady makes one pod at a time, so the {minimum} that {key} asks for never form");
            return Err(Refusal::new(path!["spec", "podManagementPolicy"], problem, fix));
        }
        None if replicas > 1 => {
            let effect = if gang.scope.is_shared() { "only one counts toward the gang" } else { "its minimum is 1" };
            reply.warn(format!("OrderedReady makes one pod at a time, so {effect}; for all {replicas}, {fix}"));
        }
        _ => {}
    }
    Ok(())
}

/// The old pods of a Deployment that is only now joining a gang do not count toward the gang's number.
fn check_joining(request: &WorkloadRequest<'_>, intent: &Intent, reply: &mut Reply) {
    let workload = request.workload;
    let joins = request.old.is_some_and(|old| old.template().get(&POD_GROUP) != workload.template().get(&POD_GROUP));
    if joins && workload.kind() == WorkloadKind::Deployment && intent.number().is_some() {
        let (first_wave, replicas) = (first_wave_of_rollout(workload), workload.replicas());
        if first_wave < replicas {
            reply.warn(format!(
                "this rolling update brings only {first_wave} of {replicas} pods into the gang, which may then wait for ever; \
                 {WHOLE_ROLLOUT}"
            ));
        }
    }
}

/// Where a field of the pod stands in the workload.
fn as_written(workload: &Workload, keys: &[Key], field: &Path) -> Path {
    let is_on_workload = keys.iter().any(|key| key.field() == *field && workload.template().get(key).is_none());
    if is_on_workload { field.clone() } else { workload.kind().template_path().join(field) }
}
