//! Checks a list against its workload, so that a mistake fails at `kubectl apply`.

use podsmith_api::{Error, Key, Owner, Path, Refusal, Reply, Result, Workload, WorkloadKind, WorkloadRequest};
use serde_json::Value;

use super::claim_edit::{SetVersion, check_claims};
use super::reassignment::check_reassignment;
use crate::Instances;
use crate::base::Base;
use crate::keys::{INSTANCES, UPDATE, WRITTEN_ON_PODS};
use crate::list::{List, refuse};
use crate::overlay::{Overlay, check_cost};
use crate::rank::has_ranked_pods;
use crate::setting::PodField;
use crate::update_request::{list_text, request_update_on_edit};

pub fn check_workload(plugin: &Instances, request: &WorkloadRequest<'_>, reply: &mut Reply) -> Result<()> {
    let workload = request.workload;
    let mut refusals = check_keys(workload);
    if has_ranked_pods(workload) {
        // The list covers more than this workload's pods. The preview checks it as it does for a custom resource.
        return Error::unless_empty(refusals);
    }
    if let Some(text) = request.intent(&INSTANCES) {
        let found = match plugin.lists.get(text) {
            Ok(list) => match check_list(plugin, &list, request, reply) {
                refusals if refusals.is_empty() => check_edit(plugin, &list, request, reply)?,
                refusals => refusals,
            },
            Err(Error::Refused(refusals)) => refusals,
            Err(other) => return Err(other),
        };
        refusals
            .extend(found.into_iter().map(|refusal| Refusal { field: written_at(workload, &INSTANCES), ..refusal }));
    }
    request_update_on_edit(workload, request.old, &mut reply.patch);
    Error::unless_empty(refusals)
}

fn check_edit(
    plugin: &Instances,
    list: &List,
    request: &WorkloadRequest<'_>,
    reply: &mut Reply,
) -> Result<Vec<Refusal>> {
    let old_list = request.old.and_then(list_text).and_then(|text| plugin.lists.get(text).ok()).unwrap_or_default();
    let (new, old) =
        (SetVersion { set: request.workload, list }, request.old.map(|set| SetVersion { set, list: &old_list }));
    if let Some(refusal) = old.and_then(|old| check_reassignment(new, old, reply)) {
        return Ok(vec![refusal]);
    }
    if list.templates.iter().all(|template| template.get(PodField::Claims).is_none()) {
        return Ok(Vec::new());
    }
    let refusals = check_claims(new, old, request.context.cluster)?;
    if old.is_some() {
        return Ok(refusals);
    }
    // Refusing a new StatefulSet for the claims that it finds would stop a restore from a backup.
    refusals.iter().for_each(|refusal| reply.warn(format!("{}: {}", INSTANCES.name, refusal.problem)));
    Ok(Vec::new())
}

fn check_keys(workload: &Workload) -> Vec<Refusal> {
    let template = workload.template();
    let marks = WRITTEN_ON_PODS.iter().filter(|mark| template.get(mark).is_some());
    let mut refusals: Vec<_> = marks
        .map(|mark| Refusal::new(written_at(workload, mark), "podsmith writes this on pods", "remove it"))
        .collect();
    if let Some(policy) = template.get(&UPDATE).or(workload.object().get(&UPDATE))
        && !matches!(policy, "auto" | "manual")
    {
        refusals.push(Refusal::new(
            written_at(workload, &UPDATE),
            format!("unknown value {policy:?}"),
            "write auto or manual",
        ));
    }
    refusals
}

