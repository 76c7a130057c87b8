//! Checks a list against its workload, so that a mistake fails at `kubectl apply`.

use podsmith_api::{Error, Key, Owner, Path, Refusal, Reply, Result, Workload, WorkloadKind, WorkloadRequest};

use super::claim_edit::{Version, check_claims};
use crate::Instances;
use crate::base::Base;
use crate::fit::Fit;
use crate::keys::{INSTANCES, POD_MARKS, UPDATE};
use crate::list::{List, refuse};
use crate::request::{list_text, mark_edit};
use crate::setting::PodField;

pub fn check_workload(plugin: &Instances, request: &WorkloadRequest<'_>, reply: &mut Reply) -> Result<()> {
    let workload = request.workload;
    let mut refusals = check_keys(workload);
    if let Some(text) = request.intent(&INSTANCES) {
        let found = match plugin.lists.get(text) {
            Ok(list) => match check_list(plugin, &list, request, reply) {
                mistakes if mistakes.is_empty() => check_edit(plugin, &list, request, reply)?,
                mistakes => mistakes,
            },
            Err(Error::Refused(mistakes)) => mistakes,
            Err(other) => return Err(other),
        };
        refusals
            .extend(found.into_iter().map(|refusal| Refusal { field: written_at(workload, &INSTANCES), ..refusal }));
    }
    mark_edit(workload, request.old, &mut reply.patch);
    Error::unless_empty(refusals)
}

fn check_edit(
    plugin: &Instances,
    list: &List,
    request: &WorkloadRequest<'_>,
    reply: &mut Reply,
) -> Result<Vec<Refusal>> {
    if list.templates.iter().all(|template| template.get(PodField::Claims).is_none()) {
        return Ok(Vec::new());
    }
    let old_list = request.old.and_then(list_text).and_then(|text| plugin.lists.get(text).ok()).unwrap_or_default();
    let old = request.old.map(|set| Version { set, list: &old_list });
    let refusals = check_claims(Version { set: request.workload, list }, old, request.context.cluster)?;
    if old.is_some() {
        return Ok(refusals);
    }
    // Refusing a new StatefulSet for the claims that it finds would stop a restore from a backup.
    refusals.iter().for_each(|refusal| reply.warn(format!("{}: {}", INSTANCES.name, refusal.problem)));
    Ok(Vec::new())
}

fn check_keys(workload: &Workload) -> Vec<Refusal> {
    let template = workload.template();
    let marks = POD_MARKS.iter().filter(|mark| template.get(mark).is_some());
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
        // The preview checks the rest, as it does for any pod that stands alone.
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
    let mut refusals = check_numbering(list, owner);
    if refusals.is_empty() {
        let (start, pods) = (workload.first_ordinal(), workload.pod_count());
        let old = request.old.and_then(list_text);
        let old_demand = old.and_then(|text| plugin.lists.get(text).ok()).map(|old| old.layout(start).demand(pods));
        match check_room(list, start, pods, &format!("the {} has", workload.kind()), reply) {
            // Scaling down is never refused, and neither is a later edit that asks for no more than before.
            Some(short) if old_demand >= Some(list.layout(start).demand(pods)) => {
                reply.warn(format!("{}: {}; the last ones go without", INSTANCES.name, short.problem));
            }
            short => refusals.extend(short),
        }
    }
    refusals.extend((0..list.templates.len()).flat_map(|index| Fit::new(list, index, Base::of(owner)).misfits));
    refusals
}

/// Refuses ordinals for an owner whose pods have none.
pub fn check_numbering(list: &List, owner: &Owner) -> Vec<Refusal> {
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
pub fn check_room(list: &List, start: u32, pods: u32, whose: &str, reply: &mut Reply) -> Option<Refusal> {
    let (first, end) = (u64::from(start), u64::from(start) + u64::from(pods));
    for template in &list.templates {
        if let Some(span) = template.ordinals.iter().find(|span| span.within(first, end) < span.len()) {
            let absent = if span.first < start { span.first.into() } else { end.max(span.first.into()) };
            reply.warn(format!("{}: template {:?}: no pod has ordinal {absent} now", INSTANCES.name, template.name));
        }
    }
    let layout = list.layout(start);
    let mut shares = list.templates.iter().zip(layout.counts(pods));
    let (short, _) = shares.find(|(template, count)| *count < template.replicas)?;
    let problem =
        format!("template {:?}: the list needs {} replicas, and {whose} {pods}", short.name, layout.demand(pods));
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
