//! A group's `minResources`.

use std::sync::Arc;

use podsmith_api::cluster::sources::RUNTIME_CLASSES;
use podsmith_api::{Cluster, Error, Owner, Pod, PodSet, Requests, Result, Workload, WorkloadKind};

use super::roster::{Maker, Roster};
use crate::cache::Member;
use crate::size::Demand;

/// The least that `count` of the gang's pods request.
pub fn least_total(roster: &Roster<'_>, count: u32, cluster: Cluster<'_>) -> Result<Requests> {
    let mut demands = vec![of_pods(roster.active_loose())];
    for maker in roster.makers.iter().filter(|maker| maker.width.now > 0) {
        demands.push(of_maker(maker, cluster)?);
    }
    let planned = Demand::least_total(&demands, count);

    // The pods behind a StatefulSet's partition keep their old requests for as long as the user likes.
    if roster.makers.iter().any(keeps_old_pods) {
        let existing = of_pods(roster.pods.iter().map(Arc::as_ref).filter(|pod| pod.stage.is_active()));
        return Ok(planned.least(&Demand::least_total(&[existing], count)));
    }
    Ok(planned)
}

fn of_pods<'a>(pods: impl Iterator<Item = &'a Member>) -> Demand {
    Demand { pod_sets: pods.map(|pod| (pod.requests.clone(), 1)).collect(), at_once: u32::MAX }
}

fn of_maker(maker: &Maker, cluster: Cluster<'_>) -> Result<Demand> {
    let owner = at_its_width(maker);
    let whole = || vec![PodSet { position: 0, count: maker.width.now }];
    let mut pod_sets = Vec::new();
    for pod_set in unless_refused(cluster.pod_sets(&owner), whole)?.into_iter().filter(|pod_set| pod_set.count > 0) {
        let json = unless_refused(cluster.preview(&owner, pod_set.position), || owner.unmutated_pod(pod_set.position))?;
        let pod = Pod::new(&json);
        let mut requests = Requests::of_pod(pod);
        if pod.spec()["overhead"].is_null()
            && let Some(name) = pod.spec()["runtimeClassName"].as_str()
            && let Some(class) = cluster.get(&RUNTIME_CLASSES, "", name)?
        {
            requests.add(&Requests::from_json(&class.overhead));
        }
        pod_sets.push((requests, pod_set.count));
    }
    Ok(Demand { pod_sets, at_once: maker.present().max(1) })
}

/// A ReplicaSet at the size that its Deployment is about to give it.
fn at_its_width(maker: &Maker) -> Owner {
    let direct = maker.owner.direct();
    if direct.kind() != WorkloadKind::ReplicaSet || direct.replicas() >= maker.width.now {
        return maker.owner.clone();
    }
    let mut json = direct.object().json().clone();
    if let Some(spec) = json.get_mut("spec").and_then(|spec| spec.as_object_mut()) {
        spec.insert("replicas".into(), maker.width.now.into());
    }
    Owner::new(Arc::new(Workload::new(direct.kind(), json)), maker.owner.parent().cloned())
}

fn keeps_old_pods(maker: &Maker) -> bool {
    let workload = maker.owner.direct();
    let (strategy, status) = (&workload.spec()["updateStrategy"], workload.status());
    status["currentRevision"] != status["updateRevision"]
        && (strategy["type"] == "OnDelete" || strategy["rollingUpdate"]["partition"].as_u64() > Some(0))
}

/// A plugin that would refuse the next pod says so itself. The pods that exist still need their group.
fn unless_refused<T>(result: Result<T>, fallback: impl FnOnce() -> T) -> Result<T> {
    match result {
        Err(Error::Refused(_)) => Ok(fallback()),
        other => other,
    }
}
