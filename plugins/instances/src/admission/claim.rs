//! Applies an instance template's `volumeClaimTemplates` to a StatefulSet's claim, as the claim is created.

use std::collections::BTreeSet;
use std::sync::Arc;

use podsmith_api::cluster::sources::STATEFUL_SETS;
use podsmith_api::json::{pairs, text};
use podsmith_api::keys::MANAGED;
use podsmith_api::{ObjectRequest, Owner, Patch, Path, Reply, Result, Workload, path};
use serde_json::Value;

use crate::Instances;
use crate::base::{claim_names, has_claim};
use crate::keys::INSTANCES;
use crate::rank::has_ranked_pods;
use crate::setting::PodField;
use crate::update_request::list_text;

/// How many live reads a claim may cost when no cached StatefulSet has it.
const MAX_READS: usize = 6;

/// The parts of the name `<template>-<set>-<ordinal>`, which is all that ties a new claim to its StatefulSet.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ClaimName<'a> {
    pub template: &'a str,
    pub set: &'a str,
    pub ordinal: u32,
}

/// Every way to split a claim's name, since the template's and the set's name may both contain dashes.
pub fn parse_claim_name(name: &str) -> impl Iterator<Item = ClaimName<'_>> + Clone {
    let numbered = name.rsplit_once('-').and_then(|(stem, digits)| {
        Some((stem, digits.parse::<u32>().ok().filter(|ordinal| ordinal.to_string() == digits)?))
    });
    numbered.into_iter().flat_map(|(stem, ordinal)| {
        stem.match_indices('-').map(move |(dash, _)| ClaimName {
            template: &stem[..dash],
            set: &stem[dash + 1..],
            ordinal,
        })
    })
}

pub fn mutate_claim(plugin: &Instances, request: &ObjectRequest<'_>, reply: &mut Reply) -> Result<()> {
    let Some((parsed, set)) = find_set(request)? else {
        reply.explain("it is not a StatefulSet's claim");
        return Ok(());
    };
    let owner = Owner::new(set, None);
    let Some(list) = owner.intent(&INSTANCES).filter(|_| !has_ranked_pods(owner.direct())) else { return Ok(()) };
    let list = plugin.lists.get(list)?;
    let Some(template) = list.over(owner.direct()).template_at(parsed.ordinal).map(|index| &list.templates[index])
    else {
        return Ok(());
    };
    let claims = template.entries(PodField::Claims);
    let Some(claim) = claims.iter().find(|claim| claim["metadata"]["name"] == parsed.template) else { return Ok(()) };

    let patch = &mut reply.patch;
    pairs(&claim["metadata"]["labels"]).for_each(|(key, value)| patch.set_label(key, text(value)));
    pairs(&claim["metadata"]["annotations"]).for_each(|(key, value)| patch.set_annotation(key, text(value)));
    patch.set_key(&MANAGED, "true");
    for (field, value) in pairs(&claim["spec"]) {
        match field.as_str() {
            "resources" => merge(path!["spec", field], value, patch),
            _ => patch.set(path!["spec", field], value.clone()),
        }
    }
    // The API server fills in each of these from the other, and refuses a pair that disagrees.
    for (given, twin) in [("dataSource", "dataSourceRef"), ("dataSourceRef", "dataSource")] {
        let differs = claim["spec"].get(given).is_some_and(|source| request.object.json()["spec"][given] != *source);
        if differs && claim["spec"][twin].is_null() {
            patch.remove(path!["spec", twin]);
        }
    }
    reply.explain(format_args!("gave it the claim of template {:?}", template.name));
    Ok(())
}

/// `<template>-<set>` for each of the StatefulSet's own claim templates that an instance template overrides.
pub fn overridden(plugin: &Instances, set: &Workload) -> BTreeSet<String> {
    let list = list_text(set).filter(|_| !set.claim_templates().is_empty());
    let Some(list) = list.and_then(|text| plugin.lists.get(text).ok()) else { return BTreeSet::new() };
    let claims = list.templates.iter().flat_map(|template| template.entries(PodField::Claims));
    let own = claim_names(set);
    let names = claims.map(|claim| text(&claim["metadata"]["name"])).filter(|name| own.contains(name));
    names.map(|name| format!("{name}-{}", set.name())).collect()
}

fn merge(field: Path, value: &Value, patch: &mut Patch) {
    match value {
        Value::Null => {}
        Value::Object(map) => map.iter().for_each(|(key, value)| merge(field.child(key), value, patch)),
        leaf => patch.set(field, leaf.clone()),
    }
}

fn find_set<'a>(request: &ObjectRequest<'a>) -> Result<Option<(ClaimName<'a>, Arc<Workload>)>> {
    let (claim, cluster, namespace) = (request.object, request.context.cluster, request.context.namespace);
    let owns = |parsed: ClaimName<'_>, set: &Workload| {
        let mut selector = pairs(&set.spec()["selector"]["matchLabels"]);
        has_claim(set, parsed.template) && selector.all(|(key, value)| claim.label(key) == value.as_str())
    };
    let mut found = parse_claim_name(claim.name()).find_map(|parsed| {
        Some((parsed, cluster.peek(&STATEFUL_SETS, namespace, parsed.set).filter(|set| owns(parsed, set))?))
    });
    // A StatefulSet's first claim can arrive before the watch shows the StatefulSet, and its class cannot change later.
    for parsed in parse_claim_name(claim.name()).take(MAX_READS) {
        if found.is_some() {
            break;
        }
        let set = cluster.get(&STATEFUL_SETS, namespace, parsed.set)?;
        found = set.filter(|set| owns(parsed, set)).map(|set| (parsed, set));
    }
    let Some((parsed, set)) = found else { return Ok(None) };
    if parsed.ordinal.checked_sub(set.first_ordinal()).is_some_and(|position| position < set.replicas()) {
        return Ok(Some((parsed, set)));
    }
    Ok(cluster.fresh(&STATEFUL_SETS, namespace, parsed.set)?.filter(|set| owns(parsed, set)).map(|set| (parsed, set)))
}
