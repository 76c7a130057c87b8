//! Refuses an edit of a StatefulSet's list that one of its claims cannot follow.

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
    fn template_at(self, ordinal: u32) -> Option<&'a Template> {
        self.list.templates.get(self.list.over(self.set).template_at(ordinal)?)
    }

    fn override_at(self, ordinal: u32, name: &str) -> Option<&'a Value> {
        named(self.template_at(ordinal)?.entries(PodField::Claims), name)
    }

    fn has_pod(self, ordinal: u32) -> bool {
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

    /// The claim that this version would have made.
    fn declared(self, ordinal: u32, name: &str) -> Option<Value> {
        let (base, given) = (named(self.set.claim_templates(), name), self.override_at(ordinal, name));
        let mut claim = base.or(given).filter(|_| self.has_pod(ordinal))?.clone();
        for (field, value) in given.and_then(|given| given["spec"].as_object()).into_iter().flatten() {
            claim["spec"][field] = value.clone();
        }
        Some(claim)
    }
}

/// A conflict that the stored list has too is not refused, since this edit did not cause it. The controller reports it.
pub fn check_claims(new: SetVersion<'_>, old: Option<SetVersion<'_>>, cluster: Cluster<'_>) -> Result<Vec<Refusal>> {
    let (mut refusals, mut reads) = (Vec::new(), 0);
    for ordinal in new.ordinals() {
        let Some(template) = new.template_at(ordinal) else { continue };
        for wanted in template.entries(PodField::Claims) {
            let short_name = text(&wanted["metadata"]["name"]);
            let before = old.and_then(|old| old.override_at(ordinal, short_name));
            if before.is_some_and(|before| before["spec"] == wanted["spec"]) {
                continue;
            }
            let name = claim_name(short_name, new.set, ordinal);
            reads += 1;
            let claim = match reads <= MAX_READS {
                true => cluster.fresh(&CLAIMS, new.set.namespace(), &name)?.map(|claim| claim.json()),
                false => old.and_then(|old| old.declared(ordinal, short_name)),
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

fn named<'c>(claims: &'c [Value], name: &str) -> Option<&'c Value> {
    claims.iter().find(|claim| claim["metadata"]["name"] == name)
}
