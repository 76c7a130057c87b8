//! What `podsmith status` says about gangs.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use podsmith_api::{Cluster, Object};
use podsmith_control::{Change, Context, Error, Finding, ReconcileKey};
use serde_json::Value;

use super::members::GangMembers;
use super::plan::Plan;
use crate::backend::{GroupApi, Resizing};
use crate::config::{Scheduler, Schedulers};
use crate::keys::{MANAGED_BY, PODSMITH};
use crate::member::{MEMBERS, Seconds, Stage};

/// Longer than a change of leader takes.
const LONGEST_NORMAL_WAIT_SECONDS: i64 = 30;

pub async fn inspect(schedulers: &Schedulers, context: &Context) -> Result<Vec<Finding>, Error> {
    let cached = context.cached();
    let mut findings = gated_pods(schedulers, &cached, context).await?;
    let apis = schedulers.iter().flat_map(|scheduler| scheduler.backend.group_apis());
    for api in apis.map(|api| (api.resource(), *api)).collect::<BTreeMap<_, _>>().into_values() {
        findings.extend(duplicates(api, &cached, context).await?);
    }
    Ok(findings)
}

async fn gated_pods(schedulers: &Schedulers, cached: &[Change], context: &Context) -> Result<Vec<Finding>, Error> {
    let mut gangs = BTreeMap::new();
    for (namespace, pod) in cached.iter().filter_map(|change| Some((&change.namespace, change.of(&MEMBERS)[1].take()?)))
    {
        let is_old =
            |created: Seconds| Timestamp::now().as_second() - i64::from(created.get()) > LONGEST_NORMAL_WAIT_SECONDS;
        if pod.gate.is_some() && pod.created.is_some_and(is_old) {
            *gangs.entry((namespace, pod.group.clone(), pod.scheduler.clone())).or_insert(0) += 1;
        }
    }
    let mut findings = Vec::new();
    for ((namespace, group, scheduler), pods) in gangs {
        let scheduler = schedulers.get(&scheduler);
        let is_expected = |cluster: Cluster<'_>| {
            scheduler.map_or(Ok(false), |scheduler| waits_for_pods(schedulers, scheduler, namespace, &group, cluster))
        };
        let waiting = format!("the gang {namespace}/{group} has {pods} gated pods");
        findings.push(match context.read(is_expected).await? {
            true => Finding::Note(format!("{waiting}, which wait for more members, or for an earlier wave to start")),
            false => {
                Finding::Problem(format!("{waiting}, because its PodGroup is not written; see its workload's events"))
            }
        });
    }
    Ok(findings)
}

/// Whether a gang's gates are on for want of other pods, which happens only with a scheduler that has waves.
fn waits_for_pods(
    schedulers: &Schedulers,
    scheduler: &Scheduler,
    namespace: &str,
    group: &str,
    cluster: Cluster<'_>,
) -> podsmith_api::Result<bool> {
    let api = scheduler.backend.group_api(cluster)?;
    if api.is_some_and(|api| api.resizing() == Resizing::Free) {
        return Ok(false);
    }
    let (key, pods) =
        (ReconcileKey::new(scheduler.backend.family(), namespace, group), cluster.indexed(&MEMBERS, namespace, group)?);
    let members = GangMembers::find(schedulers, &key, &pods, cluster)?;
    let has_pending_wave = pods.iter().any(|pod| pod.stage == Stage::Waiting && pod.gate.is_none());
    Ok(has_pending_wave || members.active_pods() < Plan::new(&members, scheduler, api, &[], cluster)?.spec.minimum)
}

/// Groups that the scheduler's own controller created beside podsmith's.
async fn duplicates(api: &dyn GroupApi, cached: &[Change], context: &Context) -> Result<Vec<Finding>, Error> {
    let duplicate = |change: &Change| {
        let group = change.of(api.source())[1].take()?;
        Some((change.namespace.clone(), api.duplicate(&group.owner.as_ref()?.uid)?))
    };
    let possible: Vec<_> = cached.iter().filter_map(duplicate).collect();
    if possible.is_empty() {
        return Ok(Vec::new());
    }
    let name = |json: Value| Some((Object::new(&json).namespace().to_owned(), Object::new(&json).name().to_owned()));
    let theirs = context.client().at(api.resource(), "").list(&format!("{MANAGED_BY}!={PODSMITH}"), name).await?;
    let theirs: BTreeSet<_> = theirs.into_iter().collect();
    let found =
        possible.into_iter().filter(|(namespace, (name, _))| theirs.contains(&(namespace.clone(), name.clone())));
    let describe = |(namespace, (name, fix))| {
        Finding::Problem(format!("the scheduler made a second PodGroup, {namespace}/{name}, which holds quota; {fix}"))
    };
    Ok(found.map(describe).collect())
}
