//! Refuses an edit of a StatefulSet's list that one of its claims cannot follow.

use std::collections::{HashMap, HashSet};

use podsmith_api::json::text;
use podsmith_api::resources::STORAGE_CLASS;
use podsmith_api::{Cached, Cluster, Object, Refusal, Result, Source, Workload};
use serde_json::Value;

use crate::base::claim_name;
use crate::claim::{CLAIMS, compare_specs, size};
use crate::list::{List, Template};
use crate::setting::PodField;

/// How many claims one edit may read. Any others are assumed to be as the stored StatefulSet and list declare them.
const MAX_READS: usize = 48;
const MAX_ORDINALS: u32 = 10_000;
/// How many of a template's ordinals beyond the replicas are looked at, for claims that a scale-down left behind.
const MAX_RETAINED: usize = 8;
const MAX_REFUSALS: usize = 5;

static STORAGE_CLASSES: Source<StorageClass> = Source::all(STORAGE_CLASS);

struct StorageClass {
    allows_expansion: bool,
}

impl Cached for StorageClass {
    fn read(json: Value) -> Option<Self> {
        Some(Self { allows_expansion: json["allowVolumeExpansion"] == true })
    }
}

/// A StatefulSet with its list.
#[derive(Clone, Copy)]
pub struct SetVersion<'a> {
    pub set: &'a Workload,
    pub list: &'a List,
}

impl<'a> SetVersion<'a> {
    fn index_at(self, ordinal: u32) -> Option<usize> {
        self.list.over(self.set).template_at(ordinal)
    }

    pub fn template_at(self, ordinal: u32) -> Option<&'a Template> {
        self.list.templates.get(self.index_at(ordinal)?)
    }

    pub fn has_pod(self, ordinal: u32) -> bool {
        ordinal.checked_sub(self.set.first_ordinal()).is_some_and(|position| position < self.set.replicas())
    }

    /// The ordinals that may have claims.
    fn ordinals(self) -> impl Iterator<Item = u32> {
        let (start, replicas) = (self.set.first_ordinal(), self.set.replicas());
        let beyond = self.list.templates.iter().flat_map(move |template| {
            let listed = template
                .ordinals
                .iter()
                .flat_map(move |range| range.first.max(start.saturating_add(replicas))..=range.last);
            listed.take(MAX_RETAINED)
        });
        (start..start.saturating_add(replicas.min(MAX_ORDINALS))).chain(beyond)
    }
}

/// The claim that a StatefulSet would have made from its own claim template and an instance template's.
fn declared(base: Option<&Value>, given: Option<&Value>) -> Option<Value> {
    let mut claim = base.or(given)?.clone();
    for (field, value) in given.and_then(|given| given["spec"].as_object()).into_iter().flatten() {
        claim["spec"][field] = value.clone();
    }
    Some(claim)
}

/// A conflict that the stored list has too is not refused, since this edit did not cause it. The controller reports it.
pub fn check_claims(new: SetVersion<'_>, old: Option<SetVersion<'_>>, cluster: Cluster<'_>) -> Result<Vec<Refusal>> {
    let (mut refusals, mut reads) = (Vec::new(), 0);
    let old_bases = by_name(old.map_or(&[], |old| old.set.claim_templates()));
    // Where no claim is read, ordinals that have the same templates have the same result.
    let mut without_conflict = HashSet::new();
    for ordinal in new.ordinals() {
        let Some(index) = new.index_at(ordinal) else { continue };
        let (old_index, had_pod) =
            (old.and_then(|old| old.index_at(ordinal)), old.is_some_and(|old| old.has_pod(ordinal)));
        if without_conflict.contains(&(index, old_index, had_pod)) {
            continue;
        }
        let (template, reads_before, refusals_before) = (&new.list.templates[index], reads, refusals.len());
        let old_template = old.zip(old_index).map(|(old, index)| &old.list.templates[index]);
        let old_overrides = by_name(old_template.map_or(&[], |template| template.entries(PodField::Claims)));
        for wanted in template.entries(PodField::Claims) {
            let short_name = text(&wanted["metadata"]["name"]);
            let before = old_overrides.get(short_name).copied();
            if before.is_some_and(|before| before["spec"] == wanted["spec"]) {
                continue;
            }
            let name = claim_name(short_name, new.set, ordinal);
            reads += 1;
            let claim = match reads <= MAX_READS {
                true => cluster.fresh(&CLAIMS, new.set.namespace(), &name)?.map(|claim| claim.json()),
                false => declared(old_bases.get(short_name).copied(), before).filter(|_| had_pod),
            };
            // A claim that is being deleted will be created again from the new list.
            let Some(claim) = claim.filter(|claim| !Object::new(claim).is_deleting()) else { continue };
            let known = before.map(|before| conflicts(&claim, before, cluster)).transpose()?.unwrap_or_default();
            if let Some(conflict) = conflicts(&claim, wanted, cluster)?.iter().find(|it| !known.contains(it)) {
                let fix = "keep what the claim has, or, to give up its data, delete the claim before this edit and its pod after";
                refusals.push(template.refuse(format!("claim {name} cannot follow: {conflict}"), fix));
            }
            if refusals.len() == MAX_REFUSALS {
                return Ok(refusals);
            }
        }
        if (reads == reads_before || reads_before >= MAX_READS) && refusals.len() == refusals_before {
            without_conflict.insert((index, old_index, had_pod));
        }
    }
    Ok(refusals)
}

fn conflicts(claim: &Value, wanted: &Value, cluster: Cluster<'_>) -> Result<Vec<String>> {
    let (changes, mut conflicts) = compare_specs(claim, wanted, true);
    // A declared claim that names no class has the cluster's default one, which is not known here.
    let is_stored = !Object::new(claim).uid().is_empty();
    let class = claim["spec"]["storageClassName"].as_str().or(is_stored.then_some(""));
    if let (Some(class), Some(size), false) = (class, size(wanted), changes["resources"].is_null())
        && !cluster.get(&STORAGE_CLASSES, "", class)?.is_some_and(|class| class.allows_expansion)
    {
        conflicts.push(format!("its storage class {class:?} does not allow it to grow to {size}"));
    }
    Ok(conflicts)
}

fn by_name(claims: &[Value]) -> HashMap<&str, &Value> {
    claims.iter().map(|claim| (text(&claim["metadata"]["name"]), claim)).collect()
}
