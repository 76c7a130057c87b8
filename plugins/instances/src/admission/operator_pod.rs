//! Gives a template to a pod that is not counted under a built-in workload: a bare pod, or one of a DaemonSet or a
//! custom resource. Such a pod is read once, at creation, and is its own base.

use podsmith_api::{Error, Pod, PodRequest, Refusal, Reply, Result};

use super::apply::apply;
use super::workload::{check_size, refuse_fallbacks};
use crate::base::Base;
use crate::keys::RECORD;
use crate::list::{List, Template};
use crate::overlay::{Overlay, check_cost};
use crate::rank::Rank;
use crate::record::Record;
use crate::setting::Target;

/// A pod with no rank is treated as the only pod of a workload.
pub fn mutate(list: &List, rank: Option<Rank>, request: &PodRequest<'_>, reply: &mut Reply) -> Result<()> {
    let (pod, base) = (request.pod, Base::alone(request.pod));
    let layout = list.layout(rank.map_or(0, |rank| rank.start));
    let chosen = layout.template_at(rank.map_or(0, |rank| rank.ordinal));
    if let Some((index, record)) = chosen.zip(pod.get(&RECORD)) {
        let first = recorded_first_container(&list.templates[index], &Record::parse(record), pod);
        if Overlay::with_first(list, index, base, first).record().to_string() == record {
            reply.explain("the pod has its template already");
            return Ok(());
        }
    }

    check_cost(list, base)?;
    // A template whose ranks all belong to another role need not suit this role's containers.
    let role = rank.and_then(|rank| rank.role);
    let role = role.map(|(first, ranks)| [first, first.saturating_add(ranks)].map(|end| layout.counts(end)));
    let is_for_role = |index: &usize| {
        chosen == Some(*index) || role.as_ref().is_none_or(|[before, with]| with[*index] > before[*index])
    };
    let first = request.first_container()?.unwrap_or_default();
    let overlay = |index| Overlay::with_first(list, index, base, first);
    let mut refusals: Vec<_> =
        (0..list.templates.len()).filter(is_for_role).flat_map(|it| overlay(it).conflicts).collect();
    let problem = "works only on Deployments, ReplicaSets, StatefulSets and Jobs";
    refusals.extend(refuse_fallbacks(list, problem, "remove it"));
    if rank.is_none() {
        let unranked = pod.controller().map(|owner| refuse_unranked(list, owner.kind)).unwrap_or_default();
        if unranked.is_empty() {
            refusals.extend(check_size(list, 0, 1, "a pod that has no ordinal is a workload of", reply));
        }
        refusals.extend(unranked);
    }
    Error::unless_empty(refusals)?;

    list.warnings.iter().for_each(|warning| reply.warn(warning));
    match chosen {
        Some(index) => {
            apply(&overlay(index), base, pod, &mut reply.patch);
            reply.explain(format_args!("gave it the template {:?}", list.templates[index].name));
        }
        None => reply.explain("no template has this pod"),
    }
    Ok(())
}

/// The container that got a template's top-level fields, going by the pod's record. A mesh may have put its proxy
/// first since.
fn recorded_first_container<'a>(template: &Template, record: &Record, pod: Pod<'a>) -> &'a str {
    let top_level = template.settings.iter().find_map(|setting| match &setting.target {
        Target::Container(name, field) if name.is_empty() => Some(field),
        _ => None,
    });
    let is_first = |name: &&str| {
        let target = top_level.map(|field| Target::Container((*name).into(), field.clone()));
        target.is_some_and(|target| record.has(&target) && template.settings.iter().all(|it| it.target != target))
    };
    let names = || pod.containers().map(|container| container.name());
    names().find(is_first).or_else(|| names().next()).unwrap_or_default()
}

/// Without ordinals, every pod of the owner would be taken for its first.
fn refuse_unranked(list: &List, kind: &str) -> Vec<Refusal> {
    let refuse = |template: &Template| {
        let what = if template.share.percent > 0 { "a percentage" } else { "ordinals" };
        let fix = match kind {
            "DaemonSet" => "remove it, so that every pod gets the template".to_owned(),
            _ => {
                format!("list {kind} under owners in podsmith's config, and name its pods' index label in ordinalLabel")
            }
        };
        template.refuse(format!("this {kind}'s pods have no ordinals, so {what} cannot choose among them"), fix)
    };
    list.templates.iter().filter(|it| !it.ordinals.is_empty() || it.share.percent > 0).map(refuse).collect()
}