fn check_list(plugin: &Instances, list: &List, request: &WorkloadRequest<'_>, reply: &mut Reply) -> Vec<Refusal> {
    let (workload, owner) = (request.workload, request.owner);
    if workload.kind() == WorkloadKind::DaemonSet {
        // The preview checks the rest, as it does for a bare pod.
        reply.warn(format!("{}: a DaemonSet's pods are not counted, so each gets the first template", INSTANCES.name));
        return Vec::new();
    }
    if workload
        .template()
        .get(&INSTANCES)
        .zip(workload.object().get(&INSTANCES))
        .is_some_and(|(one, other)| one != other)
    {
        reply.warn(format!("{} is on the pod template too, and that list is the one that counts", INSTANCES.name));
    }
    if let Err(too_long) = check_cost(list, Base::of(owner)) {
        return vec![too_long];
    }
    list.warnings.iter().for_each(|warning| reply.warn(warning));
    let mut refusals = check_ordinals(list, owner);
    if refusals.is_empty() {
        let (start, pods) = (workload.first_ordinal(), workload.pod_count());
        let old = request.old.and_then(list_text);
        let old_demand = old.and_then(|text| plugin.lists.get(text).ok()).map(|old| old.layout(start).demand(pods));
        // Scaling down is never refused, and neither is a later edit that needs no more pods than before.
        let is_allowed = old_demand >= Some(list.layout(start).demand(pods)) || !states_replicas(request);
        match check_size(list, start, pods, &format!("the {} has", workload.kind()), reply) {
            Some(Refusal { problem, .. }) if is_allowed => reply.warn(format!(
                "{}: {problem}; until it has more, the templates at the end of the list get fewer pods",
                INSTANCES.name
            )),
            too_small => refusals.extend(too_small),
        }
    }
    if workload.kind() == WorkloadKind::CronJob && written_at(workload, &INSTANCES) == INSTANCES.field() {
        let problem = "needs the list to be on each Job";
        refusals.extend(refuse_fallbacks(list, problem, "move the list to spec.jobTemplate.metadata.annotations"));
    }
    refusals.extend((0..list.templates.len()).flat_map(|index| Overlay::new(list, index, Base::of(owner)).conflicts));
    refusals
}

/// Whether the user evidently chose the workload's size, and an autoscaler or the default of 1 did not. The API server
/// fills in that default before admission.
fn states_replicas(request: &WorkloadRequest<'_>) -> bool {
    let workload = request.workload;
    if matches!(workload.kind(), WorkloadKind::Job | WorkloadKind::CronJob) {
        return true;
    }
    if workload.spec()["replicas"].is_null() {
        return false;
    }
    let applied = workload.object().annotation("kubectl.kubernetes.io/last-applied-configuration");
    let applied: Value = applied.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
    let is_set_now = request.old.is_none_or(|old| old.replicas() != workload.replicas());
    // In a file, nothing has filled in the default.
    let may_be_default = workload.replicas() == 1 && request.context.cluster.is_live();
    !applied["spec"]["replicas"].is_null() || (is_set_now && !may_be_default)
}

/// Refuses each `fallback`, for a list whose pods the controller does not look after.
pub fn refuse_fallbacks(list: &List, problem: &str, fix: &str) -> Vec<Refusal> {
    let with_fallback = list.templates.iter().filter(|template| template.fallback.is_some());
    with_fallback.map(|template| template.refuse(format!("fallback {problem}"), fix)).collect()
}

/// Refuses ordinals for an owner whose pods have none.
pub fn check_ordinals(list: &List, owner: &Owner) -> Vec<Refusal> {
    if owner.direct().has_ordinals() {
        return Vec::new();
    }
    let fix = match owner.direct().kind() {
        WorkloadKind::Job => "use replicas, or set completionMode: Indexed",
        _ => "use replicas in place of ordinals",
    };
    let listing = list.templates.iter().filter(|template| !template.ordinals.is_empty());
    listing
        .map(|template| template.refuse(format!("this {}'s pods have no ordinals", owner.top().kind()), fix))
        .collect()
}

/// Warns of listed ordinals that no pod has, and refuses a list that needs more pods than there are.
pub fn check_size(list: &List, start: u32, pods: u32, size_phrase: &str, reply: &mut Reply) -> Option<Refusal> {
    let (first, end) = (u64::from(start), u64::from(start) + u64::from(pods));
    for template in &list.templates {
        if let Some(range) = template.ordinals.iter().find(|range| range.within(first, end) < range.len()) {
            let absent = if range.first < start { range.first.into() } else { end.max(range.first.into()) };
            reply.warn(format!("{}: template {:?}: no pod has ordinal {absent} now", INSTANCES.name, template.name));
        }
    }
    let layout = list.layout(start);
    let mut shares = list.templates.iter().zip(layout.counts(pods));
    let (short, _) = shares.find(|(template, count)| *count < template.share.min)?;
    let problem =
        format!("template {:?}: the list needs {} replicas, and {size_phrase} {pods}", short.name, layout.demand(pods));
    Some(refuse(problem, "lower the templates' replicas, or raise the workload's"))
}

/// Where the user wrote a key.
fn written_at(workload: &Workload, key: &Key) -> Path {
    if workload.template().get(key).is_some() {
        workload.kind().template_path().join(&key.field())
    } else if workload.kind() == WorkloadKind::CronJob && workload.object().get(key).is_none() {
        podsmith_api::path!["spec", "jobTemplate"].join(&key.field())
    } else {
        key.field()
    }
}
